//! The ApplicationMaster: runs the engine's job with YARN's containers as its workers.

use std::sync::Arc;

use engine::listing::ListingFile;
use engine::{Attempt, Ending, FleetEvent, Job, JobError, Journal, Outcome, Progress};
use store::Stores;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use yarn_client::MasterClient;
use yarn_client::proto::FinalStatus;

use crate::briefing::variable;
use crate::containers::{Containers, WorkerNews};
use crate::server::Server;
use crate::wire::Welcome;
use crate::{Briefing, Failure, Handoff, OpenStores, Role, Staging, YarnSettings, status};

/// An error leaves the application to YARN, which may start another master.
pub async fn run_master(open_stores: OpenStores) -> Result<(), Failure> {
    let (mut handoff, container) = Handoff::receive()?;
    let host = variable("NM_HOST")?;
    let listener = TcpListener::bind((host.as_str(), 0)).await?;
    let port = listener.local_addr()?.port();
    handoff.briefing.master = Some(format!("{host}:{port}"));
    let briefing = &handoff.briefing;
    let job_id = format!("job_{}", container.attempt.application.stem());
    let stores = open_stores(&briefing.conf, handoff.login(), &job_id);
    let staging = Staging::at(&*stores, briefing.staging.clone())?;

    let (progress, end) = (watch::Sender::default(), CancellationToken::new());
    let page = status::start(&briefing.conf, &host, &job_id, progress.subscribe()).await?;
    let mut resource_manager =
        MasterClient::new(&briefing.conf, handoff.master_token()?, &host, port)?.tracked_at(page);
    let largest = resource_manager.register().await?.largest_container;
    let YarnSettings { worker: mut ask, acls, .. } = YarnSettings::from_conf(&briefing.conf)?;
    ask.size.memory_mib = ask.size.memory_mib.min(largest.memory_mib);
    ask.size.virtual_cores = ask.size.virtual_cores.min(largest.virtual_cores);

    let ((fleet, fleet_events), (news, worker_news)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let containers = Containers::new(ask, handoff.launch_context(Role::Worker, acls), fleet.clone());
    let heartbeat = tokio::spawn({
        let (progress, end) = (progress.subscribe(), end.clone());
        async move { containers.run(&mut resource_manager, progress, worker_news, &end).await.map(|()| resource_manager) }
    });
    let attempt = Attempt { job_id, number: container.attempt.number as u32 };
    let master = Master { briefing, stores, staging: &staging, listener, fleet, news, progress: progress.clone() };
    let job = async {
        let outcome = master.see_job_through(attempt, fleet_events).await?;
        end.cancel();
        Ok::<_, Failure>(outcome)
    };
    let (outcome, mut resource_manager) = tokio::try_join!(job, async { Ok(heartbeat.await??) })?;

    let (status, diagnostics) = verdict(&outcome);
    eprintln!("{diagnostics}");
    resource_manager.finish(status, diagnostics).await?;
    // Ends the client's watch, which tells it to ask the ResourceManager now.
    drop(progress);
    if briefing.is_detached {
        staging.close(&outcome).await?;
    }
    Ok(())
}

struct Master<'a> {
    briefing: &'a Briefing,
    stores: Arc<dyn Stores>,
    staging: &'a Staging,
    listener: TcpListener,
    fleet: mpsc::UnboundedSender<FleetEvent>,
    news: mpsc::UnboundedSender<WorkerNews>,
    progress: watch::Sender<Progress>,
}

impl Master<'_> {
    /// The outcome is in the staging directory before YARN hears of it.
    async fn see_job_through(
        self,
        attempt: Attempt,
        fleet_events: mpsc::UnboundedReceiver<FleetEvent>,
    ) -> Result<Outcome, JobError> {
        let Master { briefing, stores, staging, listener, fleet, news, progress } = self;
        if attempt.number > 1
            && let Some(outcome) = staging.read_outcome().await?
        {
            return Ok(outcome);
        }
        let scratch = std::env::current_dir()?.join("scratch");
        std::fs::create_dir(&scratch)?;
        let mut job = Job::new(staging.read_spec().await?, stores, attempt, scratch);
        if briefing.has_custom_listing {
            job.listing =
                Some(Box::new(ListingFile::fetch(&*job.stores, &staging.custom_listing(), &job.scratch).await?));
        }
        if briefing.has_journal || job.attempt.number > 1 {
            Journal::before(&job.scratch).fetch(&*job.stores, &staging.journal()).await?;
        }
        (job.saved_listing, job.saved_journal) = (Some(staging.listing()), Some(staging.journal()));
        let server = Server {
            key: briefing.key,
            welcome: Welcome { spec: job.spec.copy.clone(), attempt: job.attempt.clone() },
            fleet,
            containers: news,
            progress: progress.subscribe(),
            cancel: job.cancel.clone(),
        };
        tokio::spawn(server.serve(listener));
        let outcome = Job { fleet: Some(fleet_events), progress, ..job }.run().await;
        outcome.progress.notices.iter().for_each(|notice| eprintln!("{notice}"));
        staging.write_outcome(&outcome).await?;
        Ok(outcome)
    }
}

fn verdict(outcome: &Outcome) -> (FinalStatus, String) {
    let engine::Counters { copied, skipped, failed, .. } = outcome.progress.counters;
    let tally = format!(
        "Copied {} files ({} bytes), skipped {}, failed to read {}.",
        copied.files, copied.bytes, skipped.files, failed.files
    );
    match &outcome.ending {
        Ending::Succeeded => (FinalStatus::Succeeded, tally),
        Ending::Failed(error) => (FinalStatus::Failed, format!("{error}\n{tally}")),
        Ending::Killed => (FinalStatus::Killed, format!("The client was interrupted.\n{tally}")),
    }
}
