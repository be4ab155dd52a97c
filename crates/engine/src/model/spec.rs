//! A job with every path resolved and every choice made, so that any master runs it the same way.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use store::{Quotas, Status, StoragePolicy, Uri};

use super::filter::Filter;
use super::names::{self, JOB_DIRECTORY_PREFIX, PARKING_PREFIX, digest};
use super::{
    DeleteCap, Existing, Globs, JobError, MirrorSpec, Mode, Options, OutputCodec, Placement, Preserve, Selection,
    SnapshotRange, Tuning, keys,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub copy: CopySpec,
    /// The first roots. The others are in [`crate::listing::MORE_ROOTS`], since a list or a glob may name millions.
    pub roots: Vec<Root>,
    pub root_count: u64,
    pub target: Uri,
    /// Whether the target existed before the job's first run.
    pub target_existed: bool,
    /// Java regular expressions. A source whose whole URI matches one is left out.
    pub exclusions: Vec<String>,
    /// The `--srcPattern` by which the client has chosen the files. `-delete` leaves other files alone.
    pub inclusion: Option<String>,
    pub selection: Selection,
    pub globs: Globs,
    pub max_delete: Option<DeleteCap>,
    pub snapshots: Option<SnapshotSync>,
    /// The target lies inside a source, so nothing may be written until the listing has ended.
    pub lists_first: bool,
    pub listed_by: ListedBy,
    /// How many paths the client's listing has left out because of `exclusions`.
    pub excluded: u64,
    /// The client reads the journal at the end.
    pub returns_journal: bool,
    pub log_dir: Option<Uri>,
    pub track_dir: Option<Uri>,
    /// Where the user wants a copy of the listing.
    pub listing_copy: Option<Uri>,
    /// Paths that `-delete` leaves alone, with all below them.
    pub protected: Vec<Uri>,
    /// The directories that hold every user's staging, under each name that this job may meet them by.
    pub staging_roots: Vec<Uri>,
    /// This host's directories for the files of jobs.
    pub local_directories: Vec<Uri>,
    pub state: Option<StateSpec>,
    pub mirror: Option<MirrorSpec>,
    /// Present if the job's planner may claim directories. Only the planner reads it.
    pub planner: Option<serde_json::Value>,
}

/// `--state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateSpec {
    pub directory: Uri,
    /// A digest of the paths and flags. The stored proofs hold only while it is the same.
    pub flags: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ListedBy {
    Master,
    /// The client has made the listing, and checked it.
    Client,
    /// A listing class or a [`crate::listing::Listing`] of the user's.
    User,
}

impl JobSpec {
    pub fn set_planner(&mut self, settings: serde_json::Value) {
        if let Some(mirror) = &mut self.mirror {
            mirror.flags = digest([&*mirror.flags, &settings.to_string()]);
        }
        self.planner = Some(settings);
    }

    /// Whether a path belongs to the files with which rdistcp runs this or another job.
    pub(crate) fn is_staging(&self, uri: &Uri) -> bool {
        let below = |root: &Uri| uri.path_below(root).filter(|_| uri.is_on_same_store(root));
        let is_ours = |below: &str| {
            let mut names = below.split('/').skip(2);
            match (names.next(), names.next()) {
                (Some(".staging"), Some(job)) => job.starts_with(JOB_DIRECTORY_PREFIX),
                (name, _) => name == Some(".rdistcp"),
            }
        };
        self.staging_roots.iter().filter_map(below).any(is_ours)
            || self.local_directories.iter().any(|directory| below(directory).is_some())
    }

    /// Whether a source of this name is never copied, since it belongs to a job that is still running.
    pub(crate) fn passes_over(&self, name: &str) -> bool {
        names::is_lock(name)
            || names::is_temporary(name)
            || names::is_work_path(name)
            || self.copy.is_live && names::is_uncommitted(name)
    }

    pub(crate) fn inclusion_filter(&self) -> Result<Option<Filter>, JobError> {
        self.inclusion.clone().map(|pattern| Filter::new(&[pattern])).transpose()
    }

    /// Whether the job lists every file below its sources, so that a name which is not listed does not exist.
    pub(crate) fn lists_all(&self) -> bool {
        self.listed_by == ListedBy::Master
            && self.exclusions.is_empty()
            && self.globs.is_empty()
            && self.selection == Selection::default()
    }

    /// Whether the target is a directory, or shall be one.
    pub(crate) fn has_target_directory(&self) -> bool {
        self.roots.iter().any(|root| root.status.is_directory || !root.key.is_empty())
    }

