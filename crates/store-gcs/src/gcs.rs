//! The calls on one bucket.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use hadoop_conf::Configuration;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use store::{Error, Hint, Original, Result, Status, Uri};
use store_objects::digests::{crc_text, parse_crc};
use store_objects::http::Incoming;
use store_objects::keys::key_of;
use store_objects::rest::{Client, Failure, Reply, Request, escape, header};
use store_objects::service::{Metadata, ObjectInfo, Service, WriteTarget, Written, random_id};
use store_objects::tree::{Conventions, KeyPage, Query};
use store_objects::write::{Buffer, Part};

use crate::listing::MAX_KEYS;
use crate::object::{FIELDS, Object};
use crate::protocol::JsonApi;
use crate::{SCHEMES, credentials, settings};

pub(crate) const CONTENT_TYPE: &str = "application/octet-stream";
/// A copy between locations moves bytes, and shows the master no progress. The master waits for twice this long.
const REWRITE_LIMIT: Duration = Duration::from_mins(5);

pub struct Gcs {
    pub(crate) client: Client<JsonApi>,
    pub(crate) bucket: String,
    /// Such as `storage/v1`.
    api_path: String,
    user: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rewrite {
    done: bool,
    rewrite_token: Option<String>,
    resource: Option<Object>,
}

impl Gcs {
    pub(crate) fn new(uri: &Uri, conf: &Configuration, user: &str) -> Result<Self> {
        // The authority is not shown, since a mistyped login may be in it.
        if uri.authority.is_empty() || !uri.authority.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return Err(Error::refused(
                "gs:// must be followed by a bucket's name, of letters, digits, dots, dashes and underscores",
            ));
        }
        settings::refuse_unsupported(conf)?;
        let ((endpoint, api_path), protocol) = (settings::address(conf)?, JsonApi(credentials::signing(conf)?));
        let client = Client::new(conf, Self::OWN_PREFIX, endpoint, conf.parse("fs.gs.http.max.retry")?, protocol)?;
        Ok(Gcs { client, bucket: uri.authority.clone(), api_path, user: user.into() })
    }

    pub(crate) fn objects_url(&self, bucket: &str) -> String {
        format!("{}/{}/b/{bucket}/o", self.client.endpoint, self.api_path)
    }

    pub(crate) fn object_url(&self, bucket: &str, key: &str) -> String {
        format!("{}/{}", self.objects_url(bucket), escape(key))
    }

    pub(crate) fn request(&self, name: &'static str, key: &str, method: Method, url: String) -> Request {
        Request::new(name, format!("{}/{key}", self.bucket), method, url)
    }

    pub(crate) fn on_object(&self, name: &'static str, method: Method, key: &str) -> Request {
        self.request(name, key, method, self.object_url(&self.bucket, key))
    }

    pub(crate) async fn object(&self, key: &str) -> Result<Option<Object>, Failure> {
        let request = self.on_object("objects.get", Method::GET, key).query("fields", FIELDS);
        match self.client.fetch(&request, Object::of).await {
            Err(failure) if failure.is_missing() => Ok(None),
            object => object.map(Some),
        }
    }

    /// The request that uploads an object. Its description goes ahead of the bytes, and holds their CRC32C.
    pub(crate) fn insertion(&self, key: &str, metadata: &Metadata, content: &Buffer) -> Result<Request> {
        let boundary = format!("{:016x}{:016x}", random_id()?, random_id()?);
        let object = json!({"name": key, "crc32c": crc_text(content.crc()), "metadata": metadata});
        let head = format!(
            "--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{object}\r\n\
             --{boundary}\r\nContent-Type: {CONTENT_TYPE}\r\n\r\n"
        );
        let body = [vec![head.into()], content.in_memory(), vec![format!("\r\n--{boundary}--\r\n").into()]].concat();
        let url = format!("{}/upload/{}/b/{}/o", self.client.endpoint, self.api_path, self.bucket);
        let request = self.request("objects.insert", key, Method::POST, url).query("uploadType", "multipart");
        let request = request.query("name", key).query("fields", FIELDS);
        Ok(request.header("content-type", format!("multipart/related; boundary={boundary}")).body(body))
    }
}

/// As a condition, 0 means that the name is free.
pub(crate) fn generation(target: WriteTarget<'_>) -> &str {
    target.replaces.unwrap_or("0")
}

pub(crate) fn with_json(request: Request, body: &Value) -> Request {
    request.header("content-type", "application/json").body(vec![Bytes::from(body.to_string())])
}

#[async_trait]
impl Service for Gcs {
    type Protocol = JsonApi;

    const CONVENTIONS: Conventions = Conventions { page_keys: MAX_KEYS, is_sorted: true, has_s3_markers: false };
    const OWN_PREFIX: &str = "rdistcp.gs.";
    const WRITE_ID: &str = "rdistcp-write";
    const ATTRIBUTES: &str = "rdistcp-attributes";

    fn client(&self) -> &Client<JsonApi> {
        &self.client
    }

    fn user(&self) -> &str {
        &self.user
    }

    /// All buckets of a job have the same credentials.
    fn server(&self) -> &str {
        &self.client.endpoint
    }

    fn holds(&self, uri: &Uri) -> bool {
        SCHEMES.contains(&uri.scheme.as_str()) && uri.authority.eq_ignore_ascii_case(&self.bucket)
    }

