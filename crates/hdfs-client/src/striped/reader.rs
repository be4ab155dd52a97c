//! Reads a range of an erasure-coded file from its data shards, and rebuilds what a failed one holds.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use store::{Error, ErrorKind, Packet, Reader, Result};

use super::limit::StreamPermit;
use super::{SMALL_STREAM_BYTES, Striping, missing_shard};
use crate::Hdfs;
use crate::proto::{LocatedBlock, Node};
use crate::reader::Stream;

pub struct StripedReader {
    hdfs: Arc<Hdfs>,
    path: String,
    striping: Striping,
    left: Range<u64>,
    later_groups: VecDeque<LocatedBlock>,
    group: Group,
    permit: Option<StreamPermit>,
}

/// The block group that is being read.
#[derive(Default)]
struct Group {
    located: LocatedBlock,
    shards: Vec<Shard>,
    last_error: Option<Error>,
    /// The number of a stripe, and its data cells.
    rebuilt: Option<(u64, Vec<Bytes>)>,
}

struct Shard {
    /// The copies that have not failed. `open` reads the last one.
    copies: Vec<LocatedBlock>,
    open: Option<OpenShard>,
}

struct OpenShard {
    /// Gone once all has been received.
    stream: Option<Stream>,
    /// The range that the caller has not taken yet. `received` holds its first bytes.
    left: Range<u64>,
    received: Bytes,
}

impl StripedReader {
    /// `groups` must cover `range`. The bytes come as they are stored.
    pub fn new(hdfs: Arc<Hdfs>, path: &str, striping: Striping, groups: Vec<LocatedBlock>, range: Range<u64>) -> Self {
        let (path, later_groups) = (path.into(), groups.into());
        StripedReader { hdfs, path, striping, left: range, later_groups, group: Group::default(), permit: None }
    }

    fn begin_group(&mut self, located: LocatedBlock, avoided: &[Node]) {
        let shard = |index| {
            let mut copies = self.striping.copies_of(&located, index);
            copies.retain(|copy| !avoided.contains(&copy.nodes[0]));
            Shard { copies, open: None }
        };
        let shards = (0..self.striping.shards()).map(shard).collect();
        self.group = Group { located, shards, ..Group::default() };
    }

    /// The part of the current group that is still wanted, as offsets in that group.
    fn wanted(&mut self) -> Result<Range<u64>> {
        while self.group.located.offset + self.group.located.block.len <= self.left.start {
            let next = self.later_groups.pop_front().filter(|group| group.offset <= self.left.start);
            let next = next.ok_or_else(|| Error::new(ErrorKind::Changed, "it is shorter than it was"))?;
            // Rebuilding is quicker than waiting for a dead node.
            self.begin_group(next, &self.hdfs.datanodes.suspects());
        }
        let LocatedBlock { offset, block, .. } = &self.group.located;
        Ok(self.left.start - offset..block.len.min(self.left.end - offset))
    }

    /// Shards move and block tokens expire.
    async fn locate_again(&mut self) -> Result<()> {
        let group = &self.group.located;
        tracing::info!("asking again where {} is at offset {}: too few shards are left", self.path, group.offset);
        let fresh = self.hdfs.locate(&self.path, group.offset, 1).await?.blocks.into_iter().next();
        let fresh = fresh.filter(|fresh| fresh.block == group.block);
        self.begin_group(fresh.ok_or_else(|| Error::new(ErrorKind::Changed, "it changed while it was read"))?, &[]);
        Ok(())
    }

    /// Reads from the start of `wanted`, up to the end of its cell at most.
    async fn read(&mut self, wanted: &Range<u64>) -> Result<Bytes> {
        let (index, stripe) = (self.striping.shard_at(wanted.start), wanted.start / self.striping.stripe_size());
        let in_cell = wanted.start % self.striping.cell_size;
        let most = (self.striping.cell_size - in_cell).min(wanted.end - wanted.start);
        loop {
            if let Some((_, cells)) = self.group.rebuilt.as_ref().filter(|(number, _)| *number == stripe) {
                return Ok(cells[index].slice(in_cell as usize..(in_cell + most) as usize));
            }
            let is_lost = |&index: &usize| {
                self.group.shards[index].copies.is_empty() && !self.range_in_shard(wanted, index).is_empty()
            };
            if let Some(lost) = (0..self.striping.data_shards).find(is_lost) {
                self.group.rebuilt = Some((stripe, self.rebuild(wanted, lost).await?));
            } else if let Some(data) = self.read_shard(index, self.range_in_shard(wanted, index), most).await {
                return Ok(data);
            }
        }
    }