    /// Whether the single source is copied as the target rather than into it, because the target did not exist.
    pub fn is_target_the_copy(&self) -> bool {
        let is_by_count = !self.target_existed && self.copy.options.existing == Existing::Keep;
        is_by_count && self.listed_by != ListedBy::Client && self.root_count == 1 && self.roots[0].key.is_empty()
    }

    /// The one source directory whose contents fill the target, unless it is in the listing itself.
    pub(crate) fn unlisted_top(&self) -> Option<&Root> {
        self.roots.first().filter(|root| self.root_count == 1 && root.key.is_empty() && !root.is_listed)
    }

    /// The length of the prefix of this root's keys that `--include` and `--exclude` do not look at.
    pub(crate) fn glob_start(&self, root: &Root) -> usize {
        if self.listed_by == ListedBy::Client { 0 } else { root.key.len() }
    }

    pub(crate) fn is_file_to_file(&self) -> bool {
        matches!(&self.roots[..], [root] if root.key.is_empty() && !root.status.is_directory)
    }

    pub fn footprint(&self) -> Footprint {
        // A planner may write anywhere in the target.
        let is_known = !self.roots.is_empty() && self.roots.len() as u64 == self.root_count && self.planner.is_none();
        let keys = self.roots.iter().filter(|root| root.status.is_directory).map(|root| root.key.clone());
        let mut trees: Vec<String> = if is_known { keys.collect() } else { vec![String::new()] };
        trees.sort();
        trees.dedup();
        let is_atomic = self.copy.options.placement == Placement::Atomic;
        let options = &self.copy.options;
        let appends = options.existing == Existing::Append || self.copy.is_live;
        let writes_in_place = options.placement == Placement::Direct || appends;
        // The outputs in a hidden path are not told from extra files, so an atomic job makes them all anew.
        let keep_from = (!is_atomic || self.copy.conversion.is_none()).then_some(self.copy.tuning.resume_from_bytes);
        Footprint { work_path: self.copy.work_path.clone(), is_atomic, trees, keep_from, writes_in_place }
    }
}

/// Where a job may leave temporary files. The serialised form is part of the job directory's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Footprint {
    /// Temporary files may lie in this directory or, if it is a file, beside it.
    pub work_path: Uri,
    /// The work path is a hidden path that belongs to the job.
    pub is_atomic: bool,
    /// The keys of the directories that may hold temporary files at any depth.
    pub trees: Vec<String>,
    /// The size from which a file is worth keeping for a later attempt, or `None` if nothing is kept.
    pub keep_from: Option<u64>,
    /// Final names may hold partial files.
    pub writes_in_place: bool,
}

/// A job whose work is the difference between two snapshots.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SnapshotSync {
    pub range: SnapshotRange,
    /// The snapshottable directory itself, not one of its snapshots.
    pub source: Uri,
}

impl SnapshotSync {
    /// The tree that the target shall equal.
    pub(crate) fn data(&self) -> Uri {
        in_snapshot(&self.source, &self.range.to)
    }

    /// The target as it was before the job.
    pub(crate) fn start_of(&self, target: &Uri) -> Uri {
        in_snapshot(target, &self.range.from)
    }
}

/// The path of a directory in one of its snapshots. The name `.` stands for the live tree.
pub(crate) fn in_snapshot(directory: &Uri, snapshot: &str) -> Uri {
    if snapshot == "." { directory.clone() } else { directory.join(".snapshot").join(snapshot) }
}

/// Whether a key means only that entry, or also all below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    Itself,
    Tree,
}

/// Maps the present key of an entry in the target to its new key, or to `None` if it is to be deleted.
pub type Moves = BTreeMap<String, Option<String>>;

pub struct PlannedMoves {
    pub moves: Moves,
    /// In a dry run, which makes no moves, maps each new key to the old one.
    pub unmade: Option<BTreeMap<String, String>>,
    /// A dry run shows its plan before it fails for `--max-delete`.
    pub within_cap: Result<(), JobError>,
}

impl PlannedMoves {
    /// In a dry run, the present key of the entry that the moves would bring to `key`. `None` if that is `key`.
    pub(crate) fn unmoved_key(&self, key: &str) -> Option<String> {
        let unmade = self.unmade.as_ref()?;
        let arrival = keys::ancestry(key).find_map(|to| Some((unmade.get(to)?.as_str(), &key[to.len()..])));
        let (from, rest) = arrival.unwrap_or(("", key));
        let old_key = format!("{from}{rest}");
        let has_left = keys::ancestry(&old_key).any(|old| old.len() > from.len() && self.moves.contains_key(old));
        // The entry would have moved away, so look under a name that nothing has.
        let old_key = if has_left { format!("/{PARKING_PREFIX}") } else { old_key };
        (old_key != key).then_some(old_key)
    }
}

