//! What a new owner does first: it brings the target to rest, and finds out what earlier attempts have put there.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use store::{Kind, Stores, Uri};

use crate::commit::recover;
use crate::context::JobContext;
use crate::model::{Attempt, Claim, Event, Footprint, JobError, Mode, Output, Unsettled};
use crate::state::{Carry, Description, History, JobDirectory, JobState, Journal, LegacyJob, Owner};
use crate::target::{CALLS_AT_ONCE, Cleanup, holds, stores_of_target};

/// What the next run of an unfinished job has to know.
#[derive(Clone, Debug, Default)]
pub struct EarlierWork {
    /// False if the target has been removed or replaced since, so that nothing in it is the job's.
    pub has_same_target: bool,
    /// The work path of an atomic job has become the target.
    pub is_renamed: bool,
    pub is_rearranged: bool,
    pub has_deleted_sources: bool,
    /// The job has begun to put files into the target.
    pub has_opened_target: bool,
    pub kept_bytes: u64,
}

/// For a client that has taken over a job, to go on with it. The journal is left in `scratch`.
pub async fn resume(
    stores: &Arc<dyn Stores>,
    owner: &Owner,
    description: &Description,
    scratch: &Path,
) -> Result<EarlierWork, JobError> {
    let Some(footprint) = &description.footprint else { return Ok(EarlierWork::default()) };
    let resume = async {
        let (mut state, cleanup) = bring_to_rest(stores, owner, footprint, scratch, true).await?;
        let (work, history) = assess(&mut state, &cleanup, &description.target, footprint).await?;
        if !description.command.counts_target() && description.target_existed {
            state.record(Event::MayHaveCopied)?;
        }
        if !work.has_same_target && work.kept_bytes > 0 {
            recover(&mut state, &cleanup, footprint, false, false).await?;
        }
        state.compact(&history, if work.has_same_target { Carry::Job } else { Carry::Nothing })?;
        state.record(Event::Clean { kept_bytes: work.kept_bytes })?;
        state.save(Some(owner)).await.map(|_| work)
    };
    owner.while_owner(owner.lease.guard(resume)).await
}

/// What [`resume`] would find, for a dry run or a check. It changes nothing but the journal in `scratch`.
pub async fn preview_resume(
    stores: &Arc<dyn Stores>,
    directory: &JobDirectory,
    description: &Description,
    scratch: &Path,
) -> Result<EarlierWork, JobError> {
    let Some(footprint) = &description.footprint else { return Ok(EarlierWork::default()) };
    // A job that is running may replace a piece of its journal meanwhile.
    if Journal::within(scratch).fetch(directory).await.is_err() {
        Journal::within(scratch).fetch(directory).await?;
    }
    let mut state = JobState::load(scratch, Default::default())?;
    let attempt = Attempt { job_id: directory.job_id(), number: 0 };
    let cleanup = Cleanup { stores: stores_of_target(stores, &footprint.work_path)?, attempt };
    for event in cleanup.preview_settle(&footprint.work_path, state.facts.unsettled(None)).await? {
        state.record(event)?;
    }
    let (work, history) = assess(&mut state, &cleanup, &description.target, footprint).await?;
    state.compact(&history, if work.has_same_target { Carry::Job } else { Carry::Nothing })?;
    state.flush()?;
    Ok(work)
}

/// Compares the journal with the target. The history that it returns has only the outputs that are still there.
async fn assess(
    state: &mut JobState,
    cleanup: &Cleanup,
    target: &Uri,
    footprint: &Footprint,
) -> Result<(EarlierWork, History), JobError> {
    let id_of = async |uri: &Uri| Ok::<_, JobError>(cleanup.stores.locate(uri)?.stat().await?.map(|status| status.id));
    let (target_id, facts) = (id_of(target).await?, &state.facts);
    let is_ours = |id: Option<u64>| id.is_some_and(|id| facts.target_id.is_none_or(|known| known == id));
    let is_renamed = facts.may_be_renamed
        && is_ours(target_id)
        && (!footprint.is_atomic || id_of(&footprint.work_path).await?.is_none());
    let work = EarlierWork {
        has_same_target: match footprint.is_atomic && !is_renamed {
            true => true,
            // An object store's directory has no id, so there only the comparison of each file tells.
            false => facts.target_id.is_none_or(|known| known == 0 || Some(known) == target_id),
        },
        is_renamed,
        is_rearranged: facts.rearranged.is_some(),
        has_deleted_sources: facts.has_deleted_sources,
        has_opened_target: facts.target_id.is_some(),
        kept_bytes: facts.kept_bytes.unwrap_or(0),
    };
    state.facts.may_be_renamed = is_renamed;
    let mut history = state.history()?;
    let outputs = std::mem::take(&mut history.outputs).into_values().chain(std::mem::take(&mut history.stale));
    let outputs = outputs.chain(std::mem::take(&mut history.inherited).into_values()).collect();
    let root = if is_renamed { target } else { &footprint.work_path };
    history.inherited = still_there(cleanup, root, outputs).await?.into_iter().map(|it| (it.id, it)).collect();
    Ok((work, history))
}

