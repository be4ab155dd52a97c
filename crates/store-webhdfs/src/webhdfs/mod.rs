//! The store: each of its calls as WebHDFS operations.

mod listing;
mod rename;
mod snapshots;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use hadoop_conf::Configuration;
use hadoop_rpc::Login;
use hdfs_client::Settings;
use reqwest::Method;
use reqwest::header::CONTENT_LENGTH;
use serde::de::IgnoredAny;
use store::{
    AclEntry, Attribute, Change, Checksum, ChecksumOptions, CombineMode, Error, ErrorKind, FileSystem, Kind, Layout,
    ListOptions, Multipart, NewFile, Page, Properties, Reader, Redundancy, Result, Status, Store, Uri, Writer, Xattr,
    checksums_of, list_stretch, stat_by_listing, stat_each,
};
use tokio::sync::OnceCell;

use crate::client::{Client, FailedDataNodes, peer};
use crate::json::{self, Reply};
use crate::reader::{WebReader, last_offset};
use crate::request::Request;
use crate::writer::WebWriter;

const PARTS_PER_CONCAT: usize = 16;

pub struct WebHdfsStore {
    client: Arc<Client>,
    settings: Settings,
    /// These flags are learnt from the server's replies. Old releases and HttpFS each lack some operations.
    lacks_paged_listing: AtomicBool,
    lacks_block_locations: AtomicBool,
    lacks_paged_diff: AtomicBool,
    has_rename_options: AtomicBool,
    is_router: OnceCell<bool>,
}

impl WebHdfsStore {
    /// Connects at the first call.
    pub fn new(uri: &Uri, conf: &Configuration, login: impl Into<Login>) -> Result<Self> {
        Ok(WebHdfsStore {
            client: Client::new(uri, conf, &login.into())?.into(),
            settings: Settings::from_conf(conf)?,
            lacks_paged_listing: false.into(),
            lacks_block_locations: false.into(),
            lacks_paged_diff: false.into(),
            has_rename_options: false.into(),
            is_router: OnceCell::new(),
        })
    }

    async fn change(&self, request: Request) -> Result<()> {
        self.client.call::<IgnoredAny>(request).await.map(drop)
    }

    async fn existing(&self, path: &str) -> Result<Status> {
        self.stat(path).await?.ok_or_else(Error::not_found)
    }

