//! The directories that a mirror's planner claims, such as tables. Each is always copied as a whole.

use std::future::ready;
use std::sync::Arc;

use futures::TryStreamExt;

use super::backlog::Round;
use super::{Halt, Mirror, Session, State};
use crate::commit::Commit;
use crate::context::JobContext;
use crate::job::subtree::Shared;
use crate::listing::{Found, Walk};
use crate::model::keys::{self, TreeKey};
use crate::model::{ClaimedDirectory, JobError};
use crate::state::PairView;
use crate::survey::Survey;

impl Mirror<'_> {
    /// Turns each change below a claimed directory into a change to all of it. This comes before rounds are taken, so
    /// that no round copies a part of such a directory as plain files.
    pub(super) fn widen_to_subtrees(&self, State { backlog, claimed, .. }: &mut State) {
        let Some(planner) = self.planner else { return };
        backlog.widen(|key| {
            let known = keys::ancestry(key).filter(|above| claimed.contains_key(&(*above).into())).last();
            known.into_iter().chain(planner.suspected_above(key)).min_by_key(|top| top.len())
        });
    }

    /// Remembers what a survey has claimed. Older claims in its scope are dropped only if it could list all of that.
    pub(super) fn note_claims(&self, round: &Round, context: &JobContext, survey: &Survey) {
        let claimed = &mut self.state().claimed;
        claimed.retain(|key, ()| !survey.troubles.is_empty() || !round.covers(&key.0));
        claimed.extend(context.claimed().into_iter().map(|claimed| (TreeKey(claimed.key), ())));
    }
}

impl Session<'_> {
    /// Has the planner copy the round's claimed directories. A directory that fails is set aside.
    pub(super) async fn copy_subtrees(
        &self,
        round: &Round,
        context: &Arc<JobContext>,
        commit: &mut Commit<'_>,
        pairs: &PairView,
    ) -> Result<(), Halt> {
        let Some(planner) = self.mirror.planner else { return Ok(()) };
        let shared =
            Shared { context: context.clone(), pairs: pairs.clone(), news: self.news.clone(), stop: self.stop.clone() };
        // A claimed directory above one of the round's keys is only partly in this round, so it waits for its own.
        let (within, around) = context.claimed().into_iter().partition(|claimed| round.covers(&claimed.key));
        for ClaimedDirectory { key, .. } in Vec::into_iter(around) {
            commit.state.note_incomplete(&key, None);
            commit.state.protected.insert(key);
        }
        let done = shared.copy_all(planner, within).await?;
        Ok(done.enter(commit.state, &context.spec).map_err(JobError::from)?)
    }
}

/// Looks for a file in the claimed directories, which the survey does not list.
pub(super) async fn any_claimed_has_a_file(context: &JobContext) -> Result<bool, JobError> {
    for claimed in context.claimed() {
        let entries = Walk::below(context.stores.clone(), claimed.source, 1).entries();
        let is_file = |found| ready(matches!(found, Found::Entry(entry) if !entry.status.is_directory));
        if entries.try_any(is_file).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