/// What `--preserve-policies` copies of a directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Policies {
    pub storage: StoragePolicy,
    pub quotas: Quotas,
}

/// What a worker needs to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopySpec {
    pub options: Options,
    pub tuning: Tuning,
    pub mode: Mode,
    /// A check for `--diff`, which goes by length where an object is archived and has no checksum.
    pub is_diff: bool,
    /// Where entries go: the target, or the hidden path of an atomic job.
    pub work_path: Uri,
    /// Both sides are under `/.reserved/raw`.
    pub is_raw: bool,
    pub preserves_policies: bool,
    /// `--keep-attributes`.
    #[serde(default)]
    pub keeps_attributes: bool,
    /// The attributes that `-p` names but that are lost, since one side is a bucket and `--keep-attributes` is off.
    #[serde(default)]
    pub unkept: Preserve,
    /// Where no checksums can be compared, a newer source replaces a target of equal length.
    pub compares_times: bool,
    /// The target is an existing file, which is replaced whatever the flags say.
    pub replaces_target: bool,
    pub is_logged: bool,
    /// An earlier run has done a part of the work.
    pub is_resumed: bool,
    pub conversion: Option<Conversion>,
    pub backup: Option<Backup>,
    /// The journal gets a record of every file.
    pub keeps_records: bool,
    /// The journal also gets records of skipped files, which may be nearly all.
    pub keeps_skips: bool,
    /// A source may vanish, or be open for writing.
    pub is_live: bool,
    /// `--state`. Equal pairs are remembered, so times cannot stand in for a proof.
    pub has_state: bool,
    /// `--mirror`. A file that fails is tried again later.
    pub is_mirror: bool,
}

impl CopySpec {
    /// Whether the job may replace existing files, and so may also remove an outdated `_SUCCESS`.
    pub(crate) fn replaces(&self) -> bool {
        self.options.existing != Existing::Keep
    }

    /// The start of the warning for a failure that does not end the job.
    pub(crate) fn excuse(&self) -> &'static str {
        if self.is_mirror { "Set aside" } else { "Ignored because of -i" }
    }

    /// Whether the job deletes or rewrites files that another job may be working on.
    pub(crate) fn needs_lock(&self) -> bool {
        (self.options.delete || self.is_mirror || self.conversion.is_some_and(|conversion| conversion.appends))
            && self.options.placement != Placement::Atomic
    }
}

#[cfg(test)]
impl CopySpec {
    pub(crate) fn for_test(options: Options, work_path: Uri) -> Self {
        CopySpec {
            tuning: Tuning::new(&options, &Default::default()).unwrap(),
            options,
            mode: Mode::Copy,
            is_diff: false,
            work_path,
            is_raw: false,
            is_live: false,
            has_state: false,
            is_mirror: false,
            preserves_policies: false,
            keeps_attributes: false,
            unkept: Default::default(),
            compares_times: true,
            replaces_target: false,
            is_logged: false,
            is_resumed: false,
            conversion: None,
            backup: None,
            keeps_records: false,
            keeps_skips: false,
        }
    }
}

/// The job merges or recompresses: neighbours in the listing with one key are decoded, joined and encoded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Conversion {
    pub codec: OutputCodec,
    /// The outputs have names that were free when the job was planned.
    pub is_grouped: bool,
    /// An output may take the place of an older one, and start with its bytes.
    pub appends: bool,
}

/// `--backup-dir` and `--trash`: where the target's entries go instead of being deleted or replaced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backup {
    /// The target's real path, with links and mounts resolved.
    pub target: Uri,
    /// The backup of an entry is at this path plus the entry's key.
    pub tree: Uri,
    /// The top of the backups. The job creates nothing for them outside it.
    pub root: Uri,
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
    pub(crate) fn new(source: Uri, status: Status, key: String, options: &Options) -> Self {
        let is_listed = !status.is_directory || options.existing == Existing::Keep || options.update_root;
        Root { source, status, key, is_listed }
    }

    /// A directory whose contents go to the top of the target.
    pub(crate) fn contents_of(directory: Uri) -> Self {
        let status = Status { is_directory: true, ..Status::default() };
        Root { source: directory, status, key: String::new(), is_listed: false }
    }
}
