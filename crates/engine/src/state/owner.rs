//! Who may act for a job.
//!
//! A job's directory has one subdirectory, `owner.<attempt>.<lease in ms>.<tag>.<holder>`, which holds the journal and
//! the outcomes. To take a job over is to rename that. Only one process can, and the last owner's next heartbeat or
//! write then fails.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use store::{Location, Result};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::directory::{read_document, write_document};
use super::journal::JournalSaver;
use super::{JobDirectory, Journal};
use crate::model::heartbeat::{BEATS_PER_LEASE, Liveness, beat, watch};
use crate::model::names::random_tag;
use crate::model::{Attempt, JobError, Lease, Outcome, clock, time_to_land};

const PREFIX: &str = "owner.";
/// An owner waits this many leases for the job's directory to answer again.
const LEASES_OF_PATIENCE: u32 = 20;

/// How an owner has left the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// Unfinished, with something in the target to keep or to clean up.
    Ended,
    /// Like `Ended`, and the previous owner may not have stopped yet.
    Stopping,
    /// Unfinished, with nothing temporary left.
    Clean,
    /// It has succeeded, but could not remove all that is temporary.
    Done,
}

const RELEASES: [(Release, &str); 4] =
    [(Release::Ended, "ended"), (Release::Stopping, "stopping"), (Release::Clean, "clean"), (Release::Done, "done")];

/// The present owner, as the directory names it.
pub struct Holder {
    marker: Location,
    number: u32,
    lease: Duration,
    /// A YARN job's id, or whatever stands for a process.
    pub name: String,
    /// By the owner's clock.
    pub last_heartbeat: i64,
}

impl Holder {
    pub fn release(&self) -> Option<Release> {
        RELEASES.iter().find(|(_, name)| *name == self.name).map(|(release, _)| *release)
    }

    /// Whether a master or a client has ever started to copy.
    pub fn has_begun(&self) -> bool {
        self.number > 0
    }

    /// A master that YARN has given up may run on until its lease is over. A dead process has only calls on their way.
    fn time_to_stop(&self) -> Duration {
        match self.name.starts_with("job_") {
            _ if self.release() == Some(Release::Stopping) => self.lease,
            _ if !self.has_begun() || self.release().is_some() => Duration::ZERO,
            true => self.lease,
            false => time_to_land(self.lease),
        }
    }

    /// `None` until a master has brought that run to its end, and also if the job has another holder by now.
    async fn outcome(&self, run_id: &str) -> Result<Option<Outcome>, JobError> {
        read_document(&self.outcome_file(run_id)).await
    }

    fn outcome_file(&self, run_id: &str) -> Location {
        self.marker.join(&format!("outcome.{run_id}.json"))
    }

    /// Takes at most one lease.
    pub async fn has_heartbeat(&self) -> Result<bool> {
        Ok(watch(&self.marker, self.lease).await? == Liveness::Beating)
    }
}

/// This process as the holder of a job. It keeps up the heartbeat for as long as it lives.
pub struct Owner {
    pub directory: JobDirectory,
    holder: Holder,
    /// How long the previous owner may still change the target.
    predecessors_time_to_stop: Duration,
    since: Instant,
    pub(crate) lease: Arc<Lease>,
    pub(super) saver: Arc<Mutex<JournalSaver>>,
    lost: CancellationToken,
    leases_of_patience: Arc<AtomicU32>,
    _heartbeat: AbortOnDropHandle<()>,
}

impl JobDirectory {
    /// `None` if the job has not got that far, or is gone.
    pub async fn holder(&self) -> Result<Option<Holder>> {
        let parse = |(name, status): (String, store::Status)| {
            let mut fields = name.splitn(5, '.').skip(1);
            let (number, lease) = (fields.next()?.parse().ok()?, Duration::from_millis(fields.next()?.parse().ok()?));
            let (marker, last_heartbeat) = (self.0.join(&name), status.modified);
            Some(Holder { marker, number, lease, name: fields.nth(1)?.into(), last_heartbeat })
        };
        Ok(self.0.children(PREFIX).await?.into_iter().filter_map(parse).max_by_key(|holder| holder.number))
    }

    /// `None` until a master has brought that run to its end.
    pub async fn outcome(&self, run_id: &str) -> Result<Option<Outcome>, JobError> {
        let mut holder = self.holder().await?;
        while let Some(asked) = holder {
            let outcome = asked.outcome(run_id).await;
            if matches!(outcome, Ok(Some(_))) {
                return outcome;
            }
            // A new holder takes the file along.
            holder = self.holder().await?;
            if holder.as_ref().is_some_and(|now| now.number == asked.number) {
                return outcome;
            }
        }
        Ok(None)
    }

    /// For a new job. Its first attempt is whoever takes it over.
    pub async fn own(&self, name: &str, lease: Duration) -> Result<Owner> {
        let owner = Owner::new(self, self.successor(0, name, lease, clock::now()));
        owner.holder.marker.make_directory(Some(0o700)).await.map(|()| owner)
    }

    /// `None` if another process has been first. The holder must be known to have ended.
    pub async fn take_over(&self, from: &Holder, name: &str, lease: Duration) -> Result<Option<Owner>> {
        let successor = self.successor(from.number + 1, name, lease, from.last_heartbeat);
        let owner = Owner { predecessors_time_to_stop: from.time_to_stop(), ..Owner::new(self, successor) };
        match from.marker.rename(&owner.holder.marker, false).await {
            // The answer may have been lost.
            Err(_) if owner.holder.marker.stat().await?.is_some() => Ok(Some(owner)),
            Err(error) if error.is_missing() => Ok(None),
            renamed => renamed.map(|()| Some(owner)),
        }
    }