    fn check_key(key: &str) -> Result<()> {
        match key.contains(['\r', '\n']) {
            true => Err(Error::refused("its name has a line break, which GCS does not take")),
            false => Ok(()),
        }
    }

    fn marker(key: &str) -> (String, Metadata) {
        (format!("{key}/"), Metadata::new())
    }

    async fn list_keys(&self, query: Query<'_>) -> Result<KeyPage, Failure> {
        self.page(query).await
    }

    async fn stat_key(&self, key: &str) -> Result<Option<Status>, Failure> {
        let status = |object: Object| object.status(&self.user).ok_or_else(|| Error::other("it is described wrongly"));
        Ok(self.object(key).await?.map(status).transpose()?)
    }

    /// Unless the request accepts gzip, the server unzips an object that is stored with that encoding.
    fn download(&self, key: &str, version: &str) -> Request {
        let request = self.on_object("objects.get", Method::GET, key).query("alt", "media");
        request.query("ifGenerationMatch", version).header("accept-encoding", "gzip").with_bare_404()
    }

    fn downloaded(&self, reply: &http::Response<Incoming>) -> Result<Option<Status>> {
        if header(reply, "x-goog-stored-content-encoding") == Some("gzip") {
            return Err(Error::refused(
                "it is stored with Content-Encoding: gzip, which only a copy on the server would keep",
            ));
        }
        let hashes = reply.headers().get_all("x-goog-hash").iter().filter_map(|value| value.to_str().ok());
        let crc = hashes.flat_map(|value| value.split(',')).find_map(|hash| hash.trim().strip_prefix("crc32c="));
        let hint = Hint::new(ObjectInfo { crc: parse_crc(crc), ..ObjectInfo::default() });
        Ok(header(reply, "x-goog-generation").map(|it| Status { version: Some(it.into()), hint, ..Status::default() }))
    }

    async fn put(&self, target: WriteTarget<'_>, content: &Buffer) -> Result<Written, Failure> {
        let request =
            self.insertion(target.key, target.metadata, content)?.query("ifGenerationMatch", generation(target));
        Ok(self.client.fetch(&request, Object::of).await?.written())
    }

    async fn delete(&self, key: &str, version: &str) -> Result<(), Failure> {
        self.client
            .call(&self.on_object("objects.delete", Method::DELETE, key).query("ifGenerationMatch", version))
            .await
    }

    async fn set_attributes(&self, key: &str, seen: &Status, attributes: &str) -> Result<(), Failure> {
        let request = self.on_object("objects.patch", Method::PATCH, key).query("fields", "name");
        let request = request.query_if("ifGenerationMatch", seen.version.as_deref());
        self.client.call(&with_json(request, &json!({"metadata": {Self::ATTRIBUTES: attributes}}))).await
    }

    async fn begin(&self, key: &str) -> Result<String> {
        self.open_upload(key).await
    }

    async fn put_part(&self, key: &str, upload: &str, number: u64, content: &Buffer) -> Result<Part> {
        self.write_part(key, upload, number, content).await
    }

    async fn parts(&self, key: &str, upload: &str) -> Result<Option<Vec<Part>>> {
        self.list_parts(key, upload).await
    }

    async fn is_open(&self, key: &str, upload: &str) -> Result<bool> {
        self.has_upload(key, upload).await
    }

    async fn join(
        &self,
        target: WriteTarget<'_>,
        upload: &str,
        parts: &[Part],
        _: Option<u32>,
    ) -> Result<Written, Failure> {
        self.compose_parts(target, upload, parts).await
    }

    async fn clean_up(&self, key: &str, upload: &str) -> Result<()> {
        self.remove_parts(key, upload).await
    }

    async fn abort(&self, key: &str, upload: &str) -> Result<()> {
        self.remove_parts(key, upload).await
    }

    async fn pending(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        self.uploads_below(prefix).await
    }

    /// The copy gets no write id, since any metadata in the request would replace the original's.
    async fn copy(&self, original: Original<'_>, target: WriteTarget<'_>, _part_size: u64) -> Result<Written, Failure> {
        let from = self.object_url(&original.uri.authority, key_of(&original.uri.path));
        let (url, began) = (format!("{from}/rewriteTo/b/{}/o/{}", self.bucket, escape(target.key)), Instant::now());
        let mut token = None;
        loop {
            let request = self
                .request("objects.rewrite", target.key, Method::POST, url.clone())
                .query("ifGenerationMatch", generation(target))
                .query_if("ifSourceGenerationMatch", original.seen.version.as_deref())
                .query_if("rewriteToken", token.as_deref());
            let is_whole = |it: &Rewrite| if it.done { it.resource.is_some() } else { it.rewrite_token.is_some() };
            let read = |reply: &Reply| serde_json::from_slice(reply.body()).ok().filter(is_whole);
            match self.client.fetch(&request, read).await? {
                Rewrite { done: true, resource: Some(object), .. } => return Ok(object.written()),
                _ if began.elapsed() > REWRITE_LIMIT && !self.holds(original.uri) => {
                    return Err(Error::refused("the server takes over five minutes to copy it").into());
                }
                Rewrite { rewrite_token, .. } => token = rewrite_token,
            }
        }
    }
}
