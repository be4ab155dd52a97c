//! From a seed to a case: the stores, the trees and the runs.
//!
//! Any change to the order in which random numbers are drawn gives every seed another case.

use std::time::Duration;

use fastrand::Rng;

use super::draw_command::{draw_command, draw_second_command, draw_sources};
use super::file_generator::FileGenerator;
use super::{
    Case, Command, Dialect, Entry, FaultGenerator, Flag, LEASE, Obstacle, Run, START_TIME, Sources, Start, Tuning,
};
use crate::memory::{Shape, StoreKind, is_within};
use crate::paths::{SECOND_SOURCE, SOURCE, TARGET, TARGET_PARENT, in_target};

/// Only the last is compressed.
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

/// The stores, and the indexes of the source's and the target's.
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

/// What the target holds before the first run. A source may grow here, so that its old copy is a prefix of it.
fn draw_target(rng: &mut Rng, generator: &mut FileGenerator, command: &Command, entries: &mut [Entry]) -> Vec<Entry> {
    let mut target = Vec::new();
    let has_target = rng.percent(if command.has(Flag::Atomic) { 8 } else { 75 });
    let is_one_file = |paths: &[String]| {
        entries.iter().any(|entry| [&entry.path] == *paths.iter().collect::<Vec<_>>() && entry.content.is_some())
    };
    if command.has(Flag::SnapshotDiff) {
        let copy = |entry: &Entry| Entry { path: in_target(&entry.path), ..entry.clone() };
        target.extend(entries.iter().map(copy));
    } else if has_target && matches!(&command.sources, Sources::Paths(paths) if is_one_file(paths)) && rng.percent(40) {
        let content = vec![generator.piece()];
        target.push(generator.entry(TARGET.into(), Some(content)));
    } else if has_target {
        let lands_inside = command.dialect == Dialect::Apache
            && !command.has_any(&[Flag::Update, Flag::Overwrite])
            && command.sources == Sources::Paths(vec![SOURCE.into()]);
        let root = if lands_inside { [TARGET, SOURCE].concat() } else { TARGET.into() };
        target.push(generator.entry(TARGET.into(), None));
        for source in entries.iter_mut().skip(1).filter(|_| rng.percent(50)) {
            target.push(generator.old_copy(source, source.path.replacen(SOURCE, &root, 1)));
        }
        target.extend(generator.tree(&root, rng.usize(..4)));
        if command.has(Flag::GroupBy) && rng.percent(50) {
            let (path, content) = (format!("{}/f.log", generator.directory_below(TARGET)), vec![generator.piece()]);
            target.push(generator.entry(path, Some(content)));
        }
    } else if rng.percent(70) {
        target.push(generator.entry(TARGET_PARENT.into(), None));
    }
    target
}

fn draw_second_source(rng: &mut Rng, generator: &mut FileGenerator, second: &Command) -> Vec<Entry> {
    let root = if second.target == TARGET_PARENT { format!("{SECOND_SOURCE}/t") } else { SECOND_SOURCE.into() };
    let (content, names) = (vec![generator.piece()], generator.file_names);
    generator.file_names = &FILE_NAMES[..6];
    let mut entries = vec![generator.entry(format!("{root}/f1.log"), Some(content))];
    entries.extend(generator.tree(&root, rng.usize(..4)));
    generator.file_names = names;
    entries
}

/// Makes a random entry unreadable or open for writing, if its place allows either.
fn place_obstacle(rng: &mut Rng, entries: &mut [Entry], source: StoreKind, target: StoreKind) {
    let wants_directory = rng.percent(40);
    let fits = |entry: &&mut Entry| !wants_directory || entry.content.is_none() && entry.path.starts_with("/s/");
    let Some(entry) = rng.choice(entries.iter_mut().filter(fits).collect::<Vec<_>>()) else { return };
    let is_source = is_within(&entry.path, SOURCE);
    let store = if is_source { source } else { target };
    let can_be_open = entry.content.is_some() && store.is_cluster();
    if can_be_open && !is_within(&entry.path, SECOND_SOURCE) && rng.percent(40) {
        entry.obstacle = Some(Obstacle::OpenForWriting);
    } else if is_source && entry.path != SOURCE {
        entry.obstacle = Some(Obstacle::Unreadable);
    }
}

fn draw_runs(generator: &mut FileGenerator, entries: &[Entry], command: &Command, has_second_job: bool) -> Vec<Run> {
    let fault_generator = FaultGenerator::draw(generator.fork(), has_second_job);
    let draw = |index| {
        let rng = &mut generator.rng;
        let pause = rng.pick(&[Duration::ZERO, LEASE / 2, LEASE * 3, LEASE * 3]);
        let start =
            rng.pick(&[&[Start::SameCommand, Start::Resume].repeat(3)[..], &[Start::DiscardAndSameCommand]].concat());
        let start = if command.has(Flag::Report) && rng.bool() { Start::RetryFromReport } else { start };
        let (mends_obstacles, edits, has_faults) = (rng.percent(70), rng.pick(&[0, 0, 1, 3]), rng.percent(50));
        let fault_generator = Some(fault_generator.with_generator(generator.fork()));
        match index {
            0 => Run { fault_generator, ..Run::default() },
            _ => {
                let (edits, fault_generator) =
                    (generator.edits(entries, edits), fault_generator.filter(|_| has_faults));
                Run { pause, edits, mends_obstacles, start, faults: Vec::new(), fault_generator }
            }
        }
    };
    let count = 1 + usize::from(!fault_generator.is_idle());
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
        let mut generator = FileGenerator::new(rng.fork(), block_size, file_names, roots);
        generator.may_append = !merges;

        let mut entries = vec![generator.entry(SOURCE.into(), None)];
        entries.extend(generator.tree(SOURCE, rng.usize(1..9)));
        let mut entries = generator.complete(entries);
        command.sources = draw_sources(&mut rng, &command, &entries);
        generator.roots = command.sources.clone();

        let target = draw_target(&mut rng, &mut generator, &command, &mut entries);
        let may_share = target.first().is_some_and(|root| root.path == TARGET && root.content.is_none());
        let may_share = may_share && !command.has_any(&[Flag::SnapshotDiff, Flag::Atomic]) && rng.percent(25);
        let second_command = may_share.then(|| draw_second_command(&mut rng));
        if let Some(second) = &second_command {
            entries.extend(draw_second_source(&mut rng, &mut generator, second));
        }
        entries.extend(target);
        let mut entries = generator.complete(entries);

        let [source_kind, target_kind] = [source_store, target_store].map(|index| stores[index].1.kind);
        let obstacles = rng.pick(&[0, 0, 0, 1, 2]) * usize::from(!command.has(Flag::SnapshotDiff));
        for _ in 0..obstacles {
            place_obstacle(&mut rng, &mut entries, source_kind, target_kind);
        }
        // A job that fails on an obstacle never gets to its later steps.
        if entries.iter().any(|entry| entry.obstacle.is_some()) && !command.has(Flag::Ignore) && rng.percent(40) {
            command.flags.push(Flag::Ignore);
        }

        let tuning = draw_tuning(&mut rng, block_size as u64, target_kind);
        let history = generator.edits(&entries, if command.has(Flag::SnapshotDiff) { rng.usize(1..10) } else { 0 });
        let mut runs = draw_runs(&mut generator, &entries, &command, second_command.is_some());
        // A snapshot job that is given up halfway cannot be started anew.
        for run in &mut runs {
            if run.start == Start::DiscardAndSameCommand && command.has(Flag::SnapshotDiff) {
                run.start = Start::SameCommand;
            }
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
