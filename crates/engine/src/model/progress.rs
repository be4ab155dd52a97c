//! What a job tells those who follow it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Amount, Counters, JobError, MirrorProgress, Throughput, WorkerId};

pub(crate) const MAX_NOTICES: usize = 100;
pub(crate) const SLOWEST_FILES: usize = 5;
/// In the fraction of work done, each file weighs this many bytes on top of its length.
const BYTES_PER_FILE: f64 = (1 << 20) as f64;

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
    #[serde(skip_serializing_if = "Publication::is_pending")]
    pub publication: Publication,
    /// How many containers the job has work for, besides the master's.
    pub wanted_workers: usize,
    /// The hosts that get no work just now.
    #[serde(skip)]
    pub barred_hosts: Vec<String>,
    /// The next containers should go to hosts that have none yet.
    #[serde(skip)]
    pub wants_new_hosts: bool,
    /// The first warnings. A mirror keeps the latest instead.
    pub notices: Vec<String>,
    /// How many older notices a mirror has dropped.
    pub dropped_notices: usize,
    /// All that has failed, in whichever step. `counters.failed` has only the sources that `-i` forgives.
    pub failed: Amount,
    /// The first of those failures.
    pub first_failures: Vec<Failure>,
    pub throughput: Throughput,
    pub workers: Vec<WorkerProgress>,
    /// The files that have been in transit the longest.
    pub slowest: Vec<FileInTransit>,
    /// What the job waits for most: just now, or once it has ended, over its whole time.
    pub limit: Option<Limit>,
    /// Something temporary could not be removed, and is left to the next job on the target.
    pub needs_cleanup: bool,
    /// What a job that has ended early keeps, hidden, of large files.
    pub kept_bytes: u64,
    pub mirror: Option<MirrorProgress>,
    /// The planner's result for each directory that it has claimed, by key.
    pub subtrees: BTreeMap<String, serde_json::Value>,
    /// The first [`super::Finder::remark`] of the listing.
    pub remark: Option<String>,
}

/// The serialised names are part of the format of `status.json`, as are those of [`Failure`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// The job waits for its master, or the master takes over from an earlier one.
    #[default]
    Starting,
    /// Files that are listed are already being copied.
    Listing,
    Copying,
    Committing,
    Mirroring,
    /// The job has failed or was killed, and cleans up.
    Stopping,
    Ended,
}

/// How far the commit has got with the renames that give provisional copies their names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Publication {
    #[default]
    Pending,
    /// Any of the renames may have been made.
    Begun,
    Done,
}

impl Publication {
    fn is_pending(&self) -> bool {
        *self == Publication::Pending
    }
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

/// What a job can be waiting for.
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
    /// The fraction of the work that is done, from 0 to 1. It stays at 0 until the listing is complete.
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
