//! What a failed request means, and what can be done about it.

use std::error::Error as StdError;
use std::time::SystemTime;

use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use store::{Error, ErrorKind};
use store_objects::http::{causes, certificate_error, one_line};
use store_objects::reader::changed;

/// Every server accepts a clock that is off by up to 5 minutes.
const MAX_SKEW_SECONDS: u64 = 4 * 60;

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub remedy: Remedy,
    /// S3's name for the error. A reply to HEAD has none.
    pub code: String,
    /// The HTTP status, or 0 if no reply came.
    pub status: u16,
    /// S3's name for the request, such as `GetObject`, if it is known.
    pub method: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    None,
    Repeat,
    SlowDown,
    /// The server cannot be connected to.
    Wait,
    RenewCredentials,
    /// Our clock may be the cause. The SDK has learnt the server's time from the reply.
    SignAgain,
    Region(String),
}

impl Failure {
    /// A failure that is worth a retry.
    pub fn transient(server: &str, cause: impl std::fmt::Display) -> Self {
        Failure { remedy: Remedy::Repeat, ..Error::other(format!("{server}: {cause}")).into() }
    }

    /// `E` is the SDK's type for a request's errors, which is named after the request.
    pub fn of_request<E>(self) -> Self {
        let type_name = std::any::type_name::<E>().rsplit("::").next();
        Failure { method: type_name.map(|name| name.trim_end_matches("Error")), ..self }
    }

    /// `region` is the one that the request was signed for.
    pub fn of<E>(error: SdkError<E, HttpResponse>, server: &str, region: &str) -> Self
    where
        E: ProvideErrorMetadata + StdError + 'static,
    {
        if let SdkError::DispatchFailure(_) = &error
            && let Some(refusal) = certificate_error(&error)
        {
            return refusal.during(server).into();
        }
        let (kind, remedy) = match &error {
            SdkError::ServiceError(service) => return Self::of_reply(service.raw(), service.err(), server, region),
            SdkError::DispatchFailure(failure) if failure.is_io() => (ErrorKind::Unreachable, Remedy::Wait),
            SdkError::DispatchFailure(failure) if failure.is_user() => (ErrorKind::Refused, Remedy::None),
            SdkError::ConstructionFailure(_) => (ErrorKind::Refused, Remedy::None),
            _ => (ErrorKind::Other, Remedy::Repeat),
        };
        let verb = if kind == ErrorKind::Unreachable { "cannot reach " } else { "" };
        Failure { remedy, ..Error::new(kind, format!("{verb}{server}: {}", causes(&error))).into() }
    }

    fn of_reply(reply: &HttpResponse, error: &impl ProvideErrorMetadata, server: &str, region: &str) -> Self {
        let (status, code) = (reply.status().as_u16(), error.code().unwrap_or_default());
        let (mut kind, mut remedy) = classify(status, code);
        // A VPC endpoint denies a copy between regions, whatever the keys may do.
        if status == 403 && error.message().is_some_and(|said| said.to_ascii_lowercase().contains("cross-region")) {
            kind = ErrorKind::Refused;
        }
        // A reply to HEAD does not say why.
        if status == 403 && code.is_empty() && is_skewed(reply) {
            remedy = Remedy::SignAgain;
        }
        let mut message = match kind {
            ErrorKind::NotFound => Error::not_found().message,
            ErrorKind::Changed => changed().message,
            _ if code.is_empty() && status == 200 => format!("{server} sent a reply that is not S3's"),
            _ => {
                let said = [code, error.message().unwrap_or_default()].join(": ");
                one_line(format!("{server} answered {status} {said}").trim_end_matches([':', ' ']))
            }
        };
        if let Some(right) = reply.headers().get("x-amz-bucket-region")
            && right != region
            && matches!(status, 301 | 307 | 400)
        {
            message += &format!(" (the bucket is in {})", one_line(right));
            remedy = Remedy::Region(right.into());
        }
        Failure { error: Error::new(kind, message), remedy, code: code.into(), status, method: None }
    }

