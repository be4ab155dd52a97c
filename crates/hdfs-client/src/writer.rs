//! Writes a replicated file. A block whose pipeline breaks is abandoned, and asked for again from the caller.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use store::{Error, Evidence, Flow, Layout, Packet, Result, Status, Writer};
use tokio::time::sleep;

use crate::block_reports::ReportWait;
use crate::pipeline::{Pipeline, PipelineFailure};
use crate::proto::{self, Block, BlockReply, LocatedBlock};
use crate::{Hdfs, error};

const MAX_PACKET_BYTES: u64 = 1 << 20;
const TRIES_PER_BLOCK: u32 = 4;
/// With more files open, a close first waits for the usual report lag. With fewer, a wasted call costs less.
const MANY_OPEN_FILES: usize = 8;

pub struct FileWriter {
    hdfs: Arc<Hdfs>,
    /// Keeps the lease renewed.
    holder: Arc<str>,
    path: String,
    status: Status,
    layout: Layout,
    pub(crate) last_block: Option<Block>,
    /// The bytes that this writer has put into finished blocks.
    finished_bytes: u64,
    current: Option<OpenBlock>,
    /// A failure that a heartbeat has met. The next write or flush deals with it.
    broken: Option<(Block, PipelineFailure)>,
    failed_tries: u32,
    forwarded_all_crcs: bool,
}

struct OpenBlock {
    block: Block,
    pipeline: Pipeline,
}

impl FileWriter {
    pub(crate) fn new(hdfs: &Arc<Hdfs>, path: &str, status: Status, layout: Layout) -> Self {
        FileWriter {
            hdfs: hdfs.clone(),
            holder: hdfs.holder.clone(),
            path: path.into(),
            status,
            layout,
            last_block: None,
            finished_bytes: 0,
            current: None,
            broken: None,
            failed_tries: 0,
            forwarded_all_crcs: true,
        }
    }

    /// Makes this a writer at the end of a file, whose last block may be partial.
    pub(crate) async fn continue_after(mut self, last: Option<Block>, partial: Option<LocatedBlock>) -> Result<Self> {
        self.forwarded_all_crcs = false;
        match partial {
            Some(partial) => self.reopen(partial).await?,
            None => self.last_block = last,
        }
        Ok(self)
    }

    /// Continues the file's partial last block, under a new generation stamp.
    async fn reopen(&mut self, mut partial: LocatedBlock) -> Result<()> {
        if partial.nodes.is_empty() {
            return Err(partial.missing());
        }
        let (old, holder) = (partial.block.clone(), self.holder.to_string());
        let request = proto::NewGenerationRequest { block: old.clone(), holder: holder.clone() };
        let renewed = self.hdfs.call::<BlockReply>("updateBlockForPipeline", request).await?.block;
        let block = Block { generation: renewed.block.generation, ..old.clone() };
        partial.token = renewed.token;
        let opened = Pipeline::open(&self.hdfs, &partial, self.layout.chunking, Some(block.generation)).await;
        let pipeline = opened.map_err(|broken| self.hdfs.datanodes.blame(&broken.node, broken.cause))?;
        let nodes = partial.nodes.into_iter().map(|node| node.id).collect();
        let request =
            proto::UpdatePipelineRequest { holder, old, new: block.clone(), nodes, storage_ids: partial.storage_ids };
        self.hdfs.call::<()>("updatePipeline", request).await?;
        self.current = Some(OpenBlock { block, pipeline });
        Ok(())
    }

    async fn open_block(&mut self) -> Result<OpenBlock> {
        loop {
            let located = self.add_block().await?;
            match Pipeline::open(&self.hdfs, &located, self.layout.chunking, None).await {
                Ok(pipeline) => return Ok(OpenBlock { block: located.block, pipeline }),
                Err(broken) => drop(self.abandon(located.block, broken).await?),
            }
        }
    }

    pub(crate) async fn add_block(&self) -> Result<LocatedBlock> {
        let mut request = proto::AddBlockRequest {
            path: self.path.clone(),
            holder: self.holder.to_string(),
            previous: self.last_block.clone(),
            excluded: self.hdfs.datanodes.suspects(),
            file_id: self.status.id,
        };
        let mut wait = ReportWait::new(Duration::ZERO);
        loop {
            match self.hdfs.namenode.call::<BlockReply>("addBlock", &request).await {
                Ok(reply) if reply.block.nodes.is_empty() => return Err(reply.block.missing()),
                Ok(reply) => return Ok(reply.block),
                Err(error) if error.class() == "NotReplicatedYetException" => wait.pause().await?,
                // The suspects may be all the nodes that there are.
                Err(error) if error.class() == "IOException" && !request.excluded.is_empty() => {
                    tracing::info!("placing a block of {} on any DataNode, the excluded ones too: {error}", self.path);
                    self.hdfs.datanodes.clear_suspects();
                    request.excluded.clear();
                }
                Err(error) => return Err(error::from_rpc(error)),
            }
        }
    }

