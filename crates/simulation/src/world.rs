//! All that exists while a case is played, and the record of what happens.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::case::{Case, Command, Edit, Role, START_TIME, Tuning};
use crate::faults::Injector;
use crate::live::LiveModel;
use crate::memory::Disk;
use crate::model::{Attempt, Beginning, Checked, Job};
use crate::paths::Area;
use crate::process::ProcessHandle;
use crate::servers::Servers;

/// How much of a case is written down.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Detail {
    Nothing,
    /// Commands, faults, edits and exits.
    Story,
    /// Also every call, and the console.
    Calls,
}

pub struct World {
    pub case: Case,
    pub disks: Vec<Arc<Mutex<Disk>>>,
    state: Mutex<State>,
}

/// One command that was typed, with the masters and workers that it leads to.
pub struct Invocation {
    pub job: usize,
    pub attempt: Attempt,
    pub is_of_second_job: bool,
    pub console: String,
    /// Whether a fault fired while any of its processes lived.
    pub has_met_fault: bool,
    /// The masters and workers that were killed or cut off. `None` once any other fault has fired.
    pub losses: Option<Vec<Role>>,
    /// Whether a call failed or stalled that looks for leftovers or removes them.
    pub has_hindered_cleanup: bool,
    /// It has sent the delete of its job's directory, which may land after its death.
    pub removes_job_directory: bool,
}

impl Invocation {
    /// The cluster replaces all masters but the last, and the master a few workers.
    pub fn has_only_recoverable_losses(&self, tuning: &Tuning) -> bool {
        let count = |losses: &[Role], role| losses.iter().filter(|lost| **lost == role).count();
        self.losses.as_ref().is_some_and(|losses| {
            count(losses, Role::Master) < tuning.master_attempts as usize && count(losses, Role::Worker) <= 2
        })
    }

    /// The first error on its console, or an empty text.
    pub fn error(&self) -> &str {
        self.console.lines().find_map(|line| line.strip_prefix("ERROR ")).unwrap_or_default()
    }
}

pub struct State {
    pub servers: Servers,
    pub injector: Injector,
    pub jobs: Vec<Job>,
    /// The model of a live case, which judges in place of `jobs`.
    pub live: Option<LiveModel>,
    pub invocations: Vec<Invocation>,
    pub processes: Vec<ProcessHandle>,
    pub running_applications: usize,
    /// The process that has created each hidden name, upload and entry in staging.
    pub creators: BTreeMap<String, usize>,
    /// For each source whose last call was a `Stat`: the process that made it, and whether an edit has followed.
    pub last_stats: BTreeMap<String, (usize, bool)>,
    pub broken_promise: Option<String>,
    pub has_broken_promise: CancellationToken,
    pub second_job_is_due: CancellationToken,
    /// When the last call was made by a command that has met a fault.
    pub last_troubled_call: Option<Instant>,
    pub detail: Detail,
    pub log: String,
    trace: DefaultHasher,
    first_copied_id: u64,
    started: Instant,
}

impl World {
    pub fn new(case: Case, detail: Detail) -> Arc<World> {
        let servers = Servers::new(&case);
        let (disks, first_copied_id) = (servers.disks.clone(), servers.disk(Area::Target).new_id());
        let state = State {
            live: case.live.map(|_| LiveModel::new(&case, servers.tree(Area::Source))),
            servers,
            injector: Injector::new(&case),
            jobs: Vec::new(),
            invocations: Vec::new(),
            processes: Vec::new(),
            running_applications: 0,
            creators: BTreeMap::new(),
            last_stats: BTreeMap::new(),
            broken_promise: None,
            has_broken_promise: CancellationToken::new(),
            second_job_is_due: CancellationToken::new(),
            last_troubled_call: None,
            detail,
            log: String::new(),
            trace: DefaultHasher::new(),
            first_copied_id,
            started: Instant::now(),
        };
        Arc::new(World { case, disks, state: Mutex::new(state) })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub fn note(&mut self, detail: Detail, text: fmt::Arguments<'_>) {
        if self.detail >= detail && self.broken_promise.is_none() {
            writeln!(self.log, "{:9.3}  {text}", self.started.elapsed().as_secs_f64())
                .expect("a string takes any text");
        }
    }

    pub fn add_to_trace(&mut self, event: impl Hash) {
        (self.started.elapsed(), event).hash(&mut self.trace);
    }

    /// The time on the clock of the product's processes, in epoch milliseconds.
    pub fn now(&self) -> i64 {
        START_TIME + self.started.elapsed().as_millis() as i64
    }

    pub fn trace(&self) -> u64 {
        self.trace.finish()
    }

    /// The first broken promise ends the case.
    pub fn require(&mut self, checked: Checked) {
        if let Err(broken) = checked {
            self.note(Detail::Story, format_args!("BROKEN: {broken}"));
            self.broken_promise.get_or_insert(broken);
            self.has_broken_promise.cancel();
        }
    }

    pub fn begin_job(&mut self, command: &Command, earlier: Option<usize>) -> usize {
        let side = |area| {
            let disk = self.servers.disk(area);
            let snapshot = self.servers.snapshot.as_ref().filter(|_| area == Area::Source);
            (disk.shape, snapshot.unwrap_or(&disk.tree).clone())
        };
        let beginning =
            Beginning { source: side(Area::Source), target: side(Area::Target), first_copied_id: self.first_copied_id };
        self.jobs.push(Job::new(command, beginning, earlier.map(|job| &self.jobs[job])));
        self.jobs.len() - 1
    }

    pub fn begin_invocation(&mut self, job: usize, is_of_second_job: bool) -> usize {
        let obstacles: BTreeSet<_> = self.servers.unreadable.union(&self.servers.held_open).cloned().collect();
        let attempt = self.jobs[job].begin_attempt(obstacles);
        let (console, has_met_fault, has_hindered_cleanup, removes_job_directory) = Default::default();
        self.invocations.push(Invocation {
            job,
            attempt,
            is_of_second_job,
            console,
            has_met_fault,
            losses: Some(Vec::new()),
            has_hindered_cleanup,
            removes_job_directory,
        });
        self.invocations.len() - 1
    }

    /// Whether no process lives, and nothing has gone wrong for a while.
    pub fn is_quiet_for(&self, time: Duration) -> bool {
        self.running_applications == 0
            && !self.processes.iter().any(ProcessHandle::is_alive)
            && self.last_troubled_call.is_none_or(|last| last.elapsed() >= time)
    }

    pub fn has_hindered_cleanup(&self, job: usize) -> bool {
        self.invocations.iter().any(|invocation| invocation.job == job && invocation.has_hindered_cleanup)
    }

    pub fn edit(&mut self, edit: &Edit) {
        let (differences, now) = (self.servers.edit(edit), self.now());
        if let Some(live) = &mut self.live {
            let position = self.jobs[0].command.state_directory().map(|directory| format!("{directory}/mirror.json"));
            let has_position = position.is_some_and(|path| self.servers.disk(Area::of(&path)).tree.exists(&path));
            if let (Edit::Table(path, _), false) = (edit, differences.is_empty()) {
                live.tables.note_step(path, &self.servers.disk(Area::Source).tree, now);
            }
            return live.note_edit(edit, &differences, now, has_position);
        }
        for difference in &differences {
            self.last_stats.entry(difference.key.clone()).and_modify(|(_, is_edited)| *is_edited = true);
        }
        self.jobs.iter_mut().for_each(|job| job.note_edit(&differences));
    }
}
