//! Bytes on their way from one store to another.

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Checksum, Chunking, Error, Hasher, Layout, NewFile, Result, Status, Store};

#[derive(Clone, Debug)]
pub struct Packet {
    pub data: Bytes,
    /// The source's own CRCs, already checked against `data`.
    pub crcs: Option<ChunkCrcs>,
}

#[derive(Clone, Debug)]
pub struct ChunkCrcs {
    pub chunking: Chunking,
    /// Four bytes for each chunk. The packet starts at a chunk's boundary.
    pub sums: Bytes,
}

impl From<Bytes> for Packet {
    fn from(data: Bytes) -> Self {
        Packet { data, crcs: None }
    }
}

#[async_trait]
pub trait Reader: Send {
    /// `None` comes only after the whole range: a short read is an error. Packets are never empty.
    async fn next(&mut self) -> Result<Option<Packet>>;
}

/// What a writer wants next.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Bytes were lost. Send them again, starting this many bytes after the first one written.
    Rewind(u64),
}

/// What a closed writer can vouch for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The store checked every byte against the CRCs that the source had stored.
    SourceCrcsAccepted,
    /// The store checked every byte against a checksum of what the writer was given.
    ChecksumAccepted,
    /// The caller has to compare checksums.
    Unchecked,
}

/// A writer that is dropped unclosed leaves its file for the caller to delete, or its upload to abort.
#[async_trait]
pub trait Writer: Send {
    /// The file as it was when opened.
    fn status(&self) -> &Status;

    fn layout(&self) -> Layout;

    /// Whether packets like this one lead to [`Evidence::SourceCrcsAccepted`].
    fn forwards_crcs_of(&self, _packet: &Packet) -> bool {
        false
    }

    /// The unfinished upload that the writer has begun by itself, if any.
    fn upload_id(&self) -> Option<&str> {
        None
    }

    async fn write(&mut self, packet: Packet) -> Result<Flow>;

    /// Tells a store that closes idle connections that more will come. A failure shows at the next write.
    async fn heartbeat(&mut self) {}

    /// Ends the data, and waits until the store has all of it.
    async fn flush(&mut self) -> Result<Flow>;

    /// Called after `flush`. It may have to wait for the store. Only an object store may still send data here.
    async fn close(self: Box<Self>) -> Result<Evidence>;
}

/// Reads a whole file, unless it is longer than `limit`.
pub async fn read_all(store: &dyn Store, path: &str, limit: u64) -> Result<Vec<u8>> {
    let status = store.stat(path).await?.ok_or_else(Error::not_found)?;
    if status.is_directory {
        return Err(Error::refused("it is a directory"));
    }
    if status.len > limit {
        return Err(Error::refused(format!("its {} bytes are over the limit of {} MiB", status.len, limit >> 20)));
    }
    let mut reader = store.open(path, &status, 0..status.len).await?;
    let mut content = Vec::new();
    while let Some(packet) = reader.next().await? {
        content.extend_from_slice(&packet.data);
    }
    Ok(content)
}

/// The composite CRC and the MD5 checksum, in that order, of all that `reader` gives.
pub async fn checksums_of(mut reader: Box<dyn Reader>, layout: Layout) -> Result<[Checksum; 2]> {
    let mut hasher = Hasher::new(layout);
    while let Some(packet) = reader.next().await? {
        hasher.update(&packet.data);
    }
    Ok(hasher.finish())
}

/// Writes a whole file from memory.
pub async fn write_all(store: &dyn Store, path: &str, file: &NewFile, content: Bytes) -> Result<()> {
    let mut writer = store.create(path, &NewFile { len: Some(content.len() as u64), ..file.clone() }).await?;
    let mut offset = 0;
    loop {
        let mut flow = Flow::Continue;
        if offset < content.len() {
            flow = writer.write(content.slice(offset..).into()).await?;
        }
        if flow == Flow::Continue {
            flow = writer.flush().await?;
        }
        match flow {
            Flow::Continue => return writer.close().await.map(drop),
            Flow::Rewind(to) => offset = to as usize,
        }
    }
}
