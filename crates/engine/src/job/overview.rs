//! What the workers are doing, put together for those who watch the job.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{
    Amount, FileInTransit, Heartbeat, Limit, Progress, SLOWEST_FILES, Sample, Waits, WorkerId, WorkerProgress,
};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Seen {
    steps: u64,
    done: Amount,
    waits: Waits,
    slowest: Vec<FileInTransit>,
}

#[derive(Default)]
pub struct Overview {
    workers: BTreeMap<WorkerId, Seen>,
    recent_waits: Waits,
    all_waits: Waits,
    started: Option<Instant>,
    shown: Option<Instant>,
}

impl Overview {
    pub fn has_progressed(&self, worker: WorkerId, heartbeat: &Heartbeat) -> bool {
        heartbeat.steps > self.workers.get(&worker).map_or(0, |seen| seen.steps)
    }

    pub fn hear(
        &mut self,
        worker: WorkerId,
        Heartbeat { steps, done, waits, slowest, .. }: Heartbeat,
        progress: &mut Progress,
    ) {
        let seen = self.workers.entry(worker).or_default();
        progress.done += done;
        progress.done -= seen.done;
        self.recent_waits.add_gain(&waits, &seen.waits);
        self.all_waits.add_gain(&waits, &seen.waits);
        *seen = Seen { steps, done, waits, slowest };
    }

    pub fn forget(&mut self, worker: WorkerId) {
        self.workers.remove(&worker);
    }

    /// `shortage` is what keeps work from the workers, if anything does.
    pub fn show(&mut self, progress: &mut Progress, tasks_of: impl Fn(WorkerId) -> usize, shortage: Option<Limit>) {
        if self.shown.is_some_and(|when| when.elapsed() < INTERVAL) {
            return;
        }
        self.shown = Some(Instant::now());
        self.started.get_or_insert_with(Instant::now);
        progress.throughput.add(self.sample(progress));
        let worker = |(&id, seen): (&WorkerId, &Seen)| WorkerProgress { id, done: seen.done, tasks: tasks_of(id) };
        progress.workers = self.workers.iter().map(worker).collect();
        let mut slowest: Vec<_> = self.workers.values().flat_map(|seen| &seen.slowest).collect();
        slowest.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        slowest.dedup_by(|a, b| a.source == b.source);
        progress.slowest = slowest.into_iter().take(SLOWEST_FILES).cloned().collect();
        let longest = std::mem::take(&mut self.recent_waits).longest();
        progress.limit = longest.filter(|&limit| limit == Limit::Bandwidth).or(shortage).or(longest).or(progress.limit);
    }

    fn sample(&self, progress: &Progress) -> Sample {
        let milliseconds = self.started.map_or(0, |started| started.elapsed().as_millis());
        Sample { seconds: milliseconds as f64 / 1000.0, done: progress.done }
    }

    /// Takes the last sample. From now on `progress.limit` is what the job has waited for most over its whole time.
    pub fn close(&self, progress: &mut Progress) {
        progress.throughput.close(self.sample(progress));
        progress.workers.iter_mut().for_each(|worker| worker.tasks = 0);
        (progress.slowest, progress.limit) = (Vec::new(), self.all_waits.longest());
    }
}
