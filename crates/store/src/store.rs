//! What every store can do. The rest is in [`FileSystem`] and [`Multipart`].

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{
    Checksum, Chunking, CombineMode, FileSystem, Multipart, Reader, Result, Status, StoragePolicy, Uri, Writer,
    join_path,
};

/// Finds the store behind a URI's scheme and authority.
pub trait Stores: Send + Sync {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Properties {
    /// Files have their own block size and replication.
    pub blocks: bool,
    /// The block size that new files get.
    pub block_size: u64,
    pub checksums: bool,
    /// Reads carry no checksums, so a byte that is damaged on its way goes unnoticed.
    pub unchecked_reads: bool,
    /// Downloads cost money, so a file is not read merely to be compared.
    pub billed_reads: bool,
    pub acls: bool,
    pub xattrs: bool,
    pub erasure_coding: bool,
    /// Storage policies and quotas.
    pub policies: bool,
    pub append: bool,
    pub concat: bool,
    /// A directory exists while anything lies below it. It has no attributes, and may share its name with a file.
    pub implied_directories: bool,
    /// The store reliably refuses a new object whose name is taken. S3 does not count, since many of its servers
    /// cannot.
    pub conditional_writes: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ListOptions<'a> {
    /// The [`Page::cursor`] of the page before.
    pub cursor: Option<&'a str>,
    /// Names that do not start with this may be left out.
    pub prefix: &'a str,
    /// Fill [`Page::subtrees`], as far as that is cheaper than listing each directory.
    pub subtrees: bool,
    /// Set [`Status::is_open`], if that takes no call for each file.
    pub open_files: bool,
    /// List the [hidden objects](crate::is_hidden_object) too.
    pub hidden: bool,
}

/// Part of a directory, of bounded size.
#[derive(Debug, Default)]
pub struct Page {
    pub entries: Vec<(String, Status)>,
    /// Leads to the next page, if there is one.
    pub cursor: Option<String>,
    /// Names here that cannot be copied, each with the reason: a key such as `a//b`, a link that leads in a circle.
    pub unusable: Vec<(String, String)>,
    /// The paths and whole listings of some directories below this one.
    pub subtrees: Vec<(String, Page)>,
}

#[derive(Clone, Copy, Debug)]
pub struct ChecksumOptions<'a> {
    /// The checksum covers this many bytes from the start.
    pub len: u64,
    /// The store may answer in the other combine mode.
    pub combine_mode: CombineMode,
    /// A status whose hint may save a call. The answer may then be for the file as this status describes it.
    pub seen: Option<&'a Status>,
}

/// A machine of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub rack: String,
}

/// Which of the two is meant. On an object store, a file and a directory may have one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Redundancy {
    /// Whatever its directory says.
    #[default]
    Inherited,
    Replicated,
    ErasureCoded(String),
}

/// The shape of a file to create. What is left out comes from the job's configuration.
#[derive(Clone, Debug, Default)]
pub struct NewFile {
    /// Without it, a name that is taken is `AlreadyExists`. An object store says so when the writer is closed.
    pub overwrite: bool,
    pub mode: Option<u16>,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
    pub chunking: Option<Chunking>,
    pub redundancy: Redundancy,
    /// Stores ignore this. The caller sets the policy itself, before it writes the first byte.
    pub storage_policy: Option<StoragePolicy>,
    /// The exact length, if it is known. Without it, an object store never asks for a rewind.
    pub len: Option<u64>,
    /// The file will be read again, so it gets no storage class that would need a restore.
    pub stays_readable: bool,
    /// An object of known length goes up in one request, whatever the size of a part. It is for a caller that records
    /// no upload, and so could not have one aborted after a kill. The store may hold the whole object in memory.
    pub in_one_request: bool,
    /// Text that an object keeps in its metadata: printable ASCII, up to [`crate::MAX_ATTRIBUTES_BYTES`].
    pub attributes: Option<String>,
}

/// A tree of files. Paths are absolute and normalised. No method that changes data has a default.
#[async_trait]
pub trait Store: Send + Sync {
    fn properties(&self) -> Properties;

    /// `None` for an object store. There a file takes its name, whole, when its writer is closed.
    fn file_system(&self) -> Option<&dyn FileSystem>;

    fn multipart(&self) -> Option<&dyn Multipart>;

    /// The time of the store's quickest answer to this process, once it has answered over a network.
    fn round_trip(&self) -> Option<Duration> {
        None
    }

    /// The server of an object store. Settings choose it, so that one URI may mean several places.
    fn endpoint(&self) -> Option<&str> {
        None
    }

    /// For a mount table: the real URI of a path, if all below it lies on that one mount. See [`crate::Location`].
    fn mounted(&self, _path: &str) -> Option<Uri> {
        None
    }

    /// Whether a path is a mount point, or a directory above one. It can then be neither deleted nor replaced.
    fn is_in_mount_table(&self, _path: &str) -> bool {
        false
    }

    /// This store, but following no symbolic link below `root`. `None` if it has no links.
    ///
    /// Such a link shows as a file that cannot be read and equals no other. Nothing lies below it.
    fn without_links_below(&self, _root: &str) -> Option<Arc<dyn Store>> {
        None
    }

    /// Where a path really is, behind links and other names of this store. It need not exist.
    async fn canonical(&self, uri: &Uri) -> Result<Uri> {
        Ok(uri.clone())
    }

    /// `None` if nothing is there, also when an ancestor is a file.
    async fn stat(&self, path: &str) -> Result<Option<Status>>;

    /// [`Store::stat`] for many names in one directory, in as few calls as the store can manage. With `hints`, the
    /// statuses may bring what makes [`Store::checksum`] cheaper.
    async fn stat_many(&self, directory: &str, names: &[&str], _hints: bool) -> Result<Vec<Option<Status>>> {
        stat_each(self, directory, names).await
    }

    /// Entries come in an order that only the store knows.
    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page>;

    /// Reads part of the file that `seen` describes. Fails with `Changed` or `Open` rather than read another.
    async fn open(&self, path: &str, seen: &Status, range: Range<u64>) -> Result<Box<dyn Reader>>;

    /// Each block in the first `len` bytes of a file, with the hosts that hold all of it. Empty if that is not known.
    async fn block_hosts(&self, _path: &str, _len: u64) -> Result<Vec<(Range<u64>, Vec<Host>)>> {
        Ok(Vec::new())
    }

    /// `None` if the store has none.
    async fn checksum(&self, _path: &str, _options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        Ok(None)
    }

    /// A missing parent is `NotFound`, except on a store that always creates parents.
    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>>;

    /// Succeeds if the directory exists. A missing parent is `NotFound`, except on a store that always creates parents.
    async fn make_directory(&self, path: &str, mode: Option<u16>) -> Result<()>;

    /// Removes a file or a whole tree, and succeeds if it is already gone. Only an object store heeds `kind`.
    async fn delete(&self, path: &str, kind: Kind) -> Result<()>;
}

/// [`Store::stat_many`] with one call for each name.
pub async fn stat_each<S: Store + ?Sized>(store: &S, directory: &str, names: &[&str]) -> Result<Vec<Option<Status>>> {
    let paths: Vec<String> = names.iter().map(|name| join_path(directory, name)).collect();
    stream::iter(paths).map(|path| async move { store.stat(&path).await }).buffered(16).try_collect().await
}
