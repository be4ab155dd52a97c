//! Decides what happens to each call.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use store::{Error, ErrorKind};
use tokio::time::Instant;

use crate::case::{Action, CallClass, Case, Dice, Fault, Flag, LEASE, Moment, Outage, Role, Run, Tuning};
use crate::memory::{Call, Effect, Operation, Route, StoreKind, is_within, relative};
use crate::paths::{Area, STAGING};
use crate::process::Life;
use crate::world::{Detail, State};

/// How long after an error, or after its caller has given up, a call may still land.
const LATEST_EFFECT: Duration = Duration::from_millis(100);
const BACK_END_PATIENCE: Duration = LEASE.saturating_mul(6);

pub struct Injector {
    seed: u64,
    tuning: Tuning,
    planned: Vec<Fault>,
    dice: Option<Dice>,
    counts: BTreeMap<CallClass, u32>,
    /// How many more calls fail, and whether after their effect.
    outages: BTreeMap<(Operation, String), (u32, Moment)>,
    /// What fires when a process's call on a path lands.
    waiting: Vec<(usize, Operation, String, Action)>,
    /// By command, host and area: what is lost, and until when.
    bad_hosts: BTreeMap<(usize, usize, Area), (Outage, Instant)>,
    /// For each run so far.
    pub fired: Vec<Vec<Fault>>,
}

impl Injector {
    pub fn new(case: &Case) -> Self {
        let (planned, dice, counts, outages, waiting, bad_hosts, fired) = Default::default();
        Injector { seed: case.seed, tuning: case.tuning, planned, dice, counts, outages, waiting, bad_hosts, fired }
    }

    pub fn begin_run(&mut self, run: &Run) {
        self.stop();
        (self.planned, self.dice) = (run.faults.clone(), run.dice.clone());
        self.counts.clear();
        self.fired.push(Vec::new());
    }

    pub fn stop(&mut self) {
        (self.planned, self.dice, self.outages, self.waiting, self.bad_hosts) = Default::default();
    }

    /// The same for the same `salt`, so that taking one fault out of a case leaves the other delays as they were.
    pub fn random(&self, salt: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.seed, salt).hash(&mut hasher);
        hasher.finish()
    }

    pub fn hosts(&self) -> usize {
        self.tuning.hosts
    }

    /// Mostly short.
    pub fn delay(&self, salt: impl Hash) -> Duration {
        let random = self.random(salt);
        Duration::from_millis(random % (self.tuning.latency + 1) / [1, 2, 4, 16][(random >> 62) as usize])
    }
}

fn injected(kind: ErrorKind) -> Error {
    Error::new(kind, "an injected fault")
}

fn effect_of(moment: Moment) -> Effect {
    if moment == Moment::AfterEffect { Effect::InTime } else { Effect::None }
}

impl State {
    pub fn route(&mut self, life: &Life, call: &Call) -> Route {
        self.note_call(life, call);
        let is_of_second_job = self.invocations[life.invocation].is_of_second_job;
        let class = CallClass { operation: call.operation, area: Area::of(&call.path), is_of_second_job };
        let count = self.injector.counts.entry(class).or_default();
        let index = std::mem::replace(count, *count + 1);
        let mut route = Route { way_there: self.injector.delay((class, index)), ..Route::default() };
        if self.injector.random((index, class)).is_multiple_of(4) {
            route.way_back = self.injector.delay((index, class, 0));
        }

        let outage = self.injector.outages.get_mut(&(call.operation, call.path.clone()));
        if let Some((left, moment)) = outage.filter(|(left, _)| *left > 0) {
            *left -= 1;
            route.failure = Some((injected(ErrorKind::Other), effect_of(*moment)));
        } else if self.is_denied(life, call) {
            route.failure = Some((Error::new(ErrorKind::PermissionDenied, "permission denied"), Effect::None));
        } else if let Some(fault) = self.next_fault(life, class, index, call) {
            let other = call.other.as_ref().map(|other| format!(" {other}")).unwrap_or_default();
            let (name, operation, path) = (life.name(), call.operation, &call.path);
            self.note(Detail::Story, format_args!("  {fault} {name}: {operation:?} {path}{other}"));
            self.inject(life, call, &fault, &mut route);
            self.injector.fired.last_mut().expect("a run has begun").push(fault);
        }
        if route.failure.is_some() || route.is_damaged || route.way_there.max(route.way_back) > LEASE / 10 {
            self.note_trouble(life, call, route.failure.as_ref().map(|(error, _)| error));
        }
        self.apply_bad_host(life, call, &mut route);
        // A temporary file may appear after the sweep, if the call that makes it outlasts its sender's lease.
        self.invocations[life.invocation].has_hindered_cleanup |=
            call.operation == Operation::Create && route.way_there > LEASE;
        if self.invocations[life.invocation].has_met_fault {
            self.last_unrest = Some(Instant::now());
        }
        route
    }

