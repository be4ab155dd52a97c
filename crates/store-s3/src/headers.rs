//! What servers other than AWS say in headers that the SDK drops.

use std::sync::{Arc, Mutex};

use aws_sdk_s3::config::interceptors::BeforeDeserializationInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;

#[derive(Clone, Copy, Debug, Default)]
pub struct ExtraHeaders {
    /// On OSS, the CRC-64/XZ of all of an object's bytes.
    pub crc64: Option<u64>,
    /// An appendable object on OSS. Its ETag looks like an MD5, but is none.
    pub is_appendable: bool,
    pub is_seaweed: bool,
}

/// An interceptor that keeps the [`ExtraHeaders`] of the latest reply.
#[derive(Clone, Debug, Default)]
pub struct HeaderCapture(Arc<Mutex<ExtraHeaders>>);

impl HeaderCapture {
    pub fn headers(&self) -> ExtraHeaders {
        *self.0.lock().unwrap()
    }
}

impl Intercept for HeaderCapture {
    fn name(&self) -> &'static str {
        "HeaderCapture"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let headers = context.response().headers();
        *self.0.lock().unwrap() = ExtraHeaders {
            crc64: headers.get("x-oss-hash-crc64ecma").and_then(|crc| crc.parse().ok()),
            is_appendable: headers.get("x-oss-object-type") == Some("Appendable"),
            is_seaweed: headers.get("server").is_some_and(|server| server.starts_with("SeaweedFS")),
        };
        Ok(())
    }
}
