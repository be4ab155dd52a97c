//! Withdraws `_SUCCESS` markers, and repeats the source's renames in the target.

use store::{Kind, Result, Status};

use super::{Target, sidecars};
use crate::model::markers::marker_in;

impl Target {
    /// Removes a directory's `_SUCCESS`, and returns its length if it was there. Several workers may try at once.
    pub async fn withdraw_marker(&self, directory: &str) -> Result<Option<u64>> {
        let key = marker_in(directory);
        let Some(marker) = self.locate(&key)?.stat().await?.filter(|status| !status.is_directory) else {
            return Ok(None);
        };
        match self.remove(&key, Kind::File).await {
            Err(error) if error.is_missing() => Ok(None),
            removed => removed.map(|()| Some(marker.len)),
        }
    }

    /// Gives an entry another key, by a copy on the server if it is an object. A file in the way is backed up first.
    pub async fn move_entry(&self, (from, seen): (&str, &Status), to: &str, replaces: bool) -> Result<()> {
        let (old, new) = (self.locate(from)?, self.locate(to)?);
        // The file that was seen there may have been moved away since.
        let replaced = if replaces { new.stat().await?.filter(|status| !status.is_directory) } else { None };
        let (replaces, replaced_sidecar) = (replaced.is_some(), self.sidecar_of(&new, replaced.as_ref()).await?);
        if replaces {
            self.back_up(to, Kind::File).await?;
        }
        if new.is_object() {
            let copied = async {
                self.copy_object(&old, seen, &new).await?;
                sidecars::remove_if_superseded(replaced_sidecar, &new).await
            };
            new.cannot(&format!("copy {old} to"), store::pause_if_uncertain(copied.await).await)?;
            return self.delete_with_sidecar(&old, Kind::File).await;
        }
        match old.rename(&new, replaces).await {
            Err(error) if error.is_missing() => new.parent().make_directories(None).await?,
            renamed => return renamed,
        }
        old.rename(&new, replaces).await
    }
}
