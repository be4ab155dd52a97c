//! Who does what, and when. A state machine without I/O: events and the time go in, actions come out.

mod roster;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tail;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use crate::model::{Amount, TaskId, Tuning, WorkerId};
pub use roster::Busy;
use roster::{Health, Roster, Worker};

/// The worker inside the master's own process. It is given up only if it is stuck.
pub const OWN_WORKER: WorkerId = 0;
/// One batch fills a worker's slots, and the next hides the gap.
const BATCHES_PER_WORKER: usize = 2;
const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// Deadlines are looked at this often, and after a loss, since that takes a look at every worker.
const INSPECTION_INTERVAL: Duration = Duration::from_millis(50);

/// Time since the job began.
pub type Time = Duration;

/// A task, and what the scheduler has to know of it.
#[derive(Clone, Debug)]
pub struct Unit<T> {
    pub task: T,
    pub amount: Amount,
    /// It copies large files, one after another. Other units are batches of small ones.
    pub is_stream: bool,
    /// Its worker needs a share of the job's small files. A stream may have some between its large ones.
    pub has_small_files: bool,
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
    /// The lost workers that it may be to blame for.
    losses: u32,
    group: Option<TaskId>,
}

impl<T> Ticket<T> {
    fn new(unit: Unit<T>, group: Option<TaskId>) -> Self {
        Ticket { unit, losses: 0, group }
    }
}

pub struct Scheduler<T> {
    tuning: Tuning,
    /// Batches, then streams.
    queues: [VecDeque<Ticket<T>>; 2],
    workers: Roster<T>,
    /// Each group's unfinished parts, and its last unit.
    groups: HashMap<TaskId, (usize, Unit<T>)>,
    unfinished: Amount,
    running_streams: usize,
    next_id: TaskId,
    next_inspection: Time,
    is_stopping: bool,
    actions: Vec<Action<T>>,
}

impl<T: Clone> Scheduler<T> {
    pub fn new(tuning: Tuning) -> Self {
        Scheduler {
            workers: Roster::new(BATCHES_PER_WORKER, tuning.streams_per_worker),
            tuning,
            queues: Default::default(),
            groups: HashMap::new(),
            unfinished: Amount::default(),
            running_streams: 0,
            next_id: 0,
            next_inspection: Time::ZERO,
            is_stopping: false,
            actions: Vec::new(),
        }
    }

    pub fn add(&mut self, unit: Unit<T>) {
        if !self.is_stopping {
            self.unfinished += unit.amount;
            self.queues[usize::from(unit.is_stream)].push_back(Ticket::new(unit, None));
        }
    }

    /// Puts it before all that wait.
    pub fn add_first(&mut self, unit: Unit<T>) {
        self.push_first(Ticket::new(unit, None));
    }

    pub fn joined(&mut self, worker: WorkerId, now: Time) {
        self.workers.add(worker, now);
    }

    /// Returns whether the worker's lease is renewed.
    pub fn heard(&mut self, worker: WorkerId, has_progressed: bool, now: Time) -> bool {
        let hear = |state: &mut Worker<T>| {
            state.last_heard = now;
            if has_progressed {
                state.last_active = now;
            }
        };
        self.is_alive(worker) && self.workers.change(worker, hear).is_some()
    }

    /// Returns whether the report counts. A repeated one does not, nor one from a worker that was given up.
    pub fn finished(&mut self, worker: WorkerId, id: TaskId, groups: Vec<Group<T>>, now: Time) -> bool {
        if !self.is_alive(worker) {
            return false;
        }
        let finish = |state: &mut Worker<T>| state.running.remove(&id).inspect(|_| state.last_active = now);
        let Some(ticket) = self.workers.change(worker, finish).flatten() else { return false };
        self.release(&ticket);
        if let Some(group) = ticket.group
            && let Some((left, last)) = self.groups.remove(&group)
        {
            match left {
                1 => self.add_first(last),
                _ => drop(self.groups.insert(group, (left - 1, last))),
            }
        }
        for Group { parts, last } in groups {
            let group = self.new_id();
            self.groups.insert(group, (parts.len(), last));
            parts.into_iter().rev().for_each(|unit| self.push_first(Ticket::new(unit, Some(group))));
        }
        true
    }

    /// The worker's loss will be no fault of its tasks.
    pub fn preempted(&mut self, worker: WorkerId) {
        self.workers.change(worker, |state| state.is_preempted = true);
    }

    /// Unless the worker is known to be dead, its lease is waited out.
    pub fn lost(&mut self, worker: WorkerId, is_dead: bool, cause: String, now: Time) {
        let Some(state) = self.workers.get(worker) else { return };
        match state.health {
            Health::Alive => self.actions.push(Action::Dismiss(worker)),
            Health::Lost { .. } if is_dead => {}
            _ => return,
        }
        if state.is_busy() {
            let fence_at = if is_dead { now } else { state.last_heard + self.tuning.lease };
            self.workers.change(worker, |state| state.health = Health::Lost { fence_at, cause });
            self.next_inspection = now;
        } else {
            self.workers.remove(worker);
        }
    }