/// Removes all that a job has left temporary in its target, also what it keeps for a later run.
pub async fn clean_up(
    stores: &Arc<dyn Stores>,
    owner: &Owner,
    description: &Description,
    scratch: &Path,
) -> Result<(), JobError> {
    let Some(footprint) = &description.footprint else { return Ok(()) };
    let clean =
        async { bring_to_rest(stores, owner, footprint, scratch, false).await?.0.save(Some(owner)).await.map(drop) };
    owner.while_owner(owner.lease.guard(clean)).await
}

async fn bring_to_rest(
    stores: &Arc<dyn Stores>,
    owner: &Owner,
    footprint: &Footprint,
    scratch: &Path,
    keeps_parts: bool,
) -> Result<(JobState, Cleanup), JobError> {
    Journal::within(scratch).fetch_own(owner).await?;
    let mut state = JobState::load(scratch, Default::default())?;
    let cleanup = Cleanup { stores: stores_of_target(stores, &footprint.work_path)?, attempt: owner.attempt() };
    let kept_bytes = state.facts.kept_bytes;
    if kept_bytes.is_none_or(|bytes| bytes > 0 && !keeps_parts) {
        outwait_last_attempt(&mut state, Some(owner)).await;
        recover(&mut state, &cleanup, footprint, keeps_parts, kept_bytes.is_none()).await?;
    }
    Ok((state, cleanup))
}

/// A master or worker that was cut off goes on until its lease is over.
pub(super) async fn outwait_last_attempt(state: &mut JobState, owner: Option<&Owner>) {
    let Some(owner) = owner.filter(|_| state.facts.kept_bytes.is_none()) else { return };
    let time = owner.time_to_outwait(state.facts.workers_lease_ms.map(Duration::from_millis));
    if !time.is_zero() {
        tracing::info!("waiting {time:?} for the last attempt to stop");
        tokio::time::sleep(time).await;
    }
}

/// For the attempt that is about to copy. Afterwards the saved journal no longer calls the target clean.
pub(super) async fn start_attempt(
    context: &JobContext,
    state: &mut JobState,
    owner: Option<&Owner>,
) -> Result<History, JobError> {
    let Some(target) = context.target.as_ref().filter(|_| context.attempt.number > 1) else {
        return match context.spec.copy.mode {
            Mode::Copy => Ok(state.history()?),
            mode => start_read_only(state, mode),
        };
    };
    let (cleanup, work_path, was_clean) =
        (target.cleanup(), &context.spec.copy.work_path, state.facts.kept_bytes.is_some());
    if !was_clean {
        outwait_last_attempt(state, owner).await;
        recover(state, &cleanup, &context.spec.footprint(), true, true).await?;
        state.progress.kept_bytes = 0;
    }
    let mut history = state.history()?;
    if !was_clean {
        let outputs = still_there(&cleanup, work_path, std::mem::take(&mut history.outputs).into_values().collect());
        history.outputs = outputs.await?.into_iter().map(|output| (output.key.clone(), output)).collect();
    }
    for stale in still_there(&cleanup, work_path, std::mem::take(&mut history.stale)).await? {
        if stale.is_extended {
            let file = work_path.join(&stale.key);
            return Err(JobError::failed(format!("another job has extended {file} since this one was planned")));
        }
        tracing::info!("removing {}, which an earlier run has merged from other inputs", stale.key);
        target.remove(&stale.key, Kind::File).await?;
    }
    state.compact(&history, Carry::Run)?;
    state.save(owner).await?;
    history.inherited.clear();
    Ok(history)
}

/// A dry run knows which files are those of the job that it previews. What a lost master has reported is dropped.
fn start_read_only(state: &mut JobState, mode: Mode) -> Result<History, JobError> {
    let mut history = if mode == Mode::DryRun { state.history()? } else { History::default() };
    let stale = history.stale.drain(..).map(|output| Claim::new(&output.key, output.len)).collect();
    history.add([Ok(Event::Claimed(stale))].into_iter())?;
    history.outputs.clear();
    history.inherited.clear();
    state.compact(&history, if mode == Mode::DryRun { Carry::Job } else { Carry::Nothing })?;
    Ok(history)
}

async fn still_there(cleanup: &Cleanup, root: &Uri, outputs: Vec<Output>) -> Result<Vec<Output>, JobError> {
    let look = |output: Output| async move {
        let len = holds(&cleanup.stores.locate(&root.join(&output.key))?, &output).await?;
        Ok::<_, JobError>(Vec::from_iter(len.map(|len| Output { is_extended: len > output.len, ..output })))
    };
    stream::iter(outputs).map(look).buffered(CALLS_AT_ONCE).try_concat().await
}

/// `--cleanUpPending`, which aborts other programs' uploads too.
pub async fn abort_pending_uploads(stores: &dyn Stores, directory: &Uri) -> Result<(), JobError> {
    Ok(crate::target::abort_all_uploads(&stores.locate(directory)?).await?)
}

/// Cleans up after a job of the first release, which must have ended.
pub async fn clean_up_legacy_job(stores: &Arc<dyn Stores>, job_id: &str, job: LegacyJob) -> Result<(), JobError> {
    let Some(footprint) = job.footprint else { return Ok(()) };
    let attempt = Attempt { job_id: job_id.into(), number: 1 };
    let cleanup = Cleanup { stores: stores_of_target(stores, &footprint.work_path)?, attempt };
    cleanup.settle(&footprint.work_path, Unsettled { uploads: job.uploads, ..Unsettled::default() }, false).await?;
    cleanup.sweep_job(&footprint, false).await.map(drop)
}
