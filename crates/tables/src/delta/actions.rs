//! The actions of commits and checkpoints, as far as they name files or forbid a copy.

use std::fs::File;
use std::io::BufRead;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use engine::model::without_bom;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{Type, TypePtr};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::refuse;

/// The highest reader and writer versions that can be copied.
const MAX_PROTOCOL: (u32, u32) = (3, 7);
const CATALOG_FEATURES: [&str; 3] = ["catalogManaged", "catalogOwned-preview", "coordinatedCommits-preview"];
/// The columns that are read of a checkpoint. `remove` is not needed: no version from the checkpoint on has those
/// files.
const COLUMNS: [(&str, &[&str]); 4] = [
    ("add", &["path", "size", "deletionVector"]),
    ("sidecar", &["path", "sizeInBytes"]),
    ("metaData", &["id"]),
    ("protocol", &["minReaderVersion", "minWriterVersion", "readerFeatures", "writerFeatures"]),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub add: Option<FileAction>,
    pub remove: Option<FileAction>,
    pub cdc: Option<FileAction>,
    pub sidecar: Option<FileAction>,
    pub meta_data: Option<MetaData>,
    pub protocol: Option<Protocol>,
}

#[derive(Deserialize)]
pub struct MetaData {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    min_reader_version: u32,
    min_writer_version: u32,
    reader_features: Option<Vec<String>>,
    writer_features: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileAction {
    path: String,
    #[serde(alias = "sizeInBytes")]
    pub size: Option<u64>,
    deletion_vector: Option<DeletionVector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeletionVector {
    storage_type: String,
    path_or_inline_dv: String,
    offset: Option<i64>,
}

impl Protocol {
    pub fn has(&self, feature: &str) -> bool {
        self.reader_features.iter().chain(&self.writer_features).flatten().any(|name| name == feature)
    }

    pub fn check_supported(&self) -> Result<()> {
        let (reader, writer) = (self.min_reader_version, self.min_writer_version);
        if reader > MAX_PROTOCOL.0 || writer > MAX_PROTOCOL.1 {
            return refuse(format!("it has the newer protocol of readers {reader} and writers {writer}"));
        }
        match CATALOG_FEATURES.into_iter().find(|feature| self.has(feature)) {
            Some(feature) => {
                refuse(format!("its commits are managed by a catalog ({feature}), which alone knows the last"))
            }
            None => Ok(()),
        }
    }
}

impl FileAction {
    /// The file's decoded path below its directory, starting with a slash.
    pub fn path(&self) -> Result<String> {
        let has_scheme =
            self.path.split('/').next().and_then(|first| first.split_once(':')).is_some_and(|(scheme, _)| {
                scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                    && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c))
            });
        if has_scheme || self.path.starts_with('/') {
            return refuse(format!("it names a file by an absolute path, as a shallow clone does: {}", self.path));
        }
        confined(&percent_decode_str(&self.path).decode_utf8().context("a path is not UTF-8")?)
    }

    /// The path of the file that holds the deletion vector. `None` if there is no vector, or it is inline.
    pub fn vector_path(&self) -> Result<Option<String>> {
        let Some(DeletionVector { storage_type, path_or_inline_dv: text, .. }) = &self.deletion_vector else {
            return Ok(None);
        };
        match storage_type.as_str() {
            "i" => return Ok(None),
            "u" => {}
            _ => return refuse(format!("it names a deletion vector by an absolute path: {text}")),
        }
        let halves = text.len().checked_sub(20).and_then(|start| text.split_at_checked(start));
        let (directory, id) = halves
            .and_then(|(directory, id)| Some((directory, uuid_of_z85(id)?)))
            .context("a deletion vector has a damaged name")?;
        confined(&format!("{directory}/deletion_vector_{id}.bin")).map(Some)
    }

    /// A file with another deletion vector counts as another file.
    pub fn identity(&self) -> Result<String> {
        let vector = self
            .deletion_vector
            .as_ref()
            .map(|it| format!("{}{}@{:?}", it.storage_type, it.path_or_inline_dv, it.offset));
        Ok(format!("{}\0{}", self.path()?, vector.unwrap_or_default()))
    }
}

