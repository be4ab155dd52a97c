//! What a store with real directories can do beyond [`crate::Store`].

use async_trait::async_trait;

use crate::{AclEntry, Edits, Error, QuotaKind, Quotas, Result, StoragePolicy, Writer, Xattr};

/// A feature that the store's [`crate::Properties`] do not declare is refused with [`Error::unsupported`].
#[async_trait]
pub trait FileSystem: Send + Sync {
    /// Atomic, except that HttpFS, and a Router between subclusters, take two steps to overwrite. Without `overwrite`,
    /// an existing destination is `AlreadyExists`. A missing source or a missing parent of the destination is
    /// `NotFound`.
    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()>;

    /// Writes at the end of a closed file.
    async fn append(&self, path: &str) -> Result<Box<dyn Writer>>;

    /// Moves the bytes of `parts`, its siblings, to the end of `path`.
    async fn concat(&self, path: &str, parts: &[String]) -> Result<()>;

    /// Whether some client is writing the file, as far as the store can tell.
    async fn is_open(&self, path: &str) -> Result<bool>;

    /// How much can be read of a file that is open for writing. `None` if it is not.
    async fn readable_len(&self, _path: &str) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Recovers a file's lease from its writer, and closes it at whatever length it has reached.
    async fn force_close(&self, path: &str) -> Result<()>;

    /// Makes the closed files at and below `path` outlast a power cut, if closing has not done that.
    async fn sync(&self, path: &str) -> Result<()>;

    async fn set_attribute(&self, path: &str, attribute: Attribute<'_>) -> Result<()>;

    /// `PermissionDenied` if the user may not extend this file, or add and remove this directory's entries. A store
    /// that cannot tell allows it.
    async fn check_write(&self, _path: &str, _is_directory: bool) -> Result<()> {
        Ok(())
    }

    async fn quotas(&self, _directory: &str) -> Result<Quotas> {
        Err(Error::unsupported("quotas"))
    }

    /// The entries beyond those that the mode implies.
    async fn acl(&self, _path: &str) -> Result<Vec<AclEntry>> {
        Err(Error::unsupported("ACLs"))
    }

    async fn xattrs(&self, _path: &str) -> Result<Vec<Xattr>> {
        Err(Error::unsupported("extended attributes"))
    }

    /// What happened below a directory between two of its snapshots. `None` stands for the live tree.
    async fn snapshot_diff(&self, _directory: &str, _older: &str, _newer: Option<&str>) -> Result<Vec<Change>> {
        Err(Error::unsupported("snapshots"))
    }

    /// The last transaction id of the whole file system. It may not be durable yet.
    async fn last_edit(&self) -> Result<u64> {
        Err(Error::unsupported("events"))
    }

    /// One batch of the changes from this transaction id on. It does not wait for new ones.
    async fn edits(&self, _from: u64) -> Result<Edits> {
        Err(Error::unsupported("events"))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Attribute<'a> {
    Mode(u16),
    Owner {
        owner: Option<&'a str>,
        group: Option<&'a str>,
    },
    Times {
        modified: i64,
        accessed: i64,
    },
    Replication(u16),
    /// Replaces the whole ACL, and with it the mode's nine bits. It includes the entries that the mode implies.
    Acl(&'a [AclEntry]),
    Xattr(&'a Xattr),
    /// Only a directory can be given one.
    ErasurePolicy(&'a str),
    StoragePolicy(StoragePolicy),
    /// `None` removes the quota.
    Quota(QuotaKind, Option<u64>),
}

/// Paths are relative, each with a leading slash, and name their ancestors as the older snapshot does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// What lies below a new directory is not reported.
    Created(String),
    Deleted(String),
    Modified(String),
    /// `to` alone is a path of the newer snapshot.
    Renamed {
        from: String,
        to: String,
    },
}

impl Change {
    /// Reads one entry of a snapshot diff report. `kind` is RPC's label or WebHDFS's name.
    pub fn from_report(kind: &str, path: &str, new_path: &str) -> Result<Self> {
        let key = |path: &str| if path.is_empty() { String::new() } else { format!("/{path}") };
        match kind {
            "+" | "CREATE" => Ok(Change::Created(key(path))),
            "-" | "DELETE" => Ok(Change::Deleted(key(path))),
            "M" | "MODIFY" => Ok(Change::Modified(key(path))),
            "R" | "RENAME" => Ok(Change::Renamed { from: key(path), to: key(new_path) }),
            _ => Err(Error::refused(format!("its snapshot report has an entry of the unknown kind {kind}"))),
        }
    }
}
