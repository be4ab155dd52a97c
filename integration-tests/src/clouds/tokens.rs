//! Google's and Microsoft's token servers, and both clouds' metadata services, as one mock on loopback.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;

use crate::cluster::HOST;
use crate::http::{self, Request, Response};
use crate::server::{Delivery, Server};

/// The mock refuses a request that has this as its secret, refresh token or federated token.
const WRONG: &str = "wrong";

#[derive(Clone, Debug)]
pub struct TokenRequest {
    pub path: String,
    /// The fields of the query and of the body.
    pub fields: BTreeMap<String, String>,
}

pub struct Tokens {
    server: Server,
    state: Issued,
}

#[derive(Clone, Default)]
pub(super) struct Issued(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    requests: Vec<TokenRequest>,
    valid: Vec<String>,
    outages: usize,
}

impl Tokens {
    /// Its tokens last for so many seconds.
    pub fn start(seconds: u64) -> Self {
        let state = Issued::default();
        let issued = state.clone();
        Tokens { server: Server::start(move |request| Ok((issued.answer(&request, seconds)?, Delivery::Whole))), state }
    }

    pub fn address(&self) -> String {
        format!("{HOST}:{}", self.server.port)
    }

    pub fn requests(&self) -> Vec<TokenRequest> {
        self.state.lock().requests.clone()
    }

    pub fn revoke_all(&self) {
        self.state.lock().valid.clear();
    }

    /// Answers so many of the coming requests with 503.
    pub fn fail(&self, times: usize) {
        self.state.lock().outages = times;
    }

    pub(super) fn issued(&self) -> Issued {
        self.state.clone()
    }
}

impl Issued {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn accepts(&self, authorization: Option<&str>) -> bool {
        authorization
            .and_then(|it| it.strip_prefix("Bearer "))
            .is_some_and(|token| self.lock().valid.iter().any(|it| it == token))
    }

    fn answer(&self, request: &Request, seconds: u64) -> anyhow::Result<Response> {
        let mut fields = http::query(request);
        fields.extend(serde_json::from_slice(request.body()).unwrap_or_else(|_| form(request.body())));
        let (mut state, reply) =
            (self.lock(), ureq::http::Response::builder().header("content-type", "application/json"));
        let is_wrong = fields.values().any(|value| value == WRONG);
        state.requests.push(TokenRequest { path: request.uri().path().into(), fields });
        if state.outages > 0 {
            state.outages -= 1;
            return Ok(reply.status(503).body(Vec::new())?);
        }
        if is_wrong {
            return Ok(reply.status(401).body(json!({"error": "invalid_client"}).to_string().into())?);
        }
        let (token, end) =
            (format!("secret-token-{}", state.requests.len()), chrono::Utc::now().timestamp() as u64 + seconds);
        state.valid.push(token.clone());
        Ok(reply.body(
            json!({"access_token": token, "expires_in": seconds, "expires_on": end.to_string()}).to_string().into(),
        )?)
    }
}

fn form(body: &[u8]) -> BTreeMap<String, String> {
    let text = String::from_utf8_lossy(body);
    text.split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.into(), http::unescape(value)))
        .collect()
}
