//! A proxy in front of an emulator. It records requests, injects faults, and checks what the emulator leaves out.
//!
//! It also rejects every write and delete that has no condition or no checksum, which neither cloud would. Each call is
//! recorded as S3's nearest operation, and a change of metadata as a `Copy`.

mod azure;
mod gcs;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::tokens::Issued;
use super::{Cloud, Tokens};
use crate::cluster::HOST;
use crate::http::{self, Request, Response, query};
use crate::s3::{Call, Fault, Operation, deliver, flip};
use crate::server::{Delivery, Server};

/// It listens on a free port until it is dropped.
pub struct Proxy {
    server: Server,
    shared: Shared,
}

#[derive(Clone)]
struct Shared {
    cloud: Cloud,
    state: Arc<Mutex<State>>,
    /// Held from the check of a write's condition until the write is done, which makes the two atomic.
    writing: Arc<Mutex<()>>,
}

type Rule = Arc<dyn Fn(&Call) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    faults: Vec<(Operation, Fault)>,
    rule: Option<Rule>,
    behaviour: Behaviour,
}

/// How the played service differs from its default.
#[derive(Clone, Default)]
struct Behaviour {
    tokens: Option<Issued>,
    page_size: Option<usize>,
    is_hierarchical: bool,
    /// The operations whose replies date every object to 2020.
    backdated_in: Vec<Operation>,
}

impl Proxy {
    pub fn new(cloud: Cloud) -> Self {
        let shared = Shared { cloud, state: Arc::default(), writing: Arc::default() };
        let answering = shared.clone();
        Proxy { server: Server::start(move |request| answering.answer(request)), shared }
    }

    pub fn setting(&self) -> (&'static str, String) {
        self.shared.cloud.endpoint_setting(self.server.port)
    }

    /// The `-D` option that sends its cloud's requests through here.
    pub fn option(&self) -> String {
        let (key, value) = self.setting();
        format!("-D{key}={value}")
    }

    /// From now on, every request needs a token that this mock has issued.
    pub fn require(&self, tokens: &Tokens) {
        self.shared.lock().behaviour.tokens = Some(tokens.issued());
    }

    /// Both clouds may end a page wherever they like.
    pub fn shorten_pages(&self, entries: usize) {
        self.shared.lock().behaviour.page_size = Some(entries);
    }

    /// Plays an Azure account that has real directories, and deletes only empty ones.
    pub fn play_hierarchical(&self) {
        self.shared.lock().behaviour.is_hierarchical = true;
    }

    /// From now on, GCS's replies to `List` or `Head` say of every object that it was written in 2020.
    pub fn show_as_old(&self, operation: Operation) {
        self.shared.lock().behaviour.backdated_in.push(operation);
    }

    /// Spoils this many of the coming calls of one kind, after those that earlier faults spoil.
    pub fn inject(&self, operation: Operation, fault: Fault, times: usize) {
        self.shared.lock().faults.extend([(operation, fault)].repeat(times));
    }

    /// Runs `rule` before each call, and spoils those for which it gives a fault.
    pub fn spoil_where(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + Sync + 'static) {
        self.shared.lock().rule = Some(Arc::new(rule));
    }

    /// The faults that no call has met, which are then forgotten.
    pub fn take_unused_faults(&self) -> Vec<(Operation, Fault)> {
        std::mem::take(&mut self.shared.lock().faults)
    }

    /// Every request since this was last called, in the order of arrival.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.shared.lock().calls)
    }

    pub fn count(&self, operation: Operation) -> usize {
        self.shared.lock().calls.iter().filter(|call| call.operation == operation).count()
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, mut request: Request) -> Result<(Response, Delivery)> {
        let is_gcs = self.cloud == Cloud::Gcs;
        let (operation, bucket, key) = if is_gcs { gcs::classify(&request) } else { azure::classify(&request) };
        let (query, headers) = (query(&request), http::header_texts(request.headers()));
        let call = Call { operation, bucket, key, query, headers, is_virtual_hosted: false, access_key: String::new() };
        let (injected, rule, behaviour) = {
            let mut state = self.lock();
            state.calls.push(call.clone());
            let next = state.faults.iter().position(|(operation, _)| *operation == call.operation);
            (next.map(|index| state.faults.remove(index).1), state.rule.clone(), state.behaviour.clone())
        };
        let lacks_token = behaviour.tokens.as_ref().is_some_and(|tokens| !tokens.accepts(call.header("authorization")));
        let refusal =
            lacks_token.then_some(Fault::Error(401, if is_gcs { "authError" } else { "InvalidAuthenticationInfo" }));
        let fault = refusal.or(injected).or_else(|| rule.and_then(|rule| rule(&call)));
        let error = if is_gcs { gcs::error } else { azure::error };
        match fault {
            // An error without a code plays a gateway's HTML page.
            Some(Fault::Error(status, "")) => {
                let page = if request.method() == "HEAD" { "" } else { "<html>Hello</html>" };
                return Ok((ureq::http::Response::builder().status(status).body(page.into())?, Delivery::Whole));
            }
            Some(Fault::Error(status, code)) => {
                return Ok((error(&request, status, code, "The proxy says so."), Delivery::Whole));
            }
            Some(Fault::Explained(status, code, why)) => {
                return Ok((error(&request, status, code, why), Delivery::Whole));
            }
            Some(Fault::Stall) => return Ok((Response::default(), Delivery::Stalled)),
            Some(Fault::FlipRequestByte) => flip(request.body_mut()),
            _ => {}
        }
        let is_write = !matches!(request.method().as_str(), "GET" | "HEAD") && call.operation != Operation::UploadPart;
        let _in_turn = (is_gcs && is_write).then(|| self.writing.lock());
        let reply =
            if is_gcs { gcs::serve(&call, request, &behaviour)? } else { azure::serve(&call, request, &behaviour)? };
        Ok(deliver(reply, fault))
    }
}

fn forward(cloud: Cloud, mut request: Request) -> Result<Response> {
    *request.uri_mut() = format!("http://{HOST}:{}{}", cloud.port(), request.uri()).parse()?;
    http::relay(request, http::exchange)
}
