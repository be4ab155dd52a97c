//! What looks like proof that a file is gone, copied or unchanged, and is none.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use integration_tests::cluster::Hdfs;
use integration_tests::content::pattern;
use integration_tests::s3::{Operation, Proxy};
use integration_tests::{Gateway, MIB, NOTHING, Sandbox, poll, wait_for};

use crate::open_file::OpenFile;
use crate::support::{SMALL_PARTS, local};

#[test]
fn a_directory_that_vanishes_before_it_is_listed_keeps_its_copy_and_is_named() {
    for (flags, new_place) in [(&[][..], "a/s/a/z"), (&["-i"], "a/elsewhere")] {
        let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
        sandbox.fill("a/s", &["a/x=x", "z/f=only copy"]);
        sandbox.fill("b/t", &["z/f=only copy"]);
        gateway.hold_at(|call| call.op.starts_with("LISTSTATUS") && call.path.ends_with("/s/z"));
        let mut job = local(&sandbox).args(flags).spawn(["-update", "-delete", &gateway.uri("{root}/s"), "{b}/t"]);
        gateway.await_hold(&mut job);
        // By then a worker has seen `z` too. A job that lists everything first never gets there.
        poll(Duration::from_secs(5), || sandbox.exists("b/t/a/x").then_some(()));
        sandbox.rename("a/s/z", new_place);
        gateway.release();
        let outcome = job.wait().says("/s/z");
        assert!(sandbox.files("b/t").contains(&"z/f=only copy".into()), "{outcome}");
    }
}

#[test]
fn a_file_that_moves_into_a_directory_which_then_cannot_be_listed_keeps_its_copy() {
    for flag in ["-i", "--live"] {
        let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
        sandbox.fill("a/s", &["a/x=x", "z/f=only copy"]);
        sandbox.fill("s3/t", &["z/f=only copy"]);
        gateway.hold_at(|call| call.op.starts_with("LISTSTATUS") && call.path.ends_with("/s/z"));
        let tool = local(&sandbox).user("alice");
        let mut job = tool.spawn([flag, "-update", "-delete", &gateway.uri("{root}/s"), "{s3}/t"]);
        gateway.await_hold(&mut job);
        job.wait_until("the copy of a/x", || sandbox.exists("s3/t/a/x"));
        sandbox.rename("a/s/z/f", "a/s/a/f");
        sandbox.set("a/s/a", &["mode=700"]);
        gateway.release();
        job.wait().success().says("No file is deleted").says("/s/a");
        assert_eq!(sandbox.files("s3/t"), ["a/x=x", "z/f=only copy"], "{flag}");
    }
}

#[test]
fn a_directory_that_vanishes_and_comes_back_unreadable_stops_the_deletes() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    sandbox.fill("a/s", &["a/moved=only copy", "x=x"]);
    sandbox.fill("s3/t", &["old=only copy"]);
    gateway.hold_at(|call| call.op.starts_with("LISTSTATUS") && call.path.ends_with("/s/a"));
    let tool = local(&sandbox).user("alice");
    let mut job = tool.spawn(["--live", "-update", "-delete", &gateway.uri("{root}/s"), "{s3}/t"]);
    gateway.await_hold(&mut job);
    sandbox.rename("a/s/a", "a/elsewhere");
    gateway.release_until(|call| call.op.starts_with("LISTSTATUS") && call.path.ends_with("/s"));
    gateway.await_hold(&mut job);
    sandbox.rename("a/elsewhere", "a/s/a");
    sandbox.set("a/s/a", &["mode=700"]);
    gateway.release();
    job.wait().success().says("No file is deleted").says("/s/a");
    assert_eq!(sandbox.files("s3/t"), ["old=only copy", "x=x"]);
}

