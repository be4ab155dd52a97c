//! Sends bytes as they come, one part after another, whatever the size of a part.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::primitives::ByteStream;
use bytes::Bytes;
use store::{Chunking, Error, Evidence, Flow, Layout, Packet, Result, Status, Writer};
use store_objects::Tries;
use store_objects::digests::parse_crc;
use store_objects::write::{Part, RequestBody, Span, WriteKind};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::NewObject;
use super::chunked::{ChunkedHeaders, Encoder, encoded_len};
use super::exclusive::{Condition, ExclusiveWrite, Verdict};
use super::multipart::{MultipartUpload, stored_part};
use crate::bucket::Bucket;
use crate::failure::Failure;
use crate::request::{to_new_object, to_object};

/// How many pieces may wait for the connection. Each is at most one chunk.
const PIECES_AHEAD: usize = 16;

pub struct StreamedWriter {
    object: NewObject,
    status: Status,
    kind: WriteKind<MultipartUpload>,
    span: Span,
    offset: u64,
    request: Option<Request>,
    /// The condition that the latest request was sent with.
    condition: Condition,
    /// The failures of the current part so far.
    tries: Tries,
    sent: Vec<Part>,
}

/// One try at one part.
struct Request {
    encoder: Encoder,
    sender: mpsc::Sender<Bytes>,
    /// The last bytes wait here, since with them the store may publish.
    last: Bytes,
    reply: AbortOnDropHandle<Result<Receipt, Failure>>,
}

struct Receipt {
    etag: Option<String>,
    crc: Option<String>,
}

impl StreamedWriter {
    pub(super) fn new(object: NewObject, kind: WriteKind<MultipartUpload>, span: Span) -> Self {
        StreamedWriter {
            status: object.bucket.file_status(None, None, None),
            object,
            kind,
            offset: span.range.start,
            span,
            request: None,
            condition: Condition::default(),
            tries: Tries::default(),
            sent: Vec::new(),
        }
    }

    fn multipart(&self) -> Option<Arc<MultipartUpload>> {
        self.kind.upload().cloned()
    }

    /// Only for an object in one request. An upload in parts applies its condition when it is completed.
    fn exclusive(&self) -> Option<ExclusiveWrite> {
        self.object.options.exclusive.filter(|_| self.kind.upload().is_none())
    }

    async fn diagnose(&mut self, failure: Failure) -> Verdict {
        match self.exclusive() {
            Some(exclusive) => exclusive.diagnose(&self.object.bucket, &self.object.key, self.condition, failure).await,
            None => Verdict::Failed(failure),
        }
    }

    fn start(&mut self, number: u64, len: u64) -> Request {
        self.condition = self.exclusive().map(|exclusive| exclusive.condition(&self.object.bucket)).unwrap_or_default();
        let (condition, metadata) = (self.condition, self.object.options.metadata());
        let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
        let body = ByteStream::from_body_1_x(RequestBody::fed_by(pieces, encoded_len(len)));
        let (bucket, key, multipart) = (self.object.bucket.clone(), self.object.key.clone(), self.multipart());
        let class = self.object.options.class(&bucket);
        let reply = tokio::spawn(async move {
            let Some(multipart) = multipart else {
                let request = |client: &Client| {
                    let request = to_new_object!(bucket, &key, client.put_object()).set_storage_class(class);
                    let request = request.set_metadata(Some(metadata)).body(body);
                    let request = request.customize().mutate_request(move |request| condition.apply(request));
                    request.interceptor(ChunkedHeaders(len)).send()
                };
                let reply = bucket.call_once(request).await?;
                return Ok(Receipt { etag: reply.e_tag, crc: reply.checksum_crc32_c });
            };
            let request = |client: &Client| {
                let request = to_object!(bucket, &key, client.upload_part()).upload_id(&multipart.id).body(body);
                request.part_number(number as i32).customize().interceptor(ChunkedHeaders(len)).send()
            };
            let reply = bucket.call_once(request).await?;
            Ok(Receipt { etag: reply.e_tag, crc: reply.checksum_crc32_c })
        });
        Request { encoder: Encoder::new(len), sender, last: Bytes::new(), reply: AbortOnDropHandle::new(reply) }
    }

