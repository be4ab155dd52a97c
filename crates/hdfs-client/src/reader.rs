//! Reads a range of a replicated file, moving to another replica when one fails.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use store::{Chunking, Error, ErrorKind, Packet, Reader, Result};

use crate::connection::Connection;
use crate::datanode::{Operation, chunking};
use crate::proto::{BadBlocksRequest, ClientAccess, LocatedBlock, LocatedBlocks, Node, ReadBlock};
use crate::{Hdfs, is_raw, packet};

pub struct FileReader {
    hdfs: Arc<Hdfs>,
    path: String,
    left: Range<u64>,
    blocks: VecDeque<LocatedBlock>,
    replicas: Replicas,
    /// The DataNode that `stream` comes from.
    node: Node,
    stream: Option<Stream>,
    chunking: Option<Chunking>,
}

/// What has been tried for the current block.
#[derive(Default)]
struct Replicas {
    failed: Vec<Node>,
    corrupt: Vec<Node>,
    last_error: Option<Error>,
    was_located_again: bool,
}

pub(crate) struct Stream {
    connection: Connection,
    chunking: Option<Chunking>,
}

impl FileReader {
    /// `located` must cover `range`. [`Hdfs::read`] also takes encrypted files.
    pub fn new(hdfs: Arc<Hdfs>, path: &str, located: LocatedBlocks, range: Range<u64>) -> Result<Self> {
        if located.encryption.is_some() && !is_raw(path) {
            return Err(Error::refused("it is encrypted, and was opened without its key"));
        }
        let blocks = located.blocks.into();
        let (replicas, node) = Default::default();
        Ok(FileReader { hdfs, path: path.into(), left: range, blocks, replicas, node, stream: None, chunking: None })
    }

    /// The CRC type and chunk size of the block that was read last.
    pub fn chunking(&self) -> Option<Chunking> {
        self.chunking
    }

    /// The part of the current block that is still wanted, as offsets in that block.
    fn wanted(&mut self) -> Result<Range<u64>> {
        while self.blocks.pop_front_if(|block| block.offset + block.block.len <= self.left.start).is_some() {}
        let block = self.blocks.front().filter(|block| block.offset <= self.left.start);
        let block = block.ok_or_else(|| Error::new(ErrorKind::Changed, "it is shorter than it was"))?;
        Ok(self.left.start - block.offset..block.block.len.min(self.left.end - block.offset))
    }

    async fn untried_replica(&mut self) -> Result<Node> {
        loop {
            let (block, replicas) = (&mut self.blocks[0], &mut self.replicas);
            let nodes = self.hdfs.datanodes.by_preference(block);
            if let Some(node) = nodes.into_iter().find(|node| !replicas.failed.contains(node)) {
                return Ok(node);
            }
            if std::mem::replace(&mut replicas.was_located_again, true) {
                return Err(replicas.last_error.take().unwrap_or_else(|| block.missing()));
            }
            // Replicas move and block tokens expire.
            tracing::info!("asking again where {} is at offset {}: no replica is left to try", self.path, block.offset);
            let located = self.hdfs.locate_open_or_closed(&self.path, block.offset, 1).await?;
            let fresh = located.blocks.into_iter().next().filter(|fresh| fresh.block == block.block);
            *block = fresh.ok_or_else(|| Error::new(ErrorKind::Changed, "it changed while it was read"))?;
            replicas.failed = replicas.corrupt.clone();
        }
    }

    async fn read_packet(&mut self, wanted: &Range<u64>) -> Result<Packet> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => Stream::open(&self.hdfs, &self.blocks[0], &self.node, wanted).await?,
        };
        self.chunking = stream.chunking;
        let packet = stream.next(wanted).await?;
        if (packet.data.len() as u64) < wanted.end - wanted.start {
            self.stream = Some(stream);
        } else {
            if let Ok(connection) = stream.finish().await {
                self.hdfs.datanodes.keep(connection);
            }
            self.end_block().await;
        }
        Ok(packet)
    }

    /// A replica is reported only now that another has proved good, so that a fault of ours cannot condemn them all.
    async fn end_block(&mut self) {
        let nodes = std::mem::take(&mut self.replicas).corrupt;
        if !nodes.is_empty() {
            let peers = Vec::from_iter(nodes.iter().map(|node| self.hdfs.datanodes.address(node))).join(", ");
            tracing::warn!(
                "reporting a corrupt replica of {} at offset {} on {peers}",
                self.path,
                self.blocks[0].offset
            );
            let bad = LocatedBlock { nodes, storage_types: vec![], storage_ids: vec![], ..self.blocks[0].clone() };
            self.hdfs.call::<()>("reportBadBlocks", BadBlocksRequest { blocks: vec![bad] }).await.ok();
        }
    }
}

#[async_trait]
impl Reader for FileReader {
    async fn next(&mut self) -> Result<Option<Packet>> {
        while !self.left.is_empty() {
            let wanted = self.wanted()?;
            if self.stream.is_none() {
                self.node = self.untried_replica().await?;
            }
            match self.read_packet(&wanted).await {
                Ok(packet) => {
                    self.left.start += packet.data.len() as u64;
                    return Ok(Some(packet));
                }
                Err(error) => {
                    let node = std::mem::take(&mut self.node);
                    if error.kind == ErrorKind::Corrupt {
                        self.replicas.corrupt.push(node.clone());
                    }
                    let error = self.hdfs.datanodes.blame(&node, error);
                    tracing::warn!(
                        "reading {} at offset {} failed, trying another replica: {error}",
                        self.path,
                        self.left.start
                    );
                    self.replicas.last_error = Some(error);
                    self.replicas.failed.push(node);
                }
            }
        }
        Ok(None)
    }
}

impl Stream {
    pub async fn open(hdfs: &Hdfs, block: &LocatedBlock, node: &Node, wanted: &Range<u64>) -> Result<Stream> {
        let header = ClientAccess { access: block.access(), client: hdfs.holder() };
        let request = ReadBlock { header, offset: wanted.start, len: wanted.end - wanted.start };
        let (connection, reply) = hdfs.start_operation(node, &block.token, Operation::ReadBlock, &request).await?;
        reply.check()?;
        let chunks = reply.read_info.ok_or_else(|| Error::other("its answer names no checksum type"))?.chunks;
        Ok(Stream { connection, chunking: chunking(chunks.crc(), chunks.bytes_per_crc) })
    }

    /// The next packet, cut to `wanted`: a DataNode sends whole chunks.
    pub async fn next(&mut self, wanted: &Range<u64>) -> Result<Packet> {
        let (header, packet) = packet::receive(&mut self.connection, self.chunking).await?;
        let start = header.offset as u64;
        let end = start.saturating_add(packet.data.len() as u64);
        if !(start..end).contains(&wanted.start) {
            return Err(Error::other(format!("it ended a block early or skipped bytes, at offset {}", wanted.start)));
        }
        if start == wanted.start && end <= wanted.end {
            return Ok(packet);
        }
        Ok(packet.data.slice((wanted.start - start) as usize..(end.min(wanted.end) - start) as usize).into())
    }

    /// Ends the operation so that the connection can take another.
    pub async fn finish(mut self) -> Result<Connection> {
        if !packet::receive(&mut self.connection, self.chunking).await?.0.is_last {
            return Err(Error::other("it sent more than was asked for"));
        }
        Ok(self.connection)
    }
}
