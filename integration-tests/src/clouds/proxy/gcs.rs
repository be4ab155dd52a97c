//! What GCS does, and fake-gcs-server does not: most conditions, whole pages, and a rewrite in several calls.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Behaviour, Call, forward};
use crate::OrPanic;
use crate::clouds::{Cloud, gcs};
use crate::http::{Request, Response, query, unescape};
use crate::s3::Operation;

/// In the key of each part of one of rdistcp's uploads.
const PART: &str = ".distcp.upload.";

/// The operation, and the bucket and key that it is about.
pub fn classify(request: &Request) -> (Operation, String, String) {
    let (path, query) = (request.uri().path(), query(request));
    let last = path.rsplit_once("/rewriteTo/").map_or(path, |(_, destination)| destination);
    let mut names = last.split('/').skip_while(|name| *name != "b").map(unescape);
    let (bucket, key) =
        (names.nth(1).unwrap_or_default(), names.nth(1).or(query.get("name").cloned()).unwrap_or_default());
    let operation = match request.method().as_str() {
        "GET" if key.is_empty() => Operation::List,
        "GET" if query.contains_key("alt") => Operation::Get,
        "GET" => Operation::Head,
        "DELETE" if key.contains(PART) => Operation::AbortUpload,
        "DELETE" => Operation::Delete,
        _ if path.ends_with("/compose") => Operation::CompleteUpload,
        _ if !path.starts_with("/upload/") => Operation::Copy,
        _ if key.contains(PART) && key.ends_with(".0") => Operation::CreateUpload,
        _ if key.contains(PART) => Operation::UploadPart,
        _ => Operation::Put,
    };
    (operation, bucket, key)
}

pub fn error(_: &Request, status: u16, reason: &str, message: &str) -> Response {
    json_reply(status, &json!({"error": {"code": status, "message": message, "errors": [{"reason": reason}]}}))
}

fn json_reply(status: u16, body: &Value) -> Response {
    let reply = ureq::http::Response::builder().status(status).header("content-type", "application/json");
    reply.body(body.to_string().into()).or_panic()
}

pub fn serve(call: &Call, request: Request, behaviour: &Behaviour) -> Result<Response> {
    if let Some((status, reason, message)) = rejection(call, &request)? {
        return Ok(error(&request, status, reason, message));
    }
    if request.uri().path().contains("/rewriteTo/") && call.parameter("rewriteToken").is_none() {
        return Ok(json_reply(200, &json!({"done": false, "rewriteToken": "half"})));
    }
    let composed: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let reply = forward(Cloud::Gcs, request)?;
    if composed["deleteSourceObjects"] == true && reply.status().is_success() {
        sources(&composed).try_for_each(|source| gcs::delete(&call.bucket, text(&source["name"])))?;
    }
    if !matches!(call.operation, Operation::List | Operation::Head) || !reply.status().is_success() {
        return Ok(reply);
    }
    let age = |object: &mut Value| {
        if behaviour.backdated_in.contains(&call.operation) {
            object["updated"] = "2020-01-01T00:00:00Z".into();
        }
    };
    let mut body: Value = serde_json::from_slice(reply.body())?;
    if call.operation == Operation::Head {
        age(&mut body);
        return Ok(json_reply(200, &body));
    }
    body.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten().for_each(age);
    let asked = call.parameter("maxResults").map_or(Ok(1000), str::parse)?;
    Ok(json_reply(200, &one_page(body, behaviour.page_size.unwrap_or(1000).min(asked))))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn sources(compose: &Value) -> impl Iterator<Item = &Value> {
    compose["sourceObjects"].as_array().into_iter().flatten()
}

fn rejection(call: &Call, request: &Request) -> Result<Option<(u16, &'static str, &'static str)>> {
    use Operation::*;
    const GONE: (u16, &str, &str) = (404, "notFound", "No such object");
    const UNMET: (u16, &str, &str) = (412, "conditionNotMet", "At least one of the pre-conditions did not hold.");
    let generation = |bucket: &str, key: &str| {
        Ok::<_, anyhow::Error>(gcs::describe(bucket, key)?.map(|it| text(&it["generation"]).to_owned()))
    };
    let head = String::from_utf8_lossy(&request.body()[..request.body().len().min(8192)]);
    if matches!(call.operation, Put | CreateUpload | UploadPart | CompleteUpload) && !head.contains("\"crc32c\"") {
        return Ok(Some((400, "proxy", "The write has no checksum.")));
    }
    match call.parameter("ifGenerationMatch") {
        None if matches!(call.operation, Put | Copy | CompleteUpload | Delete | Get) => {
            return Ok(Some((400, "proxy", "The request has no condition.")));
        }
        None => {}
        Some(wanted) => match generation(&call.bucket, &call.key)? {
            None if matches!(call.operation, Get | Delete) => return Ok(Some(GONE)),
            present if present.as_deref().unwrap_or("0") != wanted => return Ok(Some(UNMET)),
            _ => {}
        },
    }
    if let Some(wanted) = call.parameter("ifSourceGenerationMatch") {
        let names = Vec::from_iter(request.uri().path().split('/').skip_while(|name| *name != "b").map(unescape));
        match generation(&names[1], &names[3])? {
            None => return Ok(Some(GONE)),
            Some(present) if present != wanted => return Ok(Some(UNMET)),
            Some(_) => {}
        }
    }
    let composed: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    for source in sources(&composed) {
        if generation(&call.bucket, text(&source["name"]))?.as_deref() != source["generation"].as_str() {
            return Ok(Some(GONE));
        }
    }
    Ok(None)
}

/// Cuts a listing to `size` objects and prefixes. The emulator takes any name as a page token.
fn one_page(mut page: Value, size: usize) -> Value {
    let name = |entry: &Value| text(entry.get("name").unwrap_or(entry)).to_owned();
    let mut names =
        Vec::from_iter(["items", "prefixes"].iter().filter_map(|list| page[list].as_array()).flatten().map(name));
    names.extend(page["nextPageToken"].as_str().filter(|token| !token.is_empty()).map(String::from));
    names.sort();
    if let Some(next) = names.get(size) {
        for list in ["items", "prefixes"] {
            page[list].as_array_mut().into_iter().for_each(|entries| entries.retain(|entry| name(entry) < *next));
        }
        page["nextPageToken"] = next.as_str().into();
    }
    page
}
