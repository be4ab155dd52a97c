//! From a seed to a live case: a mirror or a repeated job, and a source that people keep changing.

use std::time::Duration;

use fastrand::Rng;

use super::draw::{Chance, draw_stores, draw_tuning};
use super::file_generator::FileGenerator;
use super::{Case, Command, Dialect, Edit, FaultGenerator, Flag, LEASE, LiveTuning, Obstacle, Run, Sources, Start};
use crate::memory::{StoreKind, Tree, is_within, split};
use crate::paths::{ANCHOR, Area, MARKER, SECOND_SOURCE, SOURCE, TARGET, in_target};
use crate::servers::Servers;
use crate::table::{Step, TABLES, is_in_table};

const FILE_NAMES: &[&str] = &["f1.log", "f2.log", "g1.log", "n.tmp", "é", MARKER];

fn draw_command(rng: &mut Rng) -> Command {
    let state = Flag::State(rng.pick(&["/jobs/state", "/jobs/state", "/work/state"]));
    let mut flags = match rng.u32(..20) {
        0 => vec![Flag::Update],
        1 => vec![Flag::Update, Flag::Live],
        2 => vec![Flag::Update, state],
        3 | 4 => vec![Flag::Update, state, Flag::Live],
        _ => vec![Flag::Update, state, Flag::Mirror],
    };
    let selection = rng.pick(&[Flag::Filters, Flag::Exclude, Flag::Include, Flag::MaxSize(1500)]);
    let chances = [
        (Flag::Delete, 85),
        (Flag::Local, 45),
        (Flag::Preserve(rng.pick(&["", "p", "ugpt", "bp"])), 25),
        (Flag::KeepAttributes, 55),
        (Flag::Append, 15),
        (rng.pick(&[Flag::SkipCrc, Flag::ReadBack]), 10),
        (Flag::BackupDir, 15),
        (rng.pick(&[Flag::MaxDelete(2), Flag::MaxDelete(100), Flag::MaxDeletePercent(60)]), 10),
        (selection, 20),
        (Flag::Ignore, 10),
        (Flag::Maps(rng.u32(1..4)), 15),
        (Flag::PageReport, 5),
    ];
    flags.extend(chances.into_iter().filter(|(_, chance)| rng.percent(*chance)).map(|(flag, _)| flag));
    let (deletes, skips_crcs) = (flags.contains(&Flag::Delete), flags.contains(&Flag::SkipCrc));
    let preserves = flags.iter().any(|flag| matches!(flag, Flag::Preserve(_)));
    flags.retain(|flag| match flag {
        Flag::KeepAttributes => preserves,
        Flag::MaxDelete(_) | Flag::MaxDeletePercent(_) => deletes,
        Flag::Append => !skips_crcs,
        _ => true,
    });
    let sources = Sources::Paths(vec![SOURCE.into()]);
    Command { user: "alice", dialect: Dialect::Apache, flags, sources, target: TARGET.into() }
}

/// Whether a file may become a directory, or the reverse. The old entry stays in the way unless `-delete` removes it.
fn may_change_kinds(command: &Command) -> bool {
    let selects = |flag: &Flag| matches!(flag, Flag::Filters | Flag::Exclude | Flag::Include | Flag::MaxSize(_));
    command.has(Flag::Delete) && !command.flags.iter().any(selects)
}

