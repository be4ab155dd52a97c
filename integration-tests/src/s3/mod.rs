//! The cluster's S3 server, MinIO, through a client that shares no code with the program under test.

mod bucket;
mod proxy;
mod roles;
mod seaweed;
mod signature;

use std::path::PathBuf;

use anyhow::Result;

pub use self::bucket::{Bucket, Object};
pub use self::proxy::{Call, Fault, Operation, Proxy};
pub(crate) use self::proxy::{deliver, flip};
pub use self::roles::Roles;
pub use self::seaweed::Seaweed;
use crate::cluster::HOST;
use crate::http::{self, Request, Response};
use crate::{maven, paths};

pub const PORT: u16 = 9000;
pub const REGION: &str = "us-east-1";
pub const ACCESS_KEY: &str = "test-key";
pub const SECRET_KEY: &str = "test-secret";
/// The one key that `SSE-KMS` can name.
pub const KMS_KEY: &str = "test-kms-key";
/// Buckets also answer as `<bucket>.<DOMAIN>`.
pub const DOMAIN: &str = "oss.localhost";

pub fn endpoint() -> String {
    format!("http://{HOST}:{PORT}")
}

/// The class path entry that gives Hadoop's own commands `s3a://`.
pub fn s3a_class_path() -> Result<PathBuf> {
    Ok(maven::jars(&paths::workspace().join("integration-tests/hadoop/s3a/pom.xml"), "runtime")?.join("*"))
}

/// Signs a request whose URI is a path and a query, and sends it to MinIO.
fn send(request: Request) -> Result<Response> {
    send_to(PORT, request)
}

fn send_to(port: u16, mut request: Request) -> Result<Response> {
    *request.uri_mut() = format!("http://{HOST}:{port}{}", request.uri()).parse()?;
    request.headers_mut().entry("host").or_insert(format!("{HOST}:{port}").parse()?);
    signature::sign(&mut request)?;
    http::exchange(request)
}

/// The content of each XML element of this name, still escaped.
pub(crate) fn elements<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    xml.split(&open).skip(1).filter_map(|rest| Some(rest.split_once(&close)?.0)).collect()
}

pub(crate) fn element<'a>(xml: &'a str, name: &str) -> &'a str {
    elements(xml, name).first().copied().unwrap_or("")
}

/// The key of an entry in a listing that has `encoding-type=url`.
fn listed_key(entry: &str) -> String {
    http::unescape(&element(entry, "Key").replace('+', " "))
}