    fn apply_bad_host(&mut self, life: &Life, call: &Call, route: &mut Route) {
        let key = life.host.map(|host| (life.invocation, host, Area::of(&call.path)));
        let Some(&(outage, until)) = key.and_then(|key| self.injector.bad_hosts.get(&key)) else { return };
        let (left, is_worker) = (until - Instant::now(), life.role == Role::Worker);
        let moves_bytes = matches!(call.operation, Operation::Read | Operation::Write | Operation::WritePart);
        let (wait, kind) = match outage {
            _ if left.is_zero() => return,
            Outage::DataNodes if moves_bytes => (Duration::ZERO, Some(ErrorKind::Disconnected)),
            Outage::DataNodes => return,
            Outage::Refused if is_worker => (Duration::ZERO, Some(ErrorKind::Unreachable)),
            _ if left > BACK_END_PATIENCE => (BACK_END_PATIENCE, Some(ErrorKind::Unreachable)),
            _ => (left, None),
        };
        route.way_there = route.way_there.max(wait);
        route.failure = kind.map(|kind| (injected(kind), Effect::None)).or(route.failure.take());
        // A job that must outlive its bad host has no excuse for leaving a file out.
        match self.invocations[life.invocation].has_only_met_bearable_losses(&self.injector.tuning) {
            true => self.invocations[life.invocation].has_hindered_cleanup |= !is_worker && !wait.is_zero(),
            false => self.note_trouble(life, call, route.failure.as_ref().map(|(error, _)| error)),
        }
    }

    fn is_denied(&self, life: &Life, call: &Call) -> bool {
        use Operation::*;
        let owner = relative(&call.path, STAGING).and_then(|rest| rest.split('/').nth(1));
        let reads = matches!(call.operation, List | Open | Checksum);
        let is_blocked = |path: &str, reads: bool| {
            self.servers.unreadable.iter().any(|blocked| is_within(path, blocked) && (reads || path != blocked))
        };
        owner.is_some_and(|owner| owner != life.user)
            || is_blocked(&call.path, reads)
            || call.other.as_ref().is_some_and(|original| is_blocked(original, true))
    }

    fn next_fault(&mut self, life: &Life, class: CallClass, index: u32, call: &Call) -> Option<Fault> {
        let fault = match &mut self.injector.dice {
            Some(dice) => dice.roll(class, index, call, || self.servers.tree(Area::Source)),
            None => self.injector.planned.iter().find(|fault| (fault.class, fault.index) == (class, index)).cloned(),
        }?;
        let is_unverified = self.jobs[self.invocations[life.invocation].job].command.has(Flag::SkipCrc);
        let lets_flips_through =
            matches!(self.servers.disk(class.area).shape.kind, StoreKind::Local | StoreKind::WebHdfs);
        match fault.action {
            Action::FlipByte if is_unverified && lets_flips_through => None,
            Action::Kill(role) if self.victim(life, role).is_none() => {
                Some(Fault { action: Action::Kill(life.role), ..fault })
            }
            Action::CutOff(role) => self.victim(life, role).map(|_| fault),
            Action::BadHost(..) => life.host.map(|_| fault),
            _ => Some(fault),
        }
    }

