//! `distcp.copy.listing.class`.

use integration_tests::{Outcome, Sandbox, Tool};

use crate::{classes, entries};

const KEY: &str = "distcp.copy.listing.class";

fn upper_casing(sandbox: &Sandbox) -> Tool {
    classes::jar_with(sandbox, KEY, "UpperCaseListing")
}

fn assert_renames(flags: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/d/f", "one");
    sandbox.write("a/s/g", "two");
    sandbox.mkdir("a/s/hollow");
    let outcome = upper_casing(&sandbox).run([flags, &["{a}/s", "{b}/t"]].concat()).success();
    assert_eq!(entries(&sandbox, "b/t"), ["D dir", "D/F 'one'", "G 'two'", "HOLLOW dir"]);
    assert_eq!(outcome.counter("Files Verified"), 2, "{outcome}");
    outcome
}

#[test]
fn renames_entries_on_yarn() {
    assert!(assert_renames(&[]).application_id().is_some());
}

#[test]
fn renames_entries_locally() {
    assert_eq!(assert_renames(&["--local"]).application_id(), None);
}

#[test]
fn a_duplicate_key_ends_the_job_before_any_write() {
    let sandbox = Sandbox::new();
    for name in ["first", "twin", "Twin"] {
        sandbox.write(&format!("a/s/{name}"), name);
    }
    let outcome = upper_casing(&sandbox).run(["{a}/s", "{b}/t"]).exits(254).says("/s/twin").says("/s/Twin");
    assert_eq!(outcome.application_id(), None);
    assert!(sandbox.list("b").is_empty());
}

#[test]
fn the_standalone_executable_refuses_a_class() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let tool = Tool::local().within(&sandbox).arg(format!("-D{KEY}=UpperCaseListing"));
    tool.run(["{a}/s", "{b}/t"]).exits(255).says(KEY).says("hadoop jar");
    assert!(sandbox.list("b").is_empty());
}