/// One thing that a person or a job does, which may be several edits.
fn draw_activity(generator: &mut FileGenerator, tree: &Tree, command: &Command) -> Vec<Edit> {
    let paths = |is_directory: bool| {
        let keys = tree
            .below(SOURCE)
            .map(|(key, _)| key)
            .filter(|key| key.ends_with('/') == is_directory && !is_in_table(key));
        Vec::from_iter(keys.map(|key| key.trim_end_matches('/').to_owned()).filter(|it| it != ANCHOR && it != SOURCE))
    };
    let (new_file, new_directory) = (generator.file_below(SOURCE), format!("{}/z", generator.directory_below(SOURCE)));
    let (piece, second_piece, marker) = (generator.piece(), generator.piece(), generator.piece_of(1));
    let rng = &mut generator.rng;
    let file = rng.choice(paths(false)).unwrap_or(new_file.clone());
    let other_file = rng.choice(paths(false)).unwrap_or(new_file.clone());
    let directory = rng.choice(paths(true)).unwrap_or(format!("{SOURCE}/a"));
    let in_directory = format!("{directory}/{}", rng.pick(FILE_NAMES));
    let moved_directory =
        format!("{}/{}", rng.pick(&[SOURCE, split(&directory).0, split(&file).0]), rng.pick(&["a", "b", "y"]));
    let wait = Edit::Wait(Duration::from_millis(rng.pick(&[0, 20, 150, 400, 1500])));
    let make = |path: &str| Edit::MakeDirectory(path.into());
    let mv = |from: &str, to: &str| Edit::Move(from.into(), to.into());
    let (spare, work) = (format!("{SOURCE}/spare"), format!("{directory}/_temporary"));
    match rng.u32(..36) {
        0..3 => vec![make(split(&new_file).0), Edit::Write(new_file, piece)],
        3 => vec![Edit::Write(file, piece)],
        4 | 5 => {
            let len = tree.file(&file).map_or(0, |old| old.content.len());
            vec![Edit::Write(file, generator.piece_of(len))]
        }
        6 => vec![Edit::Append(file, piece)],
        7 => vec![Edit::Open(in_directory, piece)],
        8 => vec![
            Edit::Open(file.clone(), piece),
            wait.clone(),
            Edit::Open(file.clone(), second_piece),
            wait,
            Edit::Close(file),
        ],
        9 => vec![Edit::Close(file)],
        10 | 11 => vec![Edit::Remove(file)],
        12 => vec![Edit::Remove(directory)],
        13 => vec![Edit::Remove(file.clone()), wait, Edit::Write(file, piece)],
        14..17 => vec![mv(&file, &in_directory)],
        17..20 => vec![mv(&directory, &moved_directory)],
        20 => vec![Edit::Replace(file, other_file)],
        21 => vec![mv(&file, &spare), mv(&other_file, &file), wait, mv(&spare, &other_file)],
        22 => vec![mv(&file, &in_directory), wait, Edit::Write(file, piece)],
        23 => vec![mv(&directory, "/s/x"), make(&directory), wait, mv("/s/x", &format!("{directory}/a"))],
        24 | 25 => {
            let (part, marked) = (format!("{work}/f1.log"), format!("{directory}/{MARKER}"));
            let output = [Edit::Replace(part.clone(), format!("{directory}/f1.log")), Edit::Remove(work.clone())];
            let start = [Edit::Remove(marked.clone()), make(&work), Edit::Write(part, piece), wait];
            start.into_iter().chain(output).chain([Edit::Write(marked, marker)]).collect()
        }
        26 => vec![make(&new_directory)],
        27 => vec![Edit::ChangeMode(rng.pick(&[file, directory]), rng.pick(&[0o750, 0o775]))],
        28 if may_change_kinds(command) && !file.ends_with(MARKER) => {
            vec![Edit::Remove(file.clone()), make(&file), Edit::Write(format!("{file}/é"), piece)]
        }
        29 if may_change_kinds(command) => vec![Edit::Remove(directory.clone()), Edit::Write(directory, piece)],
        30 => vec![
            mv(&directory, &format!("{SECOND_SOURCE}/out")),
            wait,
            mv(&format!("{SECOND_SOURCE}/out"), &moved_directory),
        ],
        31 if rng.percent(40) => vec![Edit::Write(new_file, piece), Edit::Write(file, second_piece), Edit::PurgeEvents],
        32 if rng.percent(30) => {
            vec![mv(SOURCE, &format!("{SECOND_SOURCE}/root")), wait, mv(&format!("{SECOND_SOURCE}/root"), SOURCE)]
        }
        33 if rng.percent(30) => {
            let copy = in_target(&file);
            vec![if rng.bool() { Edit::Remove(copy) } else { Edit::Write(copy, piece) }]
        }
        34 if may_change_kinds(command) && split(&file).0 != SOURCE => {
            vec![mv(&file, &spare), Edit::Remove(split(&file).0.into()), mv(&spare, split(&file).0)]
        }
        35 if may_change_kinds(command) && !file.ends_with(MARKER) => {
            vec![mv(&file, &spare), make(&file), mv(&spare, &format!("{file}/é"))]
        }
        _ => vec![wait],
    }
}

/// A step of a table's writer. `id` counts the steps.
fn draw_step(rng: &mut Rng, tables: &[&str], id: &mut u32) -> Edit {
    *id += 1;
    let steps =
        [Step::Append(*id), Step::Compact(*id), Step::DeleteRows(*id), Step::Checkpoint, Step::Expire, Step::CleanLog];
    let step = if rng.percent(25) { rng.pick(&[steps[0], steps[0], Step::Abort(*id)]) } else { rng.pick(&steps) };
    Edit::Table(rng.pick(tables).into(), step)
}

