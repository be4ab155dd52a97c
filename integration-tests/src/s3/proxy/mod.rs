//! A proxy in front of MinIO that records requests, checks their keys, injects faults, and can play OSS.

mod call;
mod forward;
mod oss;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use chrono::{DateTime, Utc};

pub use self::call::{Call, Operation};
use self::forward::{Disguise, forward, join_aws_chunks};
use super::signature::Authorization;
use super::{ACCESS_KEY, DOMAIN, SECRET_KEY};
use crate::OrPanic;
use crate::cluster::HOST;
use crate::http::{Request, Response};
use crate::server::{Delivery, Server};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A status and an error code, such as 503 and `SlowDown`, or 200 and `InternalError`. MinIO sees nothing.
    Error(u16, &'static str),
    /// As `Error`, with this message.
    Explained(u16, &'static str, &'static str),
    /// No reply until the client gives up. MinIO sees nothing.
    Stall,
    /// MinIO acts, but the reply stops halfway until the client gives up.
    StallReply,
    /// MinIO acts, but the connection is closed halfway through the reply.
    CutReply,
    FlipRequestByte,
    FlipReplyByte,
}

/// It listens on a free port until it is dropped. It takes MinIO's own keys, and any that it is told of.
pub struct Proxy {
    server: Server,
    state: Shared,
}

#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    is_oss: bool,
    pub secrets: HashMap<String, Secret>,
    faults: Vec<(Operation, Fault)>,
    rule: Option<Rule>,
    disguise: Option<Disguise>,
    edit_request: Option<Edit<Request>>,
    edit_reply: Option<Edit<Response>>,
    calls: Vec<Call>,
    unsupported: Vec<String>,
}

type Rule = Box<dyn Fn(&Call) -> Option<Fault> + Send>;
type Edit<T> = Arc<dyn Fn(&Call, &mut T) + Send + Sync>;

pub(super) struct Secret {
    pub key: String,
    /// The session token of a role's keys, and their expiry.
    pub session: Option<(String, DateTime<Utc>)>,
}

impl Proxy {
    pub fn s3() -> Self {
        let state = Shared::default();
        let shared = state.clone();
        let proxy = Self { server: Server::start(move |request| shared.answer(request)), state };
        proxy.accept_keys(ACCESS_KEY, SECRET_KEY);
        proxy
    }

    /// A proxy that rejects what OSS documents as unsupported.
    pub fn oss() -> Self {
        let proxy = Self::s3();
        proxy.state.lock().is_oss = true;
        proxy
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}:{}", if self.state.lock().is_oss { DOMAIN } else { HOST }, self.server.port)
    }

    /// The `-D` options that send `s3a://`, or else `oss://`, through here.
    pub fn options(&self) -> Vec<String> {
        let endpoint = self.endpoint();
        if !self.state.lock().is_oss {
            return vec![format!("-Dfs.s3a.endpoint={endpoint}")];
        }
        let settings = [("endpoint", endpoint.as_str()), ("accessKeyId", ACCESS_KEY), ("accessKeySecret", SECRET_KEY)];
        settings.map(|(key, value)| format!("-Dfs.oss.{key}={value}")).into()
    }

    pub fn accept_keys(&self, access_key: &str, secret_key: &str) {
        self.state.lock().secrets.insert(access_key.into(), Secret { key: secret_key.into(), session: None });
    }

    /// Spoils this many of the coming calls of one kind, after those that earlier faults spoil.
    pub fn inject(&self, operation: Operation, fault: Fault, times: usize) {
        self.state.lock().faults.extend([(operation, fault)].repeat(times));
    }

    /// Spoils every call for which `rule` gives a fault.
    pub fn spoil_where(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + 'static) {
        self.state.lock().rule = Some(Box::new(rule));
    }

    /// The faults that no call has met, which are then forgotten.
    pub fn take_unused_faults(&self) -> Vec<(Operation, Fault)> {
        std::mem::take(&mut self.state.lock().faults)
    }

    /// Makes listings show `shown` where a key has `stored`. MinIO cannot hold keys such as `a//b`.
    pub fn disguise(&self, stored: &str, shown: &str) {
        self.state.lock().disguise = Some(Disguise { stored: stored.into(), shown: shown.into() });
    }

    /// Runs `edit` on each request just before MinIO gets it.
    pub fn edit_requests(&self, edit: impl Fn(&Call, &mut Request) + Send + Sync + 'static) {
        self.state.lock().edit_request = Some(Arc::new(edit));
    }

    /// Runs `edit` on each of MinIO's replies.
    pub fn edit_replies(&self, edit: impl Fn(&Call, &mut Response) + Send + Sync + 'static) {
        self.state.lock().edit_reply = Some(Arc::new(edit));
    }

    /// Plays a gateway that gives every object this ETag.
    pub fn fix_etags(&self, etag: &'static str) {
        self.edit_requests(|_, request| {
            for name in ["if-match", "x-amz-copy-source-if-match"] {
                request.headers_mut().remove(name);
            }
        });
        self.edit_replies(move |call, reply| {
            if let Some(header) = reply.headers_mut().get_mut("etag") {
                *header = format!("\"{etag}\"").parse().expect("an ETag is plain text");
            }
            if call.operation == Operation::List {
                oss::change_tags(reply.body_mut(), |_| format!("\"{etag}\""));
            }
        });
    }

    /// Every request so far, in the order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().calls.clone()
    }

    /// Like [`Self::calls`], and the record starts anew.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.state.lock().calls)
    }

    pub fn count(&self, operation: Operation) -> usize {
        self.state.lock().calls.iter().filter(|call| call.operation == operation).count()
    }

    /// The features that were asked for and rejected because OSS lacks them.
    pub fn unsupported(&self) -> Vec<String> {
        self.state.lock().unsupported.clone()
    }

    /// The reply of [`Fault::Error`].
    pub fn error(call: &Call, status: u16, code: &str) -> Response {
        error(call, status, code, &format!("The proxy answers {code}."))
    }

    pub(super) fn shared(&self) -> Shared {
        self.state.clone()
    }
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, mut request: Request) -> Result<(Response, Delivery)> {
        let call = Call::of(&request);
        let (fault, is_oss, disguise, edit_request, edit_reply) = {
            let mut state = self.lock();
            let fault = state.judge(&call, &request);
            (fault, state.is_oss, state.disguise.clone(), state.edit_request.clone(), state.edit_reply.clone())
        };
        join_aws_chunks(&call, &mut request)?;
        match fault {
            Some(Fault::Error(status, code)) => return Ok((Proxy::error(&call, status, code), Delivery::Whole)),
            Some(Fault::Explained(status, code, why)) => return Ok((error(&call, status, code, why), Delivery::Whole)),
            Some(Fault::Stall) => return Ok((Response::default(), Delivery::Stalled)),
            Some(Fault::FlipRequestByte) => flip(request.body_mut()),
            _ => {}
        }
        if is_oss {
            oss::adapt_request(&call, &mut request)?;
        }
        edit_request.inspect(|edit| edit(&call, &mut request));
        let mut reply = forward(&call, request, disguise.as_ref())?;
        edit_reply.inspect(|edit| edit(&call, &mut reply));
        if is_oss {
            oss::adapt_reply(&call, &mut reply)?;
        }
        Ok(deliver(reply, fault))
    }
}

