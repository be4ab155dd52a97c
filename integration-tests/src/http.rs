//! Plain HTTP to the cluster's daemons.

use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;

use crate::cluster::HOST;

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
    let request = Request::builder().method(method).uri(url);
    let reply = match method {
        "GET" | "DELETE" => AGENT.run(request.body(())?),
        _ => AGENT.run(request.header("Content-Type", "application/octet-stream").body(body)?),
    };
    let mut reply = reply.with_context(|| format!("{method} {url}"))?;
    let mut bytes = Vec::new();
    reply.body_mut().as_reader().read_to_end(&mut bytes).with_context(|| format!("{method} {url}"))?;
    let status = reply.status();
    ensure!(status.is_success(), "{method} {url}: {status}: {:.300}", String::from_utf8_lossy(&bytes));
    Ok(bytes)
}

/// Percent-encodes a path or a query value.
pub fn escape(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}
