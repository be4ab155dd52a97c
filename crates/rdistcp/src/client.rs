//! One copy command: plans the job, and runs it here or on YARN.

use std::path::PathBuf;
use std::sync::Arc;

use engine::{JobError, JobSpec, Sources};
use hadoop_conf::Configuration;
use store::{Stores, Uri};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::command_line::CopyCommand;
use crate::console::Console;
use crate::java::{self, CustomListing};
use crate::{Invocation, backends, local, yarn};

/// What every step of a command needs.
pub struct Client<'a> {
    pub command: CopyCommand,
    pub conf: Configuration,
    pub user: String,
    pub credentials: Vec<u8>,
    pub working_dir: Uri,
    pub stores: Arc<dyn Stores>,
    pub console: &'a Console<'a>,
    pub interrupt: &'a CancellationToken,
}

pub struct Planned {
    pub spec: JobSpec,
    /// A listing that the user's Java class has built, and the directory that keeps it.
    pub listing: Option<(PathBuf, TempDir)>,
}

enum Plan {
    Ours(Box<Planned>),
    /// Only Java knows this scheme.
    Foreign(String),
}

/// Returns 0, unless Apache DistCp took the job and says otherwise.
pub async fn copy(
    command: CopyCommand,
    invocation: Invocation,
    console: &Console<'_>,
    interrupt: &CancellationToken,
) -> Result<i32, JobError> {
    let Invocation { mut conf, user, credentials, .. } = invocation;
    command.settings.iter().for_each(|(key, value)| conf.set(key, value));
    command.warnings.iter().for_each(|warning| console.warn(warning));
    backends::inline_local_files(&mut conf).map_err(JobError::invalid)?;
    let working_dir = backends::working_dir(&conf, &user).map_err(JobError::invalid)?;
    let stores = backends::open_stores(&conf, &user, "client");
    let client = Client { command, conf, user, credentials, working_dir, stores, console, interrupt };
    let runs_here = client.runs_here()?;
    let planned = match client.unless_interrupted(client.plan()).await? {
        Plan::Ours(planned) => *planned,
        Plan::Foreign(scheme) => return java::hand_over(&client, &scheme),
    };
    console.planned(&planned.spec);
    if runs_here { local::run(&client, planned).await } else { yarn::run(&client, planned).await }.map(|()| 0)
}

impl Client<'_> {
    fn runs_here(&self) -> Result<bool, JobError> {
        const KEY: &str = "mapreduce.framework.name";
        match self.conf.get(KEY).unwrap_or("local") {
            _ if self.conf.flag("rdistcp.local", false)? => Ok(true),
            "local" => Ok(true),
            "yarn" | "yarn-tez" => Ok(false),
            other => Err(hadoop_conf::Error::bad_value(KEY, other, "yarn or local").into()),
        }
    }

    /// For steps that are safe to drop halfway.
    pub async fn unless_interrupted<T>(&self, step: impl Future<Output = Result<T, JobError>>) -> Result<T, JobError> {
        self.interrupt.run_until_cancelled(step).await.unwrap_or_else(|| Err(JobError::failed("interrupted")))
    }

    pub fn scratch_dir(&self) -> Result<TempDir, JobError> {
        Ok(tempfile::Builder::new().prefix("rdistcp-").tempdir()?)
    }

    async fn plan(&self) -> Result<Plan, JobError> {
        let request = &self.command.request;
        let source_texts = match &request.sources {
            Sources::Paths(paths) => paths.as_slice(),
            Sources::ListFile(list) => std::slice::from_ref(list),
        };
        let texts = source_texts.iter().chain([&request.target]).chain(&request.log_dir).chain(&request.track_dir);
        let named: Vec<Uri> = texts.filter_map(|text| Uri::resolve(text, &self.working_dir).ok()).collect();
        if let Some(scheme) = java::foreign_scheme(self, &named) {
            return Ok(Plan::Foreign(scheme));
        }
        let sources = engine::read_source_list(&request.sources, &*self.stores, &self.working_dir).await?;
        if let Some(scheme) = java::foreign_scheme(self, &sources) {
            return Ok(Plan::Foreign(scheme));
        }
        let custom = CustomListing::wanted(self)?;
        // A listing class decides for itself what its sources mean.
        let sources = if custom.as_ref().is_some_and(|custom| custom.is_listing_class) { &[] } else { &sources[..] };
        let mut spec = engine::plan(request, sources, &self.conf, &*self.stores, &self.working_dir).await?;
        let listing = match custom {
            Some(custom) => Some(custom.build(self, &mut spec).await?),
            None => None,
        };
        Ok(Plan::Ours(Planned { spec, listing }.into()))
    }
}
