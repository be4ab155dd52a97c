//! A job that is stopped and then taken up again, in each of the places and ways that users have.

use crate::{Outcome, Running, Sandbox, Tool};

/// One replica spares the disk. The short lease lets a later job soon know that an earlier one is dead.
const GENERIC_OPTIONS: [&str; 4] =
    ["-Ddfs.replication=1", "-Ddfs.blocksize=1m", "-Dmapreduce.am.max-attempts=1", "-Drdistcp.worker.lease.ms=2000"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Local,
    /// With one attempt, so that a killed master is the last.
    Yarn,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rerun {
    /// `--resume` with the job's id, as a person would.
    ById,
    /// The whole command again, as a scheduler would.
    SameCommand,
}

impl Rerun {
    pub const BOTH: [Self; 2] = [Self::ById, Self::SameCommand];
}

/// A command line, with its generic options apart from the rest.
#[derive(Clone, Debug)]
pub struct Job {
    pub generic: Tool,
    pub args: Vec<String>,
}

impl Job {
    /// `args` is split at blanks.
    #[track_caller]
    pub fn new(sandbox: &Sandbox, place: Place, args: &str) -> Self {
        let local = (place == Place::Local).then_some("--local");
        let args = local.into_iter().chain(args.split_whitespace()).map(String::from).collect();
        Self { generic: Tool::standalone().within(sandbox).args(GENERIC_OPTIONS), args }
    }

    /// Adds generic options.
    pub fn with(self, options: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Self {
        Self { generic: self.generic.args(options), ..self }
    }

    pub fn user(self, name: &str) -> Self {
        Self { generic: self.generic.user(name), ..self }
    }

    #[track_caller]
    pub fn spawn(&self) -> Running {
        self.generic.spawn(&self.args)
    }

    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn rerun(&self, how: Rerun, earlier: &Outcome) -> Outcome {
        match how {
            Rerun::ById => self.generic.run(["--resume", &earlier.job_id()]),
            Rerun::SameCommand => self.run(),
        }
    }

    /// Runs the arguments that the earlier run has advised, as if they were pasted into a shell.
    #[track_caller]
    pub fn follow_advice(&self, earlier: &Outcome) -> Outcome {
        self.generic.run_typed(&earlier.advice())
    }
}
