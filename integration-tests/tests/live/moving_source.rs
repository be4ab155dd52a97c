//! `--live`.

use integration_tests::content::pattern;
use integration_tests::{FAILED, MIB, Sandbox, Tool};

use crate::open_file::OpenFile;
use crate::support::{await_readable, local, start_slowly, words};

#[test]
fn a_file_that_vanishes_is_named_and_keeps_its_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", pattern(12 * MIB, 0));
    sandbox.write("b/t/f", "old");
    let job = start_slowly(&sandbox, "--live -update -delete");
    sandbox.remove("a/s/f");
    let outcome = job.wait().success().says("s/f: gone since it was listed");
    assert_eq!((outcome.counter("Paths Vanished"), outcome.counter("Files Failed")), (1, 0), "{outcome}");
    assert_eq!(sandbox.files("b/t"), ["f=old"]);
}

#[test]
fn an_unreadable_file_still_fails_the_job() {
    let sandbox = Sandbox::new();
    sandbox.write_with("a/s/secret", "x", &["mode=600"]);
    local(&sandbox).user("alice").run(words("--live -update {a}/s {b}/t")).exits(FAILED).says("s/secret");
}

#[test]
fn an_open_file_is_copied_so_far_and_extended_later() {
    for (source, target) in [("{a}/s", "b/t"), ("{web-a}/s", "b/t"), ("{a}/s", "s3/t"), ("{a}/s", "local/t")] {
        let (sandbox, content) = (Sandbox::new(), pattern(3 * MIB / 2, 0));
        sandbox.write_with("a/s/log", &content[..1000], &["blocksize=1048576"]);
        let mut log = OpenFile::append_to(&sandbox, "a/s/log");
        log.write(&content[1000..]);
        await_readable(&sandbox, "a/s/log", 5 * MIB / 4);
        let copy =
            || local(&sandbox).run(["--live", "-update", "--report", "-", source, &sandbox.uri(target)]).success();

        let outcome = copy().says(r#""reason":"open""#);
        assert_eq!((outcome.counter("Files Open"), outcome.counter("Files Verified")), (1, 1), "{outcome}");
        let so_far = sandbox.read(&format!("{target}/log"));
        assert!(so_far.len() > 5 * MIB / 4 && content.starts_with(&so_far), "{} bytes", so_far.len());

        log.close();
        let outcome = copy().never_says(r#""reason":"open""#);
        assert!(sandbox.read(&format!("{target}/log")) == content);
        if target == "b/t" {
            assert_eq!(outcome.counter("Bytes Copied"), (content.len() - so_far.len()) as u64, "{outcome}");
        }
    }
}

#[test]
fn the_work_directories_of_jobs_are_neither_copied_nor_deleted() {
    let sandbox = Sandbox::new();
    let work = ["d/_temporary/0/p=1", ".hive-staging_hive_1/p=2", "d/.spark-staging-7/p=3", "f._COPYING_=4"];
    sandbox.fill("a/s", &[&work[..], &["d/done=5"]].concat());
    sandbox.write("b/t/e/_temporary/p", "theirs");
    Tool::standalone().within(&sandbox).run(words("--live -update -delete {a}/s {b}/t")).success();
    assert_eq!(sandbox.files("b/t"), ["d/done=5", "e/_temporary/p=theirs"]);
}
