//! The differences between two snapshots, in pages if the server has them.

use hdfs_client::PagedDiff;
use store::{Change, ErrorKind, Result};

use super::{WebHdfsStore, has_blank_edge};
use crate::json::{self, Reply};
use crate::request::Request;

impl WebHdfsStore {
    pub(super) async fn diff(&self, directory: &str, older: &str, newer: Option<&str>) -> Result<Vec<Change>> {
        let request = |op| {
            Request::get(op, directory).with("oldsnapshotname", older).with("snapshotname", newer.unwrap_or_default())
        };
        // The live tree may change between pages.
        if newer.is_some()
            && let Some(diff) = self.diff_in_pages(request("GETSNAPSHOTDIFFLISTING")).await?
        {
            return diff.into_changes();
        }
        let Reply::Of(json::SnapshotReport { changes }) = self.client.call(request("GETSNAPSHOTDIFF")).await?;
        changes
            .iter()
            .map(|change| Change::from_report(&change.kind, &change.source_path, &change.target_path))
            .collect()
    }

    /// `None` if the server has no pages, or could not be told where the next one starts.
    async fn diff_in_pages(&self, first: Request) -> Result<Option<PagedDiff>> {
        let (mut diff, mut next) = (PagedDiff::default(), Some(PagedDiff::START));
        while let Some(cursor) = next {
            // A server that does not find the cursor's path takes the diff for finished.
            let path = String::from_utf8_lossy(&cursor.path);
            if has_blank_edge(&path) || path.contains(char::REPLACEMENT_CHARACTER) {
                return Ok(None);
            }
            let request = first.clone().with("snapshotdiffstartpath", path).with("snapshotdiffindex", cursor.index);
            match self.optional::<json::SnapshotPage>(request, &self.lacks_paged_diff).await {
                Ok(Some(page)) => next = diff.add(page.into()),
                Err(error) if error.kind != ErrorKind::Other => return Err(error),
                // A gateway may fail at pages in its own way. A real fault shows again in the whole report.
                Ok(None) | Err(_) => return Ok(None),
            }
        }
        Ok(Some(diff))
    }
}
