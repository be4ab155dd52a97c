//! Gives an object its name. Every such request has a condition, so one that arrives late or twice replaces nothing.

use store::{Error, ErrorKind, Result};

use super::bucket::Bucket;
use super::versions::Seen;
use super::{Metadata, ObjectInfo, Service, WriteTarget, Written, random_id};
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

/// A request that publishes an object: a put, a join of parts, or a copy.
pub trait PublishRequest<S>: Sync {
    /// Whether a failed condition would waste so much that the key's version is worth looking up first.
    fn is_costly(&self) -> bool;

    fn send(&self, service: &S, target: WriteTarget<'_>) -> impl Future<Output = Result<Written, Failure>> + Send;
}

impl<S: Service> Bucket<S> {
    /// Sends the request until its condition holds. Returns the object's CRC32C, if the service has confirmed it.
    pub async fn publish(&self, object: &NewObject, request: impl PublishRequest<S>) -> Result<Option<u32>> {
        let (key, write_id) = (object.key.as_str(), format!("{}{:016x}", self.writer, random_id()?));
        let mut metadata = object.metadata.clone();
        metadata.insert(S::WRITE_ID.into(), write_id.clone());
        let mut replaces = match self.versions.take(key) {
            _ if !object.overwrite => None,
            Some(Seen::Version(version)) => Some(version),
            None if request.is_costly() => self.service.stat_key(key).await?.and_then(|now| now.version),
            _ => None,
        };
        for _ in 0..RACES {
            let target = WriteTarget { key, metadata: &metadata, replaces: replaces.as_deref() };
            let failure = match request.send(&self.service, target).await {
                Ok(Written { version, crc }) => {
                    self.versions.note(key, Seen::Version(version));
                    return Ok(crc);
                }
                Err(failure) if failure.error.kind == ErrorKind::Unreachable => return Err(failure.into()),
                Err(failure) => failure,
            };
            let now = match self.service.stat_key(key).await {
                Ok(now) => now,
                Err(unknown) if failure.error.kind == ErrorKind::Changed => {
                    return Err(unknown.error.during("its name is taken, and by whom is unknown"));
                }
                Err(_) => return Err(failure.into()),
            };
            // An earlier try has written it, and its reply was lost.
            if let Some(own) = now.as_ref().filter(|now| ObjectInfo::of(now).write_id.as_ref() == Some(&write_id)) {
                return self.service.crc(key, own).await;
            }
            // On Azure a directory's marker has the same key as a file of that name, and the file may replace it.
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
