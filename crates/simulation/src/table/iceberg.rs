//! A small Iceberg writer and reader. The reader follows every path of every snapshot, and believes every length.

use apache_avro::{Reader, Schema, Writer};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Changes, Step, Table, Version, rows};

const UUID: &str = "3a0d65cd-4056-49b8-937b-95f9e3ee90e5";
const ADDED: i32 = 1;
const DELETED: i32 = 2;

#[derive(Clone, Serialize, Deserialize)]
struct Manifest {
    path: String,
    len: i64,
    content: i32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    status: i32,
    file: DataFile,
}

#[derive(Clone, Serialize, Deserialize)]
struct DataFile {
    content: i32,
    path: String,
    format: String,
    len: i64,
    referenced: Option<String>,
}

fn record(name: &str, fields: &[(i32, &str, Value)]) -> Value {
    let fields =
        Vec::from_iter(fields.iter().map(|(id, name, kind)| json!({"name": name, "field-id": id, "type": kind})));
    json!({"type": "record", "name": name, "fields": fields})
}

fn entry_schema() -> Value {
    let file = [
        (134, "content", json!("int")),
        (100, "path", json!("string")),
        (101, "format", json!("string")),
        (104, "len", json!("long")),
        (143, "referenced", json!(["null", "string"])),
    ];
    record("Entry", &[(0, "status", json!("int")), (2, "file", record("DataFile", &file))])
}

fn manifest_schema() -> Value {
    record("Manifest", &[(500, "path", json!("string")), (501, "len", json!("long")), (517, "content", json!("int"))])
}

fn encode(schema: Value, records: &[impl Serialize]) -> Bytes {
    let schema = Schema::parse(schema).expect("it is a schema");
    let mut writer =
        Writer::builder().schema(&schema).writer(Vec::new()).marker([7; 16]).build().expect("it is a schema");
    writer.extend_ser(records).expect("they fit their schema");
    writer.into_inner().expect("memory takes any bytes").into()
}

fn decode<T: DeserializeOwned>(content: &[u8]) -> Result<Vec<T>, String> {
    let records =
        Reader::new(content).and_then(|reader| reader.map(|value| apache_avro::from_value(&value?)).collect());
    records.map_err(|error| error.to_string())
}

fn puffin(id: u32, data_file: &str) -> Bytes {
    let footer = json!({"blobs": [{"properties": {"referenced-data-file": data_file}}]}).to_string();
    [b"PFA1", &rows(id)[..], b"PFA1", footer.as_bytes(), &(footer.len() as u32).to_le_bytes(), b"\0\0\0\0PFA1"]
        .concat()
        .into()
}

impl Table<'_> {
    fn uri(&self, relative: &str) -> String {
        format!("{}{}/{relative}", self.store, self.path)
    }

    fn path_of(&self, uri: &str) -> Result<String, String> {
        let path = uri.strip_prefix(self.store).ok_or(format!("it names {uri}, on another store"))?;
        Ok(path.strip_prefix("//").unwrap_or(path).into())
    }

    /// Reads a file that the metadata names, and checks its length if that is given.
    fn read_uri(&self, uri: &str, len: Option<i64>) -> Result<Bytes, String> {
        let content = self.content(&self.path_of(uri)?)?;
        len.is_none_or(|len| len as usize == content.len())
            .then_some(content)
            .ok_or(format!("{uri} has another length"))
    }

    fn metadata_file(&self, number: u64) -> String {
        match self.path.ends_with("hadoop") {
            true => format!("{}/metadata/v{number}.metadata.json", self.path),
            false => format!("{}/metadata/{number:05}-{UUID}.metadata.json", self.path),
        }
    }

    fn numbers(&self) -> Vec<u64> {
        let number = |name: &String| {
            name.strip_suffix(".metadata.json")?.trim_start_matches('v').split('-').next()?.parse().ok()
        };
        self.names_in("metadata").iter().filter_map(number).collect()
    }

    /// The current metadata and its number: the last in a row from the version hint, or without one the highest.
    fn current(&self) -> Result<Option<(u64, Value)>, String> {
        let (numbers, hint) = (self.numbers(), self.content(&format!("{}/metadata/version-hint.text", self.path)).ok());
        let number = match hint.map(|hint| String::from_utf8_lossy(&hint).parse::<u64>()) {
            Some(Ok(hint)) => (hint..).find(|number| !numbers.contains(&(number + 1))),
            Some(Err(_)) => return Err("its hint is damaged".into()),
            None => numbers.iter().max().copied(),
        };
        let Some(number) = number else { return Ok(None) };
        let metadata = serde_json::from_slice(&self.content(&self.metadata_file(number))?);
        Ok(Some((number, metadata.map_err(|error| error.to_string())?)))
    }

    fn manifests(&self, snapshot: &Value) -> Result<Vec<(Manifest, Vec<Entry>)>, String> {
        let list = decode::<Manifest>(&self.read_uri(snapshot["manifest-list"].as_str().unwrap_or_default(), None)?)?;
        list.into_iter().map(|it| Ok((it.clone(), decode(&self.read_uri(&it.path, Some(it.len))?)?))).collect()
    }
}

