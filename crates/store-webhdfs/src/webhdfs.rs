use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use hadoop_conf::Configuration;
use hadoop_rpc::Login;
use hdfs_client::{PagedDiff, Settings, router};
use reqwest::Method;
use reqwest::header::CONTENT_LENGTH;
use serde::de::IgnoredAny;
use store::{
    AclEntry, Attribute, Change, Checksum, ChecksumOptions, Error, ErrorKind, FileSystem, Flavor, Kind, Layout,
    ListOptions, Multipart, NewFile, Page, Properties, Reader, Redundancy, Result, Status, Store, Uri, Writer, Xattr,
    checksums_of, list_stretch, namenode_order, stat_by_listing, stat_each,
};
use tokio::sync::OnceCell;

use crate::client::{Avoided, Client, peer};
use crate::json::{self, Reply};
use crate::reader::{WebReader, last_offset};
use crate::request::Request;
use crate::writer::WebWriter;

const PARTS_PER_CONCAT: usize = 16;

pub struct WebHdfsStore {
    client: Arc<Client>,
    settings: Settings,
    /// What the server has shown of itself. Old releases and HttpFS each lack something.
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

    async fn page_after(&self, directory: &str, after: &str) -> Result<Page> {
        let after = Some(after).filter(|after| !after.is_empty());
        let paged = Request::get("LISTSTATUS_BATCH", directory).with_some("startafter", after);
        let listing: Option<json::DirectoryListing> = match after.is_some_and(has_blank_edge) {
            true => None,
            false => self.optional(paged, &self.lacks_paged_listing).await?,
        };
        let (Reply::Of(json::FileStatuses { files }), remaining) = match listing {
            Some(listing) => (listing.partial_listing, listing.remaining_entries),
            None => (self.client.call(Request::get("LISTSTATUS", directory)).await?, 0),
        };
        let mut entries = Vec::with_capacity(files.len());
        for mut file in files {
            match std::mem::take(&mut file.path_suffix) {
                name if name.is_empty() => return Err(Error::new(ErrorKind::NotADirectory, "it is a file")),
                name if name.contains('/') || name == "." || name == ".." => {
                    return Err(Error::refused(format!("the server lists {name:?}, which is not a name")));
                }
                name if after.is_some_and(|after| namenode_order(&name, after).is_le()) => {}
                name => entries.push((name, file.try_into()?)),
            }
        }
        let cursor = entries.last().filter(|_| remaining > 0).map(|(name, _)| name.clone());
        Ok(Page { entries, cursor, ..Page::default() })
    }

    /// `None` if the server has no pages, or could not be told where the next one starts.
    async fn diff_in_pages(&self, first: Request) -> Result<Option<PagedDiff>> {
        let (mut diff, mut next) = (PagedDiff::default(), Some(PagedDiff::START));
        while let Some(cursor) = next {
            // A server that does not find the cursor's path takes the diff for finished.
            let path = String::from_utf8_lossy(&cursor.path);
            if has_blank_edge(&path) || path.contains(char::REPLACEMENT_CHARACTER) {
                return Ok(None);
            }
            let request = first.clone().with("snapshotdiffstartpath", path).with("snapshotdiffindex", cursor.index);
            match self.optional::<json::SnapshotPage>(request, &self.lacks_paged_diff).await {
                Ok(Some(page)) => next = diff.add(page.into()),
                Err(error) if error.kind != ErrorKind::Other => return Err(error),
                // A gateway may fail at pages in its own way. A real fault shows again in the whole report.
                Ok(None) | Err(_) => return Ok(None),
            }
        }
        Ok(Some(diff))
    }

    async fn refuse_open(&self, path: &str) -> Result<()> {
        if self.is_open(path).await? { Err(Error::new(ErrorKind::Open, "it is open for writing")) } else { Ok(()) }
    }

    /// Under a default ACL, Hadoop 3 takes the mode from before the umask.
    fn with_mode(&self, request: Request, wanted: Option<u16>, default: u16) -> Request {
        let masked = wanted.unwrap_or(self.settings.umask.apply(default));
        request
            .with("permission", format!("{masked:o}"))
            .with("unmaskedpermission", format!("{:o}", wanted.unwrap_or(default)))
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
        let mut avoided = Avoided::default();
        loop {
            let (url, upload) = self.client.upload(request, &mut avoided).await?;
            match self.client.exchange(upload.header(CONTENT_LENGTH, 0)).await {
                Ok(_) => return Ok(()),
                Err(failure) => avoided.add(request, &url, failure)?,
            }
        }
    }

