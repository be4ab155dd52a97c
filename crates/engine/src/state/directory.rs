//! A job's directory: all that another process needs to go on with the job, or to clean up after it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::{Attribute, Error, Kind, Location, NewFile, Redundancy, Status, Uri};

use crate::listing::client_files;
use crate::model::files::{download, upload};
use crate::model::names::{JOB_DIRECTORY_PREFIX, digest};
use crate::model::{Footprint, JobError, JobSpec, Mode, Timetable};

const VERSION: u32 = 1;
pub const SOURCE_LIST: &str = "sources.txt";
const DESCRIPTION: &str = "job.json";
const PRIVATE: u16 = 0o700;
/// Ends the name of a job that may leave partial files, which jobs on other targets may meet.
const IN_PLACE_MARK: &str = ".in-place";
const MAX_DOCUMENT_BYTES: u64 = 1 << 30;

/// `job.json`. It holds no secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    version: u32,
    /// The ids of its runs. The first is the job's own.
    pub runs: Vec<String>,
    pub target: Uri,
    pub target_existed: bool,
    pub is_target_the_copy: bool,
    /// `None` for a dry run or a check.
    pub footprint: Option<Footprint>,
    pub command: Command,
    /// The [`JobSpec`] for the last run's master, which is the same build as the client that wrote it.
    spec: serde_json::Value,
}

/// What the user asked for, in a form that means the same later and on another host.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Command {
    /// Equal for commands that go on with each other's work.
    pub identity: String,
    /// The arguments after the generic options, without any that holds a secret.
    pub args: Vec<String>,
    pub had_secrets: bool,
    /// Keys and values that override `args` and the configuration.
    pub settings: Vec<(String, String)>,
    pub exclusions: Vec<String>,
    pub bandwidth: Timetable,
    pub working_dir: Option<Uri>,
    /// A path in each of the job's buckets, and the server that it was on.
    #[serde(default)]
    pub endpoints: Vec<(Uri, String)>,
}

impl Command {
    /// Whether `--max-delete` is a share, so that the job counts the target's files before it copies.
    pub(crate) fn counts_target(&self) -> bool {
        self.settings.iter().any(|(key, value)| key == "rdistcp.max.delete" && value.ends_with('%'))
    }
}

impl Description {
    pub fn new(runs: Vec<String>, spec: &JobSpec, command: Command) -> Result<Self, JobError> {
        Ok(Description {
            version: VERSION,
            runs,
            target: spec.target.clone(),
            target_existed: spec.target_existed,
            is_target_the_copy: spec.is_target_the_copy(),
            footprint: (spec.copy.mode == Mode::Copy).then(|| spec.footprint()),
            command,
            spec: serde_json::to_value(spec).map_err(JobError::failed)?,
        })
    }

    pub fn last_run(&self) -> &str {
        self.runs.last().map_or("", String::as_str)
    }

    pub(crate) fn spec(&self) -> Result<JobSpec, JobError> {
        JobSpec::deserialize(&self.spec).map_err(|error| JobError::failed(format!("cannot read the job: {error}")))
    }
}

/// The directory that holds one user's jobs.
#[derive(Clone)]
pub struct JobArea {
    pub root: Location,
    /// Who must own it.
    pub user: String,
}

impl JobArea {
    /// What lies here decides what the user's jobs delete, so nobody else may be able to put it there.
    pub async fn secure(&self) -> store::Result<()> {
        let Some(status) = self.root.stat().await? else {
            // The user's own directory is private too, unless it is the one that all users share.
            let parent = self.root.parent();
            if parent.uri.name() == self.user { parent.parent() } else { parent }.make_directories(None).await?;
            return self.root.make_directories(Some(PRIVATE)).await;
        };
        if status.owner != self.user {
            return Err(Error::refused(format!("{} belongs to {}, not to {}", self.root, status.owner, self.user)));
        }
        if status.mode & 0o777 != PRIVATE {
            self.root.set(Attribute::Mode(PRIVATE)).await?;
        }
        Ok(())
    }

    /// The user's jobs. The time in each status is that of the job's last change of owner.
    pub async fn jobs(&self) -> store::Result<Vec<(JobDirectory, Status)>> {
        let found = self.root.children(JOB_DIRECTORY_PREFIX).await?;
        Ok(found
            .into_iter()
            .filter(|(_, status)| status.owner == self.user)
            .map(|(name, status)| (JobDirectory(self.root.join(&name)), status))
            .collect())
    }

