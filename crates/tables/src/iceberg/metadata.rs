//! A table's metadata JSON. What is not rewritten keeps its text, so that no number or unknown field changes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use engine::model::without_bom;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::paths::Paths;
use crate::files::MAX_FILE_BYTES;
use crate::needed::NeededFile;
use crate::refuse;

const LAST_FORMAT_VERSION: u64 = 3;
const STATISTICS: [&str; 2] = ["statistics", "partition-statistics"];
/// The properties that say where writers put new files.
const PATH_PROPERTIES: [&str; 4] =
    ["write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path"];

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
struct Object(BTreeMap<String, Box<RawValue>>);

impl Object {
    /// A field that is missing or null has its type's default.
    fn get<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let value = self.0.get(name).map(|raw| serde_json::from_str::<Option<T>>(raw.get())).transpose();
        Ok(value.with_context(|| format!("its field {name} is damaged"))?.flatten().unwrap_or_default())
    }

    /// Changes a field, if it is there.
    fn change<T: DeserializeOwned + Serialize>(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut T) -> Result<()>,
    ) -> Result<()> {
        let Some(mut value) = self.get::<Option<T>>(name)? else { return Ok(()) };
        change(&mut value)?;
        self.0.insert(name.into(), to_raw_value(&value)?);
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LogEntry {
    pub metadata_file: String,
    pub timestamp_ms: i64,
}

pub struct Metadata {
    fields: Object,
    pub uuid: Option<String>,
    pub location: String,
    pub updated: i64,
    pub last_sequence_number: i64,
    /// The metadata files before this one.
    pub log: Vec<LogEntry>,
}

impl Metadata {
    pub fn parse(content: &[u8], is_gzip: bool) -> Result<Self> {
        let mut unzipped = Vec::new();
        if is_gzip {
            MultiGzDecoder::new(content).take(MAX_FILE_BYTES + 1).read_to_end(&mut unzipped)?;
            ensure!(unzipped.len() as u64 <= MAX_FILE_BYTES, "it unpacks to more than {} MiB", MAX_FILE_BYTES >> 20);
        }
        Metadata::of(
            serde_json::from_slice(without_bom(if is_gzip { &unzipped } else { content })).context("it is damaged")?,
        )
    }

    fn of(fields: Object) -> Result<Self> {
        let (uuid, updated, log) =
            (fields.get("table-uuid")?, fields.get("last-updated-ms")?, fields.get("metadata-log")?);
        let last_sequence_number = fields.get("last-sequence-number")?;
        Ok(Metadata { uuid, last_sequence_number, location: fields.get("location")?, updated, log, fields })
    }

    pub fn to_bytes(&self, is_gzip: bool) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(&self.fields)?;
        if !is_gzip {
            return Ok(json);
        }
        let mut encoder = GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(&json)?;
        Ok(encoder.finish()?)
    }

    /// The log of earlier files does not count, since a table that is copied back to its origin has one.
    pub fn is_same_as(&self, other: &Metadata) -> bool {
        let values = |metadata: &Metadata| {
            let fields = metadata.fields.0.iter().filter(|(name, _)| *name != "metadata-log");
            Vec::from_iter(
                fields.map(|(name, raw)| (name.clone(), serde_json::from_str::<serde_json::Value>(raw.get()).ok())),
            )
        };
        values(self) == values(other)
    }

    pub fn check_supported(&self) -> Result<()> {
        let (version, properties) =
            (self.fields.get::<u64>("format-version")?, self.fields.get::<Option<Object>>("properties")?);
        if version > LAST_FORMAT_VERSION {
            return refuse(format!(
                "it has the format version {version}, and only 1 to {LAST_FORMAT_VERSION} can be copied"
            ));
        }
        ensure!(version > 0 && !self.location.is_empty(), "its metadata file lacks a format version or a location");
        let has_key = properties.is_some_and(|properties| properties.0.contains_key("encryption.key-id"));
        match has_key || !self.fields.get::<Vec<Object>>("encryption-keys")?.is_empty() {
            true => refuse("it is encrypted"),
            false => Ok(()),
        }
    }

    /// The snapshots' ids by their sequence numbers. Snapshots of format version 1 have no number, and are left out.
    pub fn snapshot_ids(&self) -> Result<BTreeMap<i64, i64>> {
        let snapshots = self.fields.get::<Vec<Object>>("snapshots")?;
        let ids = snapshots.iter().map(|snapshot| Ok((snapshot.get("sequence-number")?, snapshot.get("snapshot-id")?)));
        ids.filter(|id| !matches!(id, Ok((0, _)))).collect()
    }

    /// The manifest lists of the snapshots whose summaries count any data file.
    pub fn non_empty_lists(&self) -> Result<BTreeSet<String>> {
        let mut lists = BTreeSet::new();
        for snapshot in self.fields.get::<Vec<Object>>("snapshots")? {
            let total = snapshot
                .get::<Option<Object>>("summary")?
                .and_then(|summary| summary.get::<String>("total-data-files").ok());
            let has_files = total.and_then(|total| total.parse::<i64>().ok()).is_some_and(|total| total > 0);
            lists.extend(snapshot.get::<Option<String>>("manifest-list")?.filter(|_| has_files));
        }
        Ok(lists)
    }

    pub fn has_snapshots(&self) -> bool {
        self.fields.get::<Vec<Object>>("snapshots").is_ok_and(|snapshots| !snapshots.is_empty())
    }

    /// The manifest lists of all snapshots, and the manifests that a snapshot of format version 1 may name instead.
    pub fn snapshot_files(&self) -> Result<(Vec<String>, Vec<String>)> {
        let (mut lists, mut manifests) = (Vec::new(), Vec::new());
        for snapshot in self.fields.get::<Vec<Object>>("snapshots")? {
            let (list, own) =
                (snapshot.get::<Option<String>>("manifest-list")?, snapshot.get::<Option<Vec<String>>>("manifests")?);
            ensure!(list.is_some() || own.is_some(), "a snapshot in its metadata file names no manifests");
            lists.extend(list);
            manifests.extend(own.into_iter().flatten());
        }
        Ok((lists, manifests))
    }

    pub fn statistics_files(&self, paths: &Paths) -> Result<Vec<NeededFile>> {
        let mut files = Vec::new();
        for name in STATISTICS {
            for file in self.fields.get::<Vec<Object>>(name)? {
                files.push(paths.copied(&file.get::<String>("statistics-path")?, file.get("file-size-in-bytes")?)?);
            }
        }
        Ok(files)
    }

    /// The earlier metadata files are not copied, so the log of them becomes empty.
    pub fn relocated(&self, paths: &Paths, notes: &mut Vec<String>) -> Result<Metadata> {
        let rename = |is_rewritten| {
            move |path: &mut String| {
                *path = paths.renamed(path, is_rewritten);
                Ok(())
            }
        };
        let mut fields = self.fields.clone();
        fields.0.insert("location".into(), to_raw_value(&paths.location())?);
        fields.0.insert("metadata-log".into(), to_raw_value(&[""; 0])?);
        fields.change("snapshots", |snapshots: &mut Vec<Object>| {
            snapshots.iter_mut().try_for_each(|snapshot| {
                snapshot.change("manifest-list", rename(true))?;
                snapshot
                    .change("manifests", |manifests: &mut Vec<String>| manifests.iter_mut().try_for_each(rename(true)))
            })
        })?;
        for name in STATISTICS {
            fields.change(name, |files: &mut Vec<Object>| {
                files.iter_mut().try_for_each(|file| file.change("statistics-path", rename(false)))
            })?;
        }
        fields.change("properties", |properties: &mut Object| {
            for name in PATH_PROPERTIES {
                let Some(path) = properties.get::<Option<String>>(name)? else { continue };
                match paths.find(&path) {
                    Some(place) => drop(properties.0.insert(name.into(), to_raw_value(&paths.text(&place.key))?)),
                    // If it stayed, a writer of the copy would write beside the source.
                    None => {
                        properties.0.remove(name);
                        notes.push(format!("its property {name} is dropped, since {path} matches no prefix"));
                    }
                }
            }
            Ok(())
        })?;
        Metadata::of(fields)
    }
}

