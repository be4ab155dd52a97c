//! Snapshots, and HDFS's report of what differs between two of them.

use std::collections::BTreeMap;

use store::{Change, Error, ErrorKind, Result};

use super::disk::Disk;
use super::tree::{Node, Tree, split};

/// An inode, by where it lies below the directory of the snapshot.
struct Placed<'a> {
    path: &'a str,
    parent: Option<u64>,
    node: &'a Node,
}

impl Disk {
    pub fn take_snapshot(&mut self, directory: &str, name: &str) {
        let root = format!("{directory}/.snapshot/{name}");
        let nodes =
            self.tree.below(directory).map(|(key, node)| ([&root, &key[directory.len()..]].concat(), node.clone()));
        let snapshot = Tree(nodes.collect());
        self.snapshots.insert(root, snapshot);
    }

    fn inodes(&self, directory: &str, snapshot: Option<&str>) -> Result<BTreeMap<u64, Placed<'_>>> {
        let root = snapshot.map_or_else(|| directory.to_owned(), |name| format!("{directory}/.snapshot/{name}"));
        let tree = self.tree_of(&root);
        if !tree.is_directory(&root) {
            return Err(Error::new(ErrorKind::NotFound, format!("cannot find the snapshot {root}")));
        }
        let placed = tree.below(&root).map(|(key, node)| {
            let path = key[root.len()..].trim_end_matches('/');
            let parent = tree.directory(split(key).0).filter(|_| !path.is_empty()).map(|parent| parent.id);
            (node.id, Placed { path, parent, node })
        });
        Ok(placed.collect())
    }

    pub(super) fn snapshot_diff(&self, directory: &str, older: &str, newer: Option<&str>) -> Result<Vec<Change>> {
        let (old, new) = (self.inodes(directory, Some(older))?, self.inodes(directory, newer)?);
        let mut changes = Vec::new();
        for (id, was) in &old {
            let Some(is) = new.get(id) else {
                let has_parent = was.parent.is_some_and(|parent| new.contains_key(&parent));
                changes.extend(has_parent.then(|| Change::Deleted(was.path.into())));
                continue;
            };
            if (was.parent, split(was.path).1) != (is.parent, split(is.path).1) {
                changes.push(Change::Renamed { from: was.path.into(), to: is.path.into() });
            }
            if was.node != is.node {
                changes.push(Change::Modified(was.path.into()));
            }
        }
        for (_, is) in new.iter().filter(|(id, _)| !old.contains_key(id)) {
            let parent = is.parent.and_then(|parent| old.get(&parent));
            changes.extend(parent.map(|parent| Change::Created(format!("{}/{}", parent.path, split(is.path).1))));
        }
        Ok(changes)
    }
}
