//! Publishes files that the master has on its own disk. Writing and naming are two steps, so that names can keep an order.

use std::fs::File;
use std::os::unix::fs::FileExt;

use store::{ErrorKind, Kind, Location, NewFile, Result};

use super::{Attributes, Target, sidecars};
use crate::model::OWN_WORKER;
use crate::model::files::write_verified;
use crate::model::stall::open_with_stall_limit;

/// A file that waits for its name. On an object store, nothing is written yet.
pub struct Staged<'a> {
    key: &'a str,
    content: File,
    temporary: Option<Location>,
    /// For an object's metadata.
    attributes: Option<String>,
}

/// What becomes of a file that has the name already.
#[derive(Clone, Copy, PartialEq)]
pub enum OldFile {
    /// The name must be free, or hold the same bytes.
    Unexpected,
    BackedUp,
    /// A backup would leave the name free for a moment.
    Dropped,
}

impl Target {
    /// The caller has to tell the journal that the key's directory is dirty.
    pub async fn stage<'a>(&self, key: &'a str, content: File, attributes: &Attributes) -> Result<Staged<'a>> {
        let destination = self.locate(key)?;
        if destination.is_object() {
            let attributes = sidecars::prepare(&destination, attributes.text_for_object()).await?;
            return Ok(Staged { key, content, temporary: None, attributes });
        }
        let temporary = destination.parent().join(&self.attempt.temporary_name(OWN_WORKER, None));
        let (mode, replication) = (attributes.mode_while_writing(), attributes.replication);
        let (shape, len) = (NewFile { mode, replication, ..NewFile::default() }, content.metadata()?.len());
        match write_verified(&content, 0..len, &temporary, shape.clone()).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                destination.parent().make_directories(None).await?;
                destination.cannot("write", write_verified(&content, 0..len, &temporary, shape).await)?;
            }
            written => destination.cannot("write", written)?,
        }
        if !attributes.is_empty() {
            let current = temporary.stat().await?.ok_or_else(|| store::Error::other(format!("{temporary} is gone")))?;
            attributes.apply(&temporary, &current).await?;
        }
        Ok(Staged { key, content, temporary: Some(temporary), attributes: None })
    }

    /// Gives a staged file its name. It may be repeated.
    pub async fn name(&self, staged: &Staged<'_>, old: OldFile) -> Result<()> {
        let (destination, overwrite) = (self.locate(staged.key)?, old != OldFile::Unexpected);
        let backs_up = old == OldFile::BackedUp && self.spec.backup.is_some();
        let must_look = backs_up || overwrite && self.stores_attributes_at(&destination);
        let existing = if must_look { destination.stat().await? } else { None };
        let old_sidecar = self.sidecar_of(&destination, existing.as_ref()).await?;
        // An earlier try may have moved the old file already.
        if backs_up && existing.is_some() {
            self.back_up(staged.key, Kind::File).await?;
        }
        staged.put_at(&destination, overwrite).await?;
        // An error would bring another try, which would back up the new file.
        if let Err(error) = sidecars::remove_if_superseded(old_sidecar, &destination).await {
            tracing::warn!("an old sidecar is left to a later -delete: {error}");
        }
        Ok(())
    }
}

impl Staged<'_> {
    async fn put_at(&self, destination: &Location, overwrite: bool) -> Result<()> {
        let named = match &self.temporary {
            Some(temporary) => temporary.rename(destination, overwrite).await,
            None => {
                let shape = NewFile { overwrite, attributes: self.attributes.clone(), ..NewFile::default() };
                let written = write_verified(&self.content, 0..self.content.metadata()?.len(), destination, shape);
                destination.cannot("write", store::pause_if_uncertain(written.await).await)
            }
        };
        let error = match named {
            Err(error) if error.kind == ErrorKind::AlreadyExists || error.is_missing() => error,
            named => return named,
        };
        // This call, or an earlier try, may have taken effect despite the error.
        if !holds(destination, &self.content).await? {
            return Err(match error.kind {
                ErrorKind::AlreadyExists => store::Error::refused(format!("another writer has made {destination}")),
                _ => store::Error::other(error),
            });
        }
        let Some(temporary) = &self.temporary else { return Ok(()) };
        temporary.delete(Kind::File).await
    }
}

async fn holds(destination: &Location, content: &File) -> Result<bool> {
    let len = content.metadata()?.len();
    let Some(status) = destination.stat().await?.filter(|status| !status.is_directory && status.len == len) else {
        return Ok(false);
    };
    let (mut reader, mut offset) = (open_with_stall_limit(destination, &status, 0..len).await?, 0);
    while let Some(packet) = destination.cannot("read", reader.next().await)? {
        let mut ours = vec![0; packet.data.len()];
        content.read_exact_at(&mut ours, offset)?;
        if ours != packet.data {
            return Ok(false);
        }
        offset += ours.len() as u64;
    }
    Ok(offset == len)
}
