//! The calls of [`FileSystem`].

use async_trait::async_trait;
use store::{AclEntry, Attribute, Change, Edits, Error, FileSystem, Quotas, Result, Writer, Xattr};

use super::streams::FileWriter;
use super::{Call, Disk, MemoryStore, Node, Operation, StoreKind};
use crate::paths::SOURCE;

const ERASURE_POLICIES: [&str; 2] = ["RS-3-2-1024k", "RS-6-3-1024k"];

impl MemoryStore {
    fn require_cluster(&self, feature: &str) -> Result<()> {
        if self.shape.kind == StoreKind::Local { Err(Error::unsupported(feature)) } else { Ok(()) }
    }

    async fn read_node<T: Send + 'static>(&self, operation: Operation, path: &str, read: fn(&Node) -> T) -> Result<T> {
        let find = move |disk: &mut Disk, path: &str| {
            disk.tree_of(path).at(path).next().map(|(_, node)| read(node)).ok_or_else(Error::not_found)
        };
        self.connection.call(operation, path, find).await
    }

    async fn change_node(&self, operation: Operation, path: &str, change: Setter) -> Result<()> {
        let update = move |disk: &mut Disk, path: &str| disk.key_of(path).map(|key| disk.update(&key, change));
        self.connection.call(operation, path, update).await
    }

    fn setter(&self, attribute: Attribute<'_>) -> Result<Setter> {
        Ok(match attribute {
            Attribute::Mode(mode) => Box::new(move |node| node.mode = mode),
            Attribute::Owner { owner, group } => {
                let (owner, group) = (owner.map(str::to_owned), group.map(str::to_owned));
                Box::new(move |node| {
                    node.owner = owner.unwrap_or_else(|| node.owner.clone());
                    node.group = group.unwrap_or_else(|| node.group.clone());
                })
            }
            Attribute::Times { modified, accessed } => Box::new(move |node| {
                let unless_omitted = |time: i64, old: i64| if time == -1 { old } else { time };
                node.modified = unless_omitted(modified, node.modified);
                node.accessed = unless_omitted(accessed, node.accessed);
            }),
            Attribute::Replication(replication) => {
                self.require_cluster("replication")?;
                Box::new(move |node| node.replication = replication)
            }
            Attribute::Acl(entries) => {
                self.require_cluster("ACLs")?;
                let entries = entries.to_vec();
                Box::new(move |node| node.replace_acl(&entries))
            }
            Attribute::Xattr(xattr) => {
                self.require_cluster("extended attributes")?;
                let xattr = xattr.clone();
                Box::new(move |node| {
                    node.xattrs.retain(|old| old.name != xattr.name);
                    node.xattrs.push(xattr);
                })
            }
            Attribute::StoragePolicy(policy) => Box::new(move |node| node.storage_policy = policy),
            Attribute::Quota(kind, Some(limit)) => Box::new(move |node| node.quotas.extend([(kind, limit)])),
            Attribute::Quota(kind, None) => Box::new(move |node| node.quotas.retain(|other, _| *other != kind)),
            Attribute::ErasurePolicy(policy) => {
                self.require_cluster("erasure coding")?;
                let known = ERASURE_POLICIES.into_iter().find(|known| *known == policy);
                let policy = known.ok_or_else(|| Error::refused(format!("the policy {policy} is not enabled")))?;
                Box::new(move |node| node.erasure_policy = Some(policy.into()))
            }
        })
    }
}

type Setter = Box<dyn FnOnce(&mut Node) + Send>;

#[async_trait]
impl FileSystem for MemoryStore {
    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let call = Call { operation: Operation::Rename, path: from.into(), other: Some(to.into()) };
        let (from, to) = (from.to_owned(), to.to_owned());
        self.connection.send(call, Box::new(move |disk, _| disk.rename(&from, &to, overwrite))).await
    }

    async fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        let opened = self.connection.call(Operation::Append, path, Disk::append).await?;
        Ok(Box::new(FileWriter::new(self, path, opened)))
    }

    async fn concat(&self, path: &str, parts: &[String]) -> Result<()> {
        let parts = parts.to_vec();
        self.connection.call(Operation::Concat, path, move |disk, path| disk.concat(path, &parts)).await
    }

    async fn is_open(&self, path: &str) -> Result<bool> {
        self.read_node(Operation::IsOpen, path, |node| node.lease.is_some()).await
    }

    async fn readable_len(&self, path: &str) -> Result<Option<u64>> {
        if self.shape.kind == StoreKind::Local {
            return Ok(None);
        }
        self.read_node(Operation::IsOpen, path, |node| node.lease.map(|_| node.content.len() as u64)).await
    }

    async fn last_edit(&self) -> Result<u64> {
        if self.shape.kind != StoreKind::Hdfs {
            return Err(Error::unsupported("events"));
        }
        self.connection.call(Operation::ReadEvents, SOURCE, |disk, _| disk.log.last()).await
    }

    async fn edits(&self, from: u64) -> Result<Edits> {
        self.connection
            .call(Operation::ReadEvents, SOURCE, move |disk, _| disk.log.read(from, disk.shape.page_size))
            .await
    }

    async fn force_close(&self, path: &str) -> Result<()> {
        self.change_node(Operation::ForceClose, path, Box::new(|node| node.lease = None)).await
    }

    async fn sync(&self, path: &str) -> Result<()> {
        match self.shape.kind {
            StoreKind::Local => self.connection.call(Operation::Sync, path, Disk::sync).await,
            _ => Ok(()),
        }
    }

    async fn set_attribute(&self, path: &str, attribute: Attribute<'_>) -> Result<()> {
        let setter = self.setter(attribute)?;
        self.change_node(Operation::SetAttribute, path, setter).await
    }

    async fn quotas(&self, directory: &str) -> Result<Quotas> {
        self.read_node(Operation::GetAttribute, directory, |node| node.quotas.clone()).await
    }

    async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        self.require_cluster("ACLs")?;
        self.read_node(Operation::GetAttribute, path, |node| node.acl.clone()).await
    }

    async fn xattrs(&self, path: &str) -> Result<Vec<Xattr>> {
        self.require_cluster("extended attributes")?;
        self.read_node(Operation::GetAttribute, path, |node| node.xattrs.clone()).await
    }

    async fn snapshot_diff(&self, directory: &str, older: &str, newer: Option<&str>) -> Result<Vec<Change>> {
        self.require_cluster("snapshots")?;
        let (older, newer) = (older.to_owned(), newer.map(str::to_owned));
        let diff = move |disk: &mut Disk, path: &str| disk.snapshot_diff(path, &older, newer.as_deref());
        self.connection.call(Operation::SnapshotDiff, directory, diff).await
    }
}
