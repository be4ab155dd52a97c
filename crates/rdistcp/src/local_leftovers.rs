//! Clears up after local jobs whose process was killed, by the scratch directories that they left.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use engine::{JobError, JobSpec, Journal, Mode};
use nix::unistd::Uid;
use tempfile::NamedTempFile;
use yarn_am::Staging;

use crate::client::{Client, SCRATCH_PREFIX};

/// Holds the job's id, and is locked while the job runs.
const ID_FILE: &str = "local-job";
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// The job counts as running until the result is dropped.
pub async fn announce(client: &Client<'_>, spec: &JobSpec, job_id: &str) -> Result<NamedTempFile, JobError> {
    let scratch = client.scratch.path();
    description(client, scratch)?.write_spec(spec).await?;
    let mut file = tempfile::Builder::new().prefix(ID_FILE).rand_bytes(0).tempfile_in(scratch)?;
    // Where locks do not work, no other run can take one either.
    file.as_file().lock().ok();
    file.write_all(job_id.as_bytes())?;
    Ok(file)
}

/// This user's dead jobs on this host that had the same target. Returns whether any was cleared.
/// A failure here is left to the next run.
pub async fn clear(client: &Client<'_>, spec: &JobSpec) -> bool {
    if spec.copy.mode != Mode::Copy {
        return false;
    }
    let mut has_cleared = false;
    for entry in fs::read_dir(env::temp_dir()).into_iter().flatten().flatten() {
        let is_private = |status: fs::Metadata| {
            status.is_dir() && status.uid() == Uid::effective().as_raw() && status.mode() & WRITABLE_BY_OTHERS == 0
        };
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) && entry.metadata().is_ok_and(is_private) {
            has_cleared |= client.unless_interrupted(clear_one(client, spec, &entry.path())).await.unwrap_or(false);
        }
    }
    has_cleared
}

async fn clear_one(client: &Client<'_>, spec: &JobSpec, scratch: &Path) -> Result<bool, JobError> {
    let id_file = File::open(scratch.join(ID_FILE))?;
    id_file.try_lock().map_err(JobError::failed)?;
    let earlier = description(client, scratch)?.read_spec().await?;
    // A job that is starting has not written its id yet, and one that has just ended has removed the file.
    let job_id = fs::read_to_string(scratch.join(ID_FILE))?;
    let is_ours = !job_id.is_empty() && earlier.target == spec.target;
    if is_ours {
        Journal::within(scratch).abort_uploads(&*client.stores).await?;
        engine::sweep_job(&client.stores, &earlier, &job_id).await?;
        fs::remove_dir_all(scratch)?;
    }
    Ok(is_ours)
}

fn description(client: &Client<'_>, scratch: &Path) -> Result<Staging, JobError> {
    Ok(Staging::at(&*client.stores, engine::local_uri(scratch)?)?)
}
