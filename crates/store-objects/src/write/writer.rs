//! Sends each request from memory, and fills the next part while earlier ones are on their way.

use std::sync::Arc;

use async_trait::async_trait;
use store::{Chunking, Error, Evidence, Flow, Layout, Packet, Result, Status, Writer};
use tokio::task::JoinSet;

use super::{Buffer, MAX_BUFFER, Span, WriteKind};

const PARTS_AT_ONCE: usize = 3;

/// One object that is to be written.
#[async_trait]
pub trait Destination: Send + Sync + 'static {
    type Upload: Send + Sync;
    type Part: Send;

    const MAX_PARTS: u64;

    /// The size of a part, counted from 1, of a file whose length is unknown.
    fn growing_size(&self, number: u64) -> u64;

    /// Writes the whole object.
    async fn put(&self, buffer: &Buffer) -> Result<Evidence>;

    /// Starts an upload, since the first `len` bytes have filled the buffer and more follow. With `None`, they are
    /// spilled to disk instead.
    async fn begin_upload(&self, len: u64) -> Result<Option<Self::Upload>>;

    fn id_of(upload: &Self::Upload) -> &str;

    async fn send_part(&self, upload: &Self::Upload, number: u64, buffer: &Buffer) -> Result<Self::Part>;

    /// Gives the object its name, or aborts the upload.
    async fn finish(&self, upload: &Self::Upload, parts: Vec<Self::Part>) -> Result<()>;

    /// Called after the last part of a range.
    async fn end_range(&self, _upload: &Self::Upload) -> Result<()> {
        Ok(())
    }
}

pub struct BufferedWriter<D: Destination> {
    destination: Arc<D>,
    status: Status,
    kind: WriteKind<D::Upload>,
    /// `None` if the length is unknown.
    span: Option<Span>,
    offset: u64,
    /// The number of the part in `buffer`.
    number: u64,
    buffer: Buffer,
    sending: JoinSet<Result<D::Part>>,
    sent: Vec<D::Part>,
}

impl<D: Destination> BufferedWriter<D> {
    pub fn new(destination: D, status: Status, kind: WriteKind<D::Upload>, span: Option<Span>) -> Self {
        let offset = span.as_ref().map_or(0, |span| span.range.start);
        let number = span.as_ref().map_or(1, |span| span.part_at(offset).0);
        BufferedWriter {
            buffer: new_buffer(&destination, span.as_ref(), offset, number),
            destination: destination.into(),
            status,
            kind,
            span,
            offset,
            number,
            sending: JoinSet::new(),
            sent: Vec::new(),
        }
    }

    /// Sends the buffer as a part, or spills it to disk if uploads in parts are disabled.
    async fn send_buffer(&mut self) -> Result<()> {
        let upload = match self.kind.upload() {
            Some(upload) => upload.clone(),
            None => match self.destination.begin_upload(self.offset).await?.map(Arc::new) {
                Some(upload) => {
                    self.kind = WriteKind::Upload(upload.clone());
                    upload
                }
                None => return self.buffer.spill().await,
            },
        };
        if self.number > D::MAX_PARTS {
            return Err(Error::refused(format!("it does not fit into {} parts", D::MAX_PARTS)));
        }
        let next = new_buffer(&*self.destination, self.span.as_ref(), self.offset, self.number + 1);
        let (destination, number, buffer) =
            (self.destination.clone(), self.number, std::mem::replace(&mut self.buffer, next));
        self.sending.spawn(async move { destination.send_part(&upload, number, &buffer).await });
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
}

fn new_buffer(destination: &impl Destination, span: Option<&Span>, offset: u64, number: u64) -> Buffer {
    Buffer::new(match span {
        Some(span) => MAX_BUFFER.min(span.part_at(offset).1.end - offset),
        None => destination.growing_size(number),
    })
}

#[async_trait]
impl<D: Destination> Writer for BufferedWriter<D> {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        Layout::single_block(Chunking::default())
    }

    fn upload_id(&self) -> Option<&str> {
        self.kind.own_upload().map(D::id_of)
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
        Ok(Flow::Continue)
    }

    async fn flush(&mut self) -> Result<Flow> {
        if let Some(span) = &self.span {
            span.check(self.offset, true)?;
        }
        if self.kind.upload().is_some() && !self.buffer.is_empty() {
            self.send_buffer().await?;
        }
        self.wait_until_sending(0).await.map(|()| Flow::Continue)
    }

    async fn close(mut self: Box<Self>) -> Result<Evidence> {
        let _onward = self.flush().await?;
        match &self.kind {
            WriteKind::Object => return self.destination.put(&self.buffer).await,
            WriteKind::Upload(upload) => self.destination.finish(upload, self.sent).await?,
            WriteKind::Range(upload) => self.destination.end_range(upload).await?,
        }
        Ok(Evidence::ChecksumAccepted)
    }
}