    /// `None` if the server does not have the operation, which is then not tried again.
    async fn optional<T: serde::de::DeserializeOwned>(
        &self,
        request: Request,
        lacks: &AtomicBool,
    ) -> Result<Option<T>> {
        if lacks.load(Relaxed) {
            return Ok(None);
        }
        let op = request.op;
        match self.client.call(request).await {
            Ok(Reply::Of(reply)) => Ok(Some(reply)),
            Err(error) if error.kind == ErrorKind::Refused => {
                lacks.fetch_or(error.message.contains(op), Relaxed);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    async fn refuse_open(&self, path: &str) -> Result<()> {
        if self.is_open(path).await? { Err(Error::new(ErrorKind::Open, "it is open for writing")) } else { Ok(()) }
    }

    /// Under a default ACL, Hadoop 3 takes the mode from before the umask.
    fn with_mode(&self, request: Request, mode: Option<u16>, default: u16) -> Request {
        let masked = mode.unwrap_or(self.settings.umask.apply(default));
        request
            .with("permission", format!("{masked:o}"))
            .with("unmaskedpermission", format!("{:o}", mode.unwrap_or(default)))
    }

    /// WebHDFS can keep a file out of its directory's policy, but cannot give it another.
    async fn create_flags(&self, path: &str, redundancy: &Redundancy) -> Result<Option<&str>> {
        if *redundancy == Redundancy::Inherited {
            return Ok(None);
        }
        let inherited = self.existing(&Uri::local(path).parent().path).await?.erasure_policy;
        match redundancy {
            Redundancy::ErasureCoded(policy) if inherited.as_ref() != Some(policy) => {
                Err(Error::refused(format!("WebHDFS can write {policy} only in a directory that has this policy")))
            }
            Redundancy::Replicated if inherited.is_some() => Ok(Some("CREATE,SHOULD_REPLICATE")),
            _ => Ok(None),
        }
    }

    async fn create_empty(&self, request: &Request) -> Result<()> {
        let mut failed_nodes = FailedDataNodes::default();
        loop {
            let (url, upload) = self.client.upload(request, &mut failed_nodes).await?;
            match self.client.at_datanode(upload.header(CONTENT_LENGTH, 0)).await {
                Ok(_) => return Ok(()),
                Err(failure) => failed_nodes.add(request, &url, failure)?,
            }
        }
    }

    /// The chunking is the DataNode's choice, which no request can set or show.
    fn layout(&self, status: &Status) -> Layout {
        Layout { chunking: self.settings.chunking, block_size: status.block_size }
    }

    /// The location of a file's first block. `None` if the server lacks that operation.
    async fn first_block(&self, path: &str) -> Result<Option<json::LocatedBlocks>> {
        let request = Request::get("GET_BLOCK_LOCATIONS", path).with("offset", 0).with("length", 1);
        self.optional(request, &self.lacks_block_locations).await
    }
}

/// HttpFS trims the value of every parameter.
fn has_blank_edge(text: &str) -> bool {
    text.trim_matches(|character| character <= ' ') != text
}

/// A final slash keeps a path's last blanks from being trimmed.
fn as_parameter(path: &str) -> String {
    if has_blank_edge(path) { format!("{path}/") } else { path.to_owned() }
}

pub(crate) async fn stat(client: &Client, path: &str) -> Result<Option<Status>> {
    match client.call::<Reply<json::FileStatus>>(Request::get("GETFILESTATUS", path)).await {
        Ok(Reply::Of(file)) => file.try_into().map(Some),
        Err(error) if error.is_missing() => Ok(None),
        Err(error) => Err(error),
    }
}

#[async_trait]
impl Store for WebHdfsStore {
    fn round_trip(&self) -> Option<std::time::Duration> {
        self.client.round_trip.get()
    }

    fn properties(&self) -> Properties {
        let is_writable = !self.client.is_read_only();
        Properties {
            blocks: true,
            block_size: self.settings.block_size,
            checksums: true,
            unchecked_reads: true,
            acls: true,
            xattrs: true,
            erasure_coding: true,
            append: is_writable,
            concat: is_writable,
            ..Properties::default()
        }
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        Some(self)
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        None
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        stat(&self.client, path).await
    }

    async fn stat_many(&self, directory: &str, names: &[&str], _hints: bool) -> Result<Vec<Option<Status>>> {
        match self.lacks_paged_listing.load(Relaxed) {
            true => stat_each(self, directory, names).await,
            false => {
                stat_by_listing(self, directory, names, |after| async move { self.page_after(directory, &after).await })
                    .await
            }
        }
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        list_stretch(options, |after| self.page_after(directory, after)).await
    }

    /// Makes missing parents too.
    async fn make_directory(&self, path: &str, mode: Option<u16>) -> Result<()> {
        let Reply::Of(is_made) = self.client.call(self.with_mode(Request::put("MKDIRS", path), mode, 0o777)).await?;
        if is_made { Ok(()) } else { Err(Error::other("the server did not make it")) }
    }

    async fn open(&self, path: &str, status: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        if !status.is_open {
            self.refuse_open(path).await?;
        }
        let reader = WebReader::new(self.client.clone(), path, status.clone(), range.clone());
        if range.is_empty() {
            reader.check_unchanged().await?;
        }
        Ok(Box::new(reader))
    }

    /// An upload reports only at its end, so an empty file goes first: it fails early, and has a status.
    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        let request = self
            .with_mode(Request::put("CREATE", path), file.mode, self.settings.umask.apply(0o666))
            .with("replication", file.replication.unwrap_or(self.settings.replication))
            .with("blocksize", file.block_size.unwrap_or(self.settings.block_size))
            .with("createparent", false)
            .with_some("createflag", self.create_flags(path, &file.redundancy).await?);
        self.create_empty(&request.clone().with("overwrite", file.overwrite)).await?;
        // The upload replaces the inode.
        let status = Status { id: 0, ..self.existing(path).await? };
        if file.redundancy == Redundancy::Replicated && status.erasure_policy.is_some() {
            self.delete(path, Kind::File).await?;
            return Err(Error::refused("HttpFS cannot write a replicated file in an erasure-coded directory"));
        }
        let layout = self.layout(&status);
        Ok(Box::new(WebWriter::new(self.client.clone(), request.with("overwrite", true), status, layout)))
    }

    /// The server's configuration picks the combine mode. A prefix, which it cannot be asked for, is read.
    async fn checksum(&self, path: &str, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        let ChecksumOptions { len, combine_mode, seen } = options;
        if seen.is_some_and(|seen| seen.is_open) {
            return Ok(None);
        }
        let status = self.existing(path).await?;
        if status.len < len {
            return Err(Error::new(ErrorKind::Changed, "its length changed"));
        }
        // A server's checksum covers ciphertext, and its MD5 of a striped file follows from no layout.
        let is_striped = status.erasure_policy.is_some();
        if len == status.len && len > 0 && !status.is_encrypted {
            let (response, _) = self.client.fetch(&Request::get("GETFILECHECKSUM", path)).await?;
            let peer = peer(response.url());
            let Reply::<json::FileChecksum>::Of(stored) = self.client.json(response).await.map_err(|f| f.at(&peer))?;
            match stored.decode() {
                Some(Checksum::BlockMd5 { .. }) if is_striped => {}
                stored => return Ok(stored),
            }
        }
        let [composite, md5] = checksums_of(self.open(path, &status, 0..len).await?, self.layout(&status)).await?;
        Ok(Some(if is_striped || combine_mode == CombineMode::Composite { composite } else { md5 }))
    }

    async fn delete(&self, path: &str, _kind: Kind) -> Result<()> {
        self.change(Request::new(Method::DELETE, "DELETE", path).with("recursive", true)).await
    }
}

#[async_trait]
impl FileSystem for WebHdfsStore {
    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.rename_path(from, to, overwrite).await
    }

    async fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        let status = self.existing(path).await?;
        if status.erasure_policy.is_some() {
            return Err(Error::refused("it is erasure coded, and cannot be appended to"));
        }
        self.refuse_open(path).await?;
        let layout = self.layout(&status);
        Ok(Box::new(WebWriter::new(self.client.clone(), Request::new(Method::POST, "APPEND", path), status, layout)))
    }

