//! The places that credentials come from.

use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_async::time::SystemTimeSource;
use hadoop_conf::Configuration;
use reqwest::{Proxy, Url};
use store::{Error, ErrorKind, Result};
use store_objects::http::{Http, causes};

use super::{CredentialCache, metadata};
use crate::location::Cloud;
use crate::transport::Transport;

const TIMEOUT: Duration = Duration::from_secs(20);

pub enum Source {
    Fixed(Credentials),
    Anonymous,
    Instance(Cloud, Url),
    /// `Container`, `Profile` and `WebIdentity` use the environment and the files of each process that asks.
    Container,
    Profile,
    WebIdentity {
        region: String,
    },
    Role(Box<Role>),
    /// A provider that we do not have. To go on past it might mean running as someone else.
    Unsupported(Error),
}

pub struct Role {
    pub arn: String,
    pub session: String,
    pub duration: Duration,
    pub policy: Option<String>,
    pub external_id: Option<String>,
    pub endpoint: Option<Url>,
    pub region: String,
    pub proxy: Option<Proxy>,
    /// The credentials that sign the request for the role.
    pub base: CredentialCache,
}

impl Source {
    /// `NotFound` means that the chain should try its next source.
    pub async fn fetch(&self, conf: &Configuration) -> Result<Credentials> {
        let config = |uses_tls| {
            let transport = Transport(Http::new(conf, uses_tls, None, None, TIMEOUT)?);
            Ok::<_, Error>(ProviderConfig::without_region().with_http_client(transport))
        };
        match self {
            Source::Fixed(keys) => Ok(keys.clone()),
            Source::Anonymous => Err(Error::refused("anonymous access has no keys")),
            Source::Unsupported(refusal) => Err(refusal.clone()),
            Source::Instance(cloud, address) => metadata::fetch(conf, *cloud, address).await,
            Source::Container => {
                let address = std::env::var("AWS_CONTAINER_CREDENTIALS_FULL_URI").unwrap_or_default();
                let provider = EcsCredentialsProvider::builder().configure(&config(address.starts_with("https"))?);
                ask("the container", provider.build()).await
            }
            Source::Profile => {
                let provider = ProfileFileCredentialsProvider::builder().configure(&config(true)?);
                ask("the AWS profile", provider.build()).await
            }
            Source::WebIdentity { region } => {
                let config = config(true)?.with_region(Some(Region::new(region.clone())));
                ask("the web identity", WebIdentityTokenCredentialsProvider::builder().configure(&config).build()).await
            }
            Source::Role(role) => ask(&format!("the role {}", role.arn), role.provider(conf).await?).await,
        }
    }

    pub fn identity(&self) -> String {
        match self {
            Source::Fixed(keys) => keys.access_key_id().into(),
            Source::Anonymous => "anonymous".into(),
            Source::Instance(_, address) => address.to_string(),
            Source::Unsupported(refusal) => refusal.to_string(),
            Source::Container => "container".into(),
            Source::Profile => "profile".into(),
            Source::WebIdentity { .. } => "web identity".into(),
            Source::Role(role) => format!("{} {:?}", role.arn, role.policy),
        }
    }
}

impl Role {
    async fn provider(&self, conf: &Configuration) -> Result<AssumeRoleProvider> {
        let uses_tls = self.endpoint.as_ref().is_none_or(|url| url.scheme() == "https");
        let mut config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(self.region.clone()))
            .sleep_impl(TokioSleep::new())
            .time_source(SystemTimeSource::new())
            .retry_config(aws_config::retry::RetryConfig::standard())
            .http_client(Transport(Http::new(conf, uses_tls, self.proxy.clone(), None, TIMEOUT)?));
        config.set_endpoint_url(self.endpoint.as_ref().map(Url::to_string));
        let mut builder = AssumeRoleProvider::builder(&self.arn)
            .configure(&config.build())
            .session_name(&self.session)
            .session_length(self.duration);
        if let Some(policy) = &self.policy {
            builder = builder.policy(policy);
        }
        if let Some(id) = &self.external_id {
            builder = builder.external_id(id);
        }
        Ok(builder.build_from_provider(self.base.clone()).await)
    }
}

async fn ask(name: &str, provider: impl ProvideCredentials) -> Result<Credentials> {
    provider.provide_credentials().await.map_err(|error| match error {
        CredentialsError::CredentialsNotLoaded(_) => Error::new(ErrorKind::NotFound, format!("{name} has none")),
        _ => Error::new(ErrorKind::PermissionDenied, format!("cannot get the keys of {name}: {}", causes(&error))),
    })
}
