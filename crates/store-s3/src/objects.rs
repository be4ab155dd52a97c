//! HEAD requests, and the statuses that they give.

use async_trait::async_trait;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::types::ChecksumMode;
use store::{Hint, Result, Status};
use store_objects::tree::{self, Conventions, KeyPage, Keyspace, Object, Query};

use crate::bucket::Bucket;
use crate::client_encryption::wrapped_key;
use crate::etag;
use crate::headers::HeaderCapture;
use crate::listing::MAX_KEYS;
use crate::request::to_object;

pub const ATTRIBUTES_METADATA: &str = "rdistcp-attributes";
const DIRECTORY_TYPES: [&str; 4] =
    ["application/directory", "application/x-directory", "httpd/unix-directory", "text/directory"];

/// The hint in a status that comes from a HEAD. A listing shows no metadata, so its statuses have no hint.
pub struct HeadMetadata {
    pub is_client_encrypted: bool,
    pub attributes: Option<String>,
}

/// Swift and s3fs mark the directory `d` with an empty object `d` of such a content type.
pub fn has_directory_type(head: &HeadObjectOutput) -> bool {
    let media_type = head.content_type().unwrap_or_default().split(';').next().unwrap_or_default().trim();
    head.content_length == Some(0) && DIRECTORY_TYPES.iter().any(|known| known.eq_ignore_ascii_case(media_type))
}

#[async_trait]
impl Keyspace for Bucket {
    fn conventions(&self) -> Conventions {
        Conventions { page_keys: MAX_KEYS, is_sorted: true, has_s3_markers: true }
    }

    fn user(&self) -> &str {
        &self.user
    }

    async fn list_keys(&self, query: Query<'_>) -> Result<KeyPage> {
        self.list_page(query).await
    }

    async fn stat_key(&self, key: &str) -> Result<Option<Object>> {
        let object = |head| Object { status: self.status_of(&head), has_directory_type: has_directory_type(&head) };
        Ok(self.head(key, false).await?.map(object))
    }
}

impl Bucket {
    pub fn tree(&self) -> &dyn Keyspace {
        self
    }

    pub fn file_status(&self, len: Option<i64>, seconds: Option<i64>, etag: Option<&str>) -> Status {
        let (len, seconds) = (len.unwrap_or(0).max(0).cast_unsigned(), seconds.unwrap_or(0));
        tree::file_status(&self.user, len, seconds, etag.and_then(|etag| etag::version(etag, len, seconds)))
    }

    pub fn status_of(&self, head: &HeadObjectOutput) -> Status {
        let status = self.file_status(head.content_length, head.last_modified.map(|time| time.secs()), head.e_tag());
        let attributes = head.metadata().and_then(|all| all.get(ATTRIBUTES_METADATA)).cloned();
        let metadata = HeadMetadata { is_client_encrypted: wrapped_key(head.metadata()).is_some(), attributes };
        Status { hint: Hint::new(metadata), ..status }
    }

    pub async fn head(&self, key: &str, with_checksum: bool) -> Result<Option<HeadObjectOutput>> {
        self.head_capturing(key, with_checksum, &HeaderCapture::default()).await
    }

    pub async fn head_capturing(
        &self,
        key: &str,
        with_checksum: bool,
        capture: &HeaderCapture,
    ) -> Result<Option<HeadObjectOutput>> {
        let request = |client: &aws_sdk_s3::Client, asks: bool| {
            let request = to_object!(self, key, client.head_object());
            request
                .set_checksum_mode(asks.then_some(ChecksumMode::Enabled))
                .customize()
                .interceptor(capture.clone())
                .send()
        };
        let is_whole = |head: &HeadObjectOutput| head.e_tag.is_some() || head.last_modified.is_some();
        let send = |asks| self.call_until(key, move |client| request(client, asks), is_whole);
        match self.checksums.asking_checksum(with_checksum, send).await {
            Ok(head) => Ok(Some(head)),
            Err(failure) if failure.is_missing() => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }
}
