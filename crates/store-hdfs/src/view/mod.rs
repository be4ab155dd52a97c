//! viewfs: other stores, mounted into one tree.

mod overload;
mod table;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use hadoop_conf::Configuration;
use store::{
    AclEntry, Attribute, Error, FileSystem, Kind, ListOptions, Location, Multipart, NewFile, Page, Properties, Reader,
    Result, Status, Store, Stores, Uri, Writer, Xattr, join_path,
};

pub use overload::DIRECT_SCHEME;
use table::MountTable;

/// Serves the directories that hold mounts. Every other path is left to its mount's store: see [`Store::mounted`].
///
/// A directory that is on no mount is internal: it exists only in the table, and cannot be changed.
pub struct ViewStore {
    table: MountTable,
    stores: Arc<dyn Stores>,
    block_size: u64,
}

impl ViewStore {
    /// `stores` is first asked when a mount is used.
    pub fn new(authority: &str, conf: &Configuration, stores: Arc<dyn Stores>) -> Result<Self> {
        Self::with_table(MountTable::new(authority, conf)?, conf, stores)
    }

    /// The view that the configuration puts behind a URI of another scheme, if any.
    pub fn behind(uri: &Uri, conf: &Configuration, stores: Arc<dyn Stores>) -> Result<Option<Self>> {
        let Some(name) = overload::table_behind(uri, conf)? else { return Ok(None) };
        Self::with_table(MountTable::overloading(name, conf)?, conf, stores).map(Some)
    }

    fn with_table(table: MountTable, conf: &Configuration, stores: Arc<dyn Stores>) -> Result<Self> {
        Ok(ViewStore { table, stores, block_size: conf.size("dfs.blocksize")?.unwrap_or(128 << 20) })
    }

    fn holds_mounts(&self, path: &str) -> bool {
        !self.table.names_in(path).is_empty()
    }

    /// The path's location on its mount's store. `None` for an internal directory, and for a path outside every mount.
    fn real(&self, path: &str) -> Result<Option<Location>> {
        let place = self.table.resolve(path).filter(|place| place.mount_point.is_some() || !self.holds_mounts(path));
        place.map(|place| self.stores.locate(&place.uri)).transpose()
    }

    /// A page of the real directory that `directory` resolves to, which knows nothing of mount points.
    async fn list_behind(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        let uri = self.table.resolve(directory).ok_or_else(Error::not_found)?.uri;
        self.stores.get(&uri)?.list(&uri.path, ListOptions { subtrees: false, ..options }).await
    }

    fn refusal(&self, path: &str) -> Error {
        match self.mounted(path) {
            _ if self.is_in_mount_table(path) => Error::read_only_in_view(path, "is part of the mount table"),
            Some(real) => Error::refused(format!("{path} is reached through its mount, as {real}")),
            None => Error::read_only_in_view(path, "lies outside every mount"),
        }
    }
}

#[async_trait]
impl Store for ViewStore {
    /// A property holds if any mount has it, since the others refuse it by name.
    /// Concat is the exception: a job plans on it, so every mount must have it.
    fn properties(&self) -> Properties {
        let mounts = self.table.targets().filter_map(|uri| self.stores.get(uri).ok());
        let mounts: Vec<Properties> = mounts.map(|store| store.properties()).collect();
        Properties {
            blocks: mounts.iter().any(|mount| mount.blocks),
            block_size: self.block_size,
            checksums: mounts.iter().any(|mount| mount.checksums),
            unchecked_reads: mounts.iter().any(|mount| mount.unchecked_reads),
            acls: mounts.iter().any(|mount| mount.acls),
            xattrs: mounts.iter().any(|mount| mount.xattrs),
            erasure_coding: mounts.iter().any(|mount| mount.erasure_coding),
            append: mounts.iter().any(|mount| mount.append),
            concat: mounts.iter().all(|mount| mount.concat),
            ..Properties::default()
        }
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        Some(self)
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        None
    }

    fn mounted(&self, path: &str) -> Option<Uri> {
        self.table.resolve(path).filter(|_| !self.holds_mounts(path)).map(|place| place.uri)
    }

    fn is_in_mount_table(&self, path: &str) -> bool {
        self.table.is_mount_point(path) || self.holds_mounts(path)
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        let found = match self.real(path)? {
            Some(real) => real.store.stat(real.path()).await?,
            None => None,
        };
        if !self.holds_mounts(path) {
            return Ok(found);
        }
        let internal = Status { is_directory: true, mode: 0o555, ..Status::default() };
        Ok(Some(found.filter(|status| status.is_directory).unwrap_or(internal)))
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        let mounts = self.table.names_in(directory);
        let mut page = match self.list_behind(directory, options).await {
            Err(error) if error.is_missing() && !mounts.is_empty() && options.cursor.is_none() => Page::default(),
            page => page?,
        };
        page.entries.retain(|(name, _)| !mounts.contains(name.as_str()));
        page.unusable.retain(|(name, _)| !mounts.contains(name.as_str()));
        if options.cursor.is_none() {
            for name in mounts {
                page.entries.extend(self.stat(&join_path(directory, name)).await?.map(|status| (name.into(), status)));
            }
        }
        Ok(page)
    }

    async fn open(&self, path: &str, _seen: &Status, _range: Range<u64>) -> Result<Box<dyn Reader>> {
        Err(self.refusal(path))
    }

    async fn create(&self, path: &str, _file: &NewFile) -> Result<Box<dyn Writer>> {
        Err(self.refusal(path))
    }

    async fn make_directory(&self, path: &str, _mode: Option<u16>) -> Result<()> {
        if self.holds_mounts(path) { Ok(()) } else { Err(self.refusal(path)) }
    }

    async fn delete(&self, path: &str, _kind: Kind) -> Result<()> {
        Err(self.refusal(path))
    }
}

#[async_trait]
impl FileSystem for ViewStore {
    async fn rename(&self, from: &str, _to: &str, _overwrite: bool) -> Result<()> {
        Err(self.refusal(from))
    }

    async fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        Err(self.refusal(path))
    }

    async fn concat(&self, path: &str, _parts: &[String]) -> Result<()> {
        Err(self.refusal(path))
    }

    async fn is_open(&self, path: &str) -> Result<bool> {
        if self.mounted(path).is_some() { Err(self.refusal(path)) } else { Ok(false) }
    }

    async fn force_close(&self, path: &str) -> Result<()> {
        Err(self.refusal(path))
    }

    async fn sync(&self, path: &str) -> Result<()> {
        let behind = self.table.resolve(path).map(|place| place.uri);
        for uri in behind.iter().chain(self.table.targets_below(path)) {
            let store = self.stores.get(uri)?;
            let Some(file_system) = store.file_system() else { continue };
            match file_system.sync(&uri.path).await {
                Err(error) if error.is_missing() => {}
                synced => synced?,
            }
        }
        Ok(())
    }

    async fn set_attribute(&self, path: &str, attribute: Attribute<'_>) -> Result<()> {
        let real = self.real(path)?.ok_or_else(|| self.refusal(path))?;
        real.file_system()?.set_attribute(real.path(), attribute).await
    }

    async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        let Some(real) = self.real(path)? else { return Ok(Vec::new()) };
        real.file_system()?.acl(real.path()).await
    }

    async fn xattrs(&self, path: &str) -> Result<Vec<Xattr>> {
        let Some(real) = self.real(path)? else { return Ok(Vec::new()) };
        real.file_system()?.xattrs(real.path()).await
    }
}
