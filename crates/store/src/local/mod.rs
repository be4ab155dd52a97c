//! The machine's own files. Symbolic links are followed, as Hadoop follows them.

mod files;
mod status;

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use nix::sys::time::{TimeVal, TimeValLike};

use crate::{Capabilities, Error, ErrorKind, NewFile, Page, Reader, Result, Status, Store, Umask, Uri, Writer};
use files::{LocalReader, LocalWriter};
use status::Accounts;

/// What Hadoop reports for local files.
const BLOCK_SIZE: u64 = 32 << 20;

pub struct LocalStore {
    umask: Umask,
    accounts: Arc<Accounts>,
}

impl LocalStore {
    pub fn new(umask: Umask) -> Self {
        LocalStore { umask, accounts: Arc::default() }
    }

    async fn with_path<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Path, &Accounts) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (path, accounts) = (PathBuf::from(path), self.accounts.clone());
        blocking(move || work(&path, &accounts)).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::other)?
}

/// Hadoop's local file system keeps the CRCs of `x` in `.x.crc`, and refuses to read `x` if they are stale.
fn remove_hadoop_crcs(path: &Path) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    fs::remove_file(path.with_file_name(format!(".{name}.crc"))).ok();
}

fn is_hadoop_crc_file(directory: &Path, name: &str) -> bool {
    let checked = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc"));
    checked.is_some_and(|checked| directory.join(checked).is_file())
}

#[async_trait]
impl Store for LocalStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn default_block_size(&self) -> u64 {
        BLOCK_SIZE
    }

    async fn canonical(&self, uri: &Uri) -> Result<Uri> {
        let resolve = |path: &Path, _: &Accounts| {
            let real = path.ancestors().find_map(|at| Some(at.canonicalize().ok()?.join(path.strip_prefix(at).ok()?)));
            Ok(Uri::local(&real.as_deref().unwrap_or(path).to_string_lossy()))
        };
        self.with_path(&uri.path, resolve).await
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        self.with_path(path, |path, accounts| accounts.stat(path)).await
    }

    async fn stat_children(&self, directory: &str, names: &[&str]) -> Result<Vec<Option<Status>>> {
        let paths: Vec<_> = names.iter().map(|name| Path::new(directory).join(name)).collect();
        self.with_path(directory, move |_, accounts| paths.iter().map(|path| accounts.stat(path)).collect()).await
    }

    async fn list(&self, directory: &str, _cursor: Option<&str>) -> Result<Page> {
        let list = |directory: &Path, accounts: &Accounts| {
            let mut entries = Vec::new();
            for entry in fs::read_dir(directory)? {
                let entry = entry?;
                let name = entry.file_name().into_string();
                let name = name.map_err(|name| Error::refused(format!("the name {name:?} is not UTF-8")))?;
                if !is_hadoop_crc_file(directory, &name) {
                    entries.extend(accounts.stat(&entry.path())?.map(|status| (name, status)));
                }
            }
            // Neighbours in the listing are then neighbours on the target too, and one short listing there finds them.
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            Ok(Page { entries, ..Page::default() })
        };
        self.with_path(directory, list).await
    }

    async fn make_directory(&self, path: &str, mode: Option<u16>) -> Result<()> {
        let mode = mode.unwrap_or(self.umask.apply(0o777)).into();
        let make = move |path: &Path, _: &Accounts| match DirBuilder::new().mode(mode).create(path) {
            Err(_) if path.is_dir() => Ok(()),
            Err(error) => Err(error.into()),
            // The process's own umask must not count.
            Ok(()) => match fs::metadata(path)?.permissions().mode() {
                made if made & 0o1777 == mode => Ok(()),
                _ => Ok(fs::set_permissions(path, Permissions::from_mode(mode))?),
            },
        };
        self.with_path(path, make).await
    }

    async fn open(&self, path: &str, status: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        let status = status.clone();
        let open = move |path: &Path, _: &Accounts| {
            // Checked first, because opening a pipe would wait for ever.
            if !fs::metadata(path)?.is_file() {
                return Err(Error::refused("it is not a regular file"));
            }
            LocalReader::new(File::open(path)?, status, range)
        };
        Ok(Box::new(self.with_path(path, open).await?))
    }

    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        let (mode, overwrite) = (file.mode.unwrap_or(self.umask.apply(0o666)).into(), file.overwrite);
        let create = move |path: &Path, accounts: &Accounts| {
            if overwrite {
                // A new inode, so that other links to the old one, the source among them, keep their bytes.
                fs::remove_file(path).ok();
                remove_hadoop_crcs(path);
            }
            let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
            file.set_permissions(Permissions::from_mode(mode))?;
            let status = accounts.status(&file.metadata()?);
            Ok(LocalWriter::new(file, status))
        };
        Ok(Box::new(self.with_path(path, create).await?))
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let from = from.to_owned();
        let rename = move |to: &Path, _: &Accounts| {
            if !overwrite && to.symlink_metadata().is_ok() {
                return Err(Error::new(ErrorKind::AlreadyExists, "it exists already"));
            }
            fs::rename(from, to)?;
            remove_hadoop_crcs(to);
            Ok(())
        };
        self.with_path(to, rename).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        let delete = |path: &Path, _: &Accounts| {
            let removed = path.symlink_metadata().and_then(|found| match found.is_dir() {
                true => fs::remove_dir_all(path),
                false => fs::remove_file(path),
            });
            match removed {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => remove_hadoop_crcs(path),
            }
            Ok(())
        };
        self.with_path(path, delete).await
    }

    async fn make_durable(&self, path: &str) -> Result<()> {
        self.with_path(path, |path, _| Ok(nix::unistd::syncfs(File::open(path)?).map_err(io::Error::from)?)).await
    }

    async fn set_mode(&self, path: &str, mode: u16) -> Result<()> {
        self.with_path(path, move |path, _| Ok(fs::set_permissions(path, Permissions::from_mode(mode.into()))?)).await
    }

    async fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let (owner, group) = (owner.map(str::to_owned), group.map(str::to_owned));
        let chown = move |path: &Path, _: &Accounts| {
            let owner = owner.as_deref().map(status::user_id).transpose()?;
            let group = group.as_deref().map(status::group_id).transpose()?;
            Ok(std::os::unix::fs::chown(path, owner, group)?)
        };
        self.with_path(path, chown).await
    }

    async fn set_times(&self, path: &str, modified: i64, accessed: i64) -> Result<()> {
        let (modified, accessed) = (TimeVal::milliseconds(modified), TimeVal::milliseconds(accessed));
        let set = move |path: &Path, _: &Accounts| {
            Ok(nix::sys::stat::utimes(path, &accessed, &modified).map_err(io::Error::from)?)
        };
        self.with_path(path, set).await
    }
}
