//! A copy between the two sites, and files on chosen hosts.

use integration_tests::cluster::network::{self, LINK};
use integration_tests::cluster::profiles::{Hosts, Profile};
use integration_tests::content::pattern;
use integration_tests::{MIB, Outcome, Running, Sandbox, Tool, process, staging, wait_for, yarn};

/// A bad host is given up after a few seconds.
pub const SHORT_LEASE: &str = "-Drdistcp.worker.lease.ms=6000";
/// These settings give even a small job a worker on each host.
const SPREADING: [&str; 3] =
    ["-Drdistcp.container.work.bytes=1m", "-Drdistcp.worker.streams=1", "-Drdistcp.large.from.bytes=1m"];

/// Files of one length in `a/s`.
pub fn tree(files: usize, len: usize, replicas: u8) -> Sandbox {
    let (sandbox, replication) = (Sandbox::new(), format!("replication={replicas}"));
    (0..files).for_each(|n| sandbox.write_with(&format!("a/s/d{}/f{n}", n % 3), pattern(len, n), &[&replication]));
    sandbox
}

/// Writes a file whose only replica lies on `host`.
pub fn write_on(sandbox: &Sandbox, host: &str, path: &str, content: &[u8]) {
    let ((hdfs, place), others) =
        (sandbox.locate(path), Vec::from_iter(Hosts::NODES.into_iter().filter(|it| *it != host)));
    // The NameNode takes the exclusions only as a wish.
    wait_for("the block on its host", || {
        hdfs.create(&place, content, &[("replication", "1"), ("excludedatanodes", &others.join(","))]).unwrap();
        let blocks = sandbox.call("GET", path, "GETFILEBLOCKLOCATIONS", &[]);
        (blocks["BlockLocation"][0]["hosts"][0] == host).then_some(())
    });
}

/// The bytes that have crossed to site b.
pub fn sent_to_target() -> u64 {
    network::traffic(LINK).unwrap().sent
}

#[track_caller]
pub fn assert_copied(sandbox: &Sandbox, outcome: Outcome) -> Outcome {
    let outcome = outcome.success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"), "after {outcome}");
    assert_eq!(staging::job_directory(&outcome.job_id()), None, "after {outcome}");
    outcome
}

/// A copy of 36 MiB that takes nine seconds, with work on all three hosts.
pub struct RunningCopy {
    pub sandbox: Sandbox,
    pub running: Running,
    pub id: String,
}

impl RunningCopy {
    pub fn start(options: &[&str]) -> RunningCopy {
        let sandbox = tree(12, 3 * MIB, 3);
        let tool = Tool::standalone().within(&sandbox).args(SPREADING).arg("-Drdistcp.max.bandwidth=4M");
        let mut running = tool.args(options).spawn(["{a}/s", "{b}/t"]);
        RunningCopy { id: running.application_id(), sandbox, running }
    }

    pub fn master_host(&self) -> String {
        wait_for("a master", || yarn::master_host(&self.id))
    }

    /// Waits until a host that passes the test is sending data.
    pub fn sending_host(&mut self, is_wanted: impl Fn(&str) -> bool) -> &'static str {
        let sent = |host| network::traffic(host).unwrap().sent;
        // Until then, the hosts send each other the executable.
        let at_start = sent_to_target();
        self.running.wait_until("the first 4 MiB", || sent_to_target() > at_start + 4 * MIB as u64);
        let before = Hosts::NODES.map(|host| (host, sent(host)));
        let find = || before.into_iter().find(|&(host, before)| is_wanted(host) && sent(host) > before + 300_000);
        self.running.wait_until("a host that sends", || find().is_some());
        find().unwrap().0
    }

    /// The network is healed only after the job's end, and nothing may change then.
    #[track_caller]
    pub fn assert_finishes(self) -> Outcome {
        let outcome = self.running.wait();
        network::heal().unwrap();
        wait_for("the containers to end", || containers().is_empty().then_some(()));
        assert_copied(&self.sandbox, outcome)
    }
}

fn containers() -> Vec<u32> {
    let below = |host| Hosts::daemons().path(&format!("nm-{host}/nm-local-dir/usercache"));
    Hosts::NODES.into_iter().flat_map(|host| process::working_below(&below(host))).collect()
}
