//! Workers that copy nothing. Their messages pass through JSON on the master's side, as on its socket.

use std::sync::Arc;
use std::time::Duration;

use engine::job::FleetEvent;
use engine::model::{
    Amount, FileInTransit, FromWorker, Heartbeat, Item, Report, Task, TaskId, ToWorker, Waits, WorkerId,
};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

use crate::tree::{World, number_of};

/// The interval of a real worker.
const HEARTBEAT: Duration = Duration::from_millis(250);
const SLOWEST_FILES: usize = 5;

#[derive(Clone)]
pub struct Fleet {
    pub world: Arc<World>,
    pub events: UnboundedSender<FleetEvent>,
    pub size: u64,
    /// How long a split takes, on average.
    pub split_time: Duration,
}

impl Fleet {
    /// A worker that is dismissed is replaced, so that the fleet keeps its size.
    pub fn start(self) -> JoinSet<()> {
        let keep_place = |place: u64| {
            let fleet = self.clone();
            async move {
                for id in (place..).step_by(fleet.size as usize).take_while(|_| !fleet.events.is_closed()) {
                    fleet.serve(id).await;
                }
            }
        };
        (1..=self.size).map(keep_place).collect()
    }

    async fn serve(&self, worker: WorkerId) {
        let (link, mut orders) = mpsc::unbounded_channel();
        self.events.send(FleetEvent::Joined { id: worker, host: String::new(), link }).ok();
        let (mut tasks, mut done, mut slowest) = (JoinSet::new(), Amount::default(), Vec::new());
        let first_beat = tokio::time::Instant::now() + HEARTBEAT.mul_f64(worker as f64 / self.size as f64 % 1.0);
        let mut beats = tokio::time::interval_at(first_beat, HEARTBEAT);
        beats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                order = orders.recv() => {
                    let Some(order) = order else { return };
                    std::hint::black_box(serde_json::to_vec(&order).unwrap());
                    if let ToWorker::Assign { id, task: Task::Split { items, .. }, .. } = order {
                        self.world.handouts.add(&self.world.tree, items.iter().map(|item| number_of(&item.key)));
                        slowest = items.iter().take(SLOWEST_FILES).map(in_transit).collect();
                        tasks.spawn(self.work(id, &items));
                    }
                }
                Some(Ok((id, report))) = tasks.join_next() => {
                    done += report.counters.skipped;
                    self.tell(worker, heartbeat(done, &slowest));
                    self.tell(worker, FromWorker::Finished { id, report: report.into() });
                }
                _ = beats.tick() => self.tell(worker, heartbeat(done, &slowest)),
            }
        }
    }

    fn work(&self, id: TaskId, items: &[Item]) -> impl Future<Output = (TaskId, Report)> + use<> {
        let mut report = Report { entries: items.len() as u64, ..Report::default() };
        report.counters.skipped.files = items.iter().filter(|item| !item.is_directory).count() as u64;
        let time = self.split_time.mul_f64(0.5 + (id * 37 % 100) as f64 / 100.0);
        async move {
            tokio::time::sleep(time).await;
            (id, report)
        }
    }

    fn tell(&self, worker: WorkerId, message: FromWorker) {
        let received = serde_json::from_slice(&serde_json::to_vec(&message).unwrap()).unwrap();
        self.events.send(FleetEvent::Said(worker, received)).ok();
    }
}

fn in_transit(item: &Item) -> FileInTransit {
    FileInTransit { source: item.source.to_string(), len: item.len, sent: 0, seconds: 1.5 }
}

fn heartbeat(done: Amount, slowest: &[FileInTransit]) -> FromWorker {
    FromWorker::Heartbeat(Box::new(Heartbeat {
        stamp: 0,
        steps: done.files,
        done,
        is_throttled: false,
        waits: Waits::default(),
        slowest: slowest.to_vec(),
    }))
}
