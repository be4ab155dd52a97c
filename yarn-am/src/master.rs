//! The ApplicationMaster: runs the engine's job with YARN's containers as its workers.

use std::time::Duration;

use engine::job::{Ending, Fleet, MAX_MOVES, Master};
use engine::model::{JobResult, Mode, Outcome, Progress};
use hadoop_rpc::{Credentials, Login};
use job_status::{History, Live, Snapshot, words};
use store::Location;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use yarn_client::MasterClient;
use yarn_client::proto::launch_context::Acl;
use yarn_client::proto::{AllocateRequest, Ask, ContainerId, FinalStatus, LaunchContext};

use crate::container_config::variable;
use crate::containers::{Containers, WorkerEvent};
use crate::server::Server;
use crate::{BoxError, Handoff, Host, Role, YarnSettings, status};

/// Lets the client hear why a master leaves.
const NOTICE_DELAY: Duration = Duration::from_millis(200);
/// How long a client that follows a detached job has to read its outcome.
const FOLLOWER_LIMIT: Duration = Duration::from_secs(15);
const NODE_HEARTBEAT: Duration = Duration::from_secs(1);

/// An error leaves the application to YARN, which may start another master.
pub async fn run_master(process: Host) -> Result<(), BoxError> {
    let (mut handoff, container) = Handoff::receive()?;
    (process.start_logging)(&handoff.config.conf);
    let host = variable("NM_HOST")?;
    let YarnSettings { worker: mut ask, acls, ports, max_attempts, workers_per_node, .. } =
        YarnSettings::from_conf(&handoff.config.conf)?;
    let listener = ports.listen(&host).await?;
    let (port, is_loopback) = listener.local_addr().map(|address| (address.port(), address.ip().is_loopback()))?;
    handoff.config.master = Some(format!("{host}:{port}"));
    let config = &handoff.config;
    let run_id = format!("job_{}", container.attempt.application.stem());
    tracing::info!("master {} of {run_id} for {}, on {host}:{port}", container.attempt.number, config.user);
    let login = handoff.login();
    let stores = (process.open_stores)(&config.conf, login.clone(), &run_id);

    let (progress, cancel) = (watch::Sender::default(), CancellationToken::new());
    let attempt = container.attempt.number as u32;
    let live =
        Live { about: config.about.clone(), master: attempt, started: Instant::now(), progress: progress.subscribe() };
    let page = status::start(&config.conf, &host, live.clone()).await?;
    let mut resource_manager =
        MasterClient::new(&config.conf, handoff.master_token()?, &host, port)?.with_tracking_url(page);
    let hosts = register(&mut resource_manager, &mut ask, is_loopback).await?;

    let ((fleet, fleet_events), (to_containers, worker_events)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let (tokens, latest_tokens) = watch::channel(None::<Credentials>);
    let launch = worker_launcher(handoff.clone(), latest_tokens, acls);
    let containers = Containers::new(ask, launch, fleet.clone(), &host, workers_per_node);
    let (mut heartbeat, heartbeat_task) =
        Heartbeat::start(containers, resource_manager, progress.subscribe(), worker_events);
    let server = Server {
        key: config.key,
        attempt,
        fleet,
        containers: to_containers,
        progress: progress.subscribe(),
        cancel: cancel.clone(),
        is_detached: config.is_detached,
        watchers: 0.into(),
        login: login.clone(),
        tokens,
    };
    tokio::spawn(server.serve(listener));

    let scratch = std::env::current_dir()?.join("scratch");
    std::fs::create_dir(&scratch)?;
    // YARN never restarts an application that has a single attempt, for whatever reason its master has ended.
    let is_restartable = max_attempts != 1 && config.conf.get("yarn.resourcemanager.am.max-attempts") != Some("1");
    let history = History::of_cluster(&stores.locate(&config.user_directory)?, &config.user);
    let directory = stores.locate(&config.directory)?;
    let recorder = Recorder::start(history, live);
    let master = Master {
        stores,
        directory: config.directory.clone(),
        run_id,
        is_restart: attempt > 1,
        is_detached: config.is_detached,
        scratch,
        fleet: Fleet { events: fleet_events, own_host: host.clone(), hosts },
        planner: &tables::Tables,
        may_move: is_restartable && attempt <= MAX_MOVES,
        progress: progress.clone(),
        cancel,
    };
    let job = async move {
        let finish = async |outcome: &Outcome| {
            let (status, diagnostics) = verdict(config.about.mode, outcome);
            tracing::info!("{diagnostics}");
            recorder.finish(outcome).await?;
            heartbeat.stop().await?.finish(status, diagnostics).await?;
            if config.may_be_followed && outcome.release().is_none() {
                timeout(FOLLOWER_LIMIT, until_removed(&directory)).await.ok();
            }
            Ok::<_, BoxError>(())
        };
        let ending = tokio::select! {
            ending = engine::job::run_master(master, finish) => Ok(ending?),
            cause = until_tokens_end(&login, progress.subscribe()) => Err(cause),
        };
        match ending {
            Ok(Ending::Finished(())) => Ok(()),
            Ok(Ending::CutOff(cause)) => {
                let notice = format!("The master leaves {host}, and YARN will start another: {cause}");
                progress.send_modify(|progress| progress.notice(notice));
                leave_host(heartbeat, container).await?;
                Err(cause.into())
            }
            Err(cause) => Ok(heartbeat.stop().await?.finish(FinalStatus::Failed, cause).await?),
        }
    };
    tokio::try_join!(async { heartbeat_task.await? }, job).map(drop)
}

/// Registers the master, and cuts the workers' size to what the cluster allows. Returns the number of hosts.
async fn register(resource_manager: &mut MasterClient, worker: &mut Ask, is_loopback: bool) -> Result<usize, BoxError> {
    let largest = resource_manager.register().await?.largest_container;
    worker.size.memory_mib = worker.size.memory_mib.min(largest.memory_mib);
    worker.size.virtual_cores = worker.size.virtual_cores.min(largest.virtual_cores);
    // NodeManagers on loopback all share one host.
    if is_loopback {
        return Ok(1);
    }
    let allocation = resource_manager.allocate(AllocateRequest::default()).await?;
    Ok(allocation.map_or(1, |allocation| allocation.cluster_nodes().max(1) as usize))
}

/// Makes each worker's launch context, with the latest tokens that a client has supplied.
fn worker_launcher(
    handoff: Handoff,
    latest_tokens: watch::Receiver<Option<Credentials>>,
    acls: Vec<Acl>,
) -> impl Fn() -> LaunchContext {
    move || {
        let mut handoff = handoff.clone();
        handoff.credentials.tokens.extend(latest_tokens.borrow().iter().flat_map(|latest| latest.tokens.clone()));
        handoff.launch_context(Role::Worker, acls.clone())
    }
}

/// A handle on the task that runs [`Containers`], and holds the connection to the ResourceManager meanwhile.
struct Heartbeat {
    end: CancellationToken,
    resource_manager: Option<oneshot::Receiver<MasterClient>>,
}

impl Heartbeat {
    /// The task fails if the ResourceManager gives up on this master.
    fn start(
        containers: Containers,
        mut resource_manager: MasterClient,
        progress: watch::Receiver<Progress>,
        worker_events: mpsc::UnboundedReceiver<WorkerEvent>,
    ) -> (Self, JoinHandle<Result<(), BoxError>>) {
        let (end, (give_back, given_back)) = (CancellationToken::new(), oneshot::channel());
        let heartbeat = Heartbeat { end: end.clone(), resource_manager: Some(given_back) };
        let task = tokio::spawn(async move {
            containers.run(&mut resource_manager, progress, worker_events, &end).await?;
            give_back.send(resource_manager).ok();
            Ok(())
        });
        (heartbeat, task)
    }

    /// Returns the connection, for the master's last call.
    async fn stop(&mut self) -> Result<MasterClient, BoxError> {
        self.end.cancel();
        Ok(self.resource_manager.take().ok_or("the master has ended already")?.await?)
    }
}

/// Keeps the job's record in the history up to date.
struct Recorder {
    history: History,
    live: Live,
    end: CancellationToken,
    updates: JoinHandle<()>,
}

impl Recorder {
    fn start(history: History, live: Live) -> Self {
        let end = CancellationToken::new();
        let updates = tokio::spawn({
            let (history, live, end) = (history.clone(), live.clone(), end.clone());
            async move { history.keep_up_with(&live, &end).await }
        });
        Recorder { history, live, end, updates }
    }

    /// Saves the final record. A record that cannot be saved does not fail the job.
    async fn finish(self, outcome: &Outcome) -> Result<(), BoxError> {
        self.end.cancel();
        self.updates.await?;
        let record = Snapshot::new(self.live.about, &outcome.progress, Some(&outcome.result));
        if let Err(error) = self.history.save(&Snapshot { master: self.live.master, ..record }).await {
            tracing::warn!("{error}");
        }
        Ok(())
    }
}

/// Releases the master's own container. YARN counts that as aborted, which uses up none of the application's attempts.
async fn leave_host(mut heartbeat: Heartbeat, container: ContainerId) -> Result<(), BoxError> {
    // The next master goes to the first node that reports. Without a random delay that would be this node each time.
    sleep(NOTICE_DELAY + NODE_HEARTBEAT * u32::from(hadoop_rpc::random_bytes::<1>()[0]) / 256).await;
    // This node reports as soon as we end. So we ignore its SIGTERM, and other nodes can report before its SIGKILL.
    let _ignored = signal(SignalKind::terminate())?;
    heartbeat.stop().await?.allocate(AllocateRequest { releases: vec![container], ..Default::default() }).await?;
    sleep(NODE_HEARTBEAT * 10).await;
    Ok(())
}

/// Returns the cause when a mirror's token has ended. Other jobs fail by themselves, but a mirror would wait for ever.
async fn until_tokens_end(login: &Login, progress: watch::Receiver<Progress>) -> String {
    loop {
        sleep(NODE_HEARTBEAT).await;
        let is_mirror = progress.borrow().mirror.is_some();
        if let Some((token, _)) = login.first_to_end().filter(|(_, it)| is_mirror && it.ends_at < engine::clock::now())
        {
            return format!("the mirror stops, since its {} for {} has ended; run it again", token.kind, token.service);
        }
    }
}

async fn until_removed(directory: &Location) {
    while directory.stat().await.is_ok_and(|status| status.is_some()) {
        sleep(Duration::from_millis(200)).await;
    }
}

fn verdict(mode: Mode, outcome: &Outcome) -> (FinalStatus, String) {
    let tally = words::tally(mode, &outcome.progress.counters, outcome.result == JobResult::Succeeded);
    match &outcome.result {
        JobResult::Succeeded => (FinalStatus::Succeeded, tally),
        JobResult::Failed(error) => (FinalStatus::Failed, format!("{error}\n{tally}")),
        JobResult::Killed => (FinalStatus::Killed, format!("The client was interrupted.\n{tally}")),
    }
}
