//! Files that are open, or that change while the job runs.

use integration_tests::content::pattern;
use integration_tests::{MIB, Running, Sandbox, Tool, wait_for};

use crate::open_file::OpenFile;
use crate::support::{assert_copied, temporary_files};

/// Returns when the job is in the middle of its first file.
fn start_slowly(sandbox: &Sandbox, flags: &[&str]) -> Running {
    let tool = Tool::local().within(sandbox).arg("--max-bandwidth=3M");
    let job = tool.spawn(flags.iter().chain(&["{a}/s", "{b}/t"]));
    wait_for("a temporary file", || temporary_files(sandbox, "b").pop());
    job
}

#[test]
fn an_open_source_is_named_and_not_copied() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/open", "half");
    let _writer = OpenFile::append_to(&sandbox, "a/s/open");
    let outcome =
        Tool::local().within(&sandbox).run(["-i", "{a}/s", "{b}/t"]).success().says("s/open: it is open for writing");
    assert_eq!(outcome.counter("Files Failed"), 1);
    assert!(sandbox.list("b/t").is_empty());
}

#[test]
fn an_open_source_that_shows_no_bytes_does_not_equal_an_empty_copy() {
    let sandbox = Sandbox::new();
    ["a/s/open", "b/t/open"].iter().for_each(|path| sandbox.write(path, ""));
    let _writer = OpenFile::append_to(&sandbox, "a/s/open");
    let tool = Tool::local().within(&sandbox);
    tool.run(["-update", "{a}/s", "{b}/t"]).exits(25).says("s/open: it is open for writing");
    assert_ne!(tool.run(["--src", "{a}/s", "--dest", "{b}/t", "--update", "--deleteOnSuccess"]).exit, 0);
    assert!(sandbox.exists("a/s/open"));
}

#[test]
fn a_target_that_another_client_writes_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "new content");
    sandbox.write("b/t/f", "old");
    let _writer = OpenFile::append_to(&sandbox, "b/t/f");
    for flags in [&["-update", "-i"][..], &["-overwrite", "-direct"]] {
        let outcome = Tool::local().within(&sandbox).run(flags.iter().chain(&["{a}/s", "{b}/t"]));
        outcome.exits(25).says("t/f: another client has it open for writing");
    }
    assert_eq!((sandbox.list("b/t").len(), sandbox.read("b/t/f")), (1, b"old".to_vec()));
}

#[test]
fn a_source_that_grows_on_the_way_is_copied_again() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", pattern(12 * MIB, 0));
    let job = start_slowly(&sandbox, &[]);
    sandbox.append("a/s/f", "more");
    assert_eq!(job.wait().success().counter("Bytes Copied"), 12 * MIB as u64 + 4);
    assert_copied(&sandbox);
}

#[test]
fn a_source_that_is_replaced_by_a_shorter_one_is_copied_as_it_is_then() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/first", pattern(12 * MIB, 0));
    sandbox.write("a/s/second", pattern(9 * MIB, 1));
    let job = start_slowly(&sandbox, &[]);
    sandbox.write("a/s/first", "short");
    sandbox.write("a/s/second", "shorter");
    job.wait().success();
    assert_copied(&sandbox);
}

#[test]
fn a_source_that_vanishes_fails_by_name_and_its_old_copy_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", pattern(12 * MIB, 0));
    sandbox.write("b/t/f", "old");
    let job = start_slowly(&sandbox, &["-update", "-delete"]);
    sandbox.remove("a/s/f");
    job.wait().exits(25).says("s/f: it is gone since it was listed");
    assert_eq!((sandbox.list("b/t").len(), sandbox.read("b/t/f")), (1, b"old".to_vec()));
}
