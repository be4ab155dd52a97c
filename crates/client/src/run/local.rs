//! Runs a job in the client's own process.

use engine::JobError;
use engine::job::Job;
use engine::model::{Mode, Outcome};
use engine::state::{Journal, Owner};
use job_status::Live;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::client::Client;
use super::plan::Planned;
use super::reporter::Reporter;
use super::staged::{Staged, taken_over};
use crate::console::JobView;

/// More than a container's, since one process does all the work.
const DEFAULT_STREAMS: usize = 8;

pub async fn run<'a>(
    client: &Client<'a>,
    reporter: &Reporter<'_>,
    planned: &mut Planned,
    unfinished: Option<Owner>,
) -> Result<(JobView<'a>, Outcome, Option<Staged>), JobError> {
    if client.command.detach {
        client.console.warn("-async has no effect on a job that runs in this process");
    }
    if client.conf.get("rdistcp.worker.streams").is_none() {
        let tuning = &mut planned.spec.copy.tuning;
        tuning.streams_per_worker = tuning.max_streams.map_or(DEFAULT_STREAMS, |streams| streams.min(64) as usize);
    }
    if planned.spec.mirror.is_some() {
        client.platform.mirror_expiry_warning(&client.conf)?.inspect(|text| client.console.warn(text));
    }
    let run_id = reporter.job_id();
    let staged = match planned.spec.copy.mode {
        Mode::Copy => Some(stage(client, planned, unfinished, &run_id).await?),
        _ => None,
    };
    let mut view = client.console.follow(&run_id, client.controls.mode);
    let job = Job {
        owner: staged.as_ref().and_then(|staged| staged.owner.as_ref()),
        planner: Some(&tables::Tables),
        cancel: client.interrupt.clone(),
        ..Job::new(planned.spec.clone(), client.stores.clone(), client.scratch().into())
    };
    let mut progress = job.progress.subscribe();
    let watch = async {
        while progress.changed().await.is_ok() {
            let latest = progress.borrow_and_update().clone();
            view.show(&latest);
        }
    };
    let about = reporter.about(Some(&planned.spec));
    let live = Live { about, master: 0, started: Instant::now(), progress: job.progress.subscribe() };
    let end = CancellationToken::new();
    let record = async {
        if let Some(history) = reporter.begin_record(&planned.spec).await {
            history.keep_up_with(&live, &end).await;
        }
    };
    let run = async {
        let outcome = job.run().await;
        end.cancel();
        outcome
    };
    let (outcome, (), ()) = tokio::join!(biased; run, watch, record);
    Ok((view, outcome?, staged))
}

async fn stage(
    client: &Client<'_>,
    planned: &Planned,
    unfinished: Option<Owner>,
    run_id: &str,
) -> Result<Staged, JobError> {
    let process = client.platform.process();
    let mut staged = Staged::open(client, planned, unfinished, run_id, &process).await?;
    let described = async {
        staged.describe(client, planned).await?;
        // The journal already holds what planning has decided, such as the numbers of `--numberFiles`.
        staged.owner.as_ref().ok_or_else(taken_over)?.save(&Journal::within(client.scratch())).await
    };
    if let Err(error) = described.await {
        staged.withdraw(client).await;
        return Err(error);
    }
    // As a master would, the attempt that copies takes the next number.
    let owner = staged.owner.take().ok_or_else(taken_over)?;
    staged.owner = Some(owner.hand_over(&process).await?.ok_or_else(taken_over)?);
    Ok(staged)
}
