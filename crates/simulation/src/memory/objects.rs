//! What an object store does: uploads, conditional writes and copies on the server.

use std::collections::BTreeMap;
use std::ops::Range;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use store::{Checksum, Content, CrcKind, Error, ErrorKind, Multipart, Original, Result, Status, Upload, Writer};

use super::disk::already_exists;
use super::link::Connection;
use super::streams::corrupt;
use super::{Call, Disk, MemoryStore, Node, Operation, is_within};

pub struct OpenUpload {
    pub path: String,
    attributes: Option<String>,
    /// By their offsets.
    pub(super) parts: BTreeMap<u64, Bytes>,
}

impl Disk {
    pub(super) fn put(
        &mut self,
        path: &str,
        content: Bytes,
        attributes: Option<String>,
        overwrite: bool,
    ) -> Result<()> {
        if !overwrite && self.tree.file(path).is_some() {
            return Err(already_exists());
        }
        let object = Node { content, attributes, ..self.new_node("alice", 0o666) };
        self.set(path, Some(object.into()));
        Ok(())
    }

    fn begin_upload(&mut self, path: &str, attributes: Option<String>) -> Result<String> {
        let id = format!("upload-{}", self.new_id());
        self.uploads.insert(id.clone(), OpenUpload { path: path.into(), attributes, parts: BTreeMap::new() });
        Ok(id)
    }

    pub(super) fn upload(&mut self, path: &str, id: &str) -> Result<&mut OpenUpload> {
        let upload = self.uploads.get_mut(id).filter(|upload| upload.path == path);
        upload.ok_or_else(|| Error::new(ErrorKind::NotFound, "the upload is completed or aborted"))
    }

    pub(super) fn complete(
        &mut self,
        path: &str,
        upload: &Upload,
        expected: Option<Checksum>,
        overwrite: bool,
    ) -> Result<()> {
        let (parts, count) = (&self.upload(path, &upload.id)?.parts, upload.len.div_ceil(upload.part_size));
        let mut content = BytesMut::new();
        for index in 0..count {
            let missing = || Error::other(format!("part {} of {count} is missing", index + 1));
            content.extend_from_slice(parts.get(&(index * upload.part_size)).ok_or_else(missing)?);
        }
        if expected.is_some_and(|expected| expected.same_bytes_as(&checksum_of(&content)) == Some(false)) {
            return Err(corrupt());
        }
        let attributes = self.upload(path, &upload.id)?.attributes.clone();
        self.put(path, content.freeze(), attributes, overwrite)?;
        self.uploads.remove(&upload.id);
        Ok(())
    }
}

fn checksum_of(content: &[u8]) -> Checksum {
    Checksum::Composite { kind: CrcKind::Crc32c, crc: CrcKind::Crc32c.of(content) }
}

/// Refuses attributes that do not fit into an object's metadata.
pub(super) fn fitting(attributes: Option<&str>) -> Result<Option<String>> {
    match attributes {
        Some(text) if text.len() > store::MAX_ATTRIBUTES_BYTES => Err(Error::refused("its metadata is too large")),
        _ => Ok(attributes.map(str::to_owned)),
    }
}

pub(super) async fn begin(connection: &Connection, path: &str, attributes: Option<String>) -> Result<String> {
    connection.call(Operation::BeginUpload, path, move |disk, path| disk.begin_upload(path, attributes)).await
}

fn check_whole_parts(upload: &Upload, range: &Range<u64>) -> Result<()> {
    let is_boundary = |offset: u64| offset.is_multiple_of(upload.part_size) || offset == upload.len;
    match is_boundary(range.start) && is_boundary(range.end) && range.end <= upload.len {
        true => Ok(()),
        false => Err(Error::refused("a range must consist of whole parts")),
    }
}

impl MemoryStore {
    /// Hands `copy` the destination's path and the original.
    async fn copy_on_server(
        &self,
        operation: Operation,
        original: Original<'_>,
        path: &str,
        copy: impl FnOnce(&mut Disk, &str, Node) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (from, seen, path) = (original.uri.path.clone(), original.seen.clone(), path.to_owned());
        let call = Call { operation, path: path.clone(), other: Some(from.clone()) };
        let request = move |disk: &mut Disk, _| {
            let original = Node::clone(&*disk.file_as_seen(&from, &seen)?);
            copy(disk, &path, original)
        };
        self.connection.send(call, Box::new(request)).await
    }
}