/// Normalises a relative path, and refuses one that leaves its directory.
fn confined(path: &str) -> Result<String> {
    let names = Vec::from_iter(path.split('/').filter(|name| !["", "."].contains(name)));
    if names.contains(&"..") {
        return refuse(format!("it names a file outside its directory: {path}"));
    }
    ensure!(!names.is_empty(), "a path is empty");
    Ok(format!("/{}", names.join("/")))
}

fn uuid_of_z85(text: &str) -> Option<String> {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    let word = |digits: &[u8]| {
        digits.iter().try_fold(0u32, |sum, digit| {
            sum.checked_mul(85)?.checked_add(DIGITS.iter().position(|it| it == digit)? as u32)
        })
    };
    let hex =
        text.as_bytes().chunks(5).map(|digits| Some(format!("{:08x}", word(digits)?))).collect::<Option<String>>()?;
    Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

pub fn each_in_json(mut content: impl BufRead, mut take: impl FnMut(Action) -> Result<()>) -> Result<()> {
    let start = content.fill_buf()?;
    let bom_len = start.len() - without_bom(start).len();
    content.consume(bom_len);
    let mut actions = serde_json::Deserializer::from_reader(content).into_iter().peekable();
    ensure!(actions.peek().is_some(), "it is empty");
    actions.try_for_each(|action| take(action.context("it is damaged")?))
}

pub fn each_in_parquet(file: File, mut take: impl FnMut(Action) -> Result<()>) -> Result<()> {
    let reader = SerializedFileReader::new(file)?;
    let schema = reader.metadata().file_metadata().schema();
    let mut groups = Vec::<TypePtr>::new();
    for group in schema.get_fields().iter().filter(|field| field.is_group()) {
        let Some((name, wanted)) = COLUMNS.iter().find(|(name, _)| *name == group.name()) else { continue };
        let fields = Vec::from_iter(group.get_fields().iter().filter(|field| wanted.contains(&field.name())).cloned());
        let builder = Type::group_type_builder(name).with_repetition(group.get_basic_info().repetition());
        groups.push(Arc::new(builder.with_fields(fields).build()?));
    }
    let projection = Type::group_type_builder(schema.name()).with_fields(groups).build()?;
    reader
        .get_row_iter(Some(projection))?
        .try_for_each(|row| take(serde_json::from_value(row?.to_json_value()).context("it is damaged")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMIT: &str = r#"{"commitInfo":{"operation":"DELETE"}}
{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"]}}
{"add":{"path":"at=12%253A00/a%20b+c.parquet","size":5,"deletionVector":{"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^","offset":1}}}"#;

    fn paths_in(commit: &[u8]) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        each_in_json(commit, |action| {
            action.protocol.iter().try_for_each(Protocol::check_supported)?;
            action.add.iter().try_for_each(|add| {
                paths.extend([add.path()?].into_iter().chain(add.vector_path()?));
                Ok(())
            })
        })?;
        Ok(paths)
    }

    #[test]
    fn a_path_is_decoded_once_and_a_vector_found_by_its_uuid() {
        let expected = ["/at=12%3A00/a b+c.parquet", "/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"];
        assert_eq!(paths_in(COMMIT.as_bytes()).unwrap(), expected);
        assert_eq!(paths_in(format!("\u{feff}{}", COMMIT.replace('\n', "\r\n\r\n")).as_bytes()).unwrap(), expected);
    }

    #[test]
    fn what_leads_elsewhere_is_refused() {
        for (old, new, cause) in [
            ("at=12%253A00", "s3://b", "absolute path"),
            ("at=12%253A00", "", "absolute path"),
            ("at=12%253A00", "%2E%2E", "outside its directory"),
            ("\"ab^", "\"..^", "outside its directory"),
            ("\"u\"", "\"p\"", "absolute path"),
            ("deletionVectors", "catalogManaged", "managed by a catalog"),
            (":3,", ":4,", "newer protocol"),
        ] {
            let error = paths_in(COMMIT.replace(old, new).as_bytes()).unwrap_err();
            assert!(error.is::<crate::Refusal>() && error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn fuzz_commit() {
        fuzzer::fuzz(&[COMMIT], |bytes| paths_in(bytes).map(|paths| paths.len()));
    }
}
