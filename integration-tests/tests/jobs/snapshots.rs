//! `-diff` and `-rdiff` when a run does not get to its end, and over WebHDFS.

use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{MIB, Sandbox, Tool, wait_for};

use crate::support::{assert_copied, temporary_files};

const DIFF: [&str; 6] = ["-update", "-diff", "s1", "s2", "{a}/s", "{b}/t"];

/// Two equal trees at `s1`. By `s2` the source has swapped two names, moved a file and deleted a directory.
fn history(new_file: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    for root in ["a/s", "b/t"] {
        for name in ["f", "g", "d/x", "from/y", "to/z"] {
            sandbox.write(&format!("{root}/{name}"), name);
        }
        sandbox.set(root, &["owner=alice"]);
        for directory in ["d", "from", "to"] {
            sandbox.set(&format!("{root}/{directory}"), &["owner=alice"]);
        }
        sandbox.snapshot(root, "s1");
    }
    for (from, to) in [("f", "swap"), ("g", "f"), ("swap", "g"), ("from/y", "to/y")] {
        sandbox.rename(&format!("a/s/{from}"), &format!("a/s/{to}"));
    }
    sandbox.remove("a/s/d");
    sandbox.write_with("a/s/new", new_file, &["blocksize=1048576"]);
    sandbox.snapshot("a/s", "s2");
    sandbox
}

fn retake_target_snapshot(sandbox: &Sandbox) {
    sandbox.call("DELETE", "b/t", "DELETESNAPSHOT", &[("snapshotname", "s1")]);
    sandbox.snapshot("b/t", "s1");
}

#[test]
fn a_run_that_was_interrupted_while_copying_can_be_repeated() {
    let sandbox = history(&pattern(9 * MIB, 0));
    let tool = Tool::local().within(&sandbox);
    let mut job = tool.clone().arg("--max-bandwidth=100K").spawn(DIFF);
    wait_for("a temporary file", || temporary_files(&sandbox, "b/t").pop());
    job.signal(Signal::SIGTERM);
    job.wait().exits(143);
    tool.run(["-blocksperchunk", "2"].into_iter().chain(DIFF)).success();
    assert_copied(&sandbox);
}

#[test]
fn a_run_that_failed_among_its_moves_can_be_repeated() {
    // Locking the first fails the job while it parks the moved files, and the second while it places them.
    for locked in ["b/t/from", "b/t/to"] {
        let sandbox = history(b"new");
        sandbox.set(locked, &["mode=555"]);
        let tool = Tool::local().within(&sandbox).user("alice");
        retake_target_snapshot(&sandbox);
        tool.run(DIFF).exits(25).says("Permission denied");
        sandbox.set(locked, &["mode=755"]);
        tool.run(DIFF).success();
        assert_copied(&sandbox);
    }
}

#[test]
fn the_advice_for_a_changed_target_works() {
    let sandbox = history(b"new");
    sandbox.write("b/t/stray", "stray");
    sandbox.rename("b/t/d", "b/t/moved");
    let tool = Tool::local().within(&sandbox);
    let refusal = tool.run(DIFF).exits(25).says("DistCp sync failed");
    tool.run(refusal.stderr.split('`').nth(1).unwrap().split(' ')).success();
    retake_target_snapshot(&sandbox);
    tool.run(["-update", "-diff", "s1", "s2", "{web-a}/s", "{web-b}/t"]).success();
    assert_copied(&sandbox);
}
