//! From a URI to its container and account, and to the settings of that account.

use hadoop_conf::Configuration;
use store::{Error, Result, Uri};
use store_objects::settings::{endpoint, value_of};

const ENDPOINT_KEY: &str = "rdistcp.azure.endpoint";

/// `container@account.dfs.core.windows.net`.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub container: &'a str,
    pub host: &'a str,
    /// WASB and ABFS have different configuration keys.
    pub is_wasb: bool,
}

impl<'a> Location<'a> {
    pub fn of(uri: &'a Uri) -> Result<Self> {
        let is_made_of = |text: &str, more: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        match uri.authority.split_once('@') {
            Some((container, host)) if is_made_of(container, "-_$") && is_made_of(host, "-.:") => {
                Ok(Location { container, host, is_wasb: uri.scheme.starts_with("wasb") })
            }
            // The authority is not shown, since a mistyped login may be in it.
            _ => Err(Error::refused(format!("{}:// must be followed by container@account.host", uri.scheme))),
        }
    }

    pub fn account(self) -> &'a str {
        self.host.split(['.', ':']).next().unwrap_or_default()
    }

    pub fn blob_host(self) -> String {
        self.host.to_ascii_lowercase().replacen(".dfs.", ".blob.", 1)
    }

    /// Finds `fs.azure.<name>` for this container, this account or all accounts. Returns the key and its value.
    pub fn find<'c>(self, conf: &'c Configuration, name: &str) -> Option<(String, &'c str)> {
        let Location { container, host, .. } = self;
        let keys = [format!(".{container}.{host}"), format!(".{host}"), String::new()];
        keys.into_iter()
            .map(|ending| format!("fs.azure.{name}{ending}"))
            .find_map(|key| Some((key.clone(), value_of(conf, &key)?)))
    }

    /// The URL to which a container's name is added. Like ABFS, we use TLS whatever the scheme.
    pub fn endpoint(self, conf: &Configuration) -> Result<String> {
        if let Some(own) = conf.get(ENDPOINT_KEY) {
            return endpoint(ENDPOINT_KEY, &own.replace("{account}", self.account()));
        }
        match (self.find(conf, "abfs.endpoint").filter(|_| !self.is_wasb), self.blob_host()) {
            (Some((key, _)), _) => Err(Error::refused(format!("{key} is not supported without {ENDPOINT_KEY}"))),
            (None, host) if host.contains(".blob.") => endpoint("the account's host", &format!("https://{host}")),
            (None, host) => Err(Error::refused(format!("the blob endpoint of {host} is unknown; set {ENDPOINT_KEY}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_schemes_lead_to_the_blob_endpoint_over_tls() {
        for text in ["abfs://c@lake.dfs.core.windows.net/d", "wasb://c@lake.blob.core.windows.net/d"] {
            let uri = Uri::parse(text).unwrap();
            let endpoint = Location::of(&uri).unwrap().endpoint(&Configuration::default());
            assert_eq!(endpoint.unwrap(), "https://lake.blob.core.windows.net");
        }
        assert!(Location::of(&Uri::parse("abfs://lake.dfs.core.windows.net/d").unwrap()).is_err());
    }
}
