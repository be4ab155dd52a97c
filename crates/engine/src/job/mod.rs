//! Runs a job: recovers from earlier attempts, lists, keeps the workers busy, and commits. It is the same in the
//! client and in a master.

mod accounts;
mod common_faults;
mod dispatch;
mod fleet;
mod lister;
mod marker_preview;
mod master;
mod mirror;
mod overview;
mod peers;
mod reach;
mod review;
mod saves;
pub mod subtree;
mod takeover;
mod tasks;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use store::{Kind, Stores};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::commit::Commit;
pub use crate::commit::top_difference;
use crate::context::JobContext;
use crate::listing::Listing;
use crate::model::markers::SUCCESS_MARKER;
use crate::model::{
    Attempt, Event, JobError, JobResult, JobSpec, Lease, Outcome, Phase, Placement, Progress, Publication, Reason,
};
use crate::state::{JobState, Owner, Release};
use dispatch::Dispatcher;
pub use fleet::{Fleet, FleetEvent};
pub use master::{Ending, MAX_MOVES, Master, run_master};
pub use mirror::catch_up;
pub use reach::Reach;
pub use review::unwritable;
use subtree::Planner;
pub use takeover::{EarlierWork, abort_pending_uploads, clean_up, clean_up_legacy_job, preview_resume, resume};

pub struct Job<'a> {
    pub spec: JobSpec,
    pub stores: Arc<dyn Stores>,
    /// A local directory with the client's files and the journal so far. The job leaves its journal there.
    pub scratch: PathBuf,
    /// Without one, nothing is saved for a later attempt.
    pub owner: Option<&'a Owner>,
    /// Takes the place of walking the roots.
    pub listing: Option<Box<dyn Listing>>,
    /// It may claim directories if the spec has settings for it. Otherwise it is only asked for a remark.
    pub planner: Option<&'static dyn Planner>,
    /// Workers in other processes. The job always has one of its own.
    pub fleet: Option<Fleet>,
    /// Tells a bad host from a store that is down. Without it, a worker that no store answers is not given up.
    pub reach: Option<&'a Reach>,
    pub progress: watch::Sender<Progress>,
    /// Ends the job as killed, cleanly. A commit that has begun is finished.
    pub cancel: CancellationToken,
}

/// What this attempt knows of the processes that have written to the target.
#[derive(Clone, Copy, PartialEq)]
enum Writers {
    /// They were its own workers, which have stopped and have said where they wrote.
    Own,
    /// They belonged to an earlier attempt, so their temporary files may lie anywhere.
    Earlier,
    /// They belonged to an earlier attempt, and there was no time to wait for them to stop.
    EarlierAndMayRun,
}

impl Job<'_> {
    /// A job that runs in this process alone.
    pub fn new(spec: JobSpec, stores: Arc<dyn Stores>, scratch: PathBuf) -> Self {
        Job {
            spec,
            stores,
            scratch,
            owner: None,
            listing: None,
            planner: None,
            fleet: None,
            reach: None,
            progress: watch::Sender::default(),
            cancel: CancellationToken::new(),
        }
    }

    /// An error means that the job could not start, or that it is left to another process.
    pub async fn run(self) -> Result<Outcome, JobError> {
        self.run_or_end(None).await
    }

    /// Ends a run that has lost its last master. The outcome is `so_far`, unless only the steps of the commit were
    /// left.
    pub async fn end(self, so_far: Outcome) -> Result<Outcome, JobError> {
        self.run_or_end(Some(so_far)).await
    }

    async fn run_or_end(self, lost_with: Option<Outcome>) -> Result<Outcome, JobError> {
        let Job { spec, stores, scratch, owner, listing, planner, fleet, reach, progress, cancel } = self;
        let attempt = owner.map_or(Attempt { job_id: "job_local0_0001".into(), number: 1 }, Owner::attempt);
        let lease = owner.map_or_else(|| Arc::new(Lease::endless()), |owner| owner.lease.clone());
        let mut state = JobState::load(&scratch, progress)?;
        let context = Arc::new(JobContext::new(spec, stores, attempt, scratch, planner.map(|planner| planner as _))?);
        let mut commit = Commit { context: &context, state: &mut state, owner, lock: None };
        // The steps are boxed, since together they would fill a thread's stack.
        let run = async {
            let mut writers = Writers::Earlier;
            let result = match (commit.state.facts.finishing.clone(), lost_with) {
                (Some(outcome), _) => lease.guard(Box::pin(finish(&mut commit, outcome))).await,
                (None, Some(Outcome { result, progress })) => {
                    commit.state.progress = progress;
                    // The lost master may have made renames for `-delete`. That of `-atomic` would be in the journal.
                    if context.spec.copy.options.placement != Placement::Atomic
                        && commit.state.progress.publication == Publication::Pending
                    {
                        commit.state.progress.publication = Publication::Begun;
                    }
                    let wait = takeover::outwait_last_attempt(commit.state, owner.filter(|_| context.target.is_some()));
                    // A client that is being stopped has no time. It cleans up at once, and the next job does so again.
                    if cancel.run_until_cancelled(wait).await.is_none() {
                        writers = Writers::EarlierAndMayRun;
                    }
                    Ok(result)
                }
                (None, None) => match lease
                    .guard(Box::pin(takeover::start_attempt(&context, commit.state, owner)))
                    .await
                {
                    Err(error) => Err(error),
                    Ok(_) if context.spec.mirror.is_some() => {
                        writers = Writers::Own;
                        Ok(Box::pin(mirror::run(&context, &lease, &mut commit, planner, fleet, reach, &cancel)).await)
                    }
                    Ok(history) => {
                        writers = Writers::Own;
                        let copy = async {
                            lease.guard(prepare_log(&context)).await?;
                            let lister = lister::start(context.clone(), lease.clone(), listing, &commit.state.facts);
                            let dispatcher = Dispatcher::new(&context, &lease, &mut commit, history, fleet, reach);
                            let copied = Box::pin(dispatcher.run_job(lister, planner, &cancel)).await;
                            commit_if_copied(&mut commit, &lease, copied).await
                        };
                        copy.await
                    }
                },
            };
            let result = result.unwrap_or_else(JobResult::Failed);
            if let JobResult::Failed(error) = &result
                && reach.is_some_and(|reach| reach.is_reason_to_move(error))
            {
                return Err(error.clone());
            }
            lease.guard(Box::pin(close(&mut commit, result, writers))).await
        };
        let run = Box::pin(run);
        let outcome = match owner {
            Some(owner) => owner.while_owner(run).await?,
            None => run.await?,
        };
        state.publish();
        Ok(outcome)
    }
}

