//! What the client needs from the machine and the cluster that it runs on.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use engine::JobError;
use engine::model::JobSpec;
use hadoop_conf::Configuration;
use job_status::About;
use store::{Stores, Uri};
use tokio_util::sync::CancellationToken;

use crate::console::{Console, JobView};

#[async_trait(?Send)]
pub trait Platform {
    /// Also adds to `conf` what containers could not read from this host.
    fn open_stores(&self, conf: &mut Configuration) -> Result<Arc<dyn Stores>, JobError>;

    /// Whether a scheme is ours to copy.
    fn has_scheme(&self, scheme: &str) -> bool;

    /// Whether a scheme is ours, and yet a job on it goes to Apache DistCp if it needs what only the connector has.
    fn has_connector(&self, _scheme: &str) -> bool {
        false
    }

    /// For such a scheme. The error says why the job is not ours.
    async fn first_contact(&self, _conf: &Configuration, _uri: &Uri, _wants_permissions: bool) -> Result<(), String> {
        Ok(())
    }

    /// For scratch files, and for the directories of jobs that use no cluster.
    fn temp_dir(&self) -> PathBuf;

    /// For what outlasts a reboot: the records of jobs that have run on this host.
    fn state_dir(&self) -> Option<PathBuf>;

    /// The owner of the local files that this process makes.
    fn account(&self) -> String;

    fn host_name(&self) -> String;

    /// Stands for this process as the holder of a job. It is a file name, and does not start with `job_`.
    fn process(&self) -> String;

    /// Whether a process or a YARN job has ended. `None` leaves it to its heartbeat.
    async fn has_ended(&self, conf: &Configuration, holder: &str) -> Option<bool>;

    /// When a mirror that runs in this process will have to stop, if its login has an end.
    fn end_of_mirror(&self, _conf: &Configuration) -> Result<Option<String>, JobError> {
        Ok(None)
    }

    /// Nothing runs until it is submitted.
    async fn new_application<'a>(
        &'a self,
        conf: &'a Configuration,
        stores: &'a Arc<dyn Stores>,
    ) -> Result<Box<dyn Application + 'a>, JobError>;
}

pub struct Submission<'a> {
    pub spec: &'a JobSpec,
    /// The job's own, for [`engine::job::run_master`].
    pub directory: &'a Uri,
    /// The user's directory in staging, which holds `.staging`.
    pub user_directory: &'a Uri,
    pub is_detached: bool,
    /// The client follows the detached job, for as long as its process lives.
    pub may_be_followed: bool,
    pub about: &'a About,
}

/// What the cluster says of an application that has ended.
pub struct Ended {
    pub has_succeeded: bool,
    pub is_killed: bool,
    pub diagnostics: String,
}

#[async_trait(?Send)]
pub trait Application {
    /// `job_`, and the rest of the application's id.
    fn job_id(&self) -> String;

    /// What can be done while the job's directory is being written.
    async fn prepare(&mut self, submission: &Submission<'_>, console: &Console<'_>) -> Result<(), JobError>;

    /// Returns once the cluster has accepted it.
    async fn submit(&mut self, console: &Console<'_>, interrupt: &CancellationToken) -> Result<(), JobError>;

    /// Returns when no master of it runs any more. An interrupt cancels the job.
    async fn follow(&self, view: &mut JobView<'_>, interrupt: &CancellationToken) -> Result<Ended, JobError>;
}
