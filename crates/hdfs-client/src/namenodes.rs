//! The servers behind a URI's authority, which is a name service or a host.

use std::net::{SocketAddr, ToSocketAddrs};

use hadoop_conf::{Configuration, namenode_addresses};
use hadoop_rpc::random_bytes;
use store::{Error, ErrorKind, Result};

const FAILOVER: &str = "dfs.client.failover";
const DNS_RESOLVER: &str = "org.apache.hadoop.net.DNSDomainNameResolver";

pub struct NameNodes {
    /// What a delegation token may call them.
    pub token_names: Vec<String>,
    /// Each `host:port`, in the order in which they are tried.
    pub addresses: Vec<String>,
}

impl NameNodes {
    /// Blocks on DNS, but only for a name service with `resolve-needed`.
    pub fn of(authority: &str, conf: &Configuration) -> Result<Self> {
        Self::with_resolver(authority, conf, |address| address.to_socket_addrs().map(Vec::from_iter))
    }

    fn with_resolver(
        authority: &str,
        conf: &Configuration,
        resolve: impl Fn(&str) -> std::io::Result<Vec<SocketAddr>>,
    ) -> Result<Self> {
        let service = authority.strip_suffix(":8020").unwrap_or(authority);
        let mut addresses = namenode_addresses(conf, "rpc", service, 8020)?;
        let token_names = [format!("ha-hdfs:{service}")].into_iter().chain(addresses.clone()).collect();
        if needs_resolving(service, conf)? {
            let expand = |address: &String| {
                let unknown = |cause| format!("cannot resolve {address}, of the name service {service}: {cause}");
                resolve(address).map_err(|cause| Error::new(ErrorKind::Unreachable, unknown(cause)))
            };
            let resolved = addresses.iter().map(expand).collect::<Result<Vec<_>>>()?;
            addresses = resolved.concat().iter().map(ToString::to_string).collect();
        }
        // Routers are all active, so this is what spreads the containers among them.
        let for_all = conf.flag(&format!("{FAILOVER}.random.order"), true)?;
        if conf.flag(&format!("{FAILOVER}.random.order.{service}"), for_all)? {
            addresses.sort_by_cached_key(|_| random_bytes::<8>());
        }
        Ok(NameNodes { token_names, addresses })
    }
}

/// Whether each configured name stands for all the servers that it resolves to.
fn needs_resolving(service: &str, conf: &Configuration) -> Result<bool> {
    let is_needed = conf.flag(&format!("{FAILOVER}.resolve-needed.{service}"), false)?;
    let key = format!("{FAILOVER}.resolver.impl.{service}");
    match conf.get(&key).filter(|&class| is_needed && class != DNS_RESOLVER) {
        Some(class) => Err(Error::refused(format!(
            "{key}={class} is not supported, since only DNS is asked; list the servers in dfs.ha.namenodes.{service}"
        ))),
        None => Ok(is_needed),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn service(addresses: &[&str], more: &[(&str, &str)]) -> Configuration {
        let mut conf = Configuration::default();
        conf.set("dfs.ha.namenodes.ns", "nn0, nn1");
        for (index, address) in addresses.iter().enumerate() {
            conf.set(&format!("dfs.namenode.rpc-address.ns.nn{index}"), address);
        }
        more.iter().for_each(|(key, value)| conf.set(&format!("{FAILOVER}.{key}"), value));
        conf
    }

    fn addresses(authority: &str, conf: &Configuration) -> Result<Vec<String>> {
        let resolve = |address: &str| match address {
            "both:1" => Ok(vec![([127, 0, 0, 2], 1).into(), ([127, 0, 0, 3], 1).into()]),
            "third:8020" => Ok(vec![([127, 0, 0, 4], 8020).into()]),
            _ => Err(std::io::Error::other("no such name")),
        };
        NameNodes::with_resolver(authority, conf, resolve).map(|found| found.addresses)
    }

    #[test]
    fn an_authority_is_a_name_service_or_a_host() {
        assert!(addresses("ns", &service(&["one"], &[])).unwrap_err().message.contains("rpc-address.ns.nn1"));
        let conf = service(&["one:9000", "two"], &[("random.order", "false")]);
        assert_eq!(addresses("ns", &conf).unwrap(), ["one:9000", "two:8020"]);
        assert_eq!(addresses("host", &conf).unwrap(), ["host:8020"]);
    }

    #[test]
    fn any_server_may_come_first_unless_the_order_is_fixed() {
        let firsts = |more: &[(&str, &str)]| {
            let conf = service(&["one:1", "two:1"], more);
            BTreeSet::from_iter((0..64).map(|_| addresses("ns", &conf).unwrap().remove(0))).len()
        };
        assert_eq!(firsts(&[]), 2);
        assert_eq!(firsts(&[("random.order", "false"), ("random.order.ns", "true")]), 2);
        assert_eq!(firsts(&[("random.order", "true"), ("random.order.ns", "false")]), 1);
    }

    #[test]
    fn a_name_may_stand_for_several_servers() {
        let settings = [("random.order", "false"), ("resolve-needed.ns", "true"), ("resolver.impl.ns", "my.Resolver")];
        let found = addresses("ns", &service(&["both:1", "third"], &settings[..2]));
        assert_eq!(found.unwrap(), ["127.0.0.2:1", "127.0.0.3:1", "127.0.0.4:8020"]);
        let unknown = addresses("ns", &service(&["both:1", "other:1"], &settings[..2])).unwrap_err();
        assert!(unknown.message.contains("cannot resolve other:1"), "{unknown}");
        let custom = addresses("ns", &service(&["both:1", "third"], &settings)).unwrap_err();
        assert!(custom.message.contains("resolver.impl.ns=my.Resolver"), "{custom}");
    }
}
