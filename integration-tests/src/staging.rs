//! The directories that the superuser's jobs have in the cluster's default staging area.

use crate::cluster::Hdfs;
use crate::process;

/// The path of a job's directory on cluster A. `id` names the job or its application.
pub fn job_directory(id: &str) -> Option<String> {
    let parent = format!("/tmp/hadoop-yarn/staging/{}/.staging", process::user_name());
    let entry = Hdfs::A.list(&parent).ok()?.into_iter().find(|entry| is_job_directory(&entry.name, id))?;
    Some(format!("{parent}/{}", entry.name))
}

/// Such a directory is named `_rdistcp_` and the id, which a dot and a digest may follow.
pub fn is_job_directory(name: &str, id: &str) -> bool {
    let stem = id.split_once('_').map_or(id, |(_, stem)| stem);
    name.strip_prefix("_rdistcp_").is_some_and(|rest| rest.split('.').next() == Some(stem))
}
