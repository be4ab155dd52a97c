//! Objects by their exact keys.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{element, elements, listed_key, send};
use crate::http::{self, Response};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub name: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub key: String,
    pub size: u64,
}

type Pairs<'a> = &'a [(&'a str, &'a str)];

impl Bucket {
    pub const FIRST: Self = Self { name: "first" };
    pub const SECOND: Self = Self { name: "second" };
    pub const ALL: [Self; 2] = [Self::FIRST, Self::SECOND];

    pub fn uri(self, key: &str) -> String {
        format!("s3a://{}/{key}", self.name)
    }

    /// Without a checksum among the `headers`, the object has none.
    pub fn put(self, key: &str, content: &[u8], headers: Pairs) -> Result<()> {
        succeeded(self.call("PUT", key, &[], headers, content)?).map(drop)
    }

    pub fn get(self, key: &str) -> Result<Vec<u8>> {
        Ok(succeeded(self.call("GET", key, &[], &[], &[])?)?.into_body())
    }

    pub fn get_from(self, key: &str, offset: u64) -> Result<Vec<u8>> {
        Ok(succeeded(self.call("GET", key, &[], &[("range", &format!("bytes={offset}-"))], &[])?)?.into_body())
    }

    /// The object's headers, its checksum among them, by lower-case name.
    pub fn head(self, key: &str) -> Result<Option<BTreeMap<String, String>>> {
        let reply = self.call("HEAD", key, &[], &[("x-amz-checksum-mode", "ENABLED")], &[])?;
        if reply.status() == 404 { Ok(None) } else { Ok(Some(http::header_texts(succeeded(reply)?.headers()))) }
    }

    pub fn list(self, prefix: &str) -> Result<Vec<Object>> {
        let (mut objects, mut token) = (Vec::new(), String::new());
        loop {
            let mut query = vec![("list-type", "2"), ("encoding-type", "url"), ("prefix", prefix)];
            query.extend((!token.is_empty()).then_some(("continuation-token", token.as_str())));
            let page = self.text("GET", "", &query)?;
            for entry in elements(&page, "Contents") {
                objects.push(Object { key: listed_key(entry), size: element(entry, "Size").parse()? });
            }
            token = element(&page, "NextContinuationToken").into();
            if token.is_empty() {
                return Ok(objects);
            }
        }
    }

    pub fn delete(self, key: &str) -> Result<()> {
        self.text("DELETE", key, &[]).map(drop)
    }

    /// Removes the object of this name, and everything below it.
    pub fn delete_tree(self, key: &str) -> Result<()> {
        succeeded(self.call("DELETE", key, &[], &[("x-minio-force-delete", "true")], &[])?)?;
        self.delete(&format!("{key}/"))
    }

    /// Starts a multipart upload, and leaves it unfinished.
    pub fn begin_upload(self, key: &str) -> Result<()> {
        self.text("POST", key, &[("uploads", "")]).map(drop)
    }

    /// The keys of unfinished uploads. MinIO lists those of a whole bucket or of one key, but not of a prefix.
    pub fn pending_uploads(self, prefix: &str) -> Result<Vec<String>> {
        let all = self.text("GET", "", &[("uploads", ""), ("encoding-type", "url")])?;
        Ok(elements(&all, "Upload").into_iter().map(listed_key).filter(|key| key.starts_with(prefix)).collect())
    }

    fn text(self, method: &str, key: &str, query: Pairs) -> Result<String> {
        Ok(String::from_utf8(succeeded(self.call(method, key, query, &[], &[])?)?.into_body())?)
    }

    fn call(self, method: &str, key: &str, query: Pairs, headers: Pairs, body: &[u8]) -> Result<Response> {
        let uri = format!("/{}/{}?{}", self.name, http::escape(key), http::query_string(query));
        let start = ureq::http::Request::builder().method(method).uri(uri);
        send(headers.iter().fold(start, |request, (name, value)| request.header(*name, *value)).body(body.to_vec())?)
    }
}

fn succeeded(reply: Response) -> Result<Response> {
    ensure!(reply.status().is_success(), "MinIO: {}: {:.400}", reply.status(), String::from_utf8_lossy(reply.body()));
    Ok(reply)
}
