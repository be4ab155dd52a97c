//! Who does what, and when. A state machine without I/O: events and the time go in, actions come out.

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use crate::work::{TaskId, WorkerId};
use crate::{Amount, Tuning};

/// The worker inside the coordinator's own process. It needs no lease, since the two can only die together.
pub const OWN_WORKER: WorkerId = 0;
/// One batch fills a worker's slots, and the next hides the gap.
const BATCHES_PER_WORKER: usize = 2;
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// Time since the job began.
pub type Time = Duration;

/// A task, and what the scheduler has to know of it.
#[derive(Clone, Debug)]
pub struct Unit<T> {
    pub task: T,
    pub amount: Amount,
    /// It copies large files, one after another. Other units are batches of small ones.
    pub is_stream: bool,
}

/// Units that can run anywhere at once, and one that follows them all.
pub struct Group<T> {
    pub parts: Vec<Unit<T>>,
    pub last: Unit<T>,
}

#[derive(Debug, PartialEq)]
pub enum Action<T> {
    Assign {
        worker: WorkerId,
        id: TaskId,
        task: T,
        is_redo: bool,
    },
    /// Cut the link to a worker that is idle or given up.
    Dismiss(WorkerId),
    /// A lost worker's lease is over. Remove its temporary files, then call [`Scheduler::fenced`].
    Fence {
        worker: WorkerId,
        tasks: Vec<T>,
        cause: String,
    },
    Fail(String),
}

struct Ticket<T> {
    unit: Unit<T>,
    losses: u32,
    group: Option<TaskId>,
}

enum Health {
    Alive,
    Lost { fence_at: Time, cause: String },
    Fencing { cause: String },
}

struct Worker<T> {
    health: Health,
    running: BTreeMap<TaskId, Ticket<T>>,
    last_heard: Time,
    /// The last progress, or the last change in its tasks.
    last_active: Time,
}

impl<T> Worker<T> {
    fn load(&self, is_stream: bool) -> usize {
        self.running.values().filter(|ticket| ticket.unit.is_stream == is_stream).count()
    }

    fn is_alive(&self) -> bool {
        matches!(self.health, Health::Alive)
    }
}

pub struct Scheduler<T> {
    tuning: Tuning,
    /// Batches, then streams.
    queues: [VecDeque<Ticket<T>>; 2],
    workers: BTreeMap<WorkerId, Worker<T>>,
    /// Each group's unfinished parts, and its last unit.
    groups: HashMap<TaskId, (usize, Unit<T>)>,
    unfinished: Amount,
    running_streams: usize,
    next_id: TaskId,
    is_stopping: bool,
    actions: Vec<Action<T>>,
}

impl<T: Clone> Scheduler<T> {
    pub fn new(tuning: Tuning) -> Self {
        Scheduler {
            tuning,
            queues: Default::default(),
            workers: BTreeMap::new(),
            groups: HashMap::new(),
            unfinished: Amount::default(),
            running_streams: 0,
            next_id: 0,
            is_stopping: false,
            actions: Vec::new(),
        }
    }

    pub fn add(&mut self, unit: Unit<T>) {
        if !self.is_stopping {
            self.unfinished += unit.amount;
            self.queues[usize::from(unit.is_stream)].push_back(Ticket { unit, losses: 0, group: None });
        }
    }

    pub fn joined(&mut self, worker: WorkerId, now: Time) {
        let state = Worker { health: Health::Alive, running: BTreeMap::new(), last_heard: now, last_active: now };
        self.workers.entry(worker).or_insert(state);
    }

    /// Returns whether the worker's lease is renewed.
    pub fn heard(&mut self, worker: WorkerId, has_progressed: bool, now: Time) -> bool {
        let Some(state) = self.workers.get_mut(&worker).filter(|state| state.is_alive()) else { return false };
        state.last_heard = now;
        if has_progressed {
            state.last_active = now;
        }
        true
    }

    /// Returns whether the report counts. A repeated one does not, nor one from a worker that was given up.
    pub fn finished(&mut self, worker: WorkerId, id: TaskId, groups: Vec<Group<T>>, now: Time) -> bool {
        let Some(state) = self.workers.get_mut(&worker).filter(|state| state.is_alive()) else { return false };
        let Some(ticket) = state.running.remove(&id) else { return false };
        state.last_active = now;
        self.release(&ticket);
        if let Some(group) = ticket.group
            && let Some((left, last)) = self.groups.remove(&group)
        {
            match left {
                1 => self.push_first(Ticket { unit: last, losses: 0, group: None }),
                _ => drop(self.groups.insert(group, (left - 1, last))),
            }
        }
        for Group { parts, last } in groups {
            let group = self.new_id();
            self.groups.insert(group, (parts.len(), last));
            parts.into_iter().rev().for_each(|unit| self.push_first(Ticket { unit, losses: 0, group: Some(group) }));
        }
        true
    }

    /// Unless the worker is known to be dead, its lease is waited out.
    pub fn lost(&mut self, worker: WorkerId, is_dead: bool, cause: String, now: Time) {
        let Some(state) = self.workers.get_mut(&worker) else { return };
        match state.health {
            Health::Alive => self.actions.push(Action::Dismiss(worker)),
            Health::Lost { .. } if is_dead => {}
            _ => return,
        }
        if state.running.is_empty() {
            self.workers.remove(&worker);
        } else {
            let fence_at = if is_dead { now } else { state.last_heard + self.tuning.lease };
            state.health = Health::Lost { fence_at, cause };
        }
    }

