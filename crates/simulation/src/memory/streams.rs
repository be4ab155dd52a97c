//! Reading any file, and writing one on a file system.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use store::{ChunkCrcs, Error, ErrorKind, Evidence, Flow, Layout, Packet, Reader, Result, Status, Writer};

use super::link::Connection;
use super::namespace::Opened;
use super::{Disk, MemoryStore, Node, Operation, Shape, StoreKind};

pub(super) fn corrupt() -> Error {
    Error::new(ErrorKind::Corrupt, "the bytes do not match their checksum")
}

/// The place varies, since two equal flips would hide each other from any comparison.
/// Reads and writes flip different bits, so that one does not undo the other.
fn flipped(data: &Bytes, bit: u8, time: i64) -> Bytes {
    let mut data = data.to_vec();
    let place = time as usize % data.len().max(1);
    data.get_mut(place).into_iter().for_each(|byte| *byte ^= 1 << bit);
    data.into()
}

pub(super) struct FileReader {
    connection: Connection,
    shape: Shape,
    path: String,
    file: Arc<Node>,
    left: Range<usize>,
}

impl FileReader {
    pub fn new(store: &MemoryStore, path: &str, file: Arc<Node>, range: Range<u64>) -> Self {
        let left = range.start as usize..range.end as usize;
        FileReader { connection: store.connection.clone(), shape: store.shape, path: path.into(), file, left }
    }
}

#[async_trait]
impl Reader for FileReader {
    async fn next(&mut self) -> Result<Option<Packet>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let (file, start, size) = (self.file.clone(), self.left.start, self.shape.packet_size);
        let end = self.left.end.min(start - start % size + size);
        let read = move |disk: &mut Disk, path: &str, is_damaged| {
            let is_rewritten = |now: &Arc<Node>| now.id == file.id && now.modified != file.modified;
            match disk.shape.kind {
                _ if end > file.content.len() => Err(Error::other("the file ends before the range does")),
                StoreKind::Local if disk.tree.file(path).is_some_and(is_rewritten) => {
                    Err(Error::new(ErrorKind::Changed, "it changed while it was read"))
                }
                StoreKind::WebHdfs if is_damaged => Ok(flipped(&file.content.slice(start..end), 4, disk.now())),
                _ if is_damaged => Err(corrupt()),
                _ => Ok(file.content.slice(start..end)),
            }
        };
        let data = self.connection.carry(Operation::Read, &self.path, read).await?;
        self.left.start = end;
        let chunking = self.file.layout.chunking;
        let has_crcs = self.shape.kind == StoreKind::Hdfs && start.is_multiple_of(chunking.bytes_per_crc as usize);
        let crcs = has_crcs.then(|| ChunkCrcs { chunking, sums: chunking.crcs(&data).flatten().collect() });
        Ok(Some(Packet { data, crcs }))
    }
}

pub(super) struct FileWriter {
    connection: Connection,
    kind: StoreKind,
    path: String,
    opened: Opened,
    /// The file's length, as far as this writer has got.
    len: u64,
    has_forwarded_all_crcs: bool,
}

impl FileWriter {
    pub fn new(store: &MemoryStore, path: &str, opened: Opened) -> Self {
        let (connection, kind, len) = (store.connection.clone(), store.shape.kind, opened.status.len);
        FileWriter { connection, kind, path: path.into(), opened, len, has_forwarded_all_crcs: kind == StoreKind::Hdfs }
    }
}

#[async_trait]
impl Writer for FileWriter {
    fn status(&self) -> &Status {
        &self.opened.status
    }

    fn layout(&self) -> Layout {
        match self.kind {
            StoreKind::Local => Layout::single_block(self.opened.layout.chunking),
            _ => self.opened.layout,
        }
    }

    fn forwards_crcs_of(&self, packet: &Packet) -> bool {
        let chunking = self.opened.layout.chunking;
        self.kind == StoreKind::Hdfs
            && self.len.is_multiple_of(chunking.bytes_per_crc.into())
            && packet.crcs.as_ref().is_some_and(|crcs| crcs.chunking == chunking)
    }

    async fn write(&mut self, packet: Packet) -> Result<Flow> {
        self.has_forwarded_all_crcs &= self.forwards_crcs_of(&packet);
        let (id, lease, start, len) = (self.opened.status.id, self.opened.lease, self.opened.status.len, self.len);
        let (block_start, end) = (len - len % self.opened.layout.block_size, len + packet.data.len() as u64);
        let write = move |disk: &mut Disk, _: &str, is_damaged| {
            // A DataNode rejects a damaged packet. The block is then abandoned, unless it holds older bytes.
            let (kept, data, flow) = match (is_damaged, disk.shape.kind) {
                (false, _) => (len, packet.data, Flow::Continue),
                (true, StoreKind::Hdfs) if block_start < start => return Err(corrupt()),
                (true, StoreKind::Hdfs) => (block_start, Bytes::new(), Flow::Rewind(block_start - start)),
                (true, _) => (len, flipped(&packet.data, 5, disk.now()), Flow::Continue),
            };
            let (now, is_local) = (disk.now(), !disk.is_cluster());
            disk.update_open_file(id, lease, |file| {
                file.content = [&file.content[..file.content.len().min(kept as usize)], &data].concat().into();
                if is_local {
                    (file.modified, file.is_durable) = (now, false);
                }
            })?;
            Ok(flow)
        };
        let flow = self.connection.carry(Operation::Write, &self.path, write).await?;
        self.len = if flow == Flow::Continue { end } else { block_start };
        Ok(flow)
    }

    async fn flush(&mut self) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    async fn close(self: Box<Self>) -> Result<Evidence> {
        let (id, lease) = (self.opened.status.id, self.opened.lease);
        let close = move |disk: &mut Disk, _: &str| {
            let now = disk.is_cluster().then(|| disk.now());
            disk.update_open_file(id, lease, |file| (file.lease, file.modified) = (None, now.unwrap_or(file.modified)))
        };
        self.connection.call(Operation::Close, &self.path, close).await?;
        Ok(if self.has_forwarded_all_crcs { Evidence::SourceCrcsAccepted } else { Evidence::Unchecked })
    }
}
