//! Random trees and flags. The dry run of each job has to foretell its report.

use std::collections::{BTreeMap, BTreeSet};

use integration_tests::{Sandbox, Tool};
use proptest::prelude::*;
use proptest::{collection, option, sample};

use crate::{NAMES, ancestors, is_at_or_below, seeded};

/// A file's content, or `None` for a directory, by key. The empty key is the top, and an empty tree is missing.
type Tree = BTreeMap<String, Option<&'static str>>;

#[derive(Debug)]
struct Job {
    sources: Vec<Tree>,
    target: Tree,
    flags: Vec<&'static str>,
    /// Everything named `b` is excluded, with what it holds.
    is_filtered: bool,
}

/// The target after the job, or the exit code.
fn model(Job { sources, target, flags, is_filtered }: &Job) -> Result<Tree, i32> {
    let has = |flag| flags.contains(&flag);
    let is_excluded = |key: &str| *is_filtered && key.split('/').any(|name| name == "b");
    let target_is_file = matches!(target.get(""), Some(Some(_)));
    if has("-atomic") && !target.is_empty() || target_is_file && (sources.len() > 1 || sources[0][""].is_none()) {
        return Err(255);
    }
    let mut listing = Tree::new();
    for (index, source) in sources.iter().enumerate() {
        let only_contents = source[""].is_none() && (has("-update") || has("-overwrite"));
        let is_the_target = only_contents || sources.len() == 1 && (target.is_empty() || target_is_file);
        let top = if is_the_target { String::new() } else { format!("/s{index}") };
        for (key, node) in source.iter().filter(|(key, _)| !(is_excluded(key) || only_contents && key.is_empty())) {
            if listing.insert(format!("{top}{key}"), *node).is_some() {
                return Err(254);
            }
        }
    }
    let mut after = target.clone();
    after.extend(has("-atomic").then(|| (String::new(), None)));
    after.retain(|key, _| !(has("-atomic") && listing.contains_key(key)));
    for (key, node) in &listing {
        let clashes = after.get(key).is_some_and(|old| old.is_some() != node.is_some());
        if clashes && (!has("-delete") || after.keys().any(|old| is_at_or_below(old, key) && is_excluded(old))) {
            return Err(25);
        }
        after.retain(|old, _| !(clashes && is_at_or_below(old, key)));
        after.extend(ancestors(key).map(|ancestor| (ancestor.to_owned(), None)));
        if has("-update") || has("-overwrite") || target_is_file || !after.contains_key(key) {
            after.insert(key.clone(), *node);
        }
    }
    let needed: Vec<String> =
        after.keys().filter(|key| listing.contains_key(*key) || is_excluded(key)).cloned().collect();
    after.retain(|key, _| !has("-delete") || key.is_empty() || needed.iter().any(|needed| is_at_or_below(needed, key)));
    Ok(after)
}

fn tree() -> impl Strategy<Value = Tree> {
    let content = || sample::select(&["", "x", "y", "longer"][..]);
    let key = collection::vec(sample::select(&NAMES[..]), 1..4).prop_map(|names| format!("/{}", names.join("/")));
    let directory = collection::vec((key, option::weighted(0.8, content())), 0..6).prop_map(|entries| {
        let parents = entries.iter().flat_map(|(key, _)| ancestors(key)).chain([""]).map(|key| (key.to_owned(), None));
        entries.iter().cloned().chain(parents).collect()
    });
    prop_oneof![6 => directory, 1 => content().prop_map(|content| [(String::new(), Some(content))].into())]
}

fn job() -> impl Strategy<Value = Job> {
    const FLAGS: [&[&str]; 9] = [
        &[],
        &["-direct"],
        &["-atomic"],
        &["-update"],
        &["-overwrite", "-direct"],
        &["-update", "-append", "-pp"],
        &["-update", "-delete"],
        &["-update", "-delete", "-skipcrccheck"],
        &["-overwrite", "-delete"],
    ];
    let sources = prop_oneof![3 => collection::vec(tree(), 1), 1 => collection::vec(tree(), 2)];
    (sources, option::weighted(0.8, tree()), sample::select(&FLAGS[..]), any::<bool>()).prop_map(
        |(sources, target, flags, is_filtered)| Job {
            sources,
            target: target.unwrap_or_default(),
            flags: flags.into(),
            is_filtered,
        },
    )
}

fn build(sandbox: &Sandbox, top: &str, tree: &Tree) {
    for (key, node) in tree {
        match node {
            Some(content) => sandbox.write(&format!("{top}{key}"), content),
            None => sandbox.mkdir(&format!("{top}{key}")),
        }
    }
}

/// A report's lines for files, without the evidence that only a real run has.
fn changes(sandbox: &Sandbox, report: &str) -> BTreeSet<String> {
    let text = String::from_utf8(sandbox.read(report)).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let fields =
        |line: serde_json::Value| ["source", "target", "outcome", "reason", "bytes"].map(|name| line[name].to_string());
    lines.map(|line| fields(line).join(" ")).collect()
}

/// `from` and `to` are each a sandbox directory and its URI.
fn check(job: &Job, from: (&str, &str), to: (&str, &str)) {
    let sandbox = Sandbox::new();
    sandbox.write("local/filters", ".*/b(/.*)?");
    sandbox.mkdir(to.0);
    build(&sandbox, &format!("{}/t", to.0), &job.target);
    // Where times decide, the sources are newer.
    std::thread::sleep(std::time::Duration::from_millis(15));
    let mut args: Vec<String> = job.flags.iter().map(|flag| flag.to_string()).collect();
    args.extend(job.is_filtered.then(|| "-filters=filters".to_owned()));
    for (index, source) in job.sources.iter().enumerate() {
        build(&sandbox, &format!("{}/s{index}", from.0), source);
        args.push(format!("{}/s{index}", from.1));
    }
    args.push(format!("{}/t", to.1));
    let tool = Tool::local().within(&sandbox).arg("-Ddfs.replication=1");
    let before = sandbox.tree(to.0);
    let dry_run = tool.clone().args(["--dry-run", "--report=plan"]).run(&args);
    assert_eq!(sandbox.tree(to.0), before, "{dry_run}");
    let outcome = tool.arg("--report=report").run(args);
    let describe = |(key, node): (&String, &Option<&str>)| {
        (format!("t{key}"), node.map_or("dir".into(), |text| format!("'{text}'")))
    };
    let (expected, found) = (model(job), sandbox.tree(to.0));
    let outcome = outcome.exits(expected.as_ref().err().copied().unwrap_or(0));
    dry_run.exits(expected.as_ref().err().copied().unwrap_or(0));
    match expected {
        Ok(after) => {
            assert_eq!(found, after.iter().map(describe).collect(), "{outcome}");
            assert_eq!(changes(&sandbox, "local/plan"), changes(&sandbox, "local/report"));
        }
        Err(25) => {
            assert!(
                job.target.iter().map(describe).all(|(path, _)| found.contains_key(&path)),
                "something was deleted"
            );
            assert!(!found.keys().any(|path| path.contains(".distcp.tmp")), "{found:?}");
        }
        Err(_) => assert_eq!(found, job.target.iter().map(describe).collect(), "{outcome}"),
    }
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn on_local_files(job in job()) {
        check(&job, ("local/in", "file://{local}/in"), ("local/out", "file://{local}/out"));
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn between_clusters(job in job()) {
        check(&job, ("a", "{a}"), ("b", "{b}"));
    }
}
