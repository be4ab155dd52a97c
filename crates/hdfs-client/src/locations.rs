//! Block locations. Those that come with a listing spare the NameNode a call for each file that is compared.

use std::ops::Range;
use std::time::{Duration, Instant};

use store::{Hint, Host, Result, Status};

use crate::Hdfs;
use crate::proto::{FileStatus, Listing, LocatedBlock, LocatedBlocks, Node};

/// After this long the NameNode is asked again, since the file may have changed.
const MAX_AGE: Duration = Duration::from_secs(10);
/// For a file of more blocks, one more NameNode call makes no difference.
const MAX_BLOCKS: usize = 4;

struct ListedBlocks {
    at: Instant,
    located: LocatedBlocks,
}

impl Hdfs {
    /// [`Hdfs::list`] with locations, unless they would be useless: a listing never brings block tokens.
    pub async fn list_to_read(&self, path: &str, after: &[u8]) -> Result<Listing> {
        let lacks_tokens = self.has_block_tokens.get() != Some(&true) && self.delegation_token().await.is_none();
        self.list_page(path, after, self.settings.lists_locations && lacks_tokens).await
    }

    /// A listed file's status, with its locations as a hint.
    pub fn describe(&self, mut file: FileStatus) -> Status {
        let located = file.locations.take();
        let mut status = Status::from(file);
        let is_plain = !status.is_encrypted && status.erasure_policy.is_none() && self.may_surely_read(&status);
        if let Some(located) = located
            && is_plain
            && !located.under_construction
            && located.blocks.len() <= MAX_BLOCKS
        {
            status.hint = Hint::new(ListedBlocks { at: Instant::now(), located });
        }
        status
    }

    /// What the listing that gave `status` said of the file's blocks, if that may stand for [`Hdfs::locate`].
    pub fn listed_blocks(&self, status: &Status) -> Option<LocatedBlocks> {
        let listed = status.hint.get::<ListedBlocks>().filter(|listed| listed.at.elapsed() < MAX_AGE)?;
        (self.has_block_tokens.get() == Some(&false)).then(|| listed.located.clone())
    }

    /// See [`store::Store::block_hosts`]. No host holds all of an erasure-coded block.
    pub async fn block_hosts(&self, path: &str, len: u64) -> Result<Vec<(Range<u64>, Vec<Host>)>> {
        let located = self.locate(path, 0, len).await?;
        let host = |node: Node| Host { name: node.id.host, rack: node.rack.unwrap_or_default() };
        let describe = |LocatedBlock { offset, block, nodes, .. }| {
            (offset..offset + block.len, nodes.into_iter().map(host).collect())
        };
        Ok(located.blocks.into_iter().filter(|_| located.erasure_policy.is_none()).map(describe).collect())
    }

    /// Whether the mode alone lets the user read. Without tokens a DataNode serves anyone, so we must be sure.
    fn may_surely_read(&self, status: &Status) -> bool {
        let needed = if status.owner == self.login.user { 0o400 } else { 0o044 };
        !status.has_acl && status.mode & needed == needed
    }
}
