//! `--resume`, and the same command again.

use integration_tests::cluster::Hdfs;
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::s3::{ACCESS_KEY, SECRET_KEY};
use integration_tests::{Gateway, Job, MIB, NOTHING, Place, Rerun, Sandbox, Tool, staging};

use crate::support::{CONTINUING, FailedJob};

/// The target was missing, so the first run made it the copy of the source. A new job would copy into it.
#[test]
fn a_failed_job_is_finished_in_its_own_layout_from_the_sources_as_they_are_now() {
    let (apache, src_dest) = ("--report report {a}/s {b}/t", "--report report --src {a}/s --dest {b}/t");
    for (place, args, how) in [
        (Place::Local, apache, Rerun::ById),
        (Place::Local, apache, Rerun::SameCommand),
        (Place::Local, src_dest, Rerun::ById),
        (Place::Local, src_dest, Rerun::SameCommand),
        (Place::Yarn, apache, Rerun::SameCommand),
        (Place::Yarn, src_dest, Rerun::ById),
    ] {
        let failed = FailedJob::new(place, args);
        let (sandbox, id) = (&failed.sandbox, failed.outcome.job_id());
        assert_eq!(failed.outcome.advice(), format!("--resume {id}"));
        let done = sandbox.status("b/t/done").file_id;
        sandbox.fill("a/s", &["edited=new", "z/late=4"]);

        let outcome = failed.job.rerun(how, &failed.outcome).success();
        assert_eq!(sandbox.files("b/t"), sandbox.files("a/s"), "{outcome}");
        assert_eq!(sandbox.status("b/t/done").file_id, done, "{outcome}");
        assert_eq!(outcome.application_id().is_some(), place == Place::Yarn, "{outcome}");
        let report = String::from_utf8(sandbox.read("local/report")).unwrap();
        let is_done_earlier = |line: &&str| line.contains(r#""outcome":"skipped","reason":"done-earlier""#);
        assert_eq!(report.lines().filter(is_done_earlier).count(), 2, "{report}");
        assert_eq!(outcome.counter(if args == apache { "Files Skipped" } else { "FILES_SKIPPED" }), 2, "{outcome}");
        if how == Rerun::SameCommand {
            outcome.says(&format!("{CONTINUING} {id}"));
        }
        failed.assert_no_job_directory();
    }
}

#[test]
fn a_resumed_mirror_deletes_what_has_left_the_source_and_restores_what_has_left_the_target() {
    for (how, target) in [(Rerun::ById, "b/t"), (Rerun::SameCommand, "s3/t")] {
        let side = target.trim_end_matches("/t");
        let failed = FailedJob::new(Place::Local, &format!("-overwrite -delete {{a}}/s {{{side}}}/t"));
        failed.sandbox.remove("a/s/z/gone");
        failed.sandbox.remove(&format!("{target}/done"));
        let outcome = failed.job.rerun(how, &failed.outcome).success();
        assert_eq!(failed.sandbox.files(target), ["done=1", "edited=old", "z/secret=3"], "{outcome}");
    }
}

#[test]
fn a_job_can_fail_and_be_resumed_more_than_once() {
    let failed = FailedJob::new(Place::Local, "{a}/s {b}/t");
    failed.sandbox.set("a/s/z/secret", &["mode=600"]);
    let second = failed.job.run().exits(25).says(CONTINUING);
    let third = failed.job.follow_advice(&second).exits(25);
    failed.sandbox.set("a/s/z/secret", &["mode=644"]);
    failed.job.follow_advice(&third).success();
    assert_eq!(failed.sandbox.files("b/t"), failed.sandbox.files("a/s"));
    failed.assert_no_job_directory();
}

#[test]
fn an_atomic_job_publishes_once_when_it_is_resumed() {
    for how in Rerun::BOTH {
        let failed = FailedJob::new(Place::Local, "-atomic {a}/s {b}/t");
        assert!(!failed.sandbox.exists("b/t"));
        failed.sandbox.remove("a/s/z/gone");
        failed.job.rerun(how, &failed.outcome).success();
        assert_eq!(failed.sandbox.files("b"), ["t/done=1", "t/edited=old", "t/z/secret=3"]);
        assert_eq!(failed.sandbox.list("b").len(), 1);
    }
}

#[test]
fn a_job_is_resumed_from_another_host() {
    let failed = FailedJob::new(Place::Local, "{a}/s {b}/t");
    let elsewhere = Sandbox::new();
    let tool = failed.job.generic.clone().within(&elsewhere).env("TMPDIR", elsewhere.local_dir());
    tool.run(["--resume", &failed.outcome.job_id()]).success();
    assert_eq!(failed.sandbox.files("b/t"), failed.sandbox.files("a/s"));
}

#[test]
fn a_resumed_job_keeps_its_delete_cap() {
    let failed = FailedJob::new(Place::Local, "--max-delete 1 -update -delete {a}/s {b}/t");
    failed.sandbox.fill("b/t", &["x=1", "y=2"]);
    failed.job.rerun(Rerun::ById, &failed.outcome).exits(25).says("--max-delete");
    assert!(failed.sandbox.exists("b/t/x") && failed.sandbox.exists("b/t/y"));
}

#[test]
fn a_killed_job_is_resumed_under_its_own_ceiling() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", pattern(9 * MIB, 0));
    let job = Job::new(&sandbox, Place::Local, "--max-bandwidth=100K {a}/s {b}/t");
    let mut first = job.spawn();
    first.wait_until("a temporary file", || !sandbox.leftovers("b").is_empty());
    first.signal(Signal::SIGTERM);
    let mut second = job.generic.spawn(first.wait().exits(143).advice().split(' '));
    second.wait_for_output("The bandwidth ceiling");
    second.signal(Signal::SIGTERM);
    job.generic.run(["--discard", &second.wait().exits(143).job_id()]).success();
}

