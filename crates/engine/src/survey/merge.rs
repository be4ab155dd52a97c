//! Walks the source, the target and the state side by side, in tree order.

use std::collections::HashSet;
use std::io;
use std::iter::Peekable;
use std::sync::Arc;

use store::{Status, Uri};

use super::renames::Candidates;
use super::scope::Depth;
use super::side::{Entries, Listed};
use crate::context::{JobContext, SurveyedTarget};
use crate::listing::{self, ListingWriter, records};
use crate::model::keys::{self, TreeMap};
use crate::model::markers::marked_by;
use crate::model::{Amount, CachedPair, Identity, JobError, Preserve, names};
use crate::state::PairView;
use crate::target::Attributes;

/// The scratch file of the entries that need a worker, and of those that the selection leaves out.
pub const CHANGED: &str = "changed.seq";
pub const UNCHANGED: &str = "unchanged.seq";
/// The unchanged `_SUCCESS` files. They need a worker after all if anything changes beside or below them.
const UNCHANGED_MARKERS: &str = "unchangedMarkers.seq";
/// With more extra trees than this, the commit lists the whole target again.
const MAX_EXTRA_TREES: usize = 10_000;

type Cached = Box<dyn Iterator<Item = io::Result<(String, CachedPair)>> + Send>;

/// The input of one merge. A survey merges again after it has followed renames.
pub struct Pass {
    pub context: Arc<JobContext>,
    pub pairs: PairView,
    /// The keys at which the surveyed parts start.
    pub tops: Arc<TreeMap<Depth>>,
    /// The directories that a planner has claimed. Nothing below them is listed in the source.
    pub claimed: TreeMap<()>,
    pub source: Entries,
    pub target: Entries,
    /// The keys below which a side could not be listed.
    pub unknown_sources: TreeMap<()>,
    pub unknown_targets: TreeMap<()>,
    pub finds_renames: bool,
    /// The fingerprints of the keys to which a dry run would have moved equal files.
    pub pretended: HashSet<u128>,
    /// Set for a mirror's full comparison. Rounds change the target meanwhile, so it adds nothing to the state.
    pub is_only_looking: bool,
}

pub struct Findings {
    /// The entries that need a worker. Directories count as files here.
    pub changed: Amount,
    /// The changed entries by the top of their part.
    pub changed_by_part: TreeMap<Amount>,
    pub unchanged: Amount,
    pub unchanged_directories: u64,
    /// Up to a limit, the directories whose attributes differ. They need no worker, since the commit sets those.
    pub directories_with_other_attributes: Vec<String>,
    /// The source has a file. Directories do not count, since a disk that has replaced the source may have those.
    pub has_sources: bool,
    pub target: SurveyedTarget,
}

pub struct Merge {
    context: Arc<JobContext>,
    tops: Arc<TreeMap<Depth>>,
    claimed: TreeMap<()>,
    unknown_sources: TreeMap<()>,
    unknown_targets: TreeMap<()>,
    pretended: HashSet<u128>,
    is_only_looking: bool,
    changed: ListingWriter,
    unchanged: ListingWriter,
    unchanged_markers: ListingWriter,
    /// The fingerprints of the directories below which anything changes.
    changed_directories: HashSet<u64>,
    /// The last directory that only the target has. All below it is extra too, and needs no entry of its own.
    last_extra_tree: Option<String>,
    own_temporary_prefix: String,
    candidates: Option<Candidates>,
    findings: Findings,
}

/// What the source, the target and the state have at one key. An object store may have both a file and a directory.
struct Row {
    key: String,
    sources: Vec<Listed>,
    targets: Vec<Listed>,
    cached: Option<CachedPair>,
    has_sources_below: bool,
}

