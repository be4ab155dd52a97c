//! The names of temporary files. Each says which job, attempt and worker made it, so that it can be swept.

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::work::WorkerId;

/// One master's run of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub job_id: String,
    /// From 1.
    pub number: u32,
}

impl Attempt {
    /// Starts every temporary name of the job, whatever the attempt.
    pub(crate) fn job_prefix(job_id: &str) -> String {
        format!(".distcp.tmp.{job_id}_")
    }

    pub(crate) fn worker_prefix(&self, worker: WorkerId) -> String {
        self.name(&worker.to_string(), "")
    }

    /// A finished range of a large file, which outlives the worker that copied it.
    pub(crate) fn part_name(&self, file_tag: &str, index: usize) -> String {
        self.name("part", &format!("{file_tag}.{index}"))
    }

    /// Where an entry is built while one of the other kind has its name. Every worker derives the same.
    pub(crate) fn stand_in_name(&self, name: &str) -> String {
        self.name("new", &hex::encode(Md5::digest(name)))
    }

    fn name(&self, owner: &str, rest: &str) -> String {
        format!("{}{}_{owner}.{rest}", Self::job_prefix(&self.job_id), self.number)
    }
}

pub fn random_tag() -> u32 {
    getrandom::u32().expect("the system has a random number generator") >> 1
}
