//! What a master and its workers say to each other, in one process or over a socket.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use store::{Host, Status, Upload, Uri};

use super::{
    Amount, Attempt, CachedPair, CopySpec, Counters, Event, FileInTransit, FileResult, Output, Reason, Record, Role,
    Waits, keys,
};

pub type WorkerId = u64;
/// The worker inside the master's own process. It is given up only if it is stuck.
pub const OWN_WORKER: WorkerId = 0;
pub type TaskId = u64;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// The first message.
    Welcome(Box<Welcome>),
    Assign {
        id: TaskId,
        task: Task,
        /// A worker that is gone may have left it half done.
        is_redo: bool,
        /// It has tries left for other hosts. See [`FromWorker::GiveUp`].
        may_give_up: bool,
        /// Causes of failed reads that other hosts would meet too.
        common_faults: Vec<String>,
    },
    Share(Share),
    /// Answers a heartbeat. The lease runs from when that was sent.
    Renew {
        stamp: u64,
    },
    /// Answers the question with this number.
    Answer(u64, Vec<Item>),
    /// Gives up all tasks, cleanly. They are still reported.
    Abort,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub spec: CopySpec,
    pub attempt: Attempt,
    pub has_other_hosts: bool,
}

/// A worker's part of what the job may use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub bytes_per_second: Option<f64>,
    pub small_files: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker {
    Heartbeat(Box<Heartbeat>),
    Events(Vec<Event>),
    Ask(u64, Box<Question>),
    Finished {
        id: TaskId,
        report: Box<Report>,
    },
    /// This task has met a failure that may be its host's. The worker has stopped all tasks, and counts as lost.
    GiveUp {
        id: TaskId,
        cause: String,
        /// The cause without the file's name, if `-i` would forgive it.
        fault: Option<String>,
    },
    /// The worker is stuck, and a store does not answer it.
    CutOff {
        cause: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    /// The answer is empty, and comes once this and all earlier events are saved.
    Save(Box<Event>),
    /// The answer is this range of the listing.
    Items(Range<u64>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub stamp: u64,
    /// Grows as long as the worker is not stuck.
    pub steps: u64,
    pub done: Amount,
    pub is_throttled: bool,
    pub waits: Waits,
    pub slowest: Vec<FileInTransit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// `more` are the ranges of the listing with the further inputs of the last item's output.
    Split { items: Vec<Item>, more: Vec<Range<u64>> },
    /// A large file that a split has passed on.
    File(Box<Item>),
    /// Copies the range with this index.
    Range(Box<ChunkedFile>, usize),
    /// Joins the ranges, and publishes the file.
    Join(Box<ChunkedFile>),
}

impl Task {
    /// One of the files that it reads.
    pub(crate) fn source(&self) -> Option<&Uri> {
        match self {
            Task::Split { items, .. } => items.first().map(|item| &item.source),
            Task::File(item) => Some(&item.source),
            Task::Range(chunked, _) | Task::Join(chunked) => Some(&chunked.pair.item.source),
        }
    }
}

/// An entry of the listing. The worker looks at its source afresh.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub key: String,
    pub source: Uri,
    pub len: u64,
    pub is_directory: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Box<Earlier>>,
    /// The directories whose `_SUCCESS` has to go before it is written. The job publishes those again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marked_directories: Vec<String>,
    /// For so many of the directories above it, the job knows whether the source has a `_SUCCESS`.
    #[serde(default)]
    pub known_levels: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<ListedMarker>,
    #[serde(default, skip_serializing_if = "Role::is_unplanned")]
    pub role: Role,
}

/// How a `_SUCCESS` was listed, which tells whether it has been written anew since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedMarker {
    pub modified: i64,
    /// An object's time has only seconds.
    pub version: Option<String>,
}

/// What the job has done for a key before this task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Earlier {
    /// A destination of one of these lengths is the job's own copy.
    pub claimed_lens: Vec<u64>,
    /// Unfinished uploads, each with the tag of the source's version.
    pub uploads: Vec<(String, Upload)>,
    /// Published, but not yet counted.
    pub output: Option<Output>,
    /// In a dry run of a snapshot job: the key of the target's entry that the moves would have brought here.
    pub unmoved_key: Option<String>,
    /// From `--state`.
    pub cached: Option<CachedPair>,
}

impl Item {
    pub(crate) fn new(key: String, source: Uri, len: u64, is_directory: bool) -> Self {
        let (earlier, marked_directories, known_levels, marker, role) = Default::default();
        Item { key, source, len, is_directory, earlier, marked_directories, known_levels, marker, role }
    }

    pub(crate) fn claimed_lens(&self) -> &[u64] {
        self.earlier.as_ref().map_or(&[], |earlier| &earlier.claimed_lens)
    }

    pub(crate) fn cached(&self) -> Option<&CachedPair> {
        self.earlier.as_ref()?.cached.as_ref()
    }

    /// Whether one call can look at both sources.
    pub(crate) fn is_beside(&self, other: &Item) -> bool {
        self.source.is_on_same_store(&other.source)
            && keys::parent(&self.source.path) == keys::parent(&other.source.path)
    }

    pub(crate) fn record(&self, len: u64, result: FileResult, reason: Reason) -> Record {
        let record = Record::new(self.key.clone(), Some(self.source.clone()), len, result, reason);
        Record { is_directory: self.is_directory, ..record }
    }

    pub(crate) fn failure(&self, cause: &str) -> Record {
        Record::failure(self.key.clone(), self.source.clone(), self.len, Reason::Error, cause)
    }
}

/// An entry as both sides have it now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pair {
    pub item: Item,
    pub source: Status,
    /// The key's own place, or a staged replacement until the commit.
    pub destination: Uri,
    pub existing: Option<Status>,
    /// `existing` was written by this job.
    pub is_own_copy: bool,
    /// Those of a source in a bucket, once they are read.
    pub stored: Option<super::StoredAttributes>,
}

/// A file that has to be copied, with the hosts that hold most of it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Located {
    pub item: Item,
    pub blocks_on: Vec<Host>,
}

/// A file that is copied in ranges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChunkedFile {
    pub pair: Pair,
    pub reason: Reason,
    pub range_len: u64,
    /// Takes the place of parts on an object store.
    pub upload: Option<Upload>,
}

impl ChunkedFile {
    pub(crate) fn range_count(&self) -> usize {
        self.pair.source.len.div_ceil(self.range_len) as usize
    }

    pub(crate) fn range(&self, index: usize) -> Range<u64> {
        let start = index as u64 * self.range_len;
        start..self.pair.source.len.min(start + self.range_len)
    }
}

/// What came of a task. The master takes it once, or not at all.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Those of the listing that are now accounted for.
    pub entries: u64,
    pub counters: Counters,
    pub events: Vec<Event>,
    /// Records for `-log`.
    pub log: Vec<String>,
    /// The entries that are left out: they have failed under `-i` or in a mirror, or are postponed under `--live`.
    pub ignored: Vec<Record>,
    /// By their keys, for `--state`.
    pub proved: Vec<(String, CachedPair)>,
    /// The keys of the sources that a mirror has to look at again, since they are open.
    pub open: Vec<String>,
    /// Each with the hosts that hold most of each of its ranges.
    pub chunked: Vec<(ChunkedFile, Vec<Vec<Host>>)>,
    pub located: Vec<Located>,
    /// What ends the job.
    pub failure: Option<String>,
}
