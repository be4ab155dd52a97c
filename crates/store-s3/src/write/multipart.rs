//! An upload in parts, from its beginning to the object or its abort.

use std::sync::Arc;

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::complete_multipart_upload::CompleteMultipartUploadOutput;
use aws_sdk_s3::operation::create_multipart_upload::CreateMultipartUploadOutput;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::types::{ChecksumAlgorithm, ChecksumType, CompletedMultipartUpload, CompletedPart, EncodingType};
use store::{Checksum, CrcKind, Error, ErrorKind, Result, Upload};

use crate::bucket::Bucket;
use crate::checksum::{self, crc_text, parse_crc};
use crate::listing::decode_key;
use crate::request::{to_bucket, to_new_object, to_object};
use crate::settings::Proof;

pub struct Multipart {
    pub bucket: Arc<Bucket>,
    pub key: String,
    pub id: String,
}

/// A part that the store has.
pub struct Part {
    number: u64,
    len: u64,
    etag: String,
    crc: Option<u32>,
}

impl Multipart {
    /// `original` is the object that the server will copy the parts from, if any.
    pub async fn begin(bucket: &Arc<Bucket>, key: &str, original: Option<&HeadObjectOutput>) -> Result<Self> {
        // AWS computes the checksums of the parts that it copies. MinIO rejects such parts for lacking one.
        let has_crc =
            bucket.settings.parts.proof == Proof::Crc32c && (original.is_none() || bucket.settings.endpoint.is_aws());
        let request = |client: &Client| {
            let mut request = to_new_object!(bucket, key, client.create_multipart_upload());
            if has_crc {
                request = request.checksum_algorithm(ChecksumAlgorithm::Crc32C).checksum_type(ChecksumType::FullObject);
            }
            if let Some(original) = original {
                request = request
                    .set_metadata(original.metadata.clone())
                    .set_content_type(original.content_type.clone())
                    .set_content_encoding(original.content_encoding.clone())
                    .set_content_language(original.content_language.clone())
                    .set_content_disposition(original.content_disposition.clone())
                    .set_cache_control(original.cache_control.clone());
            }
            request.send()
        };
        let reply = bucket.call_until(request, |reply: &CreateMultipartUploadOutput| reply.upload_id.is_some()).await?;
        Ok(Self::resume(bucket, key, reply.upload_id().unwrap_or_default()))
    }

    pub fn resume(bucket: &Arc<Bucket>, key: &str, id: &str) -> Self {
        Multipart { bucket: bucket.clone(), key: key.into(), id: id.into() }
    }

    /// A store that does not know CRC32C ignores it, so it has to say the one that was sent.
    pub fn accept(
        &self,
        number: u64,
        len: u64,
        crc: Option<u32>,
        etag: Option<&str>,
        echo: Option<&str>,
    ) -> Result<Part> {
        if crc.is_some() && parse_crc(echo) != crc {
            let server = self.bucket.server();
            return Err(Error::refused(format!("{server} did not check a part's CRC32C; set rdistcp.s3.checksum=md5")));
        }
        Ok(Part { number, len, etag: etag.unwrap_or_default().into(), crc })
    }

    /// Finishes with the parts that the store lists, whichever processes wrote them.
    pub async fn finish_listed(&self, upload: &Upload) -> Result<()> {
        let (bucket, mut parts, mut marker) = (&*self.bucket, Vec::new(), None::<String>);
        loop {
            let request = |client: &Client| {
                let request = to_object!(bucket, &self.key, client.list_parts()).upload_id(&self.id);
                request.set_part_number_marker(marker.clone()).send()
            };
            let page = bucket.call(request).await?;
            parts.extend(page.parts().iter().map(|part| Part {
                number: part.part_number.unwrap_or(0) as u64,
                len: part.size.unwrap_or(0).cast_unsigned(),
                etag: part.e_tag().unwrap_or_default().into(),
                crc: parse_crc(part.checksum_crc32_c()),
            }));
            if page.is_truncated != Some(true) || page.next_part_number_marker == marker {
                break;
            }
            marker = page.next_part_number_marker;
        }
        parts.sort_by_key(|part| part.number);
        let count = upload.len.div_ceil(upload.part_size);
        let is_there = |index: u64| {
            let len = upload.part_size.min(upload.len - index * upload.part_size);
            parts.get(index as usize).is_some_and(|part| (part.number, part.len) == (index + 1, len))
        };
        if let Some(index) = (0..count).find(|&index| !is_there(index)) {
            return Err(Error::other(format!("part {} of {count} is missing", index + 1)));
        }
        parts.truncate(count as usize);
        self.finish(parts).await
    }

