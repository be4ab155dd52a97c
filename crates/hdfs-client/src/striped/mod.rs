//! Erasure-coded files. A stripe is one cell on each data shard of a block group, with its parity cells.

mod codec;
mod limit;
mod reader;
mod writer;

use store::{Error, Result};

pub use limit::StreamLimit;
pub use reader::StripedReader;
pub use writer::StripedWriter;

use crate::proto::{Block, LocatedBlock};

/// A stream of up to this size needs few connections and little memory, and so no permit.
const SMALL_STREAM_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Striping {
    /// In lower case, such as `rs` or `xor`.
    codec: String,
    data_shards: usize,
    parity_shards: usize,
    pub cell_size: u64,
}

impl Striping {
    /// Hadoop makes a policy's name from its parameters, as in `RS-6-3-1024k`.
    pub fn of_policy(name: &str) -> Result<Self> {
        let parse = || {
            let mut parts = name.strip_suffix('k')?.rsplitn(4, '-');
            let mut number = || parts.next()?.parse().ok().filter(|&number: &u16| number > 0);
            let (cell_size, parity_shards, data_shards) =
                (u64::from(number()?) << 10, number()?.into(), number()?.into());
            Some(Striping { codec: parts.next()?.to_ascii_lowercase(), data_shards, parity_shards, cell_size })
        };
        let striping = parse().filter(|striping| striping.shards() <= u8::MAX.into());
        striping.ok_or_else(|| Error::refused(format!("{name} is not an erasure-coding policy")))
    }

    /// Like [`Striping::of_policy`], but refuses a codec whose parity we cannot compute.
    pub fn writable(name: &str) -> Result<Self> {
        let refusal = || Error::refused(format!("the erasure-coding policy {name} cannot be written; use RS or XOR"));
        Some(Self::of_policy(name)?).filter(Self::has_known_codec).ok_or_else(refusal)
    }

    fn shards(&self) -> usize {
        self.data_shards + self.parity_shards
    }

    /// The data bytes in one stripe.
    fn stripe_size(&self) -> u64 {
        self.data_shards as u64 * self.cell_size
    }

    /// The data shard that holds the byte at `offset` of a group.
    fn shard_at(&self, offset: u64) -> usize {
        (offset % self.stripe_size() / self.cell_size) as usize
    }

    /// How many bytes a shard holds of the first `len` bytes of its group.
    fn shard_len(&self, len: u64, index: usize) -> u64 {
        // Parity is as long as the first data shard.
        let column = if index < self.data_shards { index as u64 } else { 0 };
        let in_last_stripe = (len % self.stripe_size()).saturating_sub(column * self.cell_size).min(self.cell_size);
        len / self.stripe_size() * self.cell_size + in_last_stripe
    }

    /// Each copy of one shard, as a block of its own on one node.
    fn copies_of(&self, group: &LocatedBlock, index: usize) -> Vec<LocatedBlock> {
        let (id, len) = (group.block.id.wrapping_add(index as u64), self.shard_len(group.block.len, index));
        let copy = |place: usize| {
            Some(LocatedBlock {
                block: Block { id, len, ..group.block.clone() },
                nodes: vec![group.nodes.get(place)?.clone()],
                token: group.shard_tokens.get(place)?.clone(),
                storage_types: group.storage_types.get(place).copied().into_iter().collect(),
                storage_ids: group.storage_ids.get(place).cloned().into_iter().collect(),
                ..LocatedBlock::default()
            })
        };
        let places = group.shard_indices().iter().enumerate().filter(|&(_, &held)| usize::from(held) == index);
        places.filter_map(|(place, _)| copy(place)).collect()
    }
}

fn missing_shard(group: &LocatedBlock, index: usize) -> Error {
    Error::other(format!("no DataNode has shard {index} of its block group at offset {}", group.offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_is_read_from_its_name() {
        let legacy = Striping { codec: "rs-legacy".into(), data_shards: 6, parity_shards: 3, cell_size: 1 << 20 };
        assert_eq!(Striping::of_policy("RS-LEGACY-6-3-1024k").unwrap(), legacy);
        for name in ["replication", "6-3-1024k", "RS-0-3-1024k", "RS-6-3-1024", "RS-300-3-1k"] {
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
        assert_eq!([1023, 1024, 3071, 3072].map(|offset| striping.shard_at(offset)), [0, 1, 2, 0]);
    }
}
