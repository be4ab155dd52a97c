//! Signed requests to a store that has no SDK here, repeated for as long as that may help.

mod request;
mod signing;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use hadoop_conf::Configuration;
use http::request::Parts;
use http_body_util::{BodyExt, Limited};
pub use request::{Request, escape, escape_path};
pub use signing::Signing;
use store::{Error, ErrorKind, Result};
use tracing::warn;

use crate::http::{Http, Incoming, NoReply, causes, certificate_error, one_line, timeout_or_default};
use crate::{Backoff, RetryCause, Tries};

/// Enough for a page of a listing in which every object has all the metadata that it may have.
const MAX_REPLY_BYTES: usize = 64 << 20;

pub type Reply = http::Response<Bytes>;

/// What differs between services in every request.
#[async_trait]
pub trait Protocol: Send + Sync {
    async fn sign(&self, request: &mut Parts) -> Result<(), Failure>;

    /// Called when the credentials are rejected. Returns whether the next request may have a better token.
    fn forget_token(&self) -> bool;

    /// The service's name for an error and its message, or `None` if this is not how the service answers.
    fn explain(&self, reply: &Reply) -> Option<(String, String)>;

    /// The kind of an error and whether to retry it, where the HTTP status alone would mislead.
    fn classify(&self, status: u16, code: &str, message: &str) -> Option<(ErrorKind, Option<RetryCause>)>;
}

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    /// `None` if another try would fail too.
    pub retry_cause: Option<RetryCause>,
    /// The HTTP status, or 0 if no reply came.
    pub status: u16,
    /// The service's name for the error. It is empty if something else, such as a gateway, has answered.
    pub code: String,
}

impl Failure {
    pub fn is_missing(&self) -> bool {
        self.error.kind == ErrorKind::NotFound
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure { error, retry_cause: None, status: 0, code: String::new() }
    }
}

pub struct Client<P> {
    pub protocol: P,
    /// The service's URL, with no slash at its end.
    pub endpoint: String,
    pub http: Http,
    backoff: Backoff,
}

impl<P: Protocol> Client<P> {
    /// `own_prefix` is the prefix of our configuration keys for this store.
    pub fn new(
        conf: &Configuration,
        own_prefix: &str,
        endpoint: String,
        retries: Option<u32>,
        protocol: P,
    ) -> Result<Self> {
        let timeout = timeout_or_default(conf.parse(&format!("{own_prefix}timeout.ms"))?.map(Duration::from_millis));
        let http = Http::new(conf, endpoint.starts_with("https:"), None, None, timeout)?;
        Ok(Client { protocol, endpoint, http, backoff: Backoff::new(conf, retries)? })
    }

    pub async fn call(&self, request: &Request) -> Result<(), Failure> {
        self.fetch(request, |_| Some(())).await
    }

    /// Sends a request and parses its reply with `read`. A reply that `read` cannot parse counts as broken, and is
    /// retried.
    pub async fn fetch<T>(&self, request: &Request, read: impl Fn(&Reply) -> Option<T>) -> Result<T, Failure> {
        let mut tries = Tries::default();
        loop {
            let failure = match self.whole(self.open(request, &mut tries).await?).await.map(|reply| read(&reply)) {
                Ok(Some(value)) => return Ok(value),
                Ok(None) => self.transient("it sent a reply that is not the store's, or only part of one"),
                Err(failure) => failure,
            };
            self.recover(request, &mut tries, failure).await?;
        }
    }

    /// Returns a successful reply whose body is still to be read.
    pub async fn open(&self, request: &Request, tries: &mut Tries) -> Result<http::Response<Incoming>, Failure> {
        loop {
            match self.send(request).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => self.recover(request, tries, failure).await?,
            }
        }
    }

    /// Returns when it is time for another try, and gives the failure back if there is to be none.
    pub async fn recover(&self, request: &Request, tries: &mut Tries, failure: Failure) -> Result<(), Failure> {
        let tries_again = failure.retry_cause.is_some_and(|retry_cause| {
            self.backoff.allows(tries, retry_cause)
                && (retry_cause != RetryCause::Corrected || self.protocol.forget_token())
        });
        if !tries_again {
            return Err(failure);
        }
        let (method, path, peer, cause) = (request.name, &request.subject, &self.endpoint, &failure.error);
        warn!(method, path, peer, tries = tries.count(), %cause, "retrying a request");
        tries.pause().await;
        Ok(())
    }

    /// A failure that is worth a retry.
    pub fn transient(&self, cause: impl std::fmt::Display) -> Failure {
        Failure {
            retry_cause: Some(RetryCause::Transient),
            ..Error::other(format!("{}: {cause}", self.endpoint)).into()
        }
    }

    async fn send(&self, request: &Request) -> Result<http::Response<Incoming>, Failure> {
        self.backoff.wait_turn().await;
        let (mut head, body) = request.build()?.into_parts();
        self.protocol.sign(&mut head).await?;
        let reply = self.http.exchange(http::Request::from_parts(head, body)).await;
        let reply = reply.map_err(|no_reply| self.without_reply(no_reply))?;
        self.backoff.note_answer(reply.status().is_success());
        if reply.status().is_success() { Ok(reply) } else { Err(self.refusal(request, &self.whole(reply).await?)) }
    }

    async fn whole(&self, reply: http::Response<Incoming>) -> Result<Reply, Failure> {
        let (head, body) = reply.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        Ok(Reply::from_parts(head, body.map_err(|error| self.transient(causes(&*error)))?.to_bytes()))
    }

    fn without_reply(&self, no_reply: NoReply) -> Failure {
        match no_reply {
            NoReply::Unsendable(cause) => Error::refused(causes(&*cause)).into(),
            NoReply::NotConnected(cause) => match certificate_error(&*cause) {
                Some(refusal) => refusal.during(&self.endpoint).into(),
                None => {
                    let message = format!("cannot reach {}: {}", self.endpoint, causes(&*cause));
                    Failure {
                        retry_cause: Some(RetryCause::NoConnection),
                        ..Error::new(ErrorKind::Unreachable, message).into()
                    }
                }
            },
            NoReply::Silence(cause) | NoReply::Broken(cause) => self.transient(causes(&*cause)),
        }
    }

    fn refusal(&self, request: &Request, reply: &Reply) -> Failure {
        let (status, (code, said)) = (reply.status().as_u16(), self.protocol.explain(reply).unwrap_or_default());
        let (kind, retry_cause) = self.protocol.classify(status, &code, &said).unwrap_or(match status {
            429 | 503 => (ErrorKind::Unreachable, Some(RetryCause::Throttled)),
            401 => (ErrorKind::PermissionDenied, Some(RetryCause::Corrected)),
            403 => (ErrorKind::PermissionDenied, None),
            404 if !code.is_empty() || request.has_bare_404 => (ErrorKind::NotFound, None),
            412 | 416 => (ErrorKind::Changed, None),
            501 | 505 => (ErrorKind::Refused, None),
            // A gateway's 404 must not pass for an object that has gone.
            404 | 408 | 500.. => (ErrorKind::Other, Some(RetryCause::Transient)),
            _ => (ErrorKind::Refused, None),
        });
        let error = match kind {
            ErrorKind::NotFound => Error::not_found(),
            ErrorKind::Changed => crate::reader::changed(),
            _ => {
                let answer = format!("{} answered {status} {code}: {said}", self.endpoint);
                Error::new(kind, one_line(answer.trim_end_matches([':', ' '])))
            }
        };
        Failure { error, retry_cause, status, code }
    }
}

pub fn header<'a, B>(reply: &'a http::Response<B>, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}
