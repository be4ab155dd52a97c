//! The scheduler's I/O: turns messages into its events, and its actions into messages.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::accounts::{self, Due, News};
use super::common_faults::CommonFaults;
use super::lister::Lister;
use super::overview::Overview;
use super::peers::Peers;
use super::saves::{Saves, Waiter};
use super::subtree::{Planner, Shared};
use super::tasks::{Batch, Work, directories_of};
use super::{Fleet, FleetEvent, Reach, marker_preview};
use crate::commit::{Commit, Level, Markers};
use crate::context::JobContext;
use crate::listing::{LISTING, read_items};
use crate::model::{
    Event, Existing, FromWorker, Heartbeat, InFlight, JobError, JobResult, Lease, Limit, Mode, OWN_WORKER, Opened,
    Phase, Question, Report, TaskId, ToWorker, Welcome, WorkerId, time_to_land,
};
use crate::schedule::{Action, Scheduler};
use crate::state::History;
use crate::worker;

const TICK: Duration = Duration::from_millis(100);

/// A lost worker, and what was learnt by cleaning up after it.
type Fenced = (WorkerId, Result<Vec<Event>, JobError>);

struct OwnWorker {
    events: mpsc::UnboundedReceiver<FleetEvent>,
    _task: AbortOnDropHandle<()>,
}

pub struct Dispatcher<'a, 'c> {
    context: &'a Arc<JobContext>,
    lease: &'a Arc<Lease>,
    commit: &'a mut Commit<'c>,
    history: History,
    scheduler: Scheduler<Work>,
    peers: Peers,
    common_faults: CommonFaults,
    overview: Overview,
    saves: Saves,
    own_worker: Option<OwnWorker>,
    fences: JoinSet<Fenced>,
    started: Instant,
    fleet: Fleet,
    has_fleet: bool,
    reach: Option<&'a Reach>,
    has_listed_a_file: bool,
    has_told_of_ceiling: bool,
    /// An earlier attempt or a lost worker may have left work half done.
    has_lost_work: bool,
    /// Until then, a lost worker's last calls may still make a temporary file.
    quiet_from: Instant,
    /// Set by the first failure. The job then only waits for its workers to clean up.
    early_end: Option<JobResult>,
}

impl<'a, 'c> Dispatcher<'a, 'c> {
    pub fn new(
        context: &'a Arc<JobContext>,
        lease: &'a Arc<Lease>,
        commit: &'a mut Commit<'c>,
        history: History,
        fleet: Option<Fleet>,
        reach: Option<&'a Reach>,
    ) -> Self {
        let (tuning, has_fleet) = (&context.spec.copy.tuning, fleet.is_some());
        let fleet = fleet.unwrap_or_else(|| Fleet::on_one_host(mpsc::unbounded_channel().1));
        Dispatcher {
            context,
            lease,
            commit,
            history,
            scheduler: Scheduler::new(tuning.clone(), fleet.hosts),
            peers: Peers::new(tuning.clone()),
            common_faults: CommonFaults::default(),
            overview: Overview::default(),
            saves: Saves::new(),
            own_worker: None,
            fences: JoinSet::new(),
            started: Instant::now(),
            fleet,
            has_fleet,
            reach,
            has_listed_a_file: false,
            has_told_of_ceiling: false,
            has_lost_work: context.attempt.number > 1,
            quiet_from: Instant::now(),
            early_end: None,
        }
    }

    /// Copies a job's listing, deletes what is extra, and publishes the markers. The rest of the commit follows.
    pub async fn run_job(
        mut self,
        lister: Lister,
        planner: Option<&'static dyn Planner>,
        cancel: &CancellationToken,
    ) -> JobResult {
        self.commit.state.progress.phase = Phase::Listing;
        self.run(lister, cancel).await;
        if let Some(planner) = planner.filter(|_| self.early_end.is_none() && self.context.claims.is_some())
            && let Err(error) = Box::pin(self.run_planner(planner, cancel)).await
        {
            self.early_end.get_or_insert(JobResult::Failed(error));
        }
        self.overview.close(&mut self.commit.state.progress);
        self.dismiss_fleet();
        if self.early_end.is_none()
            && let Err(error) = self.delete_and_mark().await
        {
            self.early_end.get_or_insert(JobResult::Failed(error));
        }
        self.early_end.unwrap_or(JobResult::Succeeded)
    }

