//! A round's deletes, and the guards that hold them back.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::backlog::{LONGEST_BURST, Leftovers, Round};
use super::{Halt, Session, State};
use crate::commit::Commit;
use crate::commit::delete::Deletes;
use crate::context::SurveyedTarget;
use crate::listing::{Found, Walk};
use crate::model::keys::{self, TreeMap};
use crate::model::{DeleteCap, Follows, JobError};
use crate::state::JobState;
use crate::survey;

/// The earlier deletes that still count against `--max-delete`. It is part of `mirror.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecentDeletes {
    /// When files were deleted in the last minute, and how many.
    batches: Vec<(i64, u64)>,
    /// The files deleted just before a refused batch. They never expire, or a restart would let that batch through.
    pub before_refusal: u64,
}

impl RecentDeletes {
    fn count(&mut self, now: i64) -> u64 {
        self.batches.retain(|(time, _)| now - time < LONGEST_BURST);
        self.before_refusal + self.batches.iter().map(|(_, files)| files).sum::<u64>()
    }
}

/// The keys at and below which the target may have extra entries.
fn extra_trees(surveyed: Option<&SurveyedTarget>) -> TreeMap<()> {
    match surveyed.and_then(|surveyed| surveyed.extra_trees.as_ref()) {
        Some(trees) => trees.iter().map(|(key, _)| (key.as_str().into(), ())).collect(),
        None => [("".into(), ())].into(),
    }
}

/// Keeps the deletes away from keys that are in doubt or were not copied. A `staged` replacement that overlaps one of
/// those keys is not swapped in.
fn protect(state: &mut JobState, doubts: Option<&TreeMap<()>>, trees: &TreeMap<()>, staged: BTreeSet<String>) {
    let uncopied = state.protected.iter().map(|key| (key.as_str().into(), ()));
    let kept: TreeMap<()> = doubts.into_iter().flatten().map(|(key, ())| (key.clone(), ())).chain(uncopied).collect();
    // A swap deletes the old entry, and only within `trees` has the survey listed all that this holds.
    let may_swap =
        |key: &String| keys::at_or_above(trees, key).next().is_some() && keys::overlapping(&kept, key).next().is_none();
    let (swapped, waiting): (BTreeSet<_>, BTreeSet<_>) = staged.into_iter().partition(may_swap);
    state.protected.extend(kept.into_keys().map(|key| key.0).chain(waiting));
    state.facts.type_conflicts = swapped;
}

