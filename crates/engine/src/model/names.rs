//! The names that a job puts into its target. Each says which job made it, so that it can be cleaned up.

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::{Moves, SnapshotRange, WorkerId, clock};

pub const TEMPORARY_PREFIX: &str = ".distcp.tmp.";
pub const LOCK_PREFIX: &str = ".distcp.lock.";
pub const PARKING_PREFIX: &str = ".distcp.diff.tmp.rdistcp-";
/// Starts the name of a job's directory in staging.
pub const JOB_DIRECTORY_PREFIX: &str = "_rdistcp_";
/// Prefix and suffix of an atomic job's hidden path. The prefix is Apache's, and the suffix marks it as ours.
const WORK_PATH: (&str, &str) = ("._WIP_", ".rdistcp");
/// In a temporary name, precedes the tag by which a later attempt can continue the file.
const TAG_MARK: &str = "kept.";
/// In a temporary name, precedes the hour in which the file was made, counted from 1970.
const HOUR_MARK: &str = "-h";

/// One owner's turn at a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// The id of the job's first run.
    pub job_id: String,
    /// 1 for the first attempt that copies. Each new owner of the job's directory takes the next number.
    pub number: u32,
}

impl Attempt {
    /// Starts every temporary name of the job, whatever the attempt.
    pub(crate) fn job_prefix(&self) -> String {
        format!("{TEMPORARY_PREFIX}{}_", self.job_id)
    }

    pub(crate) fn worker_prefix(&self, worker: WorkerId) -> String {
        format!("{}{}_{worker}.", self.job_prefix(), self.number)
    }

    pub(crate) fn temporary_name(&self, worker: WorkerId, tag: Option<&str>) -> String {
        let tag = tag.map(|tag| format!(".{TAG_MARK}{tag}")).unwrap_or_default();
        let hour = clock::now() / clock::HOUR_MS;
        format!("{}{:x}{HOUR_MARK}{hour}{tag}", self.worker_prefix(worker), fastrand::u64(..))
    }

    /// The name under which a partial large file, or one range of it, waits while no worker writes it.
    pub(crate) fn kept_name(&self, tag: &str) -> String {
        format!("{}{TAG_MARK}{tag}", self.job_prefix())
    }

    pub(crate) fn is_replacement(&self, name: &str) -> bool {
        name.starts_with(&format!("{}{}_new.", self.job_prefix(), self.number))
    }

    /// Where an entry is built while one of the other kind has its name. Every worker derives the same.
    pub(crate) fn replacement_name(&self, name: &str) -> String {
        format!("{}{}_new.{}", self.job_prefix(), self.number, digest([name]))
    }
}

/// Whether this is the name of a lock, of any format version. The prefix alone could be a user's file.
pub fn is_lock(name: &str) -> bool {
    let version = name.strip_prefix(LOCK_PREFIX).and_then(|rest| rest.split_once(".job_"));
    version.is_some_and(|(version, _)| version.parse::<u32>().is_ok())
}

/// Whether this is a temporary name of rdistcp's. Apache DistCp's have `attempt_` after the prefix.
pub fn is_temporary(name: &str) -> bool {
    name.strip_prefix(TEMPORARY_PREFIX).is_some_and(|rest| rest.starts_with("job_"))
}

/// When a temporary file was last in use. Its mtime alone will not do: `-pt` sets the source's before the rename.
pub(crate) fn last_used(temporary_name: &str, modified: i64) -> i64 {
    let hour = temporary_name.split_once(HOUR_MARK).and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    modified.max(i64::from(hour.unwrap_or(0)) * clock::HOUR_MS)
}

/// Whether Hadoop, Hive or Spark keeps uncommitted output under this name, or `hdfs dfs -put` a partial file.
pub fn is_uncommitted(name: &str) -> bool {
    name == "_temporary"
        || name.starts_with(".hive-staging")
        || name.starts_with(".spark-staging-")
        || name.ends_with("._COPYING_")
}

pub(crate) fn work_path_name(target_name: &str) -> String {
    const MAX_STEM_BYTES: usize = 200;
    let stem = &target_name[..target_name.floor_char_boundary(MAX_STEM_BYTES)];
    format!("{}{stem}{}{}", WORK_PATH.0, random_tag(), WORK_PATH.1)
}

/// Whether this is an atomic job's hidden path. That job will publish it as complete, so nobody may delete in it.
pub fn is_work_path(name: &str) -> bool {
    name.starts_with(WORK_PATH.0) && name.ends_with(WORK_PATH.1)
}

pub(crate) fn tag_of(temporary_name: &str) -> Option<&str> {
    temporary_name.split_once(TAG_MARK).map(|(_, tag)| tag)
}

/// The parking directory of a snapshot job. The name is a digest of the moves, so a second run finds it again.
pub(crate) fn parking_name(range: &SnapshotRange, moves: &Moves) -> String {
    let pairs = moves.iter().flat_map(|(from, to)| [from.as_str(), to.as_deref().unwrap_or_default()]);
    format!("{PARKING_PREFIX}{}", digest([range.from.as_str(), range.to.as_str()].into_iter().chain(pairs)))
}

pub fn digest<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    hex::encode(words.into_iter().fold(Md5::new(), |md5, word| md5.chain_update(word).chain_update([0])).finalize())
}

pub fn random_tag() -> u32 {
    fastrand::u32(..) >> 1
}