    /// Sends as much from the front of `data` as belongs to the current part.
    async fn advance(&mut self, data: &mut Bytes) -> Result<(), Failure> {
        let (number, part) = self.span.part_at(self.offset);
        let mut request = self.request.take().unwrap_or_else(|| self.start(number, part.end - part.start));
        let before = data.len();
        request.feed(data, &self.object.bucket).await?;
        match self.multipart() {
            Some(multipart) if request.encoder.left() == 0 => {
                let (crc, len) = (request.encoder.crc(), part.end - part.start);
                let receipt = request.finish(&self.object.bucket).await?;
                multipart.check_crc(crc, receipt.crc.as_deref())?;
                self.sent.push(stored_part(number, len, receipt.etag.as_deref(), Some(crc)));
                self.tries = Tries::default();
            }
            _ => self.request = Some(request),
        }
        self.offset += (before - data.len()) as u64;
        Ok(())
    }
}

impl Request {
    async fn feed(&mut self, data: &mut Bytes, bucket: &Bucket) -> Result<(), Failure> {
        while !data.is_empty() && self.encoder.left() > 0 {
            let piece = self.encoder.next(data);
            match self.encoder.left() {
                0 => self.last = piece,
                _ => self.send(piece, bucket).await?,
            }
        }
        Ok(())
    }

    async fn send(&mut self, piece: Bytes, bucket: &Bucket) -> Result<(), Failure> {
        tokio::select! {
            biased;
            Ok(()) = self.sender.send(piece) => Ok(()),
            reply = &mut self.reply => {
                reply.map_err(Error::other)??;
                Err(bucket.transient("it answered before it had all the bytes"))
            }
        }
    }

    async fn finish(mut self, bucket: &Bucket) -> Result<Receipt, Failure> {
        for piece in [std::mem::take(&mut self.last), self.encoder.end()] {
            self.send(piece, bucket).await?;
        }
        let receipt = self.reply.await.map_err(Error::other)??;
        if receipt.etag.is_some() { Ok(receipt) } else { Err(bucket.transient("its reply is incomplete")) }
    }
}

#[async_trait]
impl Writer for StreamedWriter {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        Layout::single_block(Chunking::default())
    }

    fn upload_id(&self) -> Option<&str> {
        self.kind.own_upload().map(|multipart| multipart.id.as_str())
    }

    async fn write(&mut self, Packet { mut data, .. }: Packet) -> Result<Flow> {
        self.span.check(self.offset + data.len() as u64, false)?;
        while !data.is_empty() {
            if let Err(failure) = self.advance(&mut data).await {
                if self.sent.is_empty() {
                    self.object.bucket.checksums.give_up_if_rejected(&failure)?;
                }
                if let Verdict::Failed(failure) = self.diagnose(failure).await {
                    self.object.bucket.recover(&self.object.key, &mut self.tries, failure).await?;
                }
                self.offset = self.span.part_at(self.offset).1.start;
                return Ok(Flow::Rewind(self.offset - self.span.range.start));
            }
        }
        Ok(Flow::Continue)
    }

    async fn flush(&mut self) -> Result<Flow> {
        self.span.check(self.offset, true).map(|()| Flow::Continue)
    }

    async fn close(mut self: Box<Self>) -> Result<Evidence> {
        self.span.check(self.offset, true)?;
        if let WriteKind::Upload(multipart) = &self.kind {
            multipart.aborting_on_error(multipart.finish(std::mem::take(&mut self.sent)).await).await?;
        }
        let Some(request) = self.request.take() else { return Ok(Evidence::ChecksumAccepted) };
        if let Some(exclusive) = self.exclusive() {
            exclusive.check_key_is_free(&self.object.bucket, &self.object.key, self.condition).await?;
        }
        let crc = request.encoder.crc();
        // It is too late for a rewind, so a further try is the caller's.
        let receipt = request.finish(&self.object.bucket).await;
        match &receipt {
            Ok(receipt) => self.object.bucket.checksums.note_echo(receipt.crc.is_some()),
            Err(failure) => self.object.bucket.checksums.give_up_if_rejected(failure)?,
        }
        let echo = match receipt {
            Ok(receipt) => receipt.crc,
            Err(failure) => match self.diagnose(failure).await {
                Verdict::Written(head) => head.checksum_crc32_c,
                Verdict::SendAgain => {
                    return Err(self.object.bucket.transient("it knows no conditional writes").into());
                }
                Verdict::Failed(failure) => {
                    let error = Error::other(&failure.error.message);
                    self.object.bucket.recover(&self.object.key, &mut self.tries, failure).await?;
                    return Err(error);
                }
            },
        };
        Ok(if parse_crc(echo.as_deref()) == Some(crc) { Evidence::ChecksumAccepted } else { Evidence::Unchecked })
    }
}
