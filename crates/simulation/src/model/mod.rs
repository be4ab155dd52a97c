//! What the manual promises of a job. Nothing here comes from the engine.

mod attributes;
mod changes;
mod layout;
mod merging;
mod outcome;
mod verdict;

use std::collections::BTreeSet;
use std::sync::Arc;

use hadoop_io::codec::Codec;

use crate::case::{Command, Dialect, Flag};
use crate::content::{Piece, decode};
use crate::memory::{Difference, Node, Shape, StoreKind, Tree, is_within};
use crate::paths::is_hidden;
pub use attributes::stored_attributes;
use layout::{Layout, Version};
pub use verdict::Verdict;

/// The error names the promise that is broken.
pub type Checked = Result<(), String>;

/// What a job finds when it is first started.
pub struct Beginning {
    pub source: (Shape, Tree),
    pub target: (Shape, Tree),
    /// An inode on the target with this id or a higher one was not there when the case began.
    pub first_copied_id: u64,
}

/// One job, from its first run through restarts and reruns until it has finished or is discarded.
pub struct Job {
    pub command: Command,
    source_shape: Shape,
    target_shape: Shape,
    first_copied_id: u64,
    layout: Layout,
    /// The sources after each edit. What the job itself deletes stays here, since an uninterrupted job would see it.
    versions: Vec<Version>,
    /// The target's store as it would be without this job.
    before: Tree,
    /// The final names that hold something of this job's.
    written: BTreeSet<String>,
    /// The final names that another job has changed meanwhile.
    disturbed: BTreeSet<String>,
    /// The sources that the job has deleted.
    deleted_sources: Vec<(String, Arc<Node>)>,
    /// The paths of all sources that it has deleted, even if it need no longer keep their copies.
    ever_deleted_sources: BTreeSet<String>,
    /// Source directories whose last listing has failed.
    unlisted: BTreeSet<String>,
    deleted_files: usize,
    /// Inputs that the previous job has merged, and has put into its manifest.
    in_manifest: BTreeSet<(String, Piece)>,
    /// False if faults or edits have left open what the manifest holds.
    is_manifest_certain: bool,
    /// Whether another job has changed the target, during this job or an earlier one.
    was_shared: bool,
    pub has_changed_data: bool,
}

/// One run of the command.
#[derive(Default)]
pub struct Attempt {
    /// The index of the version of the sources with which the run has begun.
    first_version: usize,
    /// Paths with an obstacle, or with a call that met a fault. At and below them, `-i` may leave things undone.
    pub troubled: BTreeSet<String>,
    /// A fault has failed the listing of a source directory, into which any file may have moved.
    pub has_failed_listing: bool,
    /// The keys that another job has changed during this run.
    disturbed: BTreeSet<String>,
    /// An earlier run of the same command is still at work, and changes the times of directories.
    pub overlaps_earlier_run: bool,
    has_begun_to_commit: bool,
    deleted_files: usize,
}

impl Attempt {
    pub fn note_other_job(&mut self, differences: &[Difference]) {
        self.disturbed.extend(differences.iter().map(|difference| difference.key.clone()));
    }

    pub fn is_disturbed(&self) -> bool {
        !self.disturbed.is_empty()
    }

    fn is_disturbed_at(&self, key: &str) -> bool {
        self.disturbed.iter().any(|other| is_within(other, key) || is_within(key, other))
    }

    fn is_troubled_at(&self, key: &str) -> bool {
        self.troubled.iter().any(|path| is_within(key, path))
    }
}

impl Job {
    pub fn new(command: &Command, beginning: Beginning, earlier: Option<&Job>) -> Job {
        let Beginning { source: (source_shape, sources), target: (target_shape, before), first_copied_id } = beginning;
        let layout = Layout::new(command, &sources, &before);
        let mut job = Job {
            command: command.clone(),
            source_shape,
            target_shape,
            first_copied_id,
            versions: vec![Version::new(command, &layout, sources)],
            layout,
            before,
            written: BTreeSet::new(),
            disturbed: BTreeSet::new(),
            deleted_sources: Vec::new(),
            ever_deleted_sources: BTreeSet::new(),
            unlisted: BTreeSet::new(),
            deleted_files: 0,
            in_manifest: BTreeSet::new(),
            is_manifest_certain: true,
            was_shared: earlier.is_some_and(|earlier| earlier.was_shared),
            has_changed_data: false,
        };
        if let Some(earlier) = earlier.filter(|_| job.has_manifest()) {
            job.in_manifest = earlier.merged_inputs(&job.before).chain(earlier.in_manifest.clone()).collect();
            job.is_manifest_certain =
                earlier.is_manifest_certain && earlier.is_undisturbed() && earlier.written.contains(&job.manifest());
        }
        job
    }

    pub fn begin_attempt(&self, troubled: BTreeSet<String>) -> Attempt {
        Attempt { first_version: self.versions.len() - 1, troubled, ..Attempt::default() }
    }

