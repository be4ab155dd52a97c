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
use crate::{Backoff, Setback, Tries};

/// A page of a listing with all the metadata that its objects may have.
const MAX_REPLY_BYTES: usize = 64 << 20;

pub type Reply = http::Response<Bytes>;

/// What differs between services in every request.
#[async_trait]
pub trait Protocol: Send + Sync {
    async fn sign(&self, request: &mut Parts) -> Result<(), Failure>;

    /// Follows a 401. Returns whether the next request may have a better token.
    fn forget_token(&self) -> bool;

    /// The service's name for an error and its message, or `None` if this is not how the service answers.
    fn explain(&self, reply: &Reply) -> Option<(String, String)>;

    /// What such an error means, where its status alone would mislead.
    fn classify(&self, status: u16, code: &str, message: &str) -> Option<(ErrorKind, Option<Setback>)>;
}

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    /// `None` if another try would fail too.
    pub setback: Option<Setback>,
    /// Of the reply, or 0 if none came.
    pub status: u16,
    /// Empty unless the service itself has named the error.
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
        Failure { error, setback: None, status: 0, code: String::new() }
    }
}

pub struct Client<P> {
    pub protocol: P,
    /// With no slash at its end.
    pub endpoint: String,
    pub http: Http,
    backoff: Backoff,
}

impl<P: Protocol> Client<P> {
    /// `own_prefix` starts our own keys for this store.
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

    /// A success that `read` makes nothing of is taken for a broken reply.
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

    /// Returns a success, whose body is yet to come.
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
        let goes_on = failure.setback.is_some_and(|setback| {
            self.backoff.allows(tries, setback) && (setback != Setback::Corrected || self.protocol.forget_token())
        });
        if !goes_on {
            return Err(failure);
        }
        let (method, path, peer, cause) = (request.name, &request.subject, &self.endpoint, &failure.error);
        warn!(method, path, peer, tries = tries.count(), %cause, "retrying a request");
        tries.pause().await;
        Ok(())
    }

    /// Something that may not happen again.
    pub fn transient(&self, cause: impl std::fmt::Display) -> Failure {
        Failure { setback: Some(Setback::Transient), ..Error::other(format!("{}: {cause}", self.endpoint)).into() }
    }

    async fn send(&self, request: &Request) -> Result<http::Response<Incoming>, Failure> {
        self.backoff.turn().await;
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
                    Failure { setback: Some(Setback::Away), ..Error::new(ErrorKind::Unreachable, message).into() }
                }
            },
            NoReply::Silence(cause) | NoReply::Broken(cause) => self.transient(causes(&*cause)),
        }
    }

    fn refusal(&self, request: &Request, reply: &Reply) -> Failure {
        let (status, (code, said)) = (reply.status().as_u16(), self.protocol.explain(reply).unwrap_or_default());
        let (kind, setback) = self.protocol.classify(status, &code, &said).unwrap_or(match status {
            429 | 503 => (ErrorKind::Unreachable, Some(Setback::Throttled)),
            401 => (ErrorKind::PermissionDenied, Some(Setback::Corrected)),
            403 => (ErrorKind::PermissionDenied, None),
            404 if !code.is_empty() || request.has_bare_404 => (ErrorKind::NotFound, None),
            412 | 416 => (ErrorKind::Changed, None),
            501 | 505 => (ErrorKind::Refused, None),
            // A gateway's 404 must not pass for an object that has gone.
            404 | 408 | 500.. => (ErrorKind::Other, Some(Setback::Transient)),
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
        Failure { error, setback, status, code }
    }
}

pub fn header<'a, B>(reply: &'a http::Response<B>, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}
