//! Clears up after masters that could not: YARN gives a killed container no time, and never cleans staging.

use std::time::Duration;

use engine::{JobError, JobSpec, Journal};
use yarn_am::{Staging, UserArea};
use yarn_client::ApplicationClient;

use crate::client::Client;

/// A NodeManager hears of a kill at its next heartbeat.
const CONTAINER_DEATH: Duration = Duration::from_secs(2);
const HOUR_MS: i64 = 3_600_000;

/// After our own application has ended without an outcome. Returns whether all is clear.
pub async fn clear_own(client: &Client<'_>, spec: &JobSpec, staging: &Staging, job_id: &str) -> bool {
    tokio::time::sleep(CONTAINER_DEATH).await;
    let swept = sweep(client, spec, staging, job_id).await;
    swept.inspect_err(|error| client.console.warn(&format!("Could not clean up: {error}"))).is_ok()
}

async fn sweep(client: &Client<'_>, spec: &JobSpec, staging: &Staging, job_id: &str) -> Result<(), JobError> {
    if client.stores.get(&spec.target)?.capabilities().uploads {
        let scratch = tempfile::tempdir_in(&client.scratch)?;
        let journal = Journal::within(scratch.path());
        journal.fetch(&*client.stores, &staging.journal()).await?;
        journal.abort_uploads(&*client.stores).await?;
    }
    engine::sweep_job(&client.stores, spec, job_id).await
}

/// Earlier jobs of this user that lost both master and client. A failure here is left to the next run.
pub async fn clear(client: &Client<'_>, yarn: &ApplicationClient, area: &UserArea, spec: &JobSpec) {
    for (id, modified, staging) in area.stagings().await.unwrap_or_default() {
        let hours_old = (spec.copy.planned_at - modified) / HOUR_MS;
        let has_ended = match yarn.report(id).await {
            Ok(report) => report.has_ended(),
            // It may be about to be submitted, or belong to another YARN cluster on the same storage.
            Err(error) => error.class() == "ApplicationNotFoundException" && hours_old > 30 * 24,
        };
        let clear_one = async {
            let earlier = staging.read_spec().await;
            // A client that is still there reads the outcome within moments.
            let is_orphan = staging.read_outcome().await?.is_none();
            match earlier {
                Ok(earlier) if is_orphan && earlier.target == spec.target && spec.copy.mode == engine::Mode::Copy => {
                    sweep(client, &earlier, &staging, &format!("job_{}", id.stem())).await?;
                }
                // A run on its own target may yet come and need the description.
                _ if hours_old < if is_orphan { 7 * 24 } else { 1 } => return Ok(()),
                _ => {}
            }
            Ok::<_, JobError>(staging.remove().await?)
        };
        if has_ended {
            client.unless_interrupted(clear_one).await.ok();
        }
    }
}
