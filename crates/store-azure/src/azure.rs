//! The calls on one container.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use hadoop_conf::Configuration;
use http::Method;
use store::{Error, Original, Result, Status, Uri};
use store_objects::digests::md5_text;
use store_objects::http::Incoming;
use store_objects::reader::changed;
use store_objects::rest::{Client, Failure, Reply, Request, escape_path, header};
use store_objects::service::{Metadata, ObjectInfo, Service, WriteTarget, Written};
use store_objects::tree::{Conventions, KeyPage, Query};
use store_objects::write::{Buffer, Part};

use crate::blob::{Blob, CRC_RECORD, CrcBinding, FOLDER_FLAGS, METADATA, crc_record, unquoted};
use crate::block_id::UploadId;
use crate::listing::MAX_KEYS;
use crate::location::Location;
use crate::protocol::BlobApi;
use crate::{SCHEMES, credentials};

/// Where Microsoft's clients leave the wrapped key of a blob that they have encrypted.
const WRAPPED_KEY: &str = "x-ms-meta-encryptiondata";

pub struct Azure {
    pub(crate) account: Arc<Account>,
    pub(crate) container: String,
}

pub(crate) struct Account {
    client: Client<BlobApi>,
    blob_host: String,
    server: String,
    user: String,
    /// `fs.azure.account.hns.enabled`, if it is set.
    is_hierarchical: Option<bool>,
    pub relays_copies: AtomicBool,
}

impl Azure {
    pub(crate) fn new(uri: &Uri, conf: &Configuration, user: &str) -> Result<Self> {
        let location = Location::of(uri)?;
        let (endpoint, login) = (location.endpoint(conf)?, credentials::login(conf, location)?);
        let server = format!("{endpoint} {}", login.as_ref().map_or("", |login| &login.identity));
        let retries = conf.parse("fs.azure.io.retry.max.retries")?;
        let account = Account {
            client: Client::new(conf, Self::OWN_PREFIX, endpoint, retries, BlobApi(login))?,
            blob_host: location.blob_host(),
            server,
            user: user.into(),
            is_hierarchical: location
                .find(conf, "account.hns.enabled")
                .and_then(|(_, is)| is.to_lowercase().parse().ok()),
            relays_copies: false.into(),
        };
        Ok(Azure { account: account.into(), container: location.container.into() })
    }

    /// Whether the account has real directories, with owners and ACLs.
    pub async fn is_hierarchical(&self) -> Result<bool> {
        if let Some(is_hierarchical) = self.account.is_hierarchical {
            return Ok(is_hierarchical);
        }
        let request = self.on_container("Get Account Information", Method::GET, "");
        let request = request.query("restype", "account").query("comp", "properties");
        let read = |reply: &Reply| {
            Some(header(reply, "x-ms-is-hns-enabled").is_some_and(|is| is.eq_ignore_ascii_case("true")))
        };
        Ok(self.client().fetch(&request, read).await?)
    }

    pub(crate) fn sibling(&self, container: &str) -> Azure {
        Azure { account: self.account.clone(), container: container.into() }
    }

    pub(crate) fn blob_url(&self, key: &str) -> String {
        format!("{}/{}/{}", self.client().endpoint, self.container, escape_path(key))
    }

    pub(crate) fn on_blob(&self, name: &'static str, method: Method, key: &str) -> Request {
        Request::new(name, format!("{}/{key}", self.container), method, self.blob_url(key))
    }

    pub(crate) fn on_container(&self, name: &'static str, method: Method, prefix: &str) -> Request {
        let url = format!("{}/{}", self.client().endpoint, self.container);
        Request::new(name, format!("{}/{prefix}", self.container), method, url)
    }

    pub(crate) async fn blob(&self, key: &str) -> Result<Option<Blob>, Failure> {
        // The service would turn a backslash into a slash, and answer for another blob.
        if key.contains('\\') {
            return Ok(None);
        }
        match self.client().fetch(&self.on_blob("Get Blob Properties", Method::HEAD, key), Blob::of).await {
            Err(failure) if failure.is_missing() => Ok(None),
            blob => blob.map(Some),
        }
    }
}

pub(crate) fn quoted(etag: &str) -> String {
    format!("\"{etag}\"")
}

pub(crate) fn with_condition(request: Request, etag: Option<&str>) -> Request {
    match etag {
        Some(etag) => request.header("if-match", quoted(etag)),
        None => request.header("if-none-match", "*"),
    }
}

#[async_trait]
impl Service for Azure {
    type Protocol = BlobApi;

    /// Flat accounts sort by UTF-16, and hierarchical ones as a tree.
    const CONVENTIONS: Conventions = Conventions { page_keys: MAX_KEYS, is_sorted: false, has_s3_markers: false };
    const OWN_PREFIX: &str = "rdistcp.azure.";
    const WRITE_ID: &str = "x-ms-meta-rdistcp_write";
    const ATTRIBUTES: &str = "x-ms-meta-rdistcp_attributes";

    fn client(&self) -> &Client<BlobApi> {
        &self.account.client
    }

    fn user(&self) -> &str {
        &self.account.user
    }

    fn server(&self) -> &str {
        &self.account.server
    }

    fn holds(&self, uri: &Uri) -> bool {
        let is_own = |it: Location| {
            it.container.eq_ignore_ascii_case(&self.container) && it.blob_host() == self.account.blob_host
        };
        SCHEMES.contains(&uri.scheme.as_str()) && Location::of(uri).is_ok_and(is_own)
    }