    async fn run_planner(&mut self, planner: &'static dyn Planner, cancel: &CancellationToken) -> Result<(), JobError> {
        let (context, lease) = (self.context, self.lease);
        let ((news, lister), stop) = (Lister::external(), CancellationToken::new());
        let shared = Shared { context: context.clone(), pairs: context.pairs.view(), news, stop: stop.clone() };
        let (_, done) = tokio::join!(
            biased;
            async { (self.run(lister, cancel).await, stop.cancel()) },
            lease.guard(shared.copy_all(planner, context.claimed())),
        );
        let done = done?;
        let (error, unfound) = (done.error(), planner.check_found(&context.spec, &done.sources));
        done.enter(self.commit.state, &context.spec)?;
        error.filter(|_| context.spec.copy.mode != Mode::Check).map_or(unfound, Err)
    }

    /// Serves a mirror's rounds until `stop` or a failure. The fleet is given back, without its present workers.
    pub async fn run_rounds(mut self, rounds: Lister, stop: &CancellationToken) -> (Option<JobResult>, Option<Fleet>) {
        self.run(rounds, stop).await;
        self.commit.state.progress.wanted_workers = 0;
        // Drops the links to workers that have just joined, which would otherwise wait for a welcome.
        self.saves.waiting.clear();
        (self.early_end, self.has_fleet.then_some(self.fleet))
    }

    /// Dismisses the remote workers, since nobody renews their leases during the commit.
    fn dismiss_fleet(&mut self) {
        for worker in self.peers.others_than(OWN_WORKER) {
            self.scheduler.lost(worker, true, String::new(), self.started.elapsed());
        }
        self.saves.waiting.clear();
        (self.fleet.events, self.has_fleet) = (mpsc::unbounded_channel().1, false);
        self.scheduler.work_alone();
        self.act();
        self.commit.state.progress.wanted_workers = 0;
        self.commit.state.publish();
    }

    async fn delete_and_mark(&mut self) -> Result<(), JobError> {
        let lease = self.lease;
        accounts::check_all_accounted_for(self.commit)?;
        lease.guard(Box::pin(self.commit.delete())).await?;
        lease.guard(Box::pin(marker_preview::record_outdated(self.commit))).await?;
        let Some(mut markers) = Markers::of(self.context).await? else { return Ok(()) };
        let (shown, pairs) = (self.commit.state.progress.clone(), self.context.pairs.view());
        while let Some(Level { listing, splits }) = markers.next_level(self.commit, |_| true)? {
            let withdrawn = marker_preview::withdrawn(self.commit)?;
            let batch = Arc::new(Batch { withdrawn, ..Batch::new(self.context.clone(), listing, pairs.clone()) });
            splits.into_iter().for_each(|split| self.scheduler.add(batch.split(split)));
            // A commit that has begun is finished.
            let (_, no_news) = Lister::external();
            self.run(no_news, &CancellationToken::new()).await;
            if self.early_end.is_some() {
                return Ok(());
            }
        }
        let progress = &mut self.commit.state.progress;
        (progress.throughput, progress.limit, progress.wanted_workers) = (shown.throughput, shown.limit, 0);
        accounts::check_all_accounted_for(self.commit)?;
        lease.guard(self.commit.clean_up()).await
    }

