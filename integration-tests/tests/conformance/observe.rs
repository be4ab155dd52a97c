//! Runs one case, and describes what happened in the form of its `expect`.

use std::collections::BTreeMap;

use fancy_regex::Regex;
use integration_tests::{Outcome, Sandbox, Tool};

use crate::case::{Case, Effects};
use crate::steps;

const COUNTERS: [&str; 7] =
    ["Files Copied", "Files Skipped", "Files Failed", "Bytes Copied", "Bytes Skipped", "Bytes Failed", "DIR_COPY"];

type Tree = BTreeMap<String, String>;

pub fn run(case: &Case, mut tool: Tool) -> (Effects, Outcome) {
    let sandbox = Sandbox::new();
    for step in &case.given {
        steps::apply(&sandbox, step);
    }
    if let Some(user) = &case.user {
        tool = tool.user(user);
    }
    let before = whole_tree(&sandbox, case);
    let outcome = tool.within(&sandbox).run(&case.args);
    let after = whole_tree(&sandbox, case);
    let succeeded = outcome.exit == 0;
    let effects = Effects {
        exit: outcome.exit,
        changes: changes(&before, &after, case.watch.as_deref().unwrap_or(".*")),
        counters: succeeded.then(|| non_zero_counters(&outcome)),
        log: case.log.as_deref().filter(|_| succeeded).map(|folder| log_records(&sandbox, folder)),
    };
    (effects, outcome)
}

fn whole_tree(sandbox: &Sandbox, case: &Case) -> Tree {
    let show: Vec<_> = case.show.iter().map(String::as_str).collect();
    let below =
        |side| sandbox.tree_showing(side, &show).into_iter().map(move |(p, entry)| (format!("{side}/{p}"), entry));
    // On local disk only files count, and not the checksum files that Hadoop puts beside them.
    let local = below("local").filter(|(path, entry)| entry != "dir" && !path.ends_with(".crc"));
    below("a").chain(below("b")).chain(local).collect()
}

fn changes(before: &Tree, after: &Tree, watch: &str) -> BTreeMap<String, Option<String>> {
    let watch = regex(&format!(r"(?s)\A(?:{watch})\z"));
    // The random part of the name of `-atomic`'s work directory.
    let random = regex(r"(?<=_WIP_t)-?\d+");
    let changed = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
    let watched = changed.filter(|path| watch.is_match(path.as_str()).expect("the pattern is simple"));
    watched.map(|path| (random.replace_all(path, "N").into_owned(), after.get(path).cloned())).collect()
}

fn non_zero_counters(outcome: &Outcome) -> BTreeMap<String, u64> {
    outcome.counters().into_iter().filter(|(name, value)| COUNTERS.contains(&name.as_str()) && *value != 0).collect()
}

/// The records of the `-log` files without Java's exception text, and then the marker file.
fn log_records(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = if sandbox.exists(folder) { sandbox.list(folder) } else { Vec::new() };
    let parts = entries.iter().filter(|entry| entry.name.starts_with("part-m-"));
    let bytes = parts.flat_map(|part| sandbox.read(&format!("{folder}/{}", part.name))).collect();
    let mut text = String::from_utf8(bytes).expect("the log is UTF-8");
    for placeholder in ["{a}", "{b}"] {
        text = text.replace(&sandbox.expand(placeholder), placeholder);
    }
    let record = regex(r"^(SKIP|FAIL|FILE_\w+): ");
    let lines = text.lines().filter(|line| record.is_match(*line).expect("the pattern is simple"));
    let mut records: Vec<_> = lines.map(|line| line.split(" - ").next().unwrap_or(line).to_string()).collect();
    records.sort();
    records.extend(entries.into_iter().map(|entry| entry.name).filter(|name| name == "_SUCCESS"));
    records
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap_or_else(|error| panic!("bad pattern {pattern}: {error}"))
}