impl Merge {
    pub fn run(pass: Pass) -> Result<(Findings, Option<Candidates>), JobError> {
        let Pass { context, pairs, tops, source, target, unknown_sources, unknown_targets, pretended, .. } = pass;
        let create = |name| listing::create(&context.scratch.join(name));
        let mut merge = Merge {
            tops: tops.clone(),
            claimed: pass.claimed,
            unknown_sources,
            unknown_targets,
            pretended,
            is_only_looking: pass.is_only_looking,
            changed: create(CHANGED)?,
            unchanged: create(UNCHANGED)?,
            unchanged_markers: create(UNCHANGED_MARKERS)?,
            changed_directories: HashSet::new(),
            last_extra_tree: None,
            own_temporary_prefix: format!("/{}", context.attempt.job_prefix()),
            candidates: pass.finds_renames.then(|| Candidates::new(&context.scratch)),
            findings: Findings {
                changed: Amount::default(),
                changed_by_part: TreeMap::new(),
                unchanged: Amount::default(),
                unchanged_directories: 0,
                directories_with_other_attributes: Vec::new(),
                has_sources: false,
                target: SurveyedTarget { files: 0, extra_trees: Some(Vec::new()) },
            },
            context,
        };
        let cached = TreeMap::clone(&tops).into_iter().flat_map(move |(top, depth)| {
            let is_meant = move |(key, _): &(String, CachedPair), top: &str| depth != Depth::Directory || key == top;
            pairs.at_or_below(&top.0).take_while(move |pair| pair.as_ref().ok().is_none_or(|it| is_meant(it, &top.0)))
        });
        let (mut source, mut target, mut cached) =
            (source.peekable(), target.peekable(), (Box::new(cached) as Cached).peekable());
        merge.take_claimed();
        while let Some(row) = next_row(&mut source, &mut target, &mut cached)? {
            merge.take(row)?;
        }
        merge.finish()
    }

    /// Only the planner knows what changes in a claimed directory, so each counts as changed, and may hold extra
    /// entries.
    fn take_claimed(&mut self) {
        for key in Vec::from_iter(self.claimed.keys().map(|key| key.0.clone())) {
            self.note_change_at(&keys::any_child(&key));
            let trees = &mut self.findings.target.extra_trees;
            match trees {
                _ if key.is_empty() => *trees = None,
                Some(trees) if self.context.spec.copy.options.delete => trees.push((key, true)),
                _ => {}
            }
        }
    }

    fn take(&mut self, row: Row) -> Result<(), JobError> {
        let claim = if self.claimed.is_empty() { None } else { keys::at_or_above(&self.claimed, &row.key).last() };
        let is_claimed = claim.is_some();
        if claim.is_some_and(|(top, ())| top != row.key) && row.sources.is_empty() {
            return self.take_below_claimed(row);
        }
        let is_unknown =
            |unknown: &TreeMap<()>| !unknown.is_empty() && keys::at_or_above(unknown, &row.key).next().is_some();
        let (has_unknown_source, has_unknown_target) =
            (is_unknown(&self.unknown_sources), is_unknown(&self.unknown_targets));
        for target in &row.targets {
            self.take_target(&row, &target.status);
        }
        if !is_claimed && !has_unknown_source && !has_unknown_target && marked_by(&row.key).is_none() {
            self.find_renames(&row)?;
        }
        if row.cached.is_some() && row.targets.is_empty() && !has_unknown_target {
            self.context.pairs.set(row.key.clone(), None)?;
        }
        let Row { sources, targets, cached, .. } = row;
        for source in sources {
            let target = targets.iter().find(|target| target.status.is_directory == source.status.is_directory);
            let copy = target.map(|target| &target.status);
            self.findings.has_sources |= !source.status.is_directory;
            match source.status.is_directory {
                true => self.take_directory(source, copy, cached.as_ref(), targets.is_empty())?,
                false => self.take_file(source, copy, cached.as_ref())?,
            }
        }
        Ok(())
    }

    /// Counts the target's files there, and forgets the pairs whose copies are gone.
    fn take_below_claimed(&mut self, row: Row) -> Result<(), JobError> {
        let is_file = |target: &&Listed| !target.status.is_directory && !names::is_lock(keys::name(&row.key));
        self.findings.target.files += row.targets.iter().filter(is_file).count() as u64;
        if row.cached.is_some() && row.targets.is_empty() && self.unknown_targets.is_empty() {
            self.context.pairs.set(row.key, None)?;
        }
        Ok(())
    }

    /// Counts an entry of the target, and notes it for `-delete` if it may be extra.
    fn take_target(&mut self, row: &Row, status: &Status) {
        let (key, spec, is_lock) = (&row.key, &self.context.spec, names::is_lock(keys::name(&row.key)));
        self.findings.target.files += u64::from(!status.is_directory && !is_lock);
        if !spec.copy.options.delete || key.is_empty() {
            return;
        }
        // The commit has to look at another job's lock, and to report a directory that cannot be listed.
        let is_trouble =
            is_lock && keys::parent(key) != Some("") || self.unknown_targets.contains_key(&key.as_str().into());
        let has_source = row.sources.iter().any(|source| source.status.is_directory == status.is_directory)
            || status.is_directory && row.has_sources_below;
        let is_passed_over = || {
            is_lock
                || key.contains(&self.own_temporary_prefix)
                || spec.copy.is_live && key.split('/').any(names::is_uncommitted)
        };
        let is_in_last =
            || self.last_extra_tree.as_ref().is_some_and(|top| top != key && keys::is_at_or_below(key, top));
        if !is_trouble && (has_source || is_passed_over() || is_in_last()) {
            return;
        }
        if status.is_directory && !has_source {
            self.last_extra_tree = Some(key.clone());
        }
        let is_whole = self.tops.get(&"".into()) == Some(&Depth::Tree);
        let trees = &mut self.findings.target.extra_trees;
        trees.take_if(|trees| is_lock && is_whole || trees.len() >= MAX_EXTRA_TREES);
        trees.iter_mut().for_each(|trees| trees.push((key.clone(), status.is_directory)));
        self.note_change_at(key);
    }

