//! [`Store`] and [`Multipart`] on one bucket of a service.

use std::ops::{Deref, Range};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use hadoop_conf::Configuration;
use store::{
    Checksum, ChecksumOptions, Content, CrcKind, Details, Error, ErrorKind, FileSystem, Kind, ListOptions, Multipart,
    NewFile, Original, Page, Properties, Reader, Result, Status, Store, Upload, Uri, Writer, join_path,
};

use super::bucket::Bucket;
use super::publish::{NewObject, PublishRequest};
use super::uploads::{ObjectDestination, Put};
use super::versions::Seen;
use super::{Metadata, ObjectInfo, Service, WriteTarget, Written, random_id};
use crate::keys::{deletable, key_of, prefix_of, writable};
use crate::reader::changed;
use crate::rest::Failure;
use crate::tree::{self, Keyspace, NameClash, Query};
use crate::write::{Buffer, BufferedWriter, DEFAULT_BUFFER, MAX_BUFFER, Span, WriteKind, part_range};
use crate::{MIB, RetryCause};

const COPIES_AT_ONCE: usize = 8;

pub struct ObjectStore<S> {
    bucket: Arc<Bucket<S>>,
    /// The URI by which the store was opened.
    root: Uri,
}

impl<S: Service> ObjectStore<S> {
    pub fn new(service: S, uri: &Uri, conf: &Configuration) -> Result<Self> {
        let key = format!("{}part.size", S::OWN_PREFIX);
        let part_size = conf.size(&key)?.unwrap_or(DEFAULT_BUFFER);
        if !(MIB..=MAX_BUFFER).contains(&part_size) {
            return Err(
                hadoop_conf::Error::bad_value(&key, conf.get(&key).unwrap_or_default(), "from 1m to 128m").into()
            );
        }
        let bucket =
            Bucket { service, versions: Default::default(), writer: format!("{:016x}", random_id()?), part_size };
        Ok(ObjectStore { bucket: bucket.into(), root: uri.with_path("/") })
    }

    pub fn service(&self) -> &S {
        &self.bucket.service
    }

    /// Checks that the service itself answers a listing at `path`. A denial or a missing bucket counts as an answer.
    pub async fn first_contact(&self, path: &str) -> Result<()> {
        let query = Query { prefix: &prefix_of(path), is_shallow: true, limit: Some(1), ..Query::default() };
        let Err(failure) = self.service().list_keys(query).await else { return Ok(()) };
        // A rejected login does not count: we may have signed wrongly, where Hadoop's connector would succeed.
        let is_known = matches!(failure.status, 403 | 404) && failure.retry_cause.is_none()
            || failure.retry_cause == Some(RetryCause::Throttled);
        if is_known && !failure.code.is_empty() { Ok(()) } else { Err(failure.into()) }
    }

    fn writable<'a>(&self, path: &'a str) -> Result<&'a str> {
        let key = writable(key_of(path))?;
        S::check_key(key).map(|()| key)
    }

    fn writer(&self, object: NewObject, kind: WriteKind<String>, span: Option<Span>) -> Box<dyn Writer> {
        let destination = ObjectDestination { bucket: self.bucket.clone(), object };
        let status = tree::file_status(self.service().user(), 0, 0, None);
        Box::new(BufferedWriter::new(destination, status, kind, span))
    }

    /// `seen` with its [`ObjectInfo`], which a status from a listing file lacks.
    async fn with_info(&self, path: &str, seen: &Status) -> Result<Status> {
        if seen.hint.get::<ObjectInfo>().is_some() {
            return Ok(seen.clone());
        }
        let now = self.service().stat_key(key_of(path)).await?.ok_or_else(Error::not_found)?;
        if now.is_same_version(seen) { Ok(now) } else { Err(changed()) }
    }
}

fn with_attributes<S: Service>(attributes: Option<&str>) -> Metadata {
    attributes.map(|text| (S::ATTRIBUTES.into(), text.into())).into_iter().collect()
}

