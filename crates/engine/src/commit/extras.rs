//! Finds what the target has and the listing lacks, by merging the two in tree order.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter};
use std::iter::Peekable;
use std::path::PathBuf;

use hadoop_io::listing::{Record, Sorted, Writer, sort};

use super::guard::Guard;
use super::track::TargetListing;
use crate::coordinator::Setting;
use crate::listing::records;
use crate::{Attempt, JobError, keys};

pub struct Extras {
    /// A local SequenceFile in tree order.
    path: PathBuf,
    /// Directories in it that have to stay for what they hold.
    kept: HashSet<String>,
    pub files: u64,
    pub files_in_target: u64,
}

/// An extra entry that lies in no other.
pub struct Tree {
    pub key: String,
    pub is_directory: bool,
    /// Itself included.
    pub entries: usize,
}

/// A sorted listing, asked about keys in rising order.
struct Cursor {
    records: Peekable<Sorted>,
    key: Option<String>,
    has_file: bool,
    has_directory: bool,
}

impl Cursor {
    fn new(records: Sorted) -> Self {
        Cursor { records: records.peekable(), key: None, has_file: false, has_directory: false }
    }

    /// An object store may have both kinds under one key. A directory needs no record if something is below it.
    fn has(&mut self, key: &str, is_directory: bool) -> io::Result<bool> {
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

impl Extras {
    /// `replaced` holds the keys that an entry of the other kind waits for. Nothing at or below them may have to stay.
    pub fn find(
        setting: &Setting,
        target: &TargetListing,
        guard: &Guard,
        replaced: &HashSet<String>,
    ) -> Result<Self, JobError> {
        let sorted = |path: &PathBuf| sort(records(path)?, keys::tree_order, &setting.scratch);
        let mut listed = Cursor::new(sorted(&setting.listing_path())?);
        let mut left_out = Cursor::new(sorted(&setting.left_out_path())?);
        let own_temporary = format!("/{}", Attempt::job_prefix(&setting.attempt.job_id));
        let mut extras =
            Extras { path: setting.scratch.join("extras.seq"), kept: HashSet::new(), files: 0, files_in_target: 0 };
        let mut writer = Writer::new(BufWriter::new(File::create(&extras.path)?))?;
        let mut keep = |key: &str, lowest: Option<&str>| match keys::ancestry(key).find(|key| replaced.contains(*key)) {
            Some(old) => {
                let (old, kept) = (setting.spec.target.join(old), setting.spec.target.join(key));
                Err(JobError::failed(format!("cannot replace {old}, since -delete must leave {kept} alone")))
            }
            None => {
                extras.kept.extend(lowest.into_iter().flat_map(keys::ancestry).map(str::to_owned));
                Ok(())
            }
        };
        target.unreadable.iter().try_for_each(|(key, _)| keep(key, Some(key)))?;
        let mut unselected: Option<String> = None;
        for record in sorted(&target.path)? {
            let (key, status) = record?;
            if key.contains(&own_temporary) {
                continue;
            }
            extras.files_in_target += u64::from(!status.is_directory);
            if key.is_empty() || listed.has(&key, status.is_directory)? {
                continue;
            }
            if left_out.has(&key, false)? {
                unselected = Some(key.clone());
            }
            if unselected.as_ref().is_some_and(|top| keys::is_at_or_below(&key, top))
                || guard.spares(&key)?
                || !status.is_directory && guard.leaves_out(&key, status.length, status.modification_time)?
            {
                keep(&key, keys::parent(&key))?;
            } else {
                extras.files += u64::from(!status.is_directory);
                writer.append(&key, &status)?;
            }
        }
        writer.flush()?;
        Ok(extras)
    }

    pub fn entries(&self) -> io::Result<impl Iterator<Item = io::Result<Record>>> {
        let stays = |record: &Record| record.1.is_directory && self.kept.contains(&record.0);
        Ok(records(&self.path)?.filter(move |record| !record.as_ref().is_ok_and(stays)))
    }

    /// In the order of [`Extras::entries`].
    pub fn trees(&self) -> io::Result<impl Iterator<Item = io::Result<Tree>>> {
        let mut entries = self.entries()?.peekable();
        Ok(std::iter::from_fn(move || {
            Some(entries.next()?.map(|(key, status)| {
                let is_inside = |next: &io::Result<Record>| {
                    status.is_directory
                        && matches!(next, Ok((next, _)) if *next != key && keys::is_at_or_below(next, &key))
                };
                let entries = 1 + std::iter::from_fn(|| entries.next_if(is_inside)).count();
                Tree { key, is_directory: status.is_directory, entries }
            }))
        }))
    }
}
