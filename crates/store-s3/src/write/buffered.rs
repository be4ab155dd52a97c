//! The requests that are sent from memory.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::put_object::PutObjectOutput;
use aws_sdk_s3::operation::upload_part::UploadPartOutput;
use aws_sdk_s3::primitives::ByteStream;
use store::{Evidence, Result};
use store_objects::digests::{crc_text, md5_text, parse_crc};
use store_objects::write::{Buffer, Destination};

use super::Creation;
use super::exclusive::{Condition, Published, publish};
use super::multipart::{Multipart, Part};
use crate::bucket::Bucket;
use crate::checksum::crc_note;
use crate::failure::Failure;
use crate::request::{to_new_object, to_object};
use crate::settings::{MAX_PARTS, Proof};

pub struct NewObject {
    pub bucket: Arc<Bucket>,
    pub key: String,
    pub creation: Creation,
}

impl NewObject {
    /// Until the server has shown which checksum it knows, it gets both.
    async fn put_with(&self, buffer: &Buffer, condition: Condition, proof: Proof) -> Result<PutObjectOutput, Failure> {
        let bucket = &*self.bucket;
        let crc = (proof == Proof::Crc32c).then(|| buffer.crc());
        let md5 = (proof == Proof::Md5 || bucket.proofs.is_untried()).then(|| buffer.md5());
        let mut metadata = self.creation.metadata();
        metadata.extend(md5.into_iter().flat_map(|md5| crc_note(buffer.crc(), md5)));
        let request = |client: &Client| {
            to_new_object!(bucket, &self.key, client.put_object())
                .set_storage_class(self.creation.class(bucket))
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
            bucket.proofs.note_echo(reply.checksum_crc32_c.is_some());
        }
        Ok(reply)
    }
}

/// The SDK cannot see into such a body, and so does not hash it for the signature.
fn body_of(buffer: &Buffer) -> ByteStream {
    ByteStream::from_body_1_x(buffer.body())
}

#[async_trait]
impl Destination for NewObject {
    type Upload = Multipart;
    type Part = Part;

    const MAX_PARTS: u64 = MAX_PARTS;

    fn growing_size(&self, number: u64) -> u64 {
        self.bucket.settings.parts.growing_size(number)
    }

    async fn put(&self, buffer: &Buffer) -> Result<Evidence> {
        let bucket = &*self.bucket;
        let send = |condition| bucket.proofs.with_either(move |proof| self.put_with(buffer, condition, proof));
        let (etag, echo) = match publish(bucket, &self.key, self.creation.exclusive, send).await? {
            Published::Now(reply) => (reply.e_tag, reply.checksum_crc32_c),
            Published::Earlier(head) => (head.e_tag, head.checksum_crc32_c),
        };
        // A store that does not know the header ignores it.
        let is_checked = parse_crc(echo.as_deref()) == Some(buffer.crc())
            || bucket.proofs.has_checked_md5(buffer.md5(), etag.as_deref());
        Ok(if is_checked { Evidence::ChecksumAccepted } else { Evidence::Unchecked })
    }

    async fn outgrow(&self, len: u64) -> Result<Option<Multipart>> {
        let parts = &self.bucket.settings.parts;
        if !parts.are_enabled {
            return parts.check_single(len + 1).map(|()| None);
        }
        Multipart::begin(&self.bucket, &self.key, None, &self.creation).await.map(Some)
    }

    fn id_of(multipart: &Multipart) -> &str {
        &multipart.id
    }

    async fn send_part(&self, multipart: &Multipart, number: u64, buffer: &Buffer) -> Result<Part> {
        let bucket = &*self.bucket;
        let crc = (multipart.proof == Proof::Crc32c).then(|| buffer.crc());
        let md5 = (multipart.proof == Proof::Md5).then(|| buffer.md5());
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
            bucket.proofs.give_up_if_rejected(failure)?;
        }
        let reply = reply?;
        crc.map_or(Ok(()), |crc| multipart.check_crc(crc, reply.checksum_crc32_c()))?;
        md5.map_or(Ok(()), |md5| multipart.check_md5(md5, reply.e_tag()))?;
        Ok(Part::new(number, buffer.len(), reply.e_tag(), crc))
    }

    async fn finish(&self, multipart: &Multipart, parts: Vec<Part>) -> Result<()> {
        multipart.aborting_on_error(multipart.finish(parts).await).await
    }
}
