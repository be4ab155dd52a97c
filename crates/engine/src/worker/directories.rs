//! Makes the target's directories. Any worker may come first, so each makes the ancestors that it needs.

use store::{Error, ErrorKind, Status, Uri};

use super::Run;
use super::failure::{Blame, Failure};
use crate::work::FileCopy;
use crate::{Fate, Mode, Reason, Record, keys};

impl Run<'_> {
    pub fn makes_directories(&self) -> bool {
        self.worker.spec.mode == Mode::Copy && !self.worker.target.capabilities().implied_directories
    }

    /// Makes the directory of a key, and returns where it is: its own name, or a stand-in until commit.
    pub async fn directory(&self, key: &str) -> Result<Uri, Failure> {
        let direct = self.worker.spec.work_path.join(key);
        if !self.makes_directories() {
            return Ok(direct);
        }
        match self.worker.target.make_directory(&direct.path, None).await {
            Ok(()) => return Ok(direct),
            Err(error) if is_missing_or_blocked(&error) => {}
            Err(error) => return Err(error).on_target("make the directory", &direct),
        }
        let path = match keys::split(key) {
            Some((parent_key, name)) => Box::pin(self.directory(parent_key)).await?.join(name),
            None => self.work_path_with_parent().await?,
        };
        let existing = self.worker.target.stat(&path.path).await.on_target("look at", &path)?;
        self.make(path, existing.as_ref(), None).await
    }

    pub async fn work_path_with_parent(&self) -> Result<Uri, Failure> {
        let work_path = &self.worker.spec.work_path;
        let parent = work_path.parent();
        if self.makes_directories() {
            self.worker.target.make_directories(&parent, None).await.on_target("make the directory", &parent)?;
        }
        Ok(work_path.clone())
    }

    /// A directory's own entry. Most of its attributes have to wait for the commit.
    pub async fn directory_entry(&self, pair: &FileCopy) -> Result<Record, Failure> {
        let (preserve, target, source) = (self.worker.spec.options.preserve, &self.worker.target, &pair.status);
        let early_mode = (preserve.mode || preserve.acl).then_some(source.mode & 0o777 | 0o700);
        let path = self.make(pair.destination.clone(), pair.existing.as_ref(), early_mode).await?;
        let present_policy = pair.existing.as_ref().and_then(|existing| existing.erasure_policy.as_ref());
        if let Some(policy) = source.erasure_policy.as_ref().filter(|&policy| Some(policy) != present_policy)
            && preserve.erasure_coding
            && self.makes_directories()
            && target.capabilities().erasure_coding
        {
            target.set_erasure_policy(&path.path, policy).await.on_target("set the erasure policy of", &path)?;
        }
        Ok(match pair.existing.as_ref().is_some_and(|existing| existing.is_directory) {
            true => pair.record(Fate::Skipped, Reason::Exists),
            false => pair.record(Fate::Copied, Reason::Missing),
        })
    }

    async fn make(&self, path: Uri, existing: Option<&Status>, mode: Option<u16>) -> Result<Uri, Failure> {
        let path = match existing {
            Some(existing) if existing.is_directory => return Ok(path),
            Some(_) => self.stand_in(&path, "file", "directory")?,
            None => path,
        };
        if self.makes_directories() {
            self.worker.target.make_directory(&path.path, mode).await.on_target("make the directory", &path)?;
        }
        Ok(path)
    }

    /// Where to build an entry whose name is taken by one of the other kind. Only `-delete` may remove that.
    pub fn stand_in(&self, destination: &Uri, found: &str, wanted: &str) -> Result<Uri, Failure> {
        if !self.worker.spec.options.delete {
            let clash = format!("{destination} is a {found}, but its source is a {wanted}; -delete would replace it");
            return Err(Failure::Target(Error::refused(clash)));
        }
        if self.worker.target.capabilities().implied_directories {
            return Ok(destination.clone());
        }
        let mut report = self.report.lock().unwrap();
        if !report.clashes.contains(destination) {
            report.clashes.push(destination.clone());
        }
        Ok(destination.parent().join(&self.worker.attempt.stand_in_name(destination.name())))
    }
}

fn is_missing_or_blocked(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::AlreadyExists)
}