    /// The store checks the CRC of the whole against its parts, and keeps it with the object.
    pub async fn finish(&self, mut parts: Vec<Part>) -> Result<()> {
        parts.sort_by_key(|part| part.number);
        let (bucket, len) = (&*self.bucket, parts.iter().map(|part| part.len).sum::<u64>());
        let crc = parts.iter().try_fold(0, |crc, part| Some(CrcKind::Crc32c.combine(crc, part.crc?, part.len)));
        let describe = |part: &Part| {
            let described = CompletedPart::builder().part_number(part.number as i32).e_tag(&part.etag);
            described.set_checksum_crc32_c(part.crc.map(crc_text)).build()
        };
        let all = CompletedMultipartUpload::builder().set_parts(Some(parts.iter().map(describe).collect())).build();
        let request = |client: &Client| {
            to_object!(bucket, &self.key, client.complete_multipart_upload())
                .upload_id(&self.id)
                .multipart_upload(all.clone())
                .set_checksum_crc32_c(crc.map(crc_text))
                .set_checksum_type(crc.map(|_| ChecksumType::FullObject))
                .set_mpu_object_size(crc.map(|_| len.cast_signed()))
                .send()
        };
        match bucket.call_until(request, |reply: &CompleteMultipartUploadOutput| reply.e_tag.is_some()).await {
            Ok(_) => Ok(()),
            // An earlier try may have succeeded, and its reply been lost.
            Err(failure) if failure.is_unknown_upload() && self.is_published(len, crc).await? => Ok(()),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn is_published(&self, len: u64, crc: Option<u32>) -> Result<bool> {
        let (Some(crc), Some(head)) = (crc, self.bucket.head(&self.key, true).await?) else { return Ok(false) };
        let expected = Checksum::Composite { kind: CrcKind::Crc32c, crc };
        Ok(head.content_length == Some(len.cast_signed()) && checksum::stored(&head) == Some(expected))
    }

    pub async fn abort(&self) -> Result<()> {
        let bucket = &*self.bucket;
        let request = |client: &Client| {
            to_bucket!(bucket, client.abort_multipart_upload()).key(&self.key).upload_id(&self.id).send()
        };
        match bucket.call(request).await {
            Err(failure) if !failure.is_unknown_upload() && !failure.is_missing() => Err(failure.into()),
            _ => Ok(()),
        }
    }

    pub async fn aborting_on_error(&self, result: Result<()>) -> Result<()> {
        if result.as_ref().is_err_and(|error| error.kind != ErrorKind::Unreachable) {
            self.abort().await.ok();
        }
        result
    }

    /// The path and id of each unfinished upload whose key starts with `prefix`.
    pub async fn pending(bucket: &Bucket, prefix: &str) -> Result<Vec<(String, String)>> {
        let (mut found, mut markers) = (Vec::new(), (None::<String>, None::<String>));
        loop {
            let request = |client: &Client| {
                to_bucket!(bucket, client.list_multipart_uploads())
                    .prefix(prefix)
                    .encoding_type(EncodingType::Url)
                    .set_key_marker(markers.0.clone())
                    .set_upload_id_marker(markers.1.clone())
                    .send()
            };
            let page = bucket.call(request).await?;
            for upload in page.uploads() {
                let key = decode_key(upload.key(), page.encoding_type())?;
                if key.starts_with(prefix) {
                    found.push((format!("/{key}"), upload.upload_id().unwrap_or_default().to_owned()));
                }
            }
            let next = (Some(decode_key(page.next_key_marker(), page.encoding_type())?), page.next_upload_id_marker);
            if page.is_truncated != Some(true) || next == markers {
                return Ok(found);
            }
            markers = next;
        }
    }
}
