//! Two jobs that delete on one target.

use integration_tests::cluster::Hdfs;
use integration_tests::{Gateway, Job, NOTHING, Place, Running, Sandbox};

use crate::support::local;

/// Returns when a mirror of `a/s` is about to read its one file.
fn held_mirror(sandbox: &Sandbox, gateway: &Gateway, flags: &str, target: &str) -> Running {
    sandbox.fill("a/s", &["d/f=first"]);
    sandbox.fill("a/other", &["g=second"]);
    gateway.hold_at(|call| call.op == "OPEN");
    let paths = [gateway.uri("{root}/s"), sandbox.uri(target)];
    let mut job = local(sandbox).args(flags.split_whitespace()).args(["-update", "-delete"]).spawn(paths);
    gateway.await_hold(&mut job);
    job
}

#[test]
fn a_second_deleting_job_is_refused_and_names_the_first() {
    for side in ["b", "s3", "local"] {
        let (sandbox, gateway, target) = (Sandbox::new(), Gateway::plain(Hdfs::A), format!("{side}/top/t"));
        sandbox.fill(&target, &["d/extra=x"]);
        if side == "b" {
            ["b/top", "b/top/t", "b/top/t/d"].into_iter().for_each(|directory| sandbox.set(directory, &["mode=777"]));
        }
        let mut first = held_mirror(&sandbox, &gateway, "-Drdistcp.worker.lease.ms=6000", &target);
        let id = first.job_id();
        for (user, place) in [(Some("alice"), "top/t"), (None, "top/t/d"), (Some("alice"), "top")] {
            let tool = user.into_iter().fold(local(&sandbox), |tool, user| tool.user(user));
            let second = tool.run(["-update", "-delete", "{a}/other", &sandbox.uri(&format!("{side}/{place}"))]);
            assert!(second.exit != 0 && sandbox.exists(&format!("{target}/d/extra")), "{second}");
            second.says(&id);
        }
        let other_dialect = ["--src", "{a}/other", "--dest", &sandbox.uri(&target), "--update", "--syncSourceDelete"];
        local(&sandbox).run(other_dialect).exits(1).says(&id);
        gateway.release();
        first.wait().success();
        assert_eq!(sandbox.files(&target), ["d/f=first"]);
        assert_eq!(sandbox.leftovers(&format!("{side}/top")), NOTHING);
    }
}

#[test]
fn a_neighbouring_target_and_a_dry_run_need_no_turn() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    let first = held_mirror(&sandbox, &gateway, "", "b/t");
    local(&sandbox).run(["-update", "-delete", "{a}/other", "{b}/t2"]).success();
    local(&sandbox).run(["--dry-run", "-update", "-delete", "{a}/other", "{b}/t"]).success().never_says(".distcp.");
    gateway.release();
    first.wait().success();
    assert_eq!(sandbox.files("b"), ["t/d/f=first", "t2/g=second"]);
}

#[test]
fn the_lock_of_another_users_dead_job_does_not_last() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    ["b/t", "b/t/d"].into_iter().for_each(|directory| sandbox.mkdir(directory));
    ["b/t", "b/t/d"].into_iter().for_each(|directory| sandbox.set(directory, &["mode=777"]));
    held_mirror(&sandbox, &gateway, "-Drdistcp.worker.lease.ms=2000", "b/t").crash();
    let job = Job::new(&sandbox, Place::Local, "-update -delete {a}/other {b}/t").user("alice");
    Job { generic: job.generic.env("TMPDIR", sandbox.local_dir()), ..job }.run().success();
    assert_eq!(sandbox.files("b/t"), ["g=second"]);
}

#[test]
fn the_lock_changes_no_preserved_time() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["d/f=1"]);
    sandbox.fill("b/t", &["extra=x"]);
    ["a/s/d/f", "a/s/d", "a/s"].into_iter().for_each(|path| sandbox.set(path, &["mtime=5000"]));
    for _ in 0..2 {
        local(&sandbox).run(["-pt", "-updateRoot", "-update", "-delete", "{a}/s", "{b}/t"]).success();
        assert_eq!(sandbox.tree_showing("b/t", &["mtime"]), sandbox.tree_showing("a/s", &["mtime"]));
        assert_eq!(sandbox.status("b/t").modification_time, 5000);
    }
}

#[test]
fn an_outer_job_writes_nothing_into_a_tree_that_is_locked() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    sandbox.mkdir("b/top/t");
    let mut inner = held_mirror(&sandbox, &gateway, "-Drdistcp.worker.lease.ms=4000", "b/top/t");
    sandbox.fill("a/outer", &["t/new/g=1"]);
    local(&sandbox).run(["-i", "-update", "-delete", "{a}/outer", "{b}/top"]).exits(25).says(&inner.job_id());
    assert!(!sandbox.exists("b/top/t/new/g"));
    gateway.release();
    inner.wait().success();
}

#[test]
fn no_job_takes_anything_from_the_hidden_path_of_an_atomic_one() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    sandbox.fill("a", &["s/d/done=1", "s/held=2", "other/g=3"]);
    gateway.hold_reads_of("/held");
    sandbox.mkdir("b/p");
    let mut atomic = local(&sandbox).spawn(["-atomic".into(), gateway.uri("{root}/s"), sandbox.uri("b/p/out")]);
    let has_copy = || sandbox.leftovers("b/p").iter().any(|hidden| sandbox.exists(&format!("{hidden}/d/done")));
    atomic.wait_until("a finished copy", has_copy);
    local(&sandbox).run(["-update", "-delete", "{a}/other", "{b}/p"]).success();
    local(&sandbox).run(["--src", "{b}/p", "--dest", "{b}/moved", "--deleteOnSuccess"]).success();
    gateway.release();
    atomic.wait().success();
    assert_eq!(sandbox.files("b"), ["moved/g=3", "p/out/d/done=1", "p/out/held=2"]);
}

#[test]
fn a_merge_does_not_take_another_jobs_equal_output_for_its_own() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::B));
    sandbox.fill("a", &["s1/x-1=same", "s2/x-2=same"]);
    let merge = local(&sandbox).args(["--groupBy", ".*/(x)-.", "--deleteOnSuccess"]);
    gateway.hold_at(|call| call.op == "RENAME" && !call.is_done);
    let mut late = merge.spawn(["--src", "{a}/s1", "--dest", &gateway.uri("{root}/t")]);
    gateway.await_hold(&mut late);
    merge.run(["--src", "{a}/s2", "--dest", "{b}/t"]).success();
    gateway.release();
    late.wait().exits(1);
    assert_eq!(sandbox.files("a"), ["s1/x-1=same"]);
}
