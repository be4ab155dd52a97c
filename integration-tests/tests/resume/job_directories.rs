//! Where an unfinished job is kept, for how long, and which ids are refused.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use integration_tests::cluster::Hdfs;
use integration_tests::{Gateway, Job, NOTHING, Place, Rerun, Sandbox, process, staging};
use serde_json::Value;

use crate::support::{CONTINUING, FailedJob};

const FLAGS: [&str; 2] = ["--resume", "--discard"];

#[test]
fn an_unknown_id_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=1"]);
    let job = Job::new(&sandbox, Place::Local, "{a}/s {b}/t");
    let finished = job.run().success().job_id();
    assert_eq!(staging::job_directory(&finished), None);
    for id in [&finished, "job_1700000000000_0042", "job_local1_0001"] {
        for flag in FLAGS {
            job.generic.run([flag, id]).exits(255).says("no unfinished job").says(id);
        }
    }
}

#[test]
fn an_id_is_neither_a_path_nor_a_prefix_and_takes_no_other_arguments() {
    let failed = FailedJob::new(Place::Local, "{a}/s {b}/t");
    let id = failed.outcome.job_id();
    for flag in FLAGS {
        for rest in ["..", "*", &id[..id.len() - 1], &format!("{id} -overwrite"), &format!("{id} {{a}}/s {{b}}/u")] {
            failed.run(&format!("{flag} {rest}")).exits(255);
        }
    }
    assert!(failed.directory().is_some() && !failed.sandbox.exists("b/t/z/secret"));
}

#[test]
fn a_running_job_is_neither_resumed_nor_discarded_nor_continued() {
    for place in [Place::Local, Place::Yarn] {
        let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
        sandbox.fill("a/s", &["x1=1", "x2=2"]);
        gateway.hold_at(|call| call.op == "OPEN");
        let args = format!("--src {} --dest {{b}}/t --groupBy .*/(x).", gateway.uri("{root}/s"));
        let job = Job::new(&sandbox, place, &args).with(["-Drdistcp.worker.lease.ms=6000"]);
        let mut first = job.spawn();
        gateway.await_hold(&mut first);
        let id = first.job_id();
        for flag in FLAGS {
            job.generic.run([flag, &id]).exits(255).says("still running");
        }
        job.run().never_says(CONTINUING);
        gateway.release();
        let outcome = first.wait().success();
        assert_eq!(sandbox.files("b/t"), ["x=12"], "{outcome}");
    }
}

#[test]
fn a_directory_from_a_later_release_is_refused_and_left_alone() {
    let failed = FailedJob::new(Place::Local, "{a}/s {b}/t");
    let (sandbox, path) = (&failed.sandbox, failed.directory().unwrap() + "/job.json");
    let description: Value = serde_json::from_slice(&sandbox.read(&path)).unwrap();
    assert_eq!(description["version"], 1);
    let later = r#"{"version":2,"everything":"else has changed"}"#;
    sandbox.write(&path, later);
    for flag in FLAGS {
        failed.run(&format!("{flag} {}", failed.outcome.job_id())).exits(255).says("later release");
    }
    failed.job.run().never_says(CONTINUING);
    assert_eq!(sandbox.read(&path), later.as_bytes());
}

#[test]
fn a_discarded_job_is_gone_and_its_finished_files_stay() {
    let failed = FailedJob::new(Place::Local, "{a}/s {b}/t");
    let id = failed.outcome.job_id();
    failed.run(&format!("--discard {id}")).success();
    failed.assert_no_job_directory();
    assert_eq!(failed.sandbox.files("b/t"), ["done=1", "edited=old", "z/gone=2"]);
    failed.run(&format!("--resume {id}")).exits(255).says("no unfinished job");
}

#[test]
fn a_later_job_removes_a_directory_seven_days_after_its_last_change() {
    let failed = FailedJob::new(Place::Local, "-atomic {a}/s {b}/t");
    let (sandbox, directory) = (&failed.sandbox, failed.directory().unwrap());
    for (hours, stays) in [(7 * 24 - 1, true), (7 * 24 + 1, false)] {
        let time = SystemTime::now() - Duration::from_secs(hours * 3600);
        let setting = format!("mtime={}", time.duration_since(UNIX_EPOCH).unwrap().as_millis());
        let entries = sandbox.tree(&directory).into_keys().map(|name| format!("{directory}/{name}"));
        entries.chain([directory.clone()]).for_each(|path| sandbox.set(&path, &[&setting]));
        failed.run("--local -update {a}/s {b}/other").success();
        assert_eq!(failed.directory().is_some(), stays, "after {hours} hours");
    }
    assert_eq!(sandbox.leftovers("b"), NOTHING);
}

#[test]
fn a_job_between_local_files_is_kept_on_local_disk() {
    for how in Rerun::BOTH {
        let sandbox = Sandbox::new();
        sandbox.fill("local/s", &["f=1"]);
        sandbox.link("local/s/link", "../late");
        sandbox.mkdir("local/tmp");
        let job = Job::new(&sandbox, Place::Local, "file://{local}/s file://{local}/t");
        let job = Job { generic: job.generic.env("TMPDIR", sandbox.local_dir().join("tmp")), ..job };
        let failed = job.run().exits(25);
        let (jobs, id) = (format!("local/tmp/rdistcp-jobs-{}", process::user_name()), failed.job_id());
        assert!(sandbox.tree(&jobs).keys().any(|name| staging::is_job_directory(name, &id)), "{failed}");
        assert_eq!(staging::job_directory(&id), None);

        sandbox.write("local/late", "2");
        job.rerun(how, &failed).success();
        assert_eq!(sandbox.files("local/t"), ["f=1", "link=2"]);
        assert_eq!(sandbox.files("local/tmp"), NOTHING);
    }
}
