//! What a job counts.

use std::mem::take;
use std::ops::{Add, AddAssign, SubAssign};

use serde::{Deserialize, Serialize};

use super::{CopySpec, Mode, Placement, Publication};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub files: u64,
    pub bytes: u64,
}

impl Amount {
    pub fn file(bytes: u64) -> Self {
        Amount { files: 1, bytes }
    }
}

impl Add for Amount {
    type Output = Amount;

    fn add(self, other: Amount) -> Amount {
        Amount { files: self.files + other.files, bytes: self.bytes + other.bytes }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        *self = *self + other;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Amount) {
        *self = Amount { files: self.files - other.files, bytes: self.bytes - other.bytes };
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    /// Of an append, only the new bytes count.
    pub copied: Amount,
    /// The whole length of each file that was copied or appended to.
    pub bytes_expected: u64,
    /// The part of `copied` that gets its name only at the commit.
    pub provisional: Amount,
    pub skipped: Amount,
    pub failed: Amount,
    pub deleted: Amount,
    pub directories: u64,
    /// Copies that the user asked not to verify.
    pub unverified: u64,
    /// Files that `-update` skipped by length and time, with no checksum to compare.
    pub skipped_by_time: u64,
    /// Differs from `copied.bytes` only if a codec is involved.
    pub bytes_written: u64,
    pub differences: Differences,
    /// The part of `copied.bytes` that an earlier attempt had sent.
    pub bytes_reused: u64,
    /// Files and directories that were gone when their turn came.
    pub vanished: u64,
    /// Sources that are still being written.
    pub open: u64,
    /// Files and directories that were moved within the target.
    pub renamed: u64,
    /// Sources in a bucket that lack some of the attributes which `--keep-attributes` is to restore.
    pub without_attributes: u64,
}

impl Counters {
    pub fn bytes_sent(&self) -> u64 {
        self.copied.bytes.saturating_sub(self.bytes_reused)
    }

    /// For a job that has not succeeded: takes out and returns the files that are not known to have their names.
    pub fn take_uncommitted(&mut self, spec: &CopySpec, publication: Publication) -> Amount {
        // Each round of a mirror has a commit of its own.
        if spec.mode != Mode::Copy || spec.is_mirror || publication == Publication::Done {
            return Amount::default();
        }
        let provisional = take(&mut self.provisional);
        if spec.options.placement == Placement::Atomic {
            return take(&mut self.copied) + take(&mut self.skipped);
        }
        self.copied -= provisional;
        provisional
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Counters) {
        self.copied += other.copied;
        self.bytes_expected += other.bytes_expected;
        self.provisional += other.provisional;
        self.skipped += other.skipped;
        self.failed += other.failed;
        self.deleted += other.deleted;
        self.directories += other.directories;
        self.unverified += other.unverified;
        self.skipped_by_time += other.skipped_by_time;
        self.bytes_written += other.bytes_written;
        self.bytes_reused += other.bytes_reused;
        self.vanished += other.vanished;
        self.open += other.open;
        self.renamed += other.renamed;
        self.without_attributes += other.without_attributes;
        let (ours, theirs) = (&mut self.differences, other.differences);
        ours.missing += theirs.missing;
        ours.length += theirs.length;
        ours.content += theirs.content;
        ours.attributes += theirs.attributes;
        ours.extra += theirs.extra;
        ours.bytes += theirs.bytes;
    }
}

/// What a check has found. Equal files are counted in [`Counters::skipped`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Differences {
    pub missing: u64,
    pub length: u64,
    pub content: u64,
    pub attributes: u64,
    pub extra: u64,
    /// The total length of the files that differ.
    #[serde(default)]
    pub bytes: u64,
}

impl Differences {
    pub fn total(&self) -> u64 {
        self.missing + self.length + self.content + self.attributes + self.extra
    }
}
