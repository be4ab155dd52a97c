//! Jobs that must come to an end.

use std::time::Duration;

use integration_tests::cluster::Hdfs;
use integration_tests::content::pattern;
use integration_tests::{Gateway, MIB, Sandbox};

use crate::support::local;

#[test]
fn erasure_coded_readers_and_writers_do_not_wait_for_each_other() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("a/ec");
    sandbox.set_ec_policy("a/ec", "RS-3-2-1024k");
    let names = ["x1", "x2", "y1", "y2", "z1", "z2"];
    for (seed, name) in names.iter().enumerate() {
        sandbox.write(&format!("a/ec/s/{name}"), pattern(7 * MIB, seed));
    }
    let tool = local(&sandbox).arg("-Drdistcp.ec.streams=2");
    tool.run(["--verify=readback", "{a}/ec/s", "{a}/ec/copies"]).success();
    tool.run(["--src", "{a}/ec/s", "--dest", "{a}/ec/merged", "--groupBy", ".*/([xyz])[12]"]).success();
    assert_eq!(sandbox.list("a/ec/copies").len(), names.len());
    assert!(sandbox.read("a/ec/copies/z2") == pattern(7 * MIB, 5));
    assert_eq!(sandbox.list("a/ec/merged").len(), 3);
    assert!(sandbox.read("a/ec/merged/y") == [pattern(7 * MIB, 2), pattern(7 * MIB, 3)].concat());
}

#[test]
fn the_masters_own_worker_is_given_up_when_it_makes_no_progress() {
    let (sandbox, gateway) = (Sandbox::new(), Gateway::plain(Hdfs::A));
    sandbox.fill("a/s", &["f=1"]);
    gateway.hold_at(|call| call.op == "OPEN");
    let tool = local(&sandbox).args([
        "-Dmapreduce.task.timeout=3000",
        "-Drdistcp.worker.lease.ms=2000",
        "-Drdistcp.webhdfs.timeout.ms=3600000",
    ]);
    let outcome = tool.time_limit(Duration::from_secs(120)).run([&gateway.uri("{root}/s"), "{b}/t"]);
    assert!(gateway.is_holding());
    match outcome.exit {
        0 => assert_eq!(sandbox.files("b/t"), ["f=1"]),
        _ => _ = outcome.exits(25).says("progress"),
    }
}
