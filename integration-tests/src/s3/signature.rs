//! AWS Signature Version 4, to sign the tests' requests and to check those of the program under test.

use anyhow::Result;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::{ACCESS_KEY, REGION, SECRET_KEY};
use crate::http::{self, Request, header, query, set_header};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
pub const PAYLOAD_HASH: &str = "x-amz-content-sha256";

/// The parts of an `Authorization` header.
pub struct Authorization<'a> {
    pub access_key: &'a str,
    /// `date/region/service/aws4_request`
    scope: &'a str,
    signed_headers: &'a str,
    signature: &'a str,
}

impl<'a> Authorization<'a> {
    pub fn of(request: &'a Request) -> Option<Self> {
        let fields = header(request.headers(), "authorization")?.strip_prefix(ALGORITHM)?;
        let field = |name: &str| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let (access_key, scope) = field("Credential=")?.split_once('/')?;
        Some(Self { access_key, scope, signed_headers: field("SignedHeaders=")?, signature: field("Signature=")? })
    }

    pub fn is_signed_with(&self, secret: &str, request: &Request) -> bool {
        self.signature == signature(request, self.scope, self.signed_headers, secret)
    }
}

/// Signs as MinIO's root user. The body is covered only if the request brings its hash.
pub fn sign(request: &mut Request) -> Result<()> {
    let time = chrono::Utc::now().format("%Y%m%dT%H%M%SZ").to_string();
    set_header(request.headers_mut(), "x-amz-date", &time)?;
    request.headers_mut().entry(PAYLOAD_HASH).or_insert("UNSIGNED-PAYLOAD".parse()?);
    let mut names: Vec<_> = request.headers().keys().map(|name| name.as_str()).collect();
    names.retain(|name| *name == "host" || name.starts_with("x-amz-"));
    names.sort_unstable();
    let (scope, names) = (format!("{}/{REGION}/s3/aws4_request", &time[..8]), names.join(";"));
    let signature = signature(request, &scope, &names, SECRET_KEY);
    let value = format!("{ALGORITHM} Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, Signature={signature}");
    set_header(request.headers_mut(), "authorization", &value)
}

fn signature(request: &Request, scope: &str, signed_headers: &str, secret: &str) -> String {
    let value = |name: &str| header(request.headers(), name).unwrap_or("");
    let parameters: Vec<_> = query(request).into_iter().collect();
    let headers: String = signed_headers.split(';').map(|name| format!("{name}:{}\n", value(name).trim())).collect();
    let payload_hash = match value(PAYLOAD_HASH) {
        "" => hex::encode(Sha256::digest(request.body())),
        given => given.into(),
    };
    let (method, path, query) = (request.method(), request.uri().path(), http::query_string(&parameters));
    let canonical = format!("{method}\n{path}\n{query}\n{headers}\n{signed_headers}\n{payload_hash}");
    let text = format!("{ALGORITHM}\n{}\n{scope}\n{}", value("x-amz-date"), hex::encode(Sha256::digest(canonical)));
    hex::encode(scope.split('/').chain([text.as_str()]).fold(format!("AWS4{secret}").into_bytes(), keyed_hash))
}

fn keyed_hash(key: Vec<u8>, text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes keys of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}
