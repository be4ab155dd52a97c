//! Settings that all object stores share. The client copies its variables and keystore entries into the configuration,
//! which containers get as a YARN credential.

use hadoop_conf::Configuration;
use store::{Error, Result};

pub const ENVIRONMENT_PREFIX: &str = "rdistcp.env.";
/// The launcher puts a keystore's entries here, with their aliases in lower case.
pub const KEYSTORE_PREFIX: &str = "rdistcp.keystore.";
pub const SHARED_KEYSTORE: &str = "hadoop.security.credential.provider.path";

/// Under one key, a keystore's entry beats clear text.
pub fn value_of<'a>(conf: &'a Configuration, key: &str) -> Option<&'a str> {
    conf.get(&format!("{KEYSTORE_PREFIX}{}", key.to_lowercase())).or_else(|| conf.get(key))
}

/// Whether the launcher has read the keystores. The standalone executable cannot.
pub fn has_read_keystores(conf: &Configuration) -> bool {
    conf.get(&format!("{KEYSTORE_PREFIX}read")).is_some()
}

/// Refuses a keystore that was not read, for a store that found no secret elsewhere. It might otherwise run as someone
/// else.
pub fn refuse_unread_keystore(conf: &Configuration) -> Result<()> {
    match conf.get(SHARED_KEYSTORE).is_some() && !has_read_keystores(conf) {
        true => Err(unread_keystore(SHARED_KEYSTORE)),
        false => Ok(()),
    }
}

pub fn unread_keystore(key: &str) -> Error {
    Error::refused(format!("{key} names a keystore, which needs `hadoop jar`; or give -D{key}= to do without it"))
}

/// The configuration for containers that have no use for the keys in the client's environment.
pub fn without_environment_keys(conf: &Configuration) -> Configuration {
    let is_secret = |name: &str| name.contains("_KEY") || name.ends_with("_TOKEN");
    let kept = conf.iter().filter(|(key, _)| !key.strip_prefix(ENVIRONMENT_PREFIX).is_some_and(is_secret));
    Configuration::from_pairs(kept.map(|(key, value)| (key.into(), value.into())))
}

/// Checks the URL of an endpoint, and cuts its last slash. The error does not show it, since it may hold a login.
pub fn endpoint(key: &str, text: &str) -> Result<String> {
    let is_plain = |url: &reqwest::Url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        matches!(url.scheme(), "http" | "https") && !has_login && url.query().is_none() && url.fragment().is_none()
    };
    let url = reqwest::Url::parse(text).ok().filter(is_plain);
    let url =
        url.ok_or_else(|| Error::refused(format!("{key} must be an http or https URL, with no login or query")))?;
    Ok(url.as_str().trim_end_matches('/').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_that_may_hold_a_secret_is_refused_and_not_shown() {
        assert_eq!(endpoint("key", "http://host:1/account/").unwrap(), "http://host:1/account");
        for text in ["http://hush@host", "http://:hush@host", "http://host/?sig=hush", "http://host/#hush"] {
            assert!(!endpoint("key", text).unwrap_err().message.contains("hush"));
        }
    }
}
