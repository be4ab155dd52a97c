//! Keeps two jobs that delete from working on one tree, whoever runs them.
//!
//! A lock is an empty entry in the target, `.distcp.lock.1.<job>.<attempt>.<lease in ms>`. A job makes its own and
//! then looks for others, so of two that start together at least one sees the other.

use std::time::Duration;

use futures::future::join_all;
use store::{Attribute, Error, ErrorKind, Kind, Location, NewFile, Result};
use tokio::sync::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Target;
use crate::model::heartbeat::{BEATS_PER_LEASE, Liveness, beat, watch};
use crate::model::names::{LOCK_PREFIX, is_lock};
use crate::model::{Attempt, clock};

const VERSION: &str = "1";
/// Starts the name of a mirror's lock in the directory of `--state`. `<job>.<lease in ms>` follows.
pub const MIRROR_LOCK_PREFIX: &str = "running.1.";
const TRIES: u32 = 4;
/// Assumed for a lock whose name gives no lease.
const USUAL_LEASE: Duration = Duration::from_secs(30);

pub struct Lock {
    marker: Location,
    heartbeat: AbortOnDropHandle<()>,
    released: CancellationToken,
}

impl Target {
    /// Locks the target. `None` if permissions or a quota forbid the lock; other jobs' locks are still heeded then.
    ///
    /// `is_making` is held while the lock is being made, so that the caller does not cancel that call halfway.
    pub async fn lock(&self, is_making: &Mutex<()>) -> Result<Option<Lock>> {
        let (root, lease) = (self.locate("")?, self.spec.tuning.lease);
        let name = format!("{}{}.{}", prefix_of(&self.attempt.job_id), self.attempt.number, lease.as_millis());
        let (marker, real) =
            (self.stores.locate(&root.uri.join(&name))?, self.stores.locate(&root.canonical().await?)?);
        let mut dead = Vec::new();
        for _ in 0..TRIES {
            let make = async {
                let _held = is_making.lock().await;
                make(&marker).await
            };
            let is_made = match keeping_time(&root, make).await {
                Err(error) if matches!(error.kind, ErrorKind::PermissionDenied | ErrorKind::Full) => false,
                made => made.map(|()| true)?,
            };
            let mut rivals = rivals(&real, &name).await?;
            rivals.retain(|rival| !dead.contains(&rival.uri));
            if rivals.is_empty() {
                return Ok(is_made.then(|| Lock::hold(marker, lease)));
            }
            if is_made {
                remove(&marker).await?;
            }
            for rival in rivals {
                // A dead lock above the target is not ours to remove. A lock that is gone may be made again by a live
                // job.
                let is_dead = refuse_live_lock(&rival).await? == Liveness::Silent;
                if is_dead && (rival.uri.parent() != real.uri || remove(&rival).await.is_err()) {
                    dead.push(rival.uri);
                }
            }
            sleep(Duration::from_millis(fastrand::u64(..200))).await;
        }
        root.cannot("lock", Err(Error::refused("other jobs that delete keep starting there")))
    }

    /// Fails if a running job has a lock in this subdirectory of the target. Removes the locks of dead jobs.
    pub async fn heed_locks_in(&self, key: &str) -> Result<()> {
        for lock in locks_in(self.locate(key)?).await? {
            if refuse_live_lock(&lock).await? == Liveness::Silent {
                remove(&lock).await.ok();
            }
        }
        Ok(())
    }
}

/// Watches a lock until it is known to be dead or gone, and fails if it is alive.
async fn refuse_live_lock(lock: &Location) -> Result<Liveness> {
    let fields: Vec<&str> = lock.uri.name().trim_start_matches(LOCK_PREFIX).split('.').collect();
    let (job, lease) = match fields[..] {
        [VERSION, job, _, lease] => (job, lease.parse().map_or(USUAL_LEASE, Duration::from_millis)),
        _ => (lock.uri.name(), USUAL_LEASE),
    };
    let Some(status) = lock.stat().await? else { return Ok(Liveness::Gone) };
    // Clocks differ, but not by a day.
    if clock::now() - status.modified > 24 * clock::HOUR_MS {
        return Ok(Liveness::Silent);
    }
    tracing::info!("{job} has a lock in {}; waiting up to {} s for its heartbeat", lock.parent(), lease.as_secs());
    let liveness = watch(lock, lease.min(USUAL_LEASE * 20)).await?;
    if liveness != Liveness::Beating {
        return Ok(liveness);
    }
    let owner = if lock.is_object() { String::new() } else { format!(" of {}", status.owner) };
    Err(Error::refused(format!(
        "{job}{owner} is running and deletes in {}, so this job cannot; run it again when that one has ended",
        lock.parent()
    )))
}

pub fn lease_of_mirror_lock(name: &str) -> Duration {
    name.rsplit('.').next().and_then(|lease| lease.parse().ok()).map_or(USUAL_LEASE, Duration::from_millis)
}

