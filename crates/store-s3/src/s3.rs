//! The [`Store`] contract on one bucket.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use hadoop_conf::Configuration;
use md5::{Digest, Md5};
use store::{
    Checksum, ChecksumOptions, Content, Details, Error, ErrorKind, FileSystem, Kind, ListOptions, NewFile, Page,
    Properties, Reader, Result, Status, Store, Upload, Uri, Writer,
};
use store_objects::keys::{deletable, key_of, prefix_of, writable};
use store_objects::reader::{ObjectReader, changed};
use store_objects::tree::{self, NameClash};

use crate::bucket::Bucket;
use crate::copy::CopySource;
use crate::headers::HeaderCapture;
use crate::location::{Location, SCHEMES};
use crate::objects::HeadMetadata;
use crate::reader::Version;
use crate::request::to_new_object;
use crate::settings::needs_restore;
use crate::write::{self, MultipartUpload};
use crate::{checksum, etag};

/// The MD5 of no bytes, in Base64.
const MD5_OF_NOTHING: &str = "1B2M2Y8AsgTpgAmY7PhCfg==";

pub struct S3Store {
    bucket: Arc<Bucket>,
    /// The URI by which the store was opened. Its scheme and endpoint have chosen the settings.
    root: Uri,
    server: Option<String>,
}

impl S3Store {
    /// Checks the settings, and sends nothing yet. Objects are reported as owned by `user`.
    pub fn new(uri: &Uri, conf: &Configuration, user: &str) -> Result<Self> {
        let location = Location::of(uri)?;
        let bucket = Bucket::new(&location, conf, user)?;
        let (settings, objects) = (&bucket.settings, &bucket.settings.objects);
        // A copy on the server reads and writes in one request, so both buckets need the same identity, SSE-C key and
        // payer.
        let customer = objects.customer_key.as_ref().map(|customer| &customer.md5);
        let access = Md5::digest(format!("{} {customer:?} {:?}", bucket.identity, objects.payer));
        let server = format!("{} {:x}", bucket.server(), u128::from_be_bytes(access.into()));
        Ok(S3Store {
            server: settings.copies_on_server.then_some(server),
            bucket: bucket.into(),
            root: uri.with_path("/"),
        })
    }

    /// SeaweedFS would store `a\b` as `a/b`, over whatever has that name.
    async fn writable<'a>(&self, key: &'a str) -> Result<&'a str> {
        let (key, capture) = (writable(key)?, HeaderCapture::default());
        if key.contains('\\') && !self.bucket.settings.endpoint.is_aws() {
            match self.bucket.head_capturing(key, false, &capture).await {
                _ if capture.headers().is_seaweed => {
                    return Err(Error::refused("its key has a backslash, which SeaweedFS would turn into a slash"));
                }
                Err(error) if error.kind != ErrorKind::PermissionDenied => return Err(error),
                _ => {}
            }
        }
        Ok(key)
    }
}

#[async_trait]
impl Store for S3Store {
    fn properties(&self) -> Properties {
        tree::properties()
    }

    fn round_trip(&self) -> Option<std::time::Duration> {
        self.bucket.transport.0.round_trip.get()
    }

    fn endpoint(&self) -> Option<&str> {
        Some(self.bucket.server())
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        None
    }

    fn multipart(&self) -> Option<&dyn store::Multipart> {
        Some(self)
    }

    /// A bucket has several names, and any of them becomes the one that this store was opened by.
    async fn canonical(&self, uri: &Uri) -> Result<Uri> {
        let own = Location::of(&self.root)?;
        let is_own = SCHEMES.contains(&uri.scheme.as_str())
            && Location::of(uri)
                .is_ok_and(|named| named.cloud == own.cloud && named.bucket.eq_ignore_ascii_case(own.bucket));
        Ok(if is_own { self.root.with_path(&uri.path) } else { uri.clone() })
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        self.bucket.tree().stat(path, NameClash::Refuse).await
    }

    async fn stat_many(&self, directory: &str, names: &[&str], _hints: bool) -> Result<Vec<Option<Status>>> {
        self.bucket.tree().stat_children(directory, names).await
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        self.bucket.tree().list(directory, options).await
    }

    /// A marker gets no storage class: the colder ones charge for a minimum size and time.
    async fn make_directory(&self, path: &str, _mode: Option<u16>) -> Result<()> {
        let (bucket, marker) = (&self.bucket, prefix_of(path));
        if !marker.is_empty() {
            let key = self.writable(&marker).await?;
            let request = |client: &Client| {
                let request = to_new_object!(bucket, key, client.put_object()).set_storage_class(None);
                // Object Lock takes no PUT without a checksum.
                request.content_type("application/x-directory").content_length(0).content_md5(MD5_OF_NOTHING).send()
            };
            bucket.call(key, request).await?;
        }
        Ok(())
    }

