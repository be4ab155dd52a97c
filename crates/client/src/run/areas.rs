//! Where jobs keep their directories: in the cluster's staging, so that any host finds them, or else on this host.

use engine::JobError;
use engine::model::files::local_uri;
use engine::plan::SourceList;
use engine::state::{Description, JobArea, JobDirectory};
use store::{ErrorKind, Status, Uri};

use super::client::Client;
use crate::context::Session;

const STAGING_KEY: &str = "yarn.app.mapreduce.am.staging-dir";

pub struct Areas {
    /// Where a new job goes.
    pub own: JobArea,
    pub is_local: bool,
    /// Every job that this user has in either place.
    pub jobs: Vec<FoundJob>,
}

pub struct FoundJob {
    pub directory: JobDirectory,
    pub status: Status,
    /// Whether it lies in [`Areas::own`].
    pub is_in_own_area: bool,
}

/// The cluster's staging directory, which holds one directory for each user.
pub fn staging_root(session: &Session) -> Result<Uri, JobError> {
    let root = session.conf.get(STAGING_KEY).unwrap_or("/tmp/hadoop-yarn/staging");
    Ok(Uri::resolve(root, &session.working_dir)?)
}

fn cluster_area(session: &Session) -> Result<JobArea, JobError> {
    let root = session.stores.locate(&staging_root(session)?.join(&session.user).join(".staging"))?;
    Ok(JobArea { root, user: session.user.clone() })
}

pub fn local_area(session: &Session) -> Result<JobArea, JobError> {
    let user = session.platform.account();
    let root = local_uri(&session.platform.temp_dir().join(format!("rdistcp-jobs-{user}")))?;
    Ok(JobArea { root: session.stores.locate(&root)?, user })
}

/// `None` if the default file system is not one that hosts share, or cannot rename.
fn shared_area(session: &Session) -> Option<JobArea> {
    cluster_area(session).ok().filter(|area| area.root.real().scheme != "file" && !area.root.is_object())
}

pub fn cannot_stage(error: store::Error, area: &JobArea) -> JobError {
    let setting = if area.root.uri.name() == ".staging" { STAGING_KEY } else { "TMPDIR" };
    error.during(format_args!("cannot stage the job in {} ({setting})", area.root)).into()
}

fn is_denied(error: &store::Error) -> bool {
    matches!(error.kind, ErrorKind::PermissionDenied | ErrorKind::Refused) || error.is_shut_out
}

impl Areas {
    pub async fn open(client: &Client<'_>, sources: &SourceList, runs_here: bool) -> Result<Self, JobError> {
        let target = client.resolve(&client.command.request.target)?;
        let uses_cluster = sources.uris().chain([target.clone()]).any(|uri| uri.scheme != "file");
        let cluster =
            if runs_here { shared_area(client).filter(|_| uses_cluster) } else { Some(cluster_area(client)?) };
        let local = local_area(client)?;
        let in_local = local.jobs().await.map_err(|error| cannot_stage(error, &local))?;
        let tagged = |jobs: Vec<(JobDirectory, Status)>, is_in_own_area| {
            jobs.into_iter().map(move |(directory, status)| FoundJob { directory, status, is_in_own_area })
        };
        if let Some(cluster) = cluster {
            let opened = async {
                if !client.changes_nothing() || !runs_here {
                    cluster.secure().await?;
                }
                cluster.jobs().await
            };
            match opened.await {
                Ok(jobs) => {
                    let jobs = tagged(jobs, true).chain(tagged(in_local, false)).collect();
                    return Ok(Areas { own: cluster, is_local: false, jobs });
                }
                // A user who may not stage there has no earlier job there either.
                Err(error) if runs_here && is_denied(&error) => {}
                Err(error) if runs_here && !client.depends_on_earlier_runs() => {
                    client.console.warn(&format!("This job can be resumed only on this host: {error}"));
                }
                // The target is unreachable too, and scripts expect Apache's exit code for that.
                Err(error) if error.kind == ErrorKind::Unreachable && target.is_on_same_store(&cluster.root.uri) => {
                    return Err(JobError::invalid(cannot_stage(error, &cluster)));
                }
                Err(error) => return Err(cannot_stage(error, &cluster)),
            }
        }
        Ok(Areas { own: local, is_local: true, jobs: tagged(in_local, true).collect() })
    }
}

/// Finds an unfinished job by the id of any of its runs.
pub async fn find_job(session: &Session<'_>, job_id: &str) -> Result<(JobDirectory, Description), JobError> {
    let areas = Vec::from_iter([local_area(session)?].into_iter().chain(shared_area(session)));
    let mut jobs = Vec::new();
    for area in &areas {
        match area.jobs().await {
            Err(error) if is_denied(&error) => {}
            found => jobs.extend(
                found?.into_iter().map(|(job, _)| job).filter(|job| !job.is_legacy() || job.job_id() == job_id),
            ),
        }
        if let Some(job) = jobs.iter().find(|job| job.job_id() == job_id) {
            if job.is_legacy() {
                return Err(JobError::invalid(format!(
                    "{job_id} is from an earlier release; run its command again instead"
                )));
            }
            if let Some(description) = job.description().await?.filter(|it| it.footprint.is_some()) {
                return Ok((job.clone(), description));
            }
        }
    }
    for job in jobs {
        if let Ok(Some(description)) = job.description().await
            && description.footprint.is_some()
            && description.runs.iter().any(|run| run == job_id)
        {
            return Ok((job, description));
        }
    }
    let places = Vec::from_iter(areas.iter().map(|area| area.root.to_string())).join(" or ");
    Err(JobError::invalid(format!(
        "there is no unfinished job {job_id} in {places}; one that has succeeded, was discarded or is over seven days old is gone"
    )))
}
