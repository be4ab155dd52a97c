//! Proves that all of a target's commits are the source's.
//!
//! Each commit builds on the one before, so it is enough to compare the last. Once the source has cleaned that out of
//! its log, the proof is a record on the target, which is written before the commits that it names.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, Result};
use engine::job::subtree::{Content, OwnFile, Subtree};
use engine::model::Mode;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::replay::Replay;
use super::{LOG, Side, own_file};
use crate::{files, refuse};

/// Readers pass over a name that starts with no version.
pub const RECORD: &str = "_rdistcp_copy.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    table: String,
    /// The MD5 of each commit that may be the target's last.
    commits: BTreeMap<u64, String>,
}

pub fn digest(file: &mut File) -> io::Result<String> {
    let (mut md5, mut buffer) = (Md5::new(), vec![0; 64 << 10]);
    while let count @ 1.. = file.read(&mut buffer)? {
        md5.update(&buffer[..count]);
    }
    Ok(hex::encode(md5.finalize()))
}

/// `None` for a damaged record, which proves nothing and is written anew.
fn parse(content: &[u8]) -> Result<Option<Record>> {
    let document: serde_json::Value = serde_json::from_slice(content).unwrap_or_default();
    match document["version"].as_u64() {
        Some(version) if version > VERSION.into() => {
            refuse(format!("the target's {RECORD} is of a later release, version {version}"))
        }
        _ => Ok(serde_json::from_value(document).ok()),
    }
}

/// Refuses a target that is not a copy of this table. Returns the new record, if one must precede the commits.
pub async fn check_target(subtree: &Subtree, source: &Side, target: &Side, replay: &Replay) -> Result<Option<OwnFile>> {
    let (table, id) = (target.directory.uri.parent(), replay.table_id.clone().unwrap_or_default());
    let record = match target.listing.get(RECORD) {
        Some(status) => parse(&files::read(&target.directory.join(RECORD), Some(status)).await?.1)?,
        None => None,
    };
    if let Some(Record { table: other, .. }) =
        record.as_ref().filter(|record| record.table != id && !target.log.is_empty())
    {
        return refuse(format!("{table} is another table, with the id {other}"));
    }
    let mut commits = replay.digests.clone();
    if let Some((&version, name)) = target.log.commits.last_key_value() {
        let theirs = target.digest(name, subtree).await?;
        let is_recorded = record.as_ref().is_some_and(|record| record.commits.get(&version) == Some(&theirs));
        let is_cleaned = source.log.commits.keys().next_back().is_some_and(|last| version < *last);
        let ours = match commits.get(&version) {
            Some(digest) => Some(digest.clone()),
            None if source.listing.contains_key(name) => Some(source.digest(name, subtree).await?),
            None => None,
        };
        match ours {
            Some(ours) if ours == theirs => {}
            Some(_) if is_recorded => {
                return refuse(format!("its commit {name} is not the one that was copied to {table}"));
            }
            None if is_cleaned && is_recorded => {}
            None if is_recorded => return refuse(format!("{table} is at a later version already, {name}")),
            None if is_cleaned && record.is_none() => {
                return refuse(format!(
                    "{table} is at {name}, which the source no longer has, so nothing shows that it is a copy; if it is one, remove its {LOG}"
                ));
            }
            _ if record.is_some() => return refuse(format!("{table} has a commit of its own, {name}")),
            _ => return refuse(format!("{table} is another table, or has a commit of its own: {name}")),
        }
        commits.insert(version, theirs);
    } else if !target.log.is_empty() && record.is_none() {
        return refuse(format!("{table} is another table, of which only checkpoints are left"));
    }

    let is_current = record
        .is_some_and(|old| old.table == id && commits.iter().all(|(version, it)| old.commits.get(version) == Some(it)));
    if is_current || subtree.spec().copy.mode == Mode::Check {
        subtree.keep(&format!("{}/{LOG}/{RECORD}", subtree.key));
        return Ok(None);
    }
    let content = serde_json::to_vec(&Record { version: VERSION, table: id, commits })?;
    let last = source.log.commits.values().next_back().context("it has no commit")?;
    Ok(Some(own_file(
        subtree,
        target,
        RECORD,
        (source, last),
        Content::Local(files::write_scratch(&content, subtree.scratch())?),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("../../../../integration-tests/fixtures/delta-copy-1/_rdistcp_copy.json");

    #[test]
    fn version_1_opens_and_a_later_one_is_refused() {
        let record = parse(VERSION_1.as_bytes()).unwrap().unwrap();
        assert_eq!((record.table.len(), record.commits[&0].len()), (36, 32));
        assert!(parse(VERSION_1.replace("\"version\":1", "\"version\":2").as_bytes()).is_err());
        assert!(parse(&VERSION_1.as_bytes()[..30]).unwrap().is_none());
    }
}
