//! Asks for a range of one version of an object.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::operation::get_object::{GetObjectError, GetObjectOutput};
use aws_sdk_s3::primitives::{ByteStream, DateTime};
use futures::{StreamExt, stream};
use store::{Error, Result, Status};
use store_objects::Tries;
use store_objects::http::causes;
use store_objects::reader::{Download, ObjectSource, changed};

use crate::bucket::Bucket;
use crate::failure::Failure;
use crate::headers::HeaderCapture;
use crate::request::to_object;
use crate::{checksum, client_encryption, etag};

pub struct Version {
    bucket: Arc<Bucket>,
    key: String,
    etag: Option<String>,
    /// The modification time, which is checked only where the ETag proves nothing.
    time: Option<DateTime>,
    len: u64,
}

impl Version {
    pub fn new(bucket: Arc<Bucket>, key: &str, status: &Status) -> Self {
        let (etag, time, len) = (etag::if_match(status), etag::pinned_time(status), status.len);
        Version { bucket, key: key.into(), etag, time, len }
    }

    /// Not every server heeds `If-Match`, or has an ETag that changes.
    fn is_another_version(&self, reply: &GetObjectOutput) -> bool {
        let is_other =
            |(found, seen): (&str, &str)| !found.trim_matches('"').eq_ignore_ascii_case(seen.trim_matches('"'));
        let len = match reply.content_range() {
            Some(range) => range.rsplit('/').next().and_then(|len| len.parse().ok()),
            None => reply.content_length().map(i64::cast_unsigned),
        };
        reply.e_tag().zip(self.etag.as_deref()).is_some_and(is_other)
            || self
                .time
                .zip(reply.last_modified)
                .is_some_and(|(seen, found)| seen.secs() != found.secs() || len.is_some_and(|len| len != self.len))
    }

    async fn request_once(&self, Range { start, end }: Range<u64>) -> Result<Download, Failure> {
        let (bucket, is_whole) = (&self.bucket, start == 0 && end == self.len);
        let (key, etag, capture) = (&self.key, &self.etag, &HeaderCapture::default());
        let send = |asks_checksum: bool| {
            bucket.call_once(move |client| {
                let request = to_object!(bucket, key, client.get_object()).set_if_match(etag.clone());
                let request = request.set_range((!is_whole).then(|| format!("bytes={start}-{}", end - 1)));
                // Set as a bare header, since the SDK's own option would make it check the bytes a second time.
                let request = request.customize().mutate_request(move |request| {
                    if asks_checksum {
                        request.headers_mut().insert("x-amz-checksum-mode", "ENABLED");
                    }
                });
                request.interceptor(capture.clone()).send()
            })
        };
        let reply = match bucket.checksums.asking_checksum(is_whole, send).await {
            // Some servers say of a missing object that it fails the condition.
            Err(failure) if failure.is_failed_condition() && matches!(bucket.head(key, false).await, Ok(None)) => {
                return Err(Error::not_found().into());
            }
            reply => reply?,
        };
        if reply.e_tag.is_none() && (self.etag.is_some() || reply.last_modified.is_none()) {
            return Err(bucket.transient("it sent something other than an object"));
        }
        if self.is_another_version(&reply) {
            return Err(changed().into());
        }
        if reply.content_length().is_some_and(|len| len.cast_unsigned() != end - start) {
            return Err(bucket.transient("it sent another length than was asked for"));
        }
        client_encryption::refuse_reading(reply.metadata())?;
        let expected = checksum::expected(&reply, capture.headers(), bucket.settings.endpoint.uses_tls);
        let next = |mut body: ByteStream| async { Some((body.next().await?.map_err(|error| causes(&error)), body)) };
        Ok(Download { body: stream::unfold(reply.body, next).boxed(), expected: expected.filter(|_| is_whole) })
    }
}

#[async_trait]
impl ObjectSource for Version {
    fn server(&self) -> &str {
        self.bucket.server()
    }

    async fn request(&self, range: Range<u64>, tries: &mut Tries) -> Result<Download> {
        loop {
            match self.request_once(range.clone()).await {
                Ok(download) => return Ok(download),
                Err(failure) => self.bucket.recover(&self.key, tries, failure.of_request::<GetObjectError>()).await?,
            }
        }
    }

    async fn recover(&self, tries: &mut Tries, cause: String) -> Result<()> {
        Ok(self.bucket.recover(&self.key, tries, self.bucket.transient(cause).of_request::<GetObjectError>()).await?)
    }
}
