//! Blobs on Azurite, by their exact names. A directory's marker is known by a name that ends in a slash.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Cloud;
use crate::cluster::HOST;
use crate::http::{self, Pairs, Request, Response, header, query, set_header, succeeded};
use crate::s3::{Object, element, elements};

/// Every emulator of Azure has this account and this key.
pub const ACCOUNT: &str = "devstoreaccount1";
pub const KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
/// The hosts in URIs end in `localhost`, so a client that connected to one would stay on this machine.
pub const DFS_HOST: &str = "devstoreaccount1.dfs.localhost";
pub const BLOB_HOST: &str = "devstoreaccount1.blob.localhost";

pub fn make_container(container: &str) -> Result<()> {
    let reply = call("PUT", container, &[("restype", "container")], &[], &[])?;
    if reply.status() == 409 { Ok(()) } else { succeeded(reply).map(drop) }
}

pub fn put(container: &str, key: &str, content: &[u8], headers: Pairs) -> Result<()> {
    let marker = key.ends_with('/').then_some(("x-ms-meta-hdi_isfolder", "true"));
    let headers = Vec::from_iter(headers.iter().copied().chain([("x-ms-blob-type", "BlockBlob")]).chain(marker));
    succeeded(call("PUT", &path_of(container, key), &[], &headers, content)?).map(drop)
}

/// Stages a block, and with `headers` commits the blob as that one block.
pub fn put_block(container: &str, key: &str, id: &[u8], content: &[u8], headers: Option<Pairs>) -> Result<()> {
    let (path, id) = (path_of(container, key), BASE64_STANDARD.encode(id));
    succeeded(call("PUT", &path, &[("comp", "block"), ("blockid", &id)], &[], content)?)?;
    let Some(headers) = headers else { return Ok(()) };
    let list = format!("<BlockList><Latest>{id}</Latest></BlockList>");
    succeeded(call("PUT", &path, &[("comp", "blocklist")], headers, list.as_bytes())?).map(drop)
}

pub fn archive(container: &str, key: &str) -> Result<()> {
    succeeded(call("PUT", &path_of(container, key), &[("comp", "tier")], &[("x-ms-access-tier", "Archive")], &[])?)
        .map(drop)
}

pub fn get(container: &str, key: &str, headers: Pairs) -> Result<Vec<u8>> {
    Ok(succeeded(call("GET", &path_of(container, key), &[], headers, &[])?)?.into_body())
}

pub fn head(container: &str, key: &str) -> Result<Option<BTreeMap<String, String>>> {
    let reply = call("HEAD", &path_of(container, key), &[], &[], &[])?;
    if reply.status() == 404 { Ok(None) } else { Ok(Some(http::header_texts(succeeded(reply)?.headers()))) }
}

pub fn list(container: &str, prefix: &str) -> Result<Vec<Object>> {
    list_including(container, prefix, "metadata")
}

/// The names that have staged blocks, and no blob.
pub fn uncommitted(container: &str, prefix: &str) -> Result<Vec<String>> {
    let (all, committed) = (list_including(container, prefix, "metadata,uncommittedblobs")?, list(container, prefix)?);
    Ok(all.into_iter().filter(|object| !committed.contains(object)).map(|object| object.key).collect())
}

fn list_including(container: &str, prefix: &str, include: &str) -> Result<Vec<Object>> {
    let (mut objects, mut marker) = (Vec::new(), String::new());
    loop {
        let mut query = vec![("restype", "container"), ("comp", "list"), ("include", include), ("prefix", prefix)];
        query.extend((!marker.is_empty()).then_some(("marker", marker.as_str())));
        let page = String::from_utf8(succeeded(call("GET", container, &query, &[], &[])?)?.into_body())?;
        for blob in elements(&page, "Blob") {
            let slash = if element(blob, "hdi_isfolder") == "true" { "/" } else { "" };
            let key = unescape_xml(element(blob, "Name")) + slash;
            objects.push(Object { key, size: element(blob, "Content-Length").parse()? });
        }
        marker = unescape_xml(element(&page, "NextMarker"));
        if marker.is_empty() {
            return Ok(objects);
        }
    }
}

fn unescape_xml(text: &str) -> String {
    [("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")]
        .into_iter()
        .fold(text.into(), |text, (from, to)| text.replace(from, to))
}

pub fn delete(container: &str, key: &str) -> Result<()> {
    let reply = call("DELETE", &path_of(container, key), &[], &[], &[])?;
    if reply.status() == 404 { Ok(()) } else { succeeded(reply).map(drop) }
}

/// A token for the whole account, with permissions such as `rl`.
pub fn sas(permissions: &str) -> String {
    let (version, expiry) = ("2019-12-12", "2099-01-01T00:00:00Z");
    let signature = signature(&format!("{ACCOUNT}\n{permissions}\nb\nsco\n\n{expiry}\n\n\n{version}\n"));
    let fields =
        [("sv", version), ("ss", "b"), ("srt", "sco"), ("sp", permissions), ("se", expiry), ("sig", &signature)];
    http::query_string(&fields)
}

fn path_of(container: &str, key: &str) -> String {
    format!("{container}/{}", http::escape(key.trim_end_matches('/')))
}

fn call(method: &str, path: &str, query: Pairs, headers: Pairs, body: &[u8]) -> Result<Response> {
    let url = format!("http://{HOST}:{}/{ACCOUNT}/{path}?{}", Cloud::Azure.port(), http::query_string(query));
    let mut request = http::request(method, &url, &[&[("x-ms-version", "2021-12-02")], headers].concat(), body)?;
    sign(&mut request)?;
    http::exchange(request)
}

/// Signs with the account's shared key.
pub(super) fn sign(request: &mut Request) -> Result<()> {
    const SIGNED: &str = "content-encoding content-language content-length content-md5 content-type date \
        if-modified-since if-match if-none-match if-unmodified-since range";
    set_header(request.headers_mut(), "x-ms-date", &chrono::Utc::now().format("%a, %d %b %Y %T GMT").to_string())?;
    let mut lines = vec![request.method().to_string()];
    lines.extend(SIGNED.split_whitespace().map(|name| match name {
        "content-length" => {
            Some(request.body().len()).filter(|&len| len > 0).map_or(String::new(), |len| len.to_string())
        }
        _ => header(request.headers(), name).unwrap_or_default().into(),
    }));
    let own = http::header_texts(request.headers()).into_iter().filter(|(name, _)| name.starts_with("x-ms-"));
    lines.extend(own.map(|(name, value)| format!("{name}:{value}")));
    lines.push(format!("/{ACCOUNT}{}", request.uri().path()));
    lines.extend(query(request).into_iter().map(|(name, value)| format!("{name}:{value}")));
    set_header(request.headers_mut(), "authorization", &format!("SharedKey {ACCOUNT}:{}", signature(&lines.join("\n"))))
}

fn signature(text: &str) -> String {
    let key = BASE64_STANDARD.decode(KEY).expect("the key is Base64");
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("any length will do");
    BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes())
}
