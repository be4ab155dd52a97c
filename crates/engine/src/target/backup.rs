//! Moves the target's entries to `--backup-dir` or the trash.

use futures::{StreamExt, TryStreamExt};
use store::{Error, Kind, Location, Result, Status};

use super::{Target, sidecars};
use crate::listing::{Entry, Found, Walk};
use crate::model::{Placement, clock};

const COPIES_AT_ONCE: usize = 16;
const MAX_NAME_BYTES: usize = 255;

impl Target {
    /// Afterwards the entry may be deleted or replaced. On a file system it is already gone, and in a bucket copied.
    pub(super) async fn back_up(&self, key: &str, kind: Kind) -> Result<()> {
        self.back_up_as(key, key, kind).await
    }

    /// Backs up the entry that is at `place` now under its former `key`.
    pub(super) async fn back_up_as(&self, place: &str, key: &str, kind: Kind) -> Result<()> {
        // All that lies in the hidden path of an atomic job is the job's own.
        let backup = self.spec.backup.as_ref().filter(|_| self.spec.options.placement != Placement::Atomic);
        let Some(backup) = backup else { return Ok(()) };
        let (from, to) = (self.stores.locate(&backup.target.join(place))?, self.stores.locate(&backup.tree.join(key))?);
        let kept = async {
            match (to.is_object(), kind) {
                (false, _) => {
                    make_room(&to, backup.root.path.len()).await?;
                    from.rename(&to, false).await
                }
                (true, Kind::Directory) => {
                    self.make_way_for_directory(&to, backup.root.path.len()).await?;
                    self.copy_tree(&from, &to).await
                }
                (true, Kind::File) => {
                    self.make_way_for_directory(&to.parent(), backup.root.path.len()).await?;
                    self.back_up_object(&from, &from.stat().await?.ok_or_else(Error::not_found)?, &to).await
                }
            }
        };
        from.cannot("back up", kept.await)
    }

    async fn copy_tree(&self, from: &Location, to: &Location) -> Result<()> {
        // A directory comes before its entries, which are copied only once its name is free.
        let prepare = |found| async move {
            match found {
                Ok(Found::Vanished { .. }) => Ok(None),
                Ok(Found::Entry(entry)) => {
                    if entry.status.is_directory {
                        let place = to.join(&entry.key);
                        self.make_way_for_directory(&place, place.parent().uri.path.len()).await?;
                    }
                    Ok(Some(entry))
                }
                Ok(Found::Unreadable { cause, .. }) => Err(Error::other(cause)),
                Err(error) => Err(Error::other(error)),
            }
        };
        let copy = |entry: Result<Option<Entry>>| async move {
            let Some(Entry { key, status, .. }) = entry? else { return Ok(()) };
            self.back_up_object(&from.join(&key), &status, &to.join(&key)).await
        };
        self.copy_object(from, &Status { is_directory: true, ..Status::default() }, to).await?;
        let entries = Walk::below(self.stores.clone(), from.uri.clone(), COPIES_AT_ONCE).entries();
        entries.then(prepare).boxed().map(copy).buffer_unordered(COPIES_AT_ONCE).try_collect().await
    }

    async fn back_up_object(&self, from: &Location, status: &Status, to: &Location) -> Result<()> {
        let _no_moves = self.backup_names.read().await;
        let older = if status.is_directory { None } else { to.stat().await? };
        // A bucket cannot rename a directory in one step, so here the newer backup takes the other name.
        if older.as_ref().is_some_and(|older| older.is_directory) {
            return self.copy_object(from, status, &aside(to).await?).await;
        }
        let older_sidecar = self.sidecar_of(to, older.as_ref()).await?;
        if let Some(older) = &older {
            self.copy_object(to, older, &aside(to).await?).await?;
        }
        self.copy_object(from, status, to).await?;
        sidecars::remove_if_superseded(older_sidecar, to).await
    }

    /// Sets aside an older backup of a file that has the name of `directory` or of one above it, in a bucket.
    ///
    /// The bucket would take both, but they could not be restored, and MinIO would hide all below the file.
    async fn make_way_for_directory(&self, directory: &Location, root_len: usize) -> Result<()> {
        let mut at = directory.clone();
        while at.uri.path.len() > root_len {
            match at.stat().await? {
                Some(older) if older.is_directory => break,
                Some(_) => self.move_aside(&at).await?,
                None => at = at.parent(),
            }
        }
        Ok(())
    }

    async fn move_aside(&self, backup: &Location) -> Result<()> {
        let _alone = self.backup_names.write().await;
        let as_file = async || backup.stat().await.map(|now| now.filter(|now| !now.is_directory));
        let Some(older) = as_file().await? else { return Ok(()) };
        let moved = async {
            self.copy_object(backup, &older, &aside(backup).await?).await?;
            self.delete_with_sidecar(backup, Kind::File).await
        };
        match moved.await {
            // Another worker has been first.
            Err(_) if as_file().await?.is_none() => Ok(()),
            moved => moved,
        }
    }
}

/// Sets aside any older backup in the way, and makes the parent. `root_len` is the length of the backups' top path.
async fn make_room(place: &Location, root_len: usize) -> Result<()> {
    let mut at = place.clone();
    while at.uri.path.len() > root_len {
        match at.stat().await? {
            Some(status) if status.is_directory && at.uri != place.uri => break,
            // Another worker may have been first.
            Some(_) => at.rename(&aside(&at).await?, false).await.or_else(|e| e.is_missing().then_some(()).ok_or(e))?,
            None => at = at.parent(),
        }
    }
    // Private, since only their directories' modes may have protected the files.
    place.parent().make_directories(Some(0o700)).await
}

/// A free name for an older backup: its own, shortened if need be, followed by the time.
async fn aside(backup: &Location) -> Result<Location> {
    let (name, mut time) = (backup.uri.name(), clock::now());
    loop {
        let suffix = format!(".{time}");
        let stem = &name[..name.floor_char_boundary(MAX_NAME_BYTES - suffix.len())];
        // Two long names that are cut to one stem must not pick the same time.
        time += if stem.len() < name.len() { fastrand::i64(1..1000) } else { 1 };
        let free = backup.parent().join(&format!("{stem}{suffix}"));
        if free.stat().await?.is_none() {
            return Ok(free);
        }
    }
}
