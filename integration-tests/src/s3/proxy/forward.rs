//! Passing a request on to MinIO, and making up for what MinIO lacks.

use anyhow::Result;

use super::{Call, Operation};
use crate::http::{self, Request, Response, set_header};
use crate::s3::signature::PAYLOAD_HASH;
use crate::s3::{elements, listed_key, send};
use crate::server::read_chunks;

const MINIO_CLASSES: [&str; 2] = ["STANDARD", "REDUCED_REDUNDANCY"];

/// A piece of a key that MinIO stores, and what listings show in its place.
#[derive(Clone)]
pub struct Disguise {
    pub stored: String,
    pub shown: String,
}

pub fn forward(call: &Call, mut request: Request, disguise: Option<&Disguise>) -> Result<Response> {
    request.headers_mut().remove("x-amz-security-token");
    if call.header("x-amz-storage-class").is_some_and(|class| !MINIO_CLASSES.contains(&class)) {
        request.headers_mut().remove("x-amz-storage-class");
    }
    let mut query = call.query.clone();
    let mut uploads_prefix = None;
    if call.operation == Operation::ListUploads {
        uploads_prefix = query.remove("prefix");
    }
    let disguise = disguise.filter(|_| call.operation == Operation::List);
    if let (Some(disguise), Some(prefix)) = (disguise, query.get_mut("prefix")) {
        *prefix = prefix.replace(&disguise.shown, &disguise.stored);
    }
    let query = http::query_string(&Vec::from_iter(query));
    *request.uri_mut() = format!("{}?{query}", request.uri().path()).parse()?;

    let mut reply = http::relay(request, send)?;
    if let Some(prefix) = uploads_prefix {
        *reply.body_mut() = keep_uploads_below(&prefix, &String::from_utf8_lossy(reply.body())).into();
    }
    if let Some(Disguise { stored, shown }) = disguise {
        *reply.body_mut() = String::from_utf8_lossy(reply.body()).replace(stored, shown).into();
    }
    Ok(reply)
}

/// Chunks may be signed with the client's key, so MinIO gets a plain body, with the trailers as headers.
pub fn join_aws_chunks(call: &Call, request: &mut Request) -> Result<()> {
    if call.header(PAYLOAD_HASH).is_some_and(|hash| hash.starts_with("STREAMING-")) {
        let chunks = read_chunks(&mut &request.body()[..])?;
        for name in [PAYLOAD_HASH, "content-encoding", "x-amz-trailer", "x-amz-decoded-content-length"] {
            request.headers_mut().remove(name);
        }
        for (name, value) in chunks.trailers.iter().filter(|(name, _)| name.starts_with("x-amz-checksum-")) {
            set_header(request.headers_mut(), name, value)?;
        }
        *request.body_mut() = chunks.body;
    }
    Ok(())
}

fn keep_uploads_below(prefix: &str, listing: &str) -> String {
    let others = elements(listing, "Upload").into_iter().filter(|upload| !listed_key(upload).starts_with(prefix));
    others.fold(listing.into(), |listing: String, upload| listing.replace(&format!("<Upload>{upload}</Upload>"), ""))
}
