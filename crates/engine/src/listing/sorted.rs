//! Listings in order, which is how they are compared in bounded memory.

use std::io;
use std::iter::Peekable;
use std::path::Path;

use futures::TryStreamExt;
use hadoop_io::CopyListingFileStatus;
use hadoop_io::listing::{Record, Sorted, Sorter, sort};

use super::{Entry, Found, Listing, Walk, records};
use crate::model::{JobError, blocking, keys};

/// Listing and sorting take turns, in batches of this size.
const RECORDS_PER_TURN: usize = 4000;

pub struct SortedWalk {
    pub records: Sorted,
    /// The key of each directory that could not be listed, and why.
    pub unreadable: Vec<(String, String)>,
}

pub async fn sort_walk(
    walk: Walk,
    mut sorter: Sorter,
    mut describe: impl FnMut(Entry) -> Option<Record>,
) -> Result<SortedWalk, JobError> {
    let push = |mut sorter: Sorter, batch: Vec<Record>| {
        blocking(move || Ok(batch.iter().try_for_each(|record| sorter.push(record)).map(|()| sorter)?))
    };
    let (mut pages, mut batch, mut unreadable) = (Box::new(walk).pages(), Vec::new(), Vec::new());
    while let Some(page) = pages.try_next().await? {
        for found in page {
            match found {
                Found::Entry(entry) => batch.extend(describe(entry)),
                Found::Unreadable { is_excluded: true, .. } | Found::Vanished { .. } => {}
                Found::Unreadable { key, cause, .. } => unreadable.push((key, cause)),
            }
        }
        if batch.len() >= RECORDS_PER_TURN {
            sorter = push(sorter, std::mem::take(&mut batch)).await?;
        }
    }
    let sorter = push(sorter, batch).await?;
    Ok(SortedWalk { records: blocking(move || Ok(sorter.finish()?)).await?, unreadable })
}

/// The keys and kinds of a local listing, in tree order.
pub async fn sort_keys(listing: &Path, scratch: &Path) -> Result<SortedKeys, JobError> {
    let (keys, scratch) = (records(listing)?.map(|record| record.map(key_and_kind)), scratch.to_owned());
    let records = blocking(move || Ok(sort(keys, keys::tree_order, &scratch)?)).await?.peekable();
    Ok(SortedKeys { records, key: None, has_file: false, has_directory: false })
}

pub fn key_and_kind((key, status): Record) -> Record {
    (key, CopyListingFileStatus { is_directory: status.is_directory, ..Default::default() })
}

/// A sorted listing, which must be asked about keys in tree order.
pub struct SortedKeys {
    records: Peekable<Sorted>,
    key: Option<String>,
    has_file: bool,
    has_directory: bool,
}

impl SortedKeys {
    /// An object store may have a file and a directory under one key. Any entry implies the directories above it.
    pub fn has(&mut self, key: &str, is_directory: bool) -> io::Result<bool> {
        if self.key.as_deref() != Some(key) {
            (self.key, self.has_file, self.has_directory) = (Some(key.into()), false, false);
            let is_reached =
                |next: &io::Result<Record>| next.as_ref().map_or(true, |next| keys::tree_order(&next.0, key).is_le());
            while let Some((listed, status)) = self.records.next_if(is_reached).transpose()? {
                self.has_file |= listed == key && !status.is_directory;
                self.has_directory |= listed == key && status.is_directory;
            }
            self.has_directory |= matches!(self.records.peek(), Some(Ok((next, _))) if keys::is_at_or_below(next, key));
        }
        Ok(if is_directory { self.has_directory } else { self.has_file })
    }
}
