//! Sends a bucket's requests, and repeats them for as long as that may help.

use std::error::Error as StdError;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::config::{
    BehaviorVersion, IdentityCache, Region, RequestChecksumCalculation, ResponseChecksumValidation,
    StalledStreamProtectionConfig,
};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use hadoop_conf::Configuration;
use store::Result;
use store_objects::{Backoff, RetryCause, Tries};
use tokio::sync::OnceCell;
use tracing::{info, warn};

use crate::checksum_support::ChecksumSupport;
use crate::credentials::{CredentialCache, configured_chain};
use crate::failure::{Failure, Remedy};
use crate::location::{Cloud, Location};
use crate::settings::{Lookup, RegionSource, Settings};
use crate::transport::Transport;

pub struct Bucket {
    pub name: String,
    pub cloud: Cloud,
    pub settings: Settings,
    /// True until the server rejects a conditional write as not implemented.
    pub takes_conditions: AtomicBool,
    pub checksums: ChecksumSupport,
    /// Whether the credentials may list the parts of an upload, once that has been tried.
    pub lists_parts: OnceCell<bool>,
    /// Whom the credentials stand for.
    pub identity: String,
    /// The owner that objects are reported to have.
    pub user: String,
    credentials: CredentialCache,
    pub transport: Transport,
    first_region: OnceCell<String>,
    session: Mutex<Option<Arc<Session>>>,
    backoff: Backoff,
}

struct Session {
    client: Client,
    region: String,
}

impl Bucket {
    pub fn new(location: &Location, conf: &Configuration, user: &str) -> Result<Self> {
        let lookup = Lookup::new(conf, location);
        let settings = Settings::new(&lookup, location)?;
        let chain = configured_chain(&lookup, location.cloud, &settings.endpoint)?;
        Ok(Bucket {
            name: location.bucket.into(),
            transport: Transport::to_bucket(location.bucket, &settings.endpoint, conf)?,
            cloud: location.cloud,
            checksums: ChecksumSupport::new(settings.parts.algorithm),
            backoff: Backoff::new(conf, settings.retries)?,
            settings,
            lists_parts: OnceCell::new(),
            takes_conditions: true.into(),
            identity: chain.identity.clone(),
            user: user.into(),
            credentials: CredentialCache::new(chain),
            first_region: OnceCell::new(),
            session: Mutex::default(),
        })
    }

    /// Sends a request, with retries. `key` is only for the log, and may be a prefix.
    pub async fn call<T, E, Reply>(&self, key: &str, request: impl Fn(&Client) -> Reply) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + StdError + 'static,
    {
        self.call_until(key, request, |_| true).await
    }

    /// Like [`Bucket::call`], but also retries a reply that `is_whole` rejects. The SDK takes an empty 200 for a
    /// success.
    pub async fn call_until<T, E, Reply>(
        &self,
        key: &str,
        request: impl Fn(&Client) -> Reply,
        is_whole: impl Fn(&T) -> bool,
    ) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + StdError + 'static,
    {
        let mut tries = Tries::default();
        loop {
            let failure = match self.call_once(&request).await {
                Ok(reply) if is_whole(&reply) => return Ok(reply),
                Ok(_) => self.transient("its reply is incomplete").of_request::<E>(),
                Err(failure) => failure,
            };
            self.recover(key, &mut tries, failure).await?;
        }
    }

    pub async fn call_once<T, E, Reply>(&self, request: impl FnOnce(&Client) -> Reply) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + StdError + 'static,
    {
        let session = self.session().await?;
        self.backoff.wait_turn().await;
        // The SDK's futures are tens of kilobytes large.
        let reply = Box::pin(request(&session.client)).await;
        if matches!(reply, Ok(_) | Err(SdkError::ServiceError(_))) {
            self.backoff.note_answer(reply.is_ok());
        }
        reply.map_err(|error| Failure::of(error, self.server(), &session.region).of_request::<E>())
    }

    /// Returns when it is time for another try, and gives the failure back if there is to be none.
    pub async fn recover(&self, key: &str, tries: &mut Tries, failure: Failure) -> Result<(), Failure> {
        let tries_again = match &failure.remedy {
            Remedy::None => false,
            Remedy::Repeat => self.backoff.allows(tries, RetryCause::Transient),
            Remedy::SlowDown => self.backoff.allows(tries, RetryCause::Throttled),
            Remedy::Wait => self.backoff.allows(tries, RetryCause::NoConnection),
            Remedy::RenewCredentials => {
                self.backoff.allows(tries, RetryCause::Corrected) && self.credentials.reject().await
            }
            Remedy::SignAgain => self.backoff.allows(tries, RetryCause::Corrected),
            Remedy::Region(region) => {
                let is_signed = self.credentials.current().await?.is_some();
                *self.session.lock().unwrap() = Some(self.connect(region, is_signed));
                self.backoff.allows(tries, RetryCause::Corrected)
            }
        };
        if !tries_again {
            return Err(failure);
        }
        let (method, peer, cause) = (failure.method, self.server(), &failure.error);
        let path = format!("{}/{key}", self.name);
        match failure.remedy {
            Remedy::Region(_) => info!(method, path, peer, %cause, "turning to the bucket's region"),
            _ => warn!(method, path, peer, tries = tries.count(), %cause, "retrying a request"),
        }
        tries.pause().await;
        Ok(())
    }

    pub fn transient(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::transient(self.server(), cause)
    }

    pub fn server(&self) -> &str {
        self.settings.endpoint.name()
    }

    async fn session(&self) -> Result<Arc<Session>> {
        if let Some(session) = &*self.session.lock().unwrap() {
            return Ok(session.clone());
        }
        let is_signed = self.credentials.current().await?.is_some();
        let region = self.first_region.get_or_init(|| Box::pin(self.guess_region())).await;
        let mut session = self.session.lock().unwrap();
        Ok(session.get_or_insert_with(|| self.connect(region, is_signed)).clone())
    }

    /// A wrong region redirects only within its partition, so in China and GovCloud the default would not do.
    async fn guess_region(&self) -> String {
        let endpoint = &self.settings.endpoint;
        let asks_instance = match endpoint.region_source {
            RegionSource::Named => false,
            RegionSource::Instance => true,
            RegionSource::Unknown => self.credentials.come_from_instance().await,
        };
        let of_instance = if asks_instance { self.credentials.instance_region().await } else { None };
        of_instance.unwrap_or_else(|| endpoint.region.clone())
    }

    /// The SDK's retries, deadlines, checksums and credential cache are off. Ours must also cover streamed bodies.
    fn connect(&self, region: &str, is_signed: bool) -> Arc<Session> {
        let endpoint = &self.settings.endpoint;
        let mut config = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(region.to_owned()))
            .force_path_style(endpoint.is_path_style)
            .use_fips(endpoint.uses_fips)
            .http_client(self.transport.clone())
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .identity_cache(IdentityCache::no_cache())
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        config.set_endpoint_url(endpoint.url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned()));
        let config =
            if is_signed { config.credentials_provider(self.credentials.clone()) } else { config.allow_no_auth() };
        Arc::new(Session { client: Client::from_conf(config.build()), region: region.into() })
    }
}
