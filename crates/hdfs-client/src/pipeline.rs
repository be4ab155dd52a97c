//! One block on its way through a chain of DataNodes. There is no recovery: a broken pipeline names its bad node.

use bytes::Buf;
use store::{Chunking, CrcKind, Error};

use crate::datanode::{Connection, Operation};
use crate::proto::{
    ChunkShape, ClientAccess, CrcType, LocatedBlock, Node, Outcome, PacketHeader, PipelineAck, WriteBlock,
    write_block::Stage,
};
use crate::{Hdfs, packet};

/// Acks are collected in passing, every so many packets.
const PACKETS_PER_ACK_CHECK: i64 = 16;
/// Acks with a negative number are heartbeats and notices.
const FIRST_SEQUENCE: i64 = 0;

pub struct Broken {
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
}

impl Pipeline {
    /// `new_generation` continues a block that exists. The block must have a node.
    pub async fn open(
        hdfs: &Hdfs,
        block: &LocatedBlock,
        chunking: Chunking,
        new_generation: Option<u64>,
    ) -> Result<Self, Broken> {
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
        let started = hdfs.start(first, &block.token, Operation::WriteBlock, &request).await;
        let (connection, reply) = started.map_err(|cause| Broken { node: first.clone().into(), cause })?;
        reply.check().map_err(|cause| {
            let is_bad = |node: &&Node| format!("{}:{}", node.id.ip, node.id.transfer_port) == reply.first_bad_link();
            Broken { node: block.nodes.iter().find(is_bad).unwrap_or(first).clone().into(), cause }
        })?;
        let nodes = block.nodes.clone();
        Ok(Pipeline { connection, nodes, len: block.block.len, sent: FIRST_SEQUENCE, acked: FIRST_SEQUENCE })
    }

    pub async fn send(&mut self, crcs: &[u8], data: &[u8]) -> Result<(), Broken> {
        self.send_packet(crcs, data).await?;
        if self.sent % PACKETS_PER_ACK_CHECK == 0 {
            self.collect_ready_acks()?;
        }
        Ok(())
    }

    /// Returns when every node has acknowledged every packet, and finalised the block.
    pub async fn finish(&mut self) -> Result<(), Broken> {
        self.send_packet(&[], &[]).await?;
        while self.acked < self.sent {
            let ack = self.connection.receive().await.map_err(|cause| self.broken(0, cause))?;
            self.accept(&ack)?;
        }
        Ok(())
    }

    /// An empty packet ends the block.
    async fn send_packet(&mut self, crcs: &[u8], data: &[u8]) -> Result<(), Broken> {
        let (offset, data_len) = (self.len as i64, data.len() as i32);
        let header = PacketHeader { offset, sequence: self.sent, is_last: data.is_empty(), data_len };
        let head = packet::head(&header, crcs.len());
        if let Err(cause) = self.connection.send(head.as_slice().chain(crcs).chain(data)).await {
            // The last ack may name a node further down as the real culprit.
            self.collect_ready_acks()?;
            return Err(self.broken(0, cause));
        }
        self.sent += 1;
        self.len += data.len() as u64;
        Ok(())
    }

    fn collect_ready_acks(&mut self) -> Result<(), Broken> {
        while let Some(ack) = self.connection.receive_ready().map_err(|cause| self.broken(0, cause))? {
            self.accept(&ack)?;
        }
        Ok(())
    }

    fn accept(&mut self, ack: &PipelineAck) -> Result<(), Broken> {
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

    fn broken(&self, position: usize, cause: Error) -> Broken {
        Broken { node: self.nodes[position.min(self.nodes.len() - 1)].clone().into(), cause }
    }
}
