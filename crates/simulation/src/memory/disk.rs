//! What a server holds, and the operations that all kinds of store share.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use md5::{Digest, Md5};
use store::{
    Checksum, ChecksumOptions, Chunking, CombineMode, Error, ErrorKind, Hasher, Kind, Layout, Page, Result, Status,
    namenode_order,
};
use tokio::time::Instant;

use super::edit_log::EditLog;
use super::objects::OpenUpload;
use super::tree::{Node, Tree, directory_key, split};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    Hdfs,
    /// HDFS without CRCs on the wire.
    WebHdfs,
    Local,
    Objects,
}

impl StoreKind {
    pub fn is_cluster(self) -> bool {
        matches!(self, StoreKind::Hdfs | StoreKind::WebHdfs)
    }
}

/// The kind of a store, and its settings.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub kind: StoreKind,
    /// The size of a block, or of an upload's part.
    pub block_size: u64,
    pub packet_size: usize,
    pub page_size: usize,
    /// As before Hadoop 3.1.
    pub lacks_composite_crc: bool,
    /// The server's clock at the start, in epoch milliseconds.
    pub clock: i64,
}

/// One key, before and after an operation.
#[derive(Clone, Debug)]
pub struct Difference {
    pub key: String,
    pub before: Option<Arc<Node>>,
    pub after: Option<Arc<Node>>,
}

pub struct Disk {
    pub shape: Shape,
    pub tree: Tree,
    pub uploads: BTreeMap<String, OpenUpload>,
    /// By the path through which each is read, such as `/d/.snapshot/s1`.
    pub(super) snapshots: BTreeMap<String, Tree>,
    pub log: EditLog,
    /// On a local disk, how often each inode has changed. It stands for the `ctime`.
    changed: BTreeMap<u64, i64>,
    differences: Vec<Difference>,
    last_id: u64,
    started: Instant,
}

impl Disk {
    pub fn new(shape: Shape) -> Self {
        let (tree, uploads, snapshots, log, changed, differences) = Default::default();
        let mut disk =
            Disk { shape, tree, uploads, snapshots, log, changed, differences, last_id: 0, started: Instant::now() };
        if !disk.holds_objects() {
            let root = disk.new_node("root", 0o777);
            disk.tree.set("/", Some(root.into()));
        }
        disk
    }

    pub fn holds_objects(&self) -> bool {
        self.shape.kind == StoreKind::Objects
    }

    pub fn is_cluster(&self) -> bool {
        self.shape.kind.is_cluster()
    }

