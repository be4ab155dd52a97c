//! The machine's own files. Symbolic links are followed as in Hadoop, except after [`Store::without_links_below`].

mod crc_files;
mod files;
mod links;
mod names;
mod rename;
mod status;
#[cfg(test)]
mod tests;
mod tree;

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use nix::errno::Errno;
use nix::sys::time::{TimeVal, TimeValLike};
use nix::unistd::AccessFlags;

use crate::{
    Attribute, Error, ErrorKind, FileSystem, Kind, ListOptions, Multipart, NewFile, Page, Properties, Reader, Result,
    Status, Store, Stores, Umask, Uri, Writer,
};
use crc_files::remove_crcs_of;
use files::{LocalReader, LocalWriter};
use tree::Tree;

/// What Hadoop reports for local files.
const BLOCK_SIZE: u64 = 32 << 20;

pub struct LocalStore {
    umask: Umask,
    tree: Arc<Tree>,
}

/// The [`Stores`] of a program that meets only local files.
pub struct LocalFiles;

impl Stores for LocalFiles {
    fn get(&self, _: &Uri) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(LocalStore::new(Umask::from_conf(&Default::default())?)))
    }
}

impl LocalStore {
    pub fn new(umask: Umask) -> Self {
        LocalStore { umask, tree: Arc::default() }
    }

    async fn with_tree<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Path, &Tree) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (path, tree) = (PathBuf::from(path), self.tree.clone());
        blocking(move || work(&path, &tree)).await
    }

    /// For work on the name itself, which may be a link. No ancestor may be a link that is not followed.
    async fn with_name<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Path, &Tree) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_tree(path, |path, tree| tree.links.check_ancestors(path).and_then(|()| work(path, tree))).await
    }

    /// For work on the file that a name leads to. The name too must not be a link that is not followed.
    async fn with_inode<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Path, &Tree) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_name(path, |path, tree| tree.links.refuse_opaque(path).and_then(|()| work(path, tree))).await
    }

    async fn set_mode(&self, path: &str, mode: u16) -> Result<()> {
        self.with_inode(path, move |path, _| Ok(fs::set_permissions(path, Permissions::from_mode(mode.into()))?)).await
    }

    async fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let (owner, group) = (owner.map(str::to_owned), group.map(str::to_owned));
        let chown = move |path: &Path, _: &Tree| {
            let owner = owner.as_deref().map(status::user_id).transpose()?;
            let group = group.as_deref().map(status::group_id).transpose()?;
            Ok(std::os::unix::fs::chown(path, owner, group)?)
        };
        self.with_inode(path, chown).await
    }

    async fn set_times(&self, path: &str, modified: i64, accessed: i64) -> Result<()> {
        let (modified, accessed) = (TimeVal::milliseconds(modified), TimeVal::milliseconds(accessed));
        let set = move |path: &Path, _: &Tree| {
            Ok(nix::sys::stat::utimes(path, &accessed, &modified).map_err(io::Error::from)?)
        };
        self.with_inode(path, set).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::other)?
}

/// Checks the type first, because opening a pipe would wait for ever.
fn open_regular(path: &Path, options: &OpenOptions) -> Result<File> {
    match fs::metadata(path)?.is_file() {
        true => Ok(options.open(path)?),
        false => Err(Error::refused("it is not a regular file")),
    }
}

#[async_trait]
impl Store for LocalStore {
    fn properties(&self) -> Properties {
        Properties { block_size: BLOCK_SIZE, append: true, ..Properties::default() }
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        Some(self)
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        None
    }

    fn without_links_below(&self, root: &str) -> Option<Arc<dyn Store>> {
        let mut tree = Tree::clone(&self.tree);
        tree.links.opaque_below = Some(root.into());
        Some(Arc::new(LocalStore { umask: self.umask, tree: tree.into() }))
    }

    async fn canonical(&self, uri: &Uri) -> Result<Uri> {
        self.with_tree(&uri.path, |path, tree| Ok(Uri::local(&tree.links.resolve(path).to_string_lossy()))).await
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        let uri = Uri::local(path);
        Ok(self.stat_many(&uri.parent().path, &[uri.name()], false).await?.pop().flatten())
    }

    async fn stat_many(&self, directory: &str, names: &[&str], _hints: bool) -> Result<Vec<Option<Status>>> {
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        self.with_tree(directory, move |directory, tree| tree.stat_many(directory, &names)).await
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        let (cursor, prefix) = (options.cursor.map(str::to_owned), options.prefix.to_owned());
        let list = move |directory: &Path, tree: &Tree| {
            tree.list(directory, ListOptions { cursor: cursor.as_deref(), prefix: &prefix, ..Default::default() })
        };
        self.with_tree(directory, list).await
    }

