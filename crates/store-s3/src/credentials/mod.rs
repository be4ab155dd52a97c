//! The credentials that sign requests: fetched at first use, and again before they expire.

mod chain;
mod metadata;
mod providers;
mod source;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use chain::Chain;
pub use providers::configured_chain;
use store::Result;
use tokio::sync::Mutex;

/// An instance has its next credentials at least this long before the old ones expire.
const MAX_MARGIN: Duration = Duration::from_secs(5 * 60);
/// Of the many requests that are rejected together, only the first asks for new keys.
const MIN_AGE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct CredentialCache(Arc<Shared>);

struct Shared {
    chain: Chain,
    held: Mutex<Option<Held>>,
}

struct Held {
    /// `None` for anonymous access.
    keys: Option<Credentials>,
    /// Later keys come from the same source, so that a job never changes its identity.
    source: usize,
    fetched: SystemTime,
    renew: Option<SystemTime>,
}

impl Held {
    fn new(keys: Option<Credentials>, source: usize) -> Self {
        let now = SystemTime::now();
        let renew = keys.as_ref().and_then(Credentials::expiry).map(|end| {
            let left = end.duration_since(now).unwrap_or_default();
            now + (left - MAX_MARGIN.min(left / 2)).max(MIN_AGE)
        });
        Held { keys, source, fetched: now, renew }
    }

    fn has_expired(&self) -> bool {
        self.keys.as_ref().and_then(Credentials::expiry).is_some_and(|end| end <= SystemTime::now())
    }
}

impl CredentialCache {
    pub fn new(chain: Chain) -> Self {
        CredentialCache(Arc::new(Shared { chain, held: Mutex::default() }))
    }

    /// `None` for anonymous access.
    pub async fn current(&self) -> Result<Option<Credentials>> {
        let mut slot = self.0.held.lock().await;
        let held = match &*slot {
            Some(held) if held.renew.is_none_or(|time| SystemTime::now() < time) => return Ok(held.keys.clone()),
            Some(held) => match Box::pin(self.0.chain.renew(held.source)).await {
                Ok(keys) => Held::new(Some(keys), held.source),
                Err(error) if held.has_expired() => return Err(error),
                Err(_) => Held::new(held.keys.clone(), held.source),
            },
            None => {
                let (keys, source) = Box::pin(self.0.chain.first()).await?;
                Held::new(keys, source)
            }
        };
        Ok(slot.insert(held).keys.clone())
    }

    /// Whether the credentials in use are those of the instance's role.
    pub async fn come_from_instance(&self) -> bool {
        self.0.held.lock().await.as_ref().is_some_and(|held| self.0.chain.is_instance(held.source))
    }

    pub async fn instance_region(&self) -> Option<String> {
        self.0.chain.instance_region().await
    }

    /// Called when the server says that the credentials have expired. Returns whether they can be renewed.
    pub async fn reject(&self) -> bool {
        let mut slot = self.0.held.lock().await;
        let Some(held) = slot.as_mut().filter(|held| held.renew.is_some()) else { return false };
        held.renew = Some(held.fetched + MIN_AGE);
        true
    }
}

impl fmt::Debug for CredentialCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CredentialCache")
    }
}

impl ProvideCredentials for CredentialCache {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            let keys = self.current().await.map_err(CredentialsError::provider_error)?;
            keys.ok_or_else(CredentialsError::not_loaded_no_source)
        })
    }
}
