//! What a job's journal holds. The serialised form is part of the job directory's format.

use futures::future::BoxFuture;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use store::{QuotaKind, Upload, Uri};

use super::{Amount, Outcome, Proof, Record, Version, WorkerId, keys};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The inode of the directory that the job copies into.
    TargetId(u64),
    /// How many files the target had before the first copy.
    TargetFiles(u64),
    /// A run that did not count the target's files may have copied some before it was killed.
    MayHaveCopied,
    /// Workers in other processes have joined. They may outlive the master by one lease.
    Workers {
        lease_ms: u64,
    },
    Claimed(Vec<Claim>),
    /// A destination is about to be written in place, or uploaded in parts.
    Opened(Opened),
    Closed(u64),
    UploadBegun(OpenUpload),
    UploadEnded(String),
    /// A directory that may hold temporary files.
    Dirty(Uri),
    /// The key of an entry that has to give way to one of the other kind at commit.
    TypeConflict(String),
    File(Record),
    /// A merged or recompressed file is about to get its name.
    Publishing(Output),
    Published {
        id: u64,
        key: String,
        proof: Option<Proof>,
    },
    /// The store has refused to give this output its name. So a file of that name is another job's, even if equal.
    Refused {
        id: u64,
        key: String,
    },
    /// An output of an earlier run that is still in the target.
    Inherited(Output),
    /// An inherited output that this run makes anew, and has to remove first.
    Stale(u64),
    /// `--numberFiles` has given a source, known by its fingerprint, this number.
    Numbered {
        source: u64,
        number: u64,
    },
    /// An earlier run has copied this source, of this length and time, and may have deleted it.
    Moved(Uri, u64, #[serde(default)] Option<i64>),
    /// A snapshot job has made all the moves of the parking directory with this name.
    Rearranged(String),
    /// A directory of the target is about to lose these quotas, for as long as the job runs.
    QuotasLifted(Uri, Vec<(QuotaKind, u64)>),
    /// No quota is lifted any more: each such directory has its source's, or its old ones again.
    QuotasSet,
    /// The work path of an atomic job is about to become the target.
    Renaming,
    DeletingSources,
    /// Copying has ended with this outcome. Only the steps that cannot be undone remain.
    Finishing(Box<Outcome>),
    /// No worker runs, and no temporary files are left except those kept for a resumed job.
    Clean {
        kept_bytes: u64,
    },
}

/// Puts an event into the journal, and waits until that is saved.
pub type Save = dyn Fn(Event) -> BoxFuture<'static, store::Result<()>> + Send + Sync;

/// A key's fingerprint and a length. If such a file exists in the target, it is the job's own copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Claim(pub u64, pub u64);

impl Claim {
    pub fn new(key: &str, len: u64) -> Self {
        Claim(keys::short_fingerprint(key), len)
    }
}

/// A destination that is being written in place, or uploaded in parts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opened {
    pub id: u64,
    pub worker: WorkerId,
    pub key: String,
    pub destination: Uri,
    /// The file's length when it is complete.
    pub len: u64,
    /// The file that had the name before.
    pub old: Option<Version>,
    /// Tells the file from one that somebody else has put under its name since.
    pub head: Option<Head>,
    /// The file's inode, once it is created.
    pub made: Option<u64>,
    pub is_append: bool,
    /// Present if a partial file is worth keeping for a later attempt.
    pub tag: Option<String>,
}

/// Identifies a file by its first bytes: their count, then the digests of all of them and of each quarter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head(pub u64, String);

impl Head {
    /// No store keeps less of a write than this, if it keeps any.
    const BYTES: usize = 512;
    const DIGEST_CHARS: usize = 16;

    pub fn of(start: &[u8]) -> Self {
        let start = &start[..start.len().min(Self::BYTES)];
        let quarters = (0..4).map(|index| &start[start.len() * index / 4..start.len() * (index + 1) / 4]);
        let digest = |bytes| hex::encode(&Md5::digest(bytes)[..Self::DIGEST_CHARS / 2]);
        Head(start.len() as u64, [start].into_iter().chain(quarters).map(digest).collect())
    }

    /// One quarter may differ, since a write can be damaged and its process killed before it has read the file back.
    pub fn is_start_of(&self, bytes: &[u8]) -> bool {
        let other = Head::of(bytes);
        let [ours, theirs] = [self, &other].map(|head| head.1.as_bytes().chunks(Self::DIGEST_CHARS));
        let equal = Vec::from_iter(ours.zip(theirs).map(|(ours, theirs)| ours == theirs));
        self.0 == other.0 && (equal[0] || self.0 >= 4 && equal.iter().filter(|&&is_equal| is_equal).count() >= 3)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenUpload {
    pub id: String,
    pub destination: Uri,
    /// `None` for a chunked file, whose upload outlives the worker that began it.
    pub worker: Option<WorkerId>,
    /// Present if its parts are worth keeping. The tag stands for the source's version.
    pub resumable: Option<(String, Upload)>,
}

/// A merged or recompressed file. The records of its inputs carry its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub id: u64,
    pub worker: WorkerId,
    pub key: String,
    pub len: u64,
    pub crc32c: u32,
    /// The length of the older file that it starts with.
    pub old_len: Option<u64>,
    /// It is a part of a group: its name was free, and a later job may extend it.
    pub is_part: bool,
    /// It has been found longer than it was written, so it holds another job's data too.
    pub is_extended: bool,
    pub inputs: Amount,
    /// The inputs that failed under `-i`.
    pub left_out: Vec<Record>,
}

/// What workers have begun and not ended. If they are gone, only a look at the target can tell how far they got.
#[derive(Debug, Default)]
pub struct Unsettled {
    pub opened: Vec<Opened>,
    pub uploads: Vec<OpenUpload>,
    pub outputs: Vec<Output>,
    /// The ids of other uploads in progress, which must not be aborted.
    pub other_uploads: Vec<String>,
}
