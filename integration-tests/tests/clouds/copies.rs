//! Both dialects and the controls, with each cloud as source and as target.

use integration_tests::clouds::Cloud;
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::s3::Operation::*;
use integration_tests::{MIB, NOTHING, Sandbox, Tool};

use crate::support::{SMALL_PARTS, Setup, write_tree};

#[test]
fn a_tree_goes_there_and_back_in_both_dialects() {
    for setup in Setup::both() {
        write_tree(&setup.sandbox, "a/s");
        assert_eq!(setup.run("{a}/s {cloud}/t").success().counter("Files Verified"), 3);
        setup.assert_same("a/s", "cloud/t");
        assert_eq!(setup.proxy.count(UploadPart), 3);
        assert_eq!(setup.run("{cloud}/t {b}/back").success().counter("Files Verified"), 3);
        setup.assert_same("a/s", "b/back");

        setup.run("--src {a}/s --dest {cloud}/u").success();
        setup.run("--src {cloud}/u --dest {b}/moved --deleteOnSuccess").success();
        assert_eq!((setup.files("b/moved"), setup.files("cloud/u")), (setup.files("a/s"), Vec::new()));
    }
}

#[test]
fn a_tree_passes_through_every_cloud_on_yarn_in_ranges() {
    let sandbox = Sandbox::new();
    write_tree(&sandbox, "a/s");
    sandbox.write_with("a/s/divided", pattern(42 * MIB + 5, 3), &["blocksize=5242880"]);
    let settings = ["-Drdistcp.divide.from.bytes=8m", "-Drdistcp.container.work.bytes=8m", "-Ddfs.blocksize=5m"];
    let jar = Tool::jar().within(&sandbox).args(SMALL_PARTS).args(settings);
    for [from, to] in ["{a}/s", "{gs}/t", "{wasb}/t", "{s3}/t"].array_windows() {
        let outcome = jar.run([from, to]).success();
        assert!(outcome.application_id().is_some() && outcome.counter("Files Verified") == 4, "{outcome}");
    }
    for side in ["gs", "az", "s3"] {
        assert_eq!(sandbox.tree(&format!("{side}/t")), sandbox.tree("a/s"));
        assert_eq!(sandbox.leftovers(side), NOTHING);
    }
}

#[test]
fn update_sees_an_edit_of_equal_size_without_reading() {
    for setup in Setup::both() {
        write_tree(&setup.sandbox, "a/s");
        setup.fill("a/s", &["edited=old", "gone=x"]);
        setup.sandbox.write("a/s/large-too", pattern(6 * MIB, 1));
        setup.run("{a}/s {cloud}/t").success();
        setup.fill("a/s", &["edited=new"]);
        setup.sandbox.write("a/s/large-too", pattern(6 * MIB, 2));
        ["a/s/edited", "a/s/large-too"].iter().for_each(|path| setup.sandbox.set(path, &["mtime=1000"]));
        setup.sandbox.remove("a/s/gone");
        setup.run("--check -update -delete {a}/s {cloud}/t").exits(1);
        let outcome = setup.run("-update -delete {a}/s {cloud}/t").success();
        assert_eq!(["Files Copied", "Files Skipped", "Files Deleted"].map(|name| outcome.counter(name)), [2, 3, 1]);
        setup.run("--check -update -delete {a}/s {cloud}/t").success();
        assert_eq!(setup.proxy.count(Get), 0);
        setup.assert_same("a/s", "cloud/t");
    }
}

#[test]
fn a_small_file_costs_little_more_than_one_request() {
    for setup in Setup::both() {
        (0..300).for_each(|n| setup.sandbox.write(&format!("local/s/{}/{n}", n % 3), "x"));
        for command in ["file://{local}/s {cloud}/t", "{cloud}/t {b}/back"] {
            setup.run(command).success();
            let calls = setup.proxy.take_calls();
            assert!(calls.len() <= 330, "{} requests for {command}", calls.len());
        }
    }
}

#[test]
fn a_copy_within_a_cloud_runs_on_the_server() {
    for setup in Setup::both() {
        write_tree(&setup.sandbox, "a/s");
        setup.run("{a}/s {cloud}/s").success();
        setup.proxy.take_calls();
        setup.run("{cloud}/s {cloud-b}/t").success();
        setup.assert_same("a/s", "cloud-b/t");
        assert_eq!([setup.proxy.count(Get), setup.proxy.count(UploadPart)], [0, 0]);
        assert_eq!(setup.run("-update {cloud}/s {cloud-b}/t").success().counter("Files Skipped"), 3);
    }
}

