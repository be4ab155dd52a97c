//! Sends each request from memory, and fills the next part while earlier ones are on their way.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::put_object::PutObjectOutput;
use aws_sdk_s3::operation::upload_part::UploadPartOutput;
use store::{Chunking, Error, Evidence, Flow, Layout, Packet, Result, Status, Writer};
use tokio::task::JoinSet;

use super::buffer::Buffer;
use super::exclusive::{Condition, Exclusive, Published, publish};
use super::multipart::{Multipart, Part};
use super::{Goal, Span};
use crate::bucket::Bucket;
use crate::checksum::{crc_note, crc_text, md5_text, parse_crc};
use crate::envelope::Metadata;
use crate::request::{to_new_object, to_object};
use crate::settings::{MAX_PARTS, Proof};

const PARTS_AT_ONCE: usize = 3;

pub struct BufferedWriter {
    bucket: Arc<Bucket>,
    key: String,
    status: Status,
    goal: Goal,
    /// `None` if the length is unknown.
    span: Option<Span>,
    offset: u64,
    /// That of the part in `buffer`.
    number: u64,
    buffer: Buffer,
    sending: JoinSet<Result<Part>>,
    sent: Vec<Part>,
}

impl BufferedWriter {
    pub(super) fn new(bucket: &Arc<Bucket>, key: &str, goal: Goal, span: Option<Span>) -> Self {
        let offset = span.as_ref().map_or(0, |span| span.range.start);
        let number = span.as_ref().map_or(1, |span| span.part_at(offset).0);
        BufferedWriter {
            buffer: new_buffer(bucket, span.as_ref(), offset, number),
            status: bucket.file_status(None, None, None),
            bucket: bucket.clone(),
            key: key.into(),
            goal,
            span,
            offset,
            number,
            sending: JoinSet::new(),
            sent: Vec::new(),
        }
    }

    /// Sends the buffer as a part. This is where a file of unknown length outgrows one request.
    async fn send_buffer(&mut self) -> Result<()> {
        let multipart = match &self.goal {
            Goal::Upload(multipart) | Goal::Range(multipart) => multipart.clone(),
            &Goal::Object(exclusive) => {
                if !self.bucket.settings.parts.are_enabled {
                    self.bucket.settings.parts.check_single(self.offset + 1, true)?;
                }
                let multipart = Arc::new(Multipart::begin(&self.bucket, &self.key, None, exclusive).await?);
                self.goal = Goal::Upload(multipart.clone());
                multipart
            }
        };
        if self.number > MAX_PARTS {
            return Err(Error::refused(format!("it does not fit into {MAX_PARTS} parts")));
        }
        let next = new_buffer(&self.bucket, self.span.as_ref(), self.offset, self.number + 1);
        self.sending.spawn(send_part(multipart, self.number, std::mem::replace(&mut self.buffer, next)));
        self.number += 1;
        self.wait_until_sending(PARTS_AT_ONCE - 1).await
    }

    async fn wait_until_sending(&mut self, at_most: usize) -> Result<()> {
        while self.sending.len() > at_most
            && let Some(part) = self.sending.join_next().await
        {
            self.sent.push(part.map_err(Error::other)??);
        }
        Ok(())
    }

    async fn put(&self, exclusive: Option<Exclusive>) -> Result<Evidence> {
        let (bucket, buffer) = (&*self.bucket, &self.buffer);
        let (crc, md5) = proofs(bucket, buffer);
        let note = md5.into_iter().flat_map(|md5| crc_note(buffer.crc(), md5));
        let metadata: Metadata = note.chain(exclusive.map(Exclusive::metadata)).collect();
        let request = |client: &Client, condition: Condition| {
            to_new_object!(bucket, &self.key, client.put_object())
                .set_checksum_crc32_c(crc.clone())
                .set_content_md5(md5.map(md5_text))
                .set_metadata(Some(metadata.clone()))
                .content_length(buffer.len().cast_signed())
                .body(buffer.body())
                .customize()
                .mutate_request(move |request| condition.apply(request))
                .send()
        };
        let has_etag = |reply: &PutObjectOutput| reply.e_tag.is_some();
        let send = |condition| bucket.call_until(&self.key, move |client| request(client, condition), has_etag);
        let echo = match publish(bucket, &self.key, exclusive, send).await? {
            Published::Now(reply) => reply.checksum_crc32_c,
            Published::Earlier(head) => head.checksum_crc32_c,
        };
        // A store that does not know the header ignores it.
        let is_checked = md5.is_some() || parse_crc(echo.as_deref()) == Some(buffer.crc());
        Ok(if is_checked { Evidence::ChecksumAccepted } else { Evidence::Unchecked })
    }
}

fn new_buffer(bucket: &Bucket, span: Option<&Span>, offset: u64, number: u64) -> Buffer {
    Buffer::new(match span {
        Some(span) => span.part_at(offset).1.end - offset,
        None => bucket.settings.parts.growing_size(number),
    })
}

/// The CRC32C or the MD5, whichever the store is to check.
fn proofs(bucket: &Bucket, buffer: &Buffer) -> (Option<String>, Option<u128>) {
    match bucket.settings.parts.proof {
        Proof::Crc32c => (Some(crc_text(buffer.crc())), None),
        Proof::Md5 => (None, Some(buffer.md5())),
    }
}

async fn send_part(multipart: Arc<Multipart>, number: u64, buffer: Buffer) -> Result<Part> {
    let bucket = &*multipart.bucket;
    let (crc, md5) = proofs(bucket, &buffer);
    let request = |client: &Client| {
        to_object!(bucket, &multipart.key, client.upload_part())
            .upload_id(&multipart.id)
            .part_number(number as i32)
            .set_checksum_crc32_c(crc.clone())
            .set_content_md5(md5.map(md5_text))
            .content_length(buffer.len().cast_signed())
            .body(buffer.body())
            .send()
    };
    let reply = bucket.call_until(&multipart.key, request, |reply: &UploadPartOutput| reply.e_tag.is_some()).await?;
    let sent = crc.is_some().then(|| buffer.crc());
    multipart.accept(number, buffer.len(), sent, reply.e_tag(), reply.checksum_crc32_c())
}

#[async_trait]
impl Writer for BufferedWriter {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        Layout::single_block(Chunking::default())
    }

    fn upload_id(&self) -> Option<&str> {
        self.goal.own_upload_id()
    }

    async fn write(&mut self, Packet { mut data, .. }: Packet) -> Result<Flow> {
        if let Some(span) = &self.span {
            span.check(self.offset + data.len() as u64, false)?;
        }
        while !data.is_empty() {
            if self.buffer.is_full() {
                self.send_buffer().await?;
            }
            let before = data.len();
            self.buffer.fill_from(&mut data).await;
            self.offset += (before - data.len()) as u64;
        }
        Ok(Flow::Onward)
    }

    async fn flush(&mut self) -> Result<Flow> {
        if let Some(span) = &self.span {
            span.check(self.offset, true)?;
        }
        if !matches!(self.goal, Goal::Object(_)) && self.buffer.len() > 0 {
            self.send_buffer().await?;
        }
        self.wait_until_sending(0).await.map(|()| Flow::Onward)
    }

    async fn close(mut self: Box<Self>) -> Result<Evidence> {
        let _onward = self.flush().await?;
        match &self.goal {
            &Goal::Object(exclusive) => return self.put(exclusive).await,
            Goal::Upload(multipart) => multipart.aborting_on_error(multipart.finish(self.sent).await).await?,
            Goal::Range(_) => {}
        }
        Ok(Evidence::ChecksumAccepted)
    }
}