    /// Returns when no worker can change the target any more.
    async fn run(&mut self, mut lister: Lister, cancel: &CancellationToken) {
        if self.own_worker.is_none() {
            self.start_own_worker();
        }
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_listing = true;
        while is_listing && self.early_end.is_none() || !self.scheduler.is_idle() || Instant::now() < self.quiet_from {
            // The order is fixed, so that a simulation repeats. What is rare comes first, and so cannot be starved.
            let step = tokio::select! {
                biased;
                () = cancel.cancelled(), if self.early_end.is_none() => {
                    self.end_early(JobResult::Killed);
                    Ok(())
                }
                _ = tick.tick() => {
                    self.follow_round_trip();
                    self.peers.share_out(self.scheduler.busy(), self.scheduler.busy_workers());
                    self.publish();
                    Ok(())
                }
                Some(Ok(fenced)) = self.fences.join_next() => self.on_fenced(fenced),
                Some(saved) = self.saves.next() => saved.map(|waiters| self.on_saved(waiters)),
                Some(event) = async { Some(self.own_worker.as_mut()?.events.recv().await) } => match event {
                    Some(event) => self.on_event(event),
                    None => Err(self.on_own_worker_ended()),
                },
                Some(event) = self.fleet.events.recv() => self.on_event(event),
                news = lister.news.recv(), if is_listing && self.early_end.is_none() => match news {
                    Some(news) => self.on_news(news),
                    None => {
                        is_listing = false;
                        (&mut lister.task).await.unwrap_or_else(|panic| Err(panic.into()))
                    }
                },
            };
            if let Err(error) = step {
                self.end_early(JobResult::Failed(error));
            }
            self.act();
            self.saves.start_if_due(self.commit.state, self.commit.owner);
        }
        lister.stop(&self.context.spec.copy.tuning).await;
        // A save that is cut short could land while the client reads the journal.
        self.saves.next().await;
    }

