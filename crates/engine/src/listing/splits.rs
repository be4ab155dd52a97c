//! The listing on local disk, cut into splits as it grows. Only the splits' bounds stay in memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use hadoop_io::CopyListingFileStatus;
use hadoop_io::listing::{Record, decode_range};
use tokio::time::Instant;

use super::{Entry, ListingWriter, create};
use crate::model::{Amount, Item, JobError, Tuning};

const MAX_SPLIT_BYTES: u64 = 128 << 20;
const MAX_SPLIT_SPAN: u64 = 1 << 20;
/// A slow listing must not keep the workers waiting for a full split.
pub const MAX_SPLIT_AGE: Duration = Duration::from_millis(250);

/// A run of records in the listing.
#[derive(Clone, Debug, Default)]
pub struct Split {
    /// Byte ranges of the listing. There are several only if a merged file has too many inputs to hold at once.
    pub spans: Vec<Range<u64>>,
    pub amount: Amount,
    pub directories: u64,
    pub has_large_file: bool,
    /// Whether it has a small file or a directory.
    pub has_small_entry: bool,
}

pub fn read_items(listing: &Path, span: &Range<u64>) -> Result<Vec<Item>, JobError> {
    let mut bytes = vec![0; (span.end - span.start) as usize];
    File::open(listing)?.read_exact_at(&mut bytes, span.start)?;
    decode_range(&bytes)?.into_iter().map(|record| Ok(Entry::from_record(record)?.into())).collect()
}

pub struct SplitWriter {
    writer: ListingWriter,
    tuning: Tuning,
    open: Option<(Instant, Split)>,
    entries_in_span: u64,
    closed: Vec<Split>,
    /// The inputs of one output share their key, and so their split.
    last_key: String,
}

impl SplitWriter {
    pub fn create(path: &Path, tuning: Tuning) -> io::Result<Self> {
        Ok(SplitWriter {
            writer: create(path)?,
            tuning,
            open: None,
            entries_in_span: 0,
            closed: Vec::new(),
            last_key: String::new(),
        })
    }

    /// Unless `is_work`, a file is in the listing but does not count towards its split.
    pub fn add(&mut self, entry: Entry, is_work: bool) -> io::Result<()> {
        let (is_directory, len, start) = (entry.status.is_directory, entry.status.len, self.writer.position());
        let has_full_span = self.open.as_ref().and_then(|(_, split)| split.spans.last()).is_some_and(|span| {
            self.entries_in_span >= self.tuning.split_entries || span.end - span.start > MAX_SPLIT_SPAN
        });
        if entry.key != self.last_key || is_directory {
            let is_full =
                |split: &Split| has_full_span || split.spans.len() > 1 || split.amount.bytes + len > MAX_SPLIT_BYTES;
            self.closed.extend(self.open.take_if(|(_, split)| is_full(split)).map(|(_, split)| split));
        }
        let (key, record) = entry.into_record();
        self.writer.append(&key, &record)?;
        self.last_key = key;
        let (_, split) = self.open.get_or_insert_with(|| (Instant::now(), Split::default()));
        let start = match split.spans.pop_if(|_| !has_full_span) {
            Some(span) => span.start,
            None => {
                self.entries_in_span = 0;
                start
            }
        };
        split.spans.push(start..self.writer.position());
        self.entries_in_span += 1;
        if is_directory {
            split.directories += 1;
            split.has_small_entry = true;
        } else if is_work {
            split.amount += Amount::file(len);
            split.has_large_file |= len >= self.tuning.large_from_bytes;
            split.has_small_entry |= len < self.tuning.large_from_bytes;
        }
        Ok(())
    }

    /// Ends the listing with entries that belong to no split. All splits must have been taken.
    pub fn finish(mut self, rest: impl Iterator<Item = io::Result<Record>>) -> io::Result<()> {
        for record in rest {
            let (key, status) = record?;
            self.writer.append(&key, &CopyListingFileStatus { xattrs: None, ..status })?;
        }
        self.writer.flush()
    }

    /// The splits that can now be read from the file. At the end of the listing, that is all of them.
    pub fn take_splits(&mut self, is_end: bool) -> io::Result<Vec<Split>> {
        let last = self.open.take_if(|(since, _)| is_end || since.elapsed() > MAX_SPLIT_AGE);
        self.closed.extend(last.map(|(_, split)| split));
        if is_end || !self.closed.is_empty() {
            self.writer.flush()?;
        }
        self.closed.retain(|split| split.amount.files + split.directories > 0);
        Ok(std::mem::take(&mut self.closed))
    }
}
