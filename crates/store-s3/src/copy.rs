//! Copies whose bytes never leave the server.

use std::ops::Range;
use std::sync::Arc;

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::copy_object::CopyObjectOutput;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::operation::upload_part_copy::UploadPartCopyOutput;
use aws_sdk_s3::types::{ChecksumAlgorithm, MetadataDirective};
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use store::{Error, Result, Status, Upload};
use store_objects::digests::parse_crc;
use store_objects::keys::key_of;
use store_objects::rest::escape_path;
use store_objects::write::{Part, Span};

use crate::bucket::Bucket;
use crate::etag::{if_match, pinned_time};
use crate::failure::Failure;
use crate::location::Location;
use crate::objects::ATTRIBUTES_METADATA;
use crate::request::{described_like, stored_like, to_bucket, to_new_object, to_object};
use crate::settings::UploadChecksum;
use crate::write::{CopiedFrom, CreateOptions, MultipartUpload, stored_part};

const PARTS_AT_ONCE: usize = 8;

/// One version of an object on the same server.
pub struct CopySource<'a> {
    bucket: &'a str,
    key: &'a str,
    status: &'a Status,
}

impl<'a> CopySource<'a> {
    pub fn new(store::Original { uri, seen: status }: store::Original<'a>) -> Result<Self> {
        Ok(CopySource { bucket: Location::of(uri)?.bucket, key: key_of(&uri.path), status })
    }
}

/// Names a copy's source. We copy on the server only between buckets with the same SSE-C key, so the target's will do.
macro_rules! from_original {
    ($bucket:expr, $original:expr, $request:expr) => {{
        let request = $request
            .copy_source(format!("/{}/{}", $original.bucket, escape_path($original.key)))
            .set_copy_source_if_match(if_match($original.status))
            .set_copy_source_if_unmodified_since(pinned_time($original.status));
        match &$bucket.settings.objects.customer_key {
            Some(customer) => request
                .copy_source_sse_customer_algorithm("AES256")
                .copy_source_sse_customer_key(&customer.key)
                .copy_source_sse_customer_key_md5(&customer.md5),
            None => request,
        }
    }};
}

impl Bucket {
    pub async fn copy(self: &Arc<Self>, original: &CopySource<'_>, key: &str) -> Result<()> {
        let Some(upload) = self.begin_copy(original, key).await? else {
            return self.copy_whole(original, key, None).await;
        };
        let multipart = MultipartUpload::resume(self, key, &upload.id);
        let copied = async { multipart.finish(self.copy_range(original, key, &upload, 0..upload.len).await?).await };
        multipart.aborting_on_error(copied.await).await
    }

    /// S3 changes metadata only by a copy of the object onto itself.
    pub async fn set_attributes(self: &Arc<Self>, object: &CopySource<'_>, attributes: &str) -> Result<()> {
        let (key, mut head) = (object.key, self.head_unchanged(object).await?);
        head.metadata.get_or_insert_default().insert(ATTRIBUTES_METADATA.into(), attributes.into());
        if object.status.len <= self.settings.parts.largest_copy {
            return self.copy_whole(object, key, Some(&head)).await;
        }
        let upload = self.begin_copy_like(object, key, &head, true).await?;
        let multipart = MultipartUpload::resume(self, key, &upload.id);
        let copied = async {
            let parts = self.copy_range(object, key, &upload, 0..upload.len).await?;
            // If the object has been replaced meanwhile, completing the upload would bring the old bytes back.
            self.head_unchanged(object).await?;
            multipart.finish(parts).await
        };
        multipart.aborting_on_error(copied.await).await
    }

    /// With `own`, the object is rewritten in place: it gets that metadata, and keeps its storage class and encryption.
    async fn copy_whole(&self, original: &CopySource<'_>, key: &str, own: Option<&HeadObjectOutput>) -> Result<()> {
        let request = |client: &Client, algorithm| {
            let mut request = from_original!(self, original, to_new_object!(self, key, client.copy_object()));
            if let Some(own) = own {
                request =
                    stored_like!(own, described_like!(own, request.metadata_directive(MetadataDirective::Replace)));
            }
            request
                .set_checksum_algorithm((algorithm == UploadChecksum::Crc32c).then_some(ChecksumAlgorithm::Crc32C))
                .send()
        };
        let has_etag = |reply: &CopyObjectOutput| reply.copy_object_result().is_some_and(|made| made.e_tag.is_some());
        let send = |algorithm| self.call_until(key, move |client| request(client, algorithm), has_etag);
        self.confirm_change(original, self.checksums.with_md5_fallback(send).await).await.map(drop)
    }

    /// Tells a source that has really changed from a server that fails the condition wrongly, as SeaweedFS does for an
    /// object that was uploaded in parts. A copy without the condition would prove nothing.
    async fn confirm_change<T>(&self, original: &CopySource<'_>, copied: Result<T, Failure>) -> Result<T> {
        if copied.as_ref().is_err_and(Failure::is_failed_condition) {
            let look =
                |client: &Client| to_object!(self, original.key, client.head_object()).bucket(original.bucket).send();
            let now = self.call(original.key, look).await;
            if now.is_ok_and(|now| self.status_of(&now).is_same_version(original.status)) {
                return Err(Error::refused(format!("{} takes the unchanged object for another", self.server())));
            }
        }
        Ok(copied?)
    }