    /// Does nothing if another process has taken the job.
    pub async fn release(&self, holder: &Holder, how: Release) -> Result<()> {
        let name = RELEASES.iter().find(|(release, _)| *release == how).map_or("", |(_, name)| name);
        self.take_over(holder, name, holder.lease).await.map(drop)
    }

    fn successor(&self, number: u32, name: &str, lease: Duration, last_heartbeat: i64) -> Holder {
        // The tag tells whose rename has succeeded, when two masters of one application try the same.
        let marker = self.0.join(&format!("{PREFIX}{number}.{}.{:x}.{name}", lease.as_millis(), random_tag()));
        Holder { marker, number, lease, name: name.into(), last_heartbeat }
    }
}

impl Owner {
    fn new(directory: &JobDirectory, holder: Holder) -> Self {
        let (lease, lost) = (Arc::new(Lease::new(holder.lease)), CancellationToken::new());
        let leases_of_patience = Arc::new(AtomicU32::new(LEASES_OF_PATIENCE));
        let (marker, patience) = (holder.marker.clone(), leases_of_patience.clone());
        let heartbeat = tokio::spawn(keep_alive(marker, holder.lease, lease.clone(), lost.clone(), patience));
        let saver = Arc::new(Mutex::new(JournalSaver::new(holder.marker.clone(), holder.number)));
        Owner {
            directory: directory.clone(),
            holder,
            predecessors_time_to_stop: Duration::ZERO,
            since: Instant::now(),
            lease,
            saver,
            lost,
            leases_of_patience,
            _heartbeat: AbortOnDropHandle::new(heartbeat),
        }
    }

    /// For a mirror, whose directory may lie on the cluster that it waits for.
    pub(crate) fn wait_without_limit(&self) {
        self.leases_of_patience.store(u32::MAX, Relaxed);
    }

    pub fn attempt(&self) -> Attempt {
        Attempt { job_id: self.directory.job_id(), number: self.holder.number }
    }

    /// How long the last owner and its workers, if it had any, may still change the target.
    pub(crate) fn time_to_outwait(&self, workers_lease: Option<Duration>) -> Duration {
        // No clock is wrong by an hour.
        let is_recent = clock::now() - self.holder.last_heartbeat < clock::HOUR_MS;
        if is_recent { self.predecessors_time_to_stop.max(workers_lease.unwrap_or_default()) } else { Duration::ZERO }
    }

    /// Starts the next attempt, under another name. `None` if another process has taken the job.
    pub async fn hand_over(self, name: &str) -> Result<Option<Owner>> {
        self.directory.take_over(&self.holder, name, self.holder.lease).await
    }

    /// Does nothing if another process has taken the job.
    pub async fn release(self, how: Release) -> Result<()> {
        let is_early = how == Release::Ended && self.since.elapsed() < self.predecessors_time_to_stop;
        self.directory.release(&self.holder, if is_early { Release::Stopping } else { how }).await
    }

    /// Runs `work` only while this is the owner.
    pub async fn while_owner<T>(&self, work: impl Future<Output = Result<T, JobError>>) -> Result<T, JobError> {
        self.lost.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.superseded()))
    }

    /// Comes before each step that cannot be undone.
    pub(crate) async fn confirm(&self) -> Result<(), JobError> {
        if self.holder.marker.stat().await?.is_none() {
            self.lost.cancel();
            return Err(self.superseded());
        }
        Ok(())
    }

    pub(crate) async fn outcome(&self, run_id: &str) -> Result<Option<Outcome>, JobError> {
        self.holder.outcome(run_id).await
    }

    /// Fails once the job has another owner. So a new owner either finds this outcome, or writes the only one.
    pub(crate) async fn write_outcome(&self, run_id: &str, outcome: &Outcome, scratch: &Path) -> Result<(), JobError> {
        write_document(&self.holder.outcome_file(run_id), outcome, scratch).await
    }

    pub async fn save(&self, journal: &Journal) -> Result<(), JobError> {
        self.saver.lock().await.save(journal, journal.len()?).await
    }

    fn superseded(&self) -> JobError {
        JobError::failed(format!("another process has taken the job over, or {} does not answer", self.directory.0))
    }
}

impl Journal {
    /// Replaces the local journal by the one that the job's owners have saved.
    pub async fn fetch(&self, directory: &JobDirectory) -> Result<(), JobError> {
        let holder = directory.holder().await?;
        self.fetch_pieces(&holder.ok_or_else(|| JobError::failed(format!("{} holds no job", directory.0)))?.marker)
            .await
    }

    pub async fn fetch_own(&self, owner: &Owner) -> Result<(), JobError> {
        self.fetch_pieces(&owner.holder.marker).await
    }
}

async fn keep_alive(
    marker: Location,
    term: Duration,
    lease: Arc<Lease>,
    lost: CancellationToken,
    patience: Arc<AtomicU32>,
) {
    // The call that gives the marker its name may still be on its way.
    let mut has_seen_it = false;
    while lease.overdue() < term.saturating_mul(patience.load(Relaxed)) {
        sleep(term / BEATS_PER_LEASE).await;
        let asked = Instant::now();
        match timeout(term / 2, beat(&marker)).await {
            Ok(Ok(())) => lease.renew(asked),
            Ok(Err(error)) if error.is_missing() && (has_seen_it || !lease.holds()) => break,
            Ok(Err(error)) if error.is_missing() => continue,
            Ok(Err(error)) => tracing::warn!("the job's heartbeat has failed: {error}"),
            Err(_) => tracing::warn!("the job's heartbeat got no answer from {marker}"),
        }
        has_seen_it = true;
    }
    lost.cancel();
}
