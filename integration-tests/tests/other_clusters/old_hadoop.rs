//! Hadoop 2.10, which has `hftp://` and no composite CRC.

use integration_tests::cluster::{HOST, Hdfs, SideCluster, free_ports};
use integration_tests::content::pattern;
use integration_tests::{MIB, Outcome, Sandbox, Tool};

use crate::{Test, tests};

pub const TESTS: &[Test<OldCluster>] = tests![
    hftp_is_a_source_on_yarn,
    hftp_is_a_source_for_updates,
    hftp_is_refused_as_a_target,
    hdfs_is_a_source,
    hdfs_is_a_target_on_yarn,
    local_files_are_verified_by_md5_of_crc,
    attributes_go_there_and_back,
    snapshots_are_compared_without_pages,
    update_from_it_compares_across_block_sizes,
    update_to_it_compares_across_block_sizes,
];

const SMALL_BLOCKS: &str = "blocksize=1048576";

pub struct OldCluster {
    hdfs: Hdfs,
    _daemons: SideCluster,
}

impl OldCluster {
    pub fn start() -> Self {
        let [rpc_port, web_port] = free_ports();
        let hdfs = Hdfs { name: "old", rpc_port, web_port, release: "2.10.2" };
        let settings = [("fs.defaultFS", hdfs.uri("")), ("dfs.namenode.http-address", format!("{HOST}:{web_port}"))];
        let mut daemons = SideCluster::configure(hdfs.release, &settings);
        daemons.start_pair();
        assert_eq!(hdfs.bean("NameNodeInfo").unwrap()["SoftwareVersion"], hdfs.release);
        OldCluster { hdfs, _daemons: daemons }
    }

    fn sandbox(&self) -> Sandbox {
        Sandbox::new().also_on(self.hdfs)
    }

    fn hftp(&self, path: &str) -> String {
        format!("hftp://{HOST}:{}{{root}}/{path}", self.hdfs.web_port)
    }
}

/// Three files, one of them of three blocks.
fn write_tree(sandbox: &Sandbox, root: &str) {
    sandbox.write_with(&format!("{root}/d/blocks"), pattern(2 * MIB + 777, 1), &[SMALL_BLOCKS]);
    sandbox.write(&format!("{root}/d/empty"), "");
    sandbox.write(&format!("{root}/two words"), "small");
    sandbox.mkdir(&format!("{root}/hollow"));
}

#[track_caller]
fn assert_verified(outcome: Outcome, files: u64) {
    let outcome = outcome.success();
    assert_eq!([outcome.counter("Files Copied"), outcome.counter("Files Verified")], [files; 2], "{outcome}");
}

fn hftp_is_a_source_on_yarn(old: &OldCluster) {
    let sandbox = old.sandbox();
    write_tree(&sandbox, "old/s");
    let outcome = Tool::jar().within(&sandbox).run([&old.hftp("s"), "{b}/t"]);
    assert_verified(outcome.says("Submitted application"), 3);
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("old/s"));
}

fn hftp_is_a_source_for_updates(old: &OldCluster) {
    assert_updates_by_content(&old.sandbox(), ("old/s", &old.hftp("s")), ("b/t", "{b}/t"));
}

fn hftp_is_refused_as_a_target(old: &OldCluster) {
    let sandbox = old.sandbox();
    sandbox.write("a/s/f", "one");
    let outcome = Tool::local().within(&sandbox).run(["{a}/s", &old.hftp("t")]).says("hftp://").says("read-only");
    assert_ne!(outcome.exit, 0, "{outcome}");
    assert!(sandbox.list("old").is_empty());
}

fn hdfs_is_a_source(old: &OldCluster) {
    let sandbox = old.sandbox();
    write_tree(&sandbox, "old/s");
    assert_verified(Tool::local().within(&sandbox).run(["-pb", "{old}/s", "{b}/t"]), 3);
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("old/s"));
    assert_eq!(sandbox.checksum("b/t/d/blocks"), sandbox.checksum("old/s/d/blocks"));
}

fn hdfs_is_a_target_on_yarn(old: &OldCluster) {
    let sandbox = old.sandbox();
    write_tree(&sandbox, "a/s");
    assert_verified(Tool::jar().within(&sandbox).run(["-pb", "{a}/s", "{old}/t"]).says("Submitted application"), 3);
    assert_eq!(sandbox.tree("old/t"), sandbox.tree("a/s"));
    assert_eq!(sandbox.checksum("old/t/d/blocks"), sandbox.checksum("a/s/d/blocks"));
}

