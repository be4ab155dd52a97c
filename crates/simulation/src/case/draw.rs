//! From a seed to a case: the stores, the trees and the runs.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::draw_command::{draw_command, draw_second_command, draw_sources};
use super::{
    Case, Command, Dialect, Dice, Edit, Entry, Flag, LEASE, Obstacle, Run, START_TIME, Sources, Start, Tuning,
};
use crate::content::Piece;
use crate::memory::{Shape, StoreKind, is_within, split};
use crate::paths::{ANCHOR, SECOND_SOURCE, SOURCE, TARGET, TARGET_PARENT};

const DIRECTORY_NAMES: [&str; 3] = ["a", "b", "z"];
const FILE_NAMES: [&str; 7] = ["f1.log", "f2.log", "g1.log", "g2.log", "n.tmp", "é", "f3.log.gz"];

pub(super) trait Chance {
    fn percent(&mut self, chance: u32) -> bool;
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T;
}

impl Chance for Rng {
    fn percent(&mut self, chance: u32) -> bool {
        self.u32(..100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.usize(..choices.len())].clone()
    }
}

/// Draws files and edits.
#[derive(Clone, Debug)]
pub(super) struct Author {
    pub rng: Rng,
    next_id: u32,
    block_size: usize,
    /// A group may not mix codecs, so some jobs get no compressed input.
    file_names: &'static [&'static str],
    /// An input that grows would have its first piece in two outputs.
    may_append: bool,
    /// An edit neither adds nor removes one of these, since that would make it another job.
    roots: Sources,
}