    /// `None` if the object goes in one request. Parts bring no metadata or tags, so the upload is given them here.
    pub async fn begin_copy(self: &Arc<Self>, original: &CopySource<'_>, key: &str) -> Result<Option<Upload>> {
        if original.status.len <= self.settings.parts.copy_limit {
            return Ok(None);
        }
        self.begin_copy_like(original, key, &self.head_unchanged(original).await?, false).await.map(Some)
    }

    async fn begin_copy_like(
        self: &Arc<Self>,
        original: &CopySource<'_>,
        key: &str,
        head: &HeadObjectOutput,
        is_in_place: bool,
    ) -> Result<Upload> {
        let (parts, len) = (&self.settings.parts, original.status.len);
        if !parts.are_enabled {
            let limit = parts.copy_limit >> 20;
            return Err(Error::refused(format!("it is over {limit} MiB, and multipart uploads are disabled")));
        }
        let part_size = parts.size_for_copy(len)?;
        let tags =
            if head.tag_count.is_some_and(|count| count > 0) { Some(self.tags_of(original).await?) } else { None };
        let from = CopiedFrom { head, tags, is_in_place };
        let MultipartUpload { id, algorithm, .. } =
            MultipartUpload::begin(self, key, Some(from), &CreateOptions::default()).await?;
        Ok(Upload { id, part_size, len, lacks_crcs: algorithm == UploadChecksum::Md5, ..Upload::default() })
    }

    /// Any other version fails with `Changed`.
    async fn head_unchanged(&self, original: &CopySource<'_>) -> Result<HeadObjectOutput> {
        let look = |client: &Client| {
            let request = to_object!(self, original.key, client.head_object()).bucket(original.bucket);
            request.set_if_match(if_match(original.status)).set_if_unmodified_since(pinned_time(original.status)).send()
        };
        Ok(self.call(original.key, look).await?)
    }

    /// The object's tags, as a query string.
    async fn tags_of(&self, original: &CopySource<'_>) -> Result<String> {
        let request = |client: &Client| {
            to_bucket!(self, client.get_object_tagging()).bucket(original.bucket).key(original.key).send()
        };
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let tags = self.call(original.key, request).await?.tag_set;
        Ok(tags.iter().map(|tag| format!("{}={}", encode(&tag.key), encode(&tag.value))).collect::<Vec<_>>().join("&"))
    }

    pub async fn copy_range(
        &self,
        original: &CopySource<'_>,
        key: &str,
        upload: &Upload,
        range: Range<u64>,
    ) -> Result<Vec<Part>> {
        let span = Span::within(upload, range)?;
        let copy_part = |(number, Range { start, end }): (u64, Range<u64>)| async move {
            let request = |client: &Client| {
                from_original!(self, original, to_object!(self, key, client.upload_part_copy()))
                    .upload_id(&upload.id)
                    .part_number(number as i32)
                    .copy_source_range(format!("bytes={start}-{}", end - 1))
                    .send()
            };
            let has_etag =
                |reply: &UploadPartCopyOutput| reply.copy_part_result().is_some_and(|part| part.e_tag.is_some());
            let made =
                self.confirm_change(original, self.call_until(key, request, has_etag).await).await?.copy_part_result;
            let (etag, crc) = made.map(|made| (made.e_tag, made.checksum_crc32_c)).unwrap_or_default();
            Ok(stored_part(number, end - start, etag.as_deref(), parse_crc(crc.as_deref())))
        };
        stream::iter(span.parts()).map(copy_part).buffer_unordered(PARTS_AT_ONCE).try_collect().await
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use hadoop_conf::Configuration;
    use store::{Multipart as _, Uri};

    use super::*;
    use crate::S3Store;

    /// Describes an object, denies the next request, and returns the headers of that request.
    fn serve(listener: TcpListener) -> Vec<String> {
        let answer = |reply: &str| {
            let (mut connection, _) = listener.accept().unwrap();
            let lines = BufReader::new(&connection).lines().map(Result::unwrap);
            let headers = lines.take_while(|line| !line.is_empty()).collect();
            write!(connection, "HTTP/1.1 {reply}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
            headers
        };
        answer("200 OK\r\netag: \"1\"\r\nx-amz-storage-class: STANDARD_IA\r\nx-amz-server-side-encryption: aws:kms");
        answer("403 Forbidden")
    }

    #[tokio::test]
    async fn new_attributes_leave_an_object_of_any_size_its_class_and_encryption() {
        for len in [1, 6 << 30] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let mut conf = Configuration::default();
            conf.set("rdistcp.s3.endpoint", &format!("http://{}", listener.local_addr().unwrap()));
            conf.set("rdistcp.s3.metadata.endpoint", "off");
            conf.set("fs.s3a.aws.credentials.provider", "AnonymousAWSCredentialsProvider");
            let server = std::thread::spawn(move || serve(listener));
            let (uri, seen) = (&Uri::parse("s3a://bucket/f").unwrap(), &Status { len, ..Status::default() });
            let store = S3Store::new(uri, &conf, "user").unwrap();
            let denied = store.set_attributes(store::Original { uri, seen }, "v=1").await.unwrap_err();
            assert_eq!(denied.kind, store::ErrorKind::PermissionDenied, "{denied}");
            let headers = server.join().unwrap();
            for expected in ["x-amz-storage-class: STANDARD_IA", "x-amz-server-side-encryption: aws:kms"] {
                assert!(headers.iter().any(|header| header == expected), "{len} bytes: {headers:?}");
            }
        }
    }
}
