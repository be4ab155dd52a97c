//! GCS has no uploads in parts with conditions, so parts are hidden objects beside their file, and are composed.
//!
//! The empty part 0 marks an upload as open. Each part names its file, so that any of them leads to its upload.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::json;
use store::{CrcKind, Error, ErrorKind, PART_PREFIX, Result};
use store_objects::digests::crc_text;
use store_objects::keys::writable;
use store_objects::rest::Failure;
use store_objects::service::{Metadata, Service, WriteTarget, Written, random_id};
use store_objects::write::{Buffer, Part, joined_wrongly};

use crate::Gcs;
use crate::gcs::{CONTENT_TYPE, generation, with_json};
use crate::object::{FIELDS, Object};

const VERSION: &str = "1";
const FILE_METADATA: &str = "rdistcp-part-of";
const MAX_SOURCES: usize = 32;
const CALLS_AT_ONCE: usize = 16;

/// A source object of a compose request.
#[derive(Clone)]
struct Source {
    name: String,
    generation: String,
    len: u64,
    crc: u32,
}

/// Splits a key into its directory, with the last slash, and its name.
fn split(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash| slash + 1))
}

fn start_of_parts(key: &str, upload: &str) -> String {
    format!("{}{PART_PREFIX}{VERSION}.{upload}.", split(key).0)
}

fn metadata_of_part(key: &str) -> Metadata {
    [(FILE_METADATA.into(), split(key).1.into())].into()
}

/// The key of the file that an object is a part of, and the id of its upload.
fn upload_of(object: &Object) -> Option<(String, String)> {
    let (directory, name) = split(&object.name);
    let (upload, _) = name.strip_prefix(PART_PREFIX)?.strip_prefix(VERSION)?.strip_prefix('.')?.split_once('.')?;
    Some((format!("{directory}{}", object.metadata.as_ref()?.get(FILE_METADATA)?), upload.into()))
}

fn crc_of(sources: &[Source]) -> u32 {
    sources.iter().fold(0, |crc, source| CrcKind::Crc32c.combine(crc, source.crc, source.len))
}

impl Gcs {
    pub(crate) async fn open_upload(&self, key: &str) -> Result<String> {
        let upload = format!("{:016x}", random_id()?);
        self.write_part(key, &upload, 0, &Buffer::new(0)).await.map(|_| upload)
    }

    /// The write has no condition: only this upload knows the name, and every try has the same bytes.
    pub(crate) async fn write_part(&self, key: &str, upload: &str, number: u64, content: &Buffer) -> Result<Part> {
        let name = format!("{}{number}", start_of_parts(key, upload));
        let request = self.insertion(writable(&name)?, &metadata_of_part(key), content)?;
        let part = self.client.fetch(&request, Object::of).await?;
        if part.crc() != Some(content.crc()) {
            return Err(Error::new(
                ErrorKind::Corrupt,
                format!("{} has kept other bytes of a part", self.client.endpoint),
            ));
        }
        Ok(Part { number, len: content.len(), crc: part.crc(), id: part.generation })
    }

    pub(crate) async fn has_upload(&self, key: &str, upload: &str) -> Result<bool> {
        Ok(self.stat_key(&format!("{}0", start_of_parts(key, upload))).await?.is_some())
    }

    pub(crate) async fn list_parts(&self, key: &str, upload: &str) -> Result<Option<Vec<Part>>> {
        let start = start_of_parts(key, upload);
        let part = |object: Object| {
            let number = object.name[start.len()..].parse().ok()?;
            Some(Part { number, len: object.len()?, crc: object.crc(), id: object.generation })
        };
        let mut parts = Vec::from_iter(self.objects(&start, None, |_| true).await?.into_iter().filter_map(part));
        parts.sort_by_key(|part| part.number);
        Ok(parts.first().is_some_and(|first| first.number == 0).then(|| parts.split_off(1)))
    }

