//! What a job has created for its own use, and has not removed.

use std::collections::BTreeSet;
use std::fmt;

use crate::memory::is_within;
use crate::paths::{JOB_FILES, STAGING, is_hidden, is_lock};
use crate::world::State;

/// Where a job that uses no cluster has its directory.
pub const HOST_JOBS: &str = "/rdistcp-jobs-";

pub struct Leftover<'a> {
    /// A key, or the id of an upload.
    name: &'a str,
    pub kind: LeftoverKind,
    /// The command whose process has created it.
    pub invocation: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LeftoverKind {
    Upload,
    InJobDirectory,
    Lock,
    /// The temporary file of a report, log or manifest. The next write of that file removes it, but not `--discard`.
    UnfinishedExport,
    Temporary,
}

impl LeftoverKind {
    fn of(name: &str) -> Self {
        match name {
            _ if !name.starts_with('/') => Self::Upload,
            _ if job_id_in(name).is_some() => Self::InJobDirectory,
            _ if is_lock(name) => Self::Lock,
            _ if name.contains("/.rdistcp.") => Self::UnfinishedExport,
            _ => Self::Temporary,
        }
    }
}

impl fmt::Display for Leftover<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            LeftoverKind::Upload => "the open",
            LeftoverKind::InJobDirectory => "the job's own",
            LeftoverKind::Lock => "the lock",
            LeftoverKind::UnfinishedExport => "the unfinished export",
            LeftoverKind::Temporary => "the temporary",
        };
        write!(f, "{what} {} is left behind", self.name)
    }
}

impl State {
    /// The hidden names, uploads and files in staging that a job has created and that are still there.
    pub fn leftovers(&self, job: usize) -> impl Iterator<Item = Leftover<'_>> {
        // The directory of a dry run, or one without a description, is no job to discard. It goes after seven days.
        let is_lost_check =
            self.jobs[job].is_read_only() && self.invocations.iter().any(|own| own.job == job && own.has_met_fault);
        let is_described = move |id| {
            !is_lost_check && self.creators.keys().any(|key| key.ends_with("/job.json") && job_id_in(key) == Some(id))
        };
        self.creators.iter().filter_map(move |(name, process)| {
            let invocation = self.processes[*process].invocation;
            let is_leftover = self.invocations[invocation].job == job
                && !is_meant_to_stay(name)
                && job_id_in(name).is_none_or(is_described);
            is_leftover.then(|| Leftover { name, kind: LeftoverKind::of(name), invocation })
        })
    }

    /// The ids of the job's directories in staging. It has several if runs of it have worked side by side.
    pub fn staged_ids(&self, job: usize) -> BTreeSet<String> {
        self.leftovers(job).filter_map(|it| job_id_in(it.name)).map(|number| format!("job_{number}")).collect()
    }
}

/// Reports, logs, the history, and the directories above a job's own.
fn is_meant_to_stay(name: &str) -> bool {
    is_within(name, JOB_FILES) && !is_hidden(name)
        || (is_within(name, STAGING) || name.contains(HOST_JOBS)) && job_id_in(name).is_none()
}

/// A job's directory is named `_rdistcp_<number>.<tag>`.
pub fn job_id_in(key: &str) -> Option<&str> {
    key.split_once("/_rdistcp_")?.1.split(['.', '/']).next()
}
