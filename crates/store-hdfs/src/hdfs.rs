use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hadoop_conf::Configuration;
use hadoop_rpc::Login;
use hdfs_client::proto::LocatedBlocks;
use hdfs_client::{FileReader, Hdfs, router};
use store::{
    AclEntry, Attribute, Change, Checksum, ChecksumOptions, CombineMode, Edits, Error, ErrorKind, FileSystem, Kind,
    Layout, ListOptions, Multipart, NewFile, Page, Properties, Quotas, Reader, Result, Status, Store, Writer, Xattr,
    checksums_of, list_stretch, stat_by_listing,
};

use crate::listing;

/// Up to this size, reading a file on a reused connection is cheaper than a checksum request, which needs a new one.
const CHECKSUM_BY_READING_BYTES: u64 = 32 << 10;

pub struct HdfsStore {
    hdfs: Arc<Hdfs>,
}

impl HdfsStore {
    pub fn new(authority: &str, conf: &Configuration, login: impl Into<Login>, caller_context: &str) -> Result<Self> {
        Ok(HdfsStore { hdfs: Hdfs::new(authority, conf, login, caller_context)? })
    }

    async fn page_after(&self, directory: &str, cursor: &str, hints: bool) -> Result<Page> {
        let after = listing::name_in_cursor(cursor);
        let listed = match hints {
            true => self.hdfs.list_to_read(directory, &after).await?,
            false => self.hdfs.list(directory, &after).await?,
        };
        listing::page(listed, |file| self.hdfs.describe(file))
    }

    /// Only a listing with locations tells which files are open.
    async fn page_with_open_files(&self, directory: &str, cursor: &str) -> Result<Page> {
        listing::page(self.hdfs.list_page(directory, &listing::name_in_cursor(cursor), true).await?, |file| {
            let is_open = file.locations.as_ref().is_some_and(|located| located.under_construction);
            Status { is_open, ..file.into() }
        })
    }

    /// A DataNode's checksum of a block that is being written may cover more than `len`, so that block is read.
    async fn checksum_of_open_file(&self, path: &str, len: u64) -> Result<Option<Checksum>> {
        let located = self.hdfs.locate_readable(path, 0, len, len).await?;
        let start = located.blocks.last().map_or(0, |last| last.offset.min(len));
        if start == 0 || located.encryption.is_some() || located.erasure_policy.is_some() {
            return Ok(None);
        }
        let Some(Checksum::Composite { kind, crc }) =
            self.hdfs.checksum(path, located.clone(), start, CombineMode::Composite).await?
        else {
            return Ok(None);
        };
        let (mut reader, mut rest) = (self.hdfs.read(path, located, start..len).await?, kind.digest());
        while let Some(packet) = reader.next().await? {
            rest.update(&packet.data);
        }
        Ok(Some(Checksum::Composite { kind, crc: kind.combine(crc, rest.finalize() as u32, len - start) }))
    }

    async fn checksum_of_blocks(
        &self,
        path: &str,
        located: LocatedBlocks,
        len: u64,
        preferred: CombineMode,
    ) -> Result<Option<Checksum>> {
        if located.file_len < len {
            return Err(Error::new(ErrorKind::Changed, "its length changed"));
        }
        if located.encryption.is_some() && !hdfs_client::is_raw(path) {
            return self.hdfs.plaintext_checksum(path, located, len).await;
        }
        if located.erasure_policy.is_some() {
            // The MD5 checksum of a striped file looks comparable with a replicated file's, and is not.
            return match self.hdfs.checksum(path, located.clone(), len, CombineMode::Composite).await? {
                Some(Checksum::BlockMd5 { chunking, .. }) => {
                    let reader = self.hdfs.read(path, located, 0..len).await?;
                    Ok(Some(checksums_of(reader, Layout::single_block(chunking)).await?[0]))
                }
                composite => Ok(composite),
            };
        }
        if len > CHECKSUM_BY_READING_BYTES || preferred != CombineMode::Composite || located.encryption.is_some() {
            return self.hdfs.checksum(path, located, len, preferred).await;
        }
        composite_of_small_file(FileReader::new(self.hdfs.clone(), path, located, 0..len)?).await.map(Some)
    }
}

async fn composite_of_small_file(mut reader: FileReader) -> Result<Checksum> {
    let mut content = Vec::new();
    while let Some(packet) = reader.next().await? {
        content.extend_from_slice(&packet.data);
    }
    let kind = reader.chunking().unwrap_or_default().kind;
    Ok(Checksum::Composite { kind, crc: kind.of(&content) })
}

#[async_trait]
impl Store for HdfsStore {
    fn properties(&self) -> Properties {
        Properties {
            blocks: true,
            block_size: self.hdfs.settings.block_size,
            checksums: true,
            acls: true,
            xattrs: true,
            erasure_coding: true,
            policies: true,
            append: true,
            concat: true,
            ..Properties::default()
        }
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        Some(self)
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        None
    }

    fn round_trip(&self) -> Option<Duration> {
        self.hdfs.round_trip()
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        self.hdfs.stat(path).await
    }

