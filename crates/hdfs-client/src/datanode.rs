//! Connections to DataNodes: opening, reusing and avoiding them, and the exchange that starts each operation.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::{BufMut, BytesMut};
use hadoop_rpc::Token;
use prost::Message;
use store::{Chunking, CrcKind, Error, ErrorKind, Result};

use crate::connection::Connection;
use crate::protection::{Handshake, PROTECTION_KEY, TransferProtection};
use crate::proto::{BlockAccess, CrcType, LocatedBlock, Node, OperationReply, Outcome, ReadVerdict};
use crate::{Hdfs, Settings};

const PROTOCOL_VERSION: u16 = 28;
/// A DataNode keeps an idle connection for 4 s.
const IDLE_LIMIT: Duration = Duration::from_secs(3);
const MAX_IDLE: usize = 128;
/// How long a node that has failed is avoided.
const AVOID_FOR: Duration = Duration::from_secs(60);
/// Each node of a pipeline waits this much longer than the next. So the one before a silent node gives up first, and
/// names it.
const TIMEOUT_PER_NODE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Operation {
    /// With the number of nodes in the pipeline.
    WriteBlock(u32),
    ReadBlock,
    BlockChecksum,
    GroupChecksum,
}

impl Operation {
    fn encode(self, request: &impl Message) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(request.encoded_len() + 8);
        bytes.put_u16(PROTOCOL_VERSION);
        bytes.put_u8(self.code());
        request.encode_length_delimited(&mut bytes).map_err(Error::other)?;
        if let Operation::ReadBlock = self {
            // A DataNode expects this after the last packet, and ignores its value. Sending it now saves a write.
            ReadVerdict { outcome: Outcome::Success.into() }
                .encode_length_delimited(&mut bytes)
                .map_err(Error::other)?;
        }
        Ok(bytes)
    }

    fn code(self) -> u8 {
        match self {
            Operation::WriteBlock(_) => 80,
            Operation::ReadBlock => 81,
            Operation::BlockChecksum => 85,
            Operation::GroupChecksum => 90,
        }
    }
}

impl Hdfs {
    /// Starts an operation on a DataNode. `token` is the block's. The reply may still be a refusal.
    pub(crate) async fn start_operation(
        &self,
        node: &Node,
        token: &Token,
        operation: Operation,
        request: &impl Message,
    ) -> Result<(Connection, OperationReply)> {
        // A cluster without block tokens has no keys either, so its NameNode need not be asked.
        if token.identifier.is_empty() {
            return self.datanodes.start(&Handshake::Plain, node, operation, request).await;
        }
        if !self.server_defaults().await?.encrypts_transfers() {
            return self.datanodes.start(&self.token_handshake(node, token).await, node, operation, request).await;
        }
        let key = self.transfer_key(None).await?;
        match self.datanodes.start(&key.handshake(), node, operation, request).await {
            // Keys are rolled, and a restarted NameNode makes new ones.
            Err(refusal) if refusal.kind == ErrorKind::PermissionDenied => {
                let key = self.transfer_key(Some(&key)).await?;
                self.datanodes.start(&key.handshake(), node, operation, request).await
            }
            started => started,
        }
    }
}

pub struct DataNodes {
    use_hostname: bool,
    timeout: Duration,
    idle: Mutex<Vec<(Instant, Connection)>>,
    /// Nodes that failed lately. The NameNode goes on offering a dead one for ten minutes.
    suspects: Mutex<HashMap<Node, Instant>>,
}

impl DataNodes {
    pub fn new(settings: &Settings) -> Self {
        DataNodes {
            use_hostname: settings.use_datanode_hostname,
            timeout: settings.socket_timeout,
            idle: Mutex::default(),
            suspects: Mutex::default(),
        }
    }

    pub fn address(&self, node: &Node) -> String {
        format!("{}:{}", self.host(node), node.id.transfer_port)
    }

