//! Makes the target's directories. Any worker may come first, so each makes the ancestors that it needs.

use store::{Attribute, Error, ErrorKind, Location, Result, Status};

use super::{Attributes, Target, restore_status};
use crate::model::{Attempt, CopySpec, Event, MasterLink, Placement, Root, keys};

impl Target {
    /// Makes the directory of a key, and returns where it is: at its own name, or staged until the commit.
    pub async fn directory(&self, link: &MasterLink, key: &str) -> Result<Location> {
        let direct = self.locate(key)?;
        if direct.store.properties().implied_directories {
            return Ok(direct);
        }
        match direct.make_directory(None).await {
            Err(error) if error.is_missing() || error.kind == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| direct),
        }
        let path = match keys::split(key) {
            Some((parent_key, name)) => {
                self.stores.locate(&Box::pin(self.directory(link, parent_key)).await?.uri.join(name))?
            }
            None => direct.parent().make_directories(None).await.map(|()| direct)?,
        };
        let existing = path.stat().await?;
        self.make_directory(link, key, path, existing.as_ref(), None).await
    }

    /// Makes the directory for a listed entry. Most of its attributes have to wait for the commit.
    pub async fn copy_directory(
        &self,
        link: &MasterLink,
        key: &str,
        source: &Status,
        (destination, existing): (Location, Option<&Status>),
    ) -> Result<()> {
        let path = self.make_directory(link, key, destination, existing, self.early_mode(source)).await?;
        let present_policy = existing.and_then(|existing| existing.erasure_policy.as_ref());
        match source.erasure_policy.as_ref().filter(|&policy| Some(policy) != present_policy) {
            Some(policy) if self.spec.options.preserve.erasure_coding && path.store.properties().erasure_coding => {
                path.set(Attribute::ErasurePolicy(policy)).await
            }
            _ => Ok(()),
        }
    }

    /// Makes the target if it is to be a directory, and returns its status. For a file it makes only the parent.
    ///
    /// If it `inherits`, a top that is not listed gets the mode of its parent, as it does under Apache DistCp.
    pub async fn make_top(
        &self,
        is_directory: bool,
        listed_as: Option<&Root>,
        inherits: bool,
    ) -> Result<Option<Status>> {
        let root = self.locate("")?;
        let top = if is_directory { root } else { root.parent() };
        let mut status = top.stat().await?;
        if status.is_none() && !top.store.properties().implied_directories {
            let mut mode = None;
            if inherits && listed_as.is_none() && top.store.properties().blocks {
                let mut ancestor = top.parent();
                while mode.is_none() {
                    let found = ancestor.stat().await?.map(|status| status.mode & 0o777 | 0o300);
                    (mode, ancestor) = (found.or((ancestor.path() == "/").then_some(0o755)), ancestor.parent());
                }
            }
            if let Some(root) = listed_as {
                top.parent().make_directories(None).await?;
                let mut source = root.status.clone();
                restore_status(&self.spec, &self.stores.locate(&root.source)?, &mut source).await?;
                mode = self.early_mode(&source);
            }
            top.make_directories(mode).await?;
            status = top.stat().await?;
        }
        Ok(status.filter(|_| is_directory))
    }

    /// Makes an empty directory visible on a store where directories are only implied.
    pub async fn mark_directory(&self, key: &str) -> Result<()> {
        let directory = self.locate(key)?;
        if directory.store.properties().implied_directories { directory.make_directory(None).await } else { Ok(()) }
    }

    pub async fn finish_directory(&self, key: &str, attributes: &Attributes) -> Result<()> {
        let directory = self.locate(key)?;
        if self.spec.options.delete && self.stores_attributes_at(&directory) {
            super::sidecars::remove_orphans(&directory).await?;
        }
        let implied = Status { is_directory: true, ..Status::default() };
        // It is missing, or still a file, only if its source has failed under `-i`.
        match if directory.is_object() { Some(implied) } else { directory.stat().await? } {
            Some(current) if current.is_directory => attributes.apply(&directory, &current).await,
            _ => Ok(()),
        }
    }

    /// The mode of a directory until the commit: no more open to others than its source, and fully open to us.
    pub(super) fn early_mode(&self, source: &Status) -> Option<u16> {
        let preserve = self.spec.options.preserve;
        (preserve.mode || preserve.acl).then_some(source.mode & 0o777 | 0o700)
    }

    async fn make_directory(
        &self,
        link: &MasterLink,
        key: &str,
        path: Location,
        existing: Option<&Status>,
        mode: Option<u16>,
    ) -> Result<Location> {
        let path = match existing {
            Some(existing) if existing.is_directory => return Ok(path),
            Some(_) => staged_replacement(&self.spec, &self.attempt, link, key, path, true)?,
            None => path,
        };
        if !path.store.properties().implied_directories {
            path.make_directory(mode).await?;
        }
        Ok(path)
    }
}

/// Where to build a file whose name a directory has, or the reverse. Only `-delete` may remove the old entry.
pub fn staged_replacement(
    spec: &CopySpec,
    attempt: &Attempt,
    link: &MasterLink,
    key: &str,
    destination: Location,
    is_directory: bool,
) -> Result<Location> {
    if !spec.options.delete && spec.options.placement != Placement::Atomic {
        let (found, wanted) = if is_directory { ("file", "directory") } else { ("directory", "file") };
        return Err(Error::refused(format!(
            "{destination} is a {found}, but its source is a {wanted}; -delete would replace it"
        )));
    }
    if destination.store.properties().implied_directories {
        return Ok(destination);
    }
    link.record(Event::TypeConflict(key.into()));
    Ok(destination.parent().join(&attempt.replacement_name(destination.uri.name())))
}