    async fn stat_many(&self, directory: &str, names: &[&str], hints: bool) -> Result<Vec<Option<Status>>> {
        let page_after = |after: String| async move { self.page_after(directory, &after, hints).await };
        stat_by_listing(self, directory, names, page_after).await
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        match options.open_files {
            true => list_stretch(options, |after| self.page_with_open_files(directory, after)).await,
            false => list_stretch(options, |after| self.page_after(directory, after, false)).await,
        }
    }

    async fn block_hosts(&self, path: &str, len: u64) -> Result<Vec<(Range<u64>, Vec<store::Host>)>> {
        self.hdfs.block_hosts(path, len).await
    }

    async fn make_directory(&self, path: &str, mode: Option<u16>) -> Result<()> {
        self.hdfs.make_directory(path, mode).await
    }

    async fn open(&self, path: &str, status: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        if status.is_open {
            let located = self.hdfs.locate_readable(path, range.start, range.end - range.start, status.len).await?;
            return self.hdfs.read(path, located, range).await;
        }
        // A listing's locations are never used here: this is the call that the NameNode authorises and audits.
        let located = self.hdfs.locate(path, range.start, range.end - range.start).await?;
        if located.file_len != status.len {
            return Err(Error::new(ErrorKind::Changed, "its length changed"));
        }
        self.hdfs.read(path, located, range).await
    }

    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        self.hdfs.create(path, file).await
    }

    async fn checksum(&self, path: &str, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        let ChecksumOptions { len, combine_mode, seen } = options;
        if seen.is_some_and(|seen| seen.is_open) {
            return self.checksum_of_open_file(path, len).await;
        }
        if let Some(located) = seen.and_then(|seen| self.hdfs.listed_blocks(seen))
            && let Ok(checksum) = self.checksum_of_blocks(path, located, len, combine_mode).await
        {
            return Ok(checksum);
        }
        let located = self.hdfs.locate(path, 0, len).await?;
        self.checksum_of_blocks(path, located, len, combine_mode).await
    }

    async fn delete(&self, path: &str, _kind: Kind) -> Result<()> {
        self.hdfs.delete(path).await
    }
}

#[async_trait]
impl FileSystem for HdfsStore {
    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        match self.hdfs.is_router().await? {
            true => router::rename(&*self.hdfs, from, to, overwrite).await,
            false => self.hdfs.rename(from, to, overwrite).await,
        }
    }

    async fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        self.hdfs.append(path).await
    }

    async fn concat(&self, path: &str, parts: &[String]) -> Result<()> {
        self.hdfs.concat(path, parts).await
    }

    async fn is_open(&self, path: &str) -> Result<bool> {
        Ok(!self.hdfs.is_closed(path).await?)
    }

    async fn readable_len(&self, path: &str) -> Result<Option<u64>> {
        self.hdfs.readable_len(path).await
    }

    async fn force_close(&self, path: &str) -> Result<()> {
        // Recovery takes a DataNode heartbeat or two, and starts over if it is asked for again. So it is repeated only
        // every 20 s, in case the DataNode that was to lead it is down.
        for look in 0..240 {
            let is_closed = match look % 80 {
                0 => self.hdfs.recover_lease(path).await?,
                _ => self.hdfs.is_closed(path).await?,
            };
            if is_closed {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Err(Error::new(ErrorKind::Open, "the NameNode could not close it within a minute"))
    }

    async fn check_write(&self, path: &str, is_directory: bool) -> Result<()> {
        self.hdfs.check_access(path, if is_directory { 0o3 } else { 0o2 }).await
    }

    async fn quotas(&self, directory: &str) -> Result<Quotas> {
        self.hdfs.quotas(directory).await
    }

    async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        self.hdfs.acl(path).await
    }

    async fn xattrs(&self, path: &str) -> Result<Vec<Xattr>> {
        self.hdfs.xattrs(path).await
    }

    async fn snapshot_diff(&self, directory: &str, older: &str, newer: Option<&str>) -> Result<Vec<Change>> {
        self.hdfs.snapshot_diff(directory, older, newer).await
    }

    async fn last_edit(&self) -> Result<u64> {
        self.hdfs.last_edit().await
    }

    async fn edits(&self, from: u64) -> Result<Edits> {
        self.hdfs.edits(from).await
    }

    async fn sync(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    async fn set_attribute(&self, path: &str, attribute: Attribute<'_>) -> Result<()> {
        match attribute {
            Attribute::Mode(mode) => self.hdfs.set_mode(path, mode).await,
            Attribute::Owner { owner, group } => self.hdfs.set_owner(path, owner, group).await,
            Attribute::Times { modified, accessed } => self.hdfs.set_times(path, modified, accessed).await,
            Attribute::Replication(replication) => self.hdfs.set_replication(path, replication).await,
            Attribute::Acl(entries) => self.hdfs.set_acl(path, entries).await,
            Attribute::Xattr(xattr) => self.hdfs.set_xattr(path, xattr).await,
            Attribute::ErasurePolicy(policy) => self.hdfs.set_erasure_policy(path, policy).await,
            Attribute::StoragePolicy(policy) => self.hdfs.set_storage_policy(path, policy).await,
            Attribute::Quota(kind, limit) => self.hdfs.set_quota(path, kind, limit).await,
        }
    }
}
