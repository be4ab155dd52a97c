//! The servers behind a URI.

use hadoop_conf::{Configuration, namenode_addresses};
use hadoop_rpc::{SWEBHDFS_TOKEN_KIND, TokenSelector, WEBHDFS_TOKEN_KIND};
use store::{Error, Result, Uri};

#[derive(Debug)]
pub struct Endpoint {
    pub uses_tls: bool,
    /// The scheme, if it is one that cannot be written to.
    pub read_only_scheme: Option<String>,
    /// `host:port` of each server, of which one is active.
    pub addresses: Vec<String>,
}

impl Endpoint {
    pub fn new(uri: &Uri, conf: &Configuration) -> Result<Self> {
        // Only Hadoop 2 had hftp, and it had other ports.
        let (uses_tls, is_read_only, default_port) = match uri.scheme.as_str() {
            "webhdfs" => (false, false, 9870),
            "swebhdfs" => (true, false, 9871),
            "hftp" => (false, true, 50070),
            "hsftp" => (true, true, 50470),
            other => return Err(Error::refused(format!("{other} is not a scheme of WebHDFS"))),
        };
        let service = uri.authority.as_str();
        if service.is_empty() {
            return Err(Error::refused(format!("{uri} names no host")));
        }
        let addresses = namenode_addresses(conf, if uses_tls { "https" } else { "http" }, service, default_port)?;
        Ok(Endpoint { uses_tls, read_only_scheme: is_read_only.then(|| uri.scheme.clone()), addresses })
    }

    /// `uri` is the one that the endpoint was made from.
    pub fn token_selector(&self, uri: &Uri) -> TokenSelector {
        let (scheme, kind) =
            if self.uses_tls { ("swebhdfs", SWEBHDFS_TOKEN_KIND) } else { ("webhdfs", WEBHDFS_TOKEN_KIND) };
        // Java has to be told the port that `hftp` implies.
        let authority = match &self.addresses[..] {
            [only] if self.read_only_scheme.is_some() => only,
            _ => &uri.authority,
        };
        let names = [format!("ha-{scheme}:{authority}")].into_iter().chain(self.addresses.clone()).collect();
        TokenSelector { kind, names, file_system: Some(format!("{scheme}://{authority}/")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_authority_is_a_name_service_or_a_host() {
        let mut conf = Configuration::default();
        conf.set("dfs.ha.namenodes.ns", "nn1, nn2");
        conf.set("dfs.namenode.http-address.ns.nn1", "one:1");
        conf.set("dfs.namenode.http-address.ns.nn2", "two");
        let addresses = |uri| Endpoint::new(&Uri::parse(uri).unwrap(), &conf).map(|endpoint| endpoint.addresses);
        assert_eq!(addresses("webhdfs://ns/").unwrap(), ["one:1", "two:9870"]);
        assert_eq!(addresses("swebhdfs://[::1]/").unwrap(), ["[::1]:9871"]);
        assert_eq!(addresses("hftp://old/").unwrap(), ["old:50070"]);
        assert_eq!(addresses("hsftp://old:1/").unwrap(), ["old:1"]);
        assert!(addresses("swebhdfs://ns/").unwrap_err().message.contains("https-address.ns.nn1"));
        assert!(addresses("webhdfs:///").unwrap_err().message.contains("names no host"));
    }
}
