//! The `host:port` of each NameNode and ResourceManager, with or without HA.

use crate::{Configuration, Error};

const RM_IDS_KEY: &str = "yarn.resourcemanager.ha.rm-ids";

/// The NameNodes of `service`, which is a name service or a host. `protocol` is `rpc`, `http` or `https`.
pub fn namenode_addresses(
    conf: &Configuration,
    protocol: &str,
    service: &str,
    default_port: u16,
) -> Result<Vec<String>, Error> {
    let ids = conf.list(&format!("dfs.ha.namenodes.{service}"));
    let key = format!("dfs.namenode.{protocol}-address.{service}");
    ha_addresses(conf, &ids, &[&key], ids.is_empty().then_some(service), default_port)
}

/// One service of each ResourceManager. `key` is its setting without the leading `yarn.resourcemanager.`.
pub fn resource_manager_addresses(conf: &Configuration, key: &str, default_port: u16) -> Result<Vec<String>, Error> {
    let is_ha = conf.flag("yarn.resourcemanager.ha.enabled", false)?;
    let ids = if is_ha { conf.list(RM_IDS_KEY) } else { Vec::new() };
    if is_ha && ids.is_empty() {
        return Err(Error::bad_value(RM_IDS_KEY, "", "the ids of the ResourceManagers"));
    }
    let keys = [&format!("yarn.resourcemanager.{key}"), "yarn.resourcemanager.hostname"];
    ha_addresses(conf, &ids, &keys, Some("0.0.0.0"), default_port)
}

/// For each id, the value of the first `<key>.<id>` that is set. Without ids there is one server, and no suffix.
fn ha_addresses(
    conf: &Configuration,
    ids: &[&str],
    keys: &[&str],
    default_host: Option<&str>,
    default_port: u16,
) -> Result<Vec<String>, Error> {
    let address = |suffix: &str| match keys.iter().find_map(|key| conf.get(&format!("{key}{suffix}"))).or(default_host)
    {
        Some(address) => Ok(with_default_port(address, default_port)),
        None => Err(Error::bad_value(&format!("{}{suffix}", keys[0]), "", "the server's host:port")),
    };
    match ids {
        [] => Ok(vec![address("")?]),
        _ => ids.iter().map(|id| address(&format!(".{id}"))).collect(),
    }
}

/// Adds a port to an address that has none. The colons inside `[::1]` are not a port's.
pub fn with_default_port(address: &str, port: u16) -> String {
    let has_port = address.contains(':') && !address.ends_with(']');
    if has_port { address.to_owned() } else { format!("{address}:{port}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_without_a_port_gets_the_default_one() {
        for (address, expected) in [("a", "a:9"), ("a:1", "a:1"), ("[::1]", "[::1]:9"), ("[::1]:1", "[::1]:1")] {
            let mut conf = Configuration::default();
            conf.set("yarn.resourcemanager.hostname", address);
            assert_eq!(resource_manager_addresses(&conf, "address", 9).unwrap(), [expected]);
            assert_eq!(namenode_addresses(&conf, "rpc", address, 9).unwrap(), [expected]);
        }
    }

    #[test]
    fn an_address_beats_the_host_name_of_the_same_id() {
        let mut conf = Configuration::default();
        conf.set("yarn.resourcemanager.ha.enabled", "true");
        conf.set(RM_IDS_KEY, "rm1, rm2");
        conf.set("yarn.resourcemanager.hostname.rm1", "one");
        conf.set("yarn.resourcemanager.hostname.rm2", "two");
        conf.set("yarn.resourcemanager.address.rm2", "other:9");
        assert_eq!(resource_manager_addresses(&conf, "address", 8032).unwrap(), ["one:8032", "other:9"]);
    }
}