    async fn open(&self, path: &str, status: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(ObjectReader::new(Version::new(self.bucket.clone(), key_of(path), status), range)))
    }

    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        tree::refuse_folder_marker(path, file.len)?;
        write::create(&self.bucket, self.writable(key_of(path)).await?, file).await
    }

    async fn delete(&self, path: &str, kind: Kind) -> Result<()> {
        match kind {
            Kind::File => self.bucket.delete_key(deletable(path)?).await,
            Kind::Directory => self.bucket.delete_tree(deletable(path)?).await,
        }
    }

    async fn checksum(&self, path: &str, options: ChecksumOptions<'_>) -> Result<Option<Checksum>> {
        let len = options.len;
        let head = self.bucket.head(key_of(path), true).await?.ok_or_else(Error::not_found)?;
        match head.content_length.unwrap_or(0).cast_unsigned() {
            stored if stored < len => Err(Error::new(ErrorKind::Changed, "its length changed")),
            stored => Ok(checksum::of_file(&head).filter(|_| stored == len)),
        }
    }
}

#[async_trait]
impl store::Multipart for S3Store {
    async fn begin(&self, path: &str, len: u64, content: Content<'_>) -> Result<Option<Upload>> {
        let key = self.writable(key_of(path)).await?;
        if self.bucket.lists_parts.get() == Some(&false) {
            return Ok(None);
        }
        let begun = match content {
            Content::Copied(original) => self.bucket.begin_copy(&CopySource::new(original)?, key).await?,
            Content::Sent(attributes) => write::begin_upload(&self.bucket, key, len, attributes).await?,
        };
        let Some(upload) = begun else { return Ok(None) };
        let multipart = MultipartUpload::resume(&self.bucket, key, &upload.id);
        if multipart.can_list_parts(&upload).await {
            return Ok(Some(upload));
        }
        multipart.abort().await.map(|()| None)
    }

    async fn copy_range(
        &self,
        original: store::Original<'_>,
        path: &str,
        upload: &Upload,
        range: Range<u64>,
    ) -> Result<()> {
        self.bucket.copy_range(&CopySource::new(original)?, key_of(path), upload, range).await.map(drop)
    }

    async fn parts(&self, path: &str, upload: &Upload) -> Result<Vec<Range<u64>>> {
        MultipartUpload::resume(&self.bucket, key_of(path), &upload.id).stored_ranges(upload).await
    }

    async fn complete(&self, path: &str, upload: &Upload, expected: Option<Checksum>) -> Result<()> {
        MultipartUpload::resume(&self.bucket, key_of(path), &upload.id).finish_listed(upload, expected).await
    }

    async fn write_range(&self, path: &str, upload: &Upload, range: Range<u64>) -> Result<Box<dyn Writer>> {
        write::write_range(&self.bucket, key_of(path), upload, range)
    }

    async fn abort(&self, path: &str, id: &str) -> Result<()> {
        MultipartUpload::resume(&self.bucket, key_of(path), id).abort().await
    }

    async fn pending(&self, directory: &str) -> Result<Vec<(String, String)>> {
        let prefix = prefix_of(directory);
        let mut found = self.bucket.pending_uploads(&prefix).await?;
        // MinIO lists the uploads of one key or of a whole bucket, but not those of a prefix.
        if found.is_empty() && !prefix.is_empty() && !self.bucket.settings.endpoint.is_aws() {
            found = self.bucket.pending_uploads("").await.unwrap_or_default();
            found.retain(|(path, _)| key_of(path).starts_with(&prefix));
        }
        Ok(found)
    }

    fn digest(&self, status: &Status) -> Option<String> {
        let is_plain = status.hint.get::<HeadMetadata>().is_none_or(|metadata| !metadata.is_client_encrypted);
        etag::digest(status).filter(|_| is_plain).map(str::to_ascii_lowercase)
    }

    async fn details(&self, path: &str, seen: &Status) -> Result<Details> {
        let capture = HeaderCapture::default();
        let head = self.bucket.head_capturing(key_of(path), true, &capture).await?;
        let Some(head) = head.filter(|head| self.bucket.status_of(head).is_same_version(seen)) else {
            return Ok(Details::default());
        };
        let is_cold = head.storage_class().is_some_and(needs_restore) || head.archive_status().is_some();
        let is_restored = head.restore().is_some_and(|restore| restore.contains("ongoing-request=\"false\""));
        Ok(Details { crc64: checksum::crc64(&head, capture.headers()), is_archived: is_cold && !is_restored })
    }

    async fn attributes(&self, path: &str, seen: &Status) -> Result<Option<String>> {
        let now = match seen.hint.get::<HeadMetadata>() {
            Some(_) => seen.clone(),
            None => self.bucket.status_of(&self.bucket.head(key_of(path), false).await?.ok_or_else(Error::not_found)?),
        };
        let metadata = now.hint.get::<HeadMetadata>().filter(|_| now.is_same_version(seen));
        Ok(metadata.ok_or_else(changed)?.attributes.clone())
    }

    async fn set_attributes(&self, object: store::Original<'_>, attributes: &str) -> Result<()> {
        self.bucket.set_attributes(&CopySource::new(object)?, attributes).await
    }

    fn server(&self) -> Option<String> {
        self.server.clone()
    }

    async fn copy(&self, original: store::Original<'_>, path: &str) -> Result<()> {
        tree::refuse_folder_marker(path, Some(original.seen.len))?;
        self.bucket.copy(&CopySource::new(original)?, self.writable(key_of(path)).await?).await
    }
}
