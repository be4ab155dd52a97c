//! Tokens on the way out, and errors on the way back.

use async_trait::async_trait;
use http::request::Parts;
use reqsign_google::Credential;
use serde_json::Value;
use store::ErrorKind;
use store_objects::RetryCause;
use store_objects::rest::{Failure, Protocol, Reply, Signing};

pub struct JsonApi(pub Option<Signing<Credential>>);

#[async_trait]
impl Protocol for JsonApi {
    async fn sign(&self, request: &mut Parts) -> Result<(), Failure> {
        let Some(signing) = &self.0 else { return Ok(()) };
        signing.sign(request, None).await
    }

    fn forget_token(&self) -> bool {
        self.0.as_ref().map(Signing::forget_token).is_some()
    }

    fn explain(&self, reply: &Reply) -> Option<(String, String)> {
        let error = &serde_json::from_slice::<Value>(reply.body()).ok()?["error"];
        let reason = error["errors"][0]["reason"].as_str().filter(|reason| !reason.is_empty());
        error["code"]
            .is_u64()
            .then(|| (reason.unwrap_or("error").into(), error["message"].as_str().unwrap_or("").into()))
    }

    fn classify(&self, status: u16, code: &str, message: &str) -> Option<(ErrorKind, Option<RetryCause>)> {
        let says = |words: &str| message.to_ascii_lowercase().contains(words);
        match (status, code) {
            (403, "rateLimitExceeded" | "userRateLimitExceeded") => {
                Some((ErrorKind::Unreachable, Some(RetryCause::Throttled)))
            }
            (400, _) if says("crc32c") => Some((ErrorKind::Corrupt, Some(RetryCause::Transient))),
            (404, _) if says("bucket does not exist") => Some((ErrorKind::Refused, None)),
            _ => None,
        }
    }
}
