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
use crate::model::heartbeat::{BEATS_PER_LEASE, Heartbeat, beat, watch};
use crate::model::names::{LOCK_PREFIX, is_lock};
use crate::model::{Attempt, clock};

const VERSION: &str = "1";
/// In the directory of `--state`, it is followed by `<job>.<lease in ms>`.
pub const MIRROR_LOCK_PREFIX: &str = "running.1.";
const TRIES: u32 = 4;
/// For a lock whose name tells no lease.
const USUAL_LEASE: Duration = Duration::from_secs(30);

pub struct Lock {
    marker: Location,
    heartbeat: AbortOnDropHandle<()>,
    released: CancellationToken,
}

impl Target {
    /// `None` if the user may write only further down, or the quota is full. Other jobs' locks are heeded even so.
    ///
    /// It holds `is_making` for as long as it must not be cut short.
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
                // A dead lock above the target is not ours to remove. One that has gone may come back alive.
                let is_dead = refuse_live_lock(&rival).await? == Heartbeat::Silent;
                if is_dead && (rival.uri.parent() != real.uri || remove(&rival).await.is_err()) {
                    dead.push(rival.uri);
                }
            }
            sleep(Duration::from_millis(fastrand::u64(..200))).await;
        }
        root.cannot("lock", Err(Error::refused("other jobs that delete keep starting there")))
    }

    /// Refuses to go on if a running job has locked this directory below the top. Removes the locks of dead jobs.
    pub async fn heed_locks_in(&self, key: &str) -> Result<()> {
        for lock in locks_in(self.locate(key)?).await? {
            if refuse_live_lock(&lock).await? == Heartbeat::Silent {
                remove(&lock).await.ok();
            }
        }
        Ok(())
    }
}

/// Waits until the lock is known to be dead or gone.
async fn refuse_live_lock(lock: &Location) -> Result<Heartbeat> {
    let fields: Vec<&str> = lock.uri.name().trim_start_matches(LOCK_PREFIX).split('.').collect();
    let (job, lease) = match fields[..] {
        [VERSION, job, _, lease] => (job, lease.parse().map_or(USUAL_LEASE, Duration::from_millis)),
        _ => (lock.uri.name(), USUAL_LEASE),
    };
    let Some(status) = lock.stat().await? else { return Ok(Heartbeat::Gone) };
    // No clock is wrong by a day.
    if clock::now() - status.modified > 24 * clock::HOUR_MS {
        return Ok(Heartbeat::Silent);
    }
    tracing::info!("{job} has a lock in {}; waiting up to {} s for its heartbeat", lock.parent(), lease.as_secs());
    let heartbeat = watch(lock, lease.min(USUAL_LEASE * 20)).await?;
    if heartbeat != Heartbeat::Beating {
        return Ok(heartbeat);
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
            if watch(&rival, lease_of_mirror_lock(&name)).await? == Heartbeat::Beating {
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

    /// Its heartbeat has found it gone.
    pub fn is_lost(&self) -> bool {
        self.heartbeat.is_finished()
    }

    /// Another job removes a lock whose heartbeat has been silent for too long.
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

/// A directory takes no block, no key of an encryption zone and no space quota.
pub(super) async fn make(marker: &Location) -> Result<()> {
    if !marker.is_object() {
        return marker.make_directory(Some(0o755)).await;
    }
    let file = NewFile { overwrite: true, ..NewFile::default() };
    let written = store::write_all(&*marker.store, marker.path(), &file, Default::default()).await;
    marker.cannot("write", store::at_rest(written).await)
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

/// The directory's time may be a preserved one. Only its owner can put it back on some file systems.
pub(super) async fn keeping_time(directory: &Location, change: impl Future<Output = Result<()>>) -> Result<()> {
    let before = if directory.is_object() { None } else { directory.stat().await.unwrap_or_default() };
    change.await?;
    if let Some(before) = before {
        let accessed = if before.accessed > 0 { before.accessed } else { -1 };
        store::at_rest(directory.set(Attribute::Times { modified: before.modified, accessed }).await).await.ok();
    }
    Ok(())
}
