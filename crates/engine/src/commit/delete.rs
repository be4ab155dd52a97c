//! `-delete`: removes the target's extra entries, and puts those in place that waited for their names.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::{StreamExt, stream};
use store::{ErrorKind, Kind};

use super::extras::{Extras, Tree};
use super::{Commit, linked_sources, moved_sources};
use crate::context::JobContext;
use crate::model::markers::marked_by;
use crate::model::{DeleteCap, FileResult, JobError, Mode, Placement, Publication, Reason, Record};
use crate::target::{CALLS_AT_ONCE, Target};

/// Checks `--max-delete <n>%` before copying adds files to the target. Returns the count that the share is taken of.
pub async fn check_share_before_copying(
    context: &JobContext,
    cap: DeleteCap,
    protected: BTreeSet<String>,
    earlier_count: Option<u64>,
    has_copied: bool,
) -> Result<u64, JobError> {
    let extras = Extras::find(context, protected, BTreeSet::new()).await?;
    if has_copied && earlier_count.is_none() {
        let unknown = "an earlier run of this job has copied without counting the files that the target had, so \
            --max-delete has no share to go by; give it a number of files, or use --discard";
        // At worst, the extra files are all that the target had.
        cap.check(extras.files, extras.files, "the target").map_err(|_| JobError::failed(unknown))?;
    }
    let count = extras.files_in_target.min(earlier_count.unwrap_or(u64::MAX));
    cap.check(extras.files, count, "the target").map(|()| count)
}

pub async fn delete_extras(commit: &mut Commit<'_>) -> Result<(), JobError> {
    let JobContext { spec, target, .. } = commit.context;
    if let (Some(target), true) = (target, spec.copy.options.placement == Placement::Atomic) {
        let (protected, replaced) = (std::mem::take(&mut commit.state.protected), staged_keys(commit).await?);
        let extras = Extras::find(commit.context, protected, replaced.clone()).await?;
        extras.blocked.values().try_for_each(|cause| Err(JobError::failed(cause)))?;
        return remove(commit, target, &extras, replaced, false).await;
    }
    let deletes = Deletes::find(commit, true).await?;
    let cap = spec.max_delete.filter(|_| spec.copy.mode != Mode::Check);
    let count = commit.state.facts.target_files.unwrap_or(deletes.extras.files_in_target);
    let within_cap = cap.map_or(Ok(()), |cap| cap.check(deletes.files(), count, "the target"));
    if target.is_none() {
        let result = if spec.copy.mode == Mode::Check { FileResult::Differs } else { FileResult::Deleted };
        deletes.extras.entries()?.try_for_each(|entry| commit.state.count_and_record(record(entry?, result), true))?;
        return within_cap;
    }
    within_cap?;
    deletes.make(commit).await
}

/// What is about to be deleted.
pub struct Deletes {
    extras: Extras,
    replaced: BTreeSet<String>,
    /// The extra files that stay, each with the key of the source that may have been moved from there.
    pub spared: Vec<(String, String)>,
}

impl Deletes {
    /// Pass `seeks_moved_sources` unless every rename since the listing is already known.
    pub async fn find(commit: &mut Commit<'_>, seeks_moved_sources: bool) -> Result<Self, JobError> {
        let (mut protected, mut replaced) = (std::mem::take(&mut commit.state.protected), staged_keys(commit).await?);
        let mut extras = Extras::find(commit.context, protected.clone(), replaced.clone()).await?;
        let has_extras = extras.entries()?.next().is_some();
        let mut linked = if has_extras { linked_sources::find(commit.context).await? } else { BTreeSet::new() };
        while !linked.is_empty() || !extras.blocked.is_empty() {
            for (key, cause) in std::mem::take(&mut extras.blocked) {
                if !commit.context.spec.copy.is_mirror {
                    return Err(JobError::failed(cause));
                }
                commit.state.note_incomplete(&key, Some(&cause));
                replaced.remove(&key);
                protected.insert(key);
            }
            protected.append(&mut linked);
            extras = Extras::find(commit.context, protected.clone(), replaced.clone()).await?;
        }
        std::mem::take(&mut extras.unreadable)
            .into_iter()
            .try_for_each(|(key, cause)| tolerate(commit, &key, cause))?;
        let mut spared = Vec::new();
        if let Some(target) = &commit.context.target {
            for directory in &extras.locked {
                target.heed_locks_in(directory).await?;
            }
            if seeks_moved_sources {
                spared = moved_sources::protect(commit, &mut extras, &mut replaced).await?;
            }
        }
        Ok(Deletes { spared, extras, replaced })
    }

    pub fn files(&self) -> u64 {
        self.extras.files
    }

    pub async fn make(self, commit: &mut Commit<'_>) -> Result<(), JobError> {
        let Some(target) = &commit.context.target else { return Ok(()) };
        commit.confirm().await?;
        if let Some(lock) = &commit.lock {
            lock.confirm().await?;
        }
        tracing::debug!("deleting {} files", self.extras.files);
        commit.state.progress.publication = Publication::Begun;
        remove(commit, target, &self.extras, self.replaced, true).await?;
        commit.state.progress.publication = Publication::Done;
        Ok(())
    }
}

