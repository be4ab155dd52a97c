//! Objects that a client has encrypted. Their key is in their metadata, and without it their bytes are worth nothing.

use std::collections::HashMap;

use store::{Checksum, CrcKind, Error, Result};

/// An object's user metadata.
pub type Metadata = HashMap<String, String>;

/// Where the encryption clients of S3 (three versions, and instruction files) and of OSS (two) leave the wrapped key.
const NAMES: [&str; 6] =
    ["x-amz-key", "x-amz-key-v2", "x-amz-3", "x-amz-crypto-instr-file", "client-side-encryption-key", "oss-crypto-key"];

/// The name of the metadata, and the wrapped key.
pub fn wrapped_key(metadata: Option<&Metadata>) -> Option<(&'static str, &str)> {
    NAMES.into_iter().find_map(|name| Some((name, metadata?.get(name)?.as_str())))
}

pub fn refuse_reading(metadata: Option<&Metadata>) -> Result<()> {
    let Some((name, _)) = wrapped_key(metadata) else { return Ok(()) };
    Err(Error::refused(format!(
        "it has client-side encryption (its metadata has {name}), so only a copy on the server would keep its key"
    )))
}

/// Stands in for the checksum of the bytes. Each key encrypts only one content, so a copy is equal if it has the key.
pub fn checksum(metadata: Option<&Metadata>) -> Option<Checksum> {
    let (name, key) = wrapped_key(metadata).filter(|(_, key)| !key.is_empty())?;
    Some(Checksum::Composite { kind: CrcKind::Crc32c, crc: CrcKind::Crc32c.of(format!("{name}={key}").as_bytes()) })
}
