//! A round's deletes, and all that holds them back.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::backlog::{BURST, Leftovers, Round};
use super::{Halt, Session, State};
use crate::commit::Commit;
use crate::commit::delete::Deletes;
use crate::listing::{Found, Walk};
use crate::model::keys::{self, TreeMap};
use crate::model::{DeleteCap, Follows, JobError};
use crate::state::JobState;
use crate::survey;

/// What counts against `--max-delete` beside the next deletes. It is part of `mirror.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecentDeletes {
    /// When files were deleted in the last minute, and how many.
    batches: Vec<(i64, u64)>,
    /// The files deleted just before a refused batch. They never expire, or a restart would let that batch through.
    pub before_refusal: u64,
}

impl RecentDeletes {
    fn count(&mut self, now: i64) -> u64 {
        self.batches.retain(|(time, _)| now - time < BURST.1);
        self.before_refusal + self.batches.iter().map(|(_, files)| files).sum::<u64>()
    }
}

/// Keeps the deletes away from keys that are in doubt or were not copied. A `staged` replacement that overlaps one of
/// those is not swapped in.
fn protect(state: &mut JobState, doubts: Option<&TreeMap<()>>, trees: &TreeMap<()>, staged: BTreeSet<String>) {
    let uncopied = state.protected.iter().map(|key| (key.as_str().into(), ()));
    let kept: TreeMap<()> = doubts.into_iter().flatten().map(|(key, ())| (key.clone(), ())).chain(uncopied).collect();
    // Only what the survey has listed as a tree can be told from its extra entries.
    let may_swap =
        |key: &String| keys::at_or_above(trees, key).next().is_some() && keys::overlapping(&kept, key).next().is_none();
    let (swapped, waiting): (BTreeSet<_>, BTreeSet<_>) = staged.into_iter().partition(may_swap);
    state.protected.extend(kept.into_keys().map(|key| key.0).chain(waiting));
    state.facts.type_conflicts = swapped;
}

impl Session<'_> {
    /// `staged` has the keys for which an entry of the other kind is ready.
    pub(super) async fn delete(
        &self,
        round: &Round,
        commit: &mut Commit<'_>,
        staged: BTreeSet<String>,
        has_sources: bool,
        leftovers: &mut Leftovers,
    ) -> Result<(), Halt> {
        let (mirror, spec, is_whole) = (self.mirror, &commit.context.spec, survey::is_whole(&round.scope));
        let surveyed = commit.context.surveyed.get();
        let trees: TreeMap<()> = match surveyed.and_then(|surveyed| surveyed.extra_trees.as_ref()) {
            Some(trees) => trees.iter().map(|(key, _)| (key.as_str().into(), ())).collect(),
            None => [("".into(), ())].into(),
        };
        if trees.is_empty() {
            return Ok(());
        }
        let all_trees = || trees.keys().map(|key| key.0.clone());
        if spec.max_delete.is_some() && !round.ends_burst && !is_whole {
            leftovers.in_burst.extend(all_trees());
            return Ok(());
        }
        self.know_all_changes().await?;
        let has_events = mirror.follows() == Follows::Events;
        let doubts = mirror.state().backlog.in_doubt(round.id, &commit.state.incomplete).filter(|_| has_events);
        if doubts.is_none() && !is_whole {
            leftovers.keys.extend(all_trees().map(|key| (key, None)));
            return Ok(());
        }
        let is_doubted = |key: &String| doubts.iter().any(|doubts| keys::overlapping(doubts, key).next().is_some());
        leftovers.keys.extend(all_trees().filter(is_doubted).map(|key| (key, None)));
        protect(commit.state, doubts.as_ref(), &trees, staged);

        // A round of the whole tree follows a time without events, in which what it has not copied may have moved.
        let deletes =
            Deletes::find(commit, doubts.is_none() || is_whole && !commit.state.incomplete.is_empty()).await?;
        for (key, _) in &deletes.spared {
            let tree = keys::at_or_above(&trees, key).map(|(tree, ())| tree).find(|tree| !tree.is_empty());
            leftovers.keys.push((tree.unwrap_or(key).into(), None));
        }
        mirror.state().backlog.suspect_renames(round.id, deletes.spared.iter().filter(|_| has_events).cloned());
        self.await_roots().await?;
        let has_seen_files = mirror.state().has_seen_files;
        if is_whole && !has_sources && deletes.files() > 0 && !(mirror.has_lasting_root() && has_seen_files) {
            let cause = format!("the source {} has no files, and may be another directory", mirror.source);
            return Err(Halt::Fatal(JobError::failed(format!("{cause}; the mirror stops, and has deleted nothing"))));
        }
        if let Some(cap) = spec.max_delete.filter(|_| deletes.files() > 0) {
            self.count_against(cap, deletes.files(), surveyed.filter(|_| is_whole).map(|it| it.files)).await?;
        }
        self.confirm_lock().await?;
        Ok(deletes.make(commit).await?)
    }

    /// `listed` is the count of the target's files, if the round has seen them all.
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