#[test]
fn a_job_whose_client_and_master_were_killed_is_resumed_under_hadoop_jar() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    sandbox.fill("a/s", &["d/f=1", "slow=2"]);
    gateway.hold_at(|call| call.op == "OPEN" && call.path.ends_with("/slow"));
    let job = Job::new(&sandbox, Place::Yarn, &format!("{} {{b}}/t", gateway.uri("{root}/s")));
    let mut first = job.spawn();
    gateway.await_hold(&mut first);
    let id = first.crash().job_id();
    Tool::jar().run(["-Drdistcp.worker.lease.ms=2000", "--resume", &id]).success();
    assert_eq!(sandbox.files("b/t"), ["d/f=1", "slow=2"]);
    assert_eq!(staging::job_directory(&id), None);
}

#[test]
fn another_command_or_one_that_has_succeeded_is_not_continued() {
    let failed = FailedJob::new(Place::Local, "{a}/s {b}/t");
    failed.run("--local {a}/s {b}/u").success().never_says(CONTINUING);
    failed.job.run().success().says(CONTINUING);
    failed.job.run().success().never_says(CONTINUING);
    assert_eq!(failed.sandbox.files("b/t/s"), failed.sandbox.files("a/s"));
}

#[test]
fn the_same_command_copies_everything_again_if_the_target_was_removed() {
    for args in ["{a}/s {b}/t", "--src {a}/s --dest {b}/t"] {
        let failed = FailedJob::new(Place::Local, args);
        failed.sandbox.remove("b/t");
        let outcome = failed.job.run().success();
        assert_eq!(failed.sandbox.files("b/t"), failed.sandbox.files("a/s"), "{outcome}");
    }
}

#[test]
fn a_secret_among_the_arguments_is_not_stored_and_the_same_command_continues() {
    let args = format!("--src {{a}}/s --dest {{s3}}/t --s3Key {ACCESS_KEY} --s3Secret {SECRET_KEY}");
    let failed = FailedJob::new(Place::Local, &args);
    let (sandbox, directory) = (&failed.sandbox, failed.directory().unwrap());
    failed.outcome.clone().says("To resume, run the same command again.").never_says(SECRET_KEY);
    for (name, _) in sandbox.tree(&directory).into_iter().filter(|(_, label)| label != "dir") {
        let content = sandbox.read(&format!("{directory}/{name}"));
        assert!(!String::from_utf8_lossy(&content).contains(SECRET_KEY), "the secret is in {name}");
    }
    failed.job.run().success().says(CONTINUING);
    assert_eq!(sandbox.files("s3/t"), sandbox.files("a/s"));
    assert_eq!(sandbox.leftovers("s3"), NOTHING);
}
