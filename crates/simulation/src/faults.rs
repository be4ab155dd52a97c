//! Decides what happens to each call.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use store::{Error, ErrorKind};
use tokio::time::Instant;

use crate::case::{Action, CallClass, Case, Fault, FaultGenerator, Flag, LEASE, Moment, Outage, Role, Run, Tuning};
use crate::memory::{Call, Effect, Operation, Route, StoreKind, is_within, relative};
use crate::paths::{Area, STAGING};
use crate::process::ProcessHandle;
use crate::world::{Detail, State};

/// How long after an error, or after its caller has given up, a call may still land.
const LATEST_EFFECT: Duration = Duration::from_millis(100);
const BACK_END_TIMEOUT: Duration = LEASE.saturating_mul(6);

pub struct Injector {
    seed: u64,
    tuning: Tuning,
    planned: Vec<Fault>,
    fault_generator: Option<FaultGenerator>,
    /// How many calls of each class this run has made.
    counts: BTreeMap<CallClass, u32>,
    /// By operation and path: how many more calls fail, and whether before or after their effect.
    outages: BTreeMap<(Operation, String), (u32, Moment)>,
    /// The actions that fire when a call lands, with that call's process, operation and path.
    waiting: Vec<(usize, Operation, String, Action)>,
    /// By command, host and area: what is lost, and until when.
    bad_hosts: BTreeMap<(usize, usize, Area), (Outage, Instant)>,
    /// The faults that have fired, by run.
    pub fired: Vec<Vec<Fault>>,
}

impl Injector {
    /// Whether the process's host has lost the target's store, so that it could not renew a lock there.
    pub fn has_lost_target(&self, process: &ProcessHandle) -> bool {
        process.host.is_some_and(|host| self.bad_hosts.contains_key(&(process.invocation, host, Area::Target)))
    }

    pub fn new(case: &Case) -> Self {
        let (planned, fault_generator, counts, outages, waiting, bad_hosts, fired) = Default::default();
        Injector {
            seed: case.seed,
            tuning: case.tuning,
            planned,
            fault_generator,
            counts,
            outages,
            waiting,
            bad_hosts,
            fired,
        }
    }

    pub fn begin_run(&mut self, run: &Run) {
        self.stop();
        (self.planned, self.fault_generator) = (run.faults.clone(), run.fault_generator.clone());
        self.counts.clear();
        self.fired.push(Vec::new());
    }

    pub fn stop(&mut self) {
        (self.planned, self.fault_generator, self.outages, self.waiting, self.bad_hosts) = Default::default();
    }

