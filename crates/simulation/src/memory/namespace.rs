//! What a server with real directories does.

use bytes::Bytes;
use store::{AclEntry, AclKind, Error, ErrorKind, Kind, Layout, NewFile, Redundancy, Result, Status};

use super::disk::{Disk, already_exists, open_for_writing};
use super::tree::{Lease, Node, directory_key, is_within, split};

/// A file as its writer finds it.
pub(super) struct Opened {
    pub status: Status,
    pub layout: Layout,
    pub lease: Option<Lease>,
}

impl Disk {
    pub(super) fn key_of(&self, path: &str) -> Result<String> {
        self.tree.at(path).next().map(|(key, _)| key.clone()).ok_or_else(Error::not_found)
    }

    fn parent_of(&self, path: &str) -> Result<&Node> {
        let parent = split(path).0;
        match self.tree.directory(parent) {
            Some(node) => Ok(node),
            None if self.tree.file(parent).is_some() => Err(Error::new(ErrorKind::NotADirectory, "a parent is a file")),
            None => self.parent_of(parent).and(Err(Error::not_found())),
        }
    }

    /// A node with what it inherits from its directory.
    fn new_child(&mut self, path: &str, kind: Kind, mode: Option<u16>, user: &str) -> Result<Node> {
        let parent = self.parent_of(path)?.clone();
        let is_directory = kind == Kind::Directory;
        let mut node = self.new_node(user, mode.unwrap_or(if is_directory { 0o755 } else { 0o644 }));
        (node.group, node.erasure_policy) = (parent.group, parent.erasure_policy);
        let defaults: Vec<_> = parent.acl.into_iter().filter(|entry| entry.is_default).collect();
        if !defaults.is_empty() {
            let limit = if is_directory { mode.unwrap_or(0o777) } else { node.mode };
            let access = defaults.iter().map(|entry| AclEntry { is_default: false, ..entry.clone() });
            let acl: Vec<_> = access.chain(defaults.iter().filter(|_| is_directory).cloned()).collect();
            node.replace_acl(&acl);
            node.mode &= limit;
        }
        Ok(node)
    }

    pub fn make_directory(&mut self, path: &str, mode: Option<u16>, user: &str) -> Result<()> {
        if self.tree.directory(path).is_some() || path == "/" {
            return Ok(());
        }
        let node = match self.holds_objects() {
            true => self.new_node(user, 0o777),
            false if self.tree.file(path).is_some() => return Err(already_exists()),
            false => self.new_child(path, Kind::Directory, mode, user)?,
        };
        self.set(&directory_key(path), Some(node.into()));
        Ok(())
    }

    pub(super) fn create(&mut self, path: &str, file: &NewFile, user: &str) -> Result<Opened> {
        if self.tree.is_directory(path) || !file.overwrite && self.tree.file(path).is_some() {
            return Err(already_exists());
        }
        let mut node = self.new_child(path, Kind::File, file.mode, user)?;
        if self.is_cluster() {
            node.replication = file.replication.unwrap_or(node.replication);
            node.layout.block_size = file.block_size.unwrap_or(node.layout.block_size);
            node.layout.chunking = file.chunking.unwrap_or_default();
            match &file.redundancy {
                Redundancy::Inherited => {}
                Redundancy::Replicated => node.erasure_policy = None,
                Redundancy::ErasureCoded(policy) => node.erasure_policy = Some(policy.clone()),
            }
        }
        Ok(self.grant_lease(path, node))
    }

    pub(super) fn append(&mut self, path: &str) -> Result<Opened> {
        if !self.is_cluster() {
            return Err(Error::unsupported("append"));
        }
        let file = self.closed_file(path)?.clone();
        Ok(self.grant_lease(path, file))
    }

    fn grant_lease(&mut self, path: &str, mut node: Node) -> Opened {
        node.lease = self.is_cluster().then(|| Lease { writer: self.new_id(), start: node.content.len() as u64 });
        let opened = Opened { status: self.status(&node, false), layout: node.layout, lease: node.lease };
        self.set(path, Some(node.into()));
        opened
    }

