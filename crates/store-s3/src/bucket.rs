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
use store_objects::http::Http;
use store_objects::{Backoff, Setback, Tries};
use tokio::sync::OnceCell;
use tracing::{info, warn};

use crate::failure::{Failure, Remedy};
use crate::keys::{CredentialCache, configured_chain};
use crate::location::{Cloud, Location};
use crate::proofs::Proofs;
use crate::settings::{Lookup, RegionSource, Settings};
use crate::transport::Transport;

pub struct Bucket {
    pub name: String,
    pub cloud: Cloud,
    pub settings: Settings,
    /// Until the server rejects a conditional write.
    pub takes_conditions: AtomicBool,
    pub proofs: Proofs,
    /// Whether the keys may list the parts of an upload, once that has been tried.
    pub lists_parts: OnceCell<bool>,
    /// Whom the keys stand for.
    pub identity: String,
    /// The owner that objects are reported to have.
    pub user: String,
    keys: CredentialCache,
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
        let endpoint = &settings.endpoint;
        let chain = configured_chain(&lookup, location.cloud, endpoint)?;
        // RFC 6761 gives every name below `localhost` to this machine, but glibc does not.
        let host = endpoint.url.as_ref().and_then(|url| url.host_str()).unwrap_or_default();
        let host = if endpoint.is_path_style { host.to_owned() } else { format!("{}.{host}", location.bucket) };
        let local_name = Some(host.as_str()).filter(|host| host.ends_with(".localhost"));
        Ok(Bucket {
            name: location.bucket.into(),
            transport: Transport(Http::new(
                conf,
                endpoint.uses_tls,
                endpoint.proxy.clone(),
                local_name,
                endpoint.timeout,
            )?),
            cloud: location.cloud,
            proofs: Proofs::new(settings.parts.proof),
            backoff: Backoff::new(conf, settings.retries)?,
            settings,
            lists_parts: OnceCell::new(),
            takes_conditions: true.into(),
            identity: chain.identity.clone(),
            user: user.into(),
            keys: CredentialCache::new(chain),
            first_region: OnceCell::new(),
            session: Mutex::default(),
        })
    }

    /// `key` is what the log names, and may be a prefix.
    pub async fn call<T, E, Reply>(&self, key: &str, request: impl Fn(&Client) -> Reply) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + StdError + 'static,
    {
        self.call_until(key, request, |_| true).await
    }

    /// [`Bucket::call`] for replies that `is_whole` has to accept. The SDK takes an empty 200 for a success.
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
        self.backoff.turn().await;
        // The SDK's futures are tens of kilobytes large.
        let reply = Box::pin(request(&session.client)).await;
        if matches!(reply, Ok(_) | Err(SdkError::ServiceError(_))) {
            self.backoff.note_answer(reply.is_ok());
        }
        reply.map_err(|error| Failure::of(error, self.server(), &session.region).of_request::<E>())
    }

    /// Returns when it is time for another try, and gives the failure back if there is to be none.
    pub async fn recover(&self, key: &str, tries: &mut Tries, failure: Failure) -> Result<(), Failure> {
        let goes_on = match &failure.remedy {
            Remedy::None => false,
            Remedy::Repeat => self.backoff.allows(tries, Setback::Transient),
            Remedy::SlowDown => self.backoff.allows(tries, Setback::Throttled),
            Remedy::Wait => self.backoff.allows(tries, Setback::Away),
            Remedy::NewKeys => self.backoff.allows(tries, Setback::Corrected) && self.keys.reject().await,
            Remedy::SignAgain => self.backoff.allows(tries, Setback::Corrected),
            Remedy::Region(region) => {
                let is_signed = self.keys.current().await?.is_some();
                *self.session.lock().unwrap() = Some(self.connect(region, is_signed));
                self.backoff.allows(tries, Setback::Corrected)
            }
        };
        if !goes_on {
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
        let is_signed = self.keys.current().await?.is_some();
        let region = self.first_region.get_or_init(|| Box::pin(self.guess_region())).await;
        let mut session = self.session.lock().unwrap();
        Ok(session.get_or_insert_with(|| self.connect(region, is_signed)).clone())
    }

    /// A region names the right one only within its partition, which in China and GovCloud is not that of the default.
    async fn guess_region(&self) -> String {
        let endpoint = &self.settings.endpoint;
        let asks_instance = match endpoint.region_source {
            RegionSource::Named => false,
            RegionSource::Instance => true,
            RegionSource::Unknown => self.keys.are_an_instances().await,
        };
        let of_instance = if asks_instance { self.keys.instance_region().await } else { None };
        of_instance.unwrap_or_else(|| endpoint.region.clone())
    }

    /// Retries, deadlines, checksums and the renewal of keys are all ours, since they must cover streamed bodies.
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
        let config = if is_signed { config.credentials_provider(self.keys.clone()) } else { config.allow_no_auth() };
        Arc::new(Session { client: Client::from_conf(config.build()), region: region.into() })
    }
}
