//! Makes a failing case as small as it can be while it breaks the same promise.

use std::time::Duration;

use crate::case::{Case, Flag, START_TIME, Start};
use crate::memory::is_within;
use crate::paths::{ANCHOR, SECOND_SOURCE, SOURCE, TARGET, in_target};
use crate::play::play;
use crate::world::Detail;

/// A broken promise without its paths and numbers.
pub fn kind_of(broken_promise: &str) -> String {
    let text = broken_promise.split(['(', '{']).next().unwrap_or_default();
    let is_plain = |word: &&str| !word.contains(['/', '<']) && !word.contains(|c: char| c.is_ascii_digit());
    text.split(' ').filter(is_plain).collect::<Vec<_>>().join(" ")
}

/// `case` must list its faults rather than draw them, as the one that [`play`] returns does.
pub fn shrink(mut case: Case, broken_promise: &str) -> Case {
    let kind = kind_of(broken_promise);
    let (mut index, mut has_shrunk) = (0, false);
    loop {
        let Some(smaller) = simplifications(&case).into_iter().nth(index) else {
            if !std::mem::take(&mut has_shrunk) {
                return case;
            }
            index = 0;
            continue;
        };
        let played = play(&smaller, Detail::Nothing);
        if played.broken_promise.is_some_and(|broken| kind_of(&broken) == kind) {
            (case, has_shrunk) = (played.case, true);
        } else {
            index += 1;
        }
    }
}

fn simplifications(case: &Case) -> Vec<Case> {
    let mut all = Vec::new();
    let mut add = |applies: bool, change: &dyn Fn(&mut Case)| {
        if applies {
            let mut smaller = case.clone();
            change(&mut smaller);
            all.push(smaller);
        }
    };
    for (at, run) in case.runs.iter().enumerate().rev() {
        add(true, &|case| drop(case.runs.remove(at)));
        (0..run.faults.len()).for_each(|fault| add(true, &|case| drop(case.runs[at].faults.remove(fault))));
        (0..run.edits.len()).for_each(|edit| add(true, &|case| drop(case.runs[at].edits.remove(edit))));
        add(run.start != Start::SameCommand, &|case| case.runs[at].start = Start::SameCommand);
        add(!run.pause.is_zero(), &|case| case.runs[at].pause = Duration::ZERO);
    }
    (0..case.history.len()).for_each(|edit| add(true, &|case| drop(case.history.remove(edit))));
    let has_snapshots = case.command.has(Flag::SnapshotDiff);
    for (at, flag) in case.command.flags.iter().enumerate() {
        let is_needed = (has_snapshots || case.live.is_some()) && *flag == Flag::Update
            || matches!(
                flag,
                Flag::GroupBy | Flag::SnapshotDiff | Flag::State(_) | Flag::Mirror | Flag::Live | Flag::Tables
            )
            || case.live.is_some() && *flag == Flag::Delete;
        add(!is_needed, &|case| _ = case.command.flags.remove(at));
    }
    for (at, entry) in case.entries.iter().enumerate() {
        // With snapshots the target starts as a copy of the source, so an entry and its copy go together.
        let twin = if has_snapshots { in_target(&entry.path) } else { entry.path.clone() };
        let is_needed = [SOURCE, SECOND_SOURCE, ANCHOR].contains(&entry.path.as_str())
            || has_snapshots && twin == entry.path
            || case.second_command.is_some() && is_within(TARGET, &entry.path);
        let is_gone = |path: &str| is_within(path, &entry.path) || is_within(path, &twin);
        add(!is_needed, &|case| case.entries.retain(|other| !is_gone(&other.path)));
        add(entry.obstacle.is_some(), &|case| case.entries[at].obstacle = None);
        add(entry.is_unusual && !has_snapshots, &|case| case.entries[at].is_unusual = false);
    }
    for (at, (_, shape)) in case.stores.iter().enumerate() {
        add(shape.clock != START_TIME, &|case| case.stores[at].1.clock = START_TIME);
        add(shape.lacks_composite_crc, &|case| case.stores[at].1.lacks_composite_crc = false);
        add(shape.page_size < 1000, &|case| case.stores[at].1.page_size = 1000);
    }
    add(case.second_command.is_some(), &|case| case.second_command = None);
    add(case.tuning.hosts > 1, &|case| case.tuning.hosts -= 1);
    add(case.tuning.workers > 0, &|case| case.tuning.workers -= 1);
    all
}
