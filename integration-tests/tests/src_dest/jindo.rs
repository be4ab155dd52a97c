//! The flags that Jindo DistCp added, and its recipes.

use integration_tests::{Outcome, Tool, yarn};

use crate::support::{Route, both_ways, every_way, gunzip, names};

const DONE: &str = "distcp has been done completely";

fn counters<const N: usize>(outcome: &Outcome, names: [&str; N]) -> [u64; N] {
    names.map(|name| *outcome.counters().get(name).unwrap_or_else(|| panic!("no {name} from {outcome}")))
}

#[test]
fn diff_finds_what_is_amiss_and_its_manifest_resumes_the_copy() {
    for route in both_ways() {
        route.write_all(&[("same", "1"), ("d/missing", "2"), ("short", "33"), ("edited", "4")]);
        route.run("").success();
        route.sandbox.remove(&route.target("d"));
        route.write_all(&[("short", "333"), ("edited", "5")]);
        route.sandbox.write(&route.target("extra"), "6");
        let before = route.copies();

        let diff = route.run("--diff").success();
        let kinds = ["SAME_FILES", "DIFF_FILES", "DST_MISS", "LENGTH_DIFF", "CHECKSUM_DIFF", "DIFF_FAILED"];
        assert_eq!(counters(&diff, kinds), [1, 3, 1, 1, 1, 0]);
        assert!(!diff.output().contains(DONE));
        assert_eq!(route.copies(), before);
        let [manifest] = &names(&route.sandbox, "local")[..] else { panic!("no manifest from {diff}") };
        assert!(manifest.starts_with("manifest-20") && diff.output().contains(manifest), "{diff}");
        assert_eq!(gunzip(&route.sandbox.read(&format!("local/{manifest}"))).lines().count(), 3);

        let resume = format!("--dest {{dest}} --previousManifest=file://{{local}}/{manifest} --copyFromManifest");
        assert_eq!(route.run(&resume).success().counter("Files Copied"), 3);
        assert_eq!(route.copies(), ["d/missing '2'", "edited '5'", "extra '6'", "same '1'", "short '333'"]);
        route.run("--diff").success().says(DONE).says("Jindo DistCp job exit with 0");
    }
}

#[test]
fn a_check_compares_the_files_of_the_previous_manifest() {
    let route = Route::new("a", "b");
    route.write_all(&[("same", "1"), ("d/missing", "2")]);
    route.run("--outputManifest m.gz").success();
    route.sandbox.remove(&route.target("d"));
    let previous = "--dest {dest} --previousManifest {dest}/m.gz";
    route.run(&format!("{previous} --check")).exits(1).says("d/missing");
    assert_eq!(counters(&route.run(&format!("{previous} --diff")).success(), ["SAME_FILES", "DST_MISS"]), [1, 1]);
}

#[test]
fn the_manifest_of_a_diff_names_no_unreadable_directory() {
    let route = Route::new("a", "s3");
    route.write_all(&[("missing", "1"), ("locked/f", "2")]);
    route.sandbox.set(&route.source("locked"), &["mode=700"]);
    let diff = route.run_with(Tool::local().user("alice"), "--diff --ignore").success().says("s/locked");
    let [manifest] = &names(&route.sandbox, "local")[..] else { panic!("no manifest from {diff}") };
    route.run(&format!("--dest {{dest}} --previousManifest=file://{{local}}/{manifest} --copyFromManifest")).success();
    assert_eq!(route.copies(), ["missing '1'"]);
}

#[test]
fn a_diff_on_yarn_leaves_its_manifest_with_the_client() {
    let route = Route::new("a", "s3");
    route.write("a", "1");
    let diff = route.run_with(Tool::standalone(), "--diff").success();
    assert!(diff.application_id().is_some() && !diff.output().contains(DONE), "{diff}");
    let [manifest] = &names(&route.sandbox, "local")[..] else { panic!("no manifest from {diff}") };
    let expected = route.expand("{\"path\":\"{src}/a\",\"baseName\":\"a\",\"srcDir\":\"{src}\",\"size\":1}\n");
    assert_eq!(gunzip(&route.sandbox.read(&format!("local/{manifest}"))), expected);
    assert!(!route.sandbox.exists("s3/t"));
}

#[test]
fn update_copies_what_differs_and_overwrite_everything() {
    for route in every_way() {
        route.write_all(&[("same", "1"), ("edited", "2")]);
        route.run("--update").success();
        route.write_all(&[("edited", "3"), ("new", "4")]);
        route.sandbox.mkdir(&route.source("empty"));
        let update = route.run("--update").success();
        assert_eq!(counters(&update, ["FILES_COPIED", "FILES_SKIPPED", "BYTES_SKIPPED"]), [2, 1, 1]);
        assert_eq!(route.copies(), ["edited '3'", "new '4'", "same '1'"]);
        assert!(route.sandbox.exists(&route.target("empty")));
        assert_eq!(counters(&route.run("--overwrite").success(), ["FILES_COPIED", "FILES_SKIPPED"]), [3, 0]);
    }
}

