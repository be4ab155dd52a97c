//! An upload in parts, from its beginning to the object or its abort.

use std::sync::Arc;

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::complete_multipart_upload::CompleteMultipartUploadOutput;
use aws_sdk_s3::operation::create_multipart_upload::CreateMultipartUploadOutput;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::types::{ChecksumAlgorithm, ChecksumType, CompletedMultipartUpload, CompletedPart};
use futures::TryFutureExt;
use md5::{Digest, Md5};
use store::{Checksum, CrcKind, Error, ErrorKind, Result, Upload};
use store_objects::digests::{crc_text, parse_crc};
use store_objects::write::{Part, check_complete, crc_of_all, parts_differ};

use super::CreateOptions;
use super::exclusive::{Condition, ExclusiveWrite, publish};
use crate::bucket::Bucket;
use crate::checksum;
use crate::client_encryption::wrapped_key;
use crate::request::{described_like, stored_like, to_bucket, to_new_object, to_object};
use crate::settings::UploadChecksum;

pub struct MultipartUpload {
    pub bucket: Arc<Bucket>,
    pub key: String,
    pub id: String,
    /// The checksum that its parts are sent with.
    pub algorithm: UploadChecksum,
    exclusive: Option<ExclusiveWrite>,
}

/// The object that the server will copy an upload's parts from.
pub struct CopiedFrom<'a> {
    pub head: &'a HeadObjectOutput,
    /// As a query string.
    pub tags: Option<String>,
    /// The upload replaces this very object, which keeps its storage class and its encryption.
    pub is_in_place: bool,
}

pub fn stored_part(number: u64, len: u64, etag: Option<&str>, crc: Option<u32>) -> Part {
    Part { number, len, crc, id: etag.unwrap_or_default().into() }
}

/// The ETag that S3 gives an object of these parts.
fn etag_of_all(parts: &[Part]) -> Option<String> {
    let mut md5 = Md5::new();
    for part in parts {
        let etag = Some(part.id.trim_matches('"')).filter(|etag| crate::etag::is_digest(etag, part.len))?;
        md5.update(u128::from_str_radix(etag, 16).ok()?.to_be_bytes());
    }
    Some(format!("{:032x}-{}", u128::from_be_bytes(md5.finalize().into()), parts.len()))
}

impl MultipartUpload {
    pub async fn begin(
        bucket: &Arc<Bucket>,
        key: &str,
        original: Option<CopiedFrom<'_>>,
        options: &CreateOptions,
    ) -> Result<Self> {
        // AWS computes the checksums of the parts that it copies. MinIO rejects such parts for lacking one.
        // An object with client-side encryption is compared by its wrapped key, so its parts get no checksums either.
        let is_summed = |original: &CopiedFrom| {
            bucket.settings.endpoint.is_aws() && wrapped_key(original.head.metadata()).is_none()
        };
        let has_crc = |algorithm| algorithm == UploadChecksum::Crc32c && original.as_ref().is_none_or(is_summed);
        let exclusive = options.exclusive;
        let request = |client: &Client, algorithm| {
            let request = to_new_object!(bucket, key, client.create_multipart_upload());
            let mut request = request.set_storage_class(options.class(bucket)).set_metadata(Some(options.metadata()));
            if has_crc(algorithm) {
                request = request.checksum_algorithm(ChecksumAlgorithm::Crc32C).checksum_type(ChecksumType::FullObject);
            }
            if let Some(CopiedFrom { head, tags, is_in_place }) = &original {
                request = described_like!(head, request.set_tagging(tags.clone()));
                if *is_in_place {
                    request = stored_like!(head, request);
                }
            }
            request.send()
        };
        let has_id = |reply: &CreateMultipartUploadOutput| reply.upload_id.is_some();
        let send = |algorithm| {
            bucket
                .call_until(key, move |client| request(client, algorithm), has_id)
                .map_ok(move |reply| (reply, algorithm))
        };
        loop {
            let (reply, algorithm) = bucket.checksums.with_md5_fallback(send).await?;
            let begun = MultipartUpload {
                exclusive,
                algorithm,
                ..Self::resume(bucket, key, reply.upload_id().unwrap_or_default())
            };
            // A server that has ignored the header might take the framing of streamed parts for their bytes.
            if !has_crc(algorithm) || reply.checksum_algorithm.is_some() || !bucket.checksums.fall_back_to_md5() {
                return Ok(begun);
            }
            begun.abort().await.ok();
        }
    }

    pub fn resume(bucket: &Arc<Bucket>, key: &str, id: &str) -> Self {
        MultipartUpload {
            bucket: bucket.clone(),
            key: key.into(),
            id: id.into(),
            algorithm: bucket.checksums.initial(),
            exclusive: None,
        }
    }