    /// The chunking is the DataNode's choice, which no request can set or show.
    fn layout(&self, status: &Status) -> Layout {
        Layout { chunking: self.settings.chunking, block_size: status.block_size }
    }

    /// HttpFS has no rename that overwrites, so there the old file is deleted first.
    async fn plain_rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let exists = || Error::new(ErrorKind::AlreadyExists, format!("{to} exists already"));
        // Without options, a rename onto a directory moves into it.
        if !self.has_rename_options.load(Relaxed) && self.stat(to).await?.is_some_and(|status| status.is_directory) {
            return Err(exists());
        }
        if self.try_rename(from, to, overwrite).await? {
            return Ok(());
        }
        let source = self.existing(from).await?;
        if self.stat(to).await?.is_none() {
            self.existing(&Uri::local(to).parent().path).await?;
        } else if !overwrite || source.is_directory {
            return Err(exists());
        } else {
            self.change(Request::new(Method::DELETE, "DELETE", to).with("recursive", false)).await?;
            if self.try_rename(from, to, overwrite).await? {
                return Ok(());
            }
        }
        Err(Error::other("the server declined the rename"))
    }

    /// Asks once, with an operation that only a Router knows and yet does not support.
    async fn is_router(&self) -> Result<bool> {
        let ask = || async {
            match self.client.call::<IgnoredAny>(Request::get("GETSERVERDEFAULTS", "/")).await {
                Err(error) if error.kind == ErrorKind::Unreachable => Err(error),
                answer => Ok(answer.is_err_and(|error| error.message.contains("GETSERVERDEFAULTS is not supported"))),
            }
        };
        self.is_router.get_or_try_init(ask).await.copied()
    }

    /// `None` if the server does not tell.
    async fn first_block(&self, path: &str) -> Result<Option<json::LocatedBlocks>> {
        let request = Request::get("GET_BLOCK_LOCATIONS", path).with("offset", 0).with("length", 1);
        self.optional(request, &self.lacks_block_locations).await
    }

    /// Returns false if a server without rename options declined, for whatever reason.
    async fn try_rename(&self, from: &str, to: &str, overwrite: bool) -> Result<bool> {
        let options = if overwrite { "OVERWRITE" } else { "NONE" };
        let request = Request::put("RENAME", from).with("destination", as_parameter(to)).with("renameoptions", options);
        // Only the rename that ignores options has a reply.
        let reply: Option<Reply<bool>> = self.client.call(request).await?;
        self.has_rename_options.store(reply.is_none(), Relaxed);
        Ok(reply.is_none_or(|Reply::Of(is_done)| is_done))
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

    /// The server's configuration picks the flavor. A prefix, which it cannot be asked for, is read.
    async fn checksum(&self, path: &str, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        let ChecksumOptions { len, flavor, seen } = options;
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
        Ok(Some(if is_striped || flavor == Flavor::Composite { composite } else { md5 }))
    }

    async fn delete(&self, path: &str, _kind: Kind) -> Result<()> {
        self.change(Request::new(Method::DELETE, "DELETE", path).with("recursive", true)).await
    }
}

#[async_trait]
impl FileSystem for WebHdfsStore {
    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        match self.is_router().await? {
            true => router::rename(&WebRouter(self), from, to, overwrite).await,
            false => self.plain_rename(from, to, overwrite).await,
        }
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

    /// No call tells it, so what lies beyond the NameNode's length is read and counted.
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

    /// Some gateways lack the call.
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
        let request = |op| {
            Request::get(op, directory).with("oldsnapshotname", older).with("snapshotname", newer.unwrap_or_default())
        };
        // The live tree may change between pages.
        if newer.is_some()
            && let Some(diff) = self.diff_in_pages(request("GETSNAPSHOTDIFFLISTING")).await?
        {
            return diff.into_changes();
        }
        let Reply::Of(json::SnapshotReport { changes }) = self.client.call(request("GETSNAPSHOTDIFF")).await?;
        changes
            .iter()
            .map(|change| Change::from_report(&change.kind, &change.source_path, &change.target_path))
            .collect()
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

struct WebRouter<'a>(&'a WebHdfsStore);

#[async_trait]
impl router::Router for WebRouter<'_> {
    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        self.0.stat(path).await
    }

    async fn block_pool(&self, path: &str) -> Result<Option<String>> {
        match self.0.first_block(path).await {
            Err(error) if error.kind == ErrorKind::PermissionDenied => Ok(None),
            located => {
                Ok(located?.and_then(|mut located| located.located_blocks.pop()).map(|first| first.block.block_pool_id))
            }
        }
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.0.plain_rename(from, to, overwrite).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.0.delete(path, Kind::File).await
    }
}
