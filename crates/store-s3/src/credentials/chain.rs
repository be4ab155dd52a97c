//! A chain of credential providers, which are asked in turn.

use aws_credential_types::Credentials;
use hadoop_conf::Configuration;
use reqwest::Url;
use store::{Error, ErrorKind, Result};

use super::metadata;
use super::source::Source;
use crate::location::Cloud;

pub struct Chain {
    sources: Vec<Source>,
    cloud: Cloud,
    conf: Configuration,
    /// The address of the instance's metadata service, unless that is off.
    instance: Option<Url>,
    /// The setting that names a keystore in which the keys were looked for.
    pub(super) keystore: Option<String>,
    /// Equal for chains that lead to one identity. It holds no secret key.
    pub identity: String,
}

impl Chain {
    pub(super) fn new(sources: Vec<Source>, cloud: Cloud, conf: &Configuration, instance: Option<Url>) -> Self {
        let identity = sources.iter().map(Source::identity).collect::<Vec<_>>().join(",");
        Chain { sources, cloud, conf: conf.clone(), instance, keystore: None, identity }
    }

    /// The credentials of the first source that has any, and the index of that source.
    pub(super) async fn first(&self) -> Result<(Option<Credentials>, usize)> {
        let mut reasons = String::new();
        for (index, source) in self.sources.iter().enumerate() {
            if let Source::Anonymous = source {
                return Ok((None, index));
            }
            match source.fetch(&self.conf).await {
                Ok(keys) => return Ok((Some(keys), index)),
                Err(error) if error.kind == ErrorKind::NotFound => reasons += &format!("; {error}"),
                Err(error) => return Err(error),
            }
        }
        if let Some(key) = &self.keystore {
            reasons += &format!("; the keystore that {key} names does not exist, or lacks these keys");
        }
        let settings = match self.cloud {
            Cloud::S3 => "fs.s3a.access.key and fs.s3a.secret.key",
            Cloud::Oss => "fs.oss.accessKeyId and fs.oss.accessKeySecret",
        };
        Err(Error::new(ErrorKind::PermissionDenied, format!("no credentials were found: set {settings}{reasons}")))
    }

    pub(super) fn is_instance(&self, index: usize) -> bool {
        matches!(self.sources[index], Source::Instance(..))
    }

    pub(super) async fn instance_region(&self) -> Option<String> {
        metadata::region(&self.conf, self.instance.as_ref()?).await
    }

    pub(super) async fn renew(&self, index: usize) -> Result<Credentials> {
        let keys = self.sources[index].fetch(&self.conf).await;
        keys.map_err(|error| Error::other(format!("cannot renew the credentials: {error}")))
    }
}