/// An owned pointer to a bucket's service, for a reader to hold.
struct ServiceOf<S>(Arc<Bucket<S>>);

impl<S> Deref for ServiceOf<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.0.service
    }
}

#[async_trait]
impl<S: Service> Store for ObjectStore<S> {
    fn properties(&self) -> Properties {
        Properties { conditional_writes: true, ..tree::properties() }
    }

    fn round_trip(&self) -> Option<std::time::Duration> {
        self.service().client().http.round_trip.get()
    }

    fn endpoint(&self) -> Option<&str> {
        Some(&self.service().client().endpoint)
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        None
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        Some(self)
    }

    async fn canonical(&self, uri: &Uri) -> Result<Uri> {
        Ok(if self.service().holds(uri) { self.root.with_path(&uri.path) } else { uri.clone() })
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        self.bucket.tree().stat(path, NameClash::Refuse).await
    }

    async fn stat_many(&self, directory: &str, names: &[&str], _hints: bool) -> Result<Vec<Option<Status>>> {
        let found = self.bucket.tree().stat_children(directory, names).await?;
        for (name, _) in names.iter().zip(&found).filter(|(_, status)| status.is_none()) {
            self.bucket.versions.note(key_of(&join_path(directory, name)), Seen::Missing);
        }
        Ok(found)
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        self.bucket.tree().list(directory, options).await
    }

    async fn open(&self, path: &str, seen: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        super::read(ServiceOf(self.bucket.clone()), key_of(path), seen, range).await
    }

    async fn checksum(&self, path: &str, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        let status = match options.seen.filter(|seen| seen.hint.get::<ObjectInfo>().is_some()) {
            Some(seen) => seen.clone(),
            None => self.bucket.stat_key(key_of(path)).await?.ok_or_else(Error::not_found)?.status,
        };
        if status.len < options.len {
            return Err(Error::new(ErrorKind::Changed, "its length changed"));
        }
        let crc = if status.len == options.len { self.service().crc(key_of(path), &status).await? } else { None };
        Ok(crc.map(|crc| Checksum::Composite { kind: CrcKind::Crc32c, crc }))
    }

    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        let (key, metadata) = (self.writable(path)?, with_attributes::<S>(file.attributes.as_deref()));
        let object = NewObject::new(key, file.overwrite, metadata);
        let Some(len) = file.len.filter(|&len| len > self.bucket.part_size && !file.in_one_request) else {
            return Ok(self.writer(object, WriteKind::Object, file.len.map(Span::whole)));
        };
        let span = Span { range: 0..len, part_size: self.bucket.part_size_for(len)? };
        Ok(self.writer(object, WriteKind::Upload(self.service().begin(key).await?.into()), Some(span)))
    }

    async fn make_directory(&self, path: &str, _mode: Option<u16>) -> Result<()> {
        if key_of(path).is_empty() {
            return Ok(());
        }
        let marker = NewObject::marker(S::marker(self.writable(path)?));
        let made = self.bucket.publish(&marker, Put(&Buffer::new(0))).await;
        self.bucket.versions.take(&marker.key);
        match made {
            Err(error) if error.kind == ErrorKind::AlreadyExists => match self.service().stat_key(&marker.key).await? {
                Some(found) if found.is_directory || marker.key.ends_with('/') => Ok(()),
                Some(_) => Err(Error::refused("a file has that name, which the directory's marker needs")),
                None => Err(error),
            },
            made => made.map(drop),
        }
    }

    async fn delete(&self, path: &str, kind: Kind) -> Result<()> {
        match kind {
            Kind::File => self.bucket.delete_file(deletable(path)?).await,
            Kind::Directory => self.bucket.delete_tree(deletable(path)?).await,
        }
    }
}

struct CopyOf<'a> {
    original: Original<'a>,
    part_size: u64,
}

