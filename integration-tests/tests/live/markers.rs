//! `_SUCCESS`, in jobs without any of the flags for live data.

use integration_tests::content::pattern;
use integration_tests::{FAILED, MIB, Sandbox, Tool};

use crate::support::{local, start_slowly, words};

#[test]
fn an_old_marker_goes_first_and_the_new_one_comes_last() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/d/part", pattern(9 * MIB, 0));
    sandbox.fill("a/s", &["_SUCCESS=", "d/_SUCCESS=", "other/_SUCCESS=", "other/part=same"]);
    sandbox.fill("b/t", &["_SUCCESS=", "d/_SUCCESS=", "d/part=old", "other/_SUCCESS=", "other/part=same"]);
    let job = start_slowly(&sandbox, "-update");
    let are_there = ["_SUCCESS", "d/_SUCCESS", "other/_SUCCESS"].map(|name| sandbox.exists(&format!("b/t/{name}")));
    assert_eq!(are_there, [false, false, true]);
    job.wait().success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}

#[test]
fn no_marker_is_published_above_a_failure() {
    for (flags, code) in [("-i", 0), ("", FAILED)] {
        let sandbox = Sandbox::new();
        sandbox.fill("a/s", &["_SUCCESS=", "bad/_SUCCESS=", "good/_SUCCESS=", "good/part=1"]);
        sandbox.write_with("a/s/bad/deep/part", "2", &["mode=600"]);
        local(&sandbox).user("alice").run(words(&format!("{flags} -update {{a}}/s {{b}}/t"))).exits(code);
        let markers = Vec::from_iter(sandbox.files("b/t").into_iter().filter(|file| file.contains("_SUCCESS")));
        assert_eq!(markers, if code == 0 { &["good/_SUCCESS="][..] } else { &[] });
    }
}

#[test]
fn markers_reach_a_bucket_from_yarn_in_both_dialects() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["_SUCCESS=", "d/_SUCCESS=", "d/part=1"]);
    for (command, target) in [("{a}/s {s3}/one", "s3/one"), ("--src {a}/s --dest {s3}/two", "s3/two")] {
        Tool::standalone().within(&sandbox).run(words(command)).success();
        assert_eq!(sandbox.files(target), sandbox.files("a/s"));
    }
}

#[test]
fn under_delete_a_marker_that_the_source_has_lost_goes_before_new_files_come() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["d/e/new=1"]);
    sandbox.fill("b/t", &["d/_SUCCESS=", "d/e/_SUCCESS=", "d/e/old=2", "d/e/older=3"]);
    local(&sandbox).run(words("-update -delete --max-delete 1 {a}/s {b}/t")).exits(FAILED).says("--max-delete");
    assert_eq!(sandbox.files("b/t"), ["d/e/new=1", "d/e/old=2", "d/e/older=3"]);
}
