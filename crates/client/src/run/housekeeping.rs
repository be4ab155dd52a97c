//! Removes what is of no more use: old job directories, dead clients' scratch, and what the first release has left.
//!
//! Nothing here fails a job. What goes wrong is left to the next one.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use engine::JobError;
use engine::clock::{self, HOUR_MS};
use engine::job::{clean_up, clean_up_legacy_job};
use engine::model::files::local_uri;
use engine::state::{JobDirectory, LegacyJob};
use nix::unistd::Uid;
use store::{Status, Uri};

use super::areas::local_area;
use super::client::Client;
use crate::context::{SCRATCH_LOCK, SCRATCH_PREFIX};

const KEPT_FOR_MS: i64 = 7 * 24 * HOUR_MS;
/// Another job's target may be on a cluster that is down.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(20);
/// The first release's lock file in the scratch directory of a local job. It holds the job's id.
const LEGACY_ID_FILE: &str = "local-job";
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// Removes a job's directory that is too old, or of the first release. Returns whether no job may continue it.
pub async fn expire_if_old(client: &Client<'_>, directory: &JobDirectory, status: &Status, target: &Uri) -> bool {
    let age = clock::now() - status.modified;
    if directory.is_legacy() {
        if !client.changes_nothing() {
            expire_legacy(client, directory, age, target).await.ok();
        }
        return true;
    }
    age > KEPT_FOR_MS && (client.changes_nothing() || expire(client, directory).await.unwrap_or(false))
}

async fn expire(client: &Client<'_>, directory: &JobDirectory) -> Result<bool, JobError> {
    if let Some((description, holder)) = directory.description().await?.zip(directory.holder().await?) {
        let has_ended = match client.platform.has_ended(&client.conf, &holder.name).await {
            _ if holder.release().is_some() => true,
            Some(has_ended) => has_ended,
            None => clock::now() - holder.last_heartbeat > HOUR_MS,
        };
        if !has_ended {
            return Ok(false);
        }
        let Some(owner) = directory.take_over(&holder, &client.platform.process(), client.lease()?).await? else {
            return Ok(false);
        };
        let scratch = tempfile::tempdir_in(client.scratch())?;
        let cleaned =
            tokio::time::timeout(CLEANUP_TIMEOUT, clean_up(&client.stores, &owner, &description, scratch.path())).await;
        if let Err(error) = cleaned.unwrap_or_else(|_| Err(JobError::failed("it does not answer"))) {
            let (id, target) = (directory.job_id(), description.target);
            client
                .console
                .warn(&format!("{id} is over seven days old, and may have left temporary files in {target}: {error}"));
        }
    }
    Ok(directory.remove().await.map(|()| true)?)
}

pub async fn remove_job(client: &Client<'_>, directory: &JobDirectory) -> Result<(), JobError> {
    directory.remove().await?;
    // This removes the local area only if it is empty. A job that is just starting makes it again.
    fs::remove_dir(local_area(client)?.root.path()).ok();
    Ok(())
}

async fn expire_legacy(client: &Client<'_>, directory: &JobDirectory, age: i64, target: &Uri) -> Result<(), JobError> {
    // A job that YARN does not know may belong to another cluster on the same storage.
    if !client.platform.has_ended(&client.conf, &directory.job_id()).await.unwrap_or(age > 30 * 24 * HOUR_MS) {
        return Ok(());
    }
    match LegacyJob::read(directory).await?.filter(|job| job.footprint.is_some()) {
        Some(job) if job.target == *target => clean_up_legacy_job(&client.stores, &directory.job_id(), job).await?,
        // A later job on the same target may still clean up after it. With nothing to clean up, an hour is enough for
        // its client to read the outcome.
        job if age < if job.is_some() { KEPT_FOR_MS } else { HOUR_MS } => return Ok(()),
        _ => {}
    }
    Ok(directory.remove().await?)
}

pub async fn remove_dead_scratch(client: &Client<'_>, target: &Uri) {
    for entry in fs::read_dir(client.platform.temp_dir()).into_iter().flatten().flatten() {
        let is_private = |status: fs::Metadata| {
            status.is_dir() && status.uid() == Uid::effective().as_raw() && status.mode() & WRITABLE_BY_OTHERS == 0
        };
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) && entry.metadata().is_ok_and(is_private) {
            remove_if_dead(client, &entry.path(), target).await.ok();
        }
    }
}

async fn remove_if_dead(client: &Client<'_>, scratch: &Path, target: &Uri) -> Result<(), JobError> {
    let is_legacy = scratch.join(LEGACY_ID_FILE).exists();
    let path = scratch.join(if is_legacy { LEGACY_ID_FILE } else { SCRATCH_LOCK });
    // Its client writes to the file only once it holds the lock.
    let (content, file) = (fs::read_to_string(&path)?, File::open(&path)?);
    if content.is_empty() || file.try_lock().is_err() || is_legacy && client.changes_nothing() {
        return Ok(());
    }
    if is_legacy {
        let directory = JobDirectory(client.stores.locate(&local_uri(scratch)?)?);
        let Some(job) = LegacyJob::read(&directory).await?.filter(|job| job.target == *target) else { return Ok(()) };
        clean_up_legacy_job(&client.stores, &content, job).await?;
    }
    Ok(fs::remove_dir_all(scratch)?)
}
