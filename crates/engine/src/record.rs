//! What became of one entry. Counters, reports, dry runs and restarts are all read from these.

use serde::{Deserialize, Serialize};
use store::{Status, Uri};

use crate::{Amount, Counters};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub key: String,
    /// `None` for what only the target has.
    pub source: Option<Uri>,
    pub is_directory: bool,
    pub len: u64,
    pub fate: Fate,
    pub reason: Reason,
    pub proof: Option<Proof>,
    /// Less than `len` after an append.
    pub bytes_read: u64,
    /// All of a merged file's bytes count for its first source.
    pub bytes_written: u64,
    /// The cause of a failure, or the attribute that differs.
    pub detail: Option<String>,
    /// It gets its name only at commit, and is lost if the job ends before that.
    pub is_provisional: bool,
    /// The source as it was copied, if it may now be deleted.
    pub movable: Option<Box<Status>>,
}

/// In a dry run, what would have happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Copied,
    Skipped,
    Deleted,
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
    Moved,
    Exists,
    Equal,
    InManifest,
    DoneEarlier,
    Unlistable,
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
            Reason::Moved => "a source that has been copied",
            Reason::Exists => "the target exists",
            Reason::Equal => "equal",
            Reason::InManifest => "in the previous manifest",
            Reason::DoneEarlier => "done by an earlier run",
            Reason::Unlistable => "it cannot be listed",
            Reason::Error => "it failed",
        }
    }
}

impl Record {
    pub(crate) fn new(key: String, source: Option<Uri>, len: u64, fate: Fate, reason: Reason) -> Self {
        let (is_directory, proof, bytes_read, bytes_written, detail, is_provisional, movable) = Default::default();
        Record {
            key,
            source,
            is_directory,
            len,
            fate,
            reason,
            proof,
            bytes_read,
            bytes_written,
            detail,
            is_provisional,
            movable,
        }
    }

    /// Failures and directories that were made are counted where they happen.
    pub(crate) fn count(&self, counters: &mut Counters) {
        let is_unproved = u64::from(self.proof == Some(Proof::Length));
        match self.fate {
            Fate::Differs => {
                let found = &mut counters.differences;
                *match self.reason {
                    Reason::Missing | Reason::Kind => &mut found.missing,
                    Reason::Length => &mut found.length,
                    Reason::Attributes => &mut found.attributes,
                    Reason::Extra => &mut found.extra,
                    _ => &mut found.content,
                } += 1;
            }
            _ if self.is_directory => {}
            Fate::Copied => {
                counters.copied += Amount::file(self.bytes_read);
                counters.bytes_expected += self.len;
                counters.bytes_written += self.bytes_written;
                counters.unverified += is_unproved;
                counters.created += u64::from(self.reason == Reason::Missing && !self.is_provisional);
            }
            Fate::Skipped => {
                counters.skipped += Amount::file(self.len);
                counters.skipped_by_time += is_unproved;
            }
            Fate::Deleted => counters.deleted += Amount::file(self.len),
            Fate::Failed => {}
        }
    }
}
