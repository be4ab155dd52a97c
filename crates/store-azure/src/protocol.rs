//! Signatures on the way out, and errors on the way back.

use async_trait::async_trait;
use http::HeaderValue;
use http::request::Parts;
use serde::Deserialize;
use store::ErrorKind;
use store_objects::RetryCause;
use store_objects::rest::{Failure, Protocol, Reply, header};

use crate::credentials::{AuthMethod, Login};

/// This version has blocks of over 100 MiB, tokens for the source of a copy, and listings of any name.
const API_VERSION: &str = "2021-12-02";

pub struct BlobApi(pub Option<Login>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Explanation {
    message: String,
}

#[async_trait]
impl Protocol for BlobApi {
    async fn sign(&self, request: &mut Parts) -> Result<(), Failure> {
        request.headers.insert("x-ms-version", HeaderValue::from_static(API_VERSION));
        let Some(login) = &self.0 else { return Ok(()) };
        login.signing.sign(request, None).await
    }

    fn forget_token(&self) -> bool {
        self.0
            .as_ref()
            .filter(|login| login.method == AuthMethod::Token)
            .map(|login| login.signing.forget_token())
            .is_some()
    }

    /// The message's later lines are an id and a time.
    fn explain(&self, reply: &Reply) -> Option<(String, String)> {
        let said =
            quick_xml::de::from_reader(&reply.body()[..]).map_or_else(|_| String::new(), |it: Explanation| it.message);
        Some((header(reply, "x-ms-error-code")?.into(), said.lines().next().unwrap_or_default().into()))
    }

    fn classify(&self, status: u16, code: &str, _message: &str) -> Option<(ErrorKind, Option<RetryCause>)> {
        Some(match (code, status) {
            ("ServerBusy" | "OperationTimedOut", _) => (ErrorKind::Unreachable, Some(RetryCause::Throttled)),
            ("AuthenticationFailed", _) => (ErrorKind::PermissionDenied, Some(RetryCause::Corrected)),
            ("BlobAlreadyExists", _) => (ErrorKind::Changed, None),
            ("Md5Mismatch" | "Crc64Mismatch", _) => (ErrorKind::Corrupt, Some(RetryCause::Transient)),
            // Another commit to the name has dropped the blocks.
            ("InvalidBlockList", _) => (ErrorKind::Other, None),
            ("APINotImplemented" | "CannotVerifyCopySource" | "LeaseIdMissing", _) => (ErrorKind::Refused, None),
            ("BlobNotFound" | "", 404) => return None,
            // Something else is missing, such as the container.
            (_, 404) => (ErrorKind::Refused, None),
            _ => return None,
        })
    }
}