async fn commit_if_copied(commit: &mut Commit<'_>, lease: &Lease, copied: JobResult) -> Result<JobResult, JobError> {
    save_pairs(commit, copied == JobResult::Succeeded).await;
    if copied == JobResult::Succeeded {
        lease.guard(Box::pin(commit.run())).await?;
    }
    Ok(copied)
}

/// Goes on with the commit of an attempt that had ended its copying.
async fn finish(commit: &mut Commit<'_>, Outcome { result, progress }: Outcome) -> Result<JobResult, JobError> {
    tracing::info!("an earlier attempt has ended its copying");
    commit.state.progress = progress;
    for record in commit.state.journal.records()? {
        let record = record?;
        if record.reason == Reason::SourceDeleted {
            record.count(&mut commit.state.progress.counters);
        }
    }
    match (&result, &commit.context.target) {
        (JobResult::Succeeded, Some(target)) => commit.finish(target).await.map(|()| result),
        _ => Ok(result),
    }
}

/// `--state` is only a cache, so a failed save fails no job, and a job that ends early does not wait long for it.
async fn save_pairs(Commit { context, state, .. }: &mut Commit<'_>, may_take_long: bool) {
    let JobContext { spec, stores, target, pairs, surveyed, .. } = context;
    let Some(place) = spec.state.as_ref().filter(|_| target.is_some() && surveyed.get().is_some()) else { return };
    let patience = if may_take_long { Duration::MAX } else { Duration::from_secs(5) };
    let saved = tokio::time::timeout(patience, Box::pin(pairs.save(&**stores, place))).await;
    if let Err(error) = saved.unwrap_or_else(|_| Err(JobError::failed("it takes too long"))) {
        state.progress.notice(format!("The state is not saved, so the next run compares more: {error}"));
    }
}

/// Fails early on a log directory that cannot be written.
async fn prepare_log(JobContext { spec, stores, .. }: &JobContext) -> Result<(), JobError> {
    let Some(log_dir) = &spec.log_dir else { return Ok(()) };
    let log_dir = stores.locate(log_dir)?;
    if !log_dir.is_object() {
        log_dir.cannot("make the log directory", log_dir.make_directories(None).await)?;
    }
    Ok(log_dir.join(SUCCESS_MARKER).delete(Kind::File).await?)
}

/// Cleans up after a job that has not succeeded, and saves the journal if anybody will read it.
async fn close(commit: &mut Commit<'_>, mut result: JobResult, writers: Writers) -> Result<Outcome, JobError> {
    let has_succeeded = result == JobResult::Succeeded;
    let opened = commit.state.facts.unsettled(None).opened;
    if !has_succeeded {
        match &result {
            JobResult::Failed(error) => tracing::error!("the job has failed: {error}"),
            _ => tracing::info!("the job is stopped"),
        }
        commit.state.enter(Phase::Stopping);
        if let Err(error) = commit.end_early(&result, writers != Writers::Own).await {
            commit.note_failed_cleanup(&error);
        }
        if writers == Writers::Own
            && let Err(error) = commit.save_log().await
        {
            commit.state.progress.notice(error.message);
        }
    }
    if writers == Writers::EarlierAndMayRun {
        // They may yet create these files, so the next attempt has to wait and look again.
        opened.into_iter().try_for_each(|opened| commit.state.record(Event::Opened(opened)))?;
        commit.state.progress.needs_cleanup = true;
        commit.state.record(Event::Workers { lease_ms: commit.context.spec.copy.tuning.lease.as_millis() as u64 })?;
    }
    // The master that was lost may have ended its commit without releasing its lock.
    if let Some(target) = commit.context.target.as_ref().filter(|_| has_succeeded && writers != Writers::Own)
        && let Err(error) = target.cleanup().remove_locks(&commit.context.spec.copy.work_path).await
    {
        commit.note_failed_cleanup(&error.into());
    }
    commit.state.flush()?;
    if (!has_succeeded || commit.context.spec.returns_journal || commit.state.progress.needs_cleanup)
        && let Err(error) = commit.state.save(commit.owner).await
    {
        match has_succeeded && commit.context.spec.returns_journal {
            true => result = JobResult::Failed(error),
            false => commit.note_failed_cleanup(&error),
        }
    }
    tracing::info!("the job has ended: {:?}", commit.state.progress.counters);
    Ok(commit.state.outcome(result))
}

impl Outcome {
    /// How the job's directory is left. `None` if it is of no more use.
    pub fn release(&self) -> Option<Release> {
        match (self.result == JobResult::Succeeded, self.progress.needs_cleanup) {
            (true, needs_cleanup) => needs_cleanup.then_some(Release::Done),
            (false, false) if self.progress.kept_bytes == 0 => Some(Release::Clean),
            (false, _) => Some(Release::Ended),
        }
    }
}
