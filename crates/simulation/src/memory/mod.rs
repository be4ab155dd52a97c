//! Stores in memory. A [`Disk`] is the server, and a [`MemoryStore`] is one client's handle on it.

mod disk;
mod edit_log;
mod file_system;
mod link;
mod namespace;
mod object_writer;
mod objects;
mod snapshots;
mod streams;
mod tree;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use store::{
    Checksum, ChecksumOptions, FileSystem, Kind, ListOptions, Multipart, NewFile, Page, Properties, Reader, Result,
    Status, Store, Writer,
};

pub use disk::{Difference, Disk, Shape, StoreKind};
use link::Connection;
pub use link::{Call, Effect, Link, Operation, PerfectLink, Route};
use streams::{FileReader, FileWriter};
pub use tree::{Lease, Node, Tree, directory_key, is_within, relative, split};

pub struct MemoryStore {
    connection: Connection,
    shape: Shape,
    user: String,
}

impl MemoryStore {
    pub fn new(disk: Arc<Mutex<Disk>>, user: &str, link: Arc<dyn Link>) -> Self {
        let shape = disk.lock().unwrap().shape;
        MemoryStore { connection: Connection { disk, link }, shape, user: user.into() }
    }

    fn holds_objects(&self) -> bool {
        self.shape.kind == StoreKind::Objects
    }
}

#[async_trait]
impl Store for MemoryStore {
    fn properties(&self) -> Properties {
        let plain = Properties { block_size: self.shape.block_size, ..Properties::default() };
        match self.shape.kind {
            StoreKind::Local => plain,
            StoreKind::Objects => {
                // Some buckets play S3, and the others GCS or Azure.
                let conditional_writes = self.shape.block_size.is_multiple_of(2048);
                Properties {
                    checksums: true,
                    billed_reads: true,
                    implied_directories: true,
                    conditional_writes,
                    ..plain
                }
            }
            kind => Properties {
                blocks: true,
                checksums: true,
                unchecked_reads: kind == StoreKind::WebHdfs,
                acls: true,
                xattrs: true,
                erasure_coding: true,
                policies: kind == StoreKind::Hdfs,
                append: true,
                concat: true,
                ..plain
            },
        }
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        (!self.holds_objects()).then_some(self)
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        self.holds_objects().then_some(self)
    }

    fn round_trip(&self) -> Option<std::time::Duration> {
        self.connection.link.round_trip()
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        self.connection.call(Operation::Stat, path, |disk, path| Ok(disk.stat(path))).await
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        let (cursor, prefix) = (options.cursor.map(str::to_owned), options.prefix.to_owned());
        let (subtrees, open_files) = (options.subtrees, options.open_files && self.shape.kind == StoreKind::Hdfs);
        let hidden = options.hidden;
        let list = move |disk: &mut Disk, path: &str| {
            let mut page = disk.list(path, cursor.as_deref(), &prefix, subtrees, hidden)?;
            for (name, status) in page.entries.iter_mut().filter(|_| open_files) {
                status.is_open =
                    disk.file(&[&directory_key(path), name.as_str()].concat()).is_ok_and(|it| it.lease.is_some());
            }
            Ok(page)
        };
        self.connection.call(Operation::List, directory, list).await
    }

    async fn open(&self, path: &str, seen: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        let seen = seen.clone();
        let file =
            self.connection.call(Operation::Open, path, move |disk, path| disk.file_as_seen(path, &seen)).await?;
        Ok(Box::new(FileReader::new(self, path, file, range)))
    }

    async fn block_hosts(&self, path: &str, len: u64) -> Result<Vec<(Range<u64>, Vec<store::Host>)>> {
        let block = |index: u64| {
            let name = crate::process::host_name((index as usize + path.len()) % 3);
            let range = index * self.shape.block_size..len.min((index + 1) * self.shape.block_size);
            (range, vec![store::Host { name, rack: String::new() }])
        };
        Ok((0..len.div_ceil(self.shape.block_size)).filter(|_| self.properties().blocks).map(block).collect())
    }

    async fn checksum(&self, path: &str, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        if self.shape.kind == StoreKind::Local || options.seen.is_some_and(|seen| seen.is_open) {
            return Ok(None);
        }
        let options = ChecksumOptions { len: options.len, combine_mode: options.combine_mode, seen: None };
        self.connection.call(Operation::Checksum, path, move |disk, path| disk.checksum(path, options)).await
    }

    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        if self.holds_objects() {
            return self.create_object(path, file).await;
        }
        let (file, user) = (file.clone(), self.user.clone());
        let create = move |disk: &mut Disk, path: &str| disk.create(path, &file, &user);
        let opened = self.connection.call(Operation::Create, path, create).await?;
        Ok(Box::new(FileWriter::new(self, path, opened)))
    }

    async fn make_directory(&self, path: &str, mode: Option<u16>) -> Result<()> {
        let user = self.user.clone();
        let make = move |disk: &mut Disk, path: &str| disk.make_directory(path, mode, &user);
        self.connection.call(Operation::MakeDirectory, path, make).await
    }

    async fn delete(&self, path: &str, kind: Kind) -> Result<()> {
        let delete = move |disk: &mut Disk, path: &str| {
            disk.delete(path, kind);
            Ok(())
        };
        self.connection.call(Operation::Delete, path, delete).await
    }
}