    /// Notes a source that is new at this key, and a copy whose source has left it.
    fn find_renames(&mut self, Row { key, sources, targets, cached, .. }: &Row) -> io::Result<()> {
        let (Some(candidates), spec) = (&mut self.candidates, &self.context.spec) else { return Ok(()) };
        let lasting = |status: &Status| match status.is_directory {
            // A local disk reuses a directory's inode, and HDFS does not.
            true => (status.id != 0 && status.changed == 0).then(|| status.id.to_string()),
            false => Identity::of(status).lasting(),
        };
        let is_selected = |status: &Status| status.is_directory || spec.selection.takes(status.len, status.modified);
        let copy = cached.as_ref().and_then(|cached| {
            let is_it = |target: &&Listed| match cached.is_directory {
                true => target.status.is_directory,
                false => !target.status.is_directory && Identity::of(&target.status) == cached.target,
            };
            targets.iter().find(is_it).and(Some((cached, cached.source.lasting()?)))
        });
        let mut is_copied = false;
        for source in sources.iter().map(|source| &source.status) {
            // An object has no id, only an ETag that a second one may have too. So it never counts as having left a key
            // at which the source still has something.
            let stays = |(cached, id): &(&CachedPair, String)| {
                cached.source.id == 0 || !is_selected(source) || lasting(source).as_ref() == Some(id)
            };
            is_copied |= copy.as_ref().is_some_and(stays);
            let has_other_kind = !source.is_directory && targets.iter().any(|target| target.status.is_directory);
            if let Some(id) = lasting(source).filter(|id| copy.as_ref().is_none_or(|(_, known)| known != id))
                && is_selected(source)
                && !has_other_kind
            {
                candidates.arrival(&id, key, source, !targets.is_empty())?;
            }
        }
        match copy.filter(|_| !is_copied) {
            Some((cached, id)) => candidates.departure(&id, key, cached),
            None => Ok(()),
        }
    }

    fn take_directory(
        &mut self,
        source: Listed,
        copy: Option<&Status>,
        cached: Option<&CachedPair>,
        is_gone_from_target: bool,
    ) -> Result<(), JobError> {
        let (spec, status) = (self.context.spec.clone(), &source.status);
        let pair = Some(CachedPair::of_directory(status.id)).filter(|_| status.id != 0 && !self.is_only_looking);
        if pair.is_some() && (is_gone_from_target || pair.as_ref() != cached) {
            self.context.pairs.set(source.key.clone(), pair)?;
        }
        let keeps_stripes = spec.copy.options.preserve.erasure_coding && status.erasure_policy.is_some();
        let has_policies = |copy: &&Status| !keeps_stripes || copy.erasure_policy == status.erasure_policy;
        let Some(copy) = copy.filter(has_policies).filter(|_| !spec.copy.preserves_policies) else {
            return self.add_changed(source.into_record());
        };
        let unequal = &self.findings.directories_with_other_attributes;
        if unequal.len() < MAX_EXTRA_TREES && !self.has_attributes(&source, copy)? {
            self.findings.directories_with_other_attributes.push(source.key.clone());
        }
        self.add_unchanged(source.into_record())
    }

    fn take_file(
        &mut self,
        source: Listed,
        copy: Option<&Status>,
        cached: Option<&CachedPair>,
    ) -> Result<(), JobError> {
        let (spec, status) = (self.context.spec.clone(), &source.status);
        if !spec.selection.takes(status.len, status.modified) {
            let (key, record) = source.into_record();
            return Ok(self.changed.append(&key, &record)?);
        }
        let marked = marked_by(&source.key);
        marked.inspect(|directory| self.context.marked.add(directory));
        // Only a directory's listing tells whether a file is open. A file that was looked up alone goes to a worker.
        let is_listed = marked.is_some() || !self.tops.contains_key(&source.key.as_str().into());
        let is_equal = match copy.zip(cached).filter(|(copy, cached)| is_listed && cached.proves(status, copy)) {
            Some((copy, _)) => self.has_attributes(&source, copy)?,
            None => self.take_pretended(&source.key),
        };
        match (is_equal, marked.is_some(), source.into_record()) {
            (false, _, record) => self.add_changed(record),
            (true, false, record) => self.add_unchanged(record),
            (true, true, (key, record)) => Ok(self.unchanged_markers.append(&key, &record)?),
        }
    }

