//! A user's files on the cluster: the cached executable, and a directory for each running job.

use std::sync::Arc;

use engine::{JobError, JobSpec, Outcome, random_tag};
use hadoop_conf::Configuration;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use store::{Error, ErrorKind, NewFile, Redundancy, Result, Status, Store, Stores, Uri};
use yarn_client::proto::ApplicationId;

use crate::Executable;

const PRIVATE: u16 = 0o700;
const JOB_PREFIX: &str = "_rdistcp_";
const MAX_DOCUMENT_BYTES: u64 = 1 << 30;

/// `<staging-dir>/<user>`.
pub struct UserArea {
    store: Arc<dyn Store>,
    pub root: Uri,
    user: String,
    executable_replication: u16,
}

impl UserArea {
    pub fn new(stores: &dyn Stores, conf: &Configuration, user: &str, working_dir: &Uri) -> Result<Self> {
        let root = conf.get("yarn.app.mapreduce.am.staging-dir").unwrap_or("/tmp/hadoop-yarn/staging");
        let root = Uri::resolve(root, working_dir)?.join(user);
        let executable_replication = conf.parse("mapreduce.client.submit.file.replication")?.unwrap_or(10);
        Ok(UserArea { store: stores.get(&root)?, root, user: user.into(), executable_replication })
    }

    /// Uploads the program unless this user has done so before. The file is never touched again: nodes cache it by time.
    pub async fn cache_executable(&self, program: Vec<u8>) -> Result<Executable> {
        let cache = self.private_directory(".rdistcp").await?;
        let uri = cache.join(&format!("rdistcp-{}", hex::encode(&Sha256::digest(&program)[..16])));
        let upload = async {
            if let Some(status) = self.store.stat(&uri.path).await? {
                return Ok(status);
            }
            let file = NewFile { replication: Some(self.executable_replication), ..plain_file() };
            match put(&*self.store, &uri, &file, program, false).await {
                Err(error) if error.kind != ErrorKind::AlreadyExists => Err(error),
                _ => self.store.stat(&uri.path).await?.ok_or_else(Error::not_found),
            }
        };
        let status =
            upload.await.map_err(|error| error.during(format_args!("cannot upload the executable to {uri}")))?;
        self.check_owner(&uri, &status)?;
        Ok(Executable { uri, len: status.len, modified: status.modified })
    }

    pub async fn create_staging(&self, application: ApplicationId) -> Result<Staging> {
        let directory = self.private_directory(".staging").await?.join(&format!("{JOB_PREFIX}{}", application.stem()));
        self.store
            .make_directory(&directory.path, Some(PRIVATE))
            .await
            .map_err(|error| cannot_stage(error, &directory))?;
        Ok(Staging { store: self.store.clone(), directory })
    }

    /// Every job directory, with the time of its last change.
    pub async fn stagings(&self) -> Result<Vec<(ApplicationId, i64, Staging)>> {
        let parent = self.root.join(".staging");
        let staging = |(name, status): (String, Status)| {
            let application = ApplicationId::from_stem(name.strip_prefix(JOB_PREFIX)?)?;
            Some((application, status.modified, Staging { store: self.store.clone(), directory: parent.join(&name) }))
        };
        Ok(self.store.list_all(&parent.path).await?.into_iter().filter_map(staging).collect())
    }

    /// What lies here runs as the user, so nobody else may be able to put it there.
    async fn private_directory(&self, name: &str) -> Result<Uri> {
        let directory = self.root.join(name);
        let secure = async {
            let Some(status) = self.store.stat(&directory.path).await? else {
                self.store.make_directories(&self.root.parent(), None).await?;
                return self.store.make_directories(&directory, Some(PRIVATE)).await;
            };
            self.check_owner(&directory, &status)?;
            if status.mode & 0o777 != PRIVATE {
                self.store.set_mode(&directory.path, PRIVATE).await?;
            }
            Ok(())
        };
        secure.await.map_err(|error| cannot_stage(error, &directory))?;
        Ok(directory)
    }

    fn check_owner(&self, uri: &Uri, status: &Status) -> Result<()> {
        match status.owner == self.user {
            true => Ok(()),
            false => Err(Error::refused(format!("{uri} belongs to {}, not to {}", status.owner, self.user))),
        }
    }
}

fn cannot_stage(error: Error, directory: &Uri) -> Error {
    error.during(format_args!("cannot stage the job in {directory} (yarn.app.mapreduce.am.staging-dir)"))
}

fn plain_file() -> NewFile {
    NewFile { redundancy: Redundancy::Replicated, mode: Some(0o644), ..NewFile::default() }
}

/// The name appears only when the file is whole.
async fn put(store: &dyn Store, uri: &Uri, file: &NewFile, content: Vec<u8>, overwrite: bool) -> Result<()> {
    let temporary = format!("{}.{}.tmp", uri.path, random_tag());
    let written = async {
        store::write_all(store, &temporary, file, content.into()).await?;
        store.rename(&temporary, &uri.path, overwrite).await
    };
    let written = written.await;
    if written.is_err() {
        store.delete(&temporary).await.ok();
    }
    written
}

/// One job's directory.
pub struct Staging {
    store: Arc<dyn Store>,
    pub directory: Uri,
}

impl Staging {
    pub fn at(stores: &dyn Stores, directory: Uri) -> Result<Self> {
        Ok(Staging { store: stores.get(&directory)?, directory })
    }

    pub fn listing(&self) -> Uri {
        self.directory.join("fileList.seq")
    }

    pub fn journal(&self) -> Uri {
        self.directory.join("journal")
    }

    pub fn custom_listing(&self) -> Uri {
        self.directory.join("customList.seq")
    }

    pub async fn write_spec(&self, spec: &JobSpec) -> Result<(), JobError> {
        self.write("job.json", spec).await
    }

    pub async fn read_spec(&self) -> Result<JobSpec, JobError> {
        self.read("job.json").await?.ok_or_else(|| JobError::failed(format!("{} holds no job", self.directory)))
    }

    pub async fn write_outcome(&self, outcome: &Outcome) -> Result<(), JobError> {
        self.write("outcome.json", outcome).await
    }

    /// `None` until a master has seen the job to its end.
    pub async fn read_outcome(&self) -> Result<Option<Outcome>, JobError> {
        self.read("outcome.json").await
    }

    /// A job that has left litter stays as one without an outcome, after which the next run clears up.
    pub async fn close(&self, outcome: &Outcome) -> Result<()> {
        match outcome.progress.has_litter {
            true => self.store.delete(&self.directory.join("outcome.json").path).await,
            false => self.remove().await,
        }
    }

    pub async fn remove(&self) -> Result<()> {
        let removed = self.store.delete(&self.directory.path).await;
        removed.map_err(|error| error.during(format_args!("cannot remove {}", self.directory)))
    }

    async fn write(&self, name: &str, document: &impl Serialize) -> Result<(), JobError> {
        let (uri, content) = (self.directory.join(name), serde_json::to_vec(document).map_err(JobError::failed)?);
        let written = put(&*self.store, &uri, &plain_file(), content, true).await;
        written.map_err(|error| JobError::failed(format!("cannot write {uri}: {error}")))
    }

    async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, JobError> {
        let uri = self.directory.join(name);
        let document = match store::read_all(&*self.store, &uri.path, MAX_DOCUMENT_BYTES).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
            content => content.and_then(|content| serde_json::from_slice(&content).map_err(Error::other)),
        };
        document.map(Some).map_err(|error| JobError::failed(format!("cannot read {uri}: {error}")))
    }
}
