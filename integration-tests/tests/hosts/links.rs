//! The rates are so low that the link or the ceiling sets them, and not the machine.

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

pub fn a_limited_one_is_filled(hosts: &Hosts) {
    for (files, len) in [(2, 12 * MIB), (384, 64 << 10)] {
        hosts.on_gateway(|| {
            let sandbox = tree(files, len, 1);
            network::limit_link(Some(2 * MIB as u64)).unwrap();
            let share = rate_on_the_wire(&sandbox, files * len, &[]) / (2 * MIB) as f64;
            assert!((0.8..1.1).contains(&share), "{files} files filled {share:.2} of the link");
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
            assert!((0.9..1.1).contains(&share), "{files} files took {share:.2} of the ceiling");
        });
    }
}
