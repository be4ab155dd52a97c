//! The scheduler among simulated workers, on a virtual clock.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{Action, Scheduler, Unit};
use crate::model::{Amount, Options, TaskId, Tuning, WorkerId};

const WORKERS: usize = 1000;
const TASKS: usize = 6000;
const LEASE: u64 = 30;

fn scheduler() -> Scheduler<usize> {
    let tuning = Tuning::new(&Options::default(), &Default::default()).unwrap();
    Scheduler::new(Tuning { tries_per_split: u32::MAX, lease: Duration::from_secs(LEASE), ..tuning }, 1)
}

fn unit(task: usize, is_stream: bool) -> Unit<usize> {
    Unit { task, amount: Amount::file(1), is_stream, has_small_files: !is_stream, blocks_on: [].into() }
}

struct Copy {
    id: TaskId,
    task: usize,
    /// Decided when the task is begun, as a real worker looks at the target only then.
    will_publish: bool,
    ends: u64,
}

#[derive(Default)]
struct Process {
    copies: Vec<Copy>,
    lease_ends: u64,
    frozen_until: u64,
}

enum Message {
    Heartbeat { stamp: u64 },
    Finished { id: TaskId, task: usize },
    Lost { is_dead: bool },
}

/// Times are whole seconds.
struct World {
    dice: TestRng,
    now: u64,
    scheduler: Scheduler<usize>,
    processes: BTreeMap<WorkerId, Process>,
    next_worker: WorkerId,
    mail: BTreeMap<u64, Vec<(WorkerId, Message)>>,
    published: Vec<u32>,
    counted: BTreeSet<usize>,
    /// What a restarted master knows of `counted`.
    journal: BTreeSet<usize>,
    respects_leases: bool,
    fences: u32,
}

impl World {
    /// Returns how often each task was published.
    fn run(seed: u8, respects_leases: bool) -> Vec<u32> {
        let mut world = World {
            dice: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
            now: 0,
            scheduler: scheduler(),
            processes: BTreeMap::new(),
            next_worker: 0,
            mail: BTreeMap::new(),
            published: vec![0; TASKS],
            counted: BTreeSet::new(),
            journal: BTreeSet::new(),
            respects_leases,
            fences: 0,
        };
        let restart = 8 + world.roll(10);
        world.start_master();
        while !world.scheduler.is_idle() {
            if world.now == restart {
                world.start_master();
            }
            world.tick();
        }
        // Whoever is still frozen wakes up after the commit.
        (0..4 * LEASE).for_each(|_| world.tick());
        assert!(
            world.counted.len() == TASKS && world.fences > 20,
            "{} counted, {} fences",
            world.counted.len(),
            world.fences
        );
        world.published
    }

    fn roll(&mut self, sides: u64) -> u64 {
        self.dice.next_u64() % sides
    }

    /// YARN ends the containers of the attempt before.
    fn start_master(&mut self) {
        (self.scheduler, self.processes, self.mail) = (scheduler(), BTreeMap::new(), BTreeMap::new());
        self.counted.clone_from(&self.journal);
        (0..TASKS)
            .filter(|task| !self.journal.contains(task))
            .for_each(|task| self.scheduler.add(unit(task, task % 3 == 0)));
    }

    fn tick(&mut self) {
        self.now += 1;
        let now = Duration::from_secs(self.now);
        while self.processes.len() < WORKERS && self.scheduler.has_waiting_work() {
            self.next_worker += 1;
            self.scheduler.joined(self.next_worker, "", now);
            self.processes.insert(self.next_worker, Process { lease_ends: self.now + LEASE, ..Process::default() });
        }
        for (worker, process) in std::mem::take(&mut self.processes) {
            let survivor = self.live(worker, process);
            self.processes.extend(survivor.map(|process| (worker, process)));
        }
        self.mail.remove(&self.now).into_iter().flatten().for_each(|(worker, message)| self.deliver(worker, message));
        self.scheduler.poll(now).into_iter().for_each(|action| self.perform(action));
        if self.now.is_multiple_of(5) {
            self.journal.clone_from(&self.counted);
        }
    }

    fn live(&mut self, worker: WorkerId, mut process: Process) -> Option<Process> {
        match self.roll(1000) {
            _ if self.now < process.frozen_until => return Some(process),
            0..3 => {
                self.post(worker, Message::Lost { is_dead: true });
                return None;
            }
            3..6 => process.frozen_until = self.now + self.roll(3 * LEASE),
            6..9 => self.post(worker, Message::Lost { is_dead: false }),
            _ => {}
        }
        if self.respects_leases && self.now >= process.lease_ends {
            return None;
        }
        self.post(worker, Message::Heartbeat { stamp: self.now });
        let now = self.now;
        for Copy { id, task, will_publish, .. } in process.copies.extract_if(.., |copy| copy.ends <= now) {
            self.published[task] += u32::from(will_publish);
            (0..=self.roll(2)).for_each(|_| self.post(worker, Message::Finished { id, task }));
        }
        (self.now < process.lease_ends || !process.copies.is_empty()).then_some(process)
    }

    fn post(&mut self, worker: WorkerId, message: Message) {
        let arrival = self.now + self.roll(4);
        self.mail.entry(arrival).or_default().push((worker, message));
    }

    fn deliver(&mut self, worker: WorkerId, message: Message) {
        let now = Duration::from_secs(self.now);
        match message {
            Message::Heartbeat { stamp } => {
                let is_renewed = self.scheduler.heard(worker, true, now);
                let process = self.processes.get_mut(&worker).filter(|_| is_renewed);
                process.into_iter().for_each(|process| process.lease_ends = process.lease_ends.max(stamp + LEASE));
            }
            Message::Finished { id, task } => {
                let counts = self.scheduler.finished(worker, id, Vec::new(), now);
                assert!(!counts || self.counted.insert(task), "task {task} counted twice");
            }
            Message::Lost { is_dead } => self.scheduler.lost(worker, is_dead, String::new(), now),
        }
    }

    fn perform(&mut self, action: Action<usize>) {
        match action {
            Action::Assign { worker, id, task, .. } => {
                let copy =
                    Copy { id, task, will_publish: self.published[task] == 0, ends: self.now + 1 + self.roll(20) };
                if let Some(process) = self.processes.get_mut(&worker) {
                    process.copies.push(copy);
                }
            }
            Action::Fence { worker, .. } => {
                self.fences += 1;
                self.scheduler.fenced(worker);
            }
            // The worker may not hear of it.
            Action::Dismiss(_) => {}
            Action::Fail(cause) => panic!("{cause}"),
        }
    }
}

#[test]
fn a_thousand_unreliable_workers_publish_everything_exactly_once() {
    for seed in 0..2 {
        assert!(World::run(seed, true).into_iter().all(|times| times == 1), "seed {seed}");
    }
}

#[test]
fn workers_that_ignored_their_leases_would_publish_twice() {
    assert!(World::run(0, false).into_iter().any(|times| times > 1));
}