impl Author {
    pub fn new(rng: Rng, block_size: usize, file_names: &'static [&'static str], roots: Sources) -> Self {
        Author { rng, next_id: 0, block_size, file_names, may_append: true, roots }
    }

    pub fn fork(&mut self) -> Author {
        self.next_id += 100;
        let fork = Author { rng: self.rng.fork(), ..self.clone() };
        self.next_id += 100;
        fork
    }

    pub fn piece_of(&mut self, len: usize) -> Piece {
        self.next_id += 1;
        Piece { id: self.next_id, len: if len == 0 { 0 } else { len.max(Piece::MIN_LEN) } }
    }

    pub fn piece(&mut self) -> Piece {
        let len = match self.rng.u32(..10) {
            0 => 0,
            1..6 => self.rng.usize(1..400),
            6 => self.block_size * self.rng.usize(1..4),
            _ => self.rng.usize(self.block_size..5 * self.block_size),
        };
        self.piece_of(len)
    }

    pub fn entry(&mut self, path: String, content: Option<Vec<Piece>>) -> Entry {
        let (year, is_unusual) = (self.rng.pick(&[2019, 2020, 2023, 2024]), self.rng.percent(25));
        Entry { path, content, year, is_unusual, obstacle: None }
    }

    pub fn directory_below(&mut self, root: &str) -> String {
        let depth = self.rng.pick(&[0, 0, 1, 1, 1, 2]);
        (0..depth).fold(root.to_owned(), |path, _| format!("{path}/{}", self.rng.pick(&DIRECTORY_NAMES)))
    }

    pub fn file_below(&mut self, root: &str) -> String {
        format!("{}/{}", self.directory_below(root), self.rng.pick(self.file_names))
    }

    pub fn tree(&mut self, root: &str, count: usize) -> Vec<Entry> {
        let draw = |_| match self.rng.percent(12) {
            true => (self.directory_below(root), None),
            false => (self.file_below(root), Some(vec![self.piece()])),
        };
        let drawn: Vec<_> = (0..count).map(draw).collect();
        drawn.into_iter().map(|(path, content)| self.entry(path, content)).collect()
    }

    /// What an earlier copy of a source might have left.
    pub fn old_copy(&mut self, source: &mut Entry, path: String) -> Entry {
        let content = match (source.content.clone(), self.rng.u32(..20)) {
            (None, 0) => Some(vec![self.piece()]),
            (None, _) | (_, 0) => None,
            (Some(same), 1..8) => Some(same),
            (Some(pieces), 8..12) => Some(vec![self.piece_of(pieces[0].len)]),
            (Some(start), 12..15) if self.may_append => {
                source.content = Some([start.clone(), vec![self.piece()]].concat());
                Some(start)
            }
            _ => Some(vec![self.piece()]),
        };
        self.entry(path, content)
    }

    fn is_root(&self, path: &str) -> bool {
        match &self.roots {
            Sources::Paths(roots) | Sources::Listed(roots) => roots.iter().any(|root| is_within(root, path)),
            Sources::AllIn(directory) => path == directory || split(path).0 == directory,
        }
    }

    /// `entries` has the paths in the source, each with its length unless it is a directory.
    pub fn edit(&mut self, entries: &[(String, Option<usize>)], favourite: Option<&str>) -> Option<Edit> {
        let favourite = entries.iter().find(|(path, _)| Some(split(path).1) == favourite && self.rng.percent(60));
        let (path, len) = favourite.or_else(|| self.rng.choice(entries)).filter(|(path, _)| path != ANCHOR)?.clone();
        let (directory, _) = self.rng.choice(entries.iter().filter(|entry| entry.1.is_none()).collect::<Vec<_>>())?;
        let edit = match (len, self.rng.u32(..10)) {
            (Some(len), 0..2) => return Some(Edit::Write(path, self.piece_of(len))),
            (Some(_), 2) => return Some(Edit::Write(path, self.piece())),
            (Some(_), 3) if self.may_append => return Some(Edit::Append(path, self.piece())),
            (_, 4 | 5) => Edit::Write(format!("{directory}/{}", self.rng.pick(self.file_names)), self.piece()),
            (_, 6 | 7) => Edit::Remove(path),
            (Some(_), _) => Edit::Move(path.clone(), format!("{directory}/{}", split(&path).1)),
            (None, _) => Edit::Move(path, format!("{directory}/{}", self.rng.pick(&DIRECTORY_NAMES))),
        };
        let touches_root = match &edit {
            Edit::Move(from, to) => self.is_root(from) || self.is_root(to),
            edit => edit.path().is_some_and(|path| self.is_root(path)),
        };
        (!touches_root).then_some(edit)
    }

    fn edits(&mut self, entries: &[Entry], count: usize) -> Vec<Edit> {
        let len = |pieces: &Vec<Piece>| pieces.iter().map(|piece| piece.len).sum();
        let sources = entries.iter().filter(|entry| is_within(&entry.path, SOURCE));
        let sources: Vec<_> = sources.map(|entry| (entry.path.clone(), entry.content.as_ref().map(len))).collect();
        (0..count).filter_map(|_| self.edit(&sources, None)).collect()
    }

    /// Adds the missing directories, and drops what has no place.
    pub fn complete(&mut self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut tree: BTreeMap<String, Entry> = BTreeMap::new();
        for entry in entries {
            if tree.values().any(|file| file.content.is_some() && is_within(&entry.path, &file.path)) {
                continue;
            }
            for (end, _) in entry.path.match_indices('/').skip(1) {
                let parent = &entry.path[..end];
                tree.entry(parent.into()).or_insert_with(|| self.entry(parent.into(), None));
            }
            tree.entry(entry.path.clone()).or_insert(entry);
        }
        tree.into_values().collect()
    }
}

