//! Keeps as many worker containers as the job wants. Its calls are also the master's heartbeat.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use engine::job::FleetEvent;
use engine::model::{Progress, WorkerId};
use hadoop_rpc::Token;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use yarn_client::MasterClient;
use yarn_client::proto::allocate_request::Blacklist;
use yarn_client::proto::{
    AllocateRequest, Allocation, Ask, Container, ContainerId, ContainerStatus, LaunchContext, NodeId,
};

use crate::worker::CANNOT_REACH_MASTER;

const TICK: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Grants come only in answers to our calls, so those are frequent for this long after an ask.
const FAST_POLL_PERIOD: Duration = Duration::from_secs(5);
const START_LIMIT: Duration = Duration::from_secs(300);
/// Lets a worker end by itself, since only its real exit status proves that it is gone.
const EXIT_LIMIT: Duration = Duration::from_secs(5);
const FAILURES_PER_HOST: u32 = 3;
/// A host with `FAILURES_PER_HOST` failed starts is tried again after this long.
const HOST_PAUSE: Duration = Duration::from_secs(600);
/// After so many failed starts in a row, the cause is likely the job's or the network's, and asking pauses.
const MAX_FAILED_STARTS: u32 = 8;
const ASKING_PAUSE: Duration = Duration::from_secs(60);
/// The exit statuses for a lost node, failed disks, and preemption by the ResourceManager or by the node.
const PREEMPTED_OR_LOST: [i32; 4] = [-100, -101, -102, -108];

pub enum WorkerEvent {
    Joined(WorkerId),
    Left(WorkerId),
}

struct HeldContainer {
    id: ContainerId,
    node: NodeId,
    stage: Stage,
}

enum Stage {
    Starting(Instant),
    Working,
    Leaving(Instant),
}

#[derive(Clone, Copy)]
struct Failures {
    count: u32,
    last: Instant,
}

impl Failures {
    fn after(earlier: Option<Failures>) -> Self {
        Failures { count: earlier.map_or(0, |earlier| earlier.count) + 1, last: Instant::now() }
    }
}

pub struct Containers {
    ask: Ask,
    /// Makes each container's launch context, with the latest tokens.
    launch: Box<dyn Fn() -> LaunchContext + Send + Sync>,
    fleet: mpsc::UnboundedSender<FleetEvent>,
    held: HashMap<WorkerId, HeldContainer>,
    node_tokens: HashMap<NodeId, Token>,
    starts: JoinSet<(WorkerId, Result<(), hadoop_rpc::Error>)>,
    /// What the ResourceManager still owes us, as far as we know.
    asked: usize,
    cluster_nodes: usize,
    workers_per_node: usize,
    releases: Vec<ContainerId>,
    failures_by_host: HashMap<String, Failures>,
    failures_in_a_row: Option<Failures>,
    own_host: String,
    /// Every host that the ResourceManager was ever told to avoid.
    ever_avoided: BTreeSet<String>,
}

/// What the job asks for just now.
#[derive(Default)]
struct Needs {
    workers: usize,
    barred_hosts: Vec<String>,
    wants_new_hosts: bool,
}

impl Containers {
    pub fn new(
        ask: Ask,
        launch: impl Fn() -> LaunchContext + Send + Sync + 'static,
        fleet: mpsc::UnboundedSender<FleetEvent>,
        own_host: &str,
        workers_per_node: usize,
    ) -> Self {
        Containers {
            ask,
            launch: Box::new(launch),
            fleet,
            held: HashMap::new(),
            node_tokens: HashMap::new(),
            starts: JoinSet::new(),
            asked: 0,
            cluster_nodes: 1,
            workers_per_node,
            releases: Vec::new(),
            failures_by_host: HashMap::new(),
            failures_in_a_row: None,
            own_host: own_host.into(),
            ever_avoided: BTreeSet::new(),
        }
    }

    /// Runs until `end`. An error means that the ResourceManager has given up on this master.
    pub async fn run(
        mut self,
        resource_manager: &mut MasterClient,
        progress: watch::Receiver<Progress>,
        mut worker_events: mpsc::UnboundedReceiver<WorkerEvent>,
        end: &CancellationToken,
    ) -> Result<(), hadoop_rpc::Error> {
        let (mut last_call, mut last_ask) = (Instant::now(), Instant::now());
        while end.run_until_cancelled(tokio::time::sleep(TICK)).await.is_some() {
            while let Ok(event) = worker_events.try_recv() {
                self.on_worker_event(event);
            }
            self.give_up_overdue();
            let (needs, fraction) = {
                let progress = progress.borrow();
                let (workers, barred_hosts) =
                    (self.worker_limit(progress.wanted_workers, Instant::now()), progress.barred_hosts.clone());
                (Needs { workers, barred_hosts, wants_new_hosts: progress.wants_new_hosts }, progress.fraction())
            };
            let missing = needs.workers.saturating_sub(self.active());
            let ask = (missing != self.asked).then(|| Ask { count: missing as i32, ..self.ask.clone() });
            if ask.is_some() {
                (self.asked, last_ask) = (missing, Instant::now());
            } else if last_call.elapsed() < HEARTBEAT && (self.asked == 0 || last_ask.elapsed() > FAST_POLL_PERIOD) {
                continue;
            }
            last_call = Instant::now();
            let request = AllocateRequest {
                asks: ask.into_iter().collect(),
                releases: self.releases.clone(),
                blacklist: Some(self.blacklist(&needs, Instant::now())),
                progress: fraction as f32,
                ..AllocateRequest::default()
            };
            match resource_manager.allocate(request).await? {
                Some(allocation) => self.on_allocation(allocation, &needs),
                None => self.asked = 0,
            }
        }
        Ok(())
    }