    async fn make_directory(&self, path: &str, mode: Option<u16>) -> Result<()> {
        let mode = mode.unwrap_or(self.umask.apply(0o777)).into();
        let make = move |path: &Path, tree: &Tree| match DirBuilder::new().mode(mode).create(path) {
            Err(_) if !tree.links.is_opaque(path) && path.is_dir() => Ok(()),
            Err(error) => Err(error.into()),
            // The process's own umask must not count.
            Ok(()) => match fs::metadata(path)?.permissions().mode() {
                made if made & 0o1777 == mode => Ok(()),
                _ => Ok(fs::set_permissions(path, Permissions::from_mode(mode))?),
            },
        };
        self.with_name(path, make).await
    }

    async fn open(&self, path: &str, seen: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        let seen = seen.clone();
        let open =
            |path: &Path, _: &Tree| LocalReader::new(open_regular(path, File::options().read(true))?, seen, range);
        Ok(Box::new(self.with_inode(path, open).await?))
    }

    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        let (mode, overwrite) = (file.mode.unwrap_or(self.umask.apply(0o666)).into(), file.overwrite);
        let create = move |path: &Path, tree: &Tree| {
            if overwrite {
                // A new inode, so that other links to the old one, the source among them, keep their bytes.
                fs::remove_file(path).ok();
            }
            let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            remove_crcs_of(path);
            file.set_permissions(Permissions::from_mode(mode))?;
            let status = tree.accounts.status(&file.metadata()?);
            Ok(LocalWriter::new(file, status))
        };
        Ok(Box::new(self.with_name(path, create).await?))
    }

    async fn delete(&self, path: &str, _kind: Kind) -> Result<()> {
        let delete = |path: &Path, _: &Tree| match path.symlink_metadata()?.is_dir() {
            true => Ok(fs::remove_dir_all(path)?),
            false => Ok(fs::remove_file(path).map(|()| remove_crcs_of(path))?),
        };
        match self.with_name(path, delete).await {
            Err(error) if error.is_missing() => Ok(()),
            deleted => deleted,
        }
    }
}

#[async_trait]
impl FileSystem for LocalStore {
    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let from = PathBuf::from(from);
        let rename = move |to: &Path, tree: &Tree| {
            tree.links.check_ancestors(&from)?;
            if overwrite { fs::rename(&from, to) } else { rename::rename_to_new_name(&from, to) }?;
            if !to.is_dir() {
                remove_crcs_of(&from);
                remove_crcs_of(to);
            }
            Ok(())
        };
        self.with_name(to, rename).await
    }

    async fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        let append = |path: &Path, tree: &Tree| {
            let file = open_regular(path, File::options().append(true))?;
            remove_crcs_of(path);
            let status = tree.accounts.status(&file.metadata()?);
            Ok(LocalWriter::new(file, status))
        };
        Ok(Box::new(self.with_inode(path, append).await?))
    }

    async fn concat(&self, _path: &str, _parts: &[String]) -> Result<()> {
        Err(Error::unsupported("concat"))
    }

    async fn is_open(&self, _path: &str) -> Result<bool> {
        Ok(false)
    }

    /// The kernel closes a file when its writer dies.
    async fn force_close(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    /// One call for the whole file system costs far less than one for each file.
    async fn sync(&self, path: &str) -> Result<()> {
        let sync = |path: &Path, _: &Tree| Ok(nix::unistd::syncfs(File::open(path)?).map_err(io::Error::from)?);
        self.with_inode(path, sync).await
    }

    async fn set_attribute(&self, path: &str, attribute: Attribute<'_>) -> Result<()> {
        match attribute {
            Attribute::Mode(mode) => self.set_mode(path, mode).await,
            Attribute::Owner { owner, group } => self.set_owner(path, owner, group).await,
            Attribute::Times { modified, accessed } => self.set_times(path, modified, accessed).await,
            Attribute::Replication(_) => Err(Error::unsupported("replication")),
            Attribute::Acl(_) => Err(Error::unsupported("ACLs")),
            Attribute::Xattr(_) => Err(Error::unsupported("extended attributes")),
            Attribute::ErasurePolicy(_) => Err(Error::unsupported("erasure coding")),
            Attribute::StoragePolicy(_) | Attribute::Quota(..) => Err(Error::unsupported("storage policies or quotas")),
        }
    }

    async fn check_write(&self, path: &str, is_directory: bool) -> Result<()> {
        let wanted = if is_directory { AccessFlags::W_OK | AccessFlags::X_OK } else { AccessFlags::W_OK };
        let check = move |path: &Path, _: &Tree| match nix::unistd::access(path, wanted) {
            Err(Errno::EROFS) => Err(Error::new(ErrorKind::PermissionDenied, "the file system is read-only")),
            answer => Ok(answer.map_err(io::Error::from)?),
        };
        self.with_inode(path, check).await
    }
}
