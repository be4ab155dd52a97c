//! Jobs whose own processes are killed, frozen or interrupted.

use integration_tests::process::Signal;
use integration_tests::{Running, Sandbox, Tool, wait_for, yarn};

use crate::support::{
    assert_copied, assert_only_kept_parts_are_left, has_staging, journal_has, spreading, temporary_files,
    write_large_files, writing_container,
};

/// A job that is slow enough to be caught in the act.
fn start(tool: Tool, sandbox: &Sandbox, bandwidth: &str) -> (Running, String) {
    write_large_files(sandbox, 4);
    let settings = ["-Drdistcp.divide.from.bytes=8m", "-Drdistcp.worker.lease.ms=8000", "--max-bandwidth", bandwidth];
    let mut job = spreading(tool, sandbox).spawn(settings.into_iter().chain(["-pb", "-m", "3", "{a}/s", "{b}/t"]));
    let id = job.application_id();
    (job, id)
}

#[test]
fn a_killed_worker_has_its_work_redone() {
    let sandbox = Sandbox::new();
    let (job, id) = start(Tool::jar(), &sandbox, "3M");
    writing_container(&sandbox, &id, false).signal(Signal::SIGKILL).unwrap();
    let outcome = job.wait().success().says("A worker was lost, and its splits will be redone");
    assert_eq!(outcome.counter("Files Copied") + outcome.counter("Files Skipped"), 4);
    assert_copied(&sandbox);
}

#[test]
fn a_frozen_worker_is_replaced_when_its_lease_is_over() {
    let sandbox = Sandbox::new();
    let (job, id) = start(Tool::standalone(), &sandbox, "3M");
    writing_container(&sandbox, &id, false).signal(Signal::SIGSTOP).unwrap();
    job.wait().success().says("was silent for 8 s");
    assert_copied(&sandbox);
}

#[test]
#[ignore = "long: waits out a lease"]
fn a_worker_that_wakes_up_late_publishes_nothing() {
    let sandbox = Sandbox::new();
    let (mut job, id) = start(Tool::standalone(), &sandbox, "1M");
    let worker = writing_container(&sandbox, &id, false);
    worker.signal(Signal::SIGSTOP).unwrap();
    job.wait_for_output("was silent for 8 s");
    worker.signal(Signal::SIGCONT).unwrap();
    wait_for("the worker to end", || worker.pid().is_none().then_some(()));
    assert!(worker.log("stderr").contains("handled 0 files"), "{}", worker.log("stderr"));
    assert_eq!(job.wait().success().counter("Files Copied"), 4);
    assert_copied(&sandbox);
}

#[test]
fn a_second_master_finishes_the_same_job() {
    let sandbox = Sandbox::new();
    let (job, id) = start(Tool::standalone(), &sandbox, "4M");
    writing_container(&sandbox, &id, true).signal(Signal::SIGKILL).unwrap();
    job.wait().success();
    assert_copied(&sandbox);
    assert!(!has_staging(&id));
}

#[test]
fn a_second_master_does_not_overwrite_what_the_first_has_finished() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/done", "early");
    write_large_files(&sandbox, 1);
    let flags = [
        "-Drdistcp.divide.from.bytes=8m",
        "-Drdistcp.worker.lease.ms=8000",
        "--report=report",
        "--max-bandwidth=800K",
        "-pb",
        "-overwrite",
        "{a}/s",
        "{b}/t",
    ];
    let mut job = Tool::standalone().within(&sandbox).arg("-Ddfs.replication=1").spawn(flags);
    let id = job.application_id();
    job.wait_until("a saved journal", || journal_has(&id, "/done"));
    let first = sandbox.status("b/t/done").file_id;
    writing_container(&sandbox, &id, true).signal(Signal::SIGKILL).unwrap();
    assert_eq!(job.wait().success().counter("Files Copied"), 2);
    assert_eq!(sandbox.status("b/t/done").file_id, first);
    assert_eq!(String::from_utf8(sandbox.read("local/report")).unwrap().lines().count(), 3);
    assert_copied(&sandbox);
}

#[test]
fn sigterm_kills_the_application_and_leaves_only_what_a_resumed_job_can_use() {
    let sandbox = Sandbox::new();
    let (mut job, id) = start(Tool::jar(), &sandbox, "300K");
    writing_container(&sandbox, &id, false);
    job.signal(Signal::SIGTERM);
    let outcome = job.wait().exits(143).says("failed with state KILLED");
    assert_eq!(yarn::ended_application(&id).unwrap().final_status, "KILLED");
    assert_only_kept_parts_are_left(&sandbox, &outcome);
}

#[test]
fn the_client_clears_up_after_a_kill_in_yarn() {
    let sandbox = Sandbox::new();
    let (job, id) = start(Tool::standalone(), &sandbox, "300K");
    writing_container(&sandbox, &id, true);
    Tool::new("yarn").run(["application", "-kill", &id]).success();
    let outcome = job.wait().exits(25).says("failed with state KILLED");
    assert_only_kept_parts_are_left(&sandbox, &outcome);
}

#[test]
fn the_next_run_clears_up_when_client_and_master_both_died() {
    let sandbox = Sandbox::new();
    let (mut job, id) = start(Tool::standalone().arg("-Dmapreduce.am.max-attempts=1"), &sandbox, "300K");
    let master = writing_container(&sandbox, &id, true);
    job.signal(Signal::SIGKILL);
    master.signal(Signal::SIGKILL).unwrap();
    assert_eq!(yarn::ended_application(&id).unwrap().state, "FAILED");
    assert!(!temporary_files(&sandbox, "b").is_empty());
    Tool::standalone().within(&sandbox).run(["-update", "{a}/s", "{b}/t"]).success();
    assert_copied(&sandbox);
    // The dead job's own command may yet be run again.
    assert!(has_staging(&id));
    Tool::standalone().run(["--discard", &id.replace("application", "job")]).success();
    assert!(!has_staging(&id));
}

#[test]
fn an_interrupted_local_job_leaves_nothing_temporary() {
    let sandbox = Sandbox::new();
    write_large_files(&sandbox, 1);
    let mut job = Tool::local().within(&sandbox).spawn(["--max-bandwidth", "100K", "{a}/s", "{b}/t"]);
    wait_for("a temporary file", || temporary_files(&sandbox, "b").pop());
    job.signal(Signal::SIGINT);
    job.wait().exits(130);
    assert_eq!(sandbox.tree("b/t").into_keys().collect::<Vec<_>>(), ["d0"]);
}