    /// One call takes 32 objects, so more are first composed in groups.
    pub(crate) async fn compose_parts(
        &self,
        target: WriteTarget<'_>,
        upload: &str,
        parts: &[Part],
    ) -> Result<Written, Failure> {
        let (start, metadata) = (start_of_parts(target.key, upload), &metadata_of_part(target.key));
        let source = |part: &Part| {
            let name = format!("{start}{}", part.number);
            Some(Source { name, generation: part.id.clone(), len: part.len, crc: part.crc? })
        };
        let sources: Option<Vec<Source>> = parts.iter().map(source).collect();
        let mut sources = sources.ok_or_else(|| Error::other("a part has no CRC32C"))?;
        while sources.len() > MAX_SOURCES {
            let name = |index: usize| format!("{start}{index}-of-{}", sources.len());
            let groups = sources.chunks(MAX_SOURCES).enumerate();
            let groups: Vec<_> =
                groups.map(|(index, group)| self.compose_group(name(index), metadata, group)).collect();
            sources = stream::iter(groups).buffered(CALLS_AT_ONCE).try_collect().await?;
        }
        match self.compose(target, &sources).await {
            Err(failure) if failure.is_missing() => {
                Err(Failure { error: Error::other("a part is missing"), ..failure })
            }
            composed => Ok(composed?.written()),
        }
    }

    async fn compose_group(&self, name: String, metadata: &Metadata, group: &[Source]) -> Result<Source> {
        let (crc, len) = (crc_of(group), group.iter().map(|source| source.len).sum());
        let object = match self.compose(WriteTarget { key: &name, metadata, replaces: None }, group).await {
            Ok(object) => object,
            // An earlier try may have made it, and deleted its sources.
            Err(failure) if matches!(failure.status, 404 | 412) => {
                self.object(&name).await?.ok_or_else(|| Error::other("a part is missing"))?
            }
            Err(failure) => return Err(failure.into()),
        };
        match object.crc() == Some(crc) {
            true => Ok(Source { name, generation: object.generation, len, crc }),
            false => Err(joined_wrongly()),
        }
    }

    /// Sources that are deleted this way are not billed for a minimum time, nor kept by soft delete.
    async fn compose(&self, target: WriteTarget<'_>, sources: &[Source]) -> Result<Object, Failure> {
        let pinned = sources.iter().map(|source| json!({"name": source.name, "generation": source.generation}));
        let crc = crc_text(crc_of(sources));
        let body = json!({
            "sourceObjects": Vec::from_iter(pinned),
            "destination": {"contentType": CONTENT_TYPE, "crc32c": crc, "metadata": target.metadata},
            "deleteSourceObjects": true,
        });
        let url = format!("{}/compose", self.object_url(&self.bucket, target.key));
        let request = self.request("objects.compose", target.key, Method::POST, url);
        let request = request.query("fields", FIELDS).query("ifGenerationMatch", generation(target));
        self.client.fetch(&with_json(request, &body), Object::of).await
    }

    /// Part 0 goes first. Whoever adds a part after the listing then finds the upload closed, and removes that part.
    pub(crate) async fn remove_parts(&self, key: &str, upload: &str) -> Result<()> {
        let start = start_of_parts(key, upload);
        self.remove_part(format!("{start}0")).await?;
        let parts = self.objects(&start, None, |_| true).await?;
        let removals: Vec<_> = parts.into_iter().map(|part| self.remove_part(part.name)).collect();
        stream::iter(removals).buffer_unordered(CALLS_AT_ONCE).try_collect().await
    }

    async fn remove_part(&self, name: String) -> Result<()> {
        match self.client.call(&self.on_object("objects.delete", Method::DELETE, &name)).await {
            Err(failure) if !failure.is_missing() => {
                Err(failure.error.during(format_args!("cannot remove the part {name}")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn uploads_below(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let parts = self.objects(prefix, Some(&format!("**{PART_PREFIX}*")), |it| upload_of(it).is_some()).await?;
        Ok(BTreeSet::from_iter(parts.iter().filter_map(upload_of)).into_iter().collect())
    }
}