    pub fn fenced(&mut self, worker: WorkerId) {
        let Some(Worker { health: Health::Fencing { cause }, running, is_preempted, .. }) = self.workers.remove(worker)
        else {
            unreachable!("only a worker that is being fenced can be fenced")
        };
        for mut ticket in running.into_values() {
            self.release(&ticket);
            ticket.losses += u32::from(!is_preempted);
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
        !self.has_waiting_work() && self.busy().all == 0
    }

    pub fn has_waiting_work(&self) -> bool {
        self.queues.iter().any(|queue| !queue.is_empty())
    }

    pub fn tasks_of(&self, worker: WorkerId) -> usize {
        self.workers.get(worker).map_or(0, |state| state.running.len())
    }

    pub fn busy(&self) -> Busy {
        self.workers.busy()
    }

    pub fn busy_workers(&self) -> impl Iterator<Item = WorkerId> {
        self.workers.iter().filter(|(_, state)| state.is_busy()).map(|(id, _)| id)
    }

    /// How many workers beside the master's own the remaining work is worth.
    pub fn wanted_workers(&self) -> usize {
        let by_files = self.unfinished.files / self.tuning.files_per_container;
        let worth = by_files.max(self.unfinished.bytes / self.tuning.bytes_per_container) as usize;
        let busy = self.workers.iter().filter(|&(id, state)| id != OWN_WORKER && state.is_alive() && state.is_busy());
        let startable = self.queues[0].len().min(self.free_shares()) + self.queues[1].len().min(self.free_streams());
        worth.min(busy.count() + startable).min(self.tuning.max_containers as usize - 1)
    }

    /// Hands out work, and applies the deadlines that have passed.
    pub fn poll(&mut self, now: Time) -> Vec<Action<T>> {
        self.assign(false, now);
        self.assign(true, now);
        if now >= self.next_inspection {
            self.give_up_overdue(now);
            self.fence_lost(now);
            self.next_inspection = now + INSPECTION_INTERVAL;
        }
        std::mem::take(&mut self.actions)
    }

    fn give_up_overdue(&mut self, now: Time) {
        let leased = self.workers.iter().filter(|(_, state)| state.is_alive());
        let overdue: Vec<_> =
            leased.filter_map(|(id, state)| Some((id, self.complaint(state, id == OWN_WORKER, now)?))).collect();
        for (worker, complaint) in overdue {
            self.lost(worker, false, format!("worker {worker} {complaint}"), now);
        }
    }

    fn fence_lost(&mut self, now: Time) {
        let due = self.workers.iter().filter_map(|(id, state)| match &state.health {
            Health::Lost { fence_at, cause } if *fence_at <= now => Some((id, cause.clone())),
            _ => None,
        });
        for (worker, cause) in Vec::from_iter(due) {
            self.workers.change(worker, |state| {
                let tasks = state.running.values().map(|ticket| ticket.unit.task.clone()).collect();
                self.actions.push(Action::Fence { worker, tasks, cause: cause.clone() });
                state.health = Health::Fencing { cause };
            });
        }
    }

    fn complaint(&self, state: &Worker<T>, is_own: bool, now: Time) -> Option<String> {
        let inactive = now - state.last_active;
        let limit = if state.is_busy() { self.tuning.stall_limit } else { Some(IDLE_LIMIT).filter(|_| !is_own) };
        if !is_own && now - state.last_heard > self.tuning.lease {
            return Some(format!("was silent for {} s", self.tuning.lease.as_secs()));
        }
        limit.filter(|&limit| inactive > limit).map(|limit| format!("made no progress for {} s", limit.as_secs()))
    }

    /// The least loaded workers are served first.
    fn assign(&mut self, is_stream: bool, now: Time) {
        let queue = usize::from(is_stream);
        while (!is_stream || self.free_streams() > 0)
            && let Some(Ticket { unit, .. }) = self.queues[queue].front()
            && let Some(worker) = self.workers.least_loaded(is_stream, unit.has_small_files && self.free_shares() == 0)
            && let Some(ticket) = self.queues[queue].pop_front()
        {
            let id = self.new_id();
            self.actions.push(Action::Assign { worker, id, task: ticket.unit.task.clone() });
            self.running_streams += usize::from(is_stream);
            self.workers.change(worker, |state| {
                state.last_active = now;
                state.running.insert(id, ticket);
            });
        }
    }

    fn is_alive(&self, worker: WorkerId) -> bool {
        self.workers.get(worker).is_some_and(Worker::is_alive)
    }

    /// How many more workers may copy small files, given that each needs a share of at least one.
    fn free_shares(&self) -> usize {
        self.tuning.max_small_files.max(1) - self.busy().with_small_files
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
