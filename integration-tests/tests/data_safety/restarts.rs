//! What a second master or a second run must not forget.

use integration_tests::cluster::Hdfs;
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::s3::{Operation, Proxy};
use integration_tests::{Gateway, Job, MIB, NOTHING, Place, Rerun, Running, Sandbox, yarn};

use crate::open_file::OpenFile;
use crate::support::{SMALL_PARTS, length, local};

const TWO_MASTERS: [&str; 1] = ["-Dmapreduce.am.max-attempts=2"];

fn kill_master(job: &mut Running) {
    yarn::master(&job.application_id()).signal(Signal::SIGKILL).unwrap();
}

#[test]
fn the_copy_of_an_unreadable_directory_outlasts_a_restart() {
    for (place, args) in [
        (Place::Yarn, "--src {a}/s --dest {s3}/t --update --ignore --syncSourceDelete"),
        (Place::Local, "-update -i -delete {a}/s {s3}/t"),
    ] {
        let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
        sandbox.write("a/s/large", pattern(16 * MIB, 0));
        sandbox.fill("a/s", &["locked/f=new"]);
        sandbox.set("a/s/locked", &["mode=700"]);
        sandbox.fill("s3/t", &["locked/f=old", "extra=x"]);
        let job = Job::new(&sandbox, place, &format!("--max-bandwidth=5M {args}")).user("alice");
        let job = job.with(proxy.options()).with(SMALL_PARTS).with(TWO_MASTERS).with(["-Drdistcp.worker.streams=1"]);
        let mut first = job.spawn();
        first.wait_until("a part", || proxy.count(Operation::UploadPart) > 0);
        let outcome = match place {
            Place::Yarn => {
                kill_master(&mut first);
                first.wait()
            }
            Place::Local => job.rerun(Rerun::SameCommand, &first.crash()),
        };
        outcome.success().says("s/locked");
        assert_eq!(sandbox.files("s3/t"), [&format!("large=@{}+0", 16 * MIB), "locked/f=old"], "{place:?}");
        assert_eq!(sandbox.leftovers("s3"), NOTHING);
    }
}

#[test]
fn a_merge_that_is_taken_up_again_holds_each_input_once() {
    for (flags, follows_advice) in [("", true), ("", false), ("--deleteOnSuccess", true), ("--appendToLastFile", false)]
    {
        let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
        sandbox.fill("a/s", &["a1=A1", "a2=A2", "b1=B1", "b2=B2"]);
        sandbox.set("a/s", &["mode=777"]);
        sandbox.set("a/s/b2", &["mode=600"]);
        let args = format!("--src {} --dest {{b}}/t --groupBy .*/([ab])[0-9] {flags}", gateway.uri("{root}/s"));
        let job = Job::new(&sandbox, Place::Local, &args).user("alice");
        gateway.hold_reads_of("/b2");
        let mut first = job.spawn();
        first.wait_until("the first group", || gateway.is_holding() && sandbox.exists("b/t/a"));
        gateway.release();
        let failed = first.wait().exits(1).says("s/b2");
        sandbox.set("a/s/b2", &["mode=644"]);
        let outcome = if follows_advice { job.follow_advice(&failed) } else { job.run() }.success();
        assert_eq!(sandbox.files("b/t"), ["a=A1A2", "b=B1B2"], "{outcome}");
        assert_eq!(sandbox.files("a/s").len(), if flags == "--deleteOnSuccess" { 0 } else { 4 });
    }
}

#[test]
fn a_file_that_was_written_directly_is_whole_after_the_printed_command() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", pattern(9 * MIB, 0));
    sandbox.mkdir("b/t");
    let job = Job::new(&sandbox, Place::Yarn, "--max-bandwidth=3M -direct {a}/s {b}/t");
    let mut first = job.spawn();
    first.wait_until("a block", || length(&sandbox, "b/t/s/f") > 0);
    kill_master(&mut first);
    job.follow_advice(&first.wait().exits(25)).success();
    assert_eq!(sandbox.files("b/t/s"), sandbox.files("a/s"));
    assert_eq!(sandbox.list("b/t").len(), 1);
}

