//! Files and directories by path, cheap to copy.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use store::{AclEntry, Layout, Quotas, StoragePolicy, Xattr};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: u64,
    pub content: Bytes,
    pub modified: i64,
    pub accessed: i64,
    pub mode: u16,
    pub owner: String,
    pub group: String,
    pub replication: u16,
    pub layout: Layout,
    pub acl: Vec<AclEntry>,
    pub xattrs: Vec<Xattr>,
    pub erasure_policy: Option<String>,
    /// Unlike on HDFS, it is not inherited.
    pub storage_policy: StoragePolicy,
    pub quotas: Quotas,
    pub lease: Option<Lease>,
    /// Whether it would outlast a power cut.
    pub is_durable: bool,
    /// An object that another tool wrote may have none.
    pub has_checksum: bool,
    /// The stored attributes in an object's metadata.
    pub attributes: Option<String>,
}

/// Marks a file as open for writing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lease {
    pub writer: u64,
    /// The file's length when it was opened.
    pub start: u64,
}

impl Lease {
    /// The writer of a file that a person, and not a job, holds open.
    pub const OTHER_CLIENT: u64 = 0;
}

impl Node {
    pub fn is_open_by_other_client(&self) -> bool {
        self.lease.is_some_and(|lease| lease.writer == Lease::OTHER_CLIENT)
    }

    pub fn is_open_by_job(&self) -> bool {
        self.lease.is_some_and(|lease| lease.writer != Lease::OTHER_CLIENT)
    }
}

/// The key of a directory ends in a slash. A directory also exists while any key lies below it.
#[derive(Clone, Debug, Default)]
pub struct Tree(pub BTreeMap<String, Arc<Node>>);

impl Tree {
    pub fn file(&self, path: &str) -> Option<&Arc<Node>> {
        self.0.get(path).filter(|_| path != "/")
    }

    pub fn directory(&self, path: &str) -> Option<&Arc<Node>> {
        self.0.get(&directory_key(path))
    }

    pub fn is_directory(&self, path: &str) -> bool {
        path == "/" || self.below(path).next().is_some()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.file(path).is_some() || self.is_directory(path)
    }

    /// The directory's own key, and all below it.
    pub fn below<'a>(&'a self, directory: &str) -> impl Iterator<Item = (&'a String, &'a Arc<Node>)> + use<'a> {
        let prefix = directory_key(directory);
        let rest = self.0.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        rest.take_while(move |(key, _)| key.starts_with(&prefix))
    }

    /// The file at `path`, if any, and then [`Tree::below`].
    pub fn at<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a String, &'a Arc<Node>)> + use<'a> {
        self.0.get_key_value(path).filter(|_| path != "/").into_iter().chain(self.below(path))
    }

    pub fn files_at<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a String, &'a Arc<Node>)> + use<'a> {
        self.at(path).filter(|(key, _)| !key.ends_with('/'))
    }

    /// The keys of a directory's children, also of those that are only implied.
    pub fn children(&self, directory: &str) -> Vec<&str> {
        let start = directory_key(directory).len();
        let keys = self.below(directory).map(|(key, _)| key).filter(|key| key.len() > start);
        let mut children: Vec<_> =
            keys.map(|key| key[start..].find('/').map_or(key.as_str(), |slash| &key[..=start + slash])).collect();
        children.dedup();
        children
    }

    pub fn set(&mut self, key: &str, node: Option<Arc<Node>>) -> Option<Arc<Node>> {
        match node {
            Some(node) => self.0.insert(key.to_owned(), node),
            None => self.0.remove(key),
        }
    }
}

pub fn directory_key(path: &str) -> String {
    [path.trim_end_matches('/'), "/"].concat()
}

/// The parent's path and the name, of a path or a key.
pub fn split(path: &str) -> (&str, &str) {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", name)) => ("/", name),
        Some(parts) => parts,
        None => ("/", ""),
    }
}

/// What a path or a key adds to `root`: nothing, or text that starts with a slash.
pub fn relative<'a>(path: &'a str, root: &str) -> Option<&'a str> {
    path.strip_prefix(root.trim_end_matches('/')).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn is_within(path: &str, root: &str) -> bool {
    relative(path, root).is_some()
}
