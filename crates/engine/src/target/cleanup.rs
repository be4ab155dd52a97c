//! Removes temporary files by the prefix that names their maker, or keeps them for a later attempt.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Kind, ListOptions, Location, Result, Status, Stores, Uri};

use super::{CALLS_AT_ONCE, Target, lock};
use crate::listing::{Found, Walk};
use crate::model::names::{self, tag_of};
use crate::model::{Attempt, Footprint, JobError};

/// The part of a [`Target`] that cleans up. It needs no spec, so it also serves jobs that have died.
#[derive(Clone)]
pub struct Cleanup {
    /// From [`super::stores_of_target`].
    pub stores: Arc<dyn Stores>,
    pub attempt: Attempt,
}

impl Target {
    pub fn cleanup(&self) -> Cleanup {
        Cleanup { stores: self.stores.clone(), attempt: self.attempt.clone() }
    }

    /// Removes the parking directories of all attempts, whatever moves they were named for.
    pub async fn remove_parking(&self) -> Result<()> {
        self.cleanup().sweep(&[self.spec.work_path.clone()].into(), names::PARKING_PREFIX, false).await.map(drop)
    }
}

impl Cleanup {
    /// Sweeps the names with this prefix in these directories, but not below them. Returns the bytes that it keeps.
    pub async fn sweep(&self, directories: &BTreeSet<Uri>, prefix: &str, keeps_parts: bool) -> Result<u64> {
        self.sweep_where(directories, prefix, keeps_parts, |_| true).await
    }

    /// Leaves only the staged replacements, which the commit still needs.
    pub async fn sweep_before_commit(&self, directories: &BTreeSet<Uri>) -> Result<()> {
        let is_due = |name: &str| !self.attempt.is_replacement(name);
        self.sweep_where(directories, &self.attempt.job_prefix(), false, is_due).await.map(drop)
    }

    async fn sweep_where(
        &self,
        directories: &BTreeSet<Uri>,
        prefix: &str,
        keeps_parts: bool,
        is_due: impl Fn(&str) -> bool + Sync,
    ) -> Result<u64> {
        let sweep_one = async |directory: &Uri| {
            let (directory, mut kept) = (self.stores.locate(directory)?, 0);
            let found = if directory.is_object() { Vec::new() } else { directory.children(prefix).await? };
            for (name, status) in found.into_iter().filter(|(name, _)| is_due(name)) {
                let temporary = self.stores.locate(&directory.uri.join(&name))?;
                kept += self.keep_or_delete(&temporary, &status, tag_of(&name).filter(|_| keeps_parts)).await?;
            }
            Ok::<_, store::Error>(kept)
        };
        let sweeps: Vec<_> = directories.iter().map(sweep_one).collect();
        Ok(stream::iter(sweeps).buffer_unordered(CALLS_AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().sum())
    }

    /// Keeps a file under its tag, or deletes it. Either way a late writer has nothing to publish. Returns the bytes
    /// kept.
    pub(super) async fn keep_or_delete(&self, file: &Location, status: &Status, tag: Option<&str>) -> Result<u64> {
        let can_grow = !status.is_directory && status.erasure_policy.is_none();
        let Some(tag) = tag.filter(|_| can_grow) else { return file.delete(Kind::Directory).await.map(|()| 0) };
        let kept = file.parent().join(&self.attempt.kept_name(tag));
        if kept.uri != file.uri {
            match file.rename(&kept, true).await {
                Err(error) if error.is_missing() => return Ok(0),
                renamed => renamed?,
            }
        }
        // Only a closed file shows its whole length, and is no longer charged whole blocks of quota.
        let is_closed = !kept.is_open().await? || kept.force_close().await.is_ok();
        match kept.stat().await?.filter(|status| is_closed && status.len > 0) {
            Some(status) => Ok(status.len),
            None => kept.delete(Kind::File).await.map(|()| 0),
        }
    }

    /// Finds the directories at and below `top` that hold the job's temporary files, and sums up the large files.
    pub async fn search(&self, top: &Uri, large_from: u64) -> Result<(BTreeSet<Uri>, u64), JobError> {
        let (prefix, mut directories, mut large_bytes) = (self.attempt.job_prefix(), BTreeSet::new(), 0);
        let mut entries = Walk::below(self.stores.clone(), top.clone(), CALLS_AT_ONCE).entries();
        while let Some(found) = entries.try_next().await? {
            match found {
                Found::Entry(entry) if entry.source.name().starts_with(&prefix) => {
                    directories.insert(entry.source.parent());
                }
                Found::Entry(entry) if entry.status.len >= large_from => large_bytes += entry.status.len,
                Found::Entry(_) | Found::Vanished { .. } => {}
                Found::Unreadable { source, cause, .. } => {
                    // We cannot have written where we may not look.
                    let again = self.stores.locate(&source)?.list(ListOptions::default()).await;
                    let is_barred = |kind| matches!(kind, ErrorKind::PermissionDenied | ErrorKind::Refused);
                    if !again.is_err_and(|error| error.is_missing() || is_barred(error.kind)) {
                        return Err(JobError::failed(cause));
                    }
                }
            }
        }
        Ok((directories, large_bytes))
    }

    /// Removes the job's locks. No attempt of the job may be running.
    pub async fn remove_locks(&self, work_path: &Uri) -> Result<()> {
        lock::remove_those_of(&self.stores.locate(work_path)?, &self.attempt.job_id).await
    }

    /// Sweeps wherever the job's attempts may have written. None of them may be running.
    ///
    /// If it `keeps_parts`, what was sent of large files stays. Returns the directories with such files, and their bytes.
    pub async fn sweep_job(
        &self,
        Footprint { work_path, is_atomic, trees, keep_from, .. }: &Footprint,
        keeps_parts: bool,
    ) -> Result<(BTreeSet<Uri>, u64), JobError> {
        let (root, keep_from) = (self.stores.locate(work_path)?, keep_from.filter(|_| keeps_parts));
        let is_directory = root.stat().await?.is_some_and(|status| status.is_directory);
        self.remove_locks(work_path).await?;
        if root.is_object() {
            return Ok(Default::default());
        }
        let (mut directories, mut kept) = (BTreeSet::new(), 0);
        if is_directory || trees.is_empty() || trees == &[""] {
            directories.insert(if is_directory { work_path.clone() } else { work_path.parent() });
        }
        let trees = if *is_atomic { &[String::new()] } else { &trees[..] };
        for key in trees.iter().filter(|_| is_directory) {
            let (found, large_bytes) = self.search(&work_path.join(key), keep_from.unwrap_or(u64::MAX)).await?;
            directories.extend(found);
            kept += if *is_atomic { large_bytes } else { 0 };
        }
        match self.sweep(&directories, &self.attempt.job_prefix(), keep_from.is_some()).await {
            Err(error) if error.kind == ErrorKind::PermissionDenied && !is_directory => {}
            swept => kept += swept?,
        }
        if *is_atomic && (kept == 0 || !is_directory) {
            root.delete(Kind::Directory).await?;
        }
        Ok((if kept > 0 { directories } else { BTreeSet::new() }, kept))
    }
}