    /// A store that does not know CRC32C ignores it, so it has to echo the one that was sent.
    pub fn check_crc(&self, crc: u32, echo: Option<&str>) -> Result<()> {
        if parse_crc(echo) == Some(crc) {
            return Ok(());
        }
        let cause = format!("{} did not check a part's CRC32C", self.bucket.server());
        Err(match self.bucket.checksums.fall_back_to_md5() {
            true => Error::other(cause),
            false => Error::refused(format!("{cause}; set rdistcp.s3.checksum=md5")),
        })
    }

    pub fn check_md5(&self, md5: u128, etag: Option<&str>) -> Result<()> {
        if self.bucket.checksums.has_checked_md5(md5, etag) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} shows neither a part's CRC32C nor its MD5; if it checks Content-MD5, set rdistcp.s3.checksum=md5",
            self.bucket.server()
        )))
    }

    pub async fn finish_listed(&self, upload: &Upload, expected: Option<Checksum>) -> Result<()> {
        let parts = match self.whole_parts(upload).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                return if self.is_published(upload.len, expected, None).await? { Ok(()) } else { Err(error) };
            }
            parts => parts?,
        };
        check_complete(&parts, upload)?;
        if let Some(Checksum::Composite { kind: CrcKind::Crc32c, crc: expected }) = expected
            && crc_of_all(&parts).is_some_and(|crc| crc != expected)
        {
            return Err(parts_differ());
        }
        self.finish(parts).await
    }

    /// The store checks the CRC of the whole against its parts, and keeps it with the object.
    pub async fn finish(&self, mut parts: Vec<Part>) -> Result<()> {
        parts.sort_by_key(|part| part.number);
        let (bucket, len) = (&*self.bucket, parts.iter().map(|part| part.len).sum::<u64>());
        let crc = crc_of_all(&parts);
        let describe = |part: &Part| {
            let described = CompletedPart::builder().part_number(part.number as i32).e_tag(&part.id);
            described.set_checksum_crc32_c(part.crc.map(crc_text)).build()
        };
        let all = CompletedMultipartUpload::builder().set_parts(Some(parts.iter().map(describe).collect())).build();
        let request = |client: &Client, condition: Condition| {
            to_object!(bucket, &self.key, client.complete_multipart_upload())
                .upload_id(&self.id)
                .multipart_upload(all.clone())
                .set_checksum_crc32_c(crc.map(crc_text))
                .set_checksum_type(crc.map(|_| ChecksumType::FullObject))
                .set_mpu_object_size(crc.map(|_| len.cast_signed()))
                .customize()
                .mutate_request(move |request| condition.apply(request))
                .send()
        };
        let has_etag = |reply: &CompleteMultipartUploadOutput| reply.e_tag.is_some();
        let send = |condition| bucket.call_until(&self.key, move |client| request(client, condition), has_etag);
        let Err(failure) = publish(bucket, &self.key, self.exclusive, send).await else { return Ok(()) };
        // An earlier try may have succeeded, and its reply been lost. An exclusive write goes by its write id alone.
        let may_be_done = self.exclusive.is_none() && (failure.is_unknown_upload() || failure.is_missing());
        let checksum = crc.map(|crc| Checksum::Composite { kind: CrcKind::Crc32c, crc });
        if may_be_done && self.is_published(len, checksum, etag_of_all(&parts)).await? {
            return Ok(());
        }
        Err(failure.into())
    }

    /// Whether the object has this length, and this checksum or ETag.
    async fn is_published(&self, len: u64, checksum: Option<Checksum>, etag: Option<String>) -> Result<bool> {
        let Some(head) = self.bucket.head(&self.key, true).await? else { return Ok(false) };
        let has_etag =
            etag.zip(head.e_tag()).is_some_and(|(ours, its)| ours.eq_ignore_ascii_case(its.trim_matches('"')));
        let has_checksum = checksum.is_some() && checksum::of_file(&head) == checksum;
        Ok(head.content_length == Some(len.cast_signed()) && (has_etag || has_checksum))
    }

    pub async fn abort(&self) -> Result<()> {
        let bucket = &*self.bucket;
        let request = |client: &Client| {
            to_bucket!(bucket, client.abort_multipart_upload()).key(&self.key).upload_id(&self.id).send()
        };
        match bucket.call(&self.key, request).await {
            Err(failure) if !failure.is_unknown_upload() && !failure.is_missing() => Err(failure.into()),
            _ => Ok(()),
        }
    }

    pub async fn aborting_on_error<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.kind != ErrorKind::Unreachable) {
            self.abort().await.ok();
        }
        result
    }
}
