//! A DataNode that hangs.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use integration_tests::cluster::network::{self, GATEWAY};
use integration_tests::cluster::profiles::Hosts;
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{MIB, Sandbox, Tool, wait_for};

use crate::support::{sent_to_target, write_on};

/// The DataNodes of the target's newest pipeline, in their order. Each logs where its block comes from.
fn pipeline(hosts: &Hosts, block: u64) -> Option<Vec<&'static str>> {
    let next_after = |sender: &str| {
        let line = format!("blk_{block}_");
        let from = format!("src: /{}:", network::address(sender));
        let receives = |log: String| log.lines().any(|it| it.contains(&line) && it.contains(&from));
        Hosts::TARGET_NODES.into_iter().find(|node| receives(hosts.daemons.log(&format!("dn-{node}"))))
    };
    let nodes = Vec::from_iter(std::iter::successors(next_after(GATEWAY), |node| next_after(node)).take(3));
    (nodes.len() == 3).then_some(nodes)
}

pub fn the_one_that_hangs_is_left_out(hosts: &Hosts) {
    for position in [1, 2] {
        hosts.on_gateway(|| {
            let sandbox = Sandbox::new();
            sandbox.write("a/s/f", pattern(24 * MIB, 1));
            let args = ["-Ddfs.replication=3", "--max-bandwidth=4M", "{a}/s", "{b}/t"];
            let job = Tool::local().within(&sandbox).spawn(args);
            let nodes = wait_for("a pipeline", || {
                pipeline(hosts, sandbox.blocks(sandbox.leftovers("b/t").first()?).first()?.0)
            });
            let hung = format!("dn-{}", nodes[position]);
            hosts.daemons.signal(&hung, Signal::SIGSTOP).unwrap();
            let outcome = job.wait();
            hosts.daemons.signal(&hung, Signal::SIGCONT).unwrap();
            outcome.success();
            assert!(sandbox.read("b/t/f") == pattern(24 * MIB, 1));
            // The NameNode adds the third replica later, so the logs have to tell.
            let block = format!("blk_{}_", sandbox.blocks("b/t/f")[0].0);
            let is_written = |line: &str| line.contains(&block) && line.contains("op: HDFS_WRITE");
            let has_written = |node: &&str| hosts.daemons.log(&format!("dn-{node}")).lines().any(is_written);
            let others = nodes.iter().copied().filter(|node| *node != nodes[position]);
            assert_eq!(BTreeSet::from_iter(Hosts::TARGET_NODES.into_iter().filter(has_written)), others.collect());
        });
    }
}

/// The DataNodes give up an idle block after 10 s.
pub fn a_pipeline_outlasts_a_stalled_source(hosts: &Hosts) {
    hosts.on_gateway(|| {
        let (sandbox, len, before) = (Sandbox::new(), 40 * MIB, sent_to_target());
        write_on(&sandbox, "a1", "a/s/f", &pattern(len, 1));
        let args = ["-Ddfs.client.socket-timeout=60000", "--max-bandwidth=8M", "{a}/s", "{b}/t"];
        let mut job = Tool::local().within(&sandbox).spawn(args);
        job.wait_until("the first bytes", || sent_to_target() > before + 4 * MIB as u64);
        hosts.daemons.signal("dn-a1", Signal::SIGSTOP).unwrap();
        thread::sleep(Duration::from_secs(18));
        hosts.daemons.signal("dn-a1", Signal::SIGCONT).unwrap();
        job.wait().success();
        let sent = sent_to_target() - before;
        assert!(sent < len as u64 * 11 / 10, "{sent} bytes were sent");
        assert!(sandbox.read("b/t/f") == pattern(len, 1));
    });
}
