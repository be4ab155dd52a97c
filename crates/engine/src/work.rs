//! What a coordinator and its workers say to each other, in one process or over a socket.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use store::{Status, Upload, Uri};

use crate::{Amount, Counters, Fate, FileInTransit, Reason, Record, Waits, keys};

pub type WorkerId = u64;
pub type TaskId = u64;

/// A file of this size or more takes a stream of its own. Smaller ones go many at a time.
pub(crate) const LARGE_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// `is_redo` warns that a worker which is gone may have left the task half done.
    Assign {
        id: TaskId,
        task: Task,
        is_redo: bool,
    },
    Share(Share),
    /// Answers a heartbeat. The lease runs from when that was sent.
    Renew {
        stamp: u64,
    },
    /// Gives up all tasks, cleanly. They are still reported.
    Abort,
}

/// A worker's part of what the job may use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub bytes_per_second: Option<f64>,
    pub small_files: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pulse {
    pub stamp: u64,
    /// Grows as long as the worker is not stuck.
    pub steps: u64,
    pub done: Amount,
    pub is_throttled: bool,
    /// A temporary file could not be removed.
    pub has_litter: bool,
    pub waits: Waits,
    pub slowest: Vec<FileInTransit>,
    /// Since the last pulse.
    pub uploads: Vec<UploadNote>,
}

/// An upload has begun or ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UploadNote {
    pub uri: Uri,
    pub id: String,
    pub is_open: bool,
    /// It is a divided file's, and so outlives the worker that began it.
    pub is_shared: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker {
    Heartbeat(Box<Pulse>),
    Finished { id: TaskId, report: Box<Report> },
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
    pub is_directory: bool,
}

impl Item {
    /// Whether one call can look at both sources.
    pub(crate) fn is_beside(&self, other: &Item) -> bool {
        self.source.is_on_same_store(&other.source)
            && keys::parent(&self.source.path) == keys::parent(&other.source.path)
    }

    pub(crate) fn failure(&self, reason: Reason, cause: &str) -> Record {
        let record = Record::new(self.key.clone(), Some(self.source.clone()), self.len, Fate::Failed, reason);
        Record { detail: Some(cause.into()), ..record }
    }
}

/// A file that is to be copied, and what stands in its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileCopy {
    pub item: Item,
    pub status: Status,
    pub destination: Uri,
    pub existing: Option<Status>,
    pub reason: Reason,
}

impl FileCopy {
    pub(crate) fn record(&self, fate: Fate, reason: Reason) -> Record {
        let Item { key, source, is_directory, .. } = self.item.clone();
        Record { is_directory, ..Record::new(key, Some(source), self.status.len, fate, reason) }
    }
}

/// A file that is copied in ranges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Divided {
    pub file: FileCopy,
    pub range_len: u64,
    /// Makes the names of its parts unique.
    pub tag: String,
    /// Takes the place of parts on an object store.
    pub upload: Option<Upload>,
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
    /// Those of the listing that are now accounted for.
    pub entries: u64,
    pub counters: Counters,
    pub records: Vec<Record>,
    /// Records for `-log`.
    pub log: Vec<String>,
    /// The sources that could not be read, under `-i`.
    pub ignored: Vec<Record>,
    pub divided: Vec<Divided>,
    /// Destinations where a file and a directory have to change places at commit.
    pub clashes: Vec<Uri>,
    /// What ends the job.
    pub failure: Option<String>,
}
