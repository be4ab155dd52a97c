//! How an erasure-coded file lies in shards, and whether they are all there.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use store::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep};

use crate::Hdfs;
use crate::proto::{Block, LocatedBlock, Node};

/// A file closes once its data shards are reported. The reports of the others follow within a heartbeat or two.
const REPORT_PATIENCE: Duration = Duration::from_secs(10);
const SHARDS_AT_ONCE: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Striping {
    /// In lower case, such as `rs` or `xor`.
    pub codec: String,
    pub data_shards: u64,
    pub parity_shards: u64,
    pub cell_size: u64,
}

impl Striping {
    /// Hadoop makes a policy's name from its parameters, as in `RS-6-3-1024k`.
    pub fn of_policy(name: &str) -> Result<Self> {
        let parse = || {
            let mut parts = name.strip_suffix('k')?.rsplitn(4, '-');
            let mut number = || parts.next()?.parse().ok().filter(|&number: &u32| number > 0).map(u64::from);
            let (cell_size, parity_shards, data_shards) = (number()? << 10, number()?, number()?);
            Some(Striping { codec: parts.next()?.to_ascii_lowercase(), data_shards, parity_shards, cell_size })
        };
        parse().ok_or_else(|| Error::refused(format!("{name} is not an erasure-coding policy")))
    }

    pub fn shards(&self) -> u64 {
        self.data_shards + self.parity_shards
    }

    fn shard_len(&self, group_len: u64, index: u64) -> u64 {
        // Parity is as long as the first data shard.
        let column = if index < self.data_shards { index } else { 0 };
        let stripe = self.data_shards * self.cell_size;
        let in_last_stripe = (group_len % stripe).saturating_sub(column * self.cell_size).min(self.cell_size);
        group_len / stripe * self.cell_size + in_last_stripe
    }

    /// Each shard that has bytes, as a block of its own, with its node.
    fn locate_shards(&self, group: &LocatedBlock) -> Result<Vec<(LocatedBlock, Node)>> {
        let lens = (0..self.shards()).map(|index| (index, self.shard_len(group.block.len, index)));
        let locate = |(index, len): (u64, u64)| {
            let found = group.shard_indices().iter().position(|&held| u64::from(held) == index);
            let found = found.and_then(|at| group.nodes.get(at).zip(group.shard_tokens.get(at)));
            let (node, token) = found.ok_or_else(|| {
                Error::other(format!("no DataNode has shard {index} of its block group at offset {}", group.offset))
            })?;
            let block = Block { id: group.block.id + index, len, ..group.block.clone() };
            Ok((LocatedBlock { block, token: token.clone(), ..LocatedBlock::default() }, node.clone()))
        };
        lens.filter(|&(_, len)| len > 0).map(locate).collect()
    }
}

impl Hdfs {
    /// Fails unless the closed file has `len` bytes, and a DataNode holds each of its shards to the end.
    pub async fn check_shards(&self, path: &str, striping: &Striping, len: u64) -> Result<()> {
        let check = |(shard, node): (LocatedBlock, Node)| async move {
            self.read_last_byte(&shard, &node).await.map_err(|error| self.datanodes.blame(&node, error))
        };
        let shards = self.await_shards(path, striping, len).await?;
        stream::iter(shards).map(Ok).try_for_each_concurrent(SHARDS_AT_ONCE, check).await
    }

    async fn await_shards(&self, path: &str, striping: &Striping, len: u64) -> Result<Vec<(LocatedBlock, Node)>> {
        let (deadline, mut pause) = (Instant::now() + REPORT_PATIENCE, Duration::from_millis(4));
        loop {
            let located = self.locate(path, 0, len).await?;
            if located.file_len != len {
                let message = format!("it has {} bytes, but {len} were written", located.file_len);
                return Err(Error::new(ErrorKind::Changed, message));
            }
            let groups: Result<Vec<_>> = located.blocks.iter().map(|group| striping.locate_shards(group)).collect();
            if groups.is_ok() || Instant::now() > deadline {
                return Ok(groups?.concat());
            }
            sleep(pause).await;
            pause = (pause * 3).min(Duration::from_secs(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_is_read_from_its_name() {
        let legacy = Striping { codec: "rs-legacy".into(), data_shards: 6, parity_shards: 3, cell_size: 1 << 20 };
        assert_eq!(Striping::of_policy("RS-LEGACY-6-3-1024k").unwrap(), legacy);
        for name in ["replication", "6-3-1024k", "RS-0-3-1024k", "RS-6-3-1024"] {
            assert!(Striping::of_policy(name).is_err(), "{name}");
        }
    }

    #[test]
    fn cells_go_round_the_data_shards() {
        let striping = Striping::of_policy("RS-3-2-1k").unwrap();
        let lens = |group_len| [0, 1, 2, 3, 4].map(|index| striping.shard_len(group_len, index));
        assert_eq!(lens(5), [5, 0, 0, 5, 5]);
        assert_eq!(lens(3072), [1024; 5]);
        assert_eq!(lens(4100), [2048, 1028, 1024, 2048, 2048]);
    }
}
