//! Writes objects in bounded memory. The store checks each request's bytes against a checksum before it keeps them.
//!
//! Small files, parts of unknown length and parts with an MD5 are held in memory, and can be sent again from there.
//! All else streams, with its CRC32C behind it, and a part that fails is read again from its source.

mod buffered;
mod chunked;
mod exclusive;
mod multipart;
mod streamed;
mod unfinished;

use std::ops::Range;
use std::sync::Arc;

use aws_sdk_s3::types::StorageClass;
use exclusive::ExclusiveWrite;
pub use multipart::{CopiedFrom, MultipartUpload, stored_part};
use store::{Error, NewFile, Result, Upload, Writer};
use store_objects::write::{BufferedWriter, MAX_BUFFER, Span, WriteKind};
use streamed::StreamedWriter;

use crate::bucket::Bucket;
use crate::client_encryption::Metadata;
use crate::objects::ATTRIBUTES_METADATA;
use crate::settings::{UploadChecksum, needs_restore};

/// The object that either writer is to make.
struct NewObject {
    bucket: Arc<Bucket>,
    key: String,
    options: CreateOptions,
}

/// What one new object needs beyond the bucket's settings.
#[derive(Clone, Default)]
pub struct CreateOptions {
    exclusive: Option<ExclusiveWrite>,
    stays_readable: bool,
    attributes: Option<String>,
}

impl CreateOptions {
    fn class(&self, bucket: &Bucket) -> Option<StorageClass> {
        match bucket.settings.objects.class.clone() {
            Some(class) if self.stays_readable && needs_restore(&class) => Some(StorageClass::Standard),
            class => class,
        }
    }

    fn metadata(&self) -> Metadata {
        let attributes = self.attributes.clone().map(|text| (ATTRIBUTES_METADATA.into(), text));
        attributes.into_iter().chain(self.exclusive.map(ExclusiveWrite::metadata)).collect()
    }
}

pub async fn create(bucket: &Arc<Bucket>, key: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
    let (parts, exclusive) = (&bucket.settings.parts, (!file.overwrite).then(ExclusiveWrite::new).transpose()?);
    let options = CreateOptions { exclusive, stays_readable: file.stays_readable, attributes: file.attributes.clone() };
    let object = NewObject { bucket: bucket.clone(), key: key.into(), options };
    let Some(len) = file.len.filter(|&len| !parts.is_small(len) && !file.in_one_request) else {
        return Ok(buffered(object, WriteKind::Object, file.len.map(Span::whole)));
    };
    if !parts.are_enabled {
        parts.check_single(len)?;
        return Ok(writer(object, WriteKind::Object, Span::whole(len), bucket.checksums.current()));
    }
    let (multipart, part_size) = begin_parts(bucket, key, len, &object.options).await?;
    let algorithm = multipart.algorithm;
    Ok(writer(object, WriteKind::Upload(multipart.into()), Span { range: 0..len, part_size }, algorithm))
}

pub async fn begin_upload(
    bucket: &Arc<Bucket>,
    key: &str,
    len: u64,
    attributes: Option<&str>,
) -> Result<Option<Upload>> {
    let parts = &bucket.settings.parts;
    if !parts.are_enabled || len <= parts.size_for_upload(len, bucket.checksums.current())? {
        return Ok(None);
    }
    let options = CreateOptions { attributes: attributes.map(str::to_owned), ..CreateOptions::default() };
    let (MultipartUpload { id, algorithm, .. }, part_size) = begin_parts(bucket, key, len, &options).await?;
    Ok(Some(Upload { id, part_size, len, lacks_crcs: algorithm == UploadChecksum::Md5, ..Upload::default() }))
}

/// The size of the parts depends on their checksum, which the server's answer may change.
async fn begin_parts(
    bucket: &Arc<Bucket>,
    key: &str,
    len: u64,
    options: &CreateOptions,
) -> Result<(MultipartUpload, u64)> {
    let multipart = MultipartUpload::begin(bucket, key, None, options).await?;
    let part_size =
        multipart.aborting_on_error(bucket.settings.parts.size_for_upload(len, multipart.algorithm)).await?;
    Ok((multipart, part_size))
}

pub fn write_range(bucket: &Arc<Bucket>, key: &str, upload: &Upload, range: Range<u64>) -> Result<Box<dyn Writer>> {
    let span = Span::within(upload, range)?;
    let mut multipart = MultipartUpload::resume(bucket, key, &upload.id);
    if upload.lacks_crcs {
        multipart.algorithm = UploadChecksum::Md5;
    }
    let algorithm = multipart.algorithm;
    if algorithm == UploadChecksum::Md5 && upload.part_size > MAX_BUFFER {
        return Err(Error::refused("its upload has parts that are too large to go with MD5"));
    }
    let object = NewObject { bucket: bucket.clone(), key: key.into(), options: CreateOptions::default() };
    Ok(writer(object, WriteKind::Range(multipart.into()), span, algorithm))
}

fn writer(
    object: NewObject,
    kind: WriteKind<MultipartUpload>,
    span: Span,
    algorithm: UploadChecksum,
) -> Box<dyn Writer> {
    match algorithm {
        UploadChecksum::Crc32c => Box::new(StreamedWriter::new(object, kind, span)),
        UploadChecksum::Md5 => buffered(object, kind, Some(span)),
    }
}

fn buffered(object: NewObject, kind: WriteKind<MultipartUpload>, span: Option<Span>) -> Box<dyn Writer> {
    let status = object.bucket.file_status(None, None, None);
    Box::new(BufferedWriter::new(object, status, kind, span))
}