impl Lock {
    /// Keeps two mirrors from sharing a state, and shows `--catch-up` that one runs.
    pub async fn on_state(directory: &Location, attempt: &Attempt, lease: Duration) -> Result<Lock> {
        let marker = directory.join(&format!("{MIRROR_LOCK_PREFIX}{}.{}", attempt.job_id, lease.as_millis()));
        make(&marker).await?;
        let lock = Lock::hold(marker, lease);
        for (name, _) in directory.children(MIRROR_LOCK_PREFIX).await? {
            let rival = directory.join(&name);
            if rival.uri == lock.marker.uri {
                continue;
            }
            if watch(&rival, lease_of_mirror_lock(&name)).await? == Liveness::Beating {
                lock.release().await?;
                return Err(Error::refused(format!("another mirror is running with --state {directory}: {name}")));
            }
            remove(&rival).await?;
        }
        Ok(lock)
    }

    fn hold(marker: Location, lease: Duration) -> Self {
        let released = CancellationToken::new();
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(keep_alive(marker.clone(), lease, released.clone())));
        Lock { marker, heartbeat, released }
    }

    /// Whether the heartbeat has found the lock gone.
    pub fn is_lost(&self) -> bool {
        self.heartbeat.is_finished()
    }

    /// Fails if another job has removed the lock, as it may after the heartbeat has been silent for too long.
    pub async fn confirm(&self) -> Result<()> {
        let lost = || Error::refused(format!("another job has taken over the lock {}", self.marker));
        self.marker.stat().await?.map(drop).ok_or_else(lost)
    }

    pub async fn release(self) -> Result<()> {
        // A heartbeat that is cut short could still land, and on an object store make the lock anew.
        self.released.cancel();
        self.heartbeat.await.ok();
        remove(&self.marker).await
    }
}

fn prefix_of(job_id: &str) -> String {
    format!("{LOCK_PREFIX}{VERSION}.{job_id}.")
}

pub(super) async fn remove_those_of(root: &Location, job_id: &str) -> Result<()> {
    let locks = match root.children(&prefix_of(job_id)).await {
        Err(error) if error.kind == ErrorKind::PermissionDenied => Vec::new(),
        locks => locks?,
    };
    for (name, _) in locks {
        remove(&root.join(&name)).await?;
    }
    Ok(())
}

/// The other locks in a directory and above it. Those below it are looked for where the job writes or deletes.
async fn rivals(directory: &Location, own_name: &str) -> Result<Vec<Location>> {
    let ancestry = std::iter::successors(Some(directory.clone()), |at| (at.path() != "/").then(|| at.parent()));
    let locks = join_all(ancestry.map(locks_in)).await.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(locks.into_iter().flatten().filter(|lock| lock.uri.name() != own_name).collect())
}

async fn locks_in(directory: Location) -> Result<Vec<Location>> {
    match directory.children(LOCK_PREFIX).await {
        Err(error) if matches!(error.kind, ErrorKind::PermissionDenied | ErrorKind::Refused) => Ok(Vec::new()),
        found => Ok(found?.iter().filter(|(name, _)| is_lock(name)).map(|(name, _)| directory.join(name)).collect()),
    }
}

/// On a file system the marker is a directory, which needs no block, no encryption key and no space quota.
pub(super) async fn make(marker: &Location) -> Result<()> {
    if !marker.is_object() {
        return marker.make_directory(Some(0o755)).await;
    }
    let file = NewFile { overwrite: true, ..NewFile::default() };
    let written = store::write_all(&*marker.store, marker.path(), &file, Default::default()).await;
    marker.cannot("write", store::pause_if_uncertain(written).await)
}

pub(super) async fn remove(marker: &Location) -> Result<()> {
    keeping_time(&marker.parent(), marker.delete(Kind::File)).await
}

async fn keep_alive(marker: Location, lease: Duration, released: CancellationToken) {
    while released.run_until_cancelled(sleep(lease / BEATS_PER_LEASE)).await.is_some() {
        let renewed = match marker.is_object() {
            true => async { marker.stat().await?.ok_or_else(Error::not_found).map(|_| make(&marker))?.await }.await,
            false => beat(&marker).await,
        };
        match renewed {
            Err(error) if error.is_missing() => return,
            Err(error) => tracing::warn!("the heartbeat of the lock has failed: {error}"),
            Ok(()) => {}
        }
    }
}

/// Restores a directory's time after a change, since `-pt` may have set it. That can fail if we are not the owner.
pub(super) async fn keeping_time(directory: &Location, change: impl Future<Output = Result<()>>) -> Result<()> {
    let before = if directory.is_object() { None } else { directory.stat().await.unwrap_or_default() };
    change.await?;
    if let Some(before) = before {
        let accessed = if before.accessed > 0 { before.accessed } else { -1 };
        store::pause_if_uncertain(directory.set(Attribute::Times { modified: before.modified, accessed }).await)
            .await
            .ok();
    }
    Ok(())
}
