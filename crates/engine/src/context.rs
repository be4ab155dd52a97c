//! The parts of a job that all its phases read.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use store::Stores;

use crate::model::{Attempt, JobError, JobSpec};
use crate::target::{Target, stores_of_target};

pub struct JobContext {
    pub spec: Arc<JobSpec>,
    pub stores: Arc<dyn Stores>,
    /// For all that is read of the target.
    pub target_stores: Arc<dyn Stores>,
    /// `None` in a dry run or a check.
    pub target: Option<Target>,
    pub attempt: Attempt,
    pub scratch: PathBuf,
}

impl JobContext {
    pub fn new(spec: JobSpec, stores: Arc<dyn Stores>, attempt: Attempt, scratch: PathBuf) -> Result<Self, JobError> {
        let target_stores = stores_of_target(&stores, &spec.copy.work_path)?;
        let target = Target::for_job(&target_stores, &spec.copy, &attempt);
        Ok(JobContext { spec: Arc::new(spec), stores, target_stores, target, attempt, scratch })
    }

    /// To the first source or to the target, whichever is further.
    pub fn round_trip(&self) -> Duration {
        let uris = self.spec.roots.first().map(|root| &root.source).into_iter().chain([&self.spec.target]);
        uris.filter_map(|uri| self.stores.locate(uri).ok()?.store.round_trip()).max().unwrap_or_default()
    }
}