    pub fn is_missing(&self) -> bool {
        self.error.kind == ErrorKind::NotFound
    }

    pub fn is_unparsable(&self) -> bool {
        self.status == 200 && self.code.is_empty()
    }

    pub fn is_not_implemented(&self) -> bool {
        self.status == 501 || self.code == "NotImplemented"
    }

    /// What servers answer to a header or an encoding that they do not know.
    pub fn may_reject_a_header(&self) -> bool {
        let codes = ["InvalidArgument", "InvalidRequest", "BadRequest", "MissingContentLength", "NotSupported"];
        self.is_not_implemented() || codes.contains(&self.code.as_str()) || self.code == "XAmzContentSHA256Mismatch"
    }

    /// `FileAlreadyExists` is OSS's code.
    pub fn is_failed_condition(&self) -> bool {
        self.status == 412 || matches!(self.code.as_str(), "PreconditionFailed" | "FileAlreadyExists")
    }

    pub fn is_unknown_upload(&self) -> bool {
        self.code == "NoSuchUpload"
    }
}

fn is_skewed(reply: &HttpResponse) -> bool {
    let theirs = reply.headers().get("date").and_then(|date| DateTime::from_str(date, DateTimeFormat::HttpDate).ok());
    theirs.is_some_and(|theirs| theirs.secs().abs_diff(DateTime::from(SystemTime::now()).secs()) > MAX_SKEW_SECONDS)
}

/// The error code counts more than the status, since an error may come inside a 200.
pub fn classify(status: u16, code: &str) -> (ErrorKind, Remedy) {
    use ErrorKind::*;
    match (code, status) {
        ("SlowDown" | "Throttling" | "ThrottlingException" | "RequestLimitExceeded" | "ServiceUnavailable", _)
        | (_, 429 | 503) => (Unreachable, Remedy::SlowDown),
        ("NoSuchBucket", _) => (Refused, Remedy::None),
        ("NoSuchUpload" | "InvalidPart", _) => (Other, Remedy::None),
        ("NoSuchKey", _) | ("" | "404" | "NotFound" | "NoSuchObject" | "NoSuchVersion", 404) => {
            (NotFound, Remedy::None)
        }
        // Something else is missing, such as a KMS key.
        (_, 404) => (Refused, Remedy::None),
        ("PreconditionFailed", _) | (_, 412 | 416) => (Changed, Remedy::None),
        ("BadDigest" | "InvalidDigest" | "XAmzContentChecksumMismatch" | "XAmzContentSHA256Mismatch", _) => {
            (Corrupt, Remedy::Repeat)
        }
        // A reply to HEAD does not say why.
        ("ExpiredToken" | "TokenRefreshRequired" | "SecurityTokenExpired", _) | ("", 400) => {
            (PermissionDenied, Remedy::RenewCredentials)
        }
        ("QuotaExceeded" | "XMinioAdminBucketQuotaExceeded", _) | (_, 507) => (Full, Remedy::None),
        ("InvalidObjectState" | "NotImplemented", _) | (_, 501) => (Refused, Remedy::None),
        // The SDK signs the next request with the server's time.
        ("RequestTimeTooSkewed", _) => (Other, Remedy::Repeat),
        ("AccessDenied" | "InvalidToken", _) | (_, 401 | 403) => (PermissionDenied, Remedy::None),
        // Another conditional write of the key is under way.
        ("ConditionalRequestConflict" | "Conflict" | "", 409) => (Other, Remedy::Repeat),
        ("RequestTimeout" | "IncompleteBody" | "OperationAborted", _) | (_, 200 | 408 | 500..) => {
            (Other, Remedy::Repeat)
        }
        _ => (Refused, Remedy::None),
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure { error, remedy: Remedy::None, code: String::new(), status: 0, method: None }
    }
}