#[async_trait]
impl Multipart for MemoryStore {
    async fn begin(&self, path: &str, len: u64, content: Content<'_>) -> Result<Option<Upload>> {
        let part_size = self.shape.block_size;
        if len <= part_size {
            return Ok(None);
        }
        let attributes = match content {
            Content::Sent(attributes) => fitting(attributes)?,
            Content::Copied(Original { uri, seen }) => self.attributes(&uri.path, seen).await?,
        };
        Ok(Some(Upload { id: begin(&self.connection, path, attributes).await?, part_size, len, ..Upload::default() }))
    }

    async fn write_range(&self, path: &str, upload: &Upload, range: Range<u64>) -> Result<Box<dyn Writer>> {
        check_whole_parts(upload, &range)?;
        Ok(self.range_writer(path, upload, range))
    }

    async fn copy_range(&self, original: Original<'_>, path: &str, upload: &Upload, range: Range<u64>) -> Result<()> {
        check_whole_parts(upload, &range)?;
        for start in range.clone().step_by(upload.part_size as usize) {
            let (id, end) = (upload.id.clone(), range.end.min(start + upload.part_size));
            let copy = move |disk: &mut Disk, path: &str, Node { content, .. }| {
                disk.upload(path, &id)?.parts.insert(start, content.slice(start as usize..end as usize));
                Ok(())
            };
            self.copy_on_server(Operation::WritePart, original, path, copy).await?;
        }
        Ok(())
    }

    async fn parts(&self, path: &str, upload: &Upload) -> Result<Vec<Range<u64>>> {
        let id = upload.id.clone();
        let list = move |disk: &mut Disk, path: &str| {
            Ok(disk.upload(path, &id)?.parts.iter().map(|(&start, part)| start..start + part.len() as u64).collect())
        };
        self.connection.call(Operation::ListParts, path, list).await
    }

    async fn complete(&self, path: &str, upload: &Upload, expected: Option<Checksum>) -> Result<()> {
        let upload = upload.clone();
        let complete = move |disk: &mut Disk, path: &str| {
            let is_there = |crc| disk.tree.file(path).is_some_and(|file| crc == checksum_of(&file.content));
            if !disk.uploads.contains_key(&upload.id) && expected.is_some_and(is_there) {
                return Ok(());
            }
            disk.complete(path, &upload, expected, true)
        };
        self.connection.call(Operation::CompleteUpload, path, complete).await
    }

    async fn abort(&self, path: &str, id: &str) -> Result<()> {
        let id = id.to_owned();
        let abort = move |disk: &mut Disk, path: &str| {
            disk.uploads.retain(|other, upload| *other != id || upload.path != path);
            Ok(())
        };
        self.connection.call(Operation::AbortUpload, path, abort).await
    }

    async fn pending(&self, directory: &str) -> Result<Vec<(String, String)>> {
        let list = |disk: &mut Disk, directory: &str| {
            let below = disk
                .uploads
                .iter()
                .filter(|(_, upload)| upload.path != directory && is_within(&upload.path, directory));
            Ok(below.map(|(id, upload)| (upload.path.clone(), id.clone())).collect())
        };
        self.connection.call(Operation::ListUploads, directory, list).await
    }

    /// Each disk is a server with one bucket.
    fn server(&self) -> Option<String> {
        Some(format!("{:p}", self.connection.disk))
    }

    fn digest(&self, status: &Status) -> Option<String> {
        status.version.clone().filter(|_| status.len <= self.shape.block_size)
    }

    async fn copy(&self, original: Original<'_>, path: &str) -> Result<()> {
        let copy =
            |disk: &mut Disk, path: &str, original: Node| disk.put(path, original.content, original.attributes, true);
        self.copy_on_server(Operation::Copy, original, path, copy).await
    }

    async fn attributes(&self, path: &str, seen: &Status) -> Result<Option<String>> {
        let seen = seen.clone();
        let look = move |disk: &mut Disk, path: &str| Ok(disk.file_as_seen(path, &seen)?.attributes.clone());
        self.connection.call(Operation::Checksum, path, look).await
    }

    /// An object that has no checksum plays an archived one.
    async fn set_attributes(&self, Original { uri, seen }: Original<'_>, attributes: &str) -> Result<()> {
        let (seen, attributes) = (seen.clone(), fitting(Some(attributes))?);
        let set = move |disk: &mut Disk, path: &str| {
            if !disk.file_as_seen(path, &seen)?.has_checksum {
                return Err(Error::refused("it is archived"));
            }
            disk.update(path, |object| object.attributes = attributes);
            Ok(())
        };
        self.connection.call(Operation::SetAttribute, &uri.path, set).await
    }
}
