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

    /// Whether rdistcp has a back end for the scheme.
    fn has_scheme(&self, scheme: &str) -> bool;

    /// Whether Hadoop's connector for the scheme can do more than our back end, as for GCS and Azure.
    fn has_connector(&self, _scheme: &str) -> bool {
        false
    }

    /// Tries our back end on a store that has a connector. An error says why the job should go to Apache DistCp.
    async fn probe_store(&self, _conf: &Configuration, _uri: &Uri, _wants_permissions: bool) -> Result<(), String> {
        Ok(())
    }

    /// For scratch files, and for the directories of jobs that use no cluster.
    fn temp_dir(&self) -> PathBuf;

    /// A directory that outlasts a reboot, for the history of the jobs that have run on this host.
    fn state_dir(&self) -> Option<PathBuf>;

    /// The owner of the local files that this process makes.
    fn account(&self) -> String;

    fn host_name(&self) -> String;

    /// This process's name as the holder of a job. It is valid in a file name, and does not start with `job_`.
    fn process(&self) -> String;

    /// Whether a process or a YARN job has ended. `None` if only the job's heartbeat can tell.
    async fn has_ended(&self, conf: &Configuration, holder: &str) -> Option<bool>;

    /// A warning for a mirror in this process, if its tokens will expire.
    fn mirror_expiry_warning(&self, _conf: &Configuration) -> Result<Option<String>, JobError> {
        Ok(None)
    }

    /// Gets an application id. Nothing runs until the application is submitted.
    async fn new_application<'a>(
        &'a self,
        conf: &'a Configuration,
        stores: &'a Arc<dyn Stores>,
    ) -> Result<Box<dyn Application + 'a>, JobError>;
}

pub struct Submission<'a> {
    pub spec: &'a JobSpec,
    /// The job's directory, for [`engine::job::run_master`].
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

    /// Fetches tokens and stages the executable. It runs while the job's directory is being written.
    async fn prepare(&mut self, submission: &Submission<'_>, console: &Console<'_>) -> Result<(), JobError>;

    /// Returns once the cluster has accepted the application.
    async fn submit(&mut self, console: &Console<'_>, interrupt: &CancellationToken) -> Result<(), JobError>;

    /// Returns once no master of the application runs. An interrupt cancels the job.
    async fn follow(&self, view: &mut JobView<'_>, interrupt: &CancellationToken) -> Result<Ended, JobError>;
}
