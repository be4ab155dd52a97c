//! All that changes the target. A dry run or a check has no [`Target`].

mod aliases;
mod attributes;
mod backup;
mod cleanup;
mod directories;
mod links;
mod lock;
mod moves;
mod object_attributes;
mod parking;
mod policies;
mod put;
mod recover;
pub mod sidecars;
#[cfg(test)]
pub mod test_bucket;
#[cfg(test)]
mod tests;
mod uploads;
mod write;

use std::sync::Arc;

use store::{Kind, Location, Original, Result, Status, Stores, Uri};
use tokio::sync::RwLock;

use crate::model::{Attempt, CopySpec, Mode, keys};
pub use aliases::may_be_one_file;
pub use attributes::Attributes;
pub use cleanup::Cleanup;
pub use directories::staged_replacement;
pub use links::stores_of_target;
pub use lock::{Lock, MIRROR_LOCK_PREFIX, lease_of_mirror_lock};
pub use object_attributes::{first_missing, restore_status};
pub use policies::read_policies;
pub use put::{OldFile, Staged};
pub use recover::{abort_all_uploads, holds};
pub use write::{NewCopy, Pending, WriteAs, refuse_open};

/// Calls in flight while deleting, sweeping or setting attributes.
pub const CALLS_AT_ONCE: usize = 32;

pub struct Target {
    stores: Arc<dyn Stores>,
    spec: CopySpec,
    attempt: Attempt,
    /// A bucket moves a backup by a copy and a delete. Meanwhile, this keeps a newer backup from taking the old name.
    backup_names: RwLock<()>,
}

impl Target {
    /// `stores` come from [`stores_of_target`].
    pub fn for_job(stores: &Arc<dyn Stores>, spec: &CopySpec, attempt: &Attempt) -> Option<Self> {
        (spec.mode == Mode::Copy).then(|| Target {
            stores: stores.clone(),
            spec: spec.clone(),
            attempt: attempt.clone(),
            backup_names: RwLock::default(),
        })
    }

    pub fn locate(&self, key: &str) -> Result<Location> {
        self.stores.locate(&self.spec.work_path.join(key))
    }

    /// Deletes an entry, after a backup if the job keeps backups.
    pub async fn remove(&self, key: &str, kind: Kind) -> Result<()> {
        self.back_up(key, kind).await?;
        self.delete_with_sidecar(&self.locate(key)?, kind).await
    }

    async fn delete_with_sidecar(&self, entry: &Location, kind: Kind) -> Result<()> {
        let may_have_one = kind == Kind::File && self.stores_attributes_at(entry);
        let sidecar = if may_have_one { sidecars::current(entry).await? } else { None };
        entry.delete(kind).await?;
        sidecars::remove_unless_named(sidecar, entry, None).await
    }

    pub fn stores_attributes_at(&self, entry: &Location) -> bool {
        self.spec.keeps_attributes && entry.is_object()
    }

    /// The sidecar of the file that `seen` describes, if it has one and the job keeps attributes.
    pub async fn sidecar_of(&self, file: &Location, seen: Option<&Status>) -> Result<Option<Location>> {
        match seen.filter(|seen| !seen.is_directory && self.stores_attributes_at(file)) {
            Some(seen) => sidecars::of(file, seen).await,
            None => Ok(None),
        }
    }

    /// Copies an object on its server, for a backup or a rename. The sidecar of a file that it replaces stays.
    async fn copy_object(&self, from: &Location, seen: &Status, to: &Location) -> Result<()> {
        if self.spec.keeps_attributes {
            sidecars::carry(from, seen, to).await?;
        }
        if !seen.is_directory {
            to.multipart()?.copy(Original { uri: from.real(), seen }, to.path()).await?;
        }
        Ok(())
    }

    /// Where the staged replacement for this key is built.
    pub fn replacement(&self, key: &str) -> Result<Location> {
        Ok(self.locate(key)?.parent().join(&self.attempt.replacement_name(keys::name(key))))
    }

    /// Gives a staged replacement its name. The key's old entry must be gone.
    pub async fn swap_in(&self, key: &str) -> Result<()> {
        self.replacement(key)?.rename(&self.locate(key)?, false).await
    }

    /// Makes the work path of an atomic job its target. It may be repeated.
    pub async fn rename_to(&self, target: &Uri) -> Result<()> {
        let (work_path, target) = (self.locate("")?, self.stores.locate(target)?);
        target.parent().make_directories(None).await?;
        let Err(error) = work_path.rename(&target, false).await else { return Ok(()) };
        // Nobody else knows the work path's name, so only an earlier try can have taken it away.
        if work_path.stat().await?.is_none() && target.stat().await?.is_some() {
            return Ok(());
        }
        Err(error.during("cannot commit the -atomic copy"))
    }

    /// Flushes all copies to disk, so that they outlast a power cut.
    pub async fn sync(&self) -> Result<()> {
        let root = self.locate("")?;
        let Some(file_system) = root.store.file_system() else { return Ok(()) };
        root.cannot("sync", file_system.sync(root.path()).await)
    }
}
