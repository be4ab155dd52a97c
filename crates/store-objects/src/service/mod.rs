//! The whole contract of a store, for a service that has conditional writes and versions that change with each.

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
use crate::write::Buffer;

/// By the service's own names.
pub type Metadata = BTreeMap<String, String>;

/// The hint in every status of an object.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The random text by which a writer whose reply was lost knows the object for its own.
    pub mark: Option<String>,
    pub attributes: Option<String>,
    /// The CRC32C that all its bytes should have. Only [`Service::crc`] proves that they do.
    pub crc: Option<u32>,
    /// A CRC32C that holds only if the object consists of the parts of this upload. See [`Service::crc`].
    pub crc_of_upload: Option<(u32, String)>,
    pub is_archived: bool,
}

impl Facts {
    pub fn of(status: &Status) -> &Facts {
        static NONE: Facts = Facts { mark: None, attributes: None, crc: None, crc_of_upload: None, is_archived: false };
        status.hint.get().unwrap_or(&NONE)
    }
}

/// The request that makes an object appear.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub key: &'a str,
    pub metadata: &'a Metadata,
    /// The version that has the name. `None` if the name must be free.
    pub replaces: Option<&'a str>,
}

pub struct Written {
    pub version: String,
    /// What the service has vouched for.
    pub crc: Option<u32>,
}

/// A part that the service has. They are counted from 1.
#[derive(Clone, Debug)]
pub struct Part {
    pub number: u64,
    pub len: u64,
    /// `None` if the server has copied it.
    pub crc: Option<u32>,
    /// What the service knows this try at the part by.
    pub id: String,
}

/// The calls on one bucket. Each is repeated until it succeeds or is given up. A failed condition is `Changed`.
#[async_trait]
pub trait Service: Send + Sync + Sized + 'static {
    type Protocol: Protocol;

    const CONVENTIONS: Conventions;
    /// Starts our own configuration keys.
    const OWN_PREFIX: &str;
    /// The names of [`Facts::mark`] and [`Facts::attributes`] in [`Metadata`].
    const MARK: &str;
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

    async fn look(&self, key: &str) -> Result<Option<Status>, Failure>;

    /// The CRC32C of the object that `seen` describes, if that can be proved without reading it.
    async fn crc(&self, _key: &str, seen: &Status) -> Result<Option<u32>> {
        Ok(Facts::of(seen).crc)
    }

    fn download(&self, key: &str, version: &str) -> Request;

    /// What the reply to a download says of the object, but for its length. `None` if it is no object.
    fn downloaded(&self, reply: &http::Response<Incoming>) -> Result<Option<Status>>;

    /// The service checks the bytes against a checksum of ours first.
    async fn put(&self, naming: Naming<'_>, content: &Buffer) -> Result<Written, Failure>;

    async fn delete(&self, key: &str, version: &str) -> Result<(), Failure>;

    async fn set_attributes(&self, key: &str, seen: &Status, attributes: &str) -> Result<(), Failure>;

    /// Returns the id of a new upload.
    async fn begin(&self, key: &str) -> Result<String>;

    /// The service checks the bytes against a checksum of ours first.
    async fn put_part(&self, key: &str, upload: &str, number: u64, content: &Buffer) -> Result<Part>;

    /// The latest try at each part, in order. `None` if the upload is completed or aborted.
    async fn parts(&self, key: &str, upload: &str) -> Result<Option<Vec<Part>>>;

    /// Whether the upload is neither completed nor aborted.
    async fn is_open(&self, key: &str, upload: &str) -> Result<bool> {
        Ok(self.parts(key, upload).await?.is_some())
    }

    /// `crc` is that of all the parts, if it is known.
    async fn join(
        &self,
        naming: Naming<'_>,
        upload: &str,
        parts: &[Part],
        crc: Option<u32>,
    ) -> Result<Written, Failure>;

    /// Removes what is left of an upload that has been joined.
    async fn tidy(&self, _key: &str, _upload: &str) -> Result<()> {
        Ok(())
    }

    async fn abort(&self, key: &str, upload: &str) -> Result<()>;

    /// The key and id of each unfinished upload below a prefix.
    async fn pending(&self, prefix: &str) -> Result<Vec<(String, String)>>;

    /// Copies an object on the server, with its own metadata.
    async fn copy(&self, original: Original<'_>, naming: Naming<'_>, part_size: u64) -> Result<Written, Failure>;

    /// What a copy in parts has to be given at its end. `None` if the service copies no parts.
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

/// The CRC32C of the parts in a row, if each has one.
pub fn crc_of_all(parts: &[Part]) -> Option<u32> {
    parts.iter().try_fold(0, |crc, part| Some(store::CrcKind::Crc32c.combine(crc, part.crc?, part.len)))
}

/// For an upload's id, or a mark.
pub fn random_id() -> Result<u64> {
    getrandom::u64().map_err(store::Error::other)
}