    /// Where a shard has its part of a range of the group.
    fn range_in_shard(&self, range: &Range<u64>, index: usize) -> Range<u64> {
        self.striping.shard_len(range.start, index)..self.striping.shard_len(range.end, index)
    }

    /// The data cells of the first stripe of `wanted`.
    async fn rebuild(&mut self, wanted: &Range<u64>, lost: usize) -> Result<Vec<Bytes>> {
        let stripe_size = self.striping.stripe_size();
        let end = wanted.end.next_multiple_of(stripe_size).min(self.group.located.block.len);
        let stripes = wanted.start - wanted.start % stripe_size..end;
        let mut known = Vec::new();
        for index in 0..self.striping.shards() {
            if self.striping.has_known_codec() && known.len() < self.striping.data_shards {
                known.extend(
                    self.read_cell(index, self.range_in_shard(&stripes, index)).await.map(|cell| (index, cell)),
                );
            }
        }
        if known.len() == self.striping.data_shards {
            return Ok(self.striping.rebuild(&known));
        }
        let cause = self.group.last_error.take().unwrap_or_else(|| missing_shard(&self.group.located, lost));
        Err(match self.striping.has_known_codec() {
            true => cause.during("too few of its shards can be read"),
            false => cause.during("a shard is unreadable, and only RS and XOR policies can be rebuilt"),
        })
    }

    /// The first cell of a range of a shard.
    async fn read_cell(&mut self, index: usize, range: Range<u64>) -> Option<Bytes> {
        let len = self.striping.cell_size.min(range.end - range.start);
        let mut cell = BytesMut::with_capacity(len as usize);
        while (cell.len() as u64) < len {
            let done = cell.len() as u64;
            cell.extend_from_slice(&self.read_shard(index, range.start + done..range.end, len - done).await?);
        }
        Some(cell.freeze())
    }

    /// Reads up to `most` bytes of `range`, and keeps the stream open for the rest. `None` if no copy is left.
    async fn read_shard(&mut self, index: usize, range: Range<u64>, most: u64) -> Option<Bytes> {
        let Shard { copies, open } = &mut self.group.shards[index];
        loop {
            let copy = copies.last()?;
            let read = async {
                let mut shard = match open.take().filter(|open| open.left == range) {
                    Some(shard) => shard,
                    None => OpenShard::new(&self.hdfs, copy, range.clone()).await?,
                };
                Ok((shard.take(&self.hdfs, most).await?, shard))
            };
            match read.await {
                Ok((data, shard)) => {
                    *open = Some(shard);
                    return Some(data);
                }
                Err(error) => {
                    let error = self.hdfs.datanodes.blame(&copy.nodes[0], error);
                    let (path, offset) = (&self.path, self.left.start);
                    tracing::warn!("reading shard {index} of {path} at offset {offset} failed, trying others: {error}");
                    self.group.last_error = Some(error);
                    copies.pop();
                }
            }
        }
    }
}

impl OpenShard {
    async fn new(hdfs: &Hdfs, copy: &LocatedBlock, range: Range<u64>) -> Result<Self> {
        let stream = Some(Stream::open(hdfs, copy, &copy.nodes[0], &range).await?);
        Ok(OpenShard { stream, left: range, received: Bytes::new() })
    }

    async fn take(&mut self, hdfs: &Hdfs, most: u64) -> Result<Bytes> {
        if let Some(mut stream) = self.stream.take_if(|_| self.received.is_empty()) {
            self.received = stream.next(&self.left).await?.data;
            if (self.received.len() as u64) < self.left.end - self.left.start {
                self.stream = Some(stream);
            } else if let Ok(connection) = stream.finish().await {
                hdfs.datanodes.keep(connection);
            }
        }
        let data = self.received.split_to(self.received.len().min(most as usize));
        self.left.start += data.len() as u64;
        Ok(data)
    }
}

#[async_trait]
impl Reader for StripedReader {
    async fn next(&mut self) -> Result<Option<Packet>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        if self.permit.is_none() && self.left.end - self.left.start > SMALL_STREAM_BYTES {
            self.permit = Some(self.hdfs.striped_reads.acquire().await);
        }
        let wanted = self.wanted()?;
        let data = match self.read(&wanted).await {
            Ok(data) => data,
            Err(_) => {
                self.locate_again().await?;
                self.read(&wanted).await?
            }
        };
        self.left.start += data.len() as u64;
        self.permit.iter().for_each(StreamPermit::note_progress);
        if self.left.is_empty() {
            (self.permit, self.group) = (None, Group::default());
        }
        Ok(Some(data.into()))
    }
}
