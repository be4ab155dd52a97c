//! What a master and its workers say to each other, in one process or over a socket.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use store::{Host, Uri};

use super::{
    Amount, Attempt, CachedPair, ChunkedFile, CopySpec, Counters, Event, FileInTransit, Item, Located, Record, Waits,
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
        /// A lost worker may have done a part of the task.
        is_redo: bool,
        /// The task has tries left for other hosts. See [`FromWorker::GiveUp`].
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
    /// Stop all tasks and clean up. Each is still reported as finished.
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
    /// One of the files that the task reads.
    pub(crate) fn source(&self) -> Option<&Uri> {
        match self {
            Task::Split { items, .. } => items.first().map(|item| &item.source),
            Task::File(item) => Some(&item.source),
            Task::Range(chunked, _) | Task::Join(chunked) => Some(&chunked.pair.item.source),
        }
    }
}

/// The result of a task. The master counts it at most once.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// How many entries of the listing the task has accounted for.
    pub entries: u64,
    pub counters: Counters,
    pub events: Vec<Event>,
    /// Records for `-log`.
    pub log: Vec<String>,
    /// The entries that are left out: they have failed under `-i` or in a mirror, or are postponed under `--live`.
    pub ignored: Vec<Record>,
    /// The pairs that were proved equal, by their keys, for `--state`.
    pub proved: Vec<(String, CachedPair)>,
    /// The keys of the sources that a mirror has to look at again, since they are open.
    pub open: Vec<String>,
    /// The files that are to be copied in ranges, with the best hosts for each range.
    pub chunked: Vec<(ChunkedFile, Vec<Vec<Host>>)>,
    pub located: Vec<Located>,
    /// The error that ends the job.
    pub failure: Option<String>,
}
