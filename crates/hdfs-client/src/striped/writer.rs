//! Writes an erasure-coded file. A NameNode lets no block group be abandoned, so a shard that fails fails the file.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::try_join_all;
use hadoop_rpc::Backoff;
use store::{Chunking, Error, ErrorKind, Evidence, Flow, Layout, Packet, Result, Status, Writer};
use tokio::time::Instant;

use super::codec::add_multiple;
use super::limit::StreamPermit;
use super::{SMALL_STREAM_BYTES, Striping, missing_shard};
use crate::block_reports::SHORTEST_PAUSE;
use crate::pipeline::{Pipeline, PipelineFailure};
use crate::proto::{Block, LocatedBlock};
use crate::{FileWriter, Hdfs};

/// A file closes once enough of its shards are reported. The others follow within a heartbeat or two.
const REPORT_PATIENCE: Duration = Duration::from_secs(10);
/// Even while bytes flow, a shard gets none until its turn comes again.
const HEARTBEAT: Duration = Duration::from_secs(4);
const PACKET_BYTES: usize = SMALL_STREAM_BYTES as usize;

pub struct StripedWriter {
    hdfs: Arc<Hdfs>,
    path: String,
    striping: Striping,
    /// Makes the NameNode's calls, and is given no bytes.
    file: Box<FileWriter>,
    /// The next packet, while it is not full.
    pending: Vec<u8>,
    group: Option<Group>,
    /// The bytes in finished groups.
    finished_bytes: u64,
    permit: Option<StreamPermit>,
    /// Once set, it is the answer to every call.
    failure: Option<Error>,
}

struct Group {
    block: Block,
    data: Vec<Shard>,
    /// Each with its cell of the current stripe.
    parity: Vec<(Shard, Vec<u8>)>,
    last_heartbeat: Instant,
}

struct Shard {
    located: LocatedBlock,
    chunking: Chunking,
    /// Opened at the first byte, since a short group leaves some shards empty.
    pipeline: Option<Pipeline>,
}

impl StripedWriter {
    /// `status` is that of an empty file that we hold open. Its block size must be whole cells.
    pub fn new(hdfs: &Arc<Hdfs>, path: &str, status: Status, striping: Striping, preferred: Chunking) -> Self {
        let fits = [striping.cell_size, SMALL_STREAM_BYTES]
            .iter()
            .all(|len| len.is_multiple_of(preferred.bytes_per_crc.into()));
        let chunking = if fits { preferred } else { Chunking { kind: preferred.kind, ..Chunking::default() } };
        let layout = Layout { chunking, block_size: status.block_size };
        StripedWriter {
            hdfs: hdfs.clone(),
            path: path.into(),
            striping,
            file: Box::new(FileWriter::new(hdfs, path, status, layout)),
            pending: Vec::new(),
            group: None,
            finished_bytes: 0,
            permit: None,
            failure: None,
        }
    }

    async fn open_group(&self) -> Result<Group> {
        // Too few nodes are left if some have failed us, or if open files have taken their room.
        let kind = if self.hdfs.datanodes.suspects().is_empty() { ErrorKind::Full } else { ErrorKind::Disconnected };
        let mut located = self.file.add_block().await?;
        located.block.len = 0;
        let shard = |index| {
            let located = self.striping.copies_of(&located, index).pop()?;
            Some(Shard { located, chunking: self.layout().chunking, pipeline: None })
        };
        let Some(mut data) = (0..self.striping.shards()).map(shard).collect::<Option<Vec<_>>>() else {
            // The next try may need the nodes that were left out.
            self.hdfs.datanodes.clear_suspects();
            let (found, shards) = (located.nodes.len(), self.striping.shards());
            return Err(Error::new(kind, format!("only {found} DataNodes can take its {shards} shards")));
        };
        let parity = data.split_off(self.striping.data_shards).into_iter().map(|shard| (shard, Vec::new())).collect();
        Ok(Group { block: located.block, data, parity, last_heartbeat: Instant::now() })
    }

    /// The length of the next packet, which lies within one cell.
    fn packet_len(&self) -> usize {
        let in_cell = self.group.as_ref().map_or(0, |group| group.block.len % self.striping.cell_size);
        PACKET_BYTES.min((self.striping.cell_size - in_cell) as usize)
    }