    fn check_key(key: &str) -> Result<()> {
        let fault = match key {
            _ if key.contains('\\') => "has a backslash, which Azure would turn into a slash",
            _ if key.ends_with('.') || key.contains("./") => {
                "ends in a dot, or a directory's does, which Azure may drop"
            }
            _ if key.contains(|c: char| c.is_ascii_control()) => "has a control character, which Azure does not take",
            _ => return Ok(()),
        };
        Err(Error::refused(format!("its name {fault}")))
    }

    fn marker(key: &str) -> (String, Metadata) {
        (key.into(), [(FOLDER_FLAGS[0].into(), "true".into())].into())
    }

    async fn list_keys(&self, query: Query<'_>) -> Result<KeyPage, Failure> {
        self.page(query).await
    }

    async fn stat_key(&self, key: &str) -> Result<Option<Status>, Failure> {
        Ok(self.blob(key).await?.map(|blob| blob.status(self.user())))
    }

    async fn crc(&self, key: &str, seen: &Status) -> Result<Option<u32>> {
        match ObjectInfo::of(seen) {
            ObjectInfo { crc_of_upload: Some((crc, upload)), .. } => {
                Ok(self.consists_of(key, seen, upload).await?.then_some(*crc))
            }
            // The service does not check the MD5 of a blob in blocks, so there it proves nothing.
            ObjectInfo { crc: Some(crc), .. } if seen.len > 0 => {
                Ok(self.came_in_one_request(key).await?.then_some(*crc))
            }
            info => Ok(info.crc),
        }
    }

    fn download(&self, key: &str, version: &str) -> Request {
        with_condition(self.on_blob("Get Blob", Method::GET, key), Some(version))
    }

    fn downloaded(&self, reply: &http::Response<Incoming>) -> Result<Option<Status>> {
        if reply.headers().contains_key(WRAPPED_KEY) {
            return Err(Error::refused(
                "it has client-side encryption, so only a copy on the server would keep its key",
            ));
        }
        Ok(Blob::of(reply).map(|blob| blob.status(self.user())))
    }

    /// The service keeps the MD5 that it has checked, which ties our CRC32C to these bytes.
    async fn put(&self, target: WriteTarget<'_>, content: &Buffer) -> Result<Written, Failure> {
        let (crc, md5) = (content.crc(), md5_text(content.md5()));
        let request = with_condition(self.on_blob("Put Blob", Method::PUT, target.key), target.replaces)
            .header("x-ms-blob-type", "BlockBlob")
            .header("content-md5", &md5)
            .header(CRC_RECORD, crc_record(crc, content.len(), CrcBinding::Md5(&md5)))
            .headers(target.metadata)
            .body(content.in_memory());
        let read = |reply: &Reply| {
            let crc = (header(reply, "content-md5") == Some(&md5)).then_some(crc);
            Some(Written { version: unquoted(header(reply, "etag")?), crc })
        };
        self.client().fetch(&request, read).await
    }

    async fn delete(&self, key: &str, version: &str) -> Result<(), Failure> {
        self.client().call(&with_condition(self.on_blob("Delete Blob", Method::DELETE, key), Some(version))).await
    }

    /// The request replaces all metadata.
    async fn set_attributes(&self, key: &str, seen: &Status, attributes: &str) -> Result<(), Failure> {
        let Blob { etag, mut metadata, .. } = self.blob(key).await?.ok_or_else(Error::not_found)?;
        if seen.version.as_ref() != Some(&etag) {
            return Err(changed().into());
        }
        metadata.retain(|name, _| name.starts_with(METADATA));
        metadata.insert(Self::ATTRIBUTES.into(), attributes.into());
        let request = self.on_blob("Set Blob Metadata", Method::PUT, key).query("comp", "metadata");
        self.client().call(&with_condition(request, Some(&etag)).headers(&metadata)).await
    }

    async fn begin(&self, key: &str) -> Result<String> {
        self.open_upload(key).await
    }

    async fn put_part(&self, key: &str, upload: &str, number: u64, content: &Buffer) -> Result<Part> {
        self.stage(key, UploadId::parse(upload)?, number, content).await
    }

    async fn parts(&self, key: &str, upload: &str) -> Result<Option<Vec<Part>>> {
        self.staged_parts(key, UploadId::parse(upload)?).await
    }

    async fn join(
        &self,
        target: WriteTarget<'_>,
        upload: &str,
        parts: &[Part],
        crc: Option<u32>,
    ) -> Result<Written, Failure> {
        self.commit(target, upload, parts, crc).await
    }

    async fn abort(&self, key: &str, upload: &str) -> Result<()> {
        self.abort_upload(key, UploadId::parse(upload)?).await
    }

    async fn pending(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        self.uploads_below(prefix).await
    }

    async fn copy(&self, original: Original<'_>, target: WriteTarget<'_>, part_size: u64) -> Result<Written, Failure> {
        self.copy_blob(original, target, part_size).await
    }

    async fn metadata_for_parts(&self, original: Original<'_>) -> Result<Option<Metadata>> {
        Ok(Some(self.describe(original).await?.metadata))
    }

    async fn copy_part(
        &self,
        original: Original<'_>,
        key: &str,
        upload: &str,
        part: (u64, Range<u64>),
    ) -> Result<Part> {
        self.copy_block(original, key, UploadId::parse(upload)?, part).await
    }
}
