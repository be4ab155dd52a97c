//! Finds what the target has and the listing lacks, by merging the two in tree order.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt, stream};
use hadoop_io::CopyListingFileStatus;
use hadoop_io::listing::{Record, Sorter};

use store::Status;

use super::delete_filter::DeleteFilter;
use crate::context::JobContext;
use crate::listing::{self, Entry, LEFT_OUT, LISTING, SortedKeys, SortedWalk, Walk, records, sort_keys, sort_walk};
use crate::model::keys::{TreeKey, TreeMap};
use crate::model::names;
use crate::model::{JobError, Root, blocking, keys};
use crate::target::CALLS_AT_ONCE;

pub struct Extras {
    /// A local SequenceFile of the extra entries, in tree order.
    path: PathBuf,
    /// The positions in that file of the entries that have to stay after all.
    kept: BTreeSet<u64>,
    pub files: u64,
    pub files_in_target: u64,
    /// The directories that could not be listed and may hold more, each with the cause.
    pub unreadable: Vec<(String, String)>,
    /// The keys that cannot be replaced, since something at or below them has to stay, each with the cause.
    pub blocked: BTreeMap<String, String>,
    /// The keys of the directories below the target's top that hold other jobs' locks.
    pub locked: Vec<String>,
}

/// An extra entry that is not inside another extra directory.
pub struct Tree {
    pub key: String,
    pub is_directory: bool,
    /// How many entries it has, counting itself.
    pub entries: usize,
}

/// The extra directories above the present key that may still be deleted, each with its position.
#[derive(Default)]
struct Ancestors(Vec<(String, u64)>);

impl Ancestors {
    fn move_to(&mut self, key: &str) {
        while self.0.pop_if(|(directory, _)| !keys::is_at_or_below(key, directory)).is_some() {}
    }

    /// Takes the directories that hold `key`. On an object store, a directory may also have the same key as a file.
    fn take_those_of(&mut self, key: &str) -> impl Iterator<Item = u64> {
        self.0.extract_if(.., move |(directory, _)| directory != key).map(|(_, place)| place)
    }
}

/// Walks the whole target, or only the trees in which a survey has seen extra entries.
async fn walk_target(context: &JobContext, replaced: &BTreeSet<String>) -> Result<Walk, JobError> {
    let JobContext { spec, target_stores, surveyed, .. } = context;
    let (top, at_once) = (&spec.copy.work_path, spec.copy.tuning.directories_at_once);
    let Some(trees) = surveyed.get().and_then(|surveyed| surveyed.extra_trees.as_ref()) else {
        return Ok(Walk::below(target_stores.clone(), top.clone(), at_once));
    };
    let mut wanted = TreeMap::<bool>::new();
    for (key, is_directory) in trees.iter().cloned().chain(replaced.iter().map(|key| (key.clone(), true))) {
        *wanted.entry(TreeKey(key)).or_default() |= is_directory;
    }
    let is_outermost = |key: &str| !keys::at_or_above(&wanted, key).any(|(above, is_tree)| above != key && *is_tree);
    let outermost =
        Vec::from_iter(wanted.iter().filter(|(key, _)| is_outermost(&key.0)).map(|(key, it)| (key.0.clone(), *it)));
    let look = |(key, is_directory): (String, bool)| async move {
        let place = target_stores.locate(&top.join(&key))?;
        let mut found = Vec::from_iter(place.stat().await?);
        // If a file and a directory share the key, a stat shows only the file.
        if is_directory && place.is_object() && found.iter().any(|status| !status.is_directory) {
            found.push(Status { is_directory: true, ..Status::default() });
        }
        let root = |status| Root { source: place.uri.clone(), status, key: key.clone(), is_listed: true };
        Ok::<_, JobError>(Vec::from_iter(found.into_iter().map(root)))
    };
    let roots: Vec<Root> = stream::iter(outermost).map(look).buffered(CALLS_AT_ONCE).try_concat().await?;
    Ok(Walk::of_trees(target_stores.clone(), Box::new(roots.into_iter().map(Ok)), at_once))
}

