//! A worker: takes tasks from a master, and decides, copies, verifies and publishes their files.

mod choose;
mod compare;
mod copy;
mod decide;
mod file;
mod formats;
mod hashing;
mod locality;
mod merge;
mod merged_content;
mod pace;
mod pairing;
mod ranges;
mod report;
mod retries;
mod source;
mod task;
#[cfg(test)]
mod tests;
mod verify;

use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use store::{Stores, Uri};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use tracing::Instrument;

use crate::model::{
    Amount, Attempt, CopyError, CopySpec, FromWorker, Heartbeat, JobError, Lease, Limit, MasterLink, Meter, Report,
    Task, TaskId, ToWorker, Welcome, WorkerId, probe,
};
use crate::target::{Target, stores_of_target};
use pace::{Slots, Throttle};
use task::TaskContext;

const HEARTBEAT: Duration = Duration::from_millis(250);
const MIN_HEAVY_MERGES: usize = 8;
/// How long to wait for a renewal. A master that cannot reach its staging renews no lease, but may recover.
const LEASES_OF_PATIENCE: u32 = 20;

/// What all of a worker's tasks share.
struct Worker {
    spec: CopySpec,
    attempt: Attempt,
    has_other_hosts: bool,
    /// A source of the latest task, while there are tasks.
    last_source: Mutex<Option<Uri>>,
    common_faults: Mutex<Vec<String>>,
    stores: Arc<dyn Stores>,
    target_stores: Arc<dyn Stores>,
    target: Option<Target>,
    link: MasterLink,
    slots: Slots,
    /// Limits the merges that hold large buffers for their codecs, inputs and writer.
    heavy_merges: Slots,
    throttle: Throttle,
    meter: Meter,
    /// The first failure stops all tasks, so each of them has to report it.
    failure: OnceLock<String>,
}

/// Serves until `orders` closes, then removes what it has not finished. Returns what it did.
///
/// `open_stores` gets the job's id. A worker inside its master's process shares the master's `lease`.
pub async fn serve(
    id: WorkerId,
    open_stores: impl FnOnce(&str) -> Arc<dyn Stores>,
    mut orders: mpsc::UnboundedReceiver<ToWorker>,
    tell: impl Fn(FromWorker) + Send + Sync + 'static,
    lease: Option<Arc<Lease>>,
) -> Result<Amount, JobError> {
    let Some(ToWorker::Welcome(welcome)) = orders.recv().await else { return Ok(Amount::default()) };
    let stores = open_stores(&welcome.attempt.job_id);
    let worker = Arc::new(Worker::new(*welcome, stores, MasterLink::new(id, tell))?);
    let (term, is_leased_by_master, started) = (worker.spec.tuning.lease, lease.is_none(), Instant::now());
    let lease = lease.unwrap_or_else(|| Arc::new(Lease::new(term)));
    let (mut tasks, mut has_master) = (JoinSet::new(), true);
    let mut heartbeat = tokio::time::interval(HEARTBEAT);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut watch = pin!(worker.until_cut_off());
    while has_master && lease.overdue() < term * LEASES_OF_PATIENCE || !tasks.is_empty() && lease.holds() {
        tokio::select! {
            biased;
            _ = heartbeat.tick() => worker.beat(started),
            order = orders.recv(), if has_master => match order {
                Some(ToWorker::Assign { id, task, is_redo, may_give_up, common_faults }) => {
                    *worker.common_faults.lock().unwrap() = common_faults;
                    *worker.last_source.lock().unwrap() = task.source().cloned();
                    let (worker, lease) = (worker.clone(), lease.clone());
                    let run = async move { (id, lease.guard(worker.run(task, is_redo, may_give_up.then_some(id))).await) };
                    tasks.spawn(run.instrument(tracing::info_span!("task", id)));
                }
                Some(ToWorker::Share(share)) => {
                    worker.throttle.set_rate(share.bytes_per_second);
                    worker.slots.set_share(share.small_files);
                }
                Some(ToWorker::Renew { stamp }) if is_leased_by_master => {
                    lease.renew(started + Duration::from_millis(stamp));
                }
                Some(ToWorker::Answer(number, items)) => worker.link.on_answer(number, items),
                Some(ToWorker::Renew { .. } | ToWorker::Welcome(_)) => {}
                Some(ToWorker::Abort) => worker.link.stop.cancel(),
                None => {
                    has_master = false;
                    worker.link.stop.cancel();
                }
            },
            cause = &mut watch, if worker.has_other_hosts => {
                worker.link.tell(FromWorker::CutOff { cause });
                watch.set(worker.until_cut_off());
            }
            // A task that stopped because the link is gone must not pass for finished.
            Some(Ok((id, report))) = tasks.join_next() => if has_master {
                worker.last_source.lock().unwrap().take_if(|_| tasks.is_empty());
                worker.beat(started);
                worker.link.tell(FromWorker::Finished { id, report: report.into() });
            },
        }
    }
    Ok(worker.meter.total())
}

