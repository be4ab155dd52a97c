//! Enters what the lister and the workers tell into the state of a job, or of a mirror's round.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::lister::Listed;
use super::tasks::Batch;
use crate::commit::Commit;
use crate::listing::Split;
use crate::model::{Amount, JobError, Phase, Report, escape_controls};

/// What is left for the caller to do.
pub enum Due {
    Copy(Arc<Batch>, Vec<Split>),
    Save(oneshot::Sender<()>),
}

pub fn take_news(commit: &mut Commit, listed: Listed) -> Result<Option<Due>, JobError> {
    let (spec, state) = (&commit.context.spec.copy, &mut *commit.state);
    match listed {
        Listed::Splits(batch, splits) => {
            for split in &splits {
                state.progress.listed += split.amount;
                state.progress.listed_directories += split.directories;
                state.progress.splits += 1;
            }
            return Ok(Some(Due::Copy(batch, splits)));
        }
        Listed::Markers(amount) => {
            state.progress.listed += amount;
            state.held_markers = amount.files;
        }
        Listed::Unchanged(amount, directories) => {
            state.progress.listed += amount;
            state.progress.done += amount;
            state.progress.listed_directories += directories;
            state.progress.counters.skipped += amount;
            state.progress.counters.directories += directories;
            state.accounted_entries += amount.files + directories;
        }
        Listed::Settled(record) if record.is_left_out() => state.leave_out(*record, spec)?,
        Listed::Settled(record) => {
            state.progress.listed += Amount::file(record.len);
            state.progress.done += Amount::file(record.len);
            state.accounted_entries += 1;
            if let Some(source) = record.source.as_ref().filter(|_| spec.is_logged && spec.has_state) {
                state.log(&escape_controls(&format!("SKIP: {source}")))?;
            }
            state.count_and_record(*record, spec.keeps_records)?;
        }
        Listed::Noted(record) => state.count_and_record(*record, spec.keeps_records)?,
        Listed::Notice(text) => state.progress.notice(text),
        Listed::Remark(text) => state.progress.remark = Some(text),
        Listed::Moves(moves) => state.moves = Some(moves),
        Listed::Policies(key, wanted) => state.policies.push((key, wanted)),
        Listed::Protected(key) => drop(state.protected.insert(key)),
        Listed::Event(event, saved) => {
            state.record(*event)?;
            return Ok(saved.map(Due::Save));
        }
        Listed::Locked(lock) => commit.lock = Some(lock),
        Listed::Change(change) => change(state)?,
        Listed::Complete { excluded, has_claims } => {
            (state.progress.is_listing_complete, state.progress.excluded) = (!has_claims, excluded);
            state.progress.phase = Phase::Copying;
        }
    }
    Ok(None)
}

/// Its counters and events are the job's, and have been entered.
pub fn take_report(Commit { context, state, .. }: &mut Commit, report: Report) -> Result<(), JobError> {
    let Report { entries, log, ignored, proved, open, .. } = report;
    state.accounted_entries += entries;
    state.open_files.extend(open);
    log.iter().try_for_each(|record| state.log(record))?;
    proved.into_iter().try_for_each(|(key, pair)| context.pairs.set(key, Some(pair)))?;
    Ok(ignored.into_iter().try_for_each(|record| state.leave_out(record, &context.spec.copy))?)
}

/// But for the markers that still wait.
pub fn check_all_accounted_for(Commit { state, .. }: &Commit) -> Result<(), JobError> {
    let (accounted, listed) =
        (state.accounted_entries, state.progress.listed.files + state.progress.listed_directories);
    match accounted + state.held_markers == listed {
        true => Ok(()),
        false => Err(JobError::failed(format!("only {accounted} of {listed} entries are accounted for"))),
    }
}