    async fn take(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (front, rest) = bytes.split_at(bytes.len().min(self.packet_len() - self.pending.len()));
            self.pending.extend_from_slice(front);
            bytes = rest;
            if self.pending.len() == self.packet_len() {
                // The wait comes before any pipeline is opened, since an idle one would time out.
                if self.permit.is_none() {
                    self.permit = Some(self.hdfs.striped_writes.acquire().await);
                }
                self.send_pending().await?;
            }
        }
        self.permit.iter().for_each(StreamPermit::note_progress);
        self.keep_alive().await
    }

    async fn send_pending(&mut self) -> Result<()> {
        let mut group = match self.group.take() {
            Some(group) => group,
            None => self.open_group().await?,
        };
        let sent = group.send(&self.hdfs, &self.striping, &self.pending).await;
        sent.map_err(|broken| blame(&self.hdfs, broken))?;
        self.pending.clear();
        if group.block.len == self.layout().block_size * self.striping.data_shards as u64 {
            return self.finish_group(group).await;
        }
        self.group = Some(group);
        Ok(())
    }

    async fn finish_group(&mut self, mut group: Group) -> Result<()> {
        group.finish(&self.hdfs).await.map_err(|broken| blame(&self.hdfs, broken))?;
        self.finished_bytes += group.block.len;
        self.file.last_block = Some(group.block);
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.send_pending().await?;
        }
        if let Some(group) = self.group.take() {
            self.finish_group(group).await?;
        }
        (self.permit, self.pending) = (None, Vec::new());
        Ok(())
    }

    async fn keep_alive(&mut self) -> Result<()> {
        let Some(group) = self.group.as_mut().filter(|group| group.last_heartbeat.elapsed() >= HEARTBEAT) else {
            return Ok(());
        };
        group.last_heartbeat = Instant::now();
        let beats = try_join_all(group.pipelines().map(Pipeline::heartbeat)).await;
        beats.map(drop).map_err(|broken| blame(&self.hdfs, broken))
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

/// Names the bad node in the error, and makes the file's next try avoid it.
fn blame(hdfs: &Hdfs, broken: PipelineFailure) -> Error {
    hdfs.datanodes.suspect(&broken.node);
    hdfs.datanodes.blame(&broken.node, broken.cause)
}

impl Group {
    /// `bytes` must end within their cell.
    async fn send(&mut self, hdfs: &Hdfs, striping: &Striping, bytes: &[u8]) -> Result<(), PipelineFailure> {
        let (column, in_cell) = (striping.shard_at(self.block.len), self.block.len % striping.cell_size);
        self.data[column].send(hdfs, bytes).await?;
        for (index, (_, cell)) in (striping.data_shards..).zip(&mut self.parity) {
            add_multiple(cell, in_cell as usize, striping.weight(index, column), bytes);
        }
        self.block.len += bytes.len() as u64;
        if self.block.len.is_multiple_of(striping.stripe_size()) {
            self.send_parity(hdfs).await?;
        }
        Ok(())
    }

    async fn send_parity(&mut self, hdfs: &Hdfs) -> Result<(), PipelineFailure> {
        try_join_all(self.parity.iter_mut().map(|(shard, cell)| shard.send(hdfs, cell))).await?;
        self.parity.iter_mut().for_each(|(_, cell)| cell.clear());
        Ok(())
    }

    /// Returns when every node has finalised its shard.
    async fn finish(&mut self, hdfs: &Hdfs) -> Result<(), PipelineFailure> {
        self.send_parity(hdfs).await?;
        try_join_all(self.pipelines().map(Pipeline::finish)).await.map(drop)
    }

    fn pipelines(&mut self) -> std::vec::IntoIter<&mut Pipeline> {
        let shards = self.data.iter_mut().chain(self.parity.iter_mut().map(|(shard, _)| shard));
        Vec::from_iter(shards.filter_map(|shard| shard.pipeline.as_mut())).into_iter()
    }
}

impl Shard {
    async fn send(&mut self, hdfs: &Hdfs, bytes: &[u8]) -> Result<(), PipelineFailure> {
        for packet in bytes.chunks(PACKET_BYTES) {
            let mut pipeline = match self.pipeline.take() {
                Some(pipeline) => pipeline,
                None => Pipeline::open(hdfs, &self.located, self.chunking, None).await?,
            };
            let crcs: Vec<u8> = self.chunking.crcs(packet).flatten().collect();
            pipeline.send(&crcs, packet).await?;
            self.pipeline = Some(pipeline);
        }
        Ok(())
    }
}

#[async_trait]
impl Writer for StripedWriter {
    fn status(&self) -> &Status {
        self.file.status()
    }

    /// Only the composite CRC of a striped file follows from its layout.
    fn layout(&self) -> Layout {
        self.file.layout()
    }

    async fn write(&mut self, packet: Packet) -> Result<Flow> {
        self.check()?;
        self.failure = self.take(&packet.data).await.err();
        self.check().map(|()| Flow::Continue)
    }

    async fn heartbeat(&mut self) {
        if self.failure.is_none() {
            self.failure = self.keep_alive().await.err();
        }
    }

    async fn flush(&mut self) -> Result<Flow> {
        self.check()?;
        self.failure = self.finish().await.err();
        self.check().map(|()| Flow::Continue)
    }

    async fn close(self: Box<Self>) -> Result<Evidence> {
        self.check()?;
        let StripedWriter { hdfs, path, striping, file, finished_bytes, .. } = *self;
        file.close().await?;
        if finished_bytes > 0
            && let Err(error) = await_shards(&hdfs, &path, &striping, finished_bytes).await
        {
            // It would read as a good file, and be taken for one by a later run.
            hdfs.delete(&path).await.ok();
            return Err(error);
        }
        Ok(Evidence::Unchecked)
    }
}

/// Fails unless the closed file has `len` bytes, and the NameNode knows where each of its shards is.
async fn await_shards(hdfs: &Hdfs, path: &str, striping: &Striping, len: u64) -> Result<()> {
    let mut backoff = Backoff::for_polling(SHORTEST_PAUSE);
    let first_missing = |group: &LocatedBlock| {
        let mut needed = (0..striping.shards()).filter(|&index| striping.shard_len(group.block.len, index) > 0);
        needed.find(|&index| striping.copies_of(group, index).is_empty()).map(|index| missing_shard(group, index))
    };
    loop {
        let located = hdfs.locate(path, 0, len).await?;
        if located.file_len != len {
            let message = format!("it has {} bytes, but {len} were written", located.file_len);
            return Err(Error::new(ErrorKind::Changed, message));
        }
        let Some(error) = located.blocks.iter().find_map(first_missing) else { return Ok(()) };
        if !backoff.allows_retry(REPORT_PATIENCE) {
            return Err(error);
        }
        backoff.pause().await;
    }
}