    pub fn now(&self) -> i64 {
        let now = self.shape.clock + self.started.elapsed().as_millis() as i64;
        if self.holds_objects() { now - now % 1000 } else { now }
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn new_node(&mut self, owner: &str, mode: u16) -> Node {
        Node {
            id: self.new_id(),
            content: Bytes::new(),
            modified: self.now(),
            accessed: self.now(),
            mode,
            owner: owner.into(),
            group: "users".into(),
            replication: if self.is_cluster() { 3 } else { 1 },
            layout: Layout { chunking: Chunking::default(), block_size: self.shape.block_size },
            acl: Vec::new(),
            xattrs: Vec::new(),
            erasure_policy: None,
            storage_policy: Default::default(),
            quotas: Default::default(),
            lease: None,
            is_durable: self.shape.kind != StoreKind::Local,
            has_checksum: self.shape.kind != StoreKind::Local,
            attributes: None,
        }
    }

    /// Every change goes through here. A name that comes or goes gives its directory a new time.
    pub fn set(&mut self, key: &str, after: Option<Arc<Node>>) {
        let before = self.tree.set(key, after.clone());
        if before.as_ref().map(|node| node.id) != after.as_ref().map(|node| node.id) && !self.holds_objects() {
            let now = self.now();
            if let Some(parent) = self.tree.0.get_mut(&directory_key(split(key).0)) {
                Arc::make_mut(parent).modified = now;
            }
        }
        let is_sync = |node: &&Arc<Node>| {
            before.as_ref().is_some_and(|old| !old.is_durable && node.is_durable && old.id == node.id)
        };
        if let Some(node) = after.as_ref().filter(|node| self.shape.kind == StoreKind::Local && !is_sync(node)) {
            *self.changed.entry(node.id).or_default() += 1;
        }
        self.differences.push(Difference { key: key.into(), before, after });
    }

    pub fn update(&mut self, key: &str, change: impl FnOnce(&mut Node)) {
        let mut node = Node::clone(&self.tree.0[key]);
        change(&mut node);
        self.set(key, Some(node.into()));
    }

    pub fn take_differences(&mut self) -> Vec<Difference> {
        std::mem::take(&mut self.differences)
    }

    /// The live tree, or the snapshot that the path leads into.
    pub(super) fn tree_of(&self, path: &str) -> &Tree {
        let snapshot = self.snapshots.iter().find(|(root, _)| super::is_within(path, root));
        snapshot.map_or(&self.tree, |(_, tree)| tree)
    }

    pub(super) fn file(&self, path: &str) -> Result<&Arc<Node>> {
        self.tree_of(path).file(path).ok_or_else(Error::not_found)
    }

    pub(super) fn status(&self, node: &Node, is_directory: bool) -> Status {
        let len = node.content.len() as u64;
        if self.holds_objects() {
            let version = Some(format!("{:032x}", u128::from_be_bytes(Md5::digest(&node.content).into())));
            let file = Status { len, modified: node.modified, mode: 0o666, version, ..object_status() };
            return if is_directory { implied_directory() } else { file };
        }
        Status {
            is_directory,
            // A NameNode knows only the finished blocks of an open file.
            len: node.lease.map_or(len, |lease| lease.start.max(len - len % node.layout.block_size)),
            replication: if is_directory { 0 } else { node.replication },
            block_size: if is_directory { 0 } else { node.layout.block_size },
            modified: node.modified,
            accessed: node.accessed,
            mode: node.mode,
            owner: node.owner.clone(),
            group: node.group.clone(),
            id: node.id,
            changed: i64::from(self.shape.kind == StoreKind::Local) + self.changed.get(&node.id).unwrap_or(&0),
            has_acl: !node.acl.is_empty(),
            erasure_policy: node.erasure_policy.clone(),
            storage_policy: node.storage_policy,
            ..Status::default()
        }
    }

    fn status_of_key(&self, tree: &Tree, key: &str) -> Status {
        tree.0.get(key).map_or_else(implied_directory, |node| self.status(node, key.ends_with('/')))
    }

    pub(super) fn stat(&self, path: &str) -> Option<Status> {
        let tree = self.tree_of(path);
        match tree.file(path) {
            Some(file) => Some(self.status(file, false)),
            None => tree.is_directory(path).then(|| self.status_of_key(tree, &directory_key(path))),
        }
    }

    pub(super) fn list(
        &self,
        directory: &str,
        cursor: Option<&str>,
        prefix: &str,
        subtrees: bool,
        hidden: bool,
    ) -> Result<Page> {
        let tree = self.tree_of(directory);
        if !tree.is_directory(directory) {
            return match tree.file(directory) {
                _ if cursor.is_some() && self.holds_objects() => Ok(Page::default()),
                Some(_) => Err(Error::new(ErrorKind::NotADirectory, "it is a file")),
                None => Err(Error::not_found()),
            };
        }
        let order = |a: &str, b: &str| match self.shape.kind {
            StoreKind::Objects => a.cmp(b),
            StoreKind::Local => split(b).1.cmp(split(a).1),
            _ => namenode_order(split(a).1, split(b).1),
        };
        let mut keys = tree.children(directory);
        keys.retain(|key| cursor.is_none_or(|cursor| order(key, cursor).is_gt()));
        keys.retain(|key| self.shape.kind == StoreKind::Local || split(key).1.starts_with(prefix));
        keys.retain(|key| {
            hidden || !self.holds_objects() || key.ends_with('/') || !store::is_hidden_object(split(key).1)
        });
        keys.sort_by(|a, b| order(a, b));
        let cursor = (keys.len() > self.shape.page_size).then(|| keys[self.shape.page_size - 1].to_owned());
        keys.truncate(self.shape.page_size);

        let entries = keys.iter().map(|key| (split(key).1.to_owned(), self.status_of_key(tree, key))).collect();
        let mut page = Page { entries, cursor, ..Page::default() };
        for path in keys.iter().filter_map(|key| key.strip_suffix('/')).filter(|_| subtrees && self.holds_objects()) {
            let below = self.list(path, None, "", false, hidden)?;
            page.subtrees.extend(below.cursor.is_none().then(|| (path.to_owned(), below)));
        }
        Ok(page)
    }

    /// The file, if it is the one that was seen, and is closed unless it was seen open.
    pub(super) fn file_as_seen(&self, path: &str, seen: &Status) -> Result<Arc<Node>> {
        let file = self.file(path)?;
        if seen.is_open && file.id == seen.id {
            return Ok(file.clone());
        }
        if file.lease.is_some() {
            return Err(open_for_writing());
        }
        if !self.status(file, false).is_same_version(seen) {
            return Err(Error::new(ErrorKind::Changed, "it changed"));
        }
        Ok(file.clone())
    }

    pub(super) fn checksum(&self, path: &str, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        let (file, len) = (self.file(path)?, options.len as usize);
        if file.content.len() < len {
            return Err(Error::new(ErrorKind::Changed, "its length changed"));
        }
        if file.lease.is_some() {
            return Err(open_for_writing());
        }
        if !file.has_checksum || self.holds_objects() && len < file.content.len() {
            return Ok(None);
        }
        if self.holds_objects() || options.combine_mode == CombineMode::Composite && !self.shape.lacks_composite_crc {
            let kind = file.layout.chunking.kind;
            return Ok(Some(Checksum::Composite { kind, crc: kind.of(&file.content[..len]) }));
        }
        let mut hasher = Hasher::new(file.layout);
        hasher.update(&file.content[..len]);
        Ok(Some(hasher.finish()[1]))
    }

    pub fn delete(&mut self, path: &str, kind: Kind) {
        let is_meant = |key: &&String| !self.holds_objects() || (*key == path) == (kind == Kind::File);
        let keys: Vec<String> = self.tree.at(path).map(|(key, _)| key).filter(is_meant).cloned().collect();
        keys.iter().for_each(|key| self.set(key, None));
    }
}

pub(super) fn already_exists() -> Error {
    Error::new(ErrorKind::AlreadyExists, "it exists already")
}

pub(super) fn open_for_writing() -> Error {
    Error::new(ErrorKind::Open, "it is open for writing")
}

fn object_status() -> Status {
    Status { replication: 1, block_size: 32 << 20, owner: "alice".into(), group: "alice".into(), ..Status::default() }
}

fn implied_directory() -> Status {
    Status { is_directory: true, mode: 0o777, replication: 0, block_size: 0, ..object_status() }
}
