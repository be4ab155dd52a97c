//! A complete store for any service that has conditional writes, and gives an object a new version with each write. A
//! back end implements only [`Service`].

mod bucket;
mod download;
mod object_store;
mod publish;
mod uploads;
mod versions;

use std::collections::BTreeMap;
use std::ops::Range;

use async_trait::async_trait;
pub use download::read;
pub use object_store::ObjectStore;
use store::{Original, Result, Status, Uri};

use crate::http::Incoming;
use crate::rest::{Client, Failure, Protocol, Request};
use crate::tree::{Conventions, KeyPage, Query};
use crate::write::{Buffer, Part};

/// An object's metadata, under the service's own names.
pub type Metadata = BTreeMap<String, String>;

/// What a service knows of an object beyond its [`Status`]. It travels as the status's hint.
#[derive(Clone, Debug, Default)]
pub struct ObjectInfo {
    /// A random id, by which a writer whose reply was lost recognises its own object.
    pub write_id: Option<String>,
    pub attributes: Option<String>,
    /// The CRC32C that all its bytes should have. Only [`Service::crc`] proves that they do.
    pub crc: Option<u32>,
    /// A CRC32C that holds only if the object consists of the parts of this upload. See [`Service::crc`].
    pub crc_of_upload: Option<(u32, String)>,
    pub is_archived: bool,
}

impl ObjectInfo {
    pub fn of(status: &Status) -> &ObjectInfo {
        static NONE: ObjectInfo =
            ObjectInfo { write_id: None, attributes: None, crc: None, crc_of_upload: None, is_archived: false };
        status.hint.get().unwrap_or(&NONE)
    }
}

/// The key that a write publishes an object under, with its metadata and its condition.
#[derive(Clone, Copy)]
pub struct WriteTarget<'a> {
    pub key: &'a str,
    pub metadata: &'a Metadata,
    /// The version that may be replaced. `None` if the key must be free.
    pub replaces: Option<&'a str>,
}

pub struct Written {
    pub version: String,
    /// The CRC32C of the new object, if the service has confirmed it.
    pub crc: Option<u32>,
}

/// The calls on one bucket. Each is repeated until it succeeds or is given up. A failed condition is `Changed`.
#[async_trait]
pub trait Service: Send + Sync + Sized + 'static {
    type Protocol: Protocol;

    const CONVENTIONS: Conventions;
    /// The prefix of our own configuration keys for this service.
    const OWN_PREFIX: &str;
    /// The names of [`ObjectInfo::write_id`] and [`ObjectInfo::attributes`] in [`Metadata`].
    const WRITE_ID: &str;
    const ATTRIBUTES: &str;

    fn client(&self) -> &Client<Self::Protocol>;

    /// The owner that objects are reported to have.
    fn user(&self) -> &str;

    /// See [`store::Multipart::server`].
    fn server(&self) -> &str;

    /// Whether a URI is in this bucket, by any of its names.
    fn holds(&self, uri: &Uri) -> bool;

    /// Refuses a key that the service would reject, or would store under another.
    fn check_key(key: &str) -> Result<()>;

    /// The key and the metadata of the empty object that stands for a directory.
    fn marker(key: &str) -> (String, Metadata);

    async fn list_keys(&self, query: Query<'_>) -> Result<KeyPage, Failure>;

    async fn stat_key(&self, key: &str) -> Result<Option<Status>, Failure>;

    /// The CRC32C of the object that `seen` describes, if that can be proved without reading it.
    async fn crc(&self, _key: &str, seen: &Status) -> Result<Option<u32>> {
        Ok(ObjectInfo::of(seen).crc)
    }

    fn download(&self, key: &str, version: &str) -> Request;

    /// What the reply to a download says of the object, except its length. `None` if the reply is not an object.
    fn downloaded(&self, reply: &http::Response<Incoming>) -> Result<Option<Status>>;

    /// Writes a whole object. The service checks the bytes against our checksum before it keeps them.
    async fn put(&self, target: WriteTarget<'_>, content: &Buffer) -> Result<Written, Failure>;

    async fn delete(&self, key: &str, version: &str) -> Result<(), Failure>;

    async fn set_attributes(&self, key: &str, seen: &Status, attributes: &str) -> Result<(), Failure>;

    /// Returns the id of a new upload.
    async fn begin(&self, key: &str) -> Result<String>;

    /// Writes one part. The service checks the bytes against our checksum before it keeps them.
    async fn put_part(&self, key: &str, upload: &str, number: u64, content: &Buffer) -> Result<Part>;

    /// The latest try at each part, in order. `None` if the upload is completed or aborted.
    async fn parts(&self, key: &str, upload: &str) -> Result<Option<Vec<Part>>>;

    /// Whether the upload is neither completed nor aborted.
    async fn is_open(&self, key: &str, upload: &str) -> Result<bool> {
        Ok(self.parts(key, upload).await?.is_some())
    }

    /// Joins the parts into the object. `crc` is the CRC32C of the whole, if it is known.
    async fn join(
        &self,
        target: WriteTarget<'_>,
        upload: &str,
        parts: &[Part],
        crc: Option<u32>,
    ) -> Result<Written, Failure>;

    /// Removes what is left of an upload that has been joined.
    async fn clean_up(&self, _key: &str, _upload: &str) -> Result<()> {
        Ok(())
    }

    async fn abort(&self, key: &str, upload: &str) -> Result<()>;

    /// The key and id of each unfinished upload below a prefix.
    async fn pending(&self, prefix: &str) -> Result<Vec<(String, String)>>;

    /// Copies an object on the server, with its own metadata.
    async fn copy(&self, original: Original<'_>, target: WriteTarget<'_>, part_size: u64) -> Result<Written, Failure>;

    /// The original's metadata, which a copy in parts is given when it is joined. `None` if the service copies no
    /// parts.
    async fn metadata_for_parts(&self, _original: Original<'_>) -> Result<Option<Metadata>> {
        Ok(None)
    }

    async fn copy_part(
        &self,
        _original: Original<'_>,
        _key: &str,
        _upload: &str,
        _part: (u64, Range<u64>),
    ) -> Result<Part> {
        Err(store::Error::unsupported("copies in parts"))
    }
}

/// For the id of an upload or of a write.
pub fn random_id() -> Result<u64> {
    getrandom::u64().map_err(store::Error::other)
}
