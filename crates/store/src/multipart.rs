//! What an object store can do beyond [`crate::Store`]: uploads in parts, and copies on the server.

use std::collections::BTreeMap;
use std::ops::Range;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Checksum, Crc64, Result, Status, Uri, Writer};

/// The prefix of the objects that hold the parts of an upload, on a store that has no other place for them.
pub const PART_PREFIX: &str = ".distcp.upload.";
/// The prefix of the sidecar objects, which hold a directory's attributes, or a file's if its metadata is too small.
pub const ATTRIBUTES_PREFIX: &str = ".distcp.attributes";
/// The longest [`crate::NewFile::attributes`]. S3 allows twice that for all metadata of an object.
pub const MAX_ATTRIBUTES_BYTES: usize = 1024;

/// Whether an object store's listings leave out a file of this name. It can still be looked at, read and deleted.
pub fn is_hidden_object(name: &str) -> bool {
    let is_hex = |text: &str, len| text.len() == len && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let words_after = |prefix| name.strip_prefix(prefix).map(|rest| Vec::from_iter(rest.split('.')));
    match (words_after(PART_PREFIX).as_deref(), words_after(ATTRIBUTES_PREFIX).as_deref()) {
        (Some([version, upload, _]), _) => version.parse::<u16>().is_ok() && is_hex(upload, 16),
        (_, Some(["", name, content])) => is_hex(name, 32) && is_hex(content, 32),
        _ => name == ATTRIBUTES_PREFIX,
    }
}

/// A file whose ranges any process may write. It is invisible until it is completed, and stays until it is aborted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    pub id: String,
    /// Ranges start at multiples of this.
    pub part_size: u64,
    pub len: u64,
    /// The server does not check parts by CRC32C, so every writer of a range must send MD5s instead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_crcs: bool,
    /// For a store that takes an object's metadata only at the end. The names are the store's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
}

/// One version of an object, in a store whose [`Multipart::server`] is the same.
#[derive(Clone, Copy, Debug)]
pub struct Original<'a> {
    pub uri: &'a Uri,
    /// Any other version fails with `Changed`.
    pub seen: &'a Status,
}

/// Where the bytes and the metadata of an upload come from.
#[derive(Clone, Copy, Debug)]
pub enum Content<'a> {
    /// The bytes come from [`Multipart::write_range`], and the object gets these [`crate::NewFile::attributes`].
    Sent(Option<&'a str>),
    /// The bytes come from [`Multipart::copy_range`], and the metadata from the original.
    Copied(Original<'a>),
}

/// What a listing does not show of an object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    /// `None` also for an object with client-side encryption, whose bytes are not the whole file.
    pub crc64: Option<Crc64>,
    /// It cannot be read until it is restored.
    pub is_archived: bool,
}

#[async_trait]
pub trait Multipart: Send + Sync {
    /// Starts an upload. `None` if a file of this length goes in one piece.
    async fn begin(&self, path: &str, len: u64, content: Content<'_>) -> Result<Option<Upload>>;

    /// Writes whole parts. Writing a range again replaces the earlier try.
    async fn write_range(&self, path: &str, upload: &Upload, range: Range<u64>) -> Result<Box<dyn Writer>>;

    /// [`Multipart::write_range`], with the bytes at that range of a file on the same server.
    async fn copy_range(&self, original: Original<'_>, path: &str, upload: &Upload, range: Range<u64>) -> Result<()>;

    /// The whole parts that the store has, in order. `NotFound` if the upload is completed or aborted.
    async fn parts(&self, path: &str, upload: &Upload) -> Result<Vec<Range<u64>>>;

    /// Gives the file its name, unless a part is missing. If the parts' checksums show that the whole would differ from
    /// `expected`, it fails with `Corrupt` and the name keeps what it had. An upload that is gone is `NotFound`, unless
    /// the file has the checksum `expected`.
    async fn complete(&self, path: &str, upload: &Upload, expected: Option<Checksum>) -> Result<()>;

    /// Succeeds if the upload is already completed or aborted.
    async fn abort(&self, path: &str, id: &str) -> Result<()>;

    /// The path and id of every unfinished upload below a directory.
    async fn pending(&self, directory: &str) -> Result<Vec<(String, String)>>;

    /// A digest of the bytes of a file of this store, if its status holds one. With equal lengths, equal digests prove
    /// equal bytes.
    ///
    /// With client-side encryption, equal bytes do not make an equal file, so such an object has no digest. A listing
    /// does not show that: before a file is taken as copied, ask with the source's status from [`crate::Store::stat`].
    fn digest(&self, _status: &Status) -> Option<String> {
        None
    }

    /// The details of the object that `seen` describes. They are empty if the object has changed.
    async fn details(&self, _path: &str, _seen: &Status) -> Result<Details> {
        Ok(Details::default())
    }

    /// The [`crate::NewFile::attributes`] of the object that `seen` describes. A copy on the server keeps them.
    async fn attributes(&self, path: &str, seen: &Status) -> Result<Option<String>>;

    /// Replaces an object's attributes without sending its data. The object may get a new version. `Refused` if it has
    /// to be written anew.
    async fn set_attributes(&self, object: Original<'_>, attributes: &str) -> Result<()>;

    /// Names the server and our identity on it. Stores with equal names can copy each other's files on the server.
    fn server(&self) -> Option<String>;

    /// Copies a file on the server, in one piece.
    async fn copy(&self, original: Original<'_>, path: &str) -> Result<()>;
}
