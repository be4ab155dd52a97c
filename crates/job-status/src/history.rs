//! The records of one user's jobs: a directory with each job's latest [`Snapshot`].

use std::time::Duration;

use engine::model::names::random_tag;
use engine::state::JobArea;
use engine::{JobError, clock};
use store::{Error, Kind, Location, NewFile, Redundancy, Result, Status};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::snapshot::{FORMAT_VERSION, Live, Snapshot};

const MAX_RECORDS: usize = 1000;
const EXTENSION: &str = ".json";
const MAX_BYTES: u64 = 16 << 20;
/// No job waits longer for its record.
const TIMEOUT: Duration = Duration::from_secs(10);
const UPDATE_INTERVAL: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));

#[derive(Clone)]
pub struct History {
    pub directory: Location,
    /// The account that must own the directory and each record.
    pub owner: String,
}

impl History {
    /// `user_directory` is the user's own in the cluster's staging.
    pub fn of_cluster(user_directory: &Location, user: &str) -> Self {
        History { directory: user_directory.join(".rdistcp/history"), owner: user.into() }
    }

    pub async fn save(&self, snapshot: &Snapshot) -> Result<()> {
        let content = serde_json::to_vec(snapshot).expect("a snapshot is plain data");
        let save = async {
            match self.put(&snapshot.about.job, &content).await {
                Err(error) if error.is_missing() => {
                    JobArea { root: self.directory.parent(), user: self.owner.clone() }.secure().await?;
                    self.directory.make_directory(Some(0o700)).await?;
                    self.put(&snapshot.about.job, &content).await
                }
                saved => saved,
            }
        };
        let saved = timeout(TIMEOUT, save).await.unwrap_or_else(|_| Err(Error::other("it does not answer")));
        self.directory.cannot("record the job in", saved)
    }

    async fn put(&self, job_id: &str, content: &[u8]) -> Result<()> {
        let temporary = self.directory.join(&format!(".{job_id}.{}.tmp", random_tag()));
        let shape = NewFile { mode: Some(0o600), redundancy: Redundancy::Replicated, ..NewFile::default() };
        store::write_all(&*temporary.store, temporary.path(), &shape, content.to_vec().into()).await?;
        temporary.rename(&self.file(job_id), true).await
    }

    fn file(&self, job_id: &str) -> Location {
        self.directory.join(&format!("{job_id}{EXTENSION}"))
    }

    /// Saves the job's record at growing intervals until `end`. A save that has begun is finished.
    pub async fn keep_up_with(&self, job: &Live, end: &CancellationToken) {
        let pause = || sleep((job.started.elapsed() / 20).clamp(UPDATE_INTERVAL.0, UPDATE_INTERVAL.1));
        loop {
            tokio::select! {
                biased;
                () = end.cancelled() => return,
                () = pause() => {}
            }
            if let Err(error) = self.save(&job.snapshot()).await {
                tracing::warn!("{error}");
            }
        }
    }

    /// Removes the oldest records, and what killed processes have left half written. What fails is left to the next
    /// job.
    pub async fn prune(&self) {
        let prune = async {
            let (records, others): (Vec<_>, Vec<_>) =
                self.entries().await?.into_iter().partition(|(name, _)| name.ends_with(EXTENSION));
            let is_abandoned = |(name, status): &&(String, Status)| {
                name.ends_with(".tmp") && clock::now() - status.modified > clock::HOUR_MS
            };
            for (name, _) in records.iter().skip(MAX_RECORDS).chain(others.iter().filter(is_abandoned)) {
                self.directory.join(name).delete(Kind::File).await?;
            }
            Ok::<_, Error>(())
        };
        timeout(TIMEOUT, prune).await.ok();
    }

    /// The newest first.
    async fn entries(&self) -> Result<Vec<(String, Status)>> {
        let mut entries = self.directory.children("").await?;
        entries.retain(|(name, status)| {
            name.trim_start_matches('.').starts_with("job_") && !status.is_directory && status.owner == self.owner
        });
        entries.sort_by_key(|(_, status)| -status.modified);
        Ok(entries)
    }

    pub async fn job_ids(&self) -> Result<Vec<String>> {
        Ok(self.entries().await?.iter().filter_map(|(name, _)| Some(name.strip_suffix(EXTENSION)?.into())).collect())
    }

    pub async fn read(&self, job_id: &str) -> Result<Option<Snapshot>, JobError> {
        let file = self.file(job_id);
        let content = match file.read_all(MAX_BYTES).await {
            // A running job may have replaced the file during the read.
            Err(error) if !error.is_missing() => file.read_all(MAX_BYTES).await,
            content => content,
        };
        let content = match content {
            Err(error) if error.is_missing() => return Ok(None),
            content => content?,
        };
        let unreadable = |error: serde_json::Error| JobError::failed(format!("cannot read {file}: {error}"));
        let document: serde_json::Value = serde_json::from_slice(&content).map_err(unreadable)?;
        match document["version"].as_u64() {
            Some(version) if version > FORMAT_VERSION.into() => {
                Err(JobError::failed(format!("the format of {file}, version {version}, is that of a later release")))
            }
            _ => serde_json::from_value(document).map(Some).map_err(unreadable),
        }
    }
}
