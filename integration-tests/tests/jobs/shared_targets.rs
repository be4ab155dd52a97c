//! Targets that fill up, lock a job out, or have another job in them.

use integration_tests::content::pattern;
use integration_tests::{MIB, NOTHING, Sandbox, Tool, wait_for};

use crate::support::{assert_copied, temporary_files};

#[test]
fn a_full_quota_fails_the_job_with_the_arguments_that_resume_it() {
    let sandbox = Sandbox::new();
    (0..6).for_each(|index| sandbox.write(&format!("a/s/f {index}"), "x"));
    sandbox.call("PUT", "b", "SETQUOTA", &[("namespacequota", "5")]);
    let tool = Tool::local().within(&sandbox).arg("-Drdistcp.worker.small.files=2");
    let outcome = tool.run(["{a}/s", "{b}/t"]).exits(25).says("NameSpace quota");
    assert_eq!(temporary_files(&sandbox, "b"), NOTHING);
    sandbox.call("PUT", "b", "SETQUOTA", &[("namespacequota", "100")]);
    assert!(Tool::standalone().run_typed(&outcome.advice()).success().counter("Files Skipped") > 0);
    assert_copied(&sandbox);
}

#[test]
fn a_temporary_file_that_could_not_be_removed_goes_with_the_next_run() {
    for tool in [Tool::local(), Tool::standalone()] {
        let sandbox = Sandbox::new();
        sandbox.write("a/s/f", pattern(9 * MIB, 0));
        ["a/staging", "b/t"].into_iter().for_each(|directory| sandbox.mkdir(directory));
        ["a/staging", "b/t"].into_iter().for_each(|directory| sandbox.set(directory, &["mode=777"]));
        let tool =
            tool.within(&sandbox).user("alice").arg(sandbox.expand("-Dyarn.app.mapreduce.am.staging-dir={a}/staging"));
        let job = tool.spawn(["-Ddfs.replication=1", "--max-bandwidth=3M", "-update", "{a}/s", "{b}/t"]);
        wait_for("a temporary file", || temporary_files(&sandbox, "b").pop());
        sandbox.set("b/t", &["mode=755"]);
        job.wait().exits(25).says("Permission denied");
        assert_eq!(temporary_files(&sandbox, "b").len(), 1);
        sandbox.set("b/t", &["mode=777"]);
        tool.run(["-Ddfs.replication=1", "-update", "{a}/s", "{b}/t"]).success();
        assert_copied(&sandbox);
    }
}

#[test]
fn two_jobs_share_a_target_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("a/slow/d/large", pattern(9 * MIB, 0));
    sandbox.write("a/quick/d/small", "small");
    let tool = Tool::local().within(&sandbox).arg("-Ddfs.replication=1");
    let slow = tool.spawn(["--max-bandwidth=3M", "-update", "{a}/slow", "{b}/t"]);
    let temporary = wait_for("a temporary file", || temporary_files(&sandbox, "b").pop());
    let begun = sandbox.status(&temporary).file_id;
    tool.run(["-update", "{a}/quick", "{b}/t"]).success();
    slow.wait().success();
    assert_eq!(sandbox.status("b/t/d/large").file_id, begun, "the slow job had to start again");
    assert_eq!((sandbox.read("b/t/d/large"), sandbox.read("b/t/d/small")), (pattern(9 * MIB, 0), b"small".to_vec()));
}
