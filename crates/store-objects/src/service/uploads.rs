//! Objects that are written in one request, or in parts.

use std::sync::Arc;

use async_trait::async_trait;
use store::{Checksum, CrcKind, Error, ErrorKind, Evidence, Result, Upload};

use super::bucket::Bucket;
use super::publish::{Making, NewObject};
use super::{Naming, Part, Service, Written, crc_of_all};
use crate::MIB;
use crate::rest::Failure;
use crate::write::{
    Buffer, Destination, MAX_BUFFER, check_complete, growing_size, parts_differ, place_of, upload_is_gone,
};

/// Parts grow so that there are no more than these, until they have all the memory that one may take.
const USUAL_PARTS: u64 = 10_000;
/// Azure's limit, of which one block marks the upload. It is beyond the largest object of GCS.
const MAX_PARTS: u64 = 49_999;

pub struct Put<'a>(pub &'a Buffer);

impl<S: Service> Making<S> for Put<'_> {
    fn is_costly(&self) -> bool {
        self.0.len() > MIB
    }

    async fn send(&self, service: &S, naming: Naming<'_>) -> Result<Written, Failure> {
        service.put(naming, self.0).await
    }
}

struct Join<'a> {
    upload: &'a str,
    parts: &'a [Part],
    crc: Option<u32>,
}

impl<S: Service> Making<S> for Join<'_> {
    fn is_costly(&self) -> bool {
        true
    }

    async fn send(&self, service: &S, naming: Naming<'_>) -> Result<Written, Failure> {
        service.join(naming, self.upload, self.parts, self.crc).await
    }
}

impl<S: Service> Bucket<S> {
    pub fn part_size_for(&self, len: u64) -> Result<u64> {
        let size = len.div_ceil(USUAL_PARTS).next_multiple_of(MIB).clamp(self.part_size, MAX_BUFFER);
        match len.div_ceil(size) <= MAX_PARTS {
            true => Ok(size),
            false => Err(Error::refused(format!("it does not fit into {MAX_PARTS} parts of {} MiB", size / MIB))),
        }
    }

    /// The parts that have the length which their place asks for, whichever processes wrote them.
    pub async fn whole_parts(&self, key: &str, upload: &Upload) -> Result<Vec<Part>> {
        let mut parts = self.service.parts(key, &upload.id).await?.ok_or_else(upload_is_gone)?;
        parts.retain(|part| {
            let place = place_of(part.number, upload);
            !place.is_empty() && part.len == place.end - place.start
        });
        Ok(parts)
    }

    pub async fn complete(&self, key: &str, upload: &Upload, expected: Option<Checksum>) -> Result<()> {
        let expected = match expected {
            Some(Checksum::Composite { kind: CrcKind::Crc32c, crc }) => Some(crc),
            _ => None,
        };
        let parts = self.whole_parts(key, upload).await;
        let parts =
            parts.and_then(|parts| check_complete(parts.iter().map(|part| part.number), upload).map(|()| parts));
        let parts = match parts {
            Err(error) if error.kind == ErrorKind::NotFound && self.has(key, upload.len, expected).await? => {
                return self.service.tidy(key, &upload.id).await;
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
            return Err(Error::new(ErrorKind::Corrupt, "the store has joined its parts wrongly"));
        }
        self.service.tidy(&object.key, upload).await
    }

    async fn has(&self, key: &str, len: u64, crc: Option<u32>) -> Result<bool> {
        match self.service.look(key).await?.filter(|now| now.len == len && crc.is_some()) {
            Some(now) => Ok(self.service.crc(key, &now).await? == crc),
            None => Ok(false),
        }
    }
}

pub struct Writing<S> {
    pub bucket: Arc<Bucket<S>>,
    pub object: NewObject,
}

#[async_trait]
impl<S: Service> Destination for Writing<S> {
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

    async fn outgrow(&self, _len: u64) -> Result<Option<String>> {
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

    /// These services take a part of an upload that has ended. It would stay, with nobody left to remove it.
    async fn end_range(&self, upload: &String) -> Result<()> {
        let (service, key) = (&self.bucket.service, &self.object.key);
        if service.is_open(key, upload).await? {
            return Ok(());
        }
        service.abort(key, upload).await?;
        Err(Error::other(upload_is_gone()))
    }
}
