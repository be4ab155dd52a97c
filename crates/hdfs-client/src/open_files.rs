//! Files that are open for writing. Only the DataNodes know how much of the last block can be read.

use hadoop_rpc::{Client, Identity, Service};
use store::{Error, ErrorKind, Result};

use crate::Hdfs;
use crate::proto::{self, LocatedBlock, LocatedBlocks, Node};

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";

impl Hdfs {
    /// `None` if the file is closed.
    pub async fn readable_len(&self, path: &str) -> Result<Option<u64>> {
        let located = self.locate_open_or_closed(path, 0, 1).await?;
        let Some(last) = located.unfinished_block() else {
            return Ok(located.under_construction.then_some(located.file_len));
        };
        Ok(Some(last.offset + self.visible_len(last).await?))
    }

    /// [`Hdfs::locate`] for a file that may be open, and whose first `readable` bytes are known to be there.
    pub async fn locate_readable(&self, path: &str, offset: u64, len: u64, readable: u64) -> Result<LocatedBlocks> {
        let mut located = self.locate_open_or_closed(path, offset, len).await?;
        if let Some(mut last) = located.unfinished_block().filter(|last| last.offset < readable).cloned() {
            last.block.len = readable - last.offset;
            located.blocks.retain(|block| block.offset < last.offset);
            located.blocks.push(last);
            located.file_len = readable;
        }
        if located.file_len < readable {
            return Err(Error::new(ErrorKind::Changed, "it is shorter than it was"));
        }
        Ok(located)
    }

    async fn visible_len(&self, block: &LocatedBlock) -> Result<u64> {
        let mut failure = None;
        for node in self.datanodes.by_preference(block) {
            match self.ask_visible_len(&node, block).await {
                Ok(len) => return Ok(len),
                // The writer has not reached this node yet.
                Err(error) if error.class() == "ReplicaNotFoundException" => {}
                Err(error) => failure = Some(Error::other(format!("cannot ask how much of it is readable: {error}"))),
            }
        }
        failure.map_or(Ok(block.block.len), Err)
    }

    async fn ask_visible_len(&self, node: &Node, block: &LocatedBlock) -> Result<u64, hadoop_rpc::Error> {
        let addresses = vec![format!("{}:{}", self.datanodes.host(node), node.id.ipc_port)];
        let service = Service { role: "DataNode", protocol: PROTOCOL, addresses, ..self.datanode_service.clone() };
        let token = Some(block.token.clone()).filter(|token| !token.identifier.is_empty());
        // A cluster without Kerberos may have block tokens too, but its RPC servers take none.
        let token = self.delegation_token().await.and(token);
        let client = Client::new(service, Identity { user: self.login.user.clone(), token });
        let request = proto::VisibleLengthRequest { block: block.block.clone() };
        Ok(client.call::<proto::VisibleLengthReply>("getReplicaVisibleLength", &request).await?.len)
    }
}

impl LocatedBlocks {
    /// No part of an unfinished group of stripes can be read, and the file's length leaves it out.
    fn unfinished_block(&self) -> Option<&LocatedBlock> {
        let is_unfinished = self.under_construction && !self.is_last_block_complete && self.erasure_policy.is_none();
        self.last_block.as_ref().filter(|_| is_unfinished)
    }
}