    fn closed_file(&self, path: &str) -> Result<&Node> {
        match self.file(path)? {
            file if file.lease.is_some() => Err(open_for_writing()),
            file => Ok(file),
        }
    }

    /// A writer follows its file through renames. Only a cluster tells it that the file is gone or taken.
    pub(super) fn update_open_file(
        &mut self,
        id: u64,
        lease: Option<Lease>,
        change: impl FnOnce(&mut Node),
    ) -> Result<()> {
        let key = self.tree.0.iter().find(|(_, node)| node.id == id && node.lease == lease).map(|(key, _)| key.clone());
        match key {
            Some(key) => self.update(&key, change),
            None if self.is_cluster() => return Err(Error::new(ErrorKind::NotFound, "the writer has no lease on it")),
            None => {}
        }
        Ok(())
    }

    pub fn rename(&mut self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let is_directory = self.key_of(from)?.ends_with('/');
        self.parent_of(to).map_err(|_| Error::not_found())?;
        if self.tree.exists(to) && !overwrite || from == to {
            return Err(already_exists());
        }
        if self.tree.exists(to) && (self.tree.is_directory(to) != is_directory || self.tree.at(to).count() > 1) {
            return Err(Error::refused("another kind of entry, or a directory that is not empty, is in the way"));
        }
        if is_within(to, from) {
            return Err(Error::refused("a directory cannot move below itself"));
        }
        self.move_keys(from, to);
        Ok(())
    }

    pub fn move_keys(&mut self, from: &str, to: &str) {
        let moved: Vec<_> = self.tree.at(from).map(|(key, node)| (key.clone(), node.clone())).collect();
        moved.iter().for_each(|(key, _)| self.set(key, None));
        // Children first, so that their directories keep their times.
        for (key, node) in moved.into_iter().rev() {
            self.set(&[to, &key[from.len()..]].concat(), Some(node));
        }
    }

    pub(super) fn concat(&mut self, path: &str, parts: &[String]) -> Result<()> {
        if !self.is_cluster() {
            return Err(Error::unsupported("concat"));
        }
        let first = self.closed_file(path)?;
        let mut content = first.content.to_vec();
        for (index, name) in parts.iter().enumerate() {
            let part = self.closed_file(name)?;
            let is_repeated = name == path || parts[..index].contains(name);
            let fits = split(name).0 == split(path).0 && part.layout.block_size <= first.layout.block_size;
            if is_repeated || !fits || part.content.is_empty() {
                return Err(Error::refused(format!("{name} cannot be joined to it")));
            }
            content.extend_from_slice(&part.content);
        }
        parts.iter().for_each(|part| self.set(part, None));
        let now = self.now();
        self.update(path, |file| (file.content, file.modified) = (Bytes::from(content), now));
        Ok(())
    }

    pub(super) fn sync(&mut self, path: &str) -> Result<()> {
        self.key_of(path)?;
        let keys: Vec<_> =
            self.tree.at(path).filter(|(_, node)| !node.is_durable).map(|(key, _)| key.clone()).collect();
        keys.iter().for_each(|key| self.update(key, |node| node.is_durable = true));
        Ok(())
    }
}

impl Node {
    /// The owner's, the mask's and the others' entries go into the mode.
    pub fn replace_acl(&mut self, entries: &[AclEntry]) {
        let bits = |kind| {
            let entry = entries.iter().find(|entry| !entry.is_default && entry.kind == kind && entry.name.is_none());
            entry.map(|entry| u16::from(entry.permissions))
        };
        let (mask, [user, group, other]) =
            (bits(AclKind::Mask), [AclKind::User, AclKind::Group, AclKind::Other].map(|kind| bits(kind).unwrap_or(0)));
        self.mode = self.mode & !0o777 | user << 6 | mask.unwrap_or(group) << 3 | other;
        let is_extra = |entry: &&AclEntry| {
            entry.is_default || entry.name.is_some() || entry.kind == AclKind::Group && mask.is_some()
        };
        self.acl = entries.iter().filter(is_extra).cloned().collect();
        self.acl.sort();
    }
}
