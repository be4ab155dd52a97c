//! Two stores that make up their trees without holding them. The target's has a few files more.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use async_trait::async_trait;
use engine::model::names::LOCK_PREFIX;
use store::{
    Attribute, Error, ErrorKind, FileSystem, Kind, ListOptions, Multipart, NewFile, Page, Properties, Reader, Result,
    Status, Store, Stores, Uri, Writer,
};

use crate::run::Handouts;

pub const SOURCE: &str = "hdfs://source-namenode:8020/warehouse/tables/events";
pub const TARGET: &str = "hdfs://target-namenode:8020/warehouse/mirror/events";
const PAGE_ENTRIES: u64 = 1000;
/// One file in this many is on the target alone.
pub const EXTRA_SHARE: u64 = 1000;

/// Entries are numbered level by level, from the root's 0, and carry their numbers in their names.
pub struct Tree {
    /// The children of each directory, by level. The last level holds the files.
    fan_outs: Vec<u64>,
    levels: Vec<Range<u64>>,
}

impl Tree {
    pub fn new(fan_outs: Vec<u64>) -> Self {
        let mut levels = Vec::from_iter(Some(0..1));
        for fan_out in &fan_outs {
            let Range { start, end } = levels[levels.len() - 1];
            levels.push(end..end + (end - start) * fan_out);
        }
        Tree { fan_outs, levels }
    }

    pub fn files(&self) -> Range<u64> {
        self.levels[self.fan_outs.len()].clone()
    }

    pub fn is_extra(&self, number: u64) -> bool {
        self.files().contains(&number) && number.is_multiple_of(EXTRA_SHARE)
    }

    pub fn is_empty_in_source(&self, number: u64) -> bool {
        number < self.files().start && self.children(number).all(|child| self.is_extra(child))
    }

    fn children(&self, directory: u64) -> Range<u64> {
        let level = self.levels.partition_point(|level| level.end <= directory);
        let first = self.levels[level + 1].start + (directory - self.levels[level].start) * self.fan_outs[level];
        first..first + self.fan_outs[level]
    }

    fn name(&self, number: u64) -> String {
        match self.files().contains(&number) {
            true => format!("part-{number:010}-c000.snappy.parquet"),
            false => format!("day-{number:010}"),
        }
    }

    fn status(&self, number: u64) -> Status {
        Status {
            is_directory: number < self.files().start,
            replication: 3,
            block_size: 128 << 20,
            modified: 1_700_000_000_000,
            mode: 0o755,
            owner: "etl".into(),
            group: "supergroup".into(),
            id: number + 1,
            ..Status::default()
        }
    }
}

pub fn number_of(path: &str) -> u64 {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.split('-').nth(1).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

/// How often something has happened to each entry, up to twice, in two bits.
pub struct Tally(Vec<AtomicU8>);

impl Tally {
    pub fn new(tree: &Tree) -> Self {
        Tally((0..tree.files().end.div_ceil(4)).map(|_| AtomicU8::new(0)).collect())
    }

    pub fn add(&self, number: u64) {
        let (cell, once) = (&self.0[number as usize / 4], 1 << (number % 4 * 2));
        if cell.fetch_or(once, Relaxed) & once != 0 {
            cell.fetch_or(once << 1, Relaxed);
        }
    }

    pub fn of(&self, number: u64) -> u32 {
        (self.0[number as usize / 4].load(Relaxed) >> (number % 4 * 2) & 3).count_ones()
    }
}

pub struct World {
    pub tree: Tree,
    pub has_implied_directories: bool,
    pub handouts: Handouts,
    pub deleted: Tally,
    pub made: Tally,
}

pub struct Sides(pub Arc<World>);

impl Stores for Sides {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(Side { world: self.0.clone(), is_source: uri.authority.starts_with("source") }))
    }
}

struct Side {
    world: Arc<World>,
    is_source: bool,
}

fn refuse<T>(path: &str) -> Result<T> {
    Err(Error::new(ErrorKind::PermissionDenied, format!("{path} is not worth writing")))
}

#[async_trait]
impl Store for Side {
    fn properties(&self) -> Properties {
        let implied_directories = self.world.has_implied_directories && !self.is_source;
        Properties { implied_directories, block_size: 128 << 20, ..Properties::default() }
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        Ok(Some(self.world.tree.status(number_of(path))))
    }

    /// Only the master's own worker, which is a real one, looks at sources in this way.
    async fn stat_many(&self, _directory: &str, names: &[&str], _hints: bool) -> Result<Vec<Option<Status>>> {
        let (World { tree, handouts, .. }, numbers) = (&*self.world, names.iter().map(|name| number_of(name)));
        handouts.add(tree, numbers.clone().filter(|_| self.is_source));
        Ok(numbers.map(|number| Some(tree.status(number))).collect())
    }

    async fn list(&self, directory: &str, options: ListOptions<'_>) -> Result<Page> {
        if !options.prefix.is_empty() {
            return Ok(Page::default());
        }
        let tree = &self.world.tree;
        let children = tree.children(number_of(directory));
        let start = options.cursor.map_or(children.start, |after| number_of(after) + 1);
        let end = children.end.min(start + PAGE_ENTRIES);
        let present = (start..end).filter(|&child| !(self.is_source && tree.is_extra(child)));
        let entries = present.map(|child| (tree.name(child), tree.status(child))).collect();
        Ok(Page { entries, cursor: (end < children.end).then(|| tree.name(end - 1)), ..Page::default() })
    }

    async fn make_directory(&self, path: &str, _mode: Option<u16>) -> Result<()> {
        if path.contains(LOCK_PREFIX) {
            return refuse(path);
        }
        self.world.made.add(number_of(path));
        Ok(())
    }

    async fn delete(&self, path: &str, _kind: Kind) -> Result<()> {
        assert!(!self.is_source, "the source {path} was deleted");
        self.world.deleted.add(number_of(path));
        Ok(())
    }

    async fn open(&self, path: &str, _status: &Status, _range: Range<u64>) -> Result<Box<dyn Reader>> {
        refuse(path)
    }

    async fn create(&self, path: &str, _file: &NewFile) -> Result<Box<dyn Writer>> {
        refuse(path)
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        (!self.properties().implied_directories).then_some(self)
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        None
    }
}

#[async_trait]
impl FileSystem for Side {
    async fn rename(&self, from: &str, _to: &str, _overwrite: bool) -> Result<()> {
        refuse(from)
    }

    async fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        refuse(path)
    }

    async fn concat(&self, path: &str, _parts: &[String]) -> Result<()> {
        refuse(path)
    }

    async fn is_open(&self, _path: &str) -> Result<bool> {
        Ok(false)
    }

    async fn force_close(&self, path: &str) -> Result<()> {
        refuse(path)
    }

    async fn sync(&self, path: &str) -> Result<()> {
        refuse(path)
    }

    async fn set_attribute(&self, path: &str, _attribute: Attribute<'_>) -> Result<()> {
        refuse(path)
    }
}
