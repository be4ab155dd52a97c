//! Writing an object, in one call or in parts.

use std::ops::Range;

use async_trait::async_trait;
use bytes::BytesMut;
use store::{Chunking, Error, ErrorKind, Evidence, Flow, Layout, NewFile, Packet, Result, Status, Upload, Writer};

use super::disk::already_exists;
use super::link::Connection;
use super::objects::{begin, fitting};
use super::streams::corrupt;
use super::{Disk, MemoryStore, Operation};

/// The engine expects no upload for a short stream of unknown length, so such a stream gets parts of a real size.
const SMALLEST_REAL_PART: u64 = 5 << 20;

impl MemoryStore {
    fn object_writer(&self, path: &str, start: u64, len: Option<u64>, ending: Ending) -> ObjectWriter {
        ObjectWriter {
            connection: self.connection.clone(),
            path: path.into(),
            status: Status { mode: 0o666, ..Status::default() },
            part_size: self.shape.block_size,
            upload_id: None,
            attributes: None,
            start,
            len,
            sent: 0,
            buffer: BytesMut::new(),
            ending,
        }
    }

    pub(super) async fn create_object(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        let exists = |disk: &mut Disk, path: &str| Ok(disk.tree.file(path).is_some());
        if !file.overwrite && self.connection.call(Operation::Stat, path, exists).await? {
            return Err(already_exists());
        }
        let mut writer = self.object_writer(path, 0, file.len, Ending::Publish { overwrite: file.overwrite });
        writer.attributes = fitting(file.attributes.as_deref())?;
        match file.len {
            None => writer.part_size = writer.part_size.max(SMALLEST_REAL_PART),
            Some(len) if file.in_one_request => writer.part_size = len.max(1),
            Some(_) => {}
        }
        if file.len.is_some_and(|len| len > writer.part_size) {
            writer.upload_id = Some(begin(&self.connection, path, writer.attributes.clone()).await?);
        }
        Ok(Box::new(writer))
    }

    pub(super) fn range_writer(&self, path: &str, upload: &Upload, range: Range<u64>) -> Box<dyn Writer> {
        let writer = self.object_writer(path, range.start, Some(range.end - range.start), Ending::LeaveOpen);
        Box::new(ObjectWriter { upload_id: Some(upload.id.clone()), part_size: upload.part_size, ..writer })
    }
}

#[derive(Clone, Copy)]
enum Ending {
    Publish {
        overwrite: bool,
    },
    /// The writer fills a range of an upload that another will complete.
    LeaveOpen,
}

struct ObjectWriter {
    connection: Connection,
    path: String,
    status: Status,
    part_size: u64,
    upload_id: Option<String>,
    attributes: Option<String>,
    start: u64,
    len: Option<u64>,
    /// How much has gone up as parts.
    sent: u64,
    buffer: BytesMut,
    ending: Ending,
}

impl ObjectWriter {
    fn received(&self) -> u64 {
        self.sent + self.buffer.len() as u64
    }

    fn wrong_length(&self) -> Error {
        Error::new(ErrorKind::Changed, format!("{} bytes came, which is not the announced length", self.received()))
    }

    async fn send_part(&mut self) -> Result<Flow> {
        let id = match &self.upload_id {
            Some(id) => id.clone(),
            None => begin(&self.connection, &self.path, self.attributes.clone()).await?,
        };
        self.upload_id = Some(id.clone());
        let part = self.buffer.split_to(self.buffer.len().min(self.part_size as usize)).freeze();
        let (offset, len) = (self.start + self.sent, part.len() as u64);
        let send = move |disk: &mut Disk, path: &str, is_damaged| match is_damaged {
            true => Err(corrupt()),
            false => disk.upload(path, &id).map(|upload| drop(upload.parts.insert(offset, part))),
        };
        match self.connection.carry(Operation::WritePart, &self.path, send).await {
            Err(error) if error.kind == ErrorKind::Corrupt && self.len.is_some() => {
                self.buffer.clear();
                return Ok(Flow::Rewind(self.sent));
            }
            result => result?,
        }
        self.sent += len;
        Ok(Flow::Continue)
    }
}

#[async_trait]
impl Writer for ObjectWriter {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        Layout::single_block(Chunking::default())
    }

    fn upload_id(&self) -> Option<&str> {
        self.upload_id.as_deref().filter(|_| matches!(self.ending, Ending::Publish { .. }))
    }

    async fn write(&mut self, packet: Packet) -> Result<Flow> {
        self.buffer.extend_from_slice(&packet.data);
        if self.len.is_some_and(|len| self.received() > len) {
            return Err(self.wrong_length());
        }
        while self.buffer.len() as u64 >= self.part_size + u64::from(self.upload_id.is_none()) {
            if let rewind @ Flow::Rewind(_) = self.send_part().await? {
                return Ok(rewind);
            }
        }
        Ok(Flow::Continue)
    }

    async fn flush(&mut self) -> Result<Flow> {
        if self.len.is_some_and(|len| self.received() != len) {
            return Err(self.wrong_length());
        }
        if self.upload_id.is_some() && !self.buffer.is_empty() { self.send_part().await } else { Ok(Flow::Continue) }
    }

    async fn close(mut self: Box<Self>) -> Result<Evidence> {
        if self.flush().await? != Flow::Continue {
            return Err(corrupt());
        }
        match (self.ending, self.upload_id) {
            (Ending::LeaveOpen, _) => {}
            (Ending::Publish { overwrite }, Some(id)) => {
                let upload = Upload { id, part_size: self.part_size, len: self.sent, ..Upload::default() };
                let complete = move |disk: &mut Disk, path: &str| disk.complete(path, &upload, None, overwrite);
                self.connection.call(Operation::CompleteUpload, &self.path, complete).await?;
            }
            (Ending::Publish { overwrite }, None) => {
                let (content, attributes) = (self.buffer.freeze(), self.attributes);
                let put = move |disk: &mut Disk, path: &str, is_damaged| match is_damaged {
                    true => Err(corrupt()),
                    false => disk.put(path, content, attributes, overwrite),
                };
                self.connection.carry(Operation::Close, &self.path, put).await?;
            }
        }
        Ok(Evidence::ChecksumAccepted)
    }
}