#[test]
fn a_job_that_fails_after_its_renames_counts_their_files_as_copied() {
    for (flags, old) in [("-atomic", None), ("-update -delete", Some("f/old=old"))] {
        let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
        sandbox.fill("a/s", &["f=new"]);
        old.into_iter().for_each(|old| sandbox.fill("b/t", &[old]));
        gateway.hold_reads_of("/s/f");
        let tool = local(&sandbox).args(flags.split(' '));
        let mut job = tool.spawn(["--report", "{b}/report", "-log", "{b}/log", &gateway.uri("{root}/s"), "{b}/t"]);
        gateway.await_hold(&mut job);
        // The log's marker is the last thing that a job writes.
        sandbox.fill("b/log", &["_SUCCESS/obstacle=x"]);
        gateway.release();
        let outcome = job.wait().exits(25).says("_SUCCESS").says("Copied 1 file");
        assert_eq!(sandbox.files("b/t"), ["f=new"], "{outcome}");
        assert!(!outcome.stderr.contains("in place"), "{outcome}");
        let report = String::from_utf8(sandbox.read("b/report")).unwrap();
        assert!(report.contains(r#""outcome":"copied""#) && !report.contains(r#""outcome":"failed""#), "{report}");
    }
}

#[test]
fn a_job_that_fails_before_its_renames_says_which_files_are_not_in_place() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=new"]);
    sandbox.fill("b/t", &["f/old=old", "extra=x"]);
    let outcome = local(&sandbox).run_typed("-update -delete --max-delete 1 {a}/s {b}/t");
    outcome.exits(25).says("Copied nothing").says("Not put in place");
    assert_eq!(sandbox.files("b/t"), ["extra=x", "f/old=old"]);
}

#[test]
fn a_manifest_keeps_the_lines_of_a_directory_that_vanishes() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    sandbox.fill("a/s", &["a/x=x", "z/f=taken once"]);
    let (source, target) = (sandbox.expand(&gateway.uri("{root}/s")), sandbox.uri("b/t"));
    let copy = local(&sandbox).args(["--live", "--src", &source, "--dest", &target]);
    copy.run(["--outputManifest", "first.gz"]).success();
    sandbox.remove("b/t/z");

    gateway.hold_at(|call| call.op.starts_with("LISTSTATUS") && call.path.ends_with("/s/z"));
    let mut job = copy.spawn(["--previousManifest", "{b}/t/first.gz", "--outputManifest", "second.gz"]);
    gateway.await_hold(&mut job);
    sandbox.rename("a/s/z", "a/elsewhere");
    gateway.release();
    job.wait().success();

    sandbox.rename("a/elsewhere", "a/s/z");
    copy.run(["--previousManifest", "{b}/t/second.gz"]).success();
    assert!(!sandbox.exists("b/t/z/f"));
}

#[test]
fn an_object_is_old_or_new_when_its_source_goes_while_the_upload_is_checked() {
    for flags in [&[][..], &["--verify=readback"]] {
        let (sandbox, gateway, proxy) = (Sandbox::new(), Gateway::plain(Hdfs::A), Arc::new(Proxy::s3()));
        let new = pattern(11 * MIB, 0);
        sandbox.write("a/s/f", &new);
        sandbox.write("s3/t/f", "old");
        let (watched, reads_back) = (proxy.clone(), !flags.is_empty());
        gateway.hold_at(move |call| {
            watched.count(Operation::CompleteUpload) > 0 || call.op == "GETFILECHECKSUM" && !reads_back
        });
        let tool = local(&sandbox).args(proxy.options()).args(SMALL_PARTS).args(flags);
        let mut job = tool.spawn(["-overwrite", &gateway.uri("{root}/s"), "{s3}/t"]);
        wait_for("the check", || (gateway.is_holding() || job.has_ended()).then_some(()));
        sandbox.remove("a/s/f");
        gateway.release();
        let outcome = job.wait();
        assert!(sandbox.exists("s3/t/f"), "no object is left after {outcome}");
        let object = sandbox.read("s3/t/f");
        assert!(object == new || object == b"old" && outcome.exit != 0, "{outcome}");
        assert_eq!(sandbox.leftovers("s3"), NOTHING);
    }
}

#[test]
fn a_source_that_is_its_own_copy_under_another_name_is_not_deleted() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/top", &["d/f=only copy"]);
    sandbox.fill("local/t", &["d/f=only copy"]);
    sandbox.link("local/linked-directory/d", "../t/d");
    sandbox.link("local/linked-top", "t");
    let tool = local(&sandbox).arg(sandbox.expand("-Dfs.viewfs.mounttable.v.link./top/d={a}/top/d"));
    for (source, target) in [
        ("viewfs://v/top", "{a}/top"),
        ("{a}/top", "viewfs://v/top"),
        ("{web-a}/top", "{a}/top"),
        ("file://{local}/linked-directory", "file://{local}/t"),
        ("file://{local}/linked-top", "file://{local}/t"),
    ] {
        for flag in ["--update", "--overwrite"] {
            let outcome = tool.run(["--src", source, "--dest", target, flag, "--deleteOnSuccess"]);
            for directory in ["a/top", "local/t"] {
                assert_eq!(sandbox.files(directory), ["d/f=only copy"], "{outcome}");
            }
            outcome.exits(1);
        }
    }
}

