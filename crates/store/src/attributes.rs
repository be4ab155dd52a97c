use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::StoragePolicy;

/// What a store knows of a file or directory. Times are epoch milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub is_directory: bool,
    pub len: u64,
    pub replication: u16,
    pub block_size: u64,
    pub modified: i64,
    pub accessed: i64,
    /// Nine permission bits and the sticky bit.
    pub mode: u16,
    pub owner: String,
    pub group: String,
    /// The inode number, or 0 if unknown.
    pub id: u64,
    pub has_acl: bool,
    /// The erasure-coding policy in force, own or inherited.
    pub erasure_policy: Option<String>,
    pub is_encrypted: bool,
    #[serde(default)]
    pub storage_policy: StoragePolicy,
    /// A token that changes with the content, such as an ETag.
    #[serde(default)]
    pub version: Option<String>,
    /// A local inode's change time in nanoseconds, which no user can set. It is 0 on any other store.
    #[serde(default)]
    pub changed: i64,
    /// The file is open for writing. A read with this status takes the first `len` bytes, even if the file has grown.
    #[serde(default)]
    pub is_open: bool,
    #[serde(skip)]
    pub hint: Hint,
}

/// What a store has learnt beside a status, such as block locations, to save a later call. Comparisons ignore it.
#[derive(Clone, Debug, Default)]
pub struct Hint(Option<Arc<dyn Any + Send + Sync>>);

impl Hint {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Hint(Some(Arc::new(value)))
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_deref()?.downcast_ref()
    }
}

impl PartialEq for Hint {
    fn eq(&self, _: &Hint) -> bool {
        true
    }
}

impl Eq for Hint {}

impl Status {
    /// The `len` reported for a symbolic link that is not followed. No real file has it, so no file is taken for equal.
    pub const LINK_LEN: u64 = (1 << 47) + 1;

    /// Whether two looks at one path saw the same content.
    pub fn is_same_version(&self, other: &Status) -> bool {
        // Where there is a token, it decides: an object store's listing and its HEAD may round the time differently.
        (self.id, self.len, &self.version) == (other.id, other.len, &other.version)
            && (self.version.is_some() || self.modified == other.modified)
    }

    /// Whether the file still has the bytes that an earlier look saw, as far as a status can tell.
    pub fn still_holds(&self, seen: &Status) -> bool {
        if seen.is_open { self.id == seen.id } else { self.is_same_version(seen) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AclKind {
    User,
    Group,
    Mask,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AclEntry {
    /// A default entry is for new children. The others control access.
    pub is_default: bool,
    pub kind: AclKind,
    pub name: Option<String>,
    /// `rwx` as 0 to 7.
    pub permissions: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Xattr {
    /// With its namespace, as in `user.origin`.
    pub name: String,
    pub value: Vec<u8>,
}
