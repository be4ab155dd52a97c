//! File checksums, put together from what DataNodes compute for each block.

use futures::{StreamExt, TryStreamExt, stream};
use store::{Checksum, Chunking, CombineMode, Error, Result};

use crate::Hdfs;
use crate::datanode::{Operation, chunking};
use crate::proto::{
    BlockChecksum, ChecksumOptions, ChecksumReply, ErasurePolicy, GroupChecksum, LocatedBlock, LocatedBlocks, Node,
    checksum_options, group_checksum,
};

const BLOCKS_AT_ONCE: usize = 8;

impl Hdfs {
    /// The checksum of the first `len` bytes, which `located` must cover. `None` if the blocks have no common CRC type.
    pub async fn checksum(
        &self,
        path: &str,
        located: LocatedBlocks,
        len: u64,
        preferred: CombineMode,
    ) -> Result<Option<Checksum>> {
        let policy = located.erasure_policy.as_ref();
        let blocks: Vec<(u64, ChecksumReply)> = stream::iter(located.blocks)
            .filter(|block| std::future::ready(block.offset < len))
            .map(|block| async move {
                let wanted = block.block.len.min(len - block.offset);
                Ok::<_, Error>((wanted, self.block_checksum(path, &block, policy, wanted, preferred).await?))
            })
            .buffered(BLOCKS_AT_ONCE)
            .try_collect()
            .await?;
        Ok(assemble(&blocks))
    }

    /// Only a DataNode knows the CRC type and chunk size with which a block was written.
    pub(crate) async fn block_chunking(&self, path: &str, block: &LocatedBlock) -> Result<Chunking> {
        let reply = self.block_checksum(path, block, None, block.block.len, CombineMode::BlockMd5).await?;
        chunking(reply.crc(), reply.bytes_per_crc).ok_or_else(|| Error::refused("it was written without checksums"))
    }

    async fn block_checksum(
        &self,
        path: &str,
        block: &LocatedBlock,
        policy: Option<&ErasurePolicy>,
        len: u64,
        combine_mode: CombineMode,
    ) -> Result<ChecksumReply> {
        let mut last_error = None;
        for node in self.datanodes.by_preference(block) {
            match self.ask_for_checksum(&node, block, policy, len, combine_mode).await {
                Ok(reply) => return Ok(reply),
                Err(error) => {
                    let error = self.datanodes.blame(&node, error);
                    tracing::warn!(
                        "the checksum of {path} at offset {} failed, trying another replica: {error}",
                        block.offset
                    );
                    last_error = Some(error);
                }
            }
        }
        Err(last_error.unwrap_or_else(|| block.missing()))
    }

    async fn ask_for_checksum(
        &self,
        node: &Node,
        block: &LocatedBlock,
        policy: Option<&ErasurePolicy>,
        len: u64,
        combine_mode: CombineMode,
    ) -> Result<ChecksumReply> {
        let combine_mode = match combine_mode {
            CombineMode::Composite => checksum_options::CombineMode::Composite,
            CombineMode::BlockMd5 => checksum_options::CombineMode::Md5,
        };
        let options = ChecksumOptions { combine_mode: Some(combine_mode.into()) };
        let mut access = block.access();
        let (_, reply) = match policy {
            Some(policy) => {
                let request = GroupChecksum {
                    access,
                    nodes: group_checksum::Nodes { nodes: block.nodes.clone() },
                    shard_tokens: block.shard_tokens.clone(),
                    policy: policy.clone(),
                    shard_indices: block.shard_indices().iter().copied().map(u32::from).collect(),
                    len,
                    options,
                };
                self.start_operation(node, &block.token, Operation::GroupChecksum, &request).await?
            }
            None => {
                access.block.len = len;
                self.start_operation(node, &block.token, Operation::BlockChecksum, &BlockChecksum { access, options })
                    .await?
            }
        };
        reply.check()?;
        reply.checksum.ok_or_else(|| Error::other("its answer has no checksum"))
    }
}

/// A value's length tells its combine mode: DataNodes before Hadoop 3.1 answer with an MD5 whatever they are asked.
fn assemble(blocks: &[(u64, ChecksumReply)]) -> Option<Checksum> {
    let first = &blocks.first()?.1;
    let chunking = chunking(first.crc(), first.bytes_per_crc)?;
    if blocks.iter().any(|(_, block)| block.crc != first.crc) {
        return None;
    }
    if first.value.len() == 4 {
        let crc = blocks.iter().try_fold(0, |so_far, (len, block)| {
            Some(chunking.kind.combine(so_far, u32::from_be_bytes(block.value.as_slice().try_into().ok()?), *len))
        })?;
        return Some(Checksum::Composite { kind: chunking.kind, crc });
    }
    let md5 = |(_, block): &(u64, ChecksumReply)| {
        block.value.as_slice().try_into().ok().filter(|_| block.bytes_per_crc == first.bytes_per_crc)
    };
    let md5s: Vec<[u8; 16]> = blocks.iter().map(md5).collect::<Option<_>>()?;
    Some(Checksum::from_block_md5s(chunking, first.crcs_per_block, &md5s))
}
