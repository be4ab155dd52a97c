//! Paths as Hadoop reads them: no percent-decoding, and `?` and `#` are ordinary characters.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, split_login};

/// A fully qualified path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Uri {
    pub scheme: String,
    pub authority: String,
    /// Absolute and normalised. Only the root ends in a slash.
    pub path: String,
}

impl Uri {
    pub fn local(path: &str) -> Uri {
        Uri { scheme: "file".into(), authority: String::new(), path: normalise(path) }
    }

    /// Reads `text`, taking from the working directory `base` whatever it leaves out.
    pub fn resolve(text: &str, base: &Uri) -> Result<Uri> {
        let (scheme, rest) = match text.split_once(':') {
            Some((scheme, rest)) if !scheme.contains('/') => (Some(scheme.to_ascii_lowercase()), rest),
            _ => (None, text),
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => {
                // A `Uri` is logged and staged, so it never holds a secret.
                let (_, rest) = split_login(rest);
                rest.split_at(rest.find('/').unwrap_or(rest.len()))
            }
            None if rest.starts_with('/') => ("", rest),
            None if scheme.is_none() && !rest.is_empty() => return Ok(base.join(rest)),
            None => {
                return Err(Error::refused(format!(
                    "{text:?} is not a path; a scheme is followed by an absolute path"
                )));
            }
        };
        let scheme = scheme.unwrap_or_else(|| base.scheme.clone());
        let authority = if authority.is_empty() && scheme == base.scheme { &base.authority } else { authority };
        Ok(Uri { scheme, authority: authority.to_owned(), path: normalise(path) })
    }

    /// Reads a URI that must carry its scheme.
    pub fn parse(text: &str) -> Result<Uri> {
        let uri = Uri::resolve(text, &Uri { scheme: String::new(), ..Uri::local("/") })?;
        if uri.scheme.is_empty() { Err(Error::refused(format!("{text:?} has no scheme"))) } else { Ok(uri) }
    }

    pub fn with_path(&self, path: &str) -> Uri {
        Uri { scheme: self.scheme.clone(), authority: self.authority.clone(), path: normalise(path) }
    }

    /// `relative` may be empty, or start with a slash.
    pub fn join(&self, relative: &str) -> Uri {
        self.with_path(&join_path(&self.path, relative))
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Uri {
        self.join("..")
    }

    /// The last component, which is empty for the root.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_on_same_store(&self, other: &Uri) -> bool {
        self.scheme == other.scheme && self.authority.eq_ignore_ascii_case(&other.authority)
    }

    /// What this path adds to the path of `ancestor`: nothing, or text that starts with a slash.
    pub fn path_below(&self, ancestor: &Uri) -> Option<&str> {
        let rest = self.path.trim_end_matches('/').strip_prefix(ancestor.path.trim_end_matches('/'))?;
        (rest.is_empty() || rest.starts_with('/')).then_some(rest)
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slashes = if self.authority.is_empty() { "" } else { "//" };
        write!(f, "{}:{slashes}{}{}", self.scheme, self.authority, self.path)
    }
}

pub fn join_path(directory: &str, name: &str) -> String {
    format!("{}/{name}", directory.trim_end_matches('/'))
}

fn normalise(path: &str) -> String {
    let mut clean = String::with_capacity(path.len());
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." => clean.truncate(clean.rfind('/').unwrap_or(0)),
            name => clean.extend(["/", name]),
        }
    }
    if clean.is_empty() { "/".into() } else { clean }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolves_as_hadoop_does() {
        let base = Uri::parse("hdfs://nn:8020/user/me").unwrap();
        for (text, expected) in [
            ("data/in/", "hdfs://nn:8020/user/me/data/in"),
            ("../x", "hdfs://nn:8020/user/x"),
            ("/a//b/./c/..", "hdfs://nn:8020/a/b"),
            ("hdfs:////data", "hdfs://nn:8020/data"),
            ("HDFS://other", "hdfs://other/"),
            ("file:///a%20b?#", "file:/a%20b?#"),
            ("s3a://key:se/cret@bucket/a@b", "s3a://bucket/a@b"),
            ("s3a://AKIAEXAMPLE0EXAMPLE0:/secret@bucket", "s3a://bucket/"),
            ("hdfs://nn:8020/a@b", "hdfs://nn:8020/a@b"),
            ("/day=1:2", "hdfs://nn:8020/day=1:2"),
        ] {
            assert_eq!(Uri::resolve(text, &base).unwrap().to_string(), expected);
        }
        assert!(Uri::resolve("file:relative", &base).is_err());
        assert!(Uri::resolve("", &base).is_err());
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_not_below() {
        let below = |path, ancestor| Uri::local(path).path_below(&Uri::local(ancestor)).map(str::to_owned);
        assert_eq!(below("/a/b", "/a").as_deref(), Some("/b"));
        assert_eq!(below("/a", "/").as_deref(), Some("/a"));
        assert_eq!(below("/", "/").as_deref(), Some(""));
        assert_eq!(below("/ab", "/a"), None);
    }
}
