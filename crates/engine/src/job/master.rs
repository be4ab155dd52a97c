//! A job as a master runs it: all that it knows comes from the job's directory, and its outcome goes there.

use std::path::PathBuf;
use std::sync::Arc;

use store::{Stores, Uri};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::subtree::Planner;
use super::{Fleet, Job, Reach};
use crate::model::{JobError, JobResult, JobSpec, Mode, Outcome, Progress, probe};
use crate::state::{Holder, JobDirectory, Journal};

/// At most this many masters of one application leave their hosts. If all of them are cut off, the store is down.
pub const MAX_MOVES: u32 = 12;

pub struct Master {
    pub stores: Arc<dyn Stores>,
    pub directory: Uri,
    /// The id of the application, by which the directory must be held.
    pub run_id: String,
    /// An earlier master of this application may have ended the run.
    pub is_restart: bool,
    /// No client waits for the outcome, so the master removes a directory that is of no more use.
    pub is_detached: bool,
    /// An empty local directory.
    pub scratch: PathBuf,
    pub fleet: Fleet,
    pub planner: &'static dyn Planner,
    /// The cluster would start another master in this one's place, and not count that as a failure.
    pub may_move: bool,
    pub progress: watch::Sender<Progress>,
    pub cancel: CancellationToken,
}

#[must_use]
pub enum Ending<T = ()> {
    Finished(T),
    /// The master's host does not reach a store, for this cause. It has stopped as a killed master would.
    CutOff(String),
}

/// An error leaves the run to another master, or to the client. `tell_cluster` gets the outcome once that is saved.
pub async fn run_master<E: From<JobError>>(
    master: Master,
    tell_cluster: impl AsyncFnOnce(&Outcome) -> Result<(), E>,
) -> Result<Ending, E> {
    let (directory, is_detached) =
        (JobDirectory(master.stores.locate(&master.directory).map_err(JobError::from)?), master.is_detached);
    let outcome = match master.is_restart.then(|| directory.outcome(&master.run_id)) {
        Some(earlier) => earlier.await?,
        None => None,
    };
    let outcome = match outcome {
        Some(outcome) => outcome,
        None => match run_job(&directory, master).await? {
            Ending::Finished(outcome) => outcome,
            Ending::CutOff(cause) => return Ok(Ending::CutOff(cause)),
        },
    };
    tell_cluster(&outcome).await?;
    if is_detached && outcome.release().is_none() {
        directory.remove().await.map_err(JobError::from)?;
    }
    Ok(Ending::Finished(()))
}

async fn run_job(directory: &JobDirectory, master: Master) -> Result<Ending<Outcome>, JobError> {
    let (description, holder) = tokio::join!(biased; directory.description(), directory.holder());
    let holder = holder?.filter(|holder| holder.name == master.run_id);
    let (Some(holder), Some(description)) = (holder, description?) else {
        return Err(not_ours(directory, &master.run_id));
    };
    let (spec, may_move) = (description.spec()?, master.may_move);
    tracing::info!("{}: {}", directory.job_id(), description.command.args.join(" "));
    if master.fleet.hosts == 1 {
        return take_over_and_run(directory, holder, spec, master, None).await.map(Ending::Finished);
    }
    let reach = Reach::new(master.stores.clone(), &spec, &master.directory, may_move);
    let patience = match (may_move, master.is_restart) {
        (false, _) => spec.copy.tuning.lease * 6,
        (true, false) => probe::patience(spec.copy.tuning.lease),
        // The cluster may have put this master on the very host that the last one has left.
        (true, true) => probe::interval(spec.copy.tuning.lease),
    };
    if let Err(cause) = reach.probe(patience).await
        && may_move
    {
        return Ok(Ending::CutOff(cause));
    }
    let cut_off = async {
        loop {
            match reach.until_cut_off().await {
                cause if may_move => return cause,
                cause => tracing::warn!("{cause}"),
            }
        }
    };
    tokio::select! {
        biased;
        outcome = take_over_and_run(directory, holder, spec, master, Some(&reach)) => match outcome {
            Err(error) if reach.is_reason_to_move(&error) => Ok(Ending::CutOff(error.message)),
            outcome => outcome.map(Ending::Finished),
        },
        cause = cut_off => Ok(Ending::CutOff(cause)),
    }
}

fn not_ours(directory: &JobDirectory, run_id: &str) -> JobError {
    JobError::failed(format!("{} is not, or no longer, held by {run_id}", directory.0))
}

async fn take_over_and_run(
    directory: &JobDirectory,
    mut holder: Holder,
    spec: JobSpec,
    master: Master,
    reach: Option<&Reach>,
) -> Result<Outcome, JobError> {
    let Master { stores, run_id, scratch, fleet, planner, progress, cancel, is_restart, .. } = master;
    let not_ours = || not_ours(directory, &run_id);
    let of_this_run = |holder: Option<Holder>| holder.filter(|holder| holder.name == run_id).ok_or_else(not_ours);
    let owner = loop {
        match directory.take_over(&holder, &run_id, spec.copy.tuning.lease).await? {
            Some(owner) => break owner,
            // The master that this one replaces may have been first.
            None if is_restart => holder = of_this_run(directory.holder().await?)?,
            None => return Err(not_ours()),
        }
    };
    // The last master may have ended the run just before the takeover.
    if is_restart && let Some(outcome) = owner.outcome(&run_id).await? {
        return Ok(outcome);
    }
    tracing::info!("attempt {} of {}", owner.attempt().number, directory.job_id());
    tracing::info!("{} sources to {}, with {:?}", spec.root_count, spec.target, spec.copy.options);

    let journal = Journal::within(&scratch);
    tokio::try_join!(biased; journal.fetch_own(&owner), directory.fetch_client_files(&spec, &scratch))?;
    let is_copy = spec.copy.mode == Mode::Copy;
    let job = Job {
        owner: Some(&owner),
        fleet: Some(fleet),
        planner: Some(planner),
        reach,
        progress,
        cancel,
        ..Job::new(spec, stores, scratch.clone())
    };
    let outcome = job.run().await?;
    owner.write_outcome(&run_id, &outcome, &scratch).await?;
    // A job that has succeeded is not over until its client has written the manifest and the report.
    if let Some(release) = outcome.release().filter(|_| is_copy && outcome.result != JobResult::Succeeded) {
        owner.release(release).await.ok();
    }
    Ok(outcome)
}
