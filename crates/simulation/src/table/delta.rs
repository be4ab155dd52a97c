//! A small Delta writer and reader. Checkpoints are JSON.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Changes, Step, Table, Version, rows};

const CHECKPOINT: &str = "checkpoint.3a0d65cd-4056-49b8-937b-95f9e3ee90e5.json";
/// The UUID of zeros as the log encodes it, and its file's name. Only their directories tell deletion vectors apart.
const VECTOR: (&str, &str) = ("00000000000000000000", "deletion_vector_00000000-0000-0000-0000-000000000000.bin");

/// The `add` actions by their paths.
type Files = BTreeMap<String, Value>;

fn versions(table: Table, kind: &str) -> Vec<u64> {
    table
        .names_in("_delta_log")
        .iter()
        .filter_map(|name| name.strip_suffix(kind)?.strip_suffix('.')?.parse().ok())
        .collect()
}

fn log_file(table: Table, version: u64, kind: &str) -> String {
    format!("{}/_delta_log/{version:020}.{kind}", table.path)
}

/// Each version from the last checkpoint on. It is empty if the log has no start yet.
fn replay(table: Table) -> Result<Vec<(u64, Files)>, String> {
    let (commits, checkpoint) = (versions(table, "json"), versions(table, CHECKPOINT).pop());
    let Some(start) = checkpoint.or(commits.contains(&0).then_some(0)) else { return Ok(Vec::new()) };
    let (mut files, mut states) = (Files::new(), Vec::new());
    for version in start..=commits.last().map_or(start, |last| start.max(*last)) {
        let content =
            table.content(&log_file(table, version, if checkpoint == Some(version) { CHECKPOINT } else { "json" }))?;
        for action in serde_json::Deserializer::from_slice(&content).into_iter::<Value>() {
            let action = action.map_err(|error| error.to_string())?;
            if let Some(path) = action["remove"]["path"].as_str() {
                files.remove(path);
            }
            if let Some(path) = action["add"]["path"].as_str() {
                files.insert(path.into(), action["add"].clone());
            }
        }
        states.push((version, files.clone()));
    }
    Ok(states)
}

fn paths_of(table: Table, files: &Files) -> Vec<String> {
    let vector = |add: &Value| {
        Some(format!("{}/{}", add["deletionVector"]["pathOrInlineDv"].as_str()?.strip_suffix(VECTOR.0)?, VECTOR.1))
    };
    files
        .keys()
        .cloned()
        .chain(files.values().filter_map(vector))
        .map(|path| format!("{}/{path}", table.path))
        .collect()
}

pub fn read(table: Table) -> Result<Option<Version>, String> {
    let Some((number, files)) = replay(table)?.pop() else { return Ok(None) };
    let rows = paths_of(table, &files).iter().map(|path| table.content(path)).collect::<Result<_, _>>()?;
    Ok(Some(Version { number, rows }))
}

pub fn write(table: Table, step: Step) -> Changes {
    let states = replay(table).expect("the source is sound");
    let (last, files) = states.last().map_or((None, Files::new()), |(version, files)| (Some(*version), files.clone()));
    let head =
        [json!({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7}}), json!({"metaData": {"id": "one"}})];
    let lines =
        |actions: Vec<Value>| Some(actions.iter().map(|action| format!("{action}\n")).collect::<String>().into());
    let commit = |file: String, id, actions: Vec<Value>| {
        let actions = head.iter().filter(|_| last.is_none()).cloned().chain(actions).collect();
        let version = last.map_or(0, |last| last + 1);
        vec![(format!("{}/{file}", table.path), Some(rows(id))), (log_file(table, version, "json"), lines(actions))]
    };
    let add = |id| json!({"add": {"path": format!("data/{id}.parquet"), "size": rows(id).len()}});
    let remove = |add: &Value| json!({"remove": add});
    let checkpoint = versions(table, CHECKPOINT).pop();
    match (step, files.values().next(), last) {
        (Step::Append(id), ..) => commit(format!("data/{id}.parquet"), id, vec![add(id)]),
        (Step::Compact(id), ..) => {
            commit(format!("data/{id}.parquet"), id, files.values().map(remove).chain([add(id)]).collect())
        }
        (Step::DeleteRows(id), Some(old), _) => {
            let mut new = old.clone();
            new["deletionVector"] = json!({"storageType": "u", "pathOrInlineDv": format!("data/{id}{}", VECTOR.0)});
            commit(format!("data/{id}/{}", VECTOR.1), id, vec![remove(old), json!({"add": new})])
        }
        (Step::Checkpoint, _, Some(last)) if checkpoint != Some(last) => vec![
            (
                log_file(table, last, CHECKPOINT),
                lines(head.iter().cloned().chain(files.values().map(|add| json!({"add": add}))).collect()),
            ),
            (format!("{}/_delta_log/_last_checkpoint", table.path), lines(vec![json!({"version": last})])),
        ],
        (Step::Expire, ..) => {
            let kept = Vec::from_iter(states.iter().flat_map(|(_, files)| paths_of(table, files)));
            let all = table.names_in("data").into_iter().map(|name| format!("{}/data/{name}", table.path));
            all.filter(|path| !kept.contains(path)).map(|path| (path, None)).collect()
        }
        (Step::CleanLog, ..) => {
            let old = |kind| {
                versions(table, kind)
                    .into_iter()
                    .filter(move |it| Some(*it) < checkpoint)
                    .map(move |it| log_file(table, it, kind))
            };
            old("json").chain(old(CHECKPOINT)).map(|path| (path, None)).collect()
        }
        _ => Vec::new(),
    }
}
