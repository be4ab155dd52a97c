//! A job with every path resolved and every choice made, so that any master runs it the same way.

use serde::{Deserialize, Serialize};
use store::{Status, Uri};

use crate::{Backup, DeleteCap, Mode, Options, OutputCodec, Selection, SnapshotRange, Tuning};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub copy: CopySpec,
    pub roots: Vec<Root>,
    pub target: Uri,
    #[serde(default)]
    pub target_existed: bool,
    /// Java regular expressions. A source whose whole URI matches one is left out.
    pub exclusions: Vec<String>,
    /// The pattern by which the client has chosen the files. `-delete` leaves the others alone.
    pub inclusion: Option<String>,
    #[serde(default)]
    pub selection: Selection,
    pub max_delete: Option<DeleteCap>,
    pub snapshots: Option<SnapshotSync>,
    /// The target lies inside a source, so nothing may be written until the listing has ended.
    pub lists_first: bool,
    /// The client has made and checked the listing.
    #[serde(default)]
    pub is_listed_by_client: bool,
    /// The client reads the journal at the end.
    #[serde(default)]
    pub returns_journal: bool,
    /// An earlier job with the same target was killed.
    #[serde(default)]
    pub follows_crash: bool,
    pub log_dir: Option<Uri>,
    pub track_dir: Option<Uri>,
    /// Where the user wants a copy of the listing.
    pub listing_copy: Option<Uri>,
    /// Paths that `-delete` leaves alone, with all below them.
    pub spared: Vec<Uri>,
}

/// A job whose work is the difference between two snapshots.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SnapshotSync {
    pub range: SnapshotRange,
    /// The directory that has the snapshots, not one of them.
    pub source: Uri,
}

/// What a worker needs to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopySpec {
    pub options: Options,
    pub tuning: Tuning,
    /// Where entries go: the target, or the hidden path of an atomic job.
    pub work_path: Uri,
    /// Both sides are under `/.reserved/raw`.
    pub is_raw: bool,
    /// Where no checksums can be compared, a newer source replaces a target of equal length.
    pub compares_times: bool,
    /// The target is an existing file, which is replaced whatever the flags say.
    pub replaces_target: bool,
    pub is_logged: bool,
    /// Epoch milliseconds.
    pub planned_at: i64,
    #[serde(default)]
    pub mode: Mode,
    pub conversion: Option<Conversion>,
    /// Files are compared by their bytes, not by checksums.
    #[serde(default)]
    pub reads_back: bool,
    pub backup: Option<Backup>,
    /// The journal gets a record of every file.
    #[serde(default)]
    pub keeps_records: bool,
    /// Also of those that need nothing, which may be nearly all.
    #[serde(default)]
    pub keeps_skips: bool,
}

/// Outputs are not copies: the listing's neighbours of one key are decoded, joined and encoded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Conversion {
    pub codec: OutputCodec,
    /// The outputs have names that were free when the job was planned.
    pub is_grouped: bool,
}

/// A source after globbing, and its place in the target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Root {
    pub source: Uri,
    pub status: Status,
    pub key: String,
    /// False for a directory of which only the contents are copied.
    pub is_listed: bool,
}

impl Root {
    /// A directory whose contents go to the top of the target.
    pub(crate) fn contents_of(directory: Uri) -> Self {
        let status = Status { is_directory: true, ..Status::default() };
        Root { source: directory, status, key: String::new(), is_listed: false }
    }
}
