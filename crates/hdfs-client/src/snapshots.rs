//! The differences between two snapshots, put together from pages so that no call holds the NameNode for long.

use std::collections::HashSet;

use store::{Change, Error, ErrorKind, Result};

use crate::Hdfs;
use crate::proto::{self, DiffCursor, DiffEntry, DiffPage};

/// The pages that have come so far.
#[derive(Default)]
pub struct PagedDiff(DiffPage);

impl PagedDiff {
    /// The cursor of the first page. The NameNode also returns it after the last.
    pub const START: DiffCursor = DiffCursor { path: Vec::new(), index: -1 };

    /// Returns where the next page starts, if there is one.
    pub fn add(&mut self, page: DiffPage) -> Option<DiffCursor> {
        self.0.modified.extend(page.modified);
        self.0.created.extend(page.created);
        self.0.deleted.extend(page.deleted);
        self.0.is_forward = page.is_forward;
        page.next.filter(|next| *next != Self::START)
    }

    /// The same changes as in a report that comes whole.
    pub fn into_changes(self) -> Result<Vec<Change>> {
        let DiffPage { mut modified, mut created, mut deleted, is_forward, .. } = self.0;
        // On a later page, a NameNode may report changes inside a directory that an earlier page has as deleted.
        let gone: HashSet<Vec<u8>> =
            deleted.iter().filter(|entry| !entry.is_reference).map(|entry| entry.path.clone()).collect();
        let is_below_gone = |path: &[u8]| (0..path.len()).any(|end| path[end] == b'/' && gone.contains(&path[..end]));
        modified.retain(|entry| !gone.contains(&entry.path));
        for entries in [&mut modified, &mut created, &mut deleted] {
            entries.retain(|entry| !is_below_gone(&entry.path));
        }

        // A rename is listed twice: as a deletion that has the new path, and as a creation.
        let renamed: HashSet<u64> = deleted.iter().filter(|entry| entry.is_reference).map(DiffEntry::id).collect();
        created.retain(|entry| !renamed.contains(&entry.id()));
        let (added, removed) = if is_forward { ("+", "-") } else { ("-", "+") };
        let of_deleted = |entry: &DiffEntry| match entry.is_reference {
            true if is_forward => change("R", &entry.path, entry.new_path()),
            true => change("R", entry.new_path(), &entry.path),
            false => change(removed, &entry.path, &[]),
        };
        let modified = modified.iter().map(|entry| change("M", &entry.path, &[]));
        let created = created.iter().map(|entry| change(added, &entry.path, &[]));
        modified.chain(created).chain(deleted.iter().map(of_deleted)).collect()
    }
}

fn change(label: &str, path: &[u8], new_path: &[u8]) -> Result<Change> {
    let text = |bytes| std::str::from_utf8(bytes).map_err(|_| Error::refused("it holds a name that is not UTF-8"));
    Change::from_report(label, text(path)?, text(new_path)?)
}

impl Hdfs {
    /// The live tree, which `None` stands for, may change between pages, and so is compared in one call.
    pub async fn snapshot_diff(&self, path: &str, older: &str, newer: Option<&str>) -> Result<Vec<Change>> {
        let (path, older) = (path.to_owned(), older.to_owned());
        let request = proto::SnapshotDiffRequest { path, older, newer: newer.unwrap_or("").into(), from: None };
        if newer.is_some() {
            match self.diff_in_pages(request.clone()).await {
                // There are pages since Hadoop 3.1.
                Err(error) if error.kind == ErrorKind::Refused => {}
                diff => return diff?.into_changes(),
            }
        }
        let reply: proto::SnapshotDiffReply = self.call("getSnapshotDiffReport", request).await?;
        reply.report.changes.iter().map(|entry| change(&entry.label, &entry.path, entry.new_path())).collect()
    }

    async fn diff_in_pages(&self, mut request: proto::SnapshotDiffRequest) -> Result<PagedDiff> {
        let mut diff = PagedDiff::default();
        request.from = Some(PagedDiff::START);
        while request.from.is_some() {
            let reply: proto::DiffPageReply = self.call("getSnapshotDiffReportListing", request.clone()).await?;
            request.from = diff.add(reply.page);
        }
        Ok(diff)
    }
}
