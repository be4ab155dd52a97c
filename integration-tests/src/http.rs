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
/// Headers or query parameters, as names and values.
pub type Pairs<'a> = &'a [(&'a str, &'a str)];

/// These describe one connection, so a proxy does not pass them on.
const CONNECTION_HEADERS: [&str; 4] = ["connection", "content-length", "expect", "transfer-encoding"];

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
    let reply = exchange(request(method, url, &[("Content-Type", "application/octet-stream")], body)?)?;
    let status = reply.status();
    ensure!(status.is_success(), "{method} {url}: {status}: {:.300}", String::from_utf8_lossy(reply.body()));
    Ok(reply.into_body())
}

pub fn request(method: &str, uri: &str, headers: Pairs, body: &[u8]) -> Result<Request> {
    let start = ureq::http::Request::builder().method(method).uri(uri);
    Ok(headers.iter().fold(start, |request, (name, value)| request.header(*name, *value)).body(body.to_vec())?)
}

/// Returns the reply, whatever its status.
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

/// Passes a client's request on with `send`, and returns the reply to pass back.
pub fn relay(mut request: Request, send: impl FnOnce(Request) -> Result<Response>) -> Result<Response> {
    let is_head = request.method() == "HEAD";
    for name in CONNECTION_HEADERS {
        request.headers_mut().remove(name);
    }
    let mut reply = send(request)?;
    // In the reply to HEAD, the length is the object's.
    for name in CONNECTION_HEADERS.into_iter().filter(|&name| name != "content-length" || !is_head) {
        reply.headers_mut().remove(name);
    }
    Ok(reply)
}

pub fn succeeded(reply: Response) -> Result<Response> {
    ensure!(reply.status().is_success(), "{}: {:.400}", reply.status(), String::from_utf8_lossy(reply.body()));
    Ok(reply)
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

/// The request's query parameters, decoded.
pub fn query(request: &Request) -> BTreeMap<String, String> {
    let pairs = request.uri().query().unwrap_or("").split_terminator('&');
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(|(name, value)| (unescape(name), unescape(value))).collect()
}

/// Encodes parameters in the way that S3's signatures require.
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
