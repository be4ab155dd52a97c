//! What became of one entry. Counters, reports, dry runs and restarts are all read from these.

use serde::{Deserialize, Serialize};
use store::{Status, Uri};

use super::{Amount, Counters};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub key: String,
    /// `None` for what only the target has.
    pub source: Option<Uri>,
    pub is_directory: bool,
    pub len: u64,
    pub result: FileResult,
    pub reason: Reason,
    pub proof: Option<Proof>,
    /// Less than `len` after an append.
    pub bytes_read: u64,
    /// The cause of a failure, or the attribute that differs.
    pub detail: Option<String>,
    /// The copy gets its name only at commit, and is lost if the job ends before that.
    pub is_provisional: bool,
    /// The version of the source that has a proved copy. Present if the source may be deleted or merged again.
    pub version: Option<Version>,
    /// For an input of a merged file, that file's id. The record holds only if the merged file is published.
    pub output: Option<u64>,
    /// For an input of a merged file, the input's CRC, since there is no copy to compare it with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crc32c: Option<u32>,
    /// The source is still being written, and the target has as much of it as `len` says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_open: bool,
}

/// The fields of a status that change with a file's content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub(crate) id: u64,
    pub(crate) len: u64,
    pub(crate) modified: Option<i64>,
    token: Option<String>,
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Version {
    pub fn of(status: &Status) -> Self {
        Version { id: status.id, len: status.len, modified: Some(status.modified), token: status.version.clone() }
    }

    /// A token makes the time irrelevant, since an object store's listing and its HEAD may round it differently.
    fn identity(&self) -> (u64, u64, Option<i64>, Option<&str>) {
        (self.id, self.len, self.modified.filter(|_| self.token.is_none()), self.token.as_deref())
    }

    pub(crate) fn text(&self) -> String {
        let (id, len, modified, token) = self.identity();
        format!("{id} {len} {} {}", modified.unwrap_or_default(), token.unwrap_or_default())
    }
}

/// What happened to an entry or, in a dry run, what would have happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileResult {
    Copied,
    Skipped,
    Deleted,
    /// Moved within the target. The record's `source` is the old place.
    Renamed,
    Differs,
    Failed,
}

/// The serialised names are part of the report's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Missing,
    Overwrite,
    Length,
    Content,
    BlockSize,
    Newer,
    Grown,
    Kind,
    Attributes,
    Extra,
    #[serde(rename = "moved")]
    SourceDeleted,
    Renamed,
    Exists,
    Equal,
    InManifest,
    DoneEarlier,
    Unlistable,
    Vanished,
    Open,
    Incomplete,
    Unreferenced,
    Error,
}

/// What shows that a target holds its source's bytes. The serialised names are part of the report's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    SourceCrcs,
    Checksum,
    StoreChecksum,
    ServerCopy,
    Readback,
    /// No checksum was compared.
    Length,
}

impl Reason {
    pub fn in_words(self) -> &'static str {
        match self {
            Reason::Missing => "missing on the target",
            Reason::Overwrite => "the target is overwritten whatever it holds",
            Reason::Length => "the lengths differ",
            Reason::Content => "the contents differ",
            Reason::BlockSize => "the block sizes differ",
            Reason::Newer => "the source is newer",
            Reason::Grown => "the source has grown",
            Reason::Kind => "a file on one side and a directory on the other",
            Reason::Attributes => "an attribute differs",
            Reason::Extra => "not in the source",
            Reason::SourceDeleted => "a source that has been copied",
            Reason::Renamed => "renamed in the source",
            Reason::Exists => "the target exists",
            Reason::Equal => "equal",
            Reason::InManifest => "in the previous manifest",
            Reason::DoneEarlier => "done by an earlier run",
            Reason::Unlistable => "it cannot be listed",
            Reason::Vanished => "gone since it was listed",
            Reason::Open => "open for writing",
            Reason::Incomplete => "its directory has changed since it was listed",
            Reason::Unreferenced => "no metadata names it",
            Reason::Error => "it failed",
        }
    }
}

impl Record {
    /// Whether the copy is published, so that `--deleteOnSuccess` may delete the source.
    pub fn lets_source_go(&self) -> bool {
        self.version.is_some() && !self.is_provisional
    }

    pub(crate) fn new(key: String, source: Option<Uri>, len: u64, result: FileResult, reason: Reason) -> Self {
        Record {
            key,
            source,
            is_directory: false,
            len,
            result,
            reason,
            proof: None,
            bytes_read: 0,
            detail: None,
            is_provisional: false,
            version: None,
            output: None,
            crc32c: None,
            is_open: false,
        }
    }

    pub(crate) fn failure(key: String, source: Uri, len: u64, reason: Reason, cause: &str) -> Self {
        Record { detail: Some(cause.into()), ..Record::new(key, Some(source), len, FileResult::Failed, reason) }
    }

    /// A source that `--live` leaves to a later run: it has vanished, marks a directory with such a gap, or is open.
    pub(crate) fn postponed(key: String, source: Uri, len: u64, reason: Reason) -> Self {
        Record { is_open: reason == Reason::Open, ..Record::new(key, Some(source), len, FileResult::Skipped, reason) }
    }

    /// Whether the entry was not copied, because it failed or was postponed.
    pub(crate) fn is_left_out(&self) -> bool {
        self.result == FileResult::Failed || matches!(self.reason, Reason::Vanished | Reason::Open | Reason::Incomplete)
    }

    /// Adds the record to the counters. Failures and directories are counted by the caller.
    pub(crate) fn count(&self, counters: &mut Counters) {
        let is_unproved = u64::from(self.proof == Some(Proof::Length));
        counters.open += u64::from(self.is_open);
        match self.result {
            _ if self.reason == Reason::Vanished => counters.vanished += 1,
            _ if matches!(self.reason, Reason::Open | Reason::Incomplete) => {}
            FileResult::Renamed => counters.renamed += 1,
            FileResult::Differs => {
                let found = &mut counters.differences;
                *match self.reason {
                    Reason::Missing | Reason::Kind => &mut found.missing,
                    Reason::Length => &mut found.length,
                    Reason::Attributes => &mut found.attributes,
                    Reason::Extra => &mut found.extra,
                    _ => &mut found.content,
                } += 1;
                found.bytes += self.len;
            }
            _ if self.is_directory => {}
            FileResult::Copied => {
                counters.copied += Amount::file(self.bytes_read);
                if self.is_provisional {
                    counters.provisional += Amount::file(self.bytes_read);
                }
                counters.bytes_expected += self.len;
                counters.bytes_written += self.bytes_read;
                counters.unverified += is_unproved;
            }
            FileResult::Skipped => {
                counters.skipped += Amount::file(self.len);
                counters.skipped_by_time += is_unproved;
            }
            FileResult::Deleted => counters.deleted += Amount::file(self.len),
            FileResult::Failed => {}
        }
    }
}
