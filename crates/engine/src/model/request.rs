//! What the user asked of a job, whichever command line it came from.

use hadoop_io::codec::Codec;
use serde::{Deserialize, Serialize};

use super::{Fault, JobError, Proof};

/// What happens to a file that already exists on the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Existing {
    /// It is left as it is.
    #[default]
    Keep,
    /// It is replaced if it differs from its source.
    Update,
    /// Like `Update`, but it is extended if it is a prefix of its source.
    Append,
    /// It is always replaced.
    Overwrite,
}

/// Where a file is written before it has its name. An object always goes straight to its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// Under a temporary name beside its destination.
    #[default]
    Temporary,
    /// Under its final name.
    Direct,
    /// In a hidden path, which becomes the target at commit.
    Atomic,
}

/// How two files are proved equal, both after a copy and before one is skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verify {
    Length,
    #[default]
    Checksum,
    ReadBack,
}

impl Verify {
    pub(crate) fn proof(self) -> Proof {
        match self {
            Verify::Length => Proof::Length,
            Verify::Checksum => Proof::Checksum,
            Verify::ReadBack => Proof::Readback,
        }
    }
}

/// The attributes that a copy takes from its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preserve {
    pub replication: bool,
    pub block_size: bool,
    pub owner: bool,
    pub group: bool,
    pub mode: bool,
    pub checksum_type: bool,
    pub acl: bool,
    pub xattrs: bool,
    pub times: bool,
    pub erasure_coding: bool,
}

impl Preserve {
    /// The names of the preserved attributes that a status shows and a check compares.
    pub fn in_words(&self) -> Vec<&'static str> {
        let Preserve { owner, group, mode, times, replication, .. } = *self;
        let all = [
            (owner, "owner"),
            (group, "group"),
            (mode, "mode"),
            (times, "modification time"),
            (replication, "replication"),
        ];
        all.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect()
    }

    /// The letters of `-p`.
    pub(crate) fn letters(&self) -> String {
        let Preserve { replication, block_size, owner, group, mode, checksum_type, acl, xattrs, times, .. } = *self;
        let are_set = [replication, block_size, owner, group, mode, checksum_type, acl, xattrs, times];
        let letters = "rbugpcaxte".chars().zip(are_set.into_iter().chain([self.erasure_coding]));
        letters.filter_map(|(letter, is_set)| is_set.then_some(letter)).collect()
    }
}

/// The switches of a job. Paths are in [`Request`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub existing: Existing,
    /// Remove what the target has and the sources lack.
    pub delete: bool,
    pub placement: Placement,
    pub verify: Verify,
    pub preserve: Preserve,
    /// Give the target directory itself the attributes of the source directory.
    pub update_root: bool,
    /// Count and name sources that cannot be read, instead of failing.
    pub ignore_failures: bool,
    /// Log every file, not only skipped and failed ones.
    pub verbose_log: bool,
    /// The most containers and the most large streams, if the user set a limit.
    pub maps: Option<u32>,
    /// MiB/s per map, if the user set it.
    pub bandwidth_per_map: Option<f64>,
    /// Directories listed at once, if the user set it.
    pub listing_threads: Option<u32>,
    /// Copy large files in ranges of this many blocks.
    pub blocks_per_chunk: Option<u32>,
    /// Remove each source file whose copy is verified and published.
    pub delete_sources: bool,
}

/// Two snapshots whose difference is the work. The name `.` stands for the live tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotRange {
    /// The snapshot that the target equals now.
    pub from: String,
    /// The snapshot that it shall equal.
    pub to: String,
    /// The target goes back to an older snapshot of its own (`-rdiff`).
    pub reverse: bool,
}

/// Where the source paths come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sources {
    /// Paths or globs.
    Paths(Vec<String>),
    /// A file with one path or glob on each line.
    ListFile(String),
}

/// A job as the user wrote it: no path is resolved or checked yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub sources: Sources,
    pub target: String,
    pub options: Options,
    pub snapshots: Option<SnapshotRange>,
    /// A local file of patterns to exclude.
    pub filters_file: Option<String>,
    /// The parent of an atomic job's hidden path.
    pub atomic_parent: Option<String>,
    pub log_dir: Option<String>,
    /// Where the sorted listings of both sides are saved.
    pub track_dir: Option<String>,
    /// Present for S3DistCp's and Jindo's command line, which has one source that is no glob.
    pub src_dest: Option<SrcDest>,
}

/// How S3DistCp and Jindo DistCp select, name and record files. Patterns are Java's, and match whole URIs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SrcDest {
    pub pattern: Option<String>,
    pub prefixes_file: Option<String>,
    pub group_by: Option<String>,
    /// In bytes of the sources as they are stored.
    pub target_size: Option<u64>,
    pub append_to_last: bool,
    pub codec: OutputCodec,
    /// Numbers the outputs from here on.
    pub first_number: Option<u64>,
    pub output_manifest: Option<String>,
    pub previous_manifest: Option<String>,
    pub forgives_missing_manifest: bool,
    pub copies_from_manifest: bool,
    /// Empty directories are copied too.
    pub copies_directories: bool,
    /// At the end, abort every unfinished upload below the target.
    pub cleans_up_pending: bool,
    /// Compare, change nothing, and leave a manifest of what differs.
    pub is_diff: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutputCodec {
    /// Bytes go as they are.
    #[default]
    Keep,
    Plain,
    Compressed(Codec),
}

impl Request {
    /// A request with one source, and no filter, log or other file.
    pub fn new(source: &str, target: &str, options: Options) -> Self {
        Request {
            sources: Sources::Paths(vec![source.into()]),
            target: target.into(),
            options,
            snapshots: None,
            filters_file: None,
            atomic_parent: None,
            log_dir: None,
            track_dir: None,
            src_dest: None,
        }
    }

    /// The error as the job reports it. Hive takes a snapshot job's "invalid arguments" for success.
    pub fn reported(&self, error: JobError) -> JobError {
        if self.snapshots.is_some() && error.fault == Fault::InvalidArguments { JobError::failed(error) } else { error }
    }
}

impl SrcDest {
    /// Whether an output may have another name than its input.
    pub fn renames(&self) -> bool {
        self.group_by.is_some() || self.first_number.is_some() || self.codec != OutputCodec::Keep
    }
}

impl OutputCodec {
    pub(crate) fn for_input(self, name: &str) -> Option<Codec> {
        match self {
            OutputCodec::Keep => Codec::of_name(name).map(|(codec, _)| codec),
            OutputCodec::Plain => None,
            OutputCodec::Compressed(codec) => Some(codec),
        }
    }
}