pub(super) fn record((key, status): hadoop_io::listing::Record, result: FileResult) -> Record {
    Record { is_directory: status.is_directory, ..Record::new(key, None, status.length, result, Reason::Extra) }
}

fn tolerate(commit: &mut Commit, key: &str, cause: String) -> Result<(), JobError> {
    let spec = &commit.context.spec.copy;
    if !spec.options.ignore_failures {
        return Err(JobError::failed(cause));
    }
    commit.state.note_incomplete(key, Some(&cause));
    commit.state.progress.notice(format!("{}: {cause}", spec.excuse()));
    Ok(())
}

/// The keys for which a staged replacement is waiting.
async fn staged_keys(commit: &Commit<'_>) -> Result<BTreeSet<String>, JobError> {
    let mut keys = commit.state.facts.type_conflicts.clone();
    let Some(target) = &commit.context.target else { return Ok(keys) };
    for key in &commit.state.facts.type_conflicts {
        // The replacement is missing if its source has failed under `-i`.
        if target.replacement(key)?.stat().await?.is_none() {
            keys.remove(key);
        }
    }
    Ok(keys)
}

/// Removes the extra entries. `_SUCCESS` markers go first, including those that the commit will publish again.
async fn remove(
    commit: &mut Commit<'_>,
    target: &Target,
    extras: &Extras,
    mut staged: BTreeSet<String>,
    is_counted: bool,
) -> Result<(), JobError> {
    let (mut marked, mut has_extra_markers) = (HashSet::new(), false);
    for tree in extras.trees()? {
        let key = tree?.key;
        has_extra_markers |= marked_by(&key).is_some();
        for directory in commit.context.marked.above(&key).into_iter().rev() {
            if commit.context.spec.copy.replaces() && marked.insert(directory.clone()) {
                target.withdraw_marker(&directory).await?;
            }
        }
    }
    if has_extra_markers {
        staged = remove_some(commit, target, (extras, true), staged, is_counted).await?;
    }
    staged = remove_some(commit, target, (extras, false), staged, is_counted).await?;
    for key in staged {
        target.swap_in(&key).await?;
    }
    Ok(())
}

/// Removes either the extra markers or all other extras. Returns the staged keys that are not swapped in yet.
async fn remove_some(
    commit: &mut Commit<'_>,
    target: &Target,
    (extras, are_markers): (&Extras, bool),
    staged: BTreeSet<String>,
    is_counted: bool,
) -> Result<BTreeSet<String>, JobError> {
    let (staged, has_failed) = (&Mutex::new(staged), &AtomicBool::new(false));
    let remove = |tree: io::Result<Tree>| async move {
        let Tree { key, is_directory, entries } = tree?;
        if marked_by(&key).is_some() != are_markers {
            return Ok((key, entries, None));
        }
        let removed = target.remove(&key, if is_directory { Kind::Directory } else { Kind::File }).await;
        let is_awaited = removed.is_ok() && staged.lock().unwrap().remove(&key);
        let swapped = if is_awaited { target.swap_in(&key).await } else { Ok(()) };
        Ok::<_, JobError>((key, entries, Some((removed, swapped))))
    };
    // After a failure, the calls in flight are still awaited, so that every deletion is recorded.
    let trees = extras.trees()?.take_while(|_| !has_failed.load(Relaxed));
    let (mut removals, mut entries) = (stream::iter(trees).map(remove).buffered(CALLS_AT_ONCE), extras.entries()?);
    let (keeps_records, mut result) = (commit.context.spec.copy.keeps_records, Ok(()));
    while let Some(removal) = removals.next().await {
        let (key, count, results) = removal?;
        let Some((removed, swapped)) = results else {
            entries.by_ref().take(count).for_each(drop);
            continue;
        };
        for entry in entries.by_ref().take(if is_counted { count } else { 0 }) {
            let record = match &removed {
                Ok(()) => record(entry?, FileResult::Deleted),
                Err(error) => Record { detail: Some(error.message.clone()), ..record(entry?, FileResult::Failed) },
            };
            tracing::debug!("{:?} {}: {}", record.result, record.key, record.reason.in_words());
            if commit.context.spec.copy.has_state {
                commit.context.pairs.set(record.key.clone(), None)?;
            }
            commit.state.count_and_record(record, keeps_records)?;
        }
        let removed = removed.or_else(|error| match is_counted && error.kind != ErrorKind::Unreachable {
            true => tolerate(commit, &key, error.message),
            false => Err(error.into()),
        });
        result = result.and(removed).and(swapped.map_err(JobError::from));
        has_failed.store(result.is_err(), Relaxed);
    }
    result.map(|()| std::mem::take(&mut *staged.lock().unwrap()))
}