#[test]
fn disable_checksum_compares_without_the_content() {
    for route in both_ways() {
        route.write("a", "1");
        if route.source("") == "a/s" {
            route.sandbox.set("a/s/a", &["mtime=1000"]);
        }
        route.sandbox.write(&route.target("a"), "2");
        route.run("--diff --disableChecksum").success().says(DONE);
        route.run("--update --disableChecksum").success();
        assert_eq!(route.copies(), ["a '2'"]);
    }
}

#[test]
fn sync_source_delete_mirrors_but_spares_what_is_not_selected() {
    for route in both_ways() {
        route.write_all(&[("d/a.log", "1"), ("d/b.txt", "2")]);
        route.sandbox.write("local/filters", ".*tmp.*\\.log\\.tmp");
        for name in ["d/gone.log", "gone.log", "d/b.txt", "d/c.log.tmp"] {
            route.sandbox.write(&route.target(name), "old");
        }
        route.run(r"--update --syncSourceDelete --srcPattern .*\.log.* --filters filters").success();
        assert_eq!(route.copies(), ["d/a.log '1'", "d/b.txt 'old'", "d/c.log.tmp 'old'"]);
    }
}

#[test]
fn preserve_meta_keeps_attributes_and_diff_compares_them() {
    let route = Route::new("a", "b");
    route.sandbox.write_with("a/s/d/f", "1", &["blocksize=1048576", "mode=640", "owner=alice", "mtime=1000"]);
    route.sandbox.add_acl("a/s/d/f", "user:bob:r--");
    route.sandbox.add_xattr("a/s/d/f", "user.colour", "red");
    route.run("--preserveMeta").success();
    let attributes = ["mode", "owner", "mtime", "replication", "blocksize", "acl", "xattr"];
    assert_eq!(route.sandbox.tree_showing("b/t", &attributes), route.sandbox.tree_showing("a/s", &attributes));
    route.run("--diff --preserveMeta").success().says(DONE);
    route.sandbox.set("b/t/d/f", &["owner=bob"]);
    assert_eq!(counters(&route.run("--diff --preserveMeta").success(), ["META_FILE_DIFF", "DIFF_FAILED"]), [1, 0]);
}

#[test]
fn ignore_carries_on_and_neither_records_nor_deletes_what_failed() {
    for route in both_ways() {
        route.write_all(&[("bad.gz", "not gzip"), ("good", "1")]);
        let outcome = route.run("--ignore --codec none --deleteOnSuccess --outputManifest m.gz").success();
        assert_eq!(counters(&outcome.says("bad.gz"), ["FILES_COPIED", "COPY_FAILED"]), [1, 1]);
        assert_eq!(route.copy_names(), ["good", "m.gz"]);
        assert_eq!(route.source_names(), ["bad.gz"]);
        let manifest = gunzip(&route.read("m.gz"));
        assert!(manifest.contains("good") && !manifest.contains("bad.gz"), "{manifest}");
    }
}

#[test]
fn a_transaction_publishes_everything_or_nothing() {
    let route = Route::new("s3", "b");
    route.write_all(&[("bad.gz", "not gzip"), ("good", "1")]);
    route.run("--enableTransaction --codec none").exits(1);
    assert!(route.sandbox.list("b").is_empty());
    route.sandbox.remove("s3/s/bad.gz");
    route.run("--enableTransaction --codec none --outputManifest m.gz").success();
    assert_eq!(route.copy_names(), ["good", "m.gz"]);
    assert!(gunzip(&route.read("m.gz")).contains(&route.expand("{dest}/good")));
}

#[test]
fn scheduling_flags_reach_the_job_or_do_no_harm() {
    let route = Route::new("a", "s3");
    route.write("a", "1");
    route.run_with(Tool::standalone(), "--queue nosuch").exits(1).says("nosuch");
    let flags = "--parallelism 3 --bandwidth 6 --queue default --hadoopConf mapreduce.job.tags=nightly \
                 --enableBatch --enableDynamicPlan --enableBalancePlan";
    let outcome = route.run_with(Tool::standalone(), flags).success().says("Reducer number: 3");
    let application = yarn::application(&outcome.application_id().unwrap()).unwrap();
    assert_eq!(application.name, route.expand("S3DistCp: {src} -> {dest}"));
    assert!(application.application_tags.contains("nightly"));
    assert_eq!(route.copies(), ["a '1'"]);
}

#[test]
fn bandwidth_holds_the_job_back() {
    let route = Route::new("a", "b");
    route.write("a", vec![0; 2 << 20]);
    route.run("--parallelism 1 --bandwidth 1").success().says("bandwidth ceiling");
}