    pub fn host<'a>(&self, node: &'a Node) -> &'a str {
        if self.use_hostname { &node.id.host } else { &node.id.ip }
    }

    /// Names the node in a failure.
    pub fn blame(&self, node: &Node, error: Error) -> Error {
        let kind = match error.kind {
            kind @ (ErrorKind::Corrupt | ErrorKind::Disconnected) => kind,
            _ => ErrorKind::Other,
        };
        Error::new(kind, format!("DataNode {}: {error}", self.address(node)))
    }

    /// Starts an operation, on an idle connection if there is one. The reply may still be a refusal.
    pub async fn start(
        &self,
        handshake: &Handshake,
        node: &Node,
        operation: Operation,
        request: &impl Message,
    ) -> Result<(Connection, OperationReply)> {
        let bytes = operation.encode(request)?;
        let address = self.address(node);
        if let Operation::ReadBlock = operation
            && let Some(connection) = self.take_idle(&address)
            && let Ok(started) = connection.exchange(&bytes).await
        {
            return Ok(started);
        }
        let timeout = match operation {
            Operation::WriteBlock(nodes) => self.timeout + TIMEOUT_PER_NODE * nodes,
            _ => self.timeout,
        };
        let started = async {
            let mut connection = Connection::open(address, timeout).await?;
            if let Handshake::Sasl(secret, allowed) = handshake {
                connection.protection = TransferProtection::negotiate(&mut connection, secret, allowed).await?;
            }
            connection.exchange(&bytes).await.map_err(|error| match handshake {
                Handshake::Unconfigured => {
                    Error::new(error.kind, format!("{error}; if it demands SASL, set {PROTECTION_KEY}"))
                }
                _ => error,
            })
        };
        // A node that refuses a lapsed token or key is in good health.
        started.await.inspect_err(|error| {
            if error.kind != ErrorKind::PermissionDenied {
                self.suspect(node);
            }
        })
    }

    fn take_idle(&self, address: &str) -> Option<Connection> {
        let mut idle = self.idle.lock().unwrap();
        let stale = idle.partition_point(|(since, _)| since.elapsed() > IDLE_LIMIT);
        idle.drain(..stale);
        let newest = idle.iter().rposition(|(_, connection)| connection.address == address)?;
        Some(idle.remove(newest).1)
    }

    /// Keeps a connection for the next read.
    pub fn keep(&self, mut connection: Connection) {
        connection.buffer = BytesMut::new();
        let mut idle = self.idle.lock().unwrap();
        if idle.len() == MAX_IDLE {
            idle.remove(0);
        }
        idle.push((Instant::now(), connection));
    }

    pub fn suspect(&self, node: &Node) {
        self.suspects.lock().unwrap().insert(node.clone(), Instant::now());
    }

    pub fn suspects(&self) -> Vec<Node> {
        let mut suspects = self.suspects.lock().unwrap();
        suspects.retain(|_, since| since.elapsed() < AVOID_FOR);
        suspects.keys().cloned().collect()
    }

    pub fn clear_suspects(&self) {
        self.suspects.lock().unwrap().clear();
    }

    /// A block's nodes in the NameNode's order of preference, with the suspects last.
    pub fn by_preference(&self, block: &LocatedBlock) -> Vec<Node> {
        let suspects = self.suspects();
        let mut nodes = block.nodes.clone();
        nodes.sort_by_key(|node| suspects.contains(node));
        nodes
    }
}

impl OperationReply {
    pub fn check(&self) -> Result<()> {
        match Outcome::try_from(self.outcome).unwrap_or(Outcome::Error) {
            Outcome::Success => Ok(()),
            refusal => Err(Error::other(format!("{} {}", refusal.as_str_name(), self.message().replace('\n', " ")))),
        }
    }
}

impl LocatedBlock {
    pub(crate) fn access(&self) -> BlockAccess {
        BlockAccess { block: self.block.clone(), token: self.token.clone() }
    }

    pub(crate) fn missing(&self) -> Error {
        Error::other(format!("no DataNode has its block blk_{} at offset {}", self.block.id as i64, self.offset))
    }
}

/// `None` for a block that was written without CRCs.
pub fn chunking(crc: CrcType, bytes_per_crc: u32) -> Option<Chunking> {
    let kind = match crc {
        CrcType::None => return None,
        CrcType::Crc32 => CrcKind::Crc32,
        CrcType::Crc32c => CrcKind::Crc32c,
    };
    (bytes_per_crc > 0).then_some(Chunking { kind, bytes_per_crc })
}