impl Case {
    /// A live case whose command has `--tables`, and whose source has tables with busy writers too.
    pub fn draw_tables(seed: u64) -> Case {
        let (mut case, mut rng, mut id) = (Case::draw_live(seed), Rng::with_seed(seed), 0);
        case.command.flags.retain(|flag| !matches!(flag, Flag::Include | Flag::MaxSize(_)));
        case.command.flags.push(Flag::Tables);
        let tables =
            Vec::from_iter((0..rng.usize(1..3)).map(|_| rng.pick(&[TABLES[0], TABLES[1], TABLES[2], TABLES[2]])));
        if rng.percent(70) {
            case.history.push(Edit::Table(tables[0].into(), Step::Append(0)));
            case.history.extend(Vec::from_iter((0..rng.usize(..8)).map(|_| draw_step(&mut rng, &tables, &mut id))));
        }
        for run in &mut case.runs {
            for _ in 0..rng.usize(1..6) {
                let (place, wait) =
                    (rng.usize(..=run.edits.len()), Duration::from_millis(rng.pick(&[1, 20, 150, 600])));
                let steps = Vec::from_iter((0..rng.usize(1..5)).map(|_| draw_step(&mut rng, &tables, &mut id)));
                run.edits.splice(place..place, steps.into_iter().chain([Edit::Wait(wait)]));
            }
        }
        case
    }

    pub fn draw_live(seed: u64) -> Case {
        let mut rng = Rng::with_seed(!seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let (command, wants_events) = (draw_command(&mut rng), rng.percent(65));
        let (stores, source_store, target_store) = loop {
            let (stores, source, target) = draw_stores(&mut rng, 1024, false);
            if !wants_events || stores[source].1.kind == StoreKind::Hdfs {
                break (stores, source, target);
            }
        };
        let mut generator = FileGenerator::new(rng.fork(), 1024, FILE_NAMES, command.sources.clone());
        let anchor = vec![generator.piece_of(20)];
        let mut entries =
            vec![generator.entry(ANCHOR.into(), Some(anchor)), generator.entry(SECOND_SOURCE.into(), None)];
        entries.extend(generator.tree(SOURCE, rng.usize(1..8)));
        let mut entries = generator.complete(entries);
        if rng.percent(40) {
            let files = entries.iter_mut().filter(|entry| entry.content.is_some() && rng.percent(60));
            let copies = Vec::from_iter(files.map(|it| generator.old_copy(it, in_target(&it.path))));
            entries.extend(
                copies.into_iter().filter(|copy| {
                    copy.content.is_some() || may_change_kinds(&command) && !copy.path.ends_with(MARKER)
                }),
            );
            entries.extend(generator.tree(TARGET, rng.usize(..3)));
            entries = generator.complete(entries);
        }
        let may_block = |entry: &&mut super::Entry| entry.path.starts_with("/s/") && entry.path != ANCHOR;
        if let Some(entry) =
            rng.choice(Vec::from_iter(entries.iter_mut().filter(may_block))).filter(|_| rng.percent(12))
        {
            entry.obstacle = Some(Obstacle::Unreadable);
        }
        let live = LiveTuning { has_events: wants_events, backlog: rng.pick(&[3, 8, 50_000, 50_000, 50_000]) };
        let tuning = draw_tuning(&mut rng, 1024, stores[target_store].1.kind);
        let (history, second_command, runs) = Default::default();
        let mut case = Case {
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
            live: Some(live),
        };

        let (servers, fault_generator) = (Servers::new(&case), FaultGenerator::draw(generator.fork(), false));
        // The edits are tried out on `servers`, so that each fits the tree that the earlier ones have left.
        for index in 0..rng.usize(1..4) {
            let mut edits = vec![Edit::Wait(Duration::from_millis(rng.pick(&[0, 300, 1000, 3000])))];
            for _ in 0..rng.usize(1..7) {
                let activity = draw_activity(&mut generator, &servers.tree(Area::Source), &case.command);
                let is_drift = |edit: &Edit| edit.path().is_some_and(|path| is_within(path, TARGET));
                activity.iter().filter(|edit| !is_drift(edit)).for_each(|edit| drop(servers.edit(edit)));
                edits.extend(activity);
                edits.push(Edit::Wait(Duration::from_millis(rng.pick(&[0, 0, 30, 100, 300, 1000]))));
            }
            edits.retain(|edit| *edit != Edit::Wait(Duration::ZERO));
            let starts =
                [Start::SameCommand, Start::SameCommand, Start::Stop, Start::Kill, Start::CatchUp, Start::LoseState];
            case.runs.push(Run {
                pause: rng.pick(&[Duration::ZERO, LEASE / 2]),
                edits,
                mends_obstacles: rng.percent(25),
                start: if index == 0 { Start::SameCommand } else { rng.pick(&starts) },
                faults: Vec::new(),
                fault_generator: rng.percent(60).then(|| fault_generator.with_generator(generator.fork())),
            });
        }
        case
    }
}
