//! What Azure does, and Azurite does not: tokens that are checked, short pages, and real directories.

use anyhow::Result;

use super::{Behaviour, Call, forward};
use crate::OrPanic;
use crate::clouds::{Cloud, azure};
use crate::http::{self, Request, Response, query, set_header, unescape};
use crate::s3::Operation;

/// The operation, and the container and name that it is about.
pub fn classify(request: &Request) -> (Operation, String, String) {
    let (mut names, query) = (request.uri().path().splitn(4, '/').skip(2).map(unescape), query(request));
    let (container, key) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
    let has = |name: &str| request.headers().contains_key(name);
    let operation = match (request.method().as_str(), query.get("comp").map(String::as_str)) {
        ("GET", Some("list")) => Operation::List,
        ("GET", Some("blocklist")) => Operation::ListParts,
        ("GET", None) => Operation::Get,
        ("PUT", Some("block")) if has("x-ms-copy-source") => Operation::CopyPart,
        ("PUT", Some("block")) if request.body() == b"r" => Operation::CreateUpload,
        ("PUT", Some("block")) => Operation::UploadPart,
        ("PUT", Some("blocklist")) => Operation::CompleteUpload,
        ("PUT", Some(_)) => Operation::Copy,
        ("PUT", None) => Operation::Put,
        ("DELETE", _) if has("if-unmodified-since") => Operation::AbortUpload,
        ("DELETE", _) => Operation::Delete,
        _ => Operation::Head,
    };
    (operation, container, key)
}

pub fn error(request: &Request, status: u16, code: &str, message: &str) -> Response {
    let xml = format!(
        "\u{feff}<?xml version=\"1.0\"?><Error><Code>{code}</Code><Message>{message}\nRequestId:1</Message></Error>"
    );
    let body = if request.method() == "HEAD" { Vec::new() } else { xml.into() };
    ureq::http::Response::builder().status(status).header("x-ms-error-code", code).body(body).or_panic()
}

pub fn serve(call: &Call, mut request: Request, behaviour: &Behaviour) -> Result<Response> {
    if let Some((status, code, message)) = rejection(call, behaviour)? {
        return Ok(error(&request, status, code, message));
    }
    let page_size = behaviour.page_size.filter(|_| call.operation == Operation::List);
    if let Some(size) = page_size {
        let mut query = call.query.clone();
        query.insert(
            "maxresults".into(),
            size.min(call.parameter("maxresults").map_or(Ok(size), str::parse)?).to_string(),
        );
        *request.uri_mut() =
            format!("{}?{}", request.uri().path(), http::query_string(&Vec::from_iter(query))).parse()?;
    }
    if let Some(source) = call.header("x-ms-copy-source").filter(|_| behaviour.tokens.is_some()) {
        request.headers_mut().remove("x-ms-copy-source-authorization");
        set_header(request.headers_mut(), "x-ms-copy-source", &format!("{source}?{}", azure::sas("r")))?;
    }
    // Otherwise Azurite checks the client's own signature.
    if page_size.is_some() || behaviour.tokens.is_some() {
        azure::sign(&mut request)?;
    }
    let mut reply = forward(Cloud::Azure, request)?;
    if call.parameter("restype") == Some("account") {
        set_header(reply.headers_mut(), "x-ms-is-hns-enabled", &behaviour.is_hierarchical.to_string())?;
    }
    Ok(reply)
}

fn rejection(call: &Call, behaviour: &Behaviour) -> Result<Option<(u16, &'static str, &'static str)>> {
    use Operation::*;
    let has_any = |names: &[&str]| names.iter().any(|name| call.header(name).is_some());
    let may_read_source =
        behaviour.tokens.as_ref().is_none_or(|it| it.accepts(call.header("x-ms-copy-source-authorization")));
    Ok(match call.operation {
        Put | CreateUpload | UploadPart if !has_any(&["content-md5", "x-ms-content-crc64"]) => {
            Some((400, "Proxy", "The write has no checksum."))
        }
        Put | Copy | CopyPart | CompleteUpload | Delete | Get
            if !has_any(&["if-match", "if-none-match", "x-ms-source-if-match"]) =>
        {
            Some((400, "Proxy", "The request has no condition."))
        }
        CopyPart if !may_read_source => Some((400, "Proxy", "The source has no token.")),
        Delete if behaviour.is_hierarchical && !azure::list(&call.bucket, &format!("{}/", call.key))?.is_empty() => {
            Some((409, "DirectoryIsNotEmpty", "This operation is not permitted on a non-empty directory."))
        }
        _ => None,
    })
}
