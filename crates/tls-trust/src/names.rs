//! The host names for which Hadoop takes a certificate, beyond those that the standard allows.

use hadoop_conf::{Configuration, Error};

pub const RULE_KEY: &str = "hadoop.ssl.hostname.verifier";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameRule {
    /// The first common name counts too, and a wildcard covers subdomains of any depth.
    Default,
    DefaultAndLocalhost,
    /// A wildcard covers one level.
    Strict,
    /// Like `Strict`, but every common name counts.
    StrictIe6,
    AllowAll,
}

impl NameRule {
    pub fn from_conf(conf: &Configuration) -> Result<Self, Error> {
        let name = conf.get(RULE_KEY).unwrap_or("DEFAULT");
        Ok(match name.to_ascii_uppercase().as_str() {
            "DEFAULT" => NameRule::Default,
            "DEFAULT_AND_LOCALHOST" => NameRule::DefaultAndLocalhost,
            "STRICT" => NameRule::Strict,
            "STRICT_IE6" => NameRule::StrictIe6,
            "ALLOW_ALL" => NameRule::AllowAll,
            _ => {
                let expected = "DEFAULT, DEFAULT_AND_LOCALHOST, STRICT, STRICT_IE6 or ALLOW_ALL";
                return Err(Error::bad_value(RULE_KEY, name, expected));
            }
        })
    }

    /// `host` is in lower case.
    pub fn admits(self, host: &str, common_names: &[&str], dns_names: &[&str]) -> bool {
        let is_local = ["localhost", "localhost.localdomain", "127.0.0.1", "::1"].contains(&host);
        if self == NameRule::AllowAll || self == NameRule::DefaultAndLocalhost && is_local {
            return true;
        }
        let is_strict = matches!(self, NameRule::Strict | NameRule::StrictIe6);
        let covers = |name: &str| match name.strip_prefix("*.").filter(|_| host.parse::<std::net::IpAddr>().is_err()) {
            Some(domain) => {
                let front = host.strip_suffix(domain).and_then(|front| front.strip_suffix('.'));
                front.is_some_and(|front| !is_strict || !front.contains('.'))
            }
            None => name == host,
        };
        let common_names = common_names.iter().take(if self == NameRule::StrictIe6 { usize::MAX } else { 1 });
        common_names.chain(dns_names).any(|name| covers(&name.to_ascii_lowercase()))
    }
}

#[cfg(test)]
mod tests {
    use super::NameRule::*;

    #[test]
    fn each_rule_admits_the_hosts_that_it_does_in_hadoop() {
        for (host, expected) in [
            ("first", [true, true, true, true]),
            ("second", [false, false, false, true]),
            ("a.site.test", [true, true, true, true]),
            ("a.b.site.test", [true, true, false, false]),
            ("site.test", [false; 4]),
            ("othersite.test", [false; 4]),
            ("10.0.0.1", [false; 4]),
            ("localhost", [false, true, false, false]),
        ] {
            let admits = |rule: super::NameRule| rule.admits(host, &["First", "second"], &["*.site.test", "*.0.0.1"]);
            assert_eq!([Default, DefaultAndLocalhost, Strict, StrictIe6].map(admits), expected, "{host}");
            assert!(admits(AllowAll));
        }
    }
}
