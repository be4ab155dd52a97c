//! Pages of blobs.

use std::collections::HashMap;

use http::Method;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use store::{Error, Result};
use store_objects::rest::{Failure, Reply};
use store_objects::service::{Metadata, Service};
use store_objects::tree::{KeyPage, ListedKey, Query};

use crate::Azure;
use crate::blob::{Blob, MD5, METADATA, seconds, unquoted};

pub const MAX_KEYS: usize = 5000;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    blobs: Entries,
    next_marker: Option<String>,
}

#[derive(Deserialize)]
struct Entries {
    #[serde(rename = "$value", default)]
    all: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all_fields = "PascalCase")]
enum Entry {
    Blob { name: Name, properties: Properties, metadata: Option<HashMap<String, String>> },
    BlobPrefix { name: Name },
}

#[derive(Deserialize)]
struct Name {
    /// XML cannot carry every character.
    #[serde(rename = "@Encoded", default)]
    is_encoded: bool,
    /// The parser drops a text that has nothing but blanks.
    #[serde(rename = "$text", default)]
    text: String,
}

#[derive(Deserialize)]
struct Properties {
    #[serde(rename = "Content-Length")]
    len: u64,
    #[serde(rename = "Last-Modified")]
    modified: Option<String>,
    #[serde(rename = "Etag")]
    etag: Option<String>,
    #[serde(rename = "Content-MD5")]
    md5: Option<String>,
    #[serde(rename = "AccessTier")]
    tier: Option<String>,
}

impl Name {
    fn key(self) -> Result<String> {
        if self.text.is_empty() {
            return Err(Error::refused("a blob at the container's top has only blanks for a name; rename it"));
        }
        if !self.is_encoded {
            return Ok(self.text);
        }
        let key = percent_decode_str(&self.text).decode_utf8().map(Into::into);
        key.map_err(|_| Error::refused(format!("the name {} is not UTF-8", self.text)))
    }
}

impl Properties {
    fn with(self, metadata: Option<HashMap<String, String>>) -> Option<Blob> {
        let named =
            metadata.into_iter().flatten().map(|(name, value)| (format!("{METADATA}{}", name.to_lowercase()), value));
        let metadata: Metadata = named.chain(self.md5.map(|md5| (MD5.into(), md5))).collect();
        let (etag, is_archived) = (unquoted(&self.etag?), self.tier.as_deref() == Some("Archive"));
        Some(Blob { len: self.len, seconds: seconds(&self.modified?)?, etag, is_archived, metadata })
    }
}

impl Azure {
    /// Returns the token of the next page too.
    async fn listing(&self, query: Query<'_>, include: &str) -> Result<(Vec<Entry>, Option<String>), Failure> {
        let request = self
            .on_container("List Blobs", Method::GET, query.prefix)
            .query("restype", "container")
            .query("comp", "list")
            .query("include", include)
            .query("maxresults", &query.limit.unwrap_or(MAX_KEYS).min(MAX_KEYS).to_string())
            .query_if("prefix", Some(query.prefix))
            .query_if("delimiter", query.is_shallow.then_some("/"))
            .query_if("marker", query.token);
        let read = |reply: &Reply| quick_xml::de::from_reader(&reply.body()[..]).ok();
        match self.client().fetch(&request, read).await {
            Ok(Listing { blobs, next_marker }) => Ok((blobs.all, next_marker.filter(|marker| !marker.is_empty()))),
            // A missing prefix is an empty page. A 404 must not pass for a directory that has gone.
            Err(failure) if failure.is_missing() => Err(self.client().transient("it answered 404 to a listing")),
            Err(failure) => Err(failure),
        }
    }

    /// Only its metadata tells a directory's marker from an empty file.
    pub(crate) async fn page(&self, query: Query<'_>) -> Result<KeyPage, Failure> {
        let (entries, token) = self.listing(query, "metadata").await?;
        let listed = |entry| match entry {
            Entry::BlobPrefix { name } => Ok(ListedKey { key: name.key()?, object: None }),
            Entry::Blob { name, properties, metadata } => {
                let key = name.key()?;
                let blob = properties.with(metadata);
                let blob = blob.ok_or_else(|| Error::other(format!("the listing describes {key:?} wrongly")))?;
                Ok(ListedKey { key, object: Some(blob.status(self.user())) })
            }
        };
        let keys = entries.into_iter().map(listed).collect::<Result<_>>()?;
        Ok(KeyPage::checked(keys, token, query, &self.client().endpoint)?)
    }

    /// The names below a prefix that may have nothing but staged blocks. Those are listed as empty, with no metadata.
    pub(crate) async fn maybe_uncommitted(&self, prefix: &str) -> Result<Vec<String>> {
        let (mut keys, mut token) = (Vec::new(), None);
        loop {
            let query = Query { prefix, token: token.as_deref(), ..Query::default() };
            let (entries, next) = self.listing(query, "metadata,uncommittedblobs").await?;
            for entry in entries {
                if let Entry::Blob { name, properties: Properties { len: 0, .. }, metadata } = entry
                    && metadata.is_none_or(|all| all.is_empty())
                {
                    keys.push(name.key()?);
                }
            }
            token = next;
            if token.is_none() {
                return Ok(keys);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_exactly_whatever_lies_between_them() {
        let xml = "\u{feff}<?xml version=\"1.0\"?><EnumerationResults ContainerName=\"c\"><Prefix/><Blobs>\
            <BlobPrefix><Name> d &amp; /</Name><Properties><ResourceType>directory</ResourceType></Properties></BlobPrefix>\
            <Blob><Name Encoded=\"true\">a%EF%BF%BF</Name><VersionId>1</VersionId><Properties>\
            <Content-Length>0</Content-Length><Content-MD5 /></Properties><Metadata /><OrMetadata /></Blob>\
            <BlobPrefix><Name>e/</Name></BlobPrefix><Blob><Name> </Name><Properties><Content-Length>1</Content-Length>\
            </Properties></Blob></Blobs><NextMarker /></EnumerationResults>";
        let listing: Listing = quick_xml::de::from_reader(xml.as_bytes()).unwrap();
        let name = |(Entry::Blob { name, .. } | Entry::BlobPrefix { name })| name.key();
        let mut keys = Vec::from_iter(listing.blobs.all.into_iter().map(name));
        assert!(keys.pop().unwrap().unwrap_err().message.contains("only blanks"));
        assert_eq!(Vec::from_iter(keys.into_iter().map(Result::unwrap)), [" d & /", "a\u{ffff}", "e/"]);
        assert!(quick_xml::de::from_str::<Listing>(&xml[..xml.len() - 35]).is_err());
    }
}
