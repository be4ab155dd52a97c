//! Reading and writing local files off the runtime's threads.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

use super::{blocking, status};
use crate::{Chunking, Error, ErrorKind, Evidence, Flow, Layout, Packet, Reader, Result, Status, Writer};

const PACKET_BYTES: u64 = 512 << 10;

pub struct LocalReader {
    file: Arc<File>,
    expected: Arc<Status>,
    left: Range<u64>,
}

impl LocalReader {
    pub fn new(file: File, expected: Status, range: Range<u64>) -> Result<Self> {
        check_unchanged(&file, &expected)?;
        Ok(LocalReader { file: file.into(), expected: expected.into(), left: range })
    }
}

fn check_unchanged(file: &File, expected: &Status) -> Result<()> {
    match status::version(&file.metadata()?).still_holds(expected) {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Changed, "it changed while it was read")),
    }
}

#[async_trait]
impl Reader for LocalReader {
    async fn next(&mut self) -> Result<Option<Packet>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let (offset, len) = (self.left.start, PACKET_BYTES.min(self.left.end - self.left.start));
        let (file, expected) = (self.file.clone(), self.expected.clone());
        let data = blocking(move || {
            let mut data = Vec::with_capacity(len as usize);
            let read = retry_on_intr(|| pread(&*file, spare_capacity(&mut data), offset));
            check_unchanged(&file, &expected)?;
            data.truncate(len as usize);
            match read.map_err(io::Error::from)? {
                0 => Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                _ => Ok(data),
            }
        })
        .await?;
        self.left.start += data.len() as u64;
        Ok(Some(Bytes::from(data).into()))
    }
}

pub struct LocalWriter {
    file: Arc<File>,
    status: Status,
}

impl LocalWriter {
    pub fn new(file: File, status: Status) -> Self {
        LocalWriter { file: file.into(), status }
    }
}

#[async_trait]
impl Writer for LocalWriter {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        Layout::single_block(Chunking::default())
    }

    async fn write(&mut self, packet: Packet) -> Result<Flow> {
        let file = self.file.clone();
        blocking(move || Ok(file.as_ref().write_all(&packet.data)?)).await?;
        Ok(Flow::Continue)
    }

    async fn flush(&mut self) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    /// A network file system reports a failed write only now, and dropping the file would hide that.
    async fn close(self: Box<Self>) -> Result<Evidence> {
        let file = Arc::into_inner(self.file).ok_or_else(|| Error::other("a write is still running"))?;
        blocking(move || Ok(nix::unistd::close(file).map_err(io::Error::from)?)).await?;
        Ok(Evidence::Unchecked)
    }
}
