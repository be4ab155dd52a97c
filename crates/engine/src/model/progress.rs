//! What a job tells those who follow it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, AddAssign, SubAssign};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{JobError, MirrorProgress, Throughput, WorkerId};

pub(crate) const MAX_NOTICES: usize = 100;
pub(crate) const SLOWEST_FILES: usize = 5;
/// In the share of work done, a file counts like this many bytes beside its own.
const BYTES_PER_FILE: f64 = (1 << 20) as f64;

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
    pub skipped: Amount,
    pub failed: Amount,
    pub deleted: Amount,
    pub directories: u64,
    /// Copies that the user asked not to verify.
    pub unverified: u64,
    /// Files that `-update` skipped by length and time, with no checksum to compare.
    pub skipped_by_time: u64,
    /// Other than `copied.bytes` only where a codec is involved.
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
    /// Sources in a bucket that have not stored all that `--keep-attributes` looks for.
    pub without_attributes: u64,
}

/// What a comparison found. It counts equal files as skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Differences {
    pub missing: u64,
    pub length: u64,
    pub content: u64,
    pub attributes: u64,
    pub extra: u64,
    /// The lengths of all those files.
    #[serde(default)]
    pub bytes: u64,
}

impl Differences {
    pub fn total(&self) -> u64 {
        self.missing + self.length + self.content + self.attributes + self.extra
    }
}

impl Counters {
    pub fn bytes_sent(&self) -> u64 {
        self.copied.bytes.saturating_sub(self.bytes_reused)
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Counters) {
        self.copied += other.copied;
        self.bytes_expected += other.bytes_expected;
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub phase: Phase,
    pub listed: Amount,
    pub listed_directories: u64,
    /// The paths that a filter has left out.
    pub excluded: u64,
    pub splits: u64,
    pub is_listing_complete: bool,
    /// Work that was done twice counts twice.
    pub done: Amount,
    pub counters: Counters,
    /// Containers beside the master's that the job has work for.
    pub wanted_workers: usize,
    /// Those that get no work just now.
    #[serde(skip)]
    pub barred_hosts: Vec<String>,
    /// The next containers shall be on hosts that have none.
    #[serde(skip)]
    pub wants_new_hosts: bool,
    /// The first warnings. A mirror keeps the latest instead.
    pub notices: Vec<String>,
    /// How many a mirror has dropped before those.
    pub dropped_notices: usize,
    /// All that has failed, in whichever step. `counters.failed` has only the sources that `-i` forgives.
    pub failed: Amount,
    /// The first of them.
    pub first_failures: Vec<Failure>,
    pub throughput: Throughput,
    pub workers: Vec<WorkerProgress>,
    /// The files that have been on their way the longest.
    pub slowest: Vec<FileInTransit>,
    /// What the job waits for most: just now, or once it has ended, over its whole time.
    pub limit: Option<Limit>,
    /// Something temporary could not be removed, and is left to the next job on the target.
    pub needs_cleanup: bool,
    /// What a job that has ended early keeps, hidden, of large files.
    pub kept_bytes: u64,
    pub mirror: Option<MirrorProgress>,
    /// By their keys, what a planner says of the directories that it has claimed.
    pub subtrees: BTreeMap<String, serde_json::Value>,
    /// The first of [`super::Finder::remark`].
    pub remark: Option<String>,
}

/// The serialised names are part of the format of `status.json`, as are those of [`Failure`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// It waits for its master, or takes over from an earlier one.
    #[default]
    Starting,
    /// What is listed is being copied meanwhile.
    Listing,
    Copying,
    Committing,
    Mirroring,
    /// It has failed or is killed, and cleans up.
    Stopping,
    Ended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub path: String,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerProgress {
    pub id: WorkerId,
    pub done: Amount,
    pub tasks: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileInTransit {
    pub source: String,
    pub len: u64,
    pub sent: u64,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Source,
    Target,
    Metadata,
    Bandwidth,
    Containers,
    Listing,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Limit::Source => "reading the source",
            Limit::Target => "writing the target",
            Limit::Metadata => "NameNode and other metadata calls",
            Limit::Bandwidth => "the bandwidth ceiling",
            Limit::Containers => "the wait for containers",
            Limit::Listing => "listing the source",
        })
    }
}

/// The microseconds that files have waited for each of the first four limits.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Waits([u64; 4]);

impl Waits {
    pub(crate) fn add(&mut self, limit: Limit, wait: Duration) {
        self.0[limit as usize] += wait.as_micros() as u64;
    }

    pub(crate) fn add_gain(&mut self, now: &Waits, before: &Waits) {
        (0..self.0.len()).for_each(|limit| self.0[limit] += now.0[limit].saturating_sub(before.0[limit]));
    }

    pub(crate) fn longest(&self) -> Option<Limit> {
        let waits = self.0.into_iter().zip([Limit::Source, Limit::Target, Limit::Metadata, Limit::Bandwidth]);
        waits.filter(|&(wait, _)| wait > 0).max_by_key(|&(wait, _)| wait).map(|(_, limit)| limit)
    }
}

impl Progress {
    /// From 0 to 1. It stays at 0 while the total is unknown.
    pub fn fraction(&self) -> f64 {
        let weight = |amount: Amount| amount.bytes as f64 + amount.files as f64 * BYTES_PER_FILE;
        if self.is_listing_complete { (weight(self.done) / weight(self.listed).max(1.0)).min(1.0) } else { 0.0 }
    }

    pub(crate) fn failure(&mut self, path: String, len: u64, cause: &str) {
        self.failed += Amount::file(len);
        if self.first_failures.len() < MAX_NOTICES {
            self.first_failures.push(Failure { path, cause: cause.into() });
        }
    }

    pub fn notice(&mut self, text: String) {
        tracing::warn!("{text}");
        if self.mirror.is_some() && self.notices.len() >= MAX_NOTICES {
            self.notices.remove(0);
            self.dropped_notices += 1;
        }
        match self.notices.len() {
            ..MAX_NOTICES => self.notices.push(text),
            MAX_NOTICES => self.notices.push("Further warnings are not shown; -log records every failed file".into()),
            _ => {}
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobResult {
    Succeeded,
    Failed(JobError),
    Killed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub result: JobResult,
    pub progress: Progress,
}
