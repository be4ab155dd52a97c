//! Renames behind a Router, whose mount may spread the files of one directory over several subclusters.
//!
//! A Router renames within the source's subcluster. A file of the new name in another is neither noticed nor replaced,
//! and may go on hiding the new one.

use async_trait::async_trait;
use hadoop_rpc::random_bytes;
use store::{Error, ErrorKind, Result, Status};

use crate::{Hdfs, error};

/// Leaves room for an ending within a NameNode's limit of 255 bytes.
const MAX_STEM_BYTES: usize = 230;
/// Bounds the old files of one name that are moved aside: each subcluster may hold one.
const MAX_SUBCLUSTERS: usize = 64;

/// The plain calls, over RPC or WebHDFS.
#[async_trait]
pub trait Router: Sync {
    async fn stat(&self, path: &str) -> Result<Option<Status>>;

    /// Names the subcluster of a file. `None` if it has no block.
    async fn block_pool(&self, path: &str) -> Result<Option<String>>;

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()>;

    async fn delete(&self, path: &str) -> Result<()>;
}

/// One step if the old file is in the subcluster of the new one. Otherwise it is moved aside first.
pub async fn rename(router: &dyn Router, from: &str, to: &str, overwrite: bool) -> Result<()> {
    let Some(old) = router.stat(to).await? else { return router.rename(from, to, overwrite).await };
    let new = router.stat(from).await?.ok_or_else(Error::not_found)?;
    if !overwrite || old.is_directory != new.is_directory {
        return Err(Error::new(ErrorKind::AlreadyExists, format!("{to} exists already")));
    }
    // A Router renames a directory in every subcluster.
    if new.is_directory || from == to || share_subcluster(router, from, to).await? {
        return router.rename(from, to, true).await;
    }
    let (aside, mut copies) = (aside_path(from), 0);
    let replaced = async {
        while copies == 0 || router.stat(to).await?.is_some_and(|status| !status.is_directory) {
            if copies == MAX_SUBCLUSTERS {
                return Err(Error::other("the Router goes on showing the old file"));
            }
            router.rename(to, &aside, false).await?;
            copies += 1;
        }
        router.rename(from, to, false).await
    };
    if let Err(error) = replaced.await {
        return Err(match copies == 0 || restore(router, &aside, to).await {
            true => error,
            false => Error::new(error.kind, format!("{error}; the old file is kept as {aside}")),
        });
    }
    for _ in 0..copies {
        if let Err(cause) = router.delete(&aside).await {
            tracing::warn!("cannot delete {aside}, the file that {to} replaced: {cause}");
        }
    }
    Ok(())
}

async fn share_subcluster(router: &dyn Router, first: &str, second: &str) -> Result<bool> {
    let Some(pool) = router.block_pool(first).await? else { return Ok(false) };
    Ok(router.block_pool(second).await? == Some(pool))
}

/// A name for the old file. It starts like `path`, so that the sweep of temporary files finds it too.
fn aside_path(path: &str) -> String {
    let (directory, name) = path.rsplit_once('/').unwrap_or_default();
    format!(
        "{directory}/{}.old.{}",
        &name[..name.floor_char_boundary(MAX_STEM_BYTES)],
        hex::encode(random_bytes::<4>())
    )
}

/// Moves the old file back, unless the name is taken: a rename whose reply was lost may have succeeded.
async fn restore(router: &dyn Router, aside: &str, path: &str) -> bool {
    matches!(router.stat(path).await, Ok(None)) && router.rename(aside, path, false).await.is_ok()
}

impl Hdfs {
    /// Asks once, with a call that changes nothing: a NameNode answers it for any user, and a Router does not have it.
    pub async fn is_router(&self) -> Result<bool> {
        let ask = || async {
            match self.namenode.call::<()>("getDataEncryptionKey", &()).await {
                Ok(()) => Ok(false),
                // Any refusal counts as a Router, whose way of renaming is safe on a NameNode too.
                Err(hadoop_rpc::Error::Remote(_)) => Ok(true),
                Err(error) => Err(error::from_rpc(error)),
            }
        };
        self.is_router.get_or_try_init(ask).await.copied()
    }
}