    /// The name tells the target, so that a job need not open the directories of all others.
    pub async fn create(&self, job_id: &str, target: &Uri, writes_in_place: bool) -> store::Result<JobDirectory> {
        let (stem, mark) = (job_id.trim_start_matches("job_"), if writes_in_place { IN_PLACE_MARK } else { "" });
        let name = format!("{JOB_DIRECTORY_PREFIX}{stem}.{}{mark}", target_tag(target));
        let directory = self.root.join(&name);
        directory.make_directory(Some(PRIVATE)).await.map(|()| JobDirectory(directory))
    }
}

/// A digest of the path alone, since a file system may have several names.
fn target_tag(target: &Uri) -> String {
    digest([target.path.as_str()])[..16].into()
}

#[derive(Clone)]
pub struct JobDirectory(pub Location);

impl JobDirectory {
    fn name_parts(&self) -> (&str, Option<&str>) {
        let name = self.0.uri.name().trim_start_matches(JOB_DIRECTORY_PREFIX);
        name.split_once('.').map_or((name, None), |(stem, tag)| (stem, Some(tag)))
    }

    pub fn job_id(&self) -> String {
        format!("job_{}", self.name_parts().0)
    }

    /// Whether it is from the release whose directories had no version.
    pub fn is_legacy(&self) -> bool {
        self.name_parts().1.is_none()
    }

    pub fn may_have_target(&self, target: &Uri) -> bool {
        self.name_parts().1.is_none_or(|tag| tag == target_tag(target) || tag.ends_with(IN_PLACE_MARK))
    }

    /// `None` if the job has not got that far.
    pub async fn description(&self) -> Result<Option<Description>, JobError> {
        let Some(document) = self.read::<serde_json::Value>(DESCRIPTION).await? else { return Ok(None) };
        match document["version"].as_u64() {
            Some(version) if version > VERSION.into() => Err(JobError::invalid(format!(
                "the format of {}, version {version}, is that of a later release",
                self.0
            ))),
            _ => {
                serde_json::from_value(document).map(Some).map_err(|error| unreadable(&self.0.join(DESCRIPTION), error))
            }
        }
    }

    pub async fn describe(&self, description: &Description, scratch: &Path) -> Result<(), JobError> {
        if scratch.join(SOURCE_LIST).exists() {
            self.save_file(SOURCE_LIST, scratch).await?;
        }
        write_document(&self.0.join(DESCRIPTION), description, scratch).await
    }

    /// The copy of the file of `-f`, as the last run has read it.
    pub fn source_list(&self) -> Location {
        self.0.join(SOURCE_LIST)
    }

    /// Saves the files of the client that a master needs.
    pub async fn save_client_files(&self, spec: &JobSpec, scratch: &Path) -> Result<(), JobError> {
        for name in client_files(spec) {
            self.save_file(name, scratch).await?;
        }
        Ok(())
    }

    async fn save_file(&self, name: &str, scratch: &Path) -> Result<(), JobError> {
        let file = File::open(scratch.join(name))?;
        Ok(upload(&file, 0..file.metadata()?.len(), &self.0.join(name), plain_file()).await?)
    }

    pub(crate) async fn fetch_client_files(&self, spec: &JobSpec, scratch: &Path) -> Result<(), JobError> {
        for name in client_files(spec) {
            download(&self.0.join(name), 0, &mut File::create(scratch.join(name))?).await?;
        }
        Ok(())
    }

    pub async fn remove(&self) -> store::Result<()> {
        self.0.delete(Kind::Directory).await
    }

    pub(super) async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, JobError> {
        read_document(&self.0.join(name)).await
    }
}

pub(super) async fn write_document(file: &Location, document: &impl Serialize, scratch: &Path) -> Result<(), JobError> {
    let (content, path) = (serde_json::to_vec(document).map_err(JobError::failed)?, scratch.join(file.uri.name()));
    File::create(&path)?.write_all(&content)?;
    Ok(upload(&File::open(&path)?, 0..content.len() as u64, file, plain_file()).await?)
}

pub(super) async fn read_document<T: DeserializeOwned>(file: &Location) -> Result<Option<T>, JobError> {
    match file.read_all(MAX_DOCUMENT_BYTES).await {
        Err(error) if error.is_missing() => Ok(None),
        content => serde_json::from_slice(&content?).map(Some).map_err(|error| unreadable(file, error)),
    }
}

fn unreadable(file: &Location, error: serde_json::Error) -> JobError {
    JobError::failed(format!("cannot read {file}: {error}"))
}

/// Three replicas, whatever `dfs.replication` says: a single one would lie on the master's host, and be lost with it.
pub(super) fn plain_file() -> NewFile {
    NewFile { replication: Some(3), redundancy: Redundancy::Replicated, mode: Some(0o600), ..NewFile::default() }
}
