//! Tables in a live case: a writer that commits to the source, and a reader of the target after every change.
//!
//! Neither shares code with the product.

mod delta;
mod iceberg;

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::case::{Case, Flag};
use crate::memory::{Difference, Tree, is_within};
use crate::model::Checked;
use crate::paths::{SOURCE, TARGET, in_source, in_target, is_hidden};

/// One for each naming of Iceberg, and one for Delta.
pub const TABLES: [&str; 3] = ["/s/table.hadoop", "/s/table.catalog", "/s/table.delta"];

pub fn is_in_table(path: &str) -> bool {
    path.contains("/table.")
}

/// What a table's writer does. The number names the files that it makes. A table begins with its first `Append`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Append(u32),
    /// Puts one file in place of all.
    Compact(u32),
    /// Gives a file a deletion vector.
    DeleteRows(u32),
    /// A data file that is never committed.
    Abort(u32),
    Checkpoint,
    /// Iceberg's expiry of all old snapshots, or Delta's VACUUM of what no version since the last checkpoint has.
    Expire,
    /// Removes the old metadata files, or the commits before the last checkpoint.
    CleanLog,
}

/// Files in the order in which they are written, or with `None` removed.
pub type Changes = Vec<(String, Option<Bytes>)>;

/// What a reader gets: the contents of the live files, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    number: u64,
    rows: Vec<Bytes>,
}

/// A table's directory in the source or in the target.
#[derive(Clone, Copy)]
struct Table<'a> {
    tree: &'a Tree,
    path: &'a str,
    /// The scheme and authority.
    store: &'a str,
}

impl Table<'_> {
    fn names_in(&self, directory: &str) -> Vec<String> {
        let directory = format!("{}/{directory}", self.path);
        let files = self.tree.files_at(&directory).filter(|(key, _)| !is_hidden(key));
        files.map(|(key, _)| key[directory.len() + 1..].to_owned()).collect()
    }

    fn content(&self, path: &str) -> Result<Bytes, String> {
        let file = self.tree.file(path).filter(|_| is_within(path, self.path));
        file.map(|file| file.content.clone()).ok_or(format!("it names {path}, which is missing"))
    }

    /// `None` if there is no table yet.
    fn read(self) -> Result<Option<Version>, String> {
        let version = if self.path.ends_with("delta") { delta::read(self) } else { iceberg::read(self) };
        version.map_err(|cause| format!("the table {} cannot be read: {cause}", self.path))
    }
}

fn rows(id: u32) -> Bytes {
    format!("rows {id} ").repeat(id as usize * 37 % 300 + 1).into()
}

pub fn changes_of(step: Step, tree: &Tree, path: &str, store: &str) -> Changes {
    let table = Table { tree, path, store };
    match step {
        _ if !tree.is_directory(path) && !matches!(step, Step::Append(_)) => Vec::new(),
        Step::Abort(id) => vec![(format!("{path}/data/{id}.parquet"), Some(rows(id)))],
        _ if path.ends_with("delta") => delta::write(table, step),
        _ => iceberg::write(table, step),
    }
}

pub struct TableModel {
    /// The scheme and authority of the source, and of the target.
    stores: [&'static str; 2],
    deletes: bool,
    /// By table, each version of the source with the time at which it came.
    versions: BTreeMap<&'static str, Vec<(i64, Version)>>,
    /// By table, the last version that a reader of the target has seen.
    seen: BTreeMap<&'static str, u64>,
    sources: Tree,
}

impl TableModel {
    pub fn new(case: &Case, sources: &Tree) -> Self {
        let stores = [case.source_store, case.target_store].map(|index| case.stores[index].0);
        let (versions, seen, tree) = Default::default();
        let mut model = TableModel { stores, deletes: case.command.has(Flag::Delete), versions, seen, sources: tree };
        TABLES.iter().for_each(|path| model.note_step(path, sources, 0));
        model
    }

    pub fn note_step(&mut self, path: &str, sources: &Tree, now: i64) {
        let path = TABLES.into_iter().find(|it| *it == path).expect("it is a table");
        let version = Table { tree: sources, path, store: self.stores[0] }.read().expect("the writer is sound");
        self.versions.entry(path).or_default().extend(version.map(|version| (now, version)));
        self.sources = sources.clone();
    }

    /// The target has the version that it had or a later one, with the rows that this version had in the source.
    pub fn check_change(&mut self, differences: &[Difference], target: &Tree) -> Checked {
        for table in TABLES {
            let path = in_target(table);
            if !differences.iter().any(|it| is_within(&it.key, &path) && !is_hidden(&it.key)) {
                continue;
            }
            match (Table { tree: target, path: &path, store: self.stores[1] }.read()?, self.seen.get(table)) {
                (None, None) => {}
                (None, Some(_)) => return Err(format!("the table {path} is gone")),
                (Some(Version { number, .. }), Some(seen)) if number < *seen => {
                    return Err(format!("the table {path} goes back to the version {number}"));
                }
                // Of the versions before the case, only the last is known.
                (Some(version), _)
                    if version.number >= self.versions[table][0].1.number
                        && !self.versions[table].iter().any(|(_, known)| *known == version) =>
                {
                    return Err(format!("the table {path} has other rows in its version {}", version.number));
                }
                (Some(version), _) => drop(self.seen.insert(table, version.number)),
            }
        }
        Ok(())
    }

    pub fn check_whole_until(&self, time: i64) -> Checked {
        let due =
            |versions: &Vec<(i64, Version)>| versions.iter().rfind(|(since, _)| *since < time).map(|(_, it)| it.number);
        match self.versions.iter().find(|(table, versions)| due(versions) > self.seen.get(*table).copied()) {
            Some((table, _)) => Err(format!("the copy of the table {table} is behind")),
            None => Ok(()),
        }
    }

    pub fn check_equal(&self, target: &Tree, may_have_extras: bool) -> Checked {
        self.check_whole_until(i64::MAX)?;
        let mut data =
            self.sources.files_at(SOURCE).map(|(key, _)| key).filter(|key| is_in_table(key) && key.contains("/data/"));
        if let Some(key) = data.find(|key| target.file(&in_target(key)).is_none()) {
            return Err(format!("{key} has no copy"));
        }
        let is_own = |key: &str| is_hidden(key) || key.ends_with("/_rdistcp_copy.json");
        let is_extra = |key: &&String| is_in_table(key) && !is_own(key) && !self.sources.exists(&in_source(key));
        let extra = target.files_at(TARGET).map(|(key, _)| key).find(is_extra);
        extra
            .filter(|_| self.deletes && !may_have_extras)
            .map_or(Ok(()), |key| Err(format!("{key} is extra in its table")))
    }
}
