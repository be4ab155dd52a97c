//! Who does what, and when. A state machine without I/O: events and the time go in, actions come out.

mod assign;
mod hosts;
mod roster;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tail;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use store::Host;

use crate::model::{Amount, OWN_WORKER, TaskId, Tuning, WorkerId};
use hosts::Hosts;
pub use roster::Busy;
use roster::{Blame, Health, Roster, Worker};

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
    /// The hosts that hold most of its bytes, if they are known.
    pub blocks_on: Box<[Host]>,
}

/// Units that can run at once, if any, and one that follows them all.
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
        /// Another host may get it after a failure.
        may_give_up: bool,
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
    hosts: Hosts,
    /// Each group's unfinished parts, and its last unit.
    groups: HashMap<TaskId, (usize, Unit<T>)>,
    unfinished: Amount,
    running_streams: usize,
    /// How often the master's own worker has given up, with no other worker coming to take its work.
    unanswered_bars: u32,
    next_id: TaskId,
    next_inspection: Time,
    is_stopping: bool,
    actions: Vec<Action<T>>,
}

impl<T: Clone> Scheduler<T> {
    /// `hosts` is how many the cluster has.
    pub fn new(tuning: Tuning, hosts: usize) -> Self {
        Scheduler {
            hosts: Hosts::new(hosts, &tuning),
            workers: Roster::new(BATCHES_PER_WORKER, tuning.streams_per_worker),
            tuning,
            queues: Default::default(),
            groups: HashMap::new(),
            unfinished: Amount::default(),
            running_streams: 0,
            unanswered_bars: 0,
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

    /// Puts a unit at the front of its queue.
    pub fn add_first(&mut self, unit: Unit<T>) {
        self.push_first(Ticket::new(unit, None));
    }

    /// Sets how many streams one worker takes. Returns whether that is a change.
    pub fn set_streams(&mut self, streams: usize) -> bool {
        self.workers.set_streams(streams)
    }

    /// These bytes are known to need copying, which may make `-m` want more hosts.
    pub fn expect_to_copy(&mut self, bytes: u64, now: Time) {
        self.hosts.expect_to_copy(bytes, now);
    }

    pub fn joined(&mut self, worker: WorkerId, host: &str, now: Time) {
        if worker != OWN_WORKER {
            self.unanswered_bars = 0;
        }
        self.workers.add(worker, host, self.hosts.is_barred(host, now), now);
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
        for unit in groups.iter().flat_map(|group| group.parts.iter().chain([&group.last])) {
            self.hosts.learn_racks(&unit.blocks_on);
            self.workers.get(worker).iter().for_each(|state| self.hosts.take_back(&state.host, unit.amount.bytes));
        }
        for Group { parts, last } in groups {
            if parts.is_empty() {
                self.add_first(last);
                continue;
            }
            let group = self.new_id();
            self.groups.insert(group, (parts.len(), last));
            parts.into_iter().rev().for_each(|unit| self.push_first(Ticket::new(unit, Some(group))));
        }
        true
    }

    /// Gives the worker up, and bars its host. Only the `failed` task uses up a try, or else all of its tasks do.
    pub fn gave_up(&mut self, worker: WorkerId, failed: Option<TaskId>, cause: &str, now: Time) {
        let Some(state) = self.workers.get(worker).filter(|state| state.is_alive() && state.is_busy()) else { return };
        let cause = format!("worker {worker} on {} leaves its work to other hosts: {cause}", state.host);
        self.unanswered_bars += u32::from(self.workers.iter().all(|(id, _)| id == OWN_WORKER));
        self.hosts.bar(&state.host, now);
        self.apply_bars(now);
        self.workers.change(worker, |state| state.blame = failed.map_or(Blame::All, Blame::One));
        // Dismissing the master's own worker ends it at once.
        self.lost(worker, worker == OWN_WORKER, cause, now);
    }

    /// The worker's loss will be no fault of its tasks.
    pub fn preempted(&mut self, worker: WorkerId) {
        self.workers.change(worker, |state| state.blame = Blame::None);
    }

    /// Unless the worker is known to be dead, its lease is waited out.
    pub fn lost(&mut self, worker: WorkerId, is_dead: bool, cause: String, now: Time) {
        let Some(state) = self.workers.get(worker) else { return };
        let cause = match &state.health {
            Health::Alive => {
                self.actions.push(Action::Dismiss(worker));
                cause
            }
            // Why it has given up says more than its exit status.
            Health::Lost { cause, .. } if is_dead && state.is_barred => cause.clone(),
            Health::Lost { .. } if is_dead => cause,
            _ => return,
        };
        if state.is_busy() {
            let fence_at = if is_dead { now } else { state.last_heard + self.tuning.lease };
            self.workers.change(worker, |state| state.health = Health::Lost { fence_at, cause });
            self.next_inspection = now;
        } else {
            self.workers.remove(worker);
        }
    }

    pub fn fenced(&mut self, worker: WorkerId) {
        let Some(Worker { health: Health::Fencing { cause }, running, blame, .. }) = self.workers.remove(worker) else {
            unreachable!("only a worker that is being fenced can be fenced")
        };
        for (id, mut ticket) in running {
            self.release(&ticket);
            ticket.losses += u32::from(blame == Blame::All || blame == Blame::One(id));
            if ticket.losses >= self.tuning.tries_per_split && !self.is_stopping {
                self.actions.push(Action::Fail(format!("{} workers were lost on one split; {cause}", ticket.losses)));
                self.stop();
            }
            self.push_first(ticket);
        }
    }

    /// No other worker will come, so the master's own gets all work, whatever its host.
    pub fn work_alone(&mut self) {
        self.hosts = Hosts::new(1, &Tuning { spread: 1, ..self.tuning.clone() });
        self.apply_bars(Time::ZERO);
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
        self.waiting() > 0
    }

    pub fn tasks_of(&self, worker: WorkerId) -> usize {
        self.workers.get(worker).map_or(0, |state| state.running.len())
    }

    pub fn task(&self, worker: WorkerId, id: TaskId) -> Option<&T> {
        Some(&self.workers.get(worker)?.running.get(&id)?.unit.task)
    }

    pub fn host_of(&self, worker: WorkerId) -> Option<&str> {
        Some(&self.workers.get(worker)?.host)
    }

    pub fn busy(&self) -> Busy {
        self.workers.busy()
    }

    pub fn busy_workers(&self) -> impl Iterator<Item = WorkerId> {
        self.workers.iter().filter(|(_, state)| state.is_busy()).map(|(id, _)| id)
    }

    pub fn barred_hosts(&self, now: Time) -> Vec<String> {
        self.hosts.barred(now).cloned().collect()
    }

    /// Whether work is kept for hosts that have no worker yet.
    pub fn awaits_hosts(&self, now: Time) -> bool {
        self.hosts.awaited(now) > 0
    }

    /// Hands out work, and applies the deadlines that have passed.
    pub fn poll(&mut self, now: Time) -> Vec<Action<T>> {
        self.assign(false, now);
        self.assign(true, now);
        if now >= self.next_inspection {
            self.apply_bars(now);
            self.give_up_overdue(now);
            self.fence_lost(now);
            self.next_inspection = now + INSPECTION_INTERVAL;
        }
        std::mem::take(&mut self.actions)
    }

    fn apply_bars(&mut self, now: Time) {
        let is_outdated = |state: &Worker<T>| state.is_barred != self.hosts.is_barred(&state.host, now);
        for worker in Vec::from_iter(self.workers.iter().filter(|(_, state)| is_outdated(state)).map(|(id, _)| id)) {
            self.workers.change(worker, |state| state.is_barred = !state.is_barred);
        }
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

    /// Why a worker is to be given up or dismissed, if it is.
    fn complaint(&self, state: &Worker<T>, is_own: bool, now: Time) -> Option<String> {
        let inactive = now - state.last_active;
        let limit = match state.is_busy() {
            true => self.tuning.stall_limit,
            false if is_own => None,
            false if state.is_barred => Some(Duration::ZERO),
            // Under `-m` an idle worker stays, to take the place of the next stream that ends on another host.
            false => Some(IDLE_LIMIT).filter(|_| self.hosts.wanted() == 1 || !self.has_waiting_work()),
        };
        if !is_own && now - state.last_heard > self.tuning.lease {
            return Some(format!("was silent for {} s", self.tuning.lease.as_secs()));
        }
        limit.filter(|&limit| inactive > limit).map(|limit| format!("made no progress for {} s", limit.as_secs()))
    }

    fn is_alive(&self, worker: WorkerId) -> bool {
        self.workers.get(worker).is_some_and(Worker::is_alive)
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
