//! One side's entries in tree order, in a local file. Unlike a listing's records, they have each file's identity.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use futures::TryStreamExt;
use hadoop_io::listing::{Record, Sorter};
use prost::Message;
use store::{Status, StoragePolicy};

use crate::listing::{Entry, Found, Listing, Walk, record_of};
use crate::model::keys::{self, TreeKey, TreeMap};
use crate::model::{JobError, blocking};

/// Sorting takes turns with listing, in batches of this size.
const ENTRIES_PER_TURN: usize = 4000;

/// An entry, with all of its status that a survey reads.
#[derive(Message)]
struct Seen {
    #[prost(string, tag = 1)]
    key: String,
    /// Empty on the target's side.
    #[prost(string, tag = 2)]
    source: String,
    #[prost(bool, tag = 3)]
    is_directory: bool,
    #[prost(uint64, tag = 4)]
    len: u64,
    #[prost(uint32, tag = 5)]
    replication: u32,
    #[prost(uint64, tag = 6)]
    block_size: u64,
    #[prost(int64, tag = 7)]
    modified: i64,
    #[prost(int64, tag = 8)]
    accessed: i64,
    #[prost(uint32, tag = 9)]
    mode: u32,
    #[prost(string, tag = 10)]
    owner: String,
    #[prost(string, tag = 11)]
    group: String,
    #[prost(uint64, tag = 12)]
    id: u64,
    #[prost(bool, tag = 13)]
    has_acl: bool,
    #[prost(string, optional, tag = 14)]
    erasure_policy: Option<String>,
    #[prost(uint32, tag = 15)]
    storage_policy: u32,
    #[prost(string, optional, tag = 16)]
    version: Option<String>,
    #[prost(int64, tag = 17)]
    changed: i64,
    #[prost(bool, tag = 18)]
    is_open: bool,
}

impl Seen {
    fn new(key: String, source: String, status: Status) -> Self {
        let Status { is_directory, len, block_size, modified, accessed, id, has_acl, changed, is_open, .. } = status;
        Seen {
            key,
            source,
            is_directory,
            len,
            replication: status.replication.into(),
            block_size,
            modified,
            accessed,
            mode: status.mode.into(),
            owner: status.owner,
            group: status.group,
            id,
            has_acl,
            erasure_policy: status.erasure_policy,
            storage_policy: status.storage_policy.id().into(),
            version: status.version,
            changed,
            is_open,
        }
    }

    fn into_listed(self) -> Listed {
        let Seen { is_directory, len, block_size, modified, accessed, id, has_acl, changed, is_open, .. } = self;
        let status = Status {
            is_directory,
            len,
            replication: self.replication as u16,
            block_size,
            modified,
            accessed,
            mode: self.mode as u16,
            owner: self.owner,
            group: self.group,
            id,
            has_acl,
            erasure_policy: self.erasure_policy,
            storage_policy: StoragePolicy::from_id(self.storage_policy as u8),
            version: self.version,
            changed,
            is_open,
            ..Status::default()
        };
        Listed { key: self.key, source: self.source, status }
    }
}

/// An [`Entry`] whose source is still text.
pub struct Listed {
    pub key: String,
    pub source: String,
    pub status: Status,
}

impl Listed {
    pub fn into_record(self) -> Record {
        (self.key, record_of(self.source, self.status))
    }
}

pub type Entries = Box<dyn Iterator<Item = io::Result<Listed>> + Send>;

pub struct Side {
    file: File,
    /// The directories that could not be listed.
    pub troubles: Vec<Found>,
    pub excluded: u64,
}

impl Side {
    /// Sorts the `known` entries and those of the walk into a local file.
    pub async fn list(known: Vec<Found>, walk: Walk, is_source: bool, scratch: &Path) -> Result<Self, JobError> {
        let push = move |mut sorter: Sorter, batch: Vec<Entry>| {
            for Entry { key, source, status } in batch {
                let seen = Seen::new(key, if is_source { source.to_string() } else { String::new() }, status);
                sorter.push_with(&seen.key, |value| Ok(seen.encode(value)?))?;
            }
            Ok::<_, JobError>(sorter)
        };
        let (mut sorter, mut batch, mut troubles) = (Sorter::new(keys::tree_order, scratch), Vec::new(), Vec::new());
        let (excluded, mut pages, mut page) = (walk.excluded(), Box::new(walk).pages(), Some(known));
        while let Some(found) = page {
            for found in found {
                match found {
                    Found::Entry(entry) => batch.push(entry),
                    trouble => troubles.push(trouble),
                }
            }
            if batch.len() >= ENTRIES_PER_TURN {
                let full = std::mem::take(&mut batch);
                sorter = blocking(move || push(sorter, full)).await?;
            }
            page = pages.try_next().await?;
        }
        let file = tempfile::tempfile_in(scratch)?;
        let write = move || {
            let (mut sorted, mut output) = (push(sorter, batch)?.finish()?, BufWriter::with_capacity(64 << 10, &file));
            let mut copy = |value: &[u8]| {
                output.write_all(&(value.len() as u32).to_le_bytes()).and_then(|()| output.write_all(value))
            };
            while sorted.next_with(&mut copy).transpose()?.is_some() {}
            output.flush()?;
            drop(output);
            Ok(file)
        };
        Ok(Side { file: blocking(write).await?, troubles, excluded: excluded.load(Relaxed) })
    }

    /// Only one reader may be in use at a time.
    pub fn read(&self) -> io::Result<Entries> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        let (mut input, mut bytes) = (BufReader::with_capacity(64 << 10, file), Vec::new());
        let mut next = move || {
            if input.fill_buf()?.is_empty() {
                return Ok(None);
            }
            let mut len = [0; 4];
            input.read_exact(&mut len)?;
            bytes.resize(u32::from_le_bytes(len) as usize, 0);
            input.read_exact(&mut bytes)?;
            Ok(Some(Seen::decode(&bytes[..])?.into_listed()))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// The keys below which entries may be missing.
    pub fn unknown_keys(&self) -> TreeMap<()> {
        let key = |found: &Found| match found {
            Found::Entry(Entry { key, .. }) | Found::Unreadable { key, .. } | Found::Vanished { key, .. } => {
                key.clone()
            }
        };
        self.troubles.iter().map(|found| (TreeKey(key(found)), ())).collect()
    }
}
