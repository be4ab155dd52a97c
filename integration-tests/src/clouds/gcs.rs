//! Objects on fake-gcs-server, by their exact names.

use anyhow::Result;
use serde_json::{Value, json};

use super::Cloud;
use crate::cluster::HOST;
use crate::http::{self, Pairs, Response, succeeded};
use crate::s3::Object;

pub fn make_bucket(bucket: &str) -> Result<()> {
    let reply = call("POST", "/storage/v1/b", &[], json!({"name": bucket}).to_string().as_bytes())?;
    if reply.status() == 409 { Ok(()) } else { succeeded(reply).map(drop) }
}

/// `fields` go into the object's description, such as `{"contentEncoding": "gzip"}`.
pub fn put(bucket: &str, key: &str, content: &[u8], mut fields: Value) -> Result<()> {
    fields["name"] = key.into();
    let head = format!("--edge\r\nContent-Type: application/json\r\n\r\n{fields}\r\n--edge\r\n\r\n");
    let body = [head.as_bytes(), content, b"\r\n--edge--"].concat();
    let path = format!("/upload/storage/v1/b/{bucket}/o?uploadType=multipart");
    succeeded(call("POST", &path, &[("content-type", "multipart/related; boundary=edge")], &body)?).map(drop)
}

pub fn get(bucket: &str, key: &str, headers: Pairs) -> Result<Vec<u8>> {
    Ok(succeeded(call("GET", &format!("{}?alt=media", path_of(bucket, key)), headers, &[])?)?.into_body())
}

pub fn describe(bucket: &str, key: &str) -> Result<Option<Value>> {
    let reply = call("GET", &path_of(bucket, key), &[], &[])?;
    if reply.status() == 404 { Ok(None) } else { Ok(Some(serde_json::from_slice(succeeded(reply)?.body())?)) }
}

pub fn list(bucket: &str, prefix: &str) -> Result<Vec<Object>> {
    let query = http::query_string(&[("prefix", prefix), ("maxResults", "10000000")]);
    let page: Value = serde_json::from_slice(
        succeeded(call("GET", &format!("/storage/v1/b/{bucket}/o?{query}"), &[], &[])?)?.body(),
    )?;
    let object = |item: &Value| {
        let size = item["size"].as_str().unwrap_or("0").parse()?;
        Ok(Object { key: item["name"].as_str().unwrap_or_default().into(), size })
    };
    page["items"].as_array().into_iter().flatten().map(object).collect()
}

pub fn delete(bucket: &str, key: &str) -> Result<()> {
    let reply = call("DELETE", &path_of(bucket, key), &[], &[])?;
    if reply.status() == 404 { Ok(()) } else { succeeded(reply).map(drop) }
}

fn path_of(bucket: &str, key: &str) -> String {
    format!("/storage/v1/b/{bucket}/o/{}", http::escape(key).replace('/', "%2F"))
}

fn call(method: &str, path: &str, headers: Pairs, body: &[u8]) -> Result<Response> {
    http::exchange(http::request(method, &format!("http://{HOST}:{}{path}", Cloud::Gcs.port()), headers, body)?)
}
