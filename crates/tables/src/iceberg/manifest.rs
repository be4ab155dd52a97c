//! The fields of manifest lists and manifests that hold paths, or lengths that a rewrite changes.

use anyhow::{Context, Result, bail};
use apache_avro::types::Value;

use super::avro::{self, AvroFile, Field, Record};
use super::paths::Paths;
use super::position_deletes::PATH_COLUMN;
use crate::refuse;

pub struct ListSchema {
    pub path: Field,
    pub len: Field,
    content: Option<Field>,
    key_metadata: Option<Field>,
}

impl ListSchema {
    pub fn of(list: &AvroFile) -> Result<Self> {
        let fields = list.fields()?;
        Ok(ListSchema {
            path: fields.required(500)?,
            len: fields.required(501)?,
            content: fields.optional(517),
            key_metadata: fields.optional(519),
        })
    }

    /// Returns whether the entry's manifest is one of deletes.
    pub fn check(&self, entry: &mut Record) -> Result<bool> {
        refuse_encrypted(self.key_metadata, entry)?;
        Ok(self.content.map(|field| field.int(entry)).transpose()?.is_some_and(|content| content != 0))
    }
}

fn refuse_encrypted(key_metadata: Option<Field>, record: &mut Record) -> Result<()> {
    match key_metadata.map(|field| field.value(record)) {
        Some(Value::Bytes(key)) if !key.is_empty() => refuse("it is encrypted"),
        _ => Ok(()),
    }
}

/// The kinds of file that name data files, and so are rewritten.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeleteFormat {
    Parquet,
    Avro,
    Puffin,
}

/// What a manifest's entry says of its file.
pub struct NamedFile {
    pub path: String,
    pub len: u64,
    /// False for an entry with the status DELETED, whose file may be gone.
    pub is_live: bool,
    /// Present for position deletes and deletion vectors.
    pub format: Option<String>,
}

impl NamedFile {
    pub fn delete_format(&self) -> Result<Option<DeleteFormat>> {
        Ok(match self.format.as_ref().map(|format| format.to_ascii_uppercase()).as_deref() {
            None => None,
            Some("PARQUET") => Some(DeleteFormat::Parquet),
            Some("AVRO") => Some(DeleteFormat::Avro),
            Some("PUFFIN") => Some(DeleteFormat::Puffin),
            Some(other) => {
                return refuse(format!(
                    "its position deletes in {} have the format {other}, which cannot be rewritten",
                    self.path
                ));
            }
        })
    }
}

pub struct ManifestSchema {
    status: Field,
    file: Field,
    path: Field,
    format: Field,
    len: Field,
    content: Option<Field>,
    key_metadata: Option<Field>,
    referenced_path: Option<Field>,
    bounds: [Option<Field>; 2],
    /// `column_sizes` and `split_offsets`.
    layout: [Option<Field>; 2],
}

impl ManifestSchema {
    pub fn of(manifest: &AvroFile) -> Result<Self> {
        let entry = manifest.fields()?;
        let file = entry.required(2)?;
        let fields = entry.within(file)?;
        Ok(ManifestSchema {
            status: entry.required(0)?,
            file,
            path: fields.required(100)?,
            format: fields.required(101)?,
            len: fields.required(104)?,
            content: fields.optional(134),
            key_metadata: fields.optional(131),
            referenced_path: fields.optional(143),
            bounds: [125, 128].map(|id| fields.optional(id)),
            layout: [108, 132].map(|id| fields.optional(id)),
        })
    }

    pub fn read(&self, entry: &mut Record) -> Result<NamedFile> {
        let (status, file) = (self.status.int(entry)?, avro::record(self.file.value(entry))?);
        refuse_encrypted(self.key_metadata, file)?;
        let format = match self.content.map(|field| field.int(file)).transpose()? {
            None | Some(0 | 2) => None,
            Some(1) => Some(self.format.text(file)?.clone()),
            Some(other) => bail!("it names a file of the unknown content {other}"),
        };
        Ok(NamedFile {
            path: self.path.text(file)?.clone(),
            len: *self.len.long(file)? as u64,
            is_live: status != 2,
            format,
        })
    }

    /// Points an entry at the target. `new_len` is the length of its delete file after the rewrite.
    pub fn relocate(&self, entry: &mut Record, named: &NamedFile, new_len: Option<u64>, paths: &Paths) -> Result<()> {
        let file = avro::record(self.file.value(entry))?;
        *self.path.text(file)? = paths.renamed(&named.path, named.format.is_some());
        if let Some(path) = self.referenced_path.map(|field| field.optional_text(file)).transpose()?.flatten() {
            *path = paths.renamed(path, false);
        }
        if named.format.is_none() {
            return Ok(());
        }
        *self.len.long(file)? = new_len.unwrap_or(named.len) as i64;
        self.drop_layout(file, |path| paths.renamed(path, false))
    }

    /// Drops the fields that [`ManifestSchema::relocate`] drops. When a table is copied back, the original's manifests
    /// still have them, and must count as equal.
    pub fn normalise(&self, entry: &mut Record) -> Result<()> {
        match self.read(entry)?.format {
            Some(_) => self.drop_layout(avro::record(self.file.value(entry))?, str::to_owned),
            None => Ok(()),
        }
    }

