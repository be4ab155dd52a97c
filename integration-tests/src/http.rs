//! Plain HTTP to the cluster's daemons.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderMap, HeaderName};

use crate::cluster::HOST;

pub type Request = ureq::http::Request<Vec<u8>>;
pub type Response = ureq::http::Response<Vec<u8>>;

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .max_idle_connections(0) // a pooled connection would outlive a killed daemon
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_secs(120)))
        .build()
        .into()
});

pub fn get_json(port: u16, path: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&send("GET", &format!("http://{HOST}:{port}{path}"), &[])?)?)
}

/// Returns the body of a successful reply.
pub fn send(method: &str, url: &str, body: &[u8]) -> Result<Vec<u8>> {
    let request = ureq::http::Request::builder().method(method).uri(url);
    let reply = exchange(request.header("Content-Type", "application/octet-stream").body(body.to_vec())?)?;
    let status = reply.status();
    ensure!(status.is_success(), "{method} {url}: {status}: {:.300}", String::from_utf8_lossy(reply.body()));
    Ok(reply.into_body())
}

pub fn exchange(request: Request) -> Result<Response> {
    let what = format!("{} {}", request.method(), request.uri());
    let reply = match request.method().as_str() {
        "GET" | "HEAD" | "DELETE" => AGENT.run(request.map(drop)),
        _ => AGENT.run(request),
    };
    let (head, body) = reply.with_context(|| what.clone())?.into_parts();
    let mut bytes = Vec::new();
    body.into_reader().read_to_end(&mut bytes).context(what)?;
    Ok(Response::from_parts(head, bytes))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    headers.insert(name.parse::<HeaderName>()?, value.parse()?);
    Ok(())
}

pub fn header_texts(headers: &HeaderMap) -> BTreeMap<String, String> {
    headers.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())).collect()
}

/// Encoded as S3's signatures want it.
pub fn query_string(pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let pairs = pairs.iter().map(|(name, value)| format!("{}={}", name.as_ref(), escape(value.as_ref())));
    pairs.collect::<Vec<_>>().join("&").replace('/', "%2F")
}

pub fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Percent-encodes a path or a query value.
pub fn escape(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}
