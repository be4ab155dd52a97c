//! Objects that are written in one request, or in parts.

use std::sync::Arc;

use async_trait::async_trait;
use store::{Checksum, CrcKind, Error, ErrorKind, Evidence, Result, Upload};

use super::bucket::Bucket;
use super::publish::{NewObject, PublishRequest};
use super::{Service, WriteTarget, Written};
use crate::MIB;
use crate::rest::Failure;
use crate::write::{
    Buffer, Destination, MAX_BUFFER, Part, check_complete, crc_of_all, growing_size, joined_wrongly, parts_differ,
    upload_is_gone,
};

/// Parts grow to keep their number below this, until they reach [`MAX_BUFFER`].
const PREFERRED_MAX_PARTS: u64 = 10_000;
/// Azure takes 50,000 blocks, of which one marks the upload. GCS's limit on an object's size is reached sooner.
const MAX_PARTS: u64 = 49_999;

pub struct Put<'a>(pub &'a Buffer);

impl<S: Service> PublishRequest<S> for Put<'_> {
    fn is_costly(&self) -> bool {
        self.0.len() > MIB
    }

    async fn send(&self, service: &S, target: WriteTarget<'_>) -> Result<Written, Failure> {
        service.put(target, self.0).await
    }
}

struct Join<'a> {
    upload: &'a str,
    parts: &'a [Part],
    crc: Option<u32>,
}

impl<S: Service> PublishRequest<S> for Join<'_> {
    fn is_costly(&self) -> bool {
        true
    }

    async fn send(&self, service: &S, target: WriteTarget<'_>) -> Result<Written, Failure> {
        service.join(target, self.upload, self.parts, self.crc).await
    }
}

impl<S: Service> Bucket<S> {
    pub fn part_size_for(&self, len: u64) -> Result<u64> {
        let size = len.div_ceil(PREFERRED_MAX_PARTS).next_multiple_of(MIB).clamp(self.part_size, MAX_BUFFER);
        match len.div_ceil(size) <= MAX_PARTS {
            true => Ok(size),
            false => Err(Error::refused(format!("it does not fit into {MAX_PARTS} parts of {} MiB", size / MIB))),
        }
    }

    /// The parts that have their full length, whichever processes wrote them.
    pub async fn whole_parts(&self, key: &str, upload: &Upload) -> Result<Vec<Part>> {
        let mut parts = self.service.parts(key, &upload.id).await?.ok_or_else(upload_is_gone)?;
        parts.retain(|part| part.is_whole(upload));
        Ok(parts)
    }

    pub async fn complete(&self, key: &str, upload: &Upload, expected: Option<Checksum>) -> Result<()> {
        let expected = match expected {
            Some(Checksum::Composite { kind: CrcKind::Crc32c, crc }) => Some(crc),
            _ => None,
        };
        let parts = self.whole_parts(key, upload).await;
        let parts = parts.and_then(|parts| check_complete(&parts, upload).map(|()| parts));
        let parts = match parts {
            Err(error) if error.kind == ErrorKind::NotFound && self.has_content(key, upload.len, expected).await? => {
                return self.service.clean_up(key, &upload.id).await;
            }
            parts => parts?,
        };
        let crc = crc_of_all(&parts);
        if crc.zip(expected).is_some_and(|(crc, expected)| crc != expected) {
            return Err(parts_differ());
        }
        let object = NewObject::new(key, true, upload.metadata.clone());
        self.join(&object, Join { upload: &upload.id, parts: &parts, crc: crc.or(expected) }).await
    }

    async fn join(&self, object: &NewObject, join: Join<'_>) -> Result<()> {
        let (upload, ours) = (join.upload, join.crc);
        let theirs = self.publish(object, join).await?;
        if ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs) {
            self.delete_file(&object.key).await?;
            return Err(joined_wrongly());
        }
        self.service.clean_up(&object.key, upload).await
    }

    async fn has_content(&self, key: &str, len: u64, crc: Option<u32>) -> Result<bool> {
        match self.service.stat_key(key).await?.filter(|now| now.len == len && crc.is_some()) {
            Some(now) => Ok(self.service.crc(key, &now).await? == crc),
            None => Ok(false),
        }
    }
}

pub struct ObjectDestination<S> {
    pub bucket: Arc<Bucket<S>>,
    pub object: NewObject,
}

#[async_trait]
impl<S: Service> Destination for ObjectDestination<S> {
    type Upload = String;
    type Part = Part;

    const MAX_PARTS: u64 = MAX_PARTS;

    fn growing_size(&self, number: u64) -> u64 {
        growing_size(self.bucket.part_size, number)
    }

    async fn put(&self, buffer: &Buffer) -> Result<Evidence> {
        let is_checked = self.bucket.publish(&self.object, Put(buffer)).await? == Some(buffer.crc());
        Ok(if is_checked { Evidence::ChecksumAccepted } else { Evidence::Unchecked })
    }

    async fn begin_upload(&self, _len: u64) -> Result<Option<String>> {
        self.bucket.service.begin(&self.object.key).await.map(Some)
    }

    fn id_of(upload: &String) -> &str {
        upload
    }

    async fn send_part(&self, upload: &String, number: u64, buffer: &Buffer) -> Result<Part> {
        self.bucket.service.put_part(&self.object.key, upload, number, buffer).await
    }

    async fn finish(&self, upload: &String, mut parts: Vec<Part>) -> Result<()> {
        parts.sort_by_key(|part| part.number);
        let joined = self.bucket.join(&self.object, Join { upload, parts: &parts, crc: crc_of_all(&parts) }).await;
        if joined.as_ref().is_err_and(|error| error.kind != ErrorKind::Unreachable) {
            self.bucket.service.abort(&self.object.key, upload).await.ok();
        }
        joined
    }

    /// GCS and Azure accept a part even if its upload has ended. Nobody else would remove it, so its writer checks.
    async fn end_range(&self, upload: &String) -> Result<()> {
        let (service, key) = (&self.bucket.service, &self.object.key);
        if service.is_open(key, upload).await? {
            return Ok(());
        }
        service.abort(key, upload).await?;
        Err(Error::other(upload_is_gone()))
    }
}
