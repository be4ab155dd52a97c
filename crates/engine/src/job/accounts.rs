//! Enters what the lister and the workers tell into the state of a job, or of a mirror's round.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::tasks::Batch;
use crate::commit::Commit;
use crate::listing::Split;
use crate::model::{Amount, Event, JobError, Phase, PlannedMoves, Policies, Record, Report, escape_controls};
use crate::state::JobState;
use crate::target::Lock;

pub type StateChange = dyn FnOnce(&mut JobState) -> std::io::Result<()> + Send;

/// What the lister, a mirror or a planner tells the dispatcher.
pub enum News {
    Splits(Arc<Batch>, Vec<Split>),
    /// The `_SUCCESS` files, which wait for the commit.
    Markers(Amount),
    /// The files and directories that `--state` proves equal.
    Unchanged(Amount, u64),
    /// A source that needs no worker: it is skipped, or is left out under `-i` or `--live`.
    Settled(Box<Record>),
    /// What the master has done or found itself, beside the entries of the listing.
    Noted(Box<Record>),
    Notice(String),
    Remark(String),
    Moves(PlannedMoves),
    /// The key of a directory, and the policies that it gets at the commit.
    Policies(String, Policies),
    /// A key at and below which nothing may be deleted, such as an excluded directory that cannot be read.
    Protected(String),
    /// The sender hears when the event is saved.
    Event(Box<Event>, Option<oneshot::Sender<()>>),
    Locked(Lock),
    /// How a mirror or a planner reaches the state that the dispatcher holds.
    Change(Box<StateChange>),
    Complete {
        excluded: u64,
        /// A planner will list more.
        has_claims: bool,
    },
}

/// What is left for the caller to do.
pub enum Due {
    Copy(Arc<Batch>, Vec<Split>),
    Save(oneshot::Sender<()>),
}

pub fn take_news(commit: &mut Commit, news: News) -> Result<Option<Due>, JobError> {
    let (spec, state) = (&commit.context.spec.copy, &mut *commit.state);
    match news {
        News::Splits(batch, splits) => {
            for split in &splits {
                state.progress.listed += split.amount;
                state.progress.listed_directories += split.directories;
                state.progress.splits += 1;
            }
            return Ok(Some(Due::Copy(batch, splits)));
        }
        News::Markers(amount) => {
            state.progress.listed += amount;
            state.held_markers = amount.files;
        }
        News::Unchanged(amount, directories) => {
            state.progress.listed += amount;
            state.progress.done += amount;
            state.progress.listed_directories += directories;
            state.progress.counters.skipped += amount;
            state.progress.counters.directories += directories;
            state.accounted_entries += amount.files + directories;
        }
        News::Settled(record) if record.is_left_out() => state.leave_out(*record, spec)?,
        News::Settled(record) => {
            state.account_for_file(record.len);
            if let Some(source) = record.source.as_ref().filter(|_| spec.is_logged && spec.has_state) {
                state.log(&escape_controls(&format!("SKIP: {source}")))?;
            }
            state.count_and_record(*record, spec.keeps_records)?;
        }
        News::Noted(record) => state.count_and_record(*record, spec.keeps_records)?,
        News::Notice(text) => state.progress.notice(text),
        News::Remark(text) => state.progress.remark = Some(text),
        News::Moves(moves) => state.moves = Some(moves),
        News::Policies(key, wanted) => state.policies.push((key, wanted)),
        News::Protected(key) => drop(state.protected.insert(key)),
        News::Event(event, saved) => {
            state.record(*event)?;
            return Ok(saved.map(Due::Save));
        }
        News::Locked(lock) => commit.lock = Some(lock),
        News::Change(change) => change(state)?,
        News::Complete { excluded, has_claims } => {
            (state.progress.is_listing_complete, state.progress.excluded) = (!has_claims, excluded);
            state.progress.phase = Phase::Copying;
        }
    }
    Ok(None)
}

/// Enters a worker's report, except for its counters and events, which the dispatcher has entered.
pub fn take_report(Commit { context, state, .. }: &mut Commit, report: Report) -> Result<(), JobError> {
    let Report { entries, log, ignored, proved, open, .. } = report;
    state.account_for_task(entries, &log)?;
    state.open_files.extend(open);
    context.pairs.add_all(proved)?;
    Ok(ignored.into_iter().try_for_each(|record| state.leave_out(record, &context.spec.copy))?)
}

/// Fails unless each listed entry is copied, skipped or left out, or is a marker that still waits.
pub fn check_all_accounted_for(Commit { state, .. }: &Commit) -> Result<(), JobError> {
    let (accounted, listed) =
        (state.accounted_entries, state.progress.listed.files + state.progress.listed_directories);
    match accounted + state.held_markers == listed {
        true => Ok(()),
        false => Err(JobError::failed(format!("only {accounted} of {listed} entries are accounted for"))),
    }
}
