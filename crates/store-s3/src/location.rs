//! From a URI to its cloud, bucket and endpoint.

use store::{Error, Result, Uri};

pub const SCHEMES: [&str; 4] = ["s3", "s3a", "s3n", "oss"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    S3,
    Oss,
}

impl Cloud {
    /// The prefix of our own configuration keys.
    pub fn own_prefix(self) -> &'static str {
        match self {
            Cloud::S3 => "rdistcp.s3.",
            Cloud::Oss => "rdistcp.oss.",
        }
    }
}

/// What a URI's scheme and authority say.
pub struct Location<'a> {
    pub cloud: Cloud,
    pub scheme: &'a str,
    pub bucket: &'a str,
    /// As in `oss://bucket.<endpoint>/key`.
    pub endpoint: Option<&'a str>,
}

impl<'a> Location<'a> {
    pub fn of(uri: &'a Uri) -> Result<Self> {
        let cloud = if uri.scheme == "oss" { Cloud::Oss } else { Cloud::S3 };
        let (bucket, endpoint) = match uri.authority.split_once('.') {
            Some((bucket, endpoint)) if cloud == Cloud::Oss => (bucket, Some(endpoint)),
            _ => (uri.authority.as_str(), None),
        };
        // The authority is not shown, since a mistyped login may be in it.
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return Err(Error::refused(format!(
                "{}:// must be followed by a bucket's name, of letters, digits, dots, dashes and underscores",
                uri.scheme
            )));
        }
        if bucket.ends_with("--x-s3") {
            return Err(Error::refused(format!("{bucket} is an S3 Express directory bucket, which is not supported")));
        }
        Ok(Location { cloud, scheme: &uri.scheme, bucket, endpoint })
    }
}
