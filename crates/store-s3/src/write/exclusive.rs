//! Writes that must not replace an object. Of two at once, the server lets one through.

use std::sync::atomic::Ordering::Relaxed;

use aws_sdk_s3::config::http::HttpRequest;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use store::{Error, ErrorKind, Result};
use tracing::warn;

use crate::bucket::Bucket;
use crate::failure::Failure;
use crate::location::Cloud;

const WRITE_ID_METADATA: &str = "rdistcp-write";

/// One such write. Its object carries a random write id, since equal bytes do not show who wrote them.
#[derive(Clone, Copy)]
pub struct ExclusiveWrite {
    write_id: u128,
}

/// The header, if any, by which one request asks the server to keep an existing object.
#[derive(Clone, Copy, Default)]
pub struct Condition(Option<(&'static str, &'static str)>);

/// What a failed request with a [`Condition`] comes to.
pub enum Verdict {
    /// An earlier try wrote this object, and its reply was lost.
    Written(Box<HeadObjectOutput>),
    /// The server does not know the header, and is no longer sent it.
    SendAgain,
    Failed(Failure),
}

impl ExclusiveWrite {
    pub fn new() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(Error::other)?;
        Ok(ExclusiveWrite { write_id: u128::from_be_bytes(bytes) })
    }

    pub fn metadata(self) -> (String, String) {
        (WRITE_ID_METADATA.into(), format!("{:032x}", self.write_id))
    }

    /// Fails if the key is taken. It runs just before publishing, since servers other than AWS may ignore the header.
    pub async fn check_key_is_free(self, bucket: &Bucket, key: &str, condition: Condition) -> Result<()> {
        let has_header = condition.0.is_some();
        if has_header && bucket.settings.endpoint.is_aws() {
            return Ok(());
        }
        match bucket.head(key, false).await {
            Ok(None) => Ok(()),
            Ok(Some(_)) => Err(taken()),
            Err(error) if has_header && error.kind == ErrorKind::PermissionDenied => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub fn condition(self, bucket: &Bucket) -> Condition {
        let header = match bucket.cloud {
            Cloud::S3 => ("if-none-match", "*"),
            Cloud::Oss => ("x-oss-forbid-overwrite", "true"),
        };
        Condition(bucket.takes_conditions.load(Relaxed).then_some(header))
    }

    pub async fn diagnose(self, bucket: &Bucket, key: &str, sent: Condition, failure: Failure) -> Verdict {
        if sent.0.is_some() && failure.is_not_implemented() {
            if bucket.takes_conditions.swap(false, Relaxed) {
                let (peer, cause) = (bucket.server(), &failure.error);
                warn!(peer, %cause, "no conditional writes; looking before each write instead");
            }
            return Verdict::SendAgain;
        }
        if failure.error.kind == ErrorKind::Unreachable {
            return Verdict::Failed(failure);
        }
        let is_taken = sent.0.is_some() && failure.is_failed_condition();
        let (name, write_id) = self.metadata();
        match bucket.head(key, true).await {
            Ok(Some(head)) if head.metadata().and_then(|all| all.get(&name)) == Some(&write_id) => {
                Verdict::Written(head.into())
            }
            // A server may refuse by closing the connection, while the bytes still come.
            Ok(head) if is_taken || head.is_some() => Verdict::Failed(taken().into()),
            Err(error) if is_taken => Verdict::Failed(error.during("it exists, and who wrote it is unknown").into()),
            _ => Verdict::Failed(failure),
        }
    }
}

impl Condition {
    pub fn apply(self, request: &mut HttpRequest) {
        if let Some((name, value)) = self.0 {
            request.headers_mut().insert(name, value);
        }
    }
}

pub enum Published<T> {
    /// The request succeeded, with this reply.
    Now(T),
    Earlier(Box<HeadObjectOutput>),
}

/// Sends the request that gives an object its name.
pub async fn publish<T, Reply: Future<Output = Result<T, Failure>>>(
    bucket: &Bucket,
    key: &str,
    exclusive: Option<ExclusiveWrite>,
    send: impl Fn(Condition) -> Reply,
) -> Result<Published<T>, Failure> {
    let Some(exclusive) = exclusive else { return send(Condition::default()).await.map(Published::Now) };
    loop {
        let condition = exclusive.condition(bucket);
        exclusive.check_key_is_free(bucket, key, condition).await?;
        match send(condition).await {
            Ok(reply) => return Ok(Published::Now(reply)),
            Err(failure) => match exclusive.diagnose(bucket, key, condition, failure).await {
                Verdict::Written(head) => return Ok(Published::Earlier(head)),
                Verdict::SendAgain => {}
                Verdict::Failed(failure) => return Err(failure),
            },
        }
    }
}

fn taken() -> Error {
    Error::new(ErrorKind::AlreadyExists, "it exists already")
}