    /// The caller itself if it has the role, or else another process of its command.
    fn victim(&self, caller: &Life, role: Role) -> Option<Life> {
        let mut candidates = [caller].into_iter().chain(&self.processes);
        candidates.find(|life| life.role == role && life.invocation == caller.invocation && life.is_alive()).cloned()
    }

    fn inject(&mut self, life: &Life, call: &Call, fault: &Fault, route: &mut Route) {
        for process in self.processes.iter().filter(|process| process.is_alive()) {
            self.invocations[process.invocation].has_met_fault = true;
        }
        let losses = &mut self.invocations[life.invocation].losses;
        match fault.action {
            Action::Kill(role) | Action::CutOff(role) if role != Role::Client => {
                losses.iter_mut().for_each(|losses| losses.push(role));
            }
            // It uses up all the tries that are to spare.
            Action::BadHost(..) if self.injector.tuning.hosts > 1 && self.injector.tuning.workers > 0 => {
                losses.iter_mut().for_each(|losses| losses.extend([Role::Master, Role::Worker, Role::Worker]));
            }
            _ => *losses = None,
        }
        match (&fault.action, fault.moment) {
            (Action::Error(count), moment) => {
                self.injector.outages.insert((call.operation, call.path.clone()), (count - 1, moment));
                route.failure = Some((injected(ErrorKind::Other), effect_of(moment)));
            }
            (Action::Unreachable, moment) => {
                route.failure = Some((injected(ErrorKind::Unreachable), effect_of(moment)))
            }
            (Action::LateEffect(delay), _) => route.failure = Some((injected(ErrorKind::Other), Effect::Late(*delay))),
            (Action::FalseNotFound, _) => route.failure = Some((injected(ErrorKind::NotFound), Effect::None)),
            (Action::Stall(time), Moment::BeforeEffect) => route.way_there = *time,
            (Action::Stall(time), Moment::AfterEffect) => route.way_back = *time,
            (Action::Timeout, moment) => {
                route.failure = Some((injected(ErrorKind::Unreachable), effect_of(moment)));
                route.way_back = BACK_END_PATIENCE;
            }
            (Action::BadHost(outage, time), _) => {
                let key = life.host.map(|host| (life.invocation, host, fault.class.area));
                self.injector.bad_hosts.extend(key.map(|key| (key, (*outage, Instant::now() + *time))));
            }
            (Action::FlipByte, _) => route.is_damaged = true,
            (action, Moment::BeforeEffect) => self.act(life, action),
            (action, Moment::AfterEffect) => {
                self.injector.waiting.push((life.id, call.operation, call.path.clone(), action.clone()));
            }
        }
    }

    fn act(&mut self, caller: &Life, action: &Action) {
        match action {
            Action::Kill(role) => self.victim(caller, *role).iter().for_each(|life| life.ended.cancel()),
            Action::CutOff(role) => self.victim(caller, *role).iter().for_each(|life| life.cut_off.cancel()),
            Action::Interrupt => self.victim(caller, Role::Client).iter().for_each(|life| life.interrupted.cancel()),
            Action::Edit(edit) => self.edit(edit),
            Action::StartSecondJob => self.second_job_is_due.cancel(),
            _ => unreachable!("the others change the route"),
        }
    }

    pub fn fire_waiting(&mut self, life: &Life, call: &Call) {
        let is_due = |(id, operation, path, _): &(usize, Operation, String, Action)| {
            (*id, *operation, path) == (life.id, call.operation, &call.path)
        };
        if let Some(index) = self.injector.waiting.iter().position(is_due) {
            let (.., action) = self.injector.waiting.remove(index);
            self.act(life, &action);
        }
    }

    pub fn delay_of_abandoned_call(&mut self, life: &Life) -> Option<Duration> {
        let is_gone = !life.is_alive() || life.cut_off.is_cancelled();
        let limit = if is_gone { LEASE / 4 } else { LATEST_EFFECT };
        let random = self.injector.random((life.id, self.injector.counts.values().sum::<u32>()));
        (!random.is_multiple_of(3)).then(|| Duration::from_millis((random >> 8) % limit.as_millis() as u64))
    }
}
