//! A slow link, and the ceiling on the wire. How well a link is filled is a matter for the benchmark's `far` rows.

use std::time::Instant;

use integration_tests::cluster::network;
use integration_tests::cluster::profiles::Hosts;
use integration_tests::{MIB, Sandbox, Tool};

use crate::support::{sent_to_target, tree};

/// Bytes per second on the link, from the first fifth of the job's bytes to the last.
fn rate_on_the_wire(sandbox: &Sandbox, bytes: usize, flags: &[&str]) -> f64 {
    let before = sent_to_target();
    let mut job = Tool::standalone().within(sandbox).args(flags).spawn(["{a}/s", "{b}/t"]);
    let [(start, first), (end, last)] = [1, 4].map(|fifths| {
        job.wait_until("more bytes", || sent_to_target() - before > bytes as u64 * fifths / 5);
        (Instant::now(), sent_to_target())
    });
    job.wait().success();
    let (hdfs, target) = sandbox.locate("b/t");
    assert_eq!(hdfs.summary(&target).unwrap().length, bytes as u64);
    sandbox.remove("b/t");
    (last - first) as f64 / (end - start).as_secs_f64()
}

pub fn a_slow_one_is_not_taken_for_a_stalled_host(hosts: &Hosts) {
    for (files, len) in [(2, 12 * MIB), (384, 64 << 10)] {
        hosts.on_gateway(|| {
            let sandbox = tree(files, len, 1);
            network::limit_link(Some(2 * MIB as u64)).unwrap();
            let outcome = Tool::standalone().within(&sandbox).run(["{a}/s", "{b}/t"]).success();
            assert_eq!(outcome.counter("Files Copied"), files as u64, "{outcome}");
            let (hdfs, target) = sandbox.locate("b/t");
            assert_eq!(hdfs.summary(&target).unwrap().length, (files * len) as u64);
        });
    }
}

pub fn the_ceiling_holds_on_the_wire(hosts: &Hosts) {
    for (files, len) in [(6, 10 * MIB), (240, 256 << 10)] {
        hosts.on_gateway(|| {
            let spreading =
                ["-Drdistcp.container.work.bytes=1m", "-Drdistcp.worker.streams=1", "-Drdistcp.split.entries=20"];
            let flags = [&spreading[..], &["--max-bandwidth=4M"]].concat();
            let share = rate_on_the_wire(&tree(files, len, 1), files * len, &flags) / (4 * MIB) as f64;
            assert!(share < 1.1, "{files} files took {share:.2} of the ceiling");
        });
    }
}