#[cfg(test)]
mod tests {
    use super::super::paths::tests::paths;
    use super::*;

    const SAMPLE: &str = r#"{"format-version": 2, "table-uuid": "u", "location": "s3://b/wh/db/x", "last-updated-ms": 5,
        "unknown": {"exact": 0.1000000000000000055511151231257827, "large": 123456789012345678901234567890},
        "properties": {"write.data.path": "s3://b/wh/data", "write.metadata.path": "s3://elsewhere/m"},
        "snapshots": [{"snapshot-id": 9223372036854775807, "manifest-list": "s3://b/wh/db/x/metadata/snap-1.avro"},
                      {"snapshot-id": 2, "manifests": ["s3://b/wh/db/x/metadata/m0.avro"]}],
        "statistics": [{"statistics-path": "s3://b/wh/db/x/metadata/s.stats", "file-size-in-bytes": 7}],
        "metadata-log": [{"metadata-file": "s3://b/wh/db/x/metadata/v1.metadata.json", "timestamp-ms": 4}]}"#;

    #[test]
    fn every_path_is_rewritten_and_all_else_keeps_its_text() {
        let (metadata, mut notes) = (Metadata::parse(SAMPLE.as_bytes(), false).unwrap(), Vec::new());
        let copy = metadata.relocated(&paths(), &mut notes).unwrap();
        let text = String::from_utf8(copy.to_bytes(false).unwrap()).unwrap();
        assert!(!text.contains("s3:") && copy.log.is_empty(), "{text}");
        for kept in [
            "0.1000000000000000055511151231257827",
            "123456789012345678901234567890",
            "9223372036854775807",
            "hdfs://dr/t/data",
        ] {
            assert!(text.contains(kept), "{kept}");
        }
        assert!(matches!(&notes[..], [note] if note.contains("write.metadata.path")));
        assert!(Metadata::parse(&copy.to_bytes(true).unwrap(), true).unwrap().is_same_as(&copy));
    }

    #[test]
    fn a_file_from_an_editor_is_the_same() {
        let edited = format!("\u{feff}{}\r\n\r\n", SAMPLE.replace('\n', "\r\n"));
        let [edited, clean] = [&edited, SAMPLE].map(|text| Metadata::parse(text.as_bytes(), false).unwrap());
        assert!(edited.is_same_as(&clean));
    }

    #[test]
    fn fuzz_metadata() {
        let paths = paths();
        fuzzer::fuzz(&[SAMPLE], |bytes| {
            let metadata = Metadata::parse(bytes, false)?;
            metadata.check_supported()?;
            metadata.statistics_files(&paths)?;
            metadata.relocated(&paths, &mut Vec::new())?.snapshot_files().map(|(lists, _)| lists.len())
        });
    }
}