    fn start_own_worker(&mut self) {
        let ((link, orders), (sender, events)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (stores, lease) = (self.context.stores.clone(), Some(self.lease.clone()));
        let tell = move |message| drop(sender.send(FleetEvent::Said(OWN_WORKER, message)));
        let serve = async move { drop(worker::serve(OWN_WORKER, |_| stores, orders, tell, lease).await) };
        self.own_worker =
            Some(OwnWorker { events, _task: AbortOnDropHandle::new(tokio::spawn(serve.in_current_span())) });
        self.welcome(OWN_WORKER, &self.fleet.own_host.clone(), link);
    }

    /// The master's own worker ends unasked only by a panic, or when the master has long lost its lease.
    fn on_own_worker_ended(&mut self) -> JobError {
        let cause = "the worker inside the master has ended";
        self.own_worker = None;
        self.scheduler.lost(OWN_WORKER, true, cause.into(), self.started.elapsed());
        JobError::failed(cause)
    }

    fn welcome(&mut self, worker: WorkerId, host: &str, link: mpsc::UnboundedSender<ToWorker>) {
        let JobContext { spec, attempt, .. } = &**self.context;
        let welcome =
            Welcome { spec: spec.copy.clone(), attempt: attempt.clone(), has_other_hosts: self.fleet.hosts > 1 };
        link.send(ToWorker::Welcome(welcome.into())).ok();
        self.peers.add(worker, link);
        self.scheduler.joined(worker, host, self.started.elapsed());
    }

    fn follow_round_trip(&mut self) {
        let (spec, round_trip) = (&self.context.spec.copy, self.context.round_trip());
        // A merge holds its codec's buffers, and reads several inputs ahead by itself.
        let in_flight = spec.tuning.in_flight(if spec.conversion.is_some() { Duration::ZERO } else { round_trip });
        if self.peers.set_small_files(in_flight.small_files) | self.scheduler.set_streams(in_flight.streams) {
            let InFlight { streams, small_files } = in_flight;
            tracing::info!(
                "the round trip is {round_trip:.1?}: a worker has {streams} streams and {small_files} small files"
            );
        }
    }

    fn publish(&mut self) {
        let (progress, scheduler) = (&mut self.commit.state.progress, &self.scheduler);
        progress.wanted_workers = scheduler.wanted_workers();
        progress.barred_hosts = scheduler.barred_hosts(self.started.elapsed());
        progress.wants_new_hosts = scheduler.awaits_hosts(self.started.elapsed());
        let shortage = if !progress.is_listing_complete && !scheduler.has_waiting_work() {
            Some(Limit::Listing)
        } else {
            (self.has_fleet && progress.wanted_workers > 0 && self.peers.count() == 1).then_some(Limit::Containers)
        };
        self.overview.show(progress, |worker| scheduler.tasks_of(worker), shortage);
        self.commit.state.publish();
    }

    fn end_early(&mut self, result: JobResult) {
        self.early_end.get_or_insert(result);
        self.commit.state.progress.phase = Phase::Stopping;
        self.scheduler.stop();
        self.peers.abort_all();
    }

    /// Whether no file can be skipped. Otherwise only the workers' reports tell how much there is to copy.
    fn copies_every_file(&self) -> bool {
        let JobContext { spec, target, .. } = &**self.context;
        let is_fresh = !spec.target_existed && !self.has_lost_work;
        target.is_some() && (is_fresh || spec.copy.options.existing == Existing::Overwrite)
    }

    fn on_news(&mut self, news: News) -> Result<(), JobError> {
        match accounts::take_news(self.commit, news)? {
            Some(Due::Copy(batch, splits)) => {
                for split in splits {
                    if self.copies_every_file() {
                        self.scheduler.expect_to_copy(split.amount.bytes, self.started.elapsed());
                    }
                    // The top of a wide tree is many splits of directories, which the first byte need not wait for.
                    match split.amount.files > 0 && !std::mem::replace(&mut self.has_listed_a_file, true) {
                        true => self.scheduler.add_first(batch.split(split)),
                        false => self.scheduler.add(batch.split(split)),
                    }
                }
            }
            Some(Due::Save(saved)) => self.saves.waiting.push(Waiter::Lister(saved)),
            None => {}
        }
        Ok(())
    }

    fn on_event(&mut self, event: FleetEvent) -> Result<(), JobError> {
        let state = &mut *self.commit.state;
        match event {
            FleetEvent::Joined { id, host, link } => {
                tracing::info!("worker {id} has joined, on {host}");
                state.record(Event::Workers { lease_ms: self.context.spec.copy.tuning.lease.as_millis() as u64 })?;
                self.saves.waiting.push(Waiter::Worker(id, host, link));
            }
            FleetEvent::Said(worker, FromWorker::Heartbeat(heartbeat)) => self.on_heartbeat(worker, *heartbeat),
            FleetEvent::Said(worker, FromWorker::Events(events)) => {
                events.iter().for_each(|event| self.peers.note(worker, event));
                events.into_iter().try_for_each(|it| state.record(it))?
            }
            FleetEvent::Said(worker, FromWorker::Ask(number, question)) if self.peers.has(worker) => match *question {
                Question::Save(event) => {
                    self.peers.note(worker, &event);
                    state.record(*event)?;
                    self.saves.waiting.push(Waiter::Question(worker, number));
                }
                Question::Items(span) => {
                    let items = read_items(&self.context.scratch.join(LISTING), &span)?;
                    self.peers.tell(worker, ToWorker::Answer(number, items));
                }
            },
            FleetEvent::Said(_, FromWorker::Ask(..)) => {}
            FleetEvent::Said(worker, FromWorker::Finished { id, report }) => self.on_finished(worker, id, *report)?,
            // A job that is ending is better served by the worker's reports, which follow.
            FleetEvent::Said(_, FromWorker::GiveUp { .. }) if self.early_end.is_some() => {}
            FleetEvent::Said(worker, FromWorker::GiveUp { id, cause, fault }) => {
                if let Some((fault, host)) = fault.zip(self.scheduler.host_of(worker)) {
                    self.common_faults.met(fault, host);
                }
                self.scheduler.gave_up(worker, Some(id), &cause, self.started.elapsed());
            }
            FleetEvent::Said(worker, FromWorker::CutOff { cause }) if self.reach.is_some_and(Reach::is_steady) => {
                self.scheduler.gave_up(worker, None, &cause, self.started.elapsed());
            }
            FleetEvent::Said(worker, FromWorker::CutOff { cause }) => tracing::warn!("worker {worker} waits: {cause}"),
            FleetEvent::Lost { id, is_dead, cause } => {
                for waiters in [&mut self.saves.waiting, &mut self.saves.served] {
                    waiters.retain(|waiter| !matches!(waiter, Waiter::Worker(worker, ..) if *worker == id));
                }
                self.scheduler.lost(id, is_dead, cause, self.started.elapsed());
            }
            FleetEvent::Preempted(worker) => self.scheduler.preempted(worker),
            FleetEvent::Notice(text) => state.progress.notice(text),
        }
        Ok(())
    }

    fn on_saved(&mut self, waiters: Vec<Waiter>) {
        for waiter in waiters {
            match waiter {
                Waiter::Question(worker, number) => self.peers.tell(worker, ToWorker::Answer(number, Vec::new())),
                Waiter::Worker(worker, host, link) => self.welcome(worker, &host, link),
                Waiter::Lister(saved) => drop(saved.send(())),
            }
        }
    }

    fn on_heartbeat(&mut self, worker: WorkerId, heartbeat: Heartbeat) {
        let progress = &mut self.commit.state.progress;
        if heartbeat.is_throttled
            && let Some(ceiling) = self.context.spec.copy.tuning.bandwidth.now()
            && !std::mem::replace(&mut self.has_told_of_ceiling, true)
        {
            let mib = ceiling / f64::from(1 << 20);
            progress.notice(format!(
                "The bandwidth ceiling of {mib:.1} MiB/s is slowing this job. It is -m times -bandwidth, \
                 unless --max-bandwidth sets or lifts it"
            ));
        }
        if self.scheduler.heard(worker, self.overview.has_progressed(worker, &heartbeat), self.started.elapsed()) {
            // A master whose own lease is over may have been replaced, and must renew no worker's.
            if self.lease.holds() {
                self.peers.tell(worker, ToWorker::Renew { stamp: heartbeat.stamp });
            }
            self.overview.hear(worker, heartbeat, progress);
        }
    }

    fn on_finished(&mut self, worker: WorkerId, id: TaskId, mut report: Report) -> Result<(), JobError> {
        let Some(batch) = self.scheduler.task(worker, id).map(|work| work.batch.clone()) else { return Ok(()) };
        let (mut events, chunked, located) =
            (take(&mut report.events), take(&mut report.chunked), take(&mut report.located));
        events.extend(chunked.iter().map(|(chunked, _)| Event::Dirty(chunked.pair.destination.parent())));
        let passed_on = chunked.iter().map(|(it, _)| &it.pair.item).chain(located.iter().map(|it| &it.item));
        if !self.copies_every_file() {
            let bytes = report.counters.copied.bytes + passed_on.map(|item| item.len).sum::<u64>();
            self.scheduler.expect_to_copy(bytes, self.started.elapsed());
        }
        let groups =
            chunked.into_iter().map(|it| batch.chunked(it)).chain(located.into_iter().map(|it| batch.located(it)));
        if !self.scheduler.finished(worker, id, groups.collect(), self.started.elapsed()) {
            return Ok(());
        }
        self.commit.state.progress.counters += report.counters;
        events.into_iter().try_for_each(|event| self.commit.state.record(event))?;
        // For a mirror, a node that is down now says nothing of the next day.
        for error in
            report.ignored.iter().filter(|_| batch.reports_to.is_none()).filter_map(|failure| failure.detail.as_deref())
        {
            self.common_faults.outlasted_a_file(error, self.fleet.hosts);
        }
        let failure = report.failure.take();
        match &batch.reports_to {
            Some(receiver) => drop(receiver.send(report)),
            None => accounts::take_report(self.commit, report)?,
        }
        failure.map_or(Ok(()), |cause| Err(JobError::failed(cause)))
    }

    fn on_fenced(&mut self, (worker, learnt): Fenced) -> Result<(), JobError> {
        self.scheduler.fenced(worker);
        let learnt = learnt?;
        if worker == OWN_WORKER {
            self.start_own_worker();
        }
        self.history.add(learnt.iter().cloned().map(Ok))?;
        Ok(learnt.into_iter().try_for_each(|event| self.commit.state.record(event))?)
    }

    fn act(&mut self) {
        let actions = self.scheduler.poll(self.started.elapsed());
        self.peers.make_room(self.scheduler.busy(), self.scheduler.busy_workers());
        for action in actions {
            if let Err(error) = self.perform(action) {
                self.end_early(JobResult::Failed(error));
            }
        }
    }

    fn perform(&mut self, action: Action<Work>) -> Result<(), JobError> {
        match action {
            Action::Assign { worker, id, task, may_give_up } => {
                let task = task.load(&self.history, self.commit.state).inspect_err(|_| {
                    self.scheduler.finished(worker, id, Vec::new(), self.started.elapsed());
                })?;
                self.peers.tell_share(worker);
                let (is_redo, common_faults) = (self.has_lost_work, self.common_faults.known.clone());
                self.peers.tell(worker, ToWorker::Assign { id, task, is_redo, may_give_up, common_faults });
            }
            Action::Dismiss(worker) => {
                // What it has said but we have not heard is as good as lost, like a remote worker's last words.
                self.own_worker.take_if(|_| worker == OWN_WORKER);
                let claims = self.peers.remove(worker);
                self.overview.forget(worker);
                if self.scheduler.tasks_of(worker) > 0 {
                    self.history.add([Ok(Event::Claimed(claims))].into_iter())?;
                }
            }
            Action::Fence { worker, tasks, cause } => {
                self.has_lost_work = true;
                self.quiet_from = Instant::now() + time_to_land(self.context.spec.copy.tuning.lease);
                self.commit.state.progress.notice(format!("A worker was lost, and its splits will be redone: {cause}"));
                self.fence(worker, &tasks);
            }
            Action::Fail(cause) => return Err(JobError::failed(cause)),
        }
        Ok(())
    }

    /// Takes away all that a lost worker could still publish, and finds out what it has published.
    fn fence(&mut self, worker: WorkerId, tasks: &[Work]) {
        let (context, lease, state) = (self.context.clone(), self.lease.clone(), &mut *self.commit.state);
        let directories = directories_of(tasks, &context).and_then(|directories| {
            directories.iter().try_for_each(|directory| state.record(Event::Dirty(directory.clone())))?;
            Ok(directories)
        });
        let unsettled = state.facts.unsettled(Some(worker));
        let fence = async move {
            let Some(cleanup) = context.target.as_ref().map(|target| target.cleanup()) else { return Ok(Vec::new()) };
            cleanup.sweep(&directories?, &context.attempt.worker_prefix(worker), true).await?;
            let is_object =
                |opened: &&Opened| cleanup.stores.locate(&opened.destination).is_ok_and(|it| it.is_object());
            // The call that creates or opens a file in place may yet land, and would shut the next worker out.
            if unsettled.opened.iter().any(|opened| opened.made.is_none() && !is_object(&opened)) {
                sleep(time_to_land(context.spec.copy.tuning.lease)).await;
            }
            let objects = Vec::from_iter(unsettled.opened.iter().filter(is_object).map(|opened| opened.id));
            let (mut learnt, _) = cleanup.settle(&context.spec.copy.work_path, unsettled, true).await?;
            // The call that begins an upload may yet land, so the commit has to look for it again.
            learnt.retain(|event| !matches!(event, Event::Closed(id) if objects.contains(id)));
            Ok(learnt)
        };
        self.fences.spawn(async move { (worker, lease.guard(fence).await) }.in_current_span());
    }
}