#[test]
fn a_job_destroys_no_source_that_a_link_or_mount_puts_inside_its_target() {
    for (flags, place) in [("-overwrite -direct", "d"), ("-update -delete", "other")] {
        let (sandbox, file) = (Sandbox::new(), format!("t/{place}/f"));
        sandbox.link("local/s/d", &format!("../t/{place}"));
        let tool = local(&sandbox).arg(sandbox.expand(&format!("-Dfs.viewfs.mounttable.v.link./s/d={{a}}/t/{place}")));
        for (side, source) in [("local", "file://{local}/s"), ("a", "viewfs://v/s")] {
            let (file, target) = (format!("{side}/{file}"), sandbox.uri(&format!("{side}/t")));
            sandbox.write(&file, "only copy");
            let outcome = tool.run(flags.split(' ').chain([source, &target]));
            assert!(sandbox.exists(&file) && sandbox.read(&file) == b"only copy", "{outcome}");
        }
    }
}

#[test]
fn a_file_that_was_open_in_a_snapshot_arrives_or_is_named() {
    for start in ["", "closed once"] {
        let sandbox = Sandbox::new();
        sandbox.write("a/s/log", start);
        let mut writer = OpenFile::append_to(&sandbox, "a/s/log");
        writer.write(&pattern(3_000_000, 0));
        sandbox.snapshot("a/s", "s1");
        let mut outcome = local(&sandbox).run(["-update", "{a}/s/.snapshot/s1", "{b}/t"]);
        writer.close();
        if outcome.exit == 0 {
            sandbox.snapshot("b/t", "s1");
            sandbox.snapshot("a/s", "s2");
            outcome = local(&sandbox).run(["-update", "-diff", "s1", "s2", "{a}/s", "{b}/t"]);
        }
        match outcome.exit {
            0 => assert_eq!(sandbox.files("b/t"), sandbox.files("a/s"), "{outcome}"),
            _ => _ = outcome.exits(25).says("/log"),
        }
    }
}

#[test]
fn an_update_finds_local_files_that_were_rewritten_while_they_were_copied() {
    for target in ["local/t", "b/t"] {
        let sandbox = Sandbox::new();
        let names: Vec<_> = (0..if target == "b/t" { 60 } else { 300 }).map(|index| format!("f{index}")).collect();
        names.iter().for_each(|name| sandbox.write(&format!("local/s/{name}"), "00000000"));
        sandbox.mkdir(target);
        let args = ["-i", "-update", "file://{local}/s", &sandbox.uri(target)];
        let (mut job, mut waiting, mut edits) = (local(&sandbox).spawn(args), names, 0);
        // Each file is edited until its copy appears, so the last edit falls within the copy.
        while !job.has_ended() {
            waiting.retain(|name| !sandbox.exists(&format!("{target}/{name}")));
            for name in &waiting {
                edits += 1;
                let file = File::options().write(true).open(sandbox.local_dir().join("s").join(name)).unwrap();
                file.write_all_at(format!("{edits:08}").as_bytes(), 0).unwrap();
            }
        }
        let outcome = local(&sandbox).run(&args[1..]).success();
        assert_eq!(sandbox.files(target), sandbox.files("local/s"), "{outcome}");
    }
}

#[test]
fn a_source_without_a_checksum_is_verified_by_a_second_read() {
    let exception = |class: &str| {
        format!(r#"{{"RemoteException":{{"exception":"{class}","javaClassName":"java.lang.{class}","message":"no"}}}}"#)
    };
    for (status, reply) in [
        (200, r#"{"FileChecksum":null}"#.into()),
        (400, exception("UnsupportedOperationException")),
        (500, exception("RuntimeException")),
    ] {
        let (sandbox, has_flipped) = (Sandbox::new(), AtomicBool::new(false));
        let gateway =
            Gateway::start(Hdfs::A, "OPEN", move |data| data[0] ^= u8::from(!has_flipped.swap(true, Relaxed)));
        gateway.answer("GETFILECHECKSUM", status, &reply);
        sandbox.write("a/s/f", pattern(100_000, 0));
        let tool = local(&sandbox).arg("-Drdistcp.rpc.patience.ms=1000");
        let outcome = tool.run([&gateway.uri("{root}/s"), "{b}/t"]).success();
        assert_eq!(sandbox.files("b/t"), sandbox.files("a/s"), "{outcome}");
        assert_eq!(outcome.counter("Files Verified"), 1, "{outcome}");
    }
}