    async fn concat(&self, path: &str, parts: &[String]) -> Result<()> {
        if let Some(part) = parts.iter().find(|part| part.contains(',')) {
            return Err(Error::refused(format!("WebHDFS cannot join {part}, because its path has a comma")));
        }
        // In batches, to keep each URL below the server's limit.
        for batch in parts.chunks(PARTS_PER_CONCAT) {
            self.change(Request::new(Method::POST, "CONCAT", path).with("sources", as_parameter(&batch.join(","))))
                .await?;
        }
        Ok(())
    }

    async fn is_open(&self, path: &str) -> Result<bool> {
        Ok(self.first_block(path).await?.is_some_and(|located| located.is_under_construction))
    }

    /// WebHDFS has no call for this length, so what lies beyond the NameNode's length is read and counted.
    async fn readable_len(&self, path: &str) -> Result<Option<u64>> {
        if !self.is_open(path).await? {
            return Ok(None);
        }
        let mut len = last_offset(&self.existing(path).await?);
        let (mut response, _) = self.client.fetch(&Request::get("OPEN", path).with("offset", len)).await?;
        let peer = peer(response.url());
        while let Some(chunk) = self.client.within(response.chunk()).await.map_err(|failure| failure.at(&peer))? {
            len += chunk.len() as u64;
        }
        Ok(Some(len))
    }

    /// WebHDFS cannot recover a lease. The DataNode closes the file by itself when an upload breaks off.
    async fn force_close(&self, path: &str) -> Result<()> {
        for _ in 0..240 {
            if !self.is_open(path).await? {
                return Ok(());
            }
            tokio::time::sleep(std::time::Duration::from_millis(250)).await;
        }
        Err(Error::new(ErrorKind::Open, "the server did not close it within a minute"))
    }

    /// Passes on a gateway that lacks `CHECKACCESS`.
    async fn check_write(&self, path: &str, is_directory: bool) -> Result<()> {
        let request = Request::get("CHECKACCESS", path).with("fsaction", if is_directory { "-wx" } else { "-w-" });
        match self.client.fetch(&request).await {
            Err(error) if error.kind != ErrorKind::Refused => Err(error),
            _ => Ok(()),
        }
    }

    async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        let Reply::Of(json::AclStatus { entries }) = self.client.call(Request::get("GETACLSTATUS", path)).await?;
        entries.iter().map(|entry| json::parse_acl_entry(entry)).collect()
    }

    async fn xattrs(&self, path: &str) -> Result<Vec<Xattr>> {
        let request = Request::get("GETXATTRS", path).with("encoding", "hex");
        let Reply::<Vec<json::HexXattr>>::Of(xattrs) = self.client.call(request).await?;
        xattrs.into_iter().map(Xattr::try_from).collect()
    }

    async fn snapshot_diff(&self, directory: &str, older: &str, newer: Option<&str>) -> Result<Vec<Change>> {
        self.diff(directory, older, newer).await
    }

    async fn sync(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    async fn set_attribute(&self, path: &str, attribute: Attribute<'_>) -> Result<()> {
        let put = |op| Request::put(op, path);
        let request = match attribute {
            Attribute::Mode(mode) => put("SETPERMISSION").with("permission", format!("{mode:o}")),
            Attribute::Owner { owner, group } => put("SETOWNER").with_some("owner", owner).with_some("group", group),
            Attribute::Times { modified, accessed } => {
                put("SETTIMES").with("modificationtime", modified).with("accesstime", accessed)
            }
            Attribute::Replication(replication) => put("SETREPLICATION").with("replication", replication),
            Attribute::ErasurePolicy(policy) => put("SETECPOLICY").with("ecpolicy", policy),
            Attribute::StoragePolicy(_) | Attribute::Quota(..) => {
                return Err(Error::unsupported("storage policies or quotas"));
            }
            Attribute::Acl(entries) => {
                // `SETACL` keeps the default entries if it is given none.
                if !entries.iter().any(|entry| entry.is_default) {
                    self.change(put("REMOVEACL")).await?;
                }
                put("SETACL").with("aclspec", json::acl_spec(entries))
            }
            Attribute::Xattr(Xattr { name, value }) => {
                let value = (!value.is_empty()).then(|| format!("0x{}", hex::encode(value)));
                put("SETXATTR").with("xattr.name", name).with_some("xattr.value", value).with("flag", "CREATE,REPLACE")
            }
        };
        self.change(request).await
    }
}