fn live(manifests: &[(Manifest, Vec<Entry>)]) -> Vec<DataFile> {
    manifests
        .iter()
        .flat_map(|(_, entries)| entries)
        .filter(|it| it.status != DELETED)
        .map(|it| it.file.clone())
        .collect()
}

pub fn read(table: Table) -> Result<Option<Version>, String> {
    let Some((number, metadata)) = table.current()? else { return Ok(None) };
    let mut rows = Vec::new();
    for snapshot in metadata["snapshots"].as_array().into_iter().flatten() {
        let files = live(&table.manifests(snapshot)?);
        for DataFile { path, len, referenced, .. } in &files {
            let content = table.read_uri(path, Some(*len))?;
            let Some(data_file) = referenced else {
                rows.push(content);
                continue;
            };
            let names_it = String::from_utf8_lossy(&content).contains(&format!("\"{data_file}\""));
            if !names_it || !files.iter().any(|file| file.path == *data_file) {
                return Err(format!("the deletes in {path} do not apply"));
            }
            rows.push(content.slice(..content.iter().position(|byte| *byte == b'{').unwrap_or(0)));
        }
    }
    Ok(Some(Version { number, rows }))
}

pub fn write(table: Table, step: Step) -> Changes {
    let (number, metadata) = table.current().expect("the source is sound").unwrap_or_default();
    let mut snapshots = metadata["snapshots"].as_array().cloned().unwrap_or_default();
    let old = snapshots.last().map_or(Ok(Vec::new()), |last| table.manifests(last)).expect("the source is sound");
    let (files, mut changes) = (live(&old), Changes::new());
    let mut put = |relative: String, content: Bytes| {
        changes.push((format!("{}/{relative}", table.path), Some(content.clone())));
        (table.uri(&relative), content.len() as i64)
    };
    let added = |(path, len), format: &str, referenced: Option<String>| Entry {
        status: ADDED,
        file: DataFile { content: referenced.is_some().into(), path, format: format.into(), len, referenced },
    };
    let (id, entries) = match (step, files.first()) {
        (Step::Append(id), _) => (id, vec![added(put(format!("data/{id}.parquet"), rows(id)), "PARQUET", None)]),
        (Step::Compact(id), _) => {
            let deleted = files.iter().map(|file| Entry { status: DELETED, file: file.clone() });
            (id, deleted.chain([added(put(format!("data/{id}.parquet"), rows(id)), "PARQUET", None)]).collect())
        }
        (Step::DeleteRows(id), Some(DataFile { path, .. })) => {
            (id, vec![added(put(format!("data/{id}.puffin"), puffin(id, path)), "PUFFIN", Some(path.clone()))])
        }
        (Step::Expire, _) => (0, Vec::new()),
        (Step::CleanLog, _) => {
            return table
                .numbers()
                .into_iter()
                .filter(|it| *it < number)
                .map(|it| (table.metadata_file(it), None))
                .collect();
        }
        _ => return Vec::new(),
    };
    if step == Step::Expire {
        snapshots.drain(..snapshots.len().saturating_sub(1));
    } else {
        let mut list = Vec::from_iter(
            old.iter().map(|(manifest, _)| manifest.clone()).filter(|_| !matches!(step, Step::Compact(_))),
        );
        for content in [0, 1] {
            let entries = Vec::from_iter(entries.iter().filter(|entry| entry.file.content == content));
            if !entries.is_empty() {
                let (path, len) = put(format!("metadata/{id}-m{content}.avro"), encode(entry_schema(), &entries));
                list.push(Manifest { path, len, content });
            }
        }
        let (list_uri, _) = put(format!("metadata/snap-{id}.avro"), encode(manifest_schema(), &list));
        snapshots.push(json!({"manifest-list": list_uri}));
    }
    let log = Vec::from_iter(
        (number > 0).then(|| json!({"metadata-file": table.metadata_file(number), "timestamp-ms": number})),
    );
    let next = json!({
        "format-version": 3,
        "table-uuid": UUID,
        "location": table.uri(""),
        "last-updated-ms": number + 1,
        "snapshots": snapshots,
        "metadata-log": log,
    });
    changes.push((table.metadata_file(number + 1), Some(next.to_string().into())));
    if table.path.ends_with("hadoop") {
        changes.push((format!("{}/metadata/version-hint.text", table.path), Some((number + 1).to_string().into())));
    }
    if step == Step::Expire {
        let lists = snapshots.iter().filter_map(|snapshot| snapshot["manifest-list"].as_str().map(str::to_owned));
        let kept = Vec::from_iter(
            lists.chain(old.into_iter().map(|(it, _)| it.path)).chain(files.into_iter().map(|it| it.path)),
        );
        let is_expired = |key: &&String| {
            [".avro", ".parquet", ".puffin"].iter().any(|end| key.ends_with(end))
                && !kept.iter().any(|uri| uri.ends_with(*key))
        };
        changes.extend(
            table.tree.files_at(table.path).map(|(key, _)| key).filter(is_expired).map(|key| (key.clone(), None)),
        );
    }
    changes
}
