//! Links, mounts and Routers give one file many names, so a source may be its own destination.

use store::{Location, Result, Status};

use super::Target;
use super::lock::{keeping_time, make, remove};

/// Whether the two statuses could describe the same file.
pub fn may_be_one_file(source: &Status, copy: &Status) -> bool {
    (source.id, source.len, source.modified, &source.version) == (copy.id, copy.len, copy.modified, &copy.version)
}

impl Target {
    /// Whether both paths name one directory entry. In doubt, it makes a marker beside `copy` and looks beside
    /// `source`.
    pub async fn is_one_entry(
        &self,
        (source, source_status): (&Location, &Status),
        (copy, copy_status): (&Location, &Status),
    ) -> Result<bool> {
        let has_same_name = source.uri.name() == copy.uri.name() && (!copy.is_object() || source.path() == copy.path());
        if !has_same_name || !may_be_one_file(source_status, copy_status) {
            return Ok(false);
        }
        let (directory, name) = (copy.parent(), self.attempt.temporary_name(0, None));
        keeping_time(&directory, make(&directory.join(&name))).await?;
        let found = source.parent().join(&name).stat().await;
        remove(&directory.join(&name)).await?;
        Ok(found?.is_some())
    }
}
