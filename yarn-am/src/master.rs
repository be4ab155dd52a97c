//! The ApplicationMaster: runs the engine's job with YARN's containers as its workers.

use std::time::Duration;

use engine::job::{Ending, Fleet, MAX_MOVES, Master};
use engine::model::{JobResult, Mode, Outcome, Progress};
use hadoop_rpc::{Credentials, Login};
use job_status::{History, Live, Snapshot, words};
use store::Location;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use yarn_client::MasterClient;
use yarn_client::proto::{AllocateRequest, FinalStatus};

use crate::container_config::variable;
use crate::containers::Containers;
use crate::server::Server;
use crate::{BoxError, Handoff, Host, Role, YarnSettings, status};

/// Lets the client hear why a master leaves.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// For a client that follows a detached job to read its outcome.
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

    let (progress, end, cancel) = (watch::Sender::default(), CancellationToken::new(), CancellationToken::new());
    let attempt = container.attempt.number as u32;
    let live =
        Live { about: config.about.clone(), master: attempt, started: Instant::now(), progress: progress.subscribe() };
    let page = status::start(&config.conf, &host, live.clone()).await?;
    let mut resource_manager = MasterClient::new(&config.conf, handoff.master_token()?, &host, port)?.tracked_at(page);
    let largest = resource_manager.register().await?.largest_container;
    ask.size.memory_mib = ask.size.memory_mib.min(largest.memory_mib);
    ask.size.virtual_cores = ask.size.virtual_cores.min(largest.virtual_cores);
    // NodeManagers on loopback all share one host.
    let hosts = match is_loopback {
        true => None,
        false => resource_manager.allocate(AllocateRequest::default()).await?,
    };
    let hosts = hosts.map_or(1, |allocation| allocation.cluster_nodes().max(1) as usize);

    let ((fleet, fleet_events), (news, worker_news)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let (tokens, latest_tokens) = watch::channel(None::<Credentials>);
    let for_workers = handoff.clone();
    let launch = move || {
        let mut handoff = for_workers.clone();
        handoff.credentials.tokens.extend(latest_tokens.borrow().iter().flat_map(|latest| latest.tokens.clone()));
        handoff.launch_context(Role::Worker, acls.clone())
    };
    let containers = Containers::new(ask, launch, fleet.clone(), &host, workers_per_node);
    let (give_back, given_back) = oneshot::channel();
    let heartbeat = tokio::spawn({
        let (progress, end) = (progress.subscribe(), end.clone());
        async move {
            containers.run(&mut resource_manager, progress, worker_news, &end).await?;
            give_back.send(resource_manager).ok();
            Ok::<_, BoxError>(())
        }
    });
    let key = config.key;
    let server = Server {
        key,
        attempt,
        fleet,
        containers: news,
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
    let (followed, end_of_updates) = (stores.locate(&config.directory)?, CancellationToken::new());
    let updates = tokio::spawn({
        let (history, live, end) = (history.clone(), live.clone(), end_of_updates.clone());
        async move { history.keep_up_with(&live, &end).await }
    });
    let followed = config.may_be_followed.then_some(followed);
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
    // Ends the heartbeat, which has had the conversation with the ResourceManager so far.
    let mut given_back = Some(given_back);
    let mut take_back = async move || {
        end.cancel();
        Ok::<MasterClient, BoxError>(given_back.take().ok_or("the master has ended already")?.await?)
    };
    let job = async move {
        let finish = async |outcome: &Outcome| {
            let (status, diagnostics) = verdict(live.about.mode, outcome);
            tracing::info!("{diagnostics}");
            end_of_updates.cancel();
            updates.await?;
            let record = Snapshot::new(live.about, &outcome.progress, Some(&outcome.result));
            if let Err(error) = history.save(&Snapshot { master: attempt, ..record }).await {
                tracing::warn!("{error}");
            }
            take_back().await?.finish(status, diagnostics).await?;
            if let Some(directory) = followed.filter(|_| outcome.release().is_none()) {
                timeout(FOLLOWER_LIMIT, until_removed(&directory)).await.ok();
            }
            Ok::<_, BoxError>(())
        };
        let ending = tokio::select! {
            ending = engine::job::run_master(master, finish) => Ok(ending?),
            cause = until_tokens_end(&login, progress.subscribe()) => Err(cause),
        };
        let cause = match ending {
            Ok(Ending::CutOff(cause)) => cause,
            Ok(_) => return Ok(()),
            Err(cause) => return Ok(take_back().await?.finish(FinalStatus::Failed, cause).await?),
        };
        let notice = format!("The master leaves {host}, and YARN will start another: {cause}");
        progress.send_modify(|progress| progress.notice(notice));
        // The next master goes to the first node that reports, so an even pace would lead back here.
        sleep(LAST_WORDS + NODE_HEARTBEAT * u32::from(hadoop_rpc::random_bytes::<1>()[0]) / 256).await;
        // YARN counts a container that is released as aborted, which uses up none of the application's attempts.
        take_back().await?.allocate(AllocateRequest { releases: vec![container], ..Default::default() }).await?;
        // Ending now would make this node report at once.
        sleep(NODE_HEARTBEAT * 10).await;
        Err(cause.into())
    };
    tokio::try_join!(async { heartbeat.await? }, job).map(drop)
}

/// Any other job fails by itself without a token. A mirror would wait for its stores for ever.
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