    /// How many workers to have now. None is safe: the master copies too, so the job still ends.
    fn worker_limit(&self, wanted: usize, now: Instant) -> usize {
        let is_pausing = |failures: Failures| failures.count >= MAX_FAILED_STARTS && now < failures.last + ASKING_PAUSE;
        if self.failures_in_a_row.is_some_and(is_pausing) {
            0
        } else {
            wanted.min(self.cluster_nodes.saturating_mul(self.workers_per_node))
        }
    }

    fn active(&self) -> usize {
        self.held.values().filter(|held| !matches!(held.stage, Stage::Leaving(_))).count()
    }

    fn avoided(&self, needs: &Needs, now: Instant) -> BTreeSet<String> {
        let is_pausing = |failures: &Failures| failures.count >= FAILURES_PER_HOST && now < failures.last + HOST_PAUSE;
        let failing = self.failures_by_host.iter().filter(|(_, failures)| is_pausing(failures)).map(|(host, _)| host);
        let occupied = self.held.values().map(|held| &held.node.host).chain([&self.own_host]);
        failing.chain(&needs.barred_hosts).chain(occupied.filter(|_| needs.wants_new_hosts)).cloned().collect()
    }

    /// The whole blacklist is sent each time, since a ResourceManager that has taken over knows none of it.
    fn blacklist(&mut self, needs: &Needs, now: Instant) -> Blacklist {
        let avoided = self.avoided(needs, now);
        self.ever_avoided.extend(avoided.clone());
        let removals = self.ever_avoided.difference(&avoided).cloned().collect();
        Blacklist { additions: avoided.into_iter().collect(), removals }
    }

    fn on_worker_event(&mut self, event: WorkerEvent) {
        let (worker, stage) = match event {
            WorkerEvent::Joined(worker) => (worker, Stage::Working),
            WorkerEvent::Left(worker) => (worker, Stage::Leaving(Instant::now())),
        };
        if let Some(held) = self.held.get_mut(&worker) {
            self.failures_in_a_row.take_if(|_| matches!(stage, Stage::Working));
            held.stage = stage;
        }
    }

    fn give_up_overdue(&mut self) {
        while let Some(Ok((worker, started))) = self.starts.try_join_next() {
            if let Err(error) = started {
                self.release(worker, &error.to_string());
            }
        }
        let is_overdue = |held: &HeldContainer| match held.stage {
            Stage::Starting(since) => since.elapsed() > START_LIMIT,
            Stage::Working => false,
            Stage::Leaving(since) => since.elapsed() > EXIT_LIMIT,
        };
        let overdue: Vec<_> =
            self.held.iter().filter(|(_, held)| is_overdue(held)).map(|(&worker, _)| worker).collect();
        overdue.into_iter().for_each(|worker| self.release(worker, "it never called the master"));
    }

    fn release(&mut self, worker: WorkerId, cause: &str) {
        let held = self.forget(worker, cause);
        self.releases.extend(held.map(|held| held.id));
    }

    /// Stops tracking a container. One whose worker never joined counts as a failed start, reported with `cause`.
    fn forget(&mut self, worker: WorkerId, cause: &str) -> Option<HeldContainer> {
        let held = self.held.remove(&worker)?;
        if let Stage::Starting(_) = held.stage {
            let on_host = Failures::after(self.failures_by_host.get(&held.node.host).copied());
            self.failures_by_host.insert(held.node.host.clone(), on_host);
            self.failures_in_a_row = Some(Failures::after(self.failures_in_a_row));
            self.fleet.send(FleetEvent::Notice(format!("{} did not start on {}: {cause}", held.id, held.node))).ok();
        }
        Some(held)
    }

    fn on_allocation(&mut self, allocation: Allocation, needs: &Needs) {
        self.releases.clear();
        self.cluster_nodes = allocation.cluster_nodes().max(1) as usize;
        self.node_tokens.extend(allocation.node_tokens.into_iter().map(|entry| (entry.node, entry.token)));
        allocation.completed.iter().for_each(|status| self.on_completed(status));
        for container in allocation.granted {
            self.asked = self.asked.saturating_sub(1);
            // It may have been granted before its host was avoided.
            let is_avoided = self.avoided(needs, Instant::now()).contains(&container.node.host);
            match self.node_tokens.get(&container.node) {
                Some(token) if self.active() < needs.workers && !is_avoided => self.start(container, token.clone()),
                _ => self.releases.push(container.id),
            }
        }
    }

