//! Brings the target to rest after a job's workers have stopped, however they did.

use crate::model::{Event, Footprint, JobError};
use crate::state::JobState;
use crate::target::Cleanup;

/// If it `keeps_parts`, what was sent of large files stays for a later attempt.
///
/// Unless it `walks_target`, it trusts the journal to name all directories with temporary files.
pub async fn recover(
    state: &mut JobState,
    cleanup: &Cleanup,
    footprint: &Footprint,
    keeps_parts: bool,
    walks_target: bool,
) -> Result<(), JobError> {
    // First, so that no temporary file can get its name after we have found that name free.
    let mut kept_bytes = sweep(state, cleanup, footprint, keeps_parts, walks_target).await?;
    let unsettled = state.facts.unsettled(None);
    let has_files_in_place = !unsettled.opened.is_empty();
    let (events, in_uploads) = cleanup.settle(&footprint.work_path, unsettled, keeps_parts).await?;
    events.into_iter().try_for_each(|event| state.record(event))?;
    if has_files_in_place {
        kept_bytes = sweep(state, cleanup, footprint, keeps_parts, false).await?;
    }
    if !state.facts.lifted_quotas.is_empty() {
        cleanup.restore_quotas(&state.facts.lifted_quotas).await?;
        state.record(Event::QuotasSet)?;
    }
    state.progress.kept_bytes = kept_bytes + in_uploads;
    Ok(state.record(Event::Clean { kept_bytes: kept_bytes + in_uploads })?)
}

async fn sweep(
    state: &mut JobState,
    cleanup: &Cleanup,
    footprint: &Footprint,
    keeps_parts: bool,
    walks_target: bool,
) -> Result<u64, JobError> {
    if walks_target || footprint.is_atomic {
        let (directories, kept) = cleanup.sweep_job(footprint, keeps_parts).await?;
        directories.into_iter().try_for_each(|directory| state.record(Event::Dirty(directory)))?;
        return Ok(kept);
    }
    let staged = state.facts.type_conflicts.iter().map(|key| footprint.work_path.join(key).parent());
    let directories = state.facts.dirty.iter().cloned().chain(staged).collect();
    cleanup.remove_locks(&footprint.work_path).await?;
    Ok(cleanup.sweep(&directories, &cleanup.attempt.job_prefix(), keeps_parts).await?)
}
