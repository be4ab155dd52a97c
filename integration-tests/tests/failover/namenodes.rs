//! A NameNode that dies, freezes or loses answers.

use integration_tests::cluster::Hdfs;
use integration_tests::cluster::profiles::{HighAvailability, Profile};
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{NOTHING, Sandbox, Tool};

use crate::lossy::LossyRelay;
use crate::support::RunningCopy;

pub fn changes_whose_answers_are_lost_are_applied_once() {
    let sandbox = Sandbox::new();
    sandbox.write_with("a/s/longer", pattern(2000, 2), &["blocksize=1048576"]);
    sandbox.write_with("b/t/longer", pattern(1000, 2), &["blocksize=1048576"]);
    sandbox.write("b/t/extra", "gone");
    let changes =
        ["mkdirs", "create", "addBlock", "complete", "concat", "rename2", "delete", "append", "updatePipeline"];
    let relay = LossyRelay::start(Hdfs::B.rpc_port, &changes, || ());
    let (tool, target) = (Tool::local().within(&sandbox), format!("hdfs://{}{{root}}/t", relay.address));

    let outcome = tool.run(["-update", "-append", "-pb", "{a}/s", &target]).success();
    assert_eq!(outcome.counter("Bytes Copied"), 1000, "{outcome}");
    sandbox.write_with("a/s/d/joined", pattern(3_000_000, 1), &["blocksize=1048576"]);
    let outcome = tool.run(["-update", "-delete", "-pb", "-blocksperchunk", "1", "{a}/s", &target]).success();
    assert_eq!((outcome.counter("Files Copied"), outcome.counter("Files Skipped")), (1, 1), "{outcome}");
    assert_eq!(relay.unused(), NOTHING);
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}

pub fn a_job_survives_a_killed_one(cluster: &HighAvailability) {
    let [active, standby] = cluster.namenodes().unwrap();
    let mut job = RunningCopy::start(cluster, "1500K");
    job.assert_running();
    cluster.daemons.kill(active.name).unwrap();
    cluster.activate(standby.name).unwrap();
    job.assert_finishes(cluster, standby);
}

pub fn a_job_survives_a_frozen_one(cluster: &HighAvailability) {
    let [active, standby] = cluster.namenodes().unwrap();
    let mut job = RunningCopy::start(cluster, "1500K");
    job.assert_running();
    cluster.daemons.signal(active.name, Signal::SIGSTOP).unwrap();
    cluster.activate(standby.name).unwrap();
    job.assert_finishes(cluster, standby);
}

/// A second rename would fail, since its source is gone, and the file would be copied again and counted as skipped.
pub fn a_rename_that_the_dead_one_applied_is_not_applied_again(cluster: &HighAvailability) {
    let [active, standby] = cluster.namenodes().unwrap();
    let sandbox = Sandbox::new().also_on(active);
    sandbox.write("a/s/f", "once");
    let same_cluster = HighAvailability::of(cluster.daemons.clone());
    let relay = LossyRelay::start(active.rpc_port, &["rename2"], move || {
        same_cluster.daemons.kill(active.name).unwrap();
        same_cluster.activate(standby.name).unwrap();
    });
    let tool = cluster.client(Tool::local()).within(&sandbox);
    let tool = tool.arg(format!("-Ddfs.namenode.rpc-address.pair.{}={}", active.name, relay.address));
    let outcome = tool.run(["{a}/s", &format!("{}{{root}}/t", HighAvailability::URI)]).success();
    assert_eq!((outcome.counter("Files Copied"), relay.unused().len()), (1, 0), "{outcome}");
    let sandbox = sandbox.also_on(standby);
    assert_eq!(sandbox.tree(&format!("{}/t", standby.name)), sandbox.tree("a/s"));
    cluster.start(active.name).unwrap();
}

pub fn a_mirror_reads_on_from_the_other_one(cluster: &HighAvailability) {
    let [active, standby] = cluster.namenodes().unwrap();
    let sandbox = Sandbox::new().also_on(Hdfs { name: "before", ..active });
    sandbox.write("before/s/first", "one");
    let tool = cluster.client(Tool::local()).within(&sandbox);
    let source = format!("{}{{root}}/s", HighAvailability::URI);
    let mut mirror = tool.spawn(["--mirror", "--state", "{b}/state", "-update", "-delete", &source, "{b}/t"]);
    mirror.wait_until("the first copy", || sandbox.exists("b/t/first"));

    cluster.daemons.kill(active.name).unwrap();
    cluster.activate(standby.name).unwrap();
    let sandbox = sandbox.also_on(Hdfs { name: "after", ..standby });
    sandbox.rename("after/s/first", "after/s/second");
    mirror.wait_until("the rename", || sandbox.exists("b/t/second"));
    mirror.signal(Signal::SIGTERM);
    cluster.start(active.name).unwrap();
    mirror.wait().says("follows the NameNode's events").never_says("no longer has the events");
    assert_eq!(sandbox.files("b/t"), ["second=one"]);
}