    /// Whether a dry run would have moved an equal file to this key. Such a move removes the markers above it.
    fn take_pretended(&mut self, key: &str) -> bool {
        let is_pretended = !self.pretended.is_empty() && self.pretended.contains(&keys::fingerprint(key));
        if is_pretended {
            self.note_change_at(key);
        }
        is_pretended
    }

    fn has_attributes(&self, source: &Listed, copy: &Status) -> Result<bool, JobError> {
        let JobContext { spec, stores, target_stores, .. } = &*self.context;
        if spec.copy.options.preserve == Preserve::default() && !spec.copy.is_raw && !spec.copy.preserves_policies {
            return Ok(true);
        }
        let from = stores.locate(&Uri::parse(&source.source)?)?;
        let to = target_stores.locate(&spec.copy.work_path.join(&source.key))?;
        Ok(Attributes::are_plainly_equal(&spec.copy, (&from, &source.status), (&to, copy)))
    }

    fn note_change_at(&mut self, key: &str) {
        for directory in keys::ancestry(key).skip(1) {
            if !self.changed_directories.insert(keys::short_fingerprint(directory)) {
                break;
            }
        }
    }

    fn add_changed(&mut self, (key, record): hadoop_io::listing::Record) -> Result<(), JobError> {
        self.note_change_at(&key);
        self.findings.changed += Amount::file(record.length);
        if let Some((top, _)) = keys::at_or_above(&self.tops, &key).next() {
            *self.findings.changed_by_part.entry(top.into()).or_default() += Amount::file(record.length);
        }
        Ok(self.changed.append(&key, &record)?)
    }

    fn add_unchanged(&mut self, (key, record): hadoop_io::listing::Record) -> Result<(), JobError> {
        match record.is_directory {
            true => self.findings.unchanged_directories += 1,
            false => self.findings.unchanged += Amount::file(record.length),
        }
        Ok(self.unchanged.append(&key, &record)?)
    }

    fn finish(mut self) -> Result<(Findings, Option<Candidates>), JobError> {
        self.unchanged_markers.flush()?;
        for record in records(&self.context.scratch.join(UNCHANGED_MARKERS))? {
            let record = record?;
            match self.changed_directories.contains(&keys::short_fingerprint(marked_by(&record.0).unwrap_or_default()))
            {
                true => self.add_changed(record)?,
                false => self.add_unchanged(record)?,
            }
        }
        // Only the parts of the source are listed, so the commit must not search the whole target for extra entries.
        if self.tops.get(&"".into()) != Some(&Depth::Tree) {
            let trees = self.tops.iter().filter(|(_, depth)| **depth != Depth::Directory);
            self.findings
                .target
                .extra_trees
                .get_or_insert_with(|| trees.map(|(key, _)| (key.0.clone(), true)).collect());
        }
        self.changed.flush()?;
        self.unchanged.flush()?;
        Ok((self.findings, self.candidates))
    }
}

fn next_row(
    source: &mut Peekable<Entries>,
    target: &mut Peekable<Entries>,
    cached: &mut Peekable<Cached>,
) -> io::Result<Option<Row>> {
    source.next_if(Result::is_err).or(target.next_if(Result::is_err)).transpose()?;
    cached.next_if(Result::is_err).transpose()?;
    let listed = [source.peek(), target.peek()].into_iter().flatten().flatten().map(|listed| &listed.key);
    let heads = listed.chain(cached.peek().into_iter().flatten().map(|(key, _)| key));
    let Some(key) = heads.min_by(|a, b| keys::tree_order(a, b)).cloned() else { return Ok(None) };
    let take = |side: &mut Peekable<Entries>| {
        std::iter::from_fn(|| side.next_if(|next| matches!(next, Ok(next) if next.key == key))?.ok()).collect()
    };
    let (sources, targets) = (take(source), take(target));
    let cached = cached.next_if(|next| matches!(next, Ok((next, _)) if *next == key)).transpose()?;
    let has_sources_below = matches!(source.peek(), Some(Ok(next)) if keys::is_at_or_below(&next.key, &key));
    Ok(Some(Row { key, sources, targets, cached: cached.map(|(_, pair)| pair), has_sources_below }))
}