    /// Also maps the bounds of the path column if they are equal, which ties a delete file to one data file. Unequal
    /// bounds may be truncated, and are dropped.
    fn drop_layout(&self, file: &mut Record, rename: impl Fn(&str) -> String) -> Result<()> {
        // Both are optional, and would describe the old file.
        self.layout.iter().flatten().try_for_each(|field| field.clear(file))?;
        let mut found = [None, None];
        for (field, bound) in self.bounds.iter().zip(&mut found) {
            let Some(Value::Array(pairs)) = field.map(|field| field.value(file)) else { continue };
            *bound = pairs.iter_mut().find_map(path_bound).cloned();
        }
        let path = match found {
            [Some(lower), Some(upper)] if lower == upper => {
                Some(rename(str::from_utf8(&lower).context("a bound is no path")?))
            }
            _ => None,
        };
        for field in self.bounds.iter().flatten() {
            let Value::Array(pairs) = field.value(file) else { continue };
            pairs.retain_mut(|pair| match (path_bound(pair), &path) {
                (Some(bound), Some(path)) => {
                    *bound = path.clone().into_bytes();
                    true
                }
                (bound, _) => bound.is_none(),
            });
        }
        Ok(())
    }
}

fn path_bound(pair: &mut Value) -> Option<&mut Vec<u8>> {
    match avro::record(pair).ok()? {
        [(_, Value::Int(PATH_COLUMN)), (_, Value::Bytes(bound))] => Some(bound),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use apache_avro::{Codec, Schema, Writer};
    use serde_json::json;

    use super::super::paths::tests::paths;
    use super::*;

    const DATA: &str = "s3://b/wh/db/x/data/a.parquet";

    /// One entry of position deletes, with a NaN as its partition.
    fn manifest(lower: &str, upper: &str, codec: Codec) -> Vec<u8> {
        let field = |id: i32, name: &str, kind| json!({"name": name, "field-id": id, "type": kind});
        let record = |name: &str, fields| json!({"type": "record", "name": name, "fields": fields});
        let bounds = |name| json!(["null", {"type": "array", "items": record(name, json!([field(1, "key", json!("int")), field(2, "value", json!("bytes"))]))}]);
        let file = json!([
            field(134, "content", json!("int")),
            field(100, "file_path", json!("string")),
            field(101, "file_format", json!("string")),
            field(102, "partition", json!("double")),
            field(104, "size", json!("long")),
            field(125, "lower", bounds("l")),
            field(128, "upper", bounds("u")),
        ]);
        let schema = Schema::parse(record(
            "entry",
            json!([field(0, "status", json!("int")), field(2, "file", record("file", file))]),
        ))
        .unwrap();
        let of = |fields: Vec<(&str, Value)>| {
            Value::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
        };
        let bound = |path: &str| {
            Value::Union(
                1,
                Value::Array(vec![of(vec![("key", PATH_COLUMN.into()), ("value", path.as_bytes().into())])]).into(),
            )
        };
        let file = of(vec![
            ("content", 1.into()),
            ("file_path", "s3://b/wh/db/x/data/d.parquet".into()),
            ("file_format", "PARQUET".into()),
            ("partition", f64::NAN.into()),
            ("size", 9i64.into()),
            ("lower", bound(lower)),
            ("upper", bound(upper)),
        ]);
        let mut writer = Writer::with_codec(&schema, Vec::new(), codec).unwrap();
        writer.append_value(of(vec![("status", 1.into()), ("file", file)])).unwrap();
        writer.into_inner().unwrap()
    }

    fn relocate(content: &[u8], copy: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        // The fuzzer's bound on allocations. Whoever comes first sets it for the process.
        apache_avro::util::max_allocation_bytes(1 << 20);
        let parse = |bytes: &[u8]| AvroFile::parse(bytes.to_vec().into());
        let (file, copy, paths) = (parse(content)?, copy.map(parse).transpose()?, paths());
        let schema = ManifestSchema::of(&file)?;
        let change =
            |entry: &mut Record| schema.read(entry).and_then(|named| schema.relocate(entry, &named, Some(77), &paths));
        file.rewrite(copy.as_ref(), change, Some(&|entry| schema.normalise(entry)))
    }

    #[test]
    fn equal_bounds_are_rewritten_and_others_dropped() {
        for (upper, count) in [(DATA, 2), ("s3://b/wh/db/x/data/b", 0)] {
            let source = manifest(DATA, upper, Codec::Null);
            let copy = relocate(&source, None).unwrap().unwrap();
            let text = String::from_utf8_lossy(&copy);
            assert_eq!((text.matches("hdfs://dr/t/db/x/data/a.parquet").count(), text.contains("s3:")), (count, false));
            assert_eq!(relocate(&source, Some(&copy)).unwrap(), None);
            assert_eq!(relocate(&source, Some(&source)).unwrap(), Some(copy));
        }
    }

    #[test]
    fn fuzz_manifest() {
        apache_avro::util::max_allocation_bytes(1 << 20);
        let samples =
            [Codec::Null, Codec::Snappy, Codec::Deflate(Default::default())].map(|codec| manifest(DATA, DATA, codec));
        fuzzer::fuzz(&samples, |bytes| relocate(bytes, None).map(|copy| copy.map_or(0, |copy| copy.len())));
    }
}
