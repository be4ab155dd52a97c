//! Gives an object its name. Every such request has a condition, so one that arrives late or twice replaces nothing.

use store::{Error, ErrorKind, Result};

use super::bucket::Bucket;
use super::versions::Seen;
use super::{Facts, Metadata, Naming, Service, Written, random_id};
use crate::rest::Failure;

/// How often a name may be taken by others between our look and our write.
const RACES: u32 = 8;

/// An object that is to appear.
pub struct NewObject {
    pub key: String,
    pub overwrite: bool,
    pub metadata: Metadata,
    is_marker: bool,
}

impl NewObject {
    pub fn new(key: &str, overwrite: bool, metadata: Metadata) -> Self {
        NewObject { key: key.into(), overwrite, metadata, is_marker: false }
    }

    pub fn marker((key, metadata): (String, Metadata)) -> Self {
        NewObject { key, overwrite: false, metadata, is_marker: true }
    }
}

/// A way to make an object.
pub trait Making<S>: Sync {
    /// Whether it costs so much that a look at the name had better come first.
    fn is_costly(&self) -> bool;

    fn send(&self, service: &S, naming: Naming<'_>) -> impl Future<Output = Result<Written, Failure>> + Send;
}

impl<S: Service> Bucket<S> {
    /// Returns the CRC32C that the service has vouched for.
    pub async fn publish(&self, object: &NewObject, making: impl Making<S>) -> Result<Option<u32>> {
        let (key, mark) = (object.key.as_str(), format!("{}{:016x}", self.writer, random_id()?));
        let mut metadata = object.metadata.clone();
        metadata.insert(S::MARK.into(), mark.clone());
        let mut replaces = match self.versions.take(key) {
            _ if !object.overwrite => None,
            Some(Seen::Version(version)) => Some(version),
            None if making.is_costly() => self.service.look(key).await?.and_then(|now| now.version),
            _ => None,
        };
        for _ in 0..RACES {
            let naming = Naming { key, metadata: &metadata, replaces: replaces.as_deref() };
            let failure = match making.send(&self.service, naming).await {
                Ok(Written { version, crc }) => {
                    self.versions.note(key, Seen::Version(version));
                    return Ok(crc);
                }
                Err(failure) if failure.error.kind == ErrorKind::Unreachable => return Err(failure.into()),
                Err(failure) => failure,
            };
            let now = match self.service.look(key).await {
                Ok(now) => now,
                Err(unknown) if failure.error.kind == ErrorKind::Changed => {
                    return Err(unknown.error.during("its name is taken, and by whom is unknown"));
                }
                Err(_) => return Err(failure.into()),
            };
            // An earlier try has written it, and its reply was lost.
            if let Some(own) = now.as_ref().filter(|now| Facts::of(now).mark.as_ref() == Some(&mark)) {
                return self.service.crc(key, own).await;
            }
            // Azure's marker of a directory has no slash, and is in no file's way.
            let is_marker = now.as_ref().is_some_and(|now| now.is_directory) && !object.is_marker;
            let version = now.and_then(|now| now.version);
            // A server may also refuse by closing the connection, while the bytes still come.
            let may_be_the_condition = matches!(failure.status, 0 | 404 | 409 | 412);
            if version == replaces || !may_be_the_condition {
                return Err(failure.into());
            }
            if !object.overwrite && !is_marker {
                return Err(Error::new(ErrorKind::AlreadyExists, "it exists already"));
            }
            replaces = version;
        }
        Err(Error::other("others keep writing it"))
    }
}