#[test]
fn what_is_replaced_or_deleted_goes_to_the_backup_directory() {
    for setup in Setup::both() {
        setup.fill("cloud/t", &["d/edited=old", "gone/f=x"]);
        setup.fill("a/s", &["d/edited=newer"]);
        setup.run("-update -delete --backup-dir {cloud}/backup {a}/s {cloud}/t").success();
        setup.assert_same("a/s", "cloud/t");
        let kept = setup.files("cloud/backup");
        assert!(kept.len() == 2 && kept[0].ends_with("d/edited=old") && kept[1].ends_with("gone/f=x"), "{kept:?}");
    }
}

#[test]
fn files_are_merged_and_compressed() {
    for setup in Setup::both() {
        setup.fill("cloud/s", &["log-1=one", "log-2=two"]);
        setup.run("--src {cloud}/s --dest {cloud-b}/t --groupBy .*/(log)-.* --outputCodec gz").success();
        setup.run("--src {cloud-b}/t --dest {b}/t --outputCodec none").success();
        assert_eq!(setup.files("b/t"), ["log=onetwo"]);
    }
}

#[test]
fn a_stopped_upload_is_resumed_or_discarded_and_never_passes_for_data() {
    for (setup, action) in Setup::both().chain(Setup::both()).zip(["--resume", "--resume", "--discard", "--discard"]) {
        setup.sandbox.write("a/s/f", pattern(30 * MIB, 0));
        setup.sandbox.mkdir(&setup.path("cloud/t"));
        let settings = ["-Drdistcp.resume.from.bytes=8m", "-Drdistcp.worker.streams=1"];
        let tool = setup.through_proxy(Tool::standalone()).args(settings);
        let mut job = tool.spawn(setup.words("--local --max-bandwidth=10M -update {a}/s {cloud}/t"));
        job.wait_until("three parts", || setup.proxy.count(UploadPart) >= 3);
        job.signal(Signal::SIGTERM);
        let stopped = job.wait().exits(143).says("Kept ");
        assert_eq!(setup.run("{cloud} {b}/seen").success().counter("Files Copied"), 0);

        let without_proxy = Tool::standalone().run([action, &stopped.job_id()]);
        without_proxy.exits(255).says("give its -D options again");
        setup.proxy.take_calls();
        tool.run([action, &stopped.job_id()]).success();
        assert_eq!(setup.sandbox.leftovers(setup.cloud.side()), NOTHING);
        if action == "--resume" {
            assert!(setup.proxy.count(UploadPart) <= 4);
            setup.assert_same("a/s", "cloud/t");
        } else {
            assert_eq!(setup.files("cloud/t"), NOTHING);
        }
    }
}

#[test]
fn a_mirror_follows_a_cloud() {
    for setup in Setup::both() {
        setup.fill("cloud/s", &["edited=old", "gone=x"]);
        let tool = setup.through_proxy(Tool::standalone()).arg("-Drdistcp.mirror.interval.seconds=1");
        let mut mirror = tool.spawn(setup.words("--local --mirror --state {b}/state -update -delete {cloud}/s {b}/t"));
        mirror.wait_until("the first copy", || setup.sandbox.exists("b/t/gone"));
        setup.fill("cloud/s", &["edited=new", "d/f=1"]);
        setup.sandbox.remove(&setup.path("cloud/s/gone"));
        tool.run(["--catch-up", "--state", "{b}/state"]).success();
        assert_eq!(setup.files("b/t"), ["d/f=1", "edited=new"]);
        mirror.signal(Signal::SIGTERM);
        mirror.wait().exits(143);
    }
}

#[test]
fn a_file_and_a_directory_take_each_others_place() {
    for setup in Setup::both() {
        setup.fill("a/s", &["d/f=1", "f=2"]);
        setup.sandbox.mkdir("a/s/empty");
        setup.run("{a}/s {cloud}/t").success();
        setup.sandbox.mkdir(&setup.path("cloud/t/d"));
        setup.fill("a/swapped", &["d=3", "f/g=4", "empty=5"]);
        setup.run("-update -delete {a}/swapped {cloud}/t").success();
        setup.assert_same("a/swapped", "cloud/t");
        setup.sandbox.mkdir("a/last/d");
        setup.fill("a/last", &["f=6"]);
        setup.run("-update -delete {a}/last {cloud}/t").success();
        setup.assert_same("a/last", "cloud/t");
    }
}

#[test]
fn a_hierarchical_account_lets_go_of_a_directory_after_its_files() {
    let setup = Setup::new(Cloud::Azure);
    setup.proxy.play_hierarchical();
    setup.fill("az/t", &["d/=", "d/e/=", "d/e/f=x", "d/g=y"]);
    setup.fill("a/s", &["kept=1"]);
    setup.run("-update -delete {a}/s {az}/t").success();
    assert_eq!(setup.sandbox.keys("az/t"), ["kept"]);
}