    pub fn fenced(&mut self, worker: WorkerId) {
        let Some(Worker { health: Health::Fencing { cause }, running, .. }) = self.workers.remove(&worker) else {
            unreachable!("only a worker that is being fenced can be fenced")
        };
        for mut ticket in running.into_values() {
            self.release(&ticket);
            ticket.losses += 1;
            if ticket.losses >= self.tuning.tries_per_split && !self.is_stopping {
                self.actions.push(Action::Fail(format!("{} workers were lost on one split; {cause}", ticket.losses)));
                self.stop();
            }
            self.push_first(ticket);
        }
    }

    /// Hands out nothing more.
    pub fn stop(&mut self) {
        self.is_stopping = true;
        self.queues = Default::default();
    }

    /// Nothing waits and nothing runs, so no worker can still change the target.
    pub fn is_idle(&self) -> bool {
        !self.has_waiting_work() && self.busy_workers().next().is_none()
    }

    pub fn has_waiting_work(&self) -> bool {
        self.queues.iter().any(|queue| !queue.is_empty())
    }

    pub fn tasks_of(&self, worker: WorkerId) -> usize {
        self.workers.get(&worker).map_or(0, |state| state.running.len())
    }

    pub fn busy_workers(&self) -> impl Iterator<Item = WorkerId> {
        self.workers.iter().filter(|(_, state)| !state.running.is_empty()).map(|(&id, _)| id)
    }

    /// How many workers beside the coordinator's own the remaining work is worth.
    pub fn wanted_workers(&self) -> usize {
        let by_files = self.unfinished.files / self.tuning.files_per_container;
        let worth = by_files.max(self.unfinished.bytes / self.tuning.bytes_per_container) as usize;
        let busy = self
            .workers
            .iter()
            .filter(|&(&id, state)| id != OWN_WORKER && state.is_alive() && !state.running.is_empty());
        let startable = self.queues[0].len() + self.queues[1].len().min(self.free_streams());
        worth.min(busy.count() + startable).min(self.tuning.max_containers as usize - 1)
    }

    /// Applies the deadlines that have passed, and hands out work.
    pub fn poll(&mut self, now: Time) -> Vec<Action<T>> {
        self.assign(false, BATCHES_PER_WORKER, now);
        self.assign(true, self.tuning.streams_per_worker, now);
        std::mem::take(&mut self.actions).into_iter().chain(self.expire(now)).collect()
    }

    fn expire(&mut self, now: Time) -> Vec<Action<T>> {
        let overdue = self.workers.iter().filter(|&(&id, state)| id != OWN_WORKER && state.is_alive());
        let overdue: Vec<_> = overdue.filter_map(|(&id, state)| Some((id, self.complaint(state, now)?))).collect();
        for (worker, complaint) in overdue {
            self.lost(worker, false, format!("worker {worker} {complaint}"), now);
        }
        for (&worker, state) in &mut self.workers {
            if let Health::Lost { fence_at, cause } = &state.health
                && *fence_at <= now
            {
                let (tasks, cause) = (state.running.values().map(|ticket| ticket.unit.task.clone()), cause.clone());
                self.actions.push(Action::Fence { worker, tasks: tasks.collect(), cause: cause.clone() });
                state.health = Health::Fencing { cause };
            }
        }
        std::mem::take(&mut self.actions)
    }

    fn complaint(&self, state: &Worker<T>, now: Time) -> Option<String> {
        let inactive = now - state.last_active;
        let limit = if state.running.is_empty() { Some(IDLE_LIMIT) } else { self.tuning.stall_limit };
        if now - state.last_heard > self.tuning.lease {
            return Some(format!("was silent for {} s", self.tuning.lease.as_secs()));
        }
        limit.filter(|&limit| inactive > limit).map(|limit| format!("made no progress for {} s", limit.as_secs()))
    }

    /// Goes round the workers, so that the least loaded are served first.
    fn assign(&mut self, is_stream: bool, per_worker: usize, now: Time) {
        let queue = usize::from(is_stream);
        while !self.queues[queue].is_empty() && (!is_stream || self.free_streams() > 0) {
            let id = self.new_id();
            let open =
                self.workers.iter_mut().filter(|(_, state)| state.is_alive() && state.load(is_stream) < per_worker);
            let Some((&worker, state)) = open.min_by_key(|(_, state)| state.running.len()) else { return };
            let Some(ticket) = self.queues[queue].pop_front() else { return };
            self.actions.push(Action::Assign {
                worker,
                id,
                task: ticket.unit.task.clone(),
                is_redo: ticket.losses > 0,
            });
            self.running_streams += usize::from(is_stream);
            state.last_active = now;
            state.running.insert(id, ticket);
        }
    }

    fn free_streams(&self) -> usize {
        self.tuning.max_streams.map_or(usize::MAX, |limit| limit as usize - self.running_streams)
    }

    fn release(&mut self, ticket: &Ticket<T>) {
        self.unfinished -= ticket.unit.amount;
        self.running_streams -= usize::from(ticket.unit.is_stream);
    }

    /// Work that was begun goes before new work, so that few files are unfinished at a time.
    fn push_first(&mut self, ticket: Ticket<T>) {
        if !self.is_stopping {
            self.unfinished += ticket.unit.amount;
            self.queues[usize::from(ticket.unit.is_stream)].push_front(ticket);
        }
    }

    fn new_id(&mut self) -> TaskId {
        self.next_id += 1;
        self.next_id
    }
}