fn local_files_are_verified_by_md5_of_crc(old: &OldCluster) {
    let sandbox = old.sandbox();
    for (name, length) in [("empty", 0), ("small", 5), ("whole-blocks", 2 * MIB), ("ragged", 2 * MIB + 777)] {
        sandbox.write(&format!("local/s/{name}"), pattern(length, 1));
    }
    assert_verified(Tool::local().within(&sandbox).run(["-Ddfs.blocksize=1m", "file://{local}/s", "{old}/t"]), 4);
    assert_eq!(sandbox.tree("old/t"), sandbox.tree("local/s"));
    assert_eq!(sandbox.checksum("old/t/ragged").algorithm, "MD5-of-2048MD5-of-512CRC32C");
}

fn attributes_go_there_and_back(old: &OldCluster) {
    let sandbox = old.sandbox();
    sandbox.write_with("a/s/d/f", "one", &["mode=640", "owner=alice", "group=staff"]);
    sandbox.add_acl("a/s/d/f", "user:bob:rw-");
    sandbox.set("a/s/d", &["mode=1750", "owner=carol", "group=ops"]);
    sandbox.add_acl("a/s/d", "default:group:audit:r-x");
    let tree = |root| sandbox.tree_showing(root, &["mode", "owner", "group", "acl"]);
    Tool::local().within(&sandbox).run(["-pugpa", "{a}/s", "{old}/t"]).success();
    assert_eq!(tree("old/t")["d/f"], "'one' mode=660 owner=alice group=staff acl=user:bob:rw-,group::r--");
    assert_eq!(tree("old/t"), tree("a/s"));
    Tool::local().within(&sandbox).run(["-pugpa", "{old}/t", "{b}/back"]).success();
    assert_eq!(tree("b/back"), tree("a/s"));
}

fn snapshots_are_compared_without_pages(old: &OldCluster) {
    let sandbox = old.sandbox();
    for root in ["old/s", "b/t"] {
        sandbox.fill(root, &["moved=1", "deleted=2"]);
        sandbox.snapshot(root, "s1");
    }
    sandbox.rename("old/s/moved", "old/s/here");
    sandbox.remove("old/s/deleted");
    sandbox.write("old/s/new", "3");
    sandbox.snapshot("old/s", "s2");
    assert_verified(Tool::local().within(&sandbox).run(["-update", "-diff", "s1", "s2", "{old}/s", "{b}/t"]), 1);
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("old/s"));
}

fn update_from_it_compares_across_block_sizes(old: &OldCluster) {
    assert_updates_by_content(&old.sandbox(), ("old/s", "{old}/s"), ("b/t", "{b}/t"));
}

fn update_to_it_compares_across_block_sizes(old: &OldCluster) {
    assert_updates_by_content(&old.sandbox(), ("a/s", "{a}/s"), ("old/t", "{old}/t"));
}

/// Each side is a path in the sandbox, and its spelling on the command line.
fn assert_updates_by_content(sandbox: &Sandbox, (source, from): (&str, &str), (target, to): (&str, &str)) {
    let original = pattern(3 * MIB + 5, 1);
    let mut edited = original.clone();
    edited[2 * MIB] ^= 1;
    // By their times, `equal` would be copied and `edited` skipped.
    sandbox.write_with(&format!("{source}/equal"), &original, &[SMALL_BLOCKS, "mtime=3000"]);
    sandbox.write_with(&format!("{source}/edited"), &edited, &[SMALL_BLOCKS, "mtime=1000"]);
    for name in ["equal", "edited"] {
        sandbox.write_with(&format!("{target}/{name}"), &original, &["blocksize=2097152", "mtime=2000"]);
    }
    let equal_id = || sandbox.status(&format!("{target}/equal")).file_id;
    let id_before = equal_id();
    let outcome = Tool::local().within(sandbox).run(["-update", from, to]).success();
    assert_eq!([outcome.counter("Files Skipped"), outcome.counter("Skips Without Checksum")], [1, 0], "{outcome}");
    assert_verified(outcome, 1);
    assert_eq!(sandbox.tree(target), sandbox.tree(source));
    assert_eq!(equal_id(), id_before);
}