pub(super) fn draw_stores(
    rng: &mut Rng,
    block_size: u64,
    needs_clusters: bool,
) -> (Vec<(&'static str, Shape)>, usize, usize) {
    use StoreKind::*;
    let clusters = [("hdfs://main", Hdfs), ("hdfs://other", Hdfs), ("hdfs://other", Hdfs), ("webhdfs://web", WebHdfs)];
    let others =
        [("file:", Local), ("file:", Local), ("s3a://one", Objects), ("s3a://one", Objects), ("s3a://two", Objects)];
    let choices = [&clusters[..], if needs_clusters { &[] } else { &others }].concat();
    let mut stores: Vec<(&str, Shape)> = Vec::new();
    let [_, _, source, target] =
        [clusters[0], others[0], rng.pick(&choices), rng.pick(&choices)].map(|(root, kind)| {
            stores.iter().position(|(known, _)| *known == root).unwrap_or_else(|| {
                let shape = Shape {
                    kind,
                    block_size: block_size * rng.pick(&[1, 1, 2]),
                    packet_size: block_size as usize / rng.pick(&[1, 2]),
                    page_size: rng.pick(&[2, 5, 1000, 1000]),
                    lacks_composite_crc: kind != Objects && rng.percent(15),
                    clock: START_TIME
                        + if rng.percent(15) { rng.pick(&[-1_800_000, -5000, 5000, 1_800_000]) } else { 0 },
                };
                stores.push((root, shape));
                stores.len() - 1
            })
        });
    (stores, source, target)
}

pub(super) fn draw_tuning(rng: &mut Rng, block_size: u64, target: StoreKind) -> Tuning {
    let size = |rng: &mut Rng| block_size * rng.pick(&[1, 2, 2, 1000]);
    Tuning {
        workers: rng.usize(..4),
        hosts: rng.pick(&[1, 2, 3]),
        master_attempts: rng.pick(&[1, 2, 2]),
        split_entries: rng.pick(&[1, 2, 4, 500]),
        // As on a real object store, a file that goes in parts is a large one.
        large_from: if target == StoreKind::Objects { 512 } else { size(rng) },
        divide_from: size(rng),
        resume_from: size(rng),
        latency: rng.pick(&[1, 5, 20, 100]),
    }
}

fn draw_runs(author: &mut Author, entries: &[Entry], command: &Command, has_second_job: bool) -> Vec<Run> {
    let dice = Dice::draw(author.fork(), has_second_job);
    let draw = |index| {
        let rng = &mut author.rng;
        let pause = rng.pick(&[Duration::ZERO, LEASE / 2, LEASE * 3, LEASE * 3]);
        let start =
            rng.pick(&[&[Start::SameCommand, Start::Resume].repeat(3)[..], &[Start::DiscardAndSameCommand]].concat());
        let start = if command.has(Flag::Report) && rng.bool() { Start::RetryFromReport } else { start };
        let (mends_obstacles, edits, has_faults) = (rng.percent(70), rng.pick(&[0, 0, 1, 3]), rng.percent(50));
        let dice = Some(dice.with_author(author.fork()));
        match index {
            0 => Run { dice, ..Run::default() },
            _ => {
                let (edits, dice) = (author.edits(entries, edits), dice.filter(|_| has_faults));
                Run { pause, edits, mends_obstacles, start, faults: Vec::new(), dice }
            }
        }
    };
    let count = 1 + usize::from(!dice.is_idle());
    (0..=count).map(draw).collect()
}

impl Case {
    pub fn draw(seed: u64) -> Case {
        let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut command = draw_command(&mut rng);
        let block_size = if command.has(Flag::TargetSize) { 128 << 10 } else { 1024 };
        let (stores, source_store, target_store) = draw_stores(&mut rng, block_size, command.has(Flag::SnapshotDiff));
        // The trash for local files is in the real home directory.
        command.flags.retain(|flag| *flag != Flag::Trash || stores[target_store].1.kind != StoreKind::Local);
        let merges = command.has_any(&[Flag::GroupBy, Flag::NumberFiles]);
        let has_codecs = command.codec().is_some() || !merges && rng.percent(10);
        let file_names = &FILE_NAMES[..if has_codecs { 7 } else { 6 }];
        let (roots, block_size) = (command.sources.clone(), block_size as usize);
        let mut author = Author { may_append: !merges, ..Author::new(rng.fork(), block_size, file_names, roots) };

        let mut entries = vec![author.entry(SOURCE.into(), None)];
        entries.extend(author.tree(SOURCE, rng.usize(1..9)));
        let mut entries = author.complete(entries);
        command.sources = draw_sources(&mut rng, &command, &entries);
        author.roots = command.sources.clone();

        let mut target = Vec::new();
        let has_target = rng.percent(if command.has(Flag::Atomic) { 8 } else { 75 });
        let is_one_file = |paths: &[String]| {
            entries.iter().any(|entry| [&entry.path] == *paths.iter().collect::<Vec<_>>() && entry.content.is_some())
        };
        if command.has(Flag::SnapshotDiff) {
            let copy = |entry: &Entry| Entry { path: entry.path.replacen(SOURCE, TARGET, 1), ..entry.clone() };
            target.extend(entries.iter().map(copy));
        } else if has_target
            && matches!(&command.sources, Sources::Paths(paths) if is_one_file(paths))
            && rng.percent(40)
        {
            let content = vec![author.piece()];
            target.push(author.entry(TARGET.into(), Some(content)));
        } else if has_target {
            let lands_inside = command.dialect == Dialect::Apache
                && !command.has_any(&[Flag::Update, Flag::Overwrite])
                && command.sources == Sources::Paths(vec![SOURCE.into()]);
            let root = if lands_inside { [TARGET, SOURCE].concat() } else { TARGET.into() };
            target.push(author.entry(TARGET.into(), None));
            for source in entries.iter_mut().skip(1).filter(|_| rng.percent(50)) {
                target.push(author.old_copy(source, source.path.replacen(SOURCE, &root, 1)));
            }
            target.extend(author.tree(&root, rng.usize(..4)));
            if command.has(Flag::GroupBy) && rng.percent(50) {
                let (path, content) = (format!("{}/f.log", author.directory_below(TARGET)), vec![author.piece()]);
                target.push(author.entry(path, Some(content)));
            }
        } else if rng.percent(70) {
            target.push(author.entry(TARGET_PARENT.into(), None));
        }

        let may_share = target.first().is_some_and(|root| root.path == TARGET && root.content.is_none());
        let may_share = may_share && !command.has_any(&[Flag::SnapshotDiff, Flag::Atomic]) && rng.percent(25);
        let second_command = may_share.then(|| draw_second_command(&mut rng));
        if let Some(second) = &second_command {
            let root = if second.target == TARGET_PARENT { format!("{SECOND_SOURCE}/t") } else { SECOND_SOURCE.into() };
            let (content, names) = (vec![author.piece()], author.file_names);
            author.file_names = &FILE_NAMES[..6];
            entries.push(author.entry(format!("{root}/f1.log"), Some(content)));
            entries.extend(author.tree(&root, rng.usize(..4)));
            author.file_names = names;
        }
        entries.extend(target);
        let mut entries = author.complete(entries);

        let is_cluster = |store: usize| matches!(stores[store].1.kind, StoreKind::Hdfs | StoreKind::WebHdfs);
        for _ in 0..rng.pick(&[0, 0, 0, 1, 2]) * usize::from(!command.has(Flag::SnapshotDiff)) {
            let wants_directory = rng.percent(40);
            let fits =
                |entry: &&mut Entry| !wants_directory || entry.content.is_none() && entry.path.starts_with("/s/");
            let Some(entry) = rng.choice(entries.iter_mut().filter(fits).collect::<Vec<_>>()) else { continue };
            let is_source = is_within(&entry.path, SOURCE);
            let can_be_open =
                entry.content.is_some() && is_cluster(if is_source { source_store } else { target_store });
            if can_be_open && !is_within(&entry.path, SECOND_SOURCE) && rng.percent(40) {
                entry.obstacle = Some(Obstacle::OpenForWriting);
            } else if is_source && entry.path != SOURCE {
                entry.obstacle = Some(Obstacle::Unreadable);
            }
        }

        // A job that fails on an obstacle never gets to its later steps.
        if entries.iter().any(|entry| entry.obstacle.is_some()) && !command.has(Flag::Ignore) && rng.percent(40) {
            command.flags.push(Flag::Ignore);
        }

        let tuning = draw_tuning(&mut rng, block_size as u64, stores[target_store].1.kind);
        let history = author.edits(&entries, if command.has(Flag::SnapshotDiff) { rng.usize(1..10) } else { 0 });
        let mut runs = draw_runs(&mut author, &entries, &command, second_command.is_some());
        // A snapshot job that is given up halfway cannot be started anew.
        for run in runs.iter_mut().filter(|run| run.start == Start::DiscardAndSameCommand) {
            run.start = if command.has(Flag::SnapshotDiff) { Start::SameCommand } else { run.start };
        }
        Case {
            seed,
            stores,
            source_store,
            target_store,
            entries,
            history,
            command,
            second_command,
            tuning,
            runs,
            live: None,
        }
    }
}
