//! The requests that are sent from memory.

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::put_object::PutObjectOutput;
use aws_sdk_s3::operation::upload_part::UploadPartOutput;
use aws_sdk_s3::primitives::ByteStream;
use store::{Evidence, Result};
use store_objects::digests::{crc_text, md5_text, parse_crc};
use store_objects::write::{Buffer, Destination, Part};

use super::NewObject;
use super::exclusive::{Condition, Published, publish};
use super::multipart::{MultipartUpload, stored_part};
use crate::checksum::crc_note;
use crate::failure::Failure;
use crate::request::{to_new_object, to_object};
use crate::settings::{MAX_PARTS, UploadChecksum};

impl NewObject {
    /// Until the server has shown which checksum it knows, it gets both.
    async fn put_with(
        &self,
        buffer: &Buffer,
        condition: Condition,
        algorithm: UploadChecksum,
    ) -> Result<PutObjectOutput, Failure> {
        let bucket = &*self.bucket;
        let crc = (algorithm == UploadChecksum::Crc32c).then(|| buffer.crc());
        let md5 = (algorithm == UploadChecksum::Md5 || bucket.checksums.is_untried()).then(|| buffer.md5());
        let mut metadata = self.options.metadata();
        metadata.extend(md5.into_iter().flat_map(|md5| crc_note(buffer.crc(), md5)));
        let request = |client: &Client| {
            to_new_object!(bucket, &self.key, client.put_object())
                .set_storage_class(self.options.class(bucket))
                .set_checksum_crc32_c(crc.map(crc_text))
                .set_content_md5(md5.map(md5_text))
                .set_metadata(Some(metadata.clone()))
                .content_length(buffer.len().cast_signed())
                .body(body_of(buffer))
                .customize()
                .mutate_request(move |request| condition.apply(request))
                .send()
        };
        let reply = bucket.call_until(&self.key, request, |reply: &PutObjectOutput| reply.e_tag.is_some()).await?;
        if crc.is_some() {
            bucket.checksums.note_echo(reply.checksum_crc32_c.is_some());
        }
        Ok(reply)
    }
}

/// A streaming body, which the SDK does not hash for the signature.
fn body_of(buffer: &Buffer) -> ByteStream {
    ByteStream::from_body_1_x(buffer.body())
}

#[async_trait]
impl Destination for NewObject {
    type Upload = MultipartUpload;
    type Part = Part;

    const MAX_PARTS: u64 = MAX_PARTS;

    fn growing_size(&self, number: u64) -> u64 {
        self.bucket.settings.parts.growing_size(number)
    }

    async fn put(&self, buffer: &Buffer) -> Result<Evidence> {
        let bucket = &*self.bucket;
        let send = |condition| {
            bucket.checksums.with_md5_fallback(move |algorithm| self.put_with(buffer, condition, algorithm))
        };
        let (etag, echo) = match publish(bucket, &self.key, self.options.exclusive, send).await? {
            Published::Now(reply) => (reply.e_tag, reply.checksum_crc32_c),
            Published::Earlier(head) => (head.e_tag, head.checksum_crc32_c),
        };
        // A store that does not know the header ignores it.
        let is_checked = parse_crc(echo.as_deref()) == Some(buffer.crc())
            || bucket.checksums.has_checked_md5(buffer.md5(), etag.as_deref());
        Ok(if is_checked { Evidence::ChecksumAccepted } else { Evidence::Unchecked })
    }

    async fn begin_upload(&self, len: u64) -> Result<Option<MultipartUpload>> {
        let parts = &self.bucket.settings.parts;
        if !parts.are_enabled {
            return parts.check_single(len + 1).map(|()| None);
        }
        MultipartUpload::begin(&self.bucket, &self.key, None, &self.options).await.map(Some)
    }

    fn id_of(multipart: &MultipartUpload) -> &str {
        &multipart.id
    }

    async fn send_part(&self, multipart: &MultipartUpload, number: u64, buffer: &Buffer) -> Result<Part> {
        let bucket = &*self.bucket;
        let crc = (multipart.algorithm == UploadChecksum::Crc32c).then(|| buffer.crc());
        let md5 = (multipart.algorithm == UploadChecksum::Md5).then(|| buffer.md5());
        let request = |client: &Client| {
            to_object!(bucket, &self.key, client.upload_part())
                .upload_id(&multipart.id)
                .part_number(number as i32)
                .set_checksum_crc32_c(crc.map(crc_text))
                .set_content_md5(md5.map(md5_text))
                .content_length(buffer.len().cast_signed())
                .body(body_of(buffer))
                .send()
        };
        let reply = bucket.call_until(&self.key, request, |reply: &UploadPartOutput| reply.e_tag.is_some()).await;
        if let (Err(failure), Some(_)) = (&reply, crc) {
            bucket.checksums.give_up_if_rejected(failure)?;
        }
        let reply = reply?;
        crc.map_or(Ok(()), |crc| multipart.check_crc(crc, reply.checksum_crc32_c()))?;
        md5.map_or(Ok(()), |md5| multipart.check_md5(md5, reply.e_tag()))?;
        Ok(stored_part(number, buffer.len(), reply.e_tag(), crc))
    }

    async fn finish(&self, multipart: &MultipartUpload, parts: Vec<Part>) -> Result<()> {
        multipart.aborting_on_error(multipart.finish(parts).await).await
    }
}
