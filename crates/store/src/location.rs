//! A path together with the store that really holds it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::{
    Attribute, Checksum, ChecksumOptions, Error, ErrorKind, FileSystem, Kind, ListOptions, Multipart, NewFile, Page,
    Reader, Result, Status, Store, Stores, Uri, Writer,
};

/// A viewfs mount is followed to its own store. Errors read `cannot <verb> <uri>: <cause>`.
#[derive(Clone)]
pub struct Location {
    /// As the user names it.
    pub uri: Uri,
    pub store: Arc<dyn Store>,
    mounted: Option<Mounted>,
}

#[derive(Clone)]
struct Mounted {
    /// The store of the mount table.
    view: Arc<dyn Store>,
    /// The URI on the store that is mounted.
    real: Uri,
}

impl dyn Stores + '_ {
    pub fn locate(&self, uri: &Uri) -> Result<Location> {
        let store = self.get(uri)?;
        Ok(match store.mounted(&uri.path) {
            Some(real) => {
                Location { uri: uri.clone(), store: self.get(&real)?, mounted: Some(Mounted { view: store, real }) }
            }
            None => Location { uri: uri.clone(), store, mounted: None },
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.uri.fmt(f)
    }
}

/// Passes on the result of a change, after a pause if its outcome is unknown. The request may still be on its way, and
/// a cleanup must not overtake it.
pub async fn pause_if_uncertain<T>(result: Result<T>) -> Result<T> {
    const LATE_CALL: Duration = Duration::from_millis(250);
    use ErrorKind::{Disconnected, Other, Unreachable};
    if result.as_ref().is_err_and(|error| matches!(error.kind, Other | Unreachable | Disconnected)) {
        tokio::time::sleep(LATE_CALL).await;
    }
    result
}

impl Location {
    /// The URI on [`Location::store`]. It differs from `uri` behind a viewfs mount.
    pub fn real(&self) -> &Uri {
        self.mounted.as_ref().map_or(&self.uri, |mounted| &mounted.real)
    }

    pub fn path(&self) -> &str {
        &self.real().path
    }

    /// Another path on the same store. For a path that may lie on another mount, use `locate`.
    pub fn join(&self, relative: &str) -> Location {
        let mounted = self
            .mounted
            .as_ref()
            .map(|Mounted { view, real }| Mounted { view: view.clone(), real: real.join(relative) });
        Location { uri: self.uri.join(relative), store: self.store.clone(), mounted }
    }

    pub fn parent(&self) -> Location {
        self.join("..")
    }

    /// Adds what was being done to an error.
    pub fn cannot<T>(&self, verb: &str, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.during(format_args!("cannot {verb} {self}")))
    }

    pub fn is_object(&self) -> bool {
        self.store.file_system().is_none()
    }

    pub fn file_system(&self) -> Result<&dyn FileSystem> {
        self.store.file_system().ok_or_else(|| Error::refused(format!("{self} is on an object store")))
    }

    pub fn multipart(&self) -> Result<&dyn Multipart> {
        self.store.multipart().ok_or_else(|| Error::refused(format!("{self} is not on an object store")))
    }

    /// See [`Multipart::server`].
    pub fn shares_server_with(&self, other: &Location) -> bool {
        let server = |location: &Location| location.store.multipart()?.server();
        server(self).is_some_and(|own| Some(own) == server(other))
    }

    pub async fn canonical(&self) -> Result<Uri> {
        self.cannot("look at", self.store.canonical(self.real()).await)
    }

    pub async fn stat(&self) -> Result<Option<Status>> {
        self.cannot("look at", self.store.stat(self.path()).await)
    }

    pub async fn list(&self, options: ListOptions<'_>) -> Result<Page> {
        self.cannot("list", self.store.list(self.path(), options).await)
    }

    /// All entries whose names start with `prefix`. A directory that is missing has none.
    pub async fn children(&self, prefix: &str) -> Result<Vec<(String, Status)>> {
        self.list_all(prefix, true).await
    }

    /// Like [`Location::children`], but a missing directory is an error.
    pub async fn known_children(&self, prefix: &str) -> Result<Vec<(String, Status)>> {
        self.list_all(prefix, false).await
    }

    async fn list_all(&self, prefix: &str, may_be_missing: bool) -> Result<Vec<(String, Status)>> {
        let (mut found, mut cursor) = (Vec::new(), None);
        loop {
            let page = match self.list(ListOptions { cursor: cursor.as_deref(), prefix, ..Default::default() }).await {
                Err(error) if error.is_missing() && cursor.is_none() && may_be_missing => return Ok(found),
                page => page?,
            };
            found.extend(page.entries.into_iter().filter(|(name, _)| name.starts_with(prefix)));
            cursor = page.cursor;
            if cursor.is_none() {
                return Ok(found);
            }
        }
    }

    pub async fn open(&self, seen: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        self.cannot("read", self.store.open(self.path(), seen, range).await)
    }

    pub async fn checksum(&self, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        self.cannot("read", self.store.checksum(self.path(), options).await)
    }

    pub async fn create(&self, file: &NewFile) -> Result<Box<dyn Writer>> {
        if file.overwrite {
            self.cannot("replace", self.check_removable())?;
        }
        self.cannot(
            "create",
            pause_if_uncertain(self.with_real_parent(|| self.store.create(self.path(), file)).await).await,
        )
    }

    pub async fn make_directory(&self, mode: Option<u16>) -> Result<()> {
        self.cannot(
            "make the directory",
            pause_if_uncertain(self.with_real_parent(|| self.store.make_directory(self.path(), mode)).await).await,
        )
    }

    /// Makes a directory and its missing ancestors, all with the same mode.
    pub fn make_directories(&self, mode: Option<u16>) -> BoxFuture<'_, Result<()>> {
        async move {
            match self.make_directory(mode).await {
                Err(error) if error.kind == ErrorKind::NotFound && self.path() != "/" => {
                    self.parent().make_directories(mode).await?;
                    self.make_directory(mode).await
                }
                result => result,
            }
        }
        .boxed()
    }

    pub async fn delete(&self, kind: Kind) -> Result<()> {
        self.cannot("delete", self.check_removable())?;
        self.cannot("delete", pause_if_uncertain(self.store.delete(self.path(), kind).await).await)
    }

    pub async fn rename(&self, to: &Location, overwrite: bool) -> Result<()> {
        let renamed = async {
            self.check_removable()?;
            to.check_removable()?;
            if !self.real().is_on_same_store(to.real()) {
                return Err(Error::refused("they are on different file systems"));
            }
            let file_system = self.file_system()?;
            pause_if_uncertain(to.with_real_parent(|| file_system.rename(self.path(), to.path(), overwrite)).await)
                .await
        };
        renamed.await.map_err(|error| error.during(format_args!("cannot move {self} to {to}")))
    }

    pub async fn set(&self, attribute: Attribute<'_>) -> Result<()> {
        self.cannot("set the attributes of", self.file_system()?.set_attribute(self.path(), attribute).await)
    }

    /// A file that is missing is not open, nor is an object.
    pub async fn is_open(&self) -> Result<bool> {
        let Some(file_system) = self.store.file_system() else { return Ok(false) };
        match file_system.is_open(self.path()).await {
            Err(error) if error.is_missing() => Ok(false),
            is_open => self.cannot("look at", is_open),
        }
    }

    pub async fn force_close(&self) -> Result<()> {
        self.cannot("close", self.file_system()?.force_close(self.path()).await)
    }

    /// Reads a whole file, unless it is longer than `limit`.
    pub async fn read_all(&self, limit: u64) -> Result<Vec<u8>> {
        self.cannot("read", crate::read_all(&*self.store, self.path(), limit).await)
    }

    fn is_in_mount_table(&self) -> bool {
        self.mounted.as_ref().is_some_and(|mounted| mounted.view.is_in_mount_table(&self.uri.path))
    }

    fn check_removable(&self) -> Result<()> {
        match self.is_in_mount_table() {
            true => Err(Error::read_only_in_view(&self.uri.path, "is part of the mount table")),
            false => Ok(()),
        }
    }

    /// A directory that the mount table shows may not exist yet on the store behind it.
    async fn with_real_parent<T, F: Future<Output = Result<T>>>(&self, make: impl Fn() -> F) -> Result<T> {
        match make().await {
            Err(error) if error.kind == ErrorKind::NotFound && self.parent().is_in_mount_table() => {}
            made => return made,
        }
        let real = Location { uri: self.real().parent(), store: self.store.clone(), mounted: None };
        real.make_directories(None).await?;
        make().await
    }
}