    /// A person has changed the sources.
    pub fn note_edit(&mut self, differences: &[Difference]) {
        // A snapshot does not change.
        if differences.is_empty() || self.command.has(Flag::SnapshotDiff) {
            return;
        }
        let mut tree = self.latest().tree.clone();
        for Difference { key, after, .. } in differences {
            tree.set(key, after.clone());
            if !self.has(Flag::GroupBy) {
                self.deleted_sources.retain(|(deleted, _)| deleted != key);
            }
        }
        self.versions.push(Version::new(&self.command, &self.layout, tree));
    }

    /// Another job has changed the target's store, which now is `target`.
    pub fn note_other_job(&mut self, differences: &[Difference], target: &Tree) {
        self.was_shared = true;
        for Difference { key, after, .. } in differences.iter().filter(|difference| !is_hidden(&difference.key)) {
            self.before.set(key, after.clone());
            self.disturbed.insert(key.clone());
            self.written.remove(key);
            self.is_manifest_certain &= *key != self.manifest();
        }
        let lost = self.deleted_sources.iter().filter(|(key, node)| !self.is_stored(key, node, target));
        lost.map(|(key, _)| key.clone()).collect::<Vec<_>>().iter().for_each(|key| self.forget(key));
    }

    /// A source is gone, through no fault of the job.
    fn forget(&mut self, key: &str) {
        self.deleted_sources.retain(|(deleted, _)| deleted != key);
        let mut tree = self.latest().tree.clone();
        tree.set(key, None);
        self.versions.push(Version::new(&self.command, &self.layout, tree));
    }

    pub fn note_listing(&mut self, directory: &str, has_succeeded: bool) {
        if has_succeeded {
            self.unlisted.retain(|unlisted| !is_within(unlisted, directory));
        } else if self.latest().sources.values().all(|source| source.key != directory) {
            // A file has no listing, so none of it has failed.
            self.unlisted.insert(directory.into());
        }
    }

    fn latest(&self) -> &Version {
        self.versions.last().expect("there is one from the start")
    }

    fn is_undisturbed(&self) -> bool {
        self.versions.len() == 1 && self.disturbed.is_empty()
    }

    fn has(&self, flag: Flag) -> bool {
        self.command.has(flag)
    }

    pub fn is_root(&self, path: &str) -> bool {
        self.layout.roots.iter().any(|(root, _)| root == path)
    }

    pub fn is_read_only(&self) -> bool {
        self.command.has_any(&[Flag::DryRun, Flag::Check])
    }

    /// Whether a run with `--retry-from` its report counts as the same job.
    pub fn can_be_retried(&self) -> bool {
        use Flag::*;
        let is_unfit = |flag: &Flag| {
            matches!(flag, Atomic | Codec(_) | DeleteOnSuccess | MaxDelete(_) | MaxDeletePercent(_) | PreviousManifest)
        };
        self.has(Report) && !self.is_read_only() && !self.merges() && !self.command.flags.iter().any(is_unfit)
    }

    /// Whether the names of outputs depend on which other inputs there are.
    fn merges(&self) -> bool {
        self.command.has_any(&[Flag::GroupBy, Flag::NumberFiles])
    }

    fn deletes(&self) -> bool {
        self.command.has_any(&[Flag::Delete, Flag::SnapshotDiff])
    }

    fn replaces_always(&self) -> bool {
        self.has(Flag::Overwrite)
            || self.layout.is_file_to_file
            || self.command.dialect == Dialect::SrcDest && !self.has(Flag::Update)
    }

    fn writes_in_place(&self) -> bool {
        self.command.has_any(&[Flag::Direct, Flag::Append]) && self.target_shape.kind != StoreKind::Objects
    }

    fn manifest(&self) -> String {
        format!("{}/{}", self.command.target, crate::paths::MANIFEST)
    }

    fn has_manifest(&self) -> bool {
        self.has(Flag::PreviousManifest) && self.before.file(&self.manifest()).is_some()
    }

    /// Whether a file at `key` has the content of a source.
    fn is_copy(&self, key: &str, copy: &Node, source_key: &str, source: &Node) -> bool {
        if self.command.codec().is_none() || Codec::of_name(key).is_none() && Codec::of_name(source_key).is_none() {
            return copy.content == source.content;
        }
        decode(key, &copy.content) == decode(source_key, &source.content)
    }

    /// Whether the target has a source's bytes under a final name, closed and durable.
    fn is_stored(&self, source_key: &str, source: &Node, target: &Tree) -> bool {
        let is_safe = |node: &Node| node.lease.is_none() && node.is_durable;
        if self.merges() {
            let outputs = target.files_at(&self.command.target).filter(|(key, node)| !is_hidden(key) && is_safe(node));
            let stored: Vec<_> = outputs.filter_map(|(key, node)| decode(key, &node.content)).flatten().collect();
            return decode(source_key, &source.content)
                .is_some_and(|own| own.iter().all(|piece| stored.contains(piece)));
        }
        let key = self.layout.destination(&self.command, source_key);
        key.is_some_and(|key| {
            target.file(&key).is_some_and(|copy| is_safe(copy) && self.is_copy(&key, copy, source_key, source))
        })
    }
}
