//! Objects by their exact keys, on MinIO or on an emulator of another cloud.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{element, elements, listed_key, send};
use crate::clouds::{Cloud, azure, gcs};
use crate::http::{self, Pairs, Response, succeeded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub name: &'static str,
    /// `None` on MinIO.
    pub cloud: Option<Cloud>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub key: String,
    pub size: u64,
}

impl Bucket {
    pub const FIRST: Self = Self { name: "first", cloud: None };
    pub const SECOND: Self = Self { name: "second", cloud: None };
    pub const ALL: [Self; 2] = [Self::FIRST, Self::SECOND];

    pub const fn on(self, cloud: Cloud) -> Self {
        Self { cloud: Some(cloud), ..self }
    }

    pub fn uri(self, key: &str) -> String {
        match self.cloud {
            None => format!("s3a://{}/{key}", self.name),
            Some(Cloud::Gcs) => format!("gs://{}/{key}", self.name),
            Some(Cloud::Azure) => format!("abfs://{}@{}/{key}", self.name, azure::DFS_HOST),
        }
    }

    /// On MinIO, the object has a checksum only if `headers` bring one. On GCS, `headers` become its metadata.
    pub fn put(self, key: &str, content: &[u8], headers: Pairs) -> Result<()> {
        match self.cloud {
            None => succeeded(self.call("PUT", key, &[], headers, content)?).map(drop),
            Some(Cloud::Gcs) => gcs::put(
                self.name,
                key,
                content,
                serde_json::json!({"metadata": BTreeMap::from_iter(headers.to_vec())}),
            ),
            Some(Cloud::Azure) => azure::put(self.name, key, content, headers),
        }
    }

    pub fn get(self, key: &str) -> Result<Vec<u8>> {
        self.get_with(key, &[])
    }

    pub fn get_from(self, key: &str, offset: u64) -> Result<Vec<u8>> {
        self.get_with(key, &[("range", &format!("bytes={offset}-"))])
    }

    fn get_with(self, key: &str, headers: Pairs) -> Result<Vec<u8>> {
        match self.cloud {
            None => Ok(succeeded(self.call("GET", key, &[], headers, &[])?)?.into_body()),
            Some(Cloud::Gcs) => gcs::get(self.name, key, headers),
            Some(Cloud::Azure) => azure::get(self.name, key, headers),
        }
    }

    /// The object's headers, its checksum among them, by lower-case name. On GCS, its metadata and its generation.
    pub fn head(self, key: &str) -> Result<Option<BTreeMap<String, String>>> {
        let fields = |object: serde_json::Value| {
            let metadata = object["metadata"].as_object().into_iter().flatten().map(|(name, value)| (&**name, value));
            let all = metadata.chain([("generation", &object["generation"])]);
            all.map(|(name, value)| (name.into(), value.as_str().unwrap_or_default().into())).collect()
        };
        let reply = match self.cloud {
            None => self.call("HEAD", key, &[], &[("x-amz-checksum-mode", "ENABLED")], &[])?,
            Some(Cloud::Gcs) => return Ok(gcs::describe(self.name, key)?.map(fields)),
            Some(Cloud::Azure) => return azure::head(self.name, key),
        };
        if reply.status() == 404 { Ok(None) } else { Ok(Some(http::header_texts(succeeded(reply)?.headers()))) }
    }

    pub fn list(self, prefix: &str) -> Result<Vec<Object>> {
        match self.cloud {
            None => {}
            Some(Cloud::Gcs) => return gcs::list(self.name, prefix),
            Some(Cloud::Azure) => return azure::list(self.name, prefix),
        }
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
        match self.cloud {
            None => self.text("DELETE", key, &[]).map(drop),
            Some(Cloud::Gcs) => gcs::delete(self.name, key),
            Some(Cloud::Azure) => azure::delete(self.name, key),
        }
    }

    /// Removes the object of this name, and everything below it.
    pub fn delete_tree(self, key: &str) -> Result<()> {
        if self.cloud.is_some() {
            let below = self.list(&format!("{key}/"))?.into_iter().map(|object| object.key);
            return below.chain([key.into()]).try_for_each(|key| self.delete(&key));
        }
        succeeded(self.call("DELETE", key, &[], &[("x-minio-force-delete", "true")], &[])?)?;
        self.delete(&format!("{key}/"))
    }

    /// Starts a multipart upload, and leaves it unfinished.
    pub fn begin_upload(self, key: &str) -> Result<()> {
        self.text("POST", key, &[("uploads", "")]).map(drop)
    }

    /// The keys of unfinished uploads. MinIO lists those of a whole bucket or of one key, but not of a prefix.
    pub fn pending_uploads(self, prefix: &str) -> Result<Vec<String>> {
        match self.cloud {
            None => {}
            Some(Cloud::Gcs) => {
                let keys = self.list(prefix)?.into_iter().map(|object| object.key);
                return Ok(keys.filter(|key| key.contains("/.distcp.upload.")).collect());
            }
            Some(Cloud::Azure) => return azure::uncommitted(self.name, prefix),
        }
        let all = self.text("GET", "", &[("uploads", ""), ("encoding-type", "url")])?;
        Ok(elements(&all, "Upload").into_iter().map(listed_key).filter(|key| key.starts_with(prefix)).collect())
    }

    fn text(self, method: &str, key: &str, query: Pairs) -> Result<String> {
        Ok(String::from_utf8(succeeded(self.call(method, key, query, &[], &[])?)?.into_body())?)
    }

    fn call(self, method: &str, key: &str, query: Pairs, headers: Pairs, body: &[u8]) -> Result<Response> {
        let uri = format!("/{}/{}?{}", self.name, http::escape(key), http::query_string(query));
        send(http::request(method, &uri, headers, body)?)
    }
}