impl Worker {
    fn new(welcome: Welcome, stores: Arc<dyn Stores>, link: MasterLink) -> Result<Self, JobError> {
        let Welcome { spec, attempt, has_other_hosts } = welcome;
        let target_stores = stores_of_target(&stores, &spec.work_path)?;
        Ok(Worker {
            target: Target::for_job(&target_stores, &spec, &attempt),
            slots: Slots::new(spec.tuning.in_flight(Duration::MAX).small_files),
            heavy_merges: Slots::new(spec.tuning.streams_per_worker.max(MIN_HEAVY_MERGES)),
            throttle: Throttle::new(),
            meter: Meter::default(),
            failure: OnceLock::new(),
            spec,
            attempt,
            has_other_hosts,
            last_source: Mutex::default(),
            common_faults: Mutex::default(),
            stores,
            target_stores,
            link,
        })
    }

    fn is_common_fault(&self, error: &store::Error) -> bool {
        self.common_faults.lock().unwrap().iter().any(|fault| error.message.ends_with(fault))
    }

    fn beat(&self, started: Instant) {
        self.link.tell(FromWorker::Heartbeat(Box::new(Heartbeat {
            stamp: started.elapsed().as_millis() as u64,
            steps: self.meter.steps(),
            done: self.meter.total(),
            is_throttled: self.throttle.has_held_back(),
            waits: self.meter.waits(),
            slowest: self.meter.slowest(),
        })));
    }

    /// Resolves with the cause once no task makes progress and a store does not answer. Their own calls wait for
    /// minutes.
    async fn until_cut_off(&self) -> String {
        let lease = self.spec.tuning.lease;
        loop {
            let steps = self.meter.steps();
            tokio::time::sleep(probe::interval(lease)).await;
            let Some(source) = self.last_source.lock().unwrap().clone() else { continue };
            if steps == self.meter.steps()
                && let paths = [self.spec.work_path.clone(), source]
                && let Err(cause) = probe::probe(&*self.stores, &paths, probe::patience(lease)).await
            {
                return cause;
            }
        }
    }

    /// `id` is present if the task may be given up to another host.
    async fn run(&self, task: Task, is_redo: bool, id: Option<TaskId>) -> Report {
        let context = TaskContext::new(self, &task, is_redo, id);
        match std::panic::AssertUnwindSafe(context.run(task)).catch_unwind().await {
            Ok(()) => Report { failure: self.failure.get().cloned(), ..context.report.into_inner() },
            Err(_) => Report { failure: Some("internal error: a task panicked".into()), ..Report::default() },
        }
    }

    /// Waits until the worker's share of the bandwidth covers these bytes.
    async fn pay(&self, bytes: u64) -> Result<(), CopyError> {
        self.meter.step();
        match self.throttle.book(bytes) {
            Some(until) => self.link.wait(self.meter.time(Limit::Bandwidth, tokio::time::sleep_until(until))).await,
            None => self.link.check(),
        }
    }
}
