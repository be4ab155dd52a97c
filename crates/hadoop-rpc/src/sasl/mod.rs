//! The client's side of SASL with DIGEST-MD5 (RFC 2831), which both RPC servers and DataNodes speak.

mod digest;
mod layer;

pub use digest::{Answer, Secret, answer};
use hadoop_conf::{Configuration, Error};
pub use layer::{Layer, Unwrapper, Wrapper};

/// SASL's quality of protection, from the weakest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    Authentication,
    Integrity,
    Privacy,
}

impl Protection {
    pub const ALL: [Protection; 3] = [Protection::Authentication, Protection::Integrity, Protection::Privacy];

    /// As in Hadoop's settings.
    fn name(self) -> &'static str {
        ["authentication", "integrity", "privacy"][self as usize]
    }

    /// As on the wire.
    fn quality(self) -> &'static str {
        ["auth", "auth-int", "auth-conf"][self as usize]
    }
}

/// The levels that a setting lists, the preferred one first.
#[derive(Clone, Debug)]
pub struct AllowedProtection {
    pub key: &'static str,
    pub levels: Vec<Protection>,
}

impl AllowedProtection {
    pub fn from_conf(conf: &Configuration, key: &'static str) -> Result<Self, Error> {
        let parse = |name: &str| {
            let level = Protection::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name));
            level.ok_or_else(|| Error::bad_value(key, name, "authentication, integrity or privacy"))
        };
        Ok(AllowedProtection { key, levels: conf.list(key).into_iter().map(parse).collect::<Result<_, _>>()? })
    }

    /// A server may insist on more than we ask for, but never on less.
    fn choose(&self, offered: &[Protection]) -> Result<Protection, String> {
        let weakest = self.levels.iter().min();
        let stronger = || offered.iter().filter(|&level| Some(level) >= weakest).min();
        self.levels.iter().find(|level| offered.contains(level)).or_else(stronger).copied().ok_or_else(|| {
            let names = |levels: &[Protection]| levels.iter().map(|level| level.name()).collect::<Vec<_>>().join(",");
            let (theirs, ours) = (names(offered), names(&self.levels));
            format!("it offers only {theirs}, but {} is {ours}; that key takes a list of levels", self.key)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Protection::*;
    use super::*;

    #[test]
    fn never_settles_for_less_than_the_setting() {
        let choose =
            |levels: &[Protection], offered| AllowedProtection { key: "k", levels: levels.into() }.choose(offered);
        assert_eq!(choose(&[Privacy, Authentication], &Protection::ALL), Ok(Privacy));
        assert_eq!(choose(&[], &[Privacy, Integrity]), Ok(Integrity));
        assert_eq!(choose(&[Integrity], &[Authentication, Privacy]), Ok(Privacy));
        assert!(choose(&[Privacy], &[Integrity]).unwrap_err().contains("only integrity, but k is privacy"));
    }
}
