//! The listing: every file and directory of a job, each with its place in the target.

mod claims;
mod pages;
mod prepared;
mod scratch;
mod sorted;
mod splits;
mod walk;

use futures::stream::BoxStream;
use hadoop_io::CopyListingFileStatus;
use store::{Status, Uri};

use crate::model::markers::marked_by;
use crate::model::{Item, JobError, ListedMarker};
pub use prepared::ListingFile;
pub(crate) use scratch::{LEFT_OUT, LISTING, ListingWriter, MARKERS, Roots, create, records, roots};
pub use scratch::{MORE_ROOTS, PREPARED, SETTLED, client_files};
pub(crate) use sorted::{SortedKeys, SortedWalk, key_and_kind, sort_keys, sort_walk};
pub(crate) use splits::{MAX_SPLIT_AGE, Split, SplitWriter, read_items};
pub(crate) use walk::Walk;

/// Apache's record has no field for an object's ETag, so that of a `_SUCCESS` file travels as this xattr.
const MARKER_VERSION: &str = "trusted.rdistcp.version";

/// A source of entries. A job walks its roots, unless [`crate::job::Job::listing`] gives it one of these.
///
/// The entries of such a listing may come in any order, and directories may be left out. The job takes all of them,
/// and refuses keys that repeat or leave the target, before it writes anything.
///
/// ```
/// use engine::JobError;
/// use engine::listing::{Entry, Found, Listing};
/// use futures::stream::{self, BoxStream, StreamExt};
/// use store::{Status, Uri};
///
/// /// Copies chosen files to the top of the target, under numbered names.
/// struct Numbered(Vec<(Uri, Status)>);
///
/// impl Listing for Numbered {
///     fn pages(self: Box<Self>) -> BoxStream<'static, Result<Vec<Found>, JobError>> {
///         let entry = |(n, (source, status))| Found::Entry(Entry { key: format!("/part-{n}"), source, status });
///         stream::iter([Ok(self.0.into_iter().enumerate().map(entry).collect())]).boxed()
///     }
/// }
///
/// let listing = Box::new(Numbered(vec![(Uri::local("/data/a"), Status::default())]));
/// let page = tokio::runtime::Runtime::new()?.block_on(listing.pages().next()).unwrap()?;
/// assert!(matches!(&page[..], [Found::Entry(entry)] if entry.key == "/part-0"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Listing: Send {
    /// The entries, in pages of any size. An error ends the job.
    fn pages(self: Box<Self>) -> BoxStream<'static, Result<Vec<Found>, JobError>>;
}

#[derive(Debug)]
pub enum Found {
    Entry(Entry),
    /// A directory whose contents are unknown. It fails the job, unless it `is_excluded` or failures are ignored.
    /// Either way, nothing below its key is deleted.
    Unreadable {
        key: String,
        source: Uri,
        cause: String,
        is_excluded: bool,
    },
    /// Under `--live`, a directory that was gone when its turn came. Nothing below its key is deleted.
    Vanished {
        key: String,
        source: Uri,
    },
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// What the destination adds to the target's path: nothing, or text that starts with a slash.
    pub key: String,
    pub source: Uri,
    pub status: Status,
}

impl Entry {
    pub(crate) fn from_record((key, record): (String, CopyListingFileStatus)) -> Result<Self, JobError> {
        let version = record.xattrs.into_iter().flatten().find(|(name, _)| name == MARKER_VERSION);
        let status = Status {
            version: version.and_then(|(_, value)| String::from_utf8(value?).ok()),
            is_directory: record.is_directory,
            len: record.length,
            replication: record.replication,
            block_size: record.block_size,
            modified: record.modification_time,
            accessed: record.access_time,
            mode: record.permission & 0o1777,
            owner: record.owner,
            group: record.group,
            ..Status::default()
        };
        Ok(Entry { key, source: Uri::parse(&record.path)?, status })
    }

    pub(crate) fn into_record(self) -> (String, CopyListingFileStatus) {
        (self.key, record_of(self.source.to_string(), self.status))
    }
}

pub(crate) fn record_of(path: String, status: Status) -> CopyListingFileStatus {
    let version = status.version.filter(|_| marked_by(&path).is_some());
    CopyListingFileStatus {
        xattrs: version.map(|version| vec![(MARKER_VERSION.into(), Some(version.into_bytes()))]),
        path,
        length: status.len,
        is_directory: status.is_directory,
        replication: status.replication,
        block_size: status.block_size,
        modification_time: status.modified,
        access_time: status.accessed,
        permission: status.mode,
        owner: status.owner,
        group: status.group,
        chunk_length: status.len,
        ..CopyListingFileStatus::default()
    }
}

impl From<Entry> for Item {
    fn from(Entry { key, source, status }: Entry) -> Item {
        let marker = marked_by(&key).filter(|_| !status.is_directory);
        let marker = marker.map(|_| ListedMarker { modified: status.modified, version: status.version });
        Item { marker, ..Item::new(key, source, status.len, status.is_directory) }
    }
}