#[async_trait]
impl Router for Hdfs {
    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        Hdfs::stat(self, path).await
    }

    async fn block_pool(&self, path: &str) -> Result<Option<String>> {
        match self.locate(path, 0, 1).await {
            // A file that is unreadable or open can still be replaced.
            Err(error) if matches!(error.kind, ErrorKind::PermissionDenied | ErrorKind::Open) => Ok(None),
            located => Ok(located?.blocks.pop().map(|first| first.block.pool)),
        }
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        Hdfs::rename(self, from, to, overwrite).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        Hdfs::delete(self, path).await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    /// Files as path, subcluster and length. Of those with one path, the first shows.
    struct Spread {
        files: Mutex<Vec<(String, u8, u64)>>,
        renames: Mutex<usize>,
        failing_rename: Option<usize>,
    }

    impl Spread {
        fn new(files: &[(&str, u8, u64)]) -> Self {
            let files = Vec::from_iter(files.iter().map(|&(path, subcluster, len)| (path.into(), subcluster, len)));
            Spread { files: files.into(), renames: 0.into(), failing_rename: None }
        }

        fn shown(&self, path: &str) -> Option<(String, u8, u64)> {
            self.files.lock().unwrap().iter().find(|file| file.0 == path).cloned()
        }
    }

    #[async_trait]
    impl Router for Spread {
        async fn stat(&self, path: &str) -> Result<Option<Status>> {
            Ok(self.shown(path).map(|(_, _, len)| Status { len, ..Status::default() }))
        }

        async fn block_pool(&self, path: &str) -> Result<Option<String>> {
            Ok(self.shown(path).filter(|file| file.2 > 0).map(|file| file.1.to_string()))
        }

        async fn rename(&self, from: &str, to: &str, _overwrite: bool) -> Result<()> {
            let mut renames = self.renames.lock().unwrap();
            *renames += 1;
            let moved = self.shown(from).filter(|_| Some(*renames) != self.failing_rename);
            let moved = moved.ok_or_else(|| Error::other("refused"))?;
            let mut files = self.files.lock().unwrap();
            files.retain(|file| *file != moved && (file.0.as_str(), file.1) != (to, moved.1));
            files.push((to.into(), moved.1, moved.2));
            Ok(())
        }

        async fn delete(&self, path: &str) -> Result<()> {
            let shown = self.shown(path);
            self.files.lock().unwrap().retain(|file| Some(file) != shown.as_ref());
            Ok(())
        }
    }

    #[tokio::test]
    async fn no_old_file_is_left_and_within_a_subcluster_it_takes_one_step() {
        for (old, renames) in
            [(&[("/f", 0, 1)][..], 1), (&[("/f", 1, 1)], 2), (&[("/f", 1, 0)], 2), (&[("/f", 1, 1), ("/f", 2, 2)], 3)]
        {
            let router = Spread::new(&[old, &[("/new", 0, 9)]].concat());
            assert_eq!(rename(&router, "/new", "/f", false).await.unwrap_err().kind, ErrorKind::AlreadyExists);
            rename(&router, "/new", "/f", true).await.unwrap();
            assert_eq!(*router.files.lock().unwrap(), [("/f".into(), 0, 9)]);
            assert_eq!(*router.renames.lock().unwrap(), renames);
        }
    }

    #[tokio::test]
    async fn a_failure_leaves_the_old_file_under_its_name() {
        for (from, failing_rename) in [("/missing", None), ("/new", Some(1)), ("/new", Some(2))] {
            let router = Spread { failing_rename, ..Spread::new(&[("/f", 1, 1), ("/new", 0, 9)]) };
            assert!(rename(&router, from, "/f", true).await.is_err());
            assert_eq!((router.shown("/f").unwrap().2, router.files.lock().unwrap().len()), (1, 2));
        }
    }
}
