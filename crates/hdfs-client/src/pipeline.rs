//! One block on its way through a chain of DataNodes. There is no recovery: a broken pipeline names its bad node.

use bytes::Buf;
use store::{Chunking, CrcKind, Error};

use crate::connection::Connection;
use crate::datanode::Operation;
use crate::proto::{
    ChunkShape, ClientAccess, CrcType, LocatedBlock, Node, Outcome, PacketHeader, PipelineAck, WriteBlock,
    write_block::Stage,
};
use crate::{Hdfs, packet};

/// Acks that have arrived are collected, without waiting, after so many packets.
const PACKETS_PER_ACK_CHECK: i64 = 16;
/// A first packet below this size is held back. It is less than a DataNode's smallest full packet.
const HELD_BACK_BYTES: usize = 32 << 10;
/// Acks with a negative sequence number are heartbeats and notices.
const FIRST_SEQUENCE: i64 = 0;
const HEARTBEAT_SEQUENCE: i64 = -1;

/// Why a pipeline broke, and the node that is at fault.
pub struct PipelineFailure {
    pub node: Box<Node>,
    pub cause: Error,
}

pub struct Pipeline {
    connection: Connection,
    nodes: Vec<Node>,
    /// The block's length so far.
    pub len: u64,
    sent: i64,
    acked: i64,
    held_back: Vec<u8>,
}

impl Pipeline {
    /// `new_generation` continues a block that exists. The block must have a node.
    pub async fn open(
        hdfs: &Hdfs,
        block: &LocatedBlock,
        chunking: Chunking,
        new_generation: Option<u64>,
    ) -> Result<Self, PipelineFailure> {
        let crc = if chunking.kind == CrcKind::Crc32 { CrcType::Crc32 } else { CrcType::Crc32c };
        let request = WriteBlock {
            header: ClientAccess { access: block.access(), client: hdfs.holder() },
            downstream: block.nodes[1..].to_vec(),
            stage: if new_generation.is_some() { Stage::Append } else { Stage::Create }.into(),
            pipeline_size: block.nodes.len() as u32,
            min_bytes_received: block.block.len,
            max_bytes_received: block.block.len,
            latest_generation: new_generation.unwrap_or(0),
            chunks: ChunkShape { crc: crc.into(), bytes_per_crc: chunking.bytes_per_crc },
            storage_type: block.storage_types.first().copied(),
            downstream_storage_types: block.storage_types.iter().skip(1).copied().collect(),
            storage_id: block.storage_ids.first().cloned(),
            downstream_storage_ids: block.storage_ids.iter().skip(1).cloned().collect(),
        };
        let first = &block.nodes[0];
        let started =
            hdfs.start_operation(first, &block.token, Operation::WriteBlock(request.pipeline_size), &request).await;
        let (connection, reply) = started.map_err(|cause| PipelineFailure { node: first.clone().into(), cause })?;
        reply.check().map_err(|cause| {
            let is_bad = |node: &&Node| format!("{}:{}", node.id.ip, node.id.transfer_port) == reply.first_bad_link();
            PipelineFailure { node: block.nodes.iter().find(is_bad).unwrap_or(first).clone().into(), cause }
        })?;
        let (nodes, len, held_back) = (block.nodes.clone(), block.block.len, Vec::new());
        Ok(Pipeline { connection, nodes, len, sent: FIRST_SEQUENCE, acked: FIRST_SEQUENCE, held_back })
    }

    /// A short first packet waits for the next, which for a small file is the one that ends the block.
    pub async fn send(&mut self, crcs: &[u8], data: &[u8]) -> Result<(), PipelineFailure> {
        let head = self.next_head(crcs.len(), data.len());
        if self.sent == FIRST_SEQUENCE + 1 && data.len() < HELD_BACK_BYTES {
            self.held_back = [&head, crcs, data].concat();
            return Ok(());
        }
        self.transmit(head.as_slice().chain(crcs).chain(data)).await?;
        if self.sent % PACKETS_PER_ACK_CHECK == 0 {
            self.collect_ready_acks()?;
        }
        Ok(())
    }

    /// A DataNode gives a block up when nothing has come for a minute.
    pub async fn heartbeat(&mut self) -> Result<(), PipelineFailure> {
        let header = PacketHeader { offset: 0, sequence: HEARTBEAT_SEQUENCE, is_last: false, data_len: 0 };
        self.transmit(packet::head(&header, 0).as_slice()).await?;
        self.collect_ready_acks()
    }

    /// Returns when every node has acknowledged every packet, and finalised the block.
    pub async fn finish(&mut self) -> Result<(), PipelineFailure> {
        let head = self.next_head(0, 0);
        self.transmit(head.as_slice()).await?;
        while self.acked < self.sent {
            let ack = self.connection.receive().await.map_err(|cause| self.broken(0, cause))?;
            self.accept(&ack)?;
        }
        Ok(())
    }

    /// Counts the packet as sent. An empty one ends the block.
    fn next_head(&mut self, crc_bytes: usize, data_bytes: usize) -> Vec<u8> {
        let (offset, data_len) = (self.len as i64, data_bytes as i32);
        let header = PacketHeader { offset, sequence: self.sent, is_last: data_len == 0, data_len };
        self.sent += 1;
        self.len += data_bytes as u64;
        packet::head(&header, crc_bytes)
    }

    async fn transmit(&mut self, packet: impl Buf) -> Result<(), PipelineFailure> {
        let held_back = std::mem::take(&mut self.held_back);
        self.connection.send(held_back.as_slice().chain(packet)).await.or_else(|cause| {
            // The last ack may name a node further down as the real culprit.
            self.collect_ready_acks()?;
            Err(self.broken(0, cause))
        })
    }

    fn collect_ready_acks(&mut self) -> Result<(), PipelineFailure> {
        while let Some(ack) = self.connection.receive_ready().map_err(|cause| self.broken(0, cause))? {
            self.accept(&ack)?;
        }
        Ok(())
    }

    fn accept(&mut self, ack: &PipelineAck) -> Result<(), PipelineFailure> {
        if let Some(position) = ack.outcomes.iter().rposition(|&outcome| outcome != Outcome::Success as i32) {
            let outcome = Outcome::try_from(ack.outcomes[position]).unwrap_or(Outcome::Error);
            return Err(self.broken(position, Error::other(format!("it answered {}", outcome.as_str_name()))));
        }
        if ack.sequence >= FIRST_SEQUENCE {
            if ack.sequence != self.acked || ack.outcomes.len() != self.nodes.len() {
                return Err(self.broken(0, Error::other(format!("packet {} was not acknowledged", self.acked))));
            }
            self.acked += 1;
        }
        Ok(())
    }

    fn broken(&self, position: usize, cause: Error) -> PipelineFailure {
        PipelineFailure { node: self.nodes[position.min(self.nodes.len() - 1)].clone().into(), cause }
    }
}