impl<S: Service> PublishRequest<S> for CopyOf<'_> {
    fn is_costly(&self) -> bool {
        self.original.seen.len > MIB
    }

    async fn send(&self, service: &S, target: WriteTarget<'_>) -> Result<Written, Failure> {
        service.copy(self.original, target, self.part_size).await
    }
}

#[async_trait]
impl<S: Service> Multipart for ObjectStore<S> {
    async fn begin(&self, path: &str, len: u64, content: Content<'_>) -> Result<Option<Upload>> {
        let (key, part_size) = (self.writable(path)?, self.bucket.part_size_for(len)?);
        let metadata = match content {
            _ if len <= part_size => None,
            Content::Sent(attributes) => Some(with_attributes::<S>(attributes)),
            Content::Copied(original) => self.service().metadata_for_parts(original).await?,
        };
        let Some(metadata) = metadata else { return Ok(None) };
        Ok(Some(Upload { id: self.service().begin(key).await?, part_size, len, lacks_crcs: false, metadata }))
    }

    async fn write_range(&self, path: &str, upload: &Upload, range: Range<u64>) -> Result<Box<dyn Writer>> {
        let object = NewObject::new(key_of(path), true, Metadata::new());
        Ok(self.writer(object, WriteKind::Range(upload.id.clone().into()), Some(Span::within(upload, range)?)))
    }

    async fn copy_range(&self, original: Original<'_>, path: &str, upload: &Upload, range: Range<u64>) -> Result<()> {
        let copy = |part| self.service().copy_part(original, key_of(path), &upload.id, part);
        let copies: Vec<_> = Span::within(upload, range)?.parts().map(copy).collect();
        stream::iter(copies).buffer_unordered(COPIES_AT_ONCE).try_collect::<Vec<_>>().await.map(drop)
    }

    async fn parts(&self, path: &str, upload: &Upload) -> Result<Vec<Range<u64>>> {
        let parts = self.bucket.whole_parts(key_of(path), upload).await?;
        Ok(parts.iter().map(|part| part_range(part.number, upload)).collect())
    }

    async fn complete(&self, path: &str, upload: &Upload, expected: Option<Checksum>) -> Result<()> {
        self.bucket.complete(key_of(path), upload, expected).await
    }

    async fn abort(&self, path: &str, id: &str) -> Result<()> {
        self.service().abort(key_of(path), id).await
    }

    async fn pending(&self, directory: &str) -> Result<Vec<(String, String)>> {
        let found = self.service().pending(&prefix_of(directory)).await?;
        Ok(found.into_iter().map(|(key, id)| (format!("/{key}"), id)).collect())
    }

    async fn details(&self, path: &str, seen: &Status) -> Result<Details> {
        match self.with_info(path, seen).await {
            Ok(status) => Ok(Details { is_archived: ObjectInfo::of(&status).is_archived, crc64: None }),
            Err(error) if error.is_missing() || error.kind == ErrorKind::Changed => Ok(Details::default()),
            Err(error) => Err(error),
        }
    }

    async fn attributes(&self, path: &str, seen: &Status) -> Result<Option<String>> {
        Ok(ObjectInfo::of(&self.with_info(path, seen).await?).attributes.clone())
    }

    async fn set_attributes(&self, object: Original<'_>, attributes: &str) -> Result<()> {
        let key = key_of(&object.uri.path);
        self.bucket.versions.take(key);
        Ok(self.service().set_attributes(key, object.seen, attributes).await?)
    }

    fn server(&self) -> Option<String> {
        Some(self.service().server().into())
    }

    async fn copy(&self, original: Original<'_>, path: &str) -> Result<()> {
        let object = NewObject::new(self.writable(path)?, true, Metadata::new());
        let part_size = self.bucket.part_size_for(original.seen.len)?;
        self.bucket.publish(&object, CopyOf { original, part_size }).await.map(drop)
    }
}
