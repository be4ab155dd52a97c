//! What the engine needs from a file system, and the local one.

mod attributes;
mod checksum;
mod crc;
mod crc64;
mod edits;
mod error;
mod exception;
mod file_system;
mod local;
mod location;
mod multipart;
mod namenode_listing;
mod policies;
mod raw_names;
mod round_trip;
mod store;
mod stream;
mod umask;
mod uri;
mod uri_secrets;

pub use attributes::{AclEntry, AclKind, Hint, Status, Xattr};
pub use checksum::{Checksum, CombineMode, Hasher, Layout};
pub use crc::{Chunking, CrcDigest, CrcKind};
pub use crc64::Crc64;
pub use edits::{Edit, Edits};
pub use error::{Error, ErrorKind, Result};
pub use file_system::{Attribute, Change, FileSystem};
pub use local::{LocalFiles, LocalStore};
pub use location::{Location, pause_if_uncertain};
pub use multipart::{
    ATTRIBUTES_PREFIX, Content, Details, MAX_ATTRIBUTES_BYTES, Multipart, Original, PART_PREFIX, Upload,
    is_hidden_object,
};
pub use namenode_listing::{list_stretch, namenode_order, stat_by_listing};
pub use policies::{QuotaKind, Quotas, StoragePolicy};
pub use raw_names::{name_of_cursor, name_to_cursor};
pub use round_trip::RoundTrip;
pub use store::{
    ChecksumOptions, Host, Kind, ListOptions, NewFile, Page, Properties, Redundancy, Store, Stores, stat_each,
};
pub use stream::{ChunkCrcs, Evidence, Flow, Packet, Reader, Writer, checksums_of, read_all, write_all};
pub use umask::Umask;
pub use uri::{Uri, join_path};
pub use uri_secrets::{refuse_signed_url, split_login, without_login};
