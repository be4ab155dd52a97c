//! The keys of Hadoop's GCS connector, in the spellings of its versions 2 to 4.

use hadoop_conf::Configuration;
use store::{Error, Result};
use store_objects::settings::{KEYSTORE_PREFIX, endpoint, value_of};

const PREFIXES: [&str; 2] = ["fs.gs.", "google.cloud."];
/// Prefixes of keys that we cannot honour. If we ignored one, a job would run as someone else, encrypt differently, or
/// take another route.
const UNSUPPORTED: [&str; 11] = [
    "auth.access.token.provider",
    "auth.impersonation.",
    "auth.service.account.keyfile",
    "authorization.handler.",
    "delegation.token.binding",
    "encryption.",
    "kms.",
    "proxy.",
    "service.account.auth.keyfile",
    "storage.http.headers.",
    "universe.domain",
];
/// Keys of which we honour only one value.
const FIXED: [(&str, &str); 3] = [
    ("hierarchical.namespace.folders.enable", "false"),
    ("inputstream.support.gzip.encoding.enable", "false"),
    ("requester.pays.mode", "disabled"),
];

/// `name` comes after either of the connector's prefixes.
pub fn find<'a>(conf: &'a Configuration, name: &str) -> Option<&'a str> {
    PREFIXES.iter().find_map(|prefix| value_of(conf, &format!("{prefix}{name}")))
}

pub fn refuse_unsupported(conf: &Configuration) -> Result<()> {
    for (key, value) in conf.iter().filter(|(_, value)| !value.trim().is_empty()) {
        let key = key.strip_prefix(KEYSTORE_PREFIX).unwrap_or(key);
        let Some(name) = PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) else { continue };
        if UNSUPPORTED.iter().any(|start| name.starts_with(start))
            || FIXED.iter().any(|&(fixed, only)| name == fixed && !value.trim().eq_ignore_ascii_case(only))
        {
            return Err(Error::refused(format!("{key} is not supported")));
        }
    }
    Ok(())
}

/// The server, and the path of the API on it.
pub fn address(conf: &Configuration) -> Result<(String, String)> {
    const ROOT_KEY: &str = "fs.gs.storage.root.url";
    let path = conf.get("fs.gs.storage.service.path").unwrap_or("storage/v1").trim_matches('/');
    Ok((endpoint(ROOT_KEY, conf.get(ROOT_KEY).unwrap_or("https://storage.googleapis.com"))?, path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_a_key_that_changes_identity_or_encryption() {
        let check =
            |key: &str, value: &str| refuse_unsupported(&Configuration::from_pairs([(key.into(), value.into())]));
        for key in ["google.cloud.auth.impersonation.service.account.for.user.bob", "fs.gs.requester.pays.mode"] {
            assert_eq!(check(key, "x").unwrap_err().message, format!("{key} is not supported"));
            assert!(check(key, " ").is_ok());
        }
        assert!(check("rdistcp.keystore.fs.gs.encryption.key", "x").is_err());
        assert!(check("fs.gs.requester.pays.mode", "DISABLED").is_ok() && check("fs.gs.project.id", "p").is_ok());
    }
}
