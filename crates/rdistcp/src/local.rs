//! Runs a job in the client's own process.

use engine::listing::{Listing, ListingFile};
use engine::{Attempt, Job, JobError, Outcome, random_tag};

use crate::client::{Client, Planned};
use crate::console::JobView;
use crate::local_leftovers;

/// One process has to do what a cluster would spread.
const MIN_STREAMS: usize = 8;

pub async fn run<'a>(client: &Client<'a>, planned: &Planned) -> Result<(JobView<'a>, Outcome), JobError> {
    let mut spec = planned.spec.clone();
    if client.command.detach {
        client.console.warn("-async has no effect on a job that runs in this process");
    }
    if client.conf.get("rdistcp.worker.streams").is_none() {
        let tuning = &mut spec.copy.tuning;
        tuning.streams_per_worker = tuning.max_streams.map_or(MIN_STREAMS, |streams| streams.min(64) as usize);
    }
    let (job_id, scratch) = (format!("job_local{}_0001", random_tag()), &client.scratch);
    spec.follows_crash = local_leftovers::clear(client, &spec).await;
    let running = local_leftovers::announce(client, &spec, &job_id).await?;
    let mut view = client.console.follow(&job_id);
    let job = Job {
        listing: planned.listing.clone().map(|path| Box::new(ListingFile(path)) as Box<dyn Listing>),
        cancel: client.interrupt.clone(),
        ..Job::new(spec, client.stores.clone(), Attempt { job_id, number: 1 }, scratch.path().into())
    };
    let mut progress = job.progress.subscribe();
    let watch = async {
        while progress.changed().await.is_ok() {
            let latest = progress.borrow_and_update().clone();
            view.show(&latest);
        }
    };
    let (outcome, ()) = tokio::join!(job.run(), watch);
    if outcome.progress.has_litter {
        running.keep().ok();
    }
    Ok((view, outcome))
}