#[test]
fn the_same_command_recovers_the_file_that_a_killed_run_left_open() {
    for (flags, copy) in [("-update -append", "b/t/f"), ("-update -direct", "b/t/f"), ("-direct", "b/t/s/f")] {
        let sandbox = Sandbox::new();
        sandbox.write_with("a/s/f", pattern(10 * MIB, 0), &["blocksize=1048576"]);
        sandbox.write_with("b/t/f", pattern(MIB, 0), &["blocksize=1048576"]);
        let job = Job::new(&sandbox, Place::Local, &format!("--max-bandwidth=4M {flags} {{a}}/s {{b}}/t"));
        let mut first = job.spawn();
        first.wait_until("a new block", || length(&sandbox, copy) > MIB);
        first.crash();
        let outcome = job.run().success();
        assert!(sandbox.read(copy) == pattern(10 * MIB, 0), "{outcome}");
        assert_eq!(sandbox.leftovers("b"), NOTHING);
    }
}

#[test]
fn a_restart_leaves_another_clients_open_file_alone() {
    for place in [Place::Yarn, Place::Local] {
        let (sandbox, names) = (Sandbox::new(), ["f", "g"]);
        for name in names {
            sandbox.write(&format!("a/s/{name}"), pattern(9 * MIB, 0));
            sandbox.write(&format!("b/t/{name}"), "old");
        }
        let job = Job::new(&sandbox, place, "--max-bandwidth=3M -m 1 -overwrite -direct {a}/s {b}/t");
        let job = job.with(TWO_MASTERS).with(["-Drdistcp.worker.streams=1"]);
        let (mut first, copies) = (job.spawn(), names.map(|name| format!("b/t/{name}")));
        first.wait_until("a block", || copies.iter().any(|copy| length(&sandbox, copy) >= MIB));
        let theirs = copies.iter().find(|copy| length(&sandbox, copy) == 3).unwrap();
        let mut writer = OpenFile::append_to(&sandbox, theirs);
        let outcome = match place {
            Place::Yarn => {
                kill_master(&mut first);
                first.wait()
            }
            Place::Local => job.rerun(Rerun::SameCommand, &first.crash()),
        };
        outcome.exits(25).says("another client has it open");
        writer.write(b" and more");
        writer.close();
        assert_eq!(sandbox.read(theirs), b"old and more");
    }
}

#[test]
fn a_percentage_cap_refuses_before_the_first_copy_and_again_in_a_second_run() {
    for (side, args, exit) in
        [("b", "-update -delete {a}/s {b}/t", 25), ("s3", "--src {a}/s --dest {s3}/t --update --syncSourceDelete", 1)]
    {
        let (sandbox, target, old) = (Sandbox::new(), format!("{side}/t"), ["w=1", "x=2", "y=3", "z=4"]);
        (0..10).for_each(|index| sandbox.write(&format!("a/s/new{index}"), "new"));
        sandbox.fill(&target, &old);
        let job = Job::new(&sandbox, Place::Local, &format!("--max-delete 50% {args}"));
        for _ in 0..2 {
            job.run().exits(exit).says("--max-delete");
            assert_eq!(sandbox.files(&target), old);
        }
    }
}

#[test]
fn a_job_that_is_killed_just_after_its_atomic_rename_still_succeeds() {
    for (place, rerun) in
        [(Place::Yarn, None), (Place::Local, Some(Rerun::ById)), (Place::Local, Some(Rerun::SameCommand))]
    {
        let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::B));
        sandbox.fill("a/s", &["d/f=1", "g=2"]);
        gateway.hold_at(|call| call.op == "RENAME" && call.is_done && call.destination.ends_with("/t"));
        let job = Job::new(&sandbox, place, &format!("-atomic {{a}}/s {}", gateway.uri("{root}/t"))).with(TWO_MASTERS);
        let mut first = job.spawn();
        gateway.await_hold(&mut first);
        let outcome = match rerun {
            Some(how) => job.rerun(how, &first.crash()),
            None => {
                kill_master(&mut first);
                first.wait()
            }
        };
        assert_eq!(sandbox.files("b"), ["t/d/f=1", "t/g=2"], "{outcome}");
        outcome.success();
    }
}

#[test]
fn a_retry_from_a_report_sees_what_has_changed_since() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["edited=old", "grown=old", "lost=old", "same=old", "secret=old"]);
    sandbox.set("a/s/secret", &["mode=600"]);
    let tool = local(&sandbox).user("alice");
    tool.run(["--report", "r", "-i", "-update", "{a}/s", "{b}/t"]).success();
    sandbox.fill("a/s", &["edited=new", "grown=longer", "secret=readable"]);
    sandbox.remove("b/t/lost");
    let outcome = tool.run(["--retry-from", "r", "-update", "{a}/s", "{b}/t"]).success();
    assert_eq!(sandbox.files("b/t"), sandbox.files("a/s"));
    assert_eq!(outcome.counter("Files Copied"), 4);
}