    async fn abandon(&mut self, block: Block, broken: PipelineFailure) -> Result<Flow> {
        self.hdfs.datanodes.suspect(&broken.node);
        self.failed_tries += 1;
        let holds_older_bytes = block.len > 0;
        let cause = self.hdfs.datanodes.blame(&broken.node, broken.cause);
        if holds_older_bytes || self.failed_tries >= TRIES_PER_BLOCK {
            return Err(cause);
        }
        let offset = self.status.len + self.finished_bytes;
        tracing::warn!("writing {} again from offset {offset}, and excluding {cause}", self.path);
        let (path, holder) = (self.path.clone(), self.holder.to_string());
        let request = proto::AbandonBlockRequest { block, path, holder, file_id: self.status.id };
        self.hdfs.call::<()>("abandonBlock", request).await?;
        Ok(Flow::Rewind(self.finished_bytes))
    }

    async fn finish_block(&mut self, OpenBlock { block, mut pipeline }: OpenBlock) -> Result<Flow> {
        if let Err(broken) = pipeline.finish().await {
            return self.abandon(block, broken).await;
        }
        self.finished_bytes += pipeline.len - block.len;
        self.last_block = Some(Block { len: pipeline.len, ..block });
        self.failed_tries = 0;
        Ok(Flow::Continue)
    }

    /// Takes from `packet` what can go into one packet at `offset` of a block, with its CRCs.
    fn cut_packet(&mut self, packet: &mut Packet, offset: u64) -> (Bytes, Bytes) {
        let chunking = self.layout.chunking;
        let chunk = u64::from(chunking.bytes_per_crc);
        let is_aligned = offset.is_multiple_of(chunk);
        // A packet that starts inside a chunk must end with it.
        let most = if is_aligned { MAX_PACKET_BYTES.next_multiple_of(chunk) } else { chunk - offset % chunk };
        let data = packet.data.split_to(packet.data.len().min(most.min(self.layout.block_size - offset) as usize));
        packet.crcs.take_if(|crcs| crcs.chunking != chunking || !is_aligned);
        let crcs = match &mut packet.crcs {
            Some(crcs) => crcs.sums.split_to(4 * data.len().div_ceil(chunk as usize)),
            None => {
                self.forwarded_all_crcs = false;
                chunking.crcs(&data).flatten().collect()
            }
        };
        (crcs, data)
    }
}

#[async_trait]
impl Writer for FileWriter {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        self.layout
    }

    fn forwards_crcs_of(&self, packet: &Packet) -> bool {
        self.forwarded_all_crcs && packet.crcs.as_ref().is_some_and(|crcs| crcs.chunking == self.layout.chunking)
    }

    async fn write(&mut self, mut packet: Packet) -> Result<Flow> {
        if let Some((block, broken)) = self.broken.take() {
            return self.abandon(block, broken).await;
        }
        while !packet.data.is_empty() {
            let mut current = match self.current.take() {
                Some(current) => current,
                None => self.open_block().await?,
            };
            let (crcs, data) = self.cut_packet(&mut packet, current.pipeline.len);
            if let Err(broken) = current.pipeline.send(&crcs, &data).await {
                return self.abandon(current.block, broken).await;
            }
            if current.pipeline.len < self.layout.block_size {
                self.current = Some(current);
            } else if let rewind @ Flow::Rewind(_) = self.finish_block(current).await? {
                return Ok(rewind);
            }
        }
        Ok(Flow::Continue)
    }

    async fn heartbeat(&mut self) {
        if let Some(current) = &mut self.current
            && let Err(broken) = current.pipeline.heartbeat().await
        {
            self.broken = self.current.take().map(|current| (current.block, broken));
        }
    }

    async fn flush(&mut self) -> Result<Flow> {
        if let Some((block, broken)) = self.broken.take() {
            return self.abandon(block, broken).await;
        }
        match self.current.take() {
            Some(current) => self.finish_block(current).await,
            None => Ok(Flow::Continue),
        }
    }

    /// The NameNode closes a file only when DataNodes have reported every block at the length that we state.
    async fn close(self: Box<Self>) -> Result<Evidence> {
        let is_one_of_many = self.finished_bytes > 0 && Arc::strong_count(&self.holder) > MANY_OPEN_FILES;
        let (path, holder) = (self.path, self.holder.to_string());
        let request = proto::CompleteRequest { path, holder, last: self.last_block, file_id: self.status.id };
        let complete =
            async || Ok::<_, Error>(self.hdfs.call::<proto::BoolReply>("complete", request.clone()).await?.result);
        let lag = if is_one_of_many { self.hdfs.report_lag.get() } else { Duration::ZERO };
        if !lag.is_zero() {
            sleep(lag).await;
        }
        let (mut is_closed, mut wait) = (complete().await?, ReportWait::new(lag));
        if is_one_of_many {
            self.hdfs.report_lag.learn(lag, is_closed);
        }
        while !is_closed {
            wait.pause().await?;
            is_closed = complete().await?;
        }
        Ok(if self.forwarded_all_crcs { Evidence::SourceCrcsAccepted } else { Evidence::Unchecked })
    }
}