impl State {
    /// Records a call, and picks its fault, if it gets one.
    fn judge(&mut self, call: &Call, request: &Request) -> Option<Fault> {
        self.calls.push(call.clone());
        if let Some(refusal) = self.refuse_keys(call, request) {
            return Some(refusal);
        }
        if let Some(feature) = oss::unsupported(call).filter(|_| self.is_oss) {
            self.unsupported.push(feature);
            return Some(Fault::Error(501, "NotImplemented"));
        }
        if let Some(fault) = self.rule.as_ref().and_then(|rule| rule(call)) {
            return Some(fault);
        }
        let next = self.faults.iter().position(|(operation, _)| *operation == call.operation)?;
        Some(self.faults.remove(next).1)
    }

    fn refuse_keys(&self, call: &Call, request: &Request) -> Option<Fault> {
        let Some(authorization) = Authorization::of(request) else { return Some(Fault::Error(403, "AccessDenied")) };
        let Some(secret) = self.secrets.get(authorization.access_key) else {
            return Some(Fault::Error(403, "InvalidAccessKeyId"));
        };
        if !authorization.is_signed_with(&secret.key, request) {
            return Some(Fault::Error(403, "SignatureDoesNotMatch"));
        }
        if call.header("x-amz-security-token") != secret.session.as_ref().map(|(token, _)| token.as_str()) {
            return Some(Fault::Error(400, "InvalidToken"));
        }
        secret.session.as_ref().filter(|(_, end)| *end < Utc::now()).map(|_| Fault::Error(400, "ExpiredToken"))
    }
}

fn error(call: &Call, status: u16, code: &str, message: &str) -> Response {
    let xml = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    let body = if call.operation == Operation::Head { Vec::new() } else { xml.into() };
    ureq::http::Response::builder().status(status).header("content-type", "application/xml").body(body).or_panic()
}

/// Does to a reply what the fault asks for.
pub(crate) fn deliver(mut reply: Response, fault: Option<Fault>) -> (Response, Delivery) {
    if fault == Some(Fault::FlipReplyByte) {
        flip(reply.body_mut());
    }
    let delivery = match fault {
        Some(Fault::StallReply) => Delivery::Stalled,
        Some(Fault::CutReply) => Delivery::Cut,
        _ => Delivery::Whole,
    };
    (reply, delivery)
}

pub(crate) fn flip(body: &mut [u8]) {
    if let Some(byte) = body.get_mut(body.len() / 2) {
        *byte ^= 1;
    }
}
