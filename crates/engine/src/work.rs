//! What a coordinator and its workers say to each other, in one process or over a socket.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use store::{Status, Uri};

use crate::{Amount, Counters};

pub type WorkerId = u64;
pub type TaskId = u64;

/// A file of this size or more takes a stream of its own. Smaller ones go many at a time.
pub(crate) const LARGE_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// `is_redo` warns that a worker which is gone may have left the task half done.
    Assign { id: TaskId, task: Task, is_redo: bool },
    /// The worker's share of the job's ceiling, in bytes per second.
    Bandwidth(f64),
    /// Answers a heartbeat. The lease runs from when that was sent.
    Renew { stamp: u64 },
    /// Gives up all tasks, cleanly. They are still reported.
    Abort,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker {
    /// `steps` grows as long as the worker is not stuck.
    Heartbeat {
        stamp: u64,
        steps: u64,
        done: Amount,
        is_throttled: bool,
    },
    Finished {
        id: TaskId,
        report: Box<Report>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    Split(Vec<Item>),
    /// Copies one range of a divided file into the part with this index.
    Range(Box<Divided>, usize),
    /// Joins a divided file's parts, and publishes it.
    Join(Box<Divided>),
}

/// An entry of the listing. The worker looks at its source afresh.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub key: String,
    pub source: Uri,
    pub len: u64,
}

/// A file that is to be copied, and what stands in its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileCopy {
    pub item: Item,
    pub status: Status,
    pub destination: Uri,
    pub existing: Option<Status>,
}

/// A file that is copied in ranges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Divided {
    pub file: FileCopy,
    pub range_len: u64,
    /// Makes the names of its parts unique.
    pub tag: String,
}

impl Divided {
    pub(crate) fn part_count(&self) -> usize {
        self.file.status.len.div_ceil(self.range_len) as usize
    }

    pub(crate) fn range(&self, index: usize) -> Range<u64> {
        let start = index as u64 * self.range_len;
        start..self.file.status.len.min(start + self.range_len)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub counters: Counters,
    /// Records for `-log`.
    pub log: Vec<String>,
    pub ignored: Vec<IgnoredFailure>,
    pub divided: Vec<Divided>,
    /// Destinations where a file and a directory have to change places at commit.
    pub clashes: Vec<Uri>,
    /// What ends the job.
    pub failure: Option<String>,
}

/// A source that could not be read, under `-i`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IgnoredFailure {
    pub item: Item,
    pub cause: String,
}