    fn start(&mut self, container: Container, node_token: Token) {
        let worker = container.id.number as WorkerId;
        tracing::info!("starting worker {worker} in {} on {}", container.id, container.node);
        self.held.insert(
            worker,
            HeldContainer { id: container.id, node: container.node.clone(), stage: Stage::Starting(Instant::now()) },
        );
        let launch = (self.launch)();
        self.starts.spawn(async move { (worker, yarn_client::start_container(container, node_token, launch).await) });
    }

    fn on_completed(&mut self, status: &ContainerStatus) {
        let (worker, exit) = (status.id.number as WorkerId, status.exit_status());
        // YARN puts the end of a container's standard error behind much else.
        let diagnostics = status.diagnostics();
        let diagnostics = diagnostics
            .find(CANNOT_REACH_MASTER)
            .and_then(|at| diagnostics[at..].lines().next())
            .unwrap_or(diagnostics);
        let ending = format!("ended with status {exit}: {}", yarn_client::summary(diagnostics));
        tracing::info!("{} {ending}", status.id);
        // A container that is taken back is the fault of neither its splits nor its host.
        let is_taken_back = PREEMPTED_OR_LOST.contains(&exit);
        let held = if is_taken_back { self.held.remove(&worker) } else { self.forget(worker, &format!("it {ending}")) };
        let Some(held) = held else { return };
        let cause = format!("{} on {} {ending}", held.id, held.node);
        if is_taken_back {
            self.fleet.send(FleetEvent::Preempted(worker)).ok();
            // A notice of its own, since the worker may already have been reported lost for its broken connection.
            self.fleet.send(FleetEvent::Notice(format!("YARN took a container back: {cause}"))).ok();
        }
        // A negative status is YARN's own verdict, which it may reach while the process lives.
        self.fleet.send(FleetEvent::Lost { id: worker, is_dead: exit >= 0, cause }).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Fleet = mpsc::UnboundedReceiver<FleetEvent>;

    /// After many containers on one host have ended at their start.
    fn after_starts_that_end_with(exit: i32, diagnostics: &str) -> (Containers, Fleet) {
        let (fleet, events) = mpsc::unbounded_channel();
        let mut containers = Containers::new(Ask::default(), LaunchContext::default, fleet, "own", 2);
        for number in 1..=MAX_FAILED_STARTS {
            let id = hold(&mut containers, number);
            containers.on_completed(&ContainerStatus {
                id,
                diagnostics: Some(diagnostics.into()),
                exit_status: Some(exit),
            });
        }
        (containers, events)
    }

    fn hold(containers: &mut Containers, number: u32) -> ContainerId {
        let id = ContainerId { number: number.into(), ..ContainerId::default() };
        let node = NodeId { host: "host".into(), port: 1 };
        containers.held.insert(number as WorkerId, HeldContainer { id, node, stage: Stage::Starting(Instant::now()) });
        id
    }

    #[test]
    fn preemption_is_no_failed_start() {
        let (mut containers, _) = after_starts_that_end_with(-102, "");
        assert_eq!(
            (containers.worker_limit(2, Instant::now()), containers.blacklist(&Needs::default(), Instant::now())),
            (2, Blacklist::default())
        );
    }

    #[test]
    fn failed_starts_are_forgiven_in_time_or_when_a_worker_joins() {
        let ((mut containers, _), now) = (after_starts_that_end_with(127, ""), Instant::now());
        assert_eq!((containers.worker_limit(2, now), containers.worker_limit(2, now + ASKING_PAUSE)), (0, 2));
        assert_eq!(containers.blacklist(&Needs::default(), now + ASKING_PAUSE).additions, ["host"]);
        assert_eq!(
            containers.blacklist(&Needs::default(), now + HOST_PAUSE),
            Blacklist { additions: vec![], removals: vec!["host".into()] }
        );
        hold(&mut containers, 99);
        containers.on_worker_event(WorkerEvent::Joined(99));
        assert_eq!(containers.worker_limit(2, now), 2);
    }

    #[test]
    fn a_worker_that_cannot_connect_is_quoted() {
        let diagnostics =
            format!("{}\nERROR {CANNOT_REACH_MASTER} at h:1: refused\nmore", "Exception from launch. ".repeat(500));
        let Ok(FleetEvent::Notice(notice)) = after_starts_that_end_with(25, &diagnostics).1.try_recv() else {
            panic!()
        };
        assert!(notice.ends_with("status 25: cannot reach the master at h:1: refused"), "{notice}");
    }
}