impl Session<'_> {
    /// Deletes the round's extra entries. What has to wait goes into `leftovers`.
    ///
    /// `staged` has the keys at which a file is ready to replace a directory, or the reverse.
    pub(super) async fn delete(
        &self,
        round: &Round,
        commit: &mut Commit<'_>,
        staged: BTreeSet<String>,
        has_sources: bool,
        leftovers: &mut Leftovers,
    ) -> Result<(), Halt> {
        let (cap, surveyed) = (commit.context.spec.max_delete, commit.context.surveyed.get());
        let (trees, is_whole) = (extra_trees(surveyed), survey::is_whole(&round.scope));
        if trees.is_empty() {
            return Ok(());
        }
        // The cap is meant for a burst of deletes as a whole.
        if cap.is_some() && !round.ends_burst && !is_whole {
            leftovers.in_burst.extend(trees.into_keys().map(|key| key.0));
            return Ok(());
        }
        let Some(deletes) = self.find_certain_deletes(round, commit, &trees, staged, leftovers).await? else {
            return Ok(());
        };
        self.await_roots().await?;
        if deletes.files() > 0 {
            if is_whole && !has_sources {
                self.check_empty_source()?;
            }
            if let Some(cap) = cap {
                self.count_against(cap, deletes.files(), surveyed.filter(|_| is_whole).map(|it| it.files)).await?;
            }
        }
        self.confirm_lock().await?;
        Ok(deletes.make(commit).await?)
    }

    /// Leaves out each entry that may be the copy of a source which has moved or come back since the survey.
    /// `None` if that cannot be told for any of them.
    async fn find_certain_deletes(
        &self,
        round: &Round,
        commit: &mut Commit<'_>,
        trees: &TreeMap<()>,
        staged: BTreeSet<String>,
        leftovers: &mut Leftovers,
    ) -> Result<Option<Deletes>, JobError> {
        let (mirror, is_whole) = (self.mirror, survey::is_whole(&round.scope));
        let all_trees = || trees.keys().map(|key| key.0.clone());
        self.know_all_changes().await?;
        let has_events = mirror.follows() == Follows::Events;
        let doubts = mirror.state().backlog.in_doubt(round.id, &commit.state.incomplete).filter(|_| has_events);
        if doubts.is_none() && !is_whole {
            leftovers.keys.extend(all_trees().map(|key| (key, None)));
            return Ok(None);
        }
        let is_doubted = |key: &String| doubts.iter().any(|doubts| keys::overlapping(doubts, key).next().is_some());
        leftovers.keys.extend(all_trees().filter(is_doubted).map(|key| (key, None)));
        protect(commit.state, doubts.as_ref(), trees, staged);

        // A round of the whole tree follows a gap in the events. A source that it has failed to copy may have been
        // renamed in that gap, and then its only copy looks extra.
        let may_have_missed_renames = doubts.is_none() || is_whole && !commit.state.incomplete.is_empty();
        let deletes = Deletes::find(commit, may_have_missed_renames).await?;
        for (key, _) in &deletes.spared {
            let tree = keys::at_or_above(trees, key).map(|(tree, ())| tree).find(|tree| !tree.is_empty());
            leftovers.keys.push((tree.unwrap_or(key).into(), None));
        }
        mirror.state().backlog.suspect_renames(round.id, deletes.spared.iter().filter(|_| has_events).cloned());
        Ok(Some(deletes))
    }

    /// A source without files may be a missing mount. It is believed only if its inode shows it to be the directory
    /// in which the mirror has seen files.
    fn check_empty_source(&self) -> Result<(), Halt> {
        if self.mirror.has_lasting_root() && self.mirror.state().has_seen_files {
            return Ok(());
        }
        let cause = format!("the source {} has no files, and may be another directory", self.mirror.source);
        Err(Halt::Fatal(JobError::failed(format!("{cause}; the mirror stops, and has deleted nothing"))))
    }

    /// Counts `files` against `--max-delete`, with the recent deletes. `listed` is the count of the target's files, if
    /// the round has seen them all.
    async fn count_against(&self, cap: DeleteCap, files: u64, listed: Option<u64>) -> Result<(), Halt> {
        let mirror = self.mirror;
        let check = |recent: &mut RecentDeletes, present: u64| {
            let earlier = recent.count(mirror.clock.now());
            cap.check(files + earlier, present.max(files) + earlier, "the target").map_err(|error| (error, earlier))
        };
        let mut present = listed.unwrap_or(mirror.state().target_files);
        // The target may have more files by now, so count them before refusing.
        if listed.is_none()
            && matches!(cap, DeleteCap::Percent(_))
            && check(&mut mirror.state().deleted, present).is_err()
        {
            present = self.count_target_files().await?;
        }
        let State { deleted: recent, target_files, .. } = &mut *mirror.state();
        let Err((error, earlier)) = check(recent, present) else {
            recent.batches.push((mirror.clock.now(), files));
            *target_files = present.saturating_sub(files);
            return Ok(());
        };
        *recent = RecentDeletes { batches: Vec::new(), before_refusal: earlier };
        let others = if earlier > 0 {
            format!(", except for the {earlier} that the mirror had already deleted")
        } else {
            String::new()
        };
        Err(Halt::Fatal(JobError::failed(format!("{error}{others}"))))
    }

    async fn count_target_files(&self) -> Result<u64, JobError> {
        let (stores, spec) = (self.mirror.context.target_stores.clone(), &self.mirror.context.spec.copy);
        let walk = Walk::below(stores, spec.work_path.clone(), spec.tuning.directories_at_once).entries();
        let is_file = |found| matches!(found, Found::Entry(entry) if !entry.status.is_directory);
        walk.try_fold(0, |count, found| std::future::ready(Ok(count + u64::from(is_file(found))))).await
    }
}
