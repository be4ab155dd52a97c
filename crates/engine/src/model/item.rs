//! An entry of the listing, in the forms that it takes in a worker's tasks.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use store::{Host, Status, Upload, Uri};

use super::{CachedPair, FileResult, Output, Reason, Record, Role, StoredAttributes, keys};

/// An entry of the listing. The worker looks at its source afresh.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub key: String,
    pub source: Uri,
    pub len: u64,
    pub is_directory: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Box<Earlier>>,
    /// The directories whose `_SUCCESS` must be removed before this entry is written, and published again later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marked_directories: Vec<String>,
    /// For how many of the entry's ancestors the job knows whether the source has a `_SUCCESS`.
    #[serde(default)]
    pub known_levels: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<ListedMarker>,
    /// In a dry run: the job would have removed this `_SUCCESS` from the target before its turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_withdrawn: bool,
    #[serde(default, skip_serializing_if = "Role::is_unplanned")]
    pub role: Role,
}

/// How a `_SUCCESS` was listed, which tells whether it has been written anew since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedMarker {
    pub modified: i64,
    /// An object's ETag, since its time has only whole seconds.
    pub version: Option<String>,
}

/// What the job has done for a key before this task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Earlier {
    /// A destination of one of these lengths is the job's own copy.
    pub claimed_lens: Vec<u64>,
    /// Unfinished uploads, each with the tag of the source's version.
    pub uploads: Vec<(String, Upload)>,
    /// The merged file for this key, if it is published but not yet counted.
    pub output: Option<Output>,
    /// In a dry run of a snapshot job: the key of the target's entry that the moves would have brought here.
    pub unmoved_key: Option<String>,
    /// From `--state`.
    pub cached: Option<CachedPair>,
}

impl Item {
    pub(crate) fn new(key: String, source: Uri, len: u64, is_directory: bool) -> Self {
        Item {
            key,
            source,
            len,
            is_directory,
            earlier: None,
            marked_directories: Vec::new(),
            known_levels: 0,
            marker: None,
            is_withdrawn: false,
            role: Role::Unplanned,
        }
    }

    pub(crate) fn claimed_lens(&self) -> &[u64] {
        self.earlier.as_ref().map_or(&[], |earlier| &earlier.claimed_lens)
    }

    pub(crate) fn cached(&self) -> Option<&CachedPair> {
        self.earlier.as_ref()?.cached.as_ref()
    }

    /// Whether both sources lie in one directory, so that one call can look them up.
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

/// An entry's source and destination, as they are now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pair {
    pub item: Item,
    pub source: Status,
    /// Where the copy goes: the key's own path, or a staged replacement until the commit.
    pub destination: Uri,
    pub existing: Option<Status>,
    /// `existing` was written by this job.
    pub is_own_copy: bool,
    /// For a source in a bucket, the attributes that `--keep-attributes` has stored with it.
    pub stored: Option<StoredAttributes>,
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
    /// On an object store, the ranges are parts of this upload. Elsewhere each is a file until the join.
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