    /// Depends only on the seed and `salt`, so that taking a fault out of a case leaves the other delays as they were.
    pub fn random(&self, salt: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.seed, salt).hash(&mut hasher);
        hasher.finish()
    }

    pub fn hosts(&self) -> usize {
        self.tuning.hosts
    }

    /// A random delay up to the case's latency. Most are far shorter.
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
    pub fn route(&mut self, caller: &ProcessHandle, call: &Call) -> Route {
        self.note_call(caller, call);
        let is_of_second_job = self.invocations[caller.invocation].is_of_second_job;
        let class = CallClass { operation: call.operation, area: Area::of(&call.path), is_of_second_job };
        let count = self.injector.counts.entry(class).or_default();
        let index = std::mem::replace(count, *count + 1);
        let mut route = Route { request_delay: self.injector.delay((class, index)), ..Route::default() };
        if self.injector.random((index, class)).is_multiple_of(4) {
            route.reply_delay = self.injector.delay((index, class, 0));
        }

        let outage = self.injector.outages.get_mut(&(call.operation, call.path.clone()));
        if let Some((left, moment)) = outage.filter(|(left, _)| *left > 0) {
            *left -= 1;
            route.failure = Some((injected(ErrorKind::Other), effect_of(*moment)));
        } else if self.is_denied(caller, call) {
            route.failure = Some((Error::new(ErrorKind::PermissionDenied, "permission denied"), Effect::None));
        } else if let Some(fault) = self.next_fault(caller, class, index, call) {
            let other = call.other.as_ref().map(|other| format!(" {other}")).unwrap_or_default();
            let (name, operation, path) = (caller.name(), call.operation, &call.path);
            self.note(Detail::Story, format_args!("  {fault} {name}: {operation:?} {path}{other}"));
            self.inject(caller, call, &fault, &mut route);
            self.injector.fired.last_mut().expect("a run has begun").push(fault);
        }
        if route.failure.is_some() || route.is_damaged || route.request_delay.max(route.reply_delay) > LEASE / 10 {
            self.note_trouble(caller, call, route.failure.as_ref().map(|(error, _)| error));
        }
        self.apply_bad_host(caller, call, &mut route);
        // A temporary file may appear after the sweep, if the call that makes it outlasts its sender's lease.
        self.invocations[caller.invocation].has_hindered_cleanup |=
            call.operation == Operation::Create && route.request_delay > LEASE;
        if self.invocations[caller.invocation].has_met_fault {
            self.last_troubled_call = Some(Instant::now());
        }
        route
    }

    fn apply_bad_host(&mut self, caller: &ProcessHandle, call: &Call, route: &mut Route) {
        let key = caller.host.map(|host| (caller.invocation, host, Area::of(&call.path)));
        let Some(&(outage, until)) = key.and_then(|key| self.injector.bad_hosts.get(&key)) else { return };
        let (left, is_worker) = (until - Instant::now(), caller.role == Role::Worker);
        let (wait, kind) = match outage {
            _ if left.is_zero() => return,
            Outage::DataNodes if call.operation.carries_bytes() => (Duration::ZERO, Some(ErrorKind::Disconnected)),
            Outage::DataNodes => return,
            Outage::Refused if is_worker => (Duration::ZERO, Some(ErrorKind::Unreachable)),
            _ if left > BACK_END_TIMEOUT => (BACK_END_TIMEOUT, Some(ErrorKind::Unreachable)),
            _ => (left, None),
        };
        route.request_delay = route.request_delay.max(wait);
        route.failure = kind.map(|kind| (injected(kind), Effect::None)).or(route.failure.take());
        // A job that must outlive its bad host has no excuse for leaving a file out.
        match self.invocations[caller.invocation].has_only_recoverable_losses(&self.injector.tuning) {
            true => self.invocations[caller.invocation].has_hindered_cleanup |= !is_worker && !wait.is_zero(),
            false => self.note_trouble(caller, call, route.failure.as_ref().map(|(error, _)| error)),
        }
    }

    /// Whether the call meets an unreadable entry, or the staging directory of another user.
    fn is_denied(&self, caller: &ProcessHandle, call: &Call) -> bool {
        use Operation::*;
        let owner = relative(&call.path, STAGING).and_then(|rest| rest.split('/').nth(1));
        let reads = matches!(call.operation, List | Open | Checksum);
        let is_blocked = |path: &str, reads: bool| {
            self.servers.unreadable.iter().any(|blocked| is_within(path, blocked) && (reads || path != blocked))
        };
        owner.is_some_and(|owner| owner != caller.user)
            || is_blocked(&call.path, reads)
            || call.other.as_ref().is_some_and(|original| is_blocked(original, true))
    }

    /// The fault that is drawn or planned for this call, if it can apply.
    fn next_fault(&mut self, caller: &ProcessHandle, class: CallClass, index: u32, call: &Call) -> Option<Fault> {
        let fault = match &mut self.injector.fault_generator {
            Some(fault_generator) => {
                fault_generator.draw_at_call(class, index, call, || self.servers.tree(Area::Source))
            }
            None => self.injector.planned.iter().find(|fault| (fault.class, fault.index) == (class, index)).cloned(),
        }?;
        let is_unverified = self.jobs[self.invocations[caller.invocation].job].command.has(Flag::SkipCrc);
        let lets_flips_through =
            matches!(self.servers.disk(class.area).shape.kind, StoreKind::Local | StoreKind::WebHdfs);
        match fault.action {
            Action::FlipByte if is_unverified && lets_flips_through => None,
            Action::Kill(role) if self.victim(caller, role).is_none() => {
                Some(Fault { action: Action::Kill(caller.role), ..fault })
            }
            Action::CutOff(role) => self.victim(caller, role).map(|_| fault),
            Action::BadHost(..) => caller.host.map(|_| fault),
            _ => Some(fault),
        }
    }

    /// The caller itself if it has the role, or else another process of its command.
    fn victim(&self, caller: &ProcessHandle, role: Role) -> Option<ProcessHandle> {
        let mut candidates = [caller].into_iter().chain(&self.processes);
        candidates
            .find(|process| process.role == role && process.invocation == caller.invocation && process.is_alive())
            .cloned()
    }

    fn inject(&mut self, caller: &ProcessHandle, call: &Call, fault: &Fault, route: &mut Route) {
        for process in self.processes.iter().filter(|process| process.is_alive()) {
            self.invocations[process.invocation].has_met_fault = true;
        }
        let losses = &mut self.invocations[caller.invocation].losses;
        match fault.action {
            Action::Kill(role) | Action::CutOff(role) if role != Role::Client => {
                losses.iter_mut().for_each(|losses| losses.push(role));
            }
            // A bad host counts as all the losses that a job has to outlive.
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
            (Action::Stall(time), Moment::BeforeEffect) => route.request_delay = *time,
            (Action::Stall(time), Moment::AfterEffect) => route.reply_delay = *time,
            (Action::Timeout, moment) => {
                route.failure = Some((injected(ErrorKind::Unreachable), effect_of(moment)));
                route.reply_delay = BACK_END_TIMEOUT;
            }
            (Action::BadHost(outage, time), _) => {
                let key = caller.host.map(|host| (caller.invocation, host, fault.class.area));
                self.injector.bad_hosts.extend(key.map(|key| (key, (*outage, Instant::now() + *time))));
            }
            (Action::FlipByte, _) => route.is_damaged = true,
            (action, Moment::BeforeEffect) => self.act(caller, action),
            (action, Moment::AfterEffect) => {
                self.injector.waiting.push((caller.id, call.operation, call.path.clone(), action.clone()));
            }
        }
    }

    fn act(&mut self, caller: &ProcessHandle, action: &Action) {
        match action {
            Action::Kill(role) => self.victim(caller, *role).iter().for_each(|process| process.ended.cancel()),
            Action::CutOff(role) => self.victim(caller, *role).iter().for_each(|process| process.cut_off.cancel()),
            Action::Interrupt => {
                self.victim(caller, Role::Client).iter().for_each(|process| process.interrupted.cancel())
            }
            Action::Edit(edit) => self.edit(edit),
            Action::StartSecondJob => self.second_job_is_due.cancel(),
            _ => unreachable!("the others change the route"),
        }
    }

    pub fn fire_waiting(&mut self, caller: &ProcessHandle, call: &Call) {
        let is_due = |(id, operation, path, _): &(usize, Operation, String, Action)| {
            (*id, *operation, path) == (caller.id, call.operation, &call.path)
        };
        if let Some(index) = self.injector.waiting.iter().position(is_due) {
            let (.., action) = self.injector.waiting.remove(index);
            self.act(caller, &action);
        }
    }

    pub fn delay_of_abandoned_call(&mut self, caller: &ProcessHandle) -> Option<Duration> {
        let is_gone = !caller.is_alive() || caller.cut_off.is_cancelled();
        let limit = if is_gone { LEASE / 4 } else { LATEST_EFFECT };
        let random = self.injector.random((caller.id, self.injector.counts.values().sum::<u32>()));
        (!random.is_multiple_of(3)).then(|| Duration::from_millis((random >> 8) % limit.as_millis() as u64))
    }
}