impl Extras {
    /// `replaced` holds the keys for which a staged replacement is waiting.
    pub async fn find(
        context: &JobContext,
        protected: BTreeSet<String>,
        replaced: BTreeSet<String>,
    ) -> Result<Self, JobError> {
        let JobContext { spec, attempt, scratch, .. } = context;
        let (own_temporary, mut locked) = (format!("/{}", attempt.job_prefix()), Vec::new());
        let describe = |Entry { key, status, .. }| {
            if names::is_lock(keys::name(&key)) {
                locked.extend(keys::parent(&key).filter(|parent| !parent.is_empty()).map(str::to_owned));
            }
            let (is_directory, length, modification_time) = (status.is_directory, status.len, status.modified);
            let length = if length == Status::LINK_LEN { 0 } else { length };
            let status = CopyListingFileStatus { is_directory, length, modification_time, ..Default::default() };
            (!key.contains(&own_temporary)).then_some((key, status))
        };
        let walk = walk_target(context, &replaced).await?;
        let [listing, left_out] = [LISTING, LEFT_OUT].map(|name| scratch.join(name));
        let (listed, left_out, target) = tokio::try_join!(
            biased;
            sort_keys(&listing, scratch),
            sort_keys(&left_out, scratch),
            sort_walk(walk, Sorter::new(keys::tree_order, scratch), describe),
        )?;
        let filter = DeleteFilter::new(spec, listing::roots(spec, scratch)?, protected)?;
        let mut extras = Extras {
            path: scratch.join("extras.seq"),
            kept: BTreeSet::new(),
            files: 0,
            files_in_target: 0,
            unreadable: Vec::new(),
            blocked: BTreeMap::new(),
            locked,
        };
        let extras =
            blocking(move || extras.merge(listed, left_out, target, &filter, &replaced).map(|()| extras)).await?;
        let files_in_target = context.surveyed.get().map_or(extras.files_in_target, |surveyed| surveyed.files);
        Ok(Extras { files_in_target, ..extras })
    }

    fn merge(
        &mut self,
        mut listed: SortedKeys,
        mut left_out: SortedKeys,
        target: SortedWalk,
        filter: &DeleteFilter,
        replaced: &BTreeSet<String>,
    ) -> Result<(), JobError> {
        for (key, cause) in &target.unreadable {
            self.blocked.extend(filter.blocked_by(key, replaced));
            if !filter.protects(key)? && !filter.protects(&keys::any_child(key))? && !filter.is_excluded_tree(key) {
                self.unreadable.push((key.clone(), cause.clone()));
            }
        }
        let partly_unknown: HashSet<&str> = target.unreadable.iter().flat_map(|(key, _)| keys::ancestry(key)).collect();
        let (mut writer, mut written) = (listing::create(&self.path)?, 0);
        let (mut ancestors, mut spared_tree) = (Ancestors::default(), None::<String>);
        for record in target.records {
            let (key, status) = record?;
            let is_lock = names::is_lock(keys::name(&key));
            self.files_in_target += u64::from(!status.is_directory && !is_lock);
            if is_lock || listed.has(&key, status.is_directory)? {
                continue;
            }
            ancestors.move_to(&key);
            let is_in_spared_tree = spared_tree.as_ref().is_some_and(|top| keys::is_at_or_below(&key, top));
            let spares_tree = !is_in_spared_tree && (left_out.has(&key, false)? || filter.may_be_in_use(&key, &status));
            if spares_tree {
                spared_tree = Some(key.clone());
            }
            if is_in_spared_tree
                || spares_tree
                || filter.protects(&key)?
                || filter.is_unselected(&key, status.is_directory)
                || !status.is_directory && filter.leaves_out(&key, status.length, status.modification_time)?
            {
                self.blocked.extend(filter.blocked_by(&key, replaced));
                self.kept.extend(ancestors.take_those_of(&key));
            } else if !(status.is_directory && partly_unknown.contains(key.as_str())) {
                self.files += u64::from(!status.is_directory);
                writer.append(&key, &status)?;
                ancestors.0.extend(status.is_directory.then_some((key, written)));
                written += 1;
            }
        }
        Ok(writer.flush()?)
    }

    /// Spares the files that `stays` picks, and the directories that hold them.
    pub fn keep(&mut self, mut stays: impl FnMut(&str, u64) -> Result<bool, JobError>) -> Result<(), JobError> {
        let mut ancestors = Ancestors::default();
        for (place, record) in (0..).zip(records(&self.path)?) {
            let (key, status) = record?;
            ancestors.move_to(&key);
            if status.is_directory {
                ancestors.0.push((key, place));
            } else if stays(&key, status.length)? {
                self.kept.extend(ancestors.take_those_of(&key).chain([place]));
                self.files -= 1;
            }
        }
        Ok(())
    }

    pub fn entries(&self) -> io::Result<impl Iterator<Item = io::Result<Record>>> {
        let goes = move |(place, record): &(u64, io::Result<Record>)| record.is_err() || !self.kept.contains(place);
        Ok((0..).zip(records(&self.path)?).filter(goes).map(|(_, record)| record))
    }

    /// The outermost extra entries, in the order of [`Extras::entries`].
    pub fn trees(&self) -> io::Result<impl Iterator<Item = io::Result<Tree>>> {
        let mut entries = self.entries()?.peekable();
        Ok(std::iter::from_fn(move || {
            Some(entries.next()?.map(|(key, status)| {
                let is_inside = |next: &io::Result<Record>| {
                    status.is_directory
                        && matches!(next, Ok((next, _)) if *next != key && keys::is_at_or_below(next, &key))
                };
                let entries = 1 + std::iter::from_fn(|| entries.next_if(is_inside)).count();
                Tree { key, is_directory: status.is_directory, entries }
            }))
        }))
    }
}
