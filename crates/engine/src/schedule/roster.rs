//! The workers and what each runs, indexed so that no event has to look at all of them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Ticket, Time};
use crate::model::{TaskId, WorkerId};

pub enum Health {
    Alive,
    Lost { fence_at: Time, cause: String },
    Fencing { cause: String },
}

/// Which of a lost worker's tasks use up a try.
#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    All,
    One(TaskId),
    None,
}

pub struct Worker<T> {
    pub host: String,
    /// The worker's host is barred, so it gets no work.
    pub is_barred: bool,
    pub health: Health,
    pub running: BTreeMap<TaskId, Ticket<T>>,
    pub last_heard: Time,
    /// The last progress, or the last change in its tasks.
    pub last_active: Time,
    pub blame: Blame,
}

impl<T> Worker<T> {
    pub fn is_alive(&self) -> bool {
        matches!(self.health, Health::Alive)
    }

    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }
}

/// How many workers have tasks. One that is lost counts until it is fenced.
#[derive(Clone, Copy, Debug, Default)]
pub struct Busy {
    pub all: usize,
    pub with_small_files: usize,
}

pub struct Roster<T> {
    workers: BTreeMap<WorkerId, Worker<T>>,
    index: Index,
}

struct Index {
    /// How many batches and how many streams a worker takes.
    capacity: [usize; 2],
    /// The workers with room for a batch and for a stream, without and with small files, by their number of tasks.
    open: [[BTreeSet<(usize, WorkerId)>; 2]; 2],
    busy: Busy,
}

impl Index {
    fn set<T>(&mut self, id: WorkerId, worker: &Worker<T>, is_present: bool) {
        let units = || worker.running.values().map(|ticket| &ticket.unit);
        let has_small_files = units().any(|unit| unit.has_small_files);
        let step = |count: usize, applies: bool| match is_present {
            true => count + usize::from(applies),
            false => count - usize::from(applies),
        };
        self.busy.all = step(self.busy.all, worker.is_busy());
        self.busy.with_small_files = step(self.busy.with_small_files, has_small_files);
        for (kind, open) in self.open.iter_mut().enumerate() {
            let (open, entry) = (&mut open[usize::from(has_small_files)], (worker.running.len(), id));
            let load = units().filter(|unit| usize::from(unit.is_stream) == kind).count();
            match is_present && worker.is_alive() && !worker.is_barred && load < self.capacity[kind] {
                true => open.insert(entry),
                false => open.remove(&entry),
            };
        }
    }
}

impl<T> Roster<T> {
    pub fn new(batches_per_worker: usize, streams_per_worker: usize) -> Self {
        let (capacity, open, busy) = ([batches_per_worker, streams_per_worker], Default::default(), Busy::default());
        Roster { workers: BTreeMap::new(), index: Index { capacity, open, busy } }
    }

    /// Returns whether that is a change.
    pub fn set_streams(&mut self, streams: usize) -> bool {
        let is_change = std::mem::replace(&mut self.index.capacity[1], streams) != streams;
        for (&id, worker) in self.workers.iter().filter(|_| is_change) {
            self.index.set(id, worker, false);
            self.index.set(id, worker, true);
        }
        is_change
    }

    pub fn add(&mut self, id: WorkerId, host: &str, is_barred: bool, now: Time) {
        self.workers.entry(id).or_insert_with(|| {
            let (host, health, running, blame) = (host.into(), Health::Alive, BTreeMap::new(), Blame::All);
            let worker = Worker { host, is_barred, health, running, last_heard: now, last_active: now, blame };
            self.index.set(id, &worker, true);
            worker
        });
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Worker<T>> {
        self.workers.remove(&id).inspect(|worker| self.index.set(id, worker, false))
    }

    pub fn change<R>(&mut self, id: WorkerId, change: impl FnOnce(&mut Worker<T>) -> R) -> Option<R> {
        let worker = self.workers.get_mut(&id)?;
        self.index.set(id, worker, false);
        let result = change(worker);
        self.index.set(id, worker, true);
        Some(result)
    }

    pub fn get(&self, id: WorkerId) -> Option<&Worker<T>> {
        self.workers.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (WorkerId, &Worker<T>)> {
        self.workers.iter().map(|(&id, worker)| (id, worker))
    }

    pub fn busy(&self) -> Busy {
        self.index.busy
    }

    /// The workers that have room for one more task of this kind.
    pub fn with_room(&self, is_stream: bool, must_have_small_files: bool) -> impl Iterator<Item = WorkerId> {
        self.open(is_stream, must_have_small_files).iter().flatten().map(|&(_, id)| id)
    }

    /// Of the workers that have room, the one with the fewest tasks.
    pub fn least_loaded(&self, is_stream: bool, must_have_small_files: bool) -> Option<WorkerId> {
        self.open(is_stream, must_have_small_files).iter().filter_map(BTreeSet::first).min().map(|&(_, id)| id)
    }

    fn open(&self, is_stream: bool, must_have_small_files: bool) -> &[BTreeSet<(usize, WorkerId)>] {
        &self.index.open[usize::from(is_stream)][usize::from(must_have_small_files)..]
    }
}
