//! A host that cannot reach a store.

use std::thread;
use std::time::Duration;

use integration_tests::cluster::network::{self, Cut, DATANODE_PORT};
use integration_tests::cluster::profiles::Hosts;
use integration_tests::content::pattern;
use integration_tests::{MIB, NOTHING, Sandbox, Tool, wait_for, yarn};

use crate::support::{RunningCopy, SHORT_LEASE, assert_copied, write_on};

const CUTS: [Cut; 3] = [Cut::Refused, Cut::Dropped, Cut::DataNodes];
const WORKER_LEAVES: &str = "leaves its work to other hosts";

pub fn one_that_is_bad_from_the_start(hosts: &Hosts) {
    for (cut, host) in CUTS.into_iter().zip(Hosts::NODES) {
        hosts.on_gateway(|| {
            network::cut(host, cut).unwrap();
            RunningCopy::start(&[SHORT_LEASE]).assert_finishes();
        });
    }
}

pub fn a_workers_goes_bad_for_good(hosts: &Hosts) {
    for cut in CUTS {
        hosts.on_gateway(|| {
            let mut job = RunningCopy::start(&[SHORT_LEASE]);
            let master_host = job.master_host();
            let host = job.sending_host(|host| host != master_host);
            network::cut(host, cut).unwrap();
            job.assert_finishes().says(&format!("on {host} {WORKER_LEAVES}")).never_says("The master leaves");
        });
    }
}

pub fn the_masters_goes_bad_for_good(hosts: &Hosts) {
    for cut in CUTS {
        hosts.on_gateway(|| {
            let mut job = RunningCopy::start(&[SHORT_LEASE]);
            let master_host = job.master_host();
            network::cut(job.sending_host(|host| host == master_host), cut).unwrap();
            job.assert_finishes().says(&match cut {
                Cut::DataNodes => format!("worker 0 on {master_host} {WORKER_LEAVES}"),
                _ => format!("The master leaves {master_host}"),
            });
        });
    }
}

/// The job has only two attempts, and its master leaves two hosts.
pub fn leaving_one_costs_no_attempt(hosts: &Hosts) {
    hosts.on_gateway(|| {
        let job = RunningCopy::start(&[SHORT_LEASE, "-Drdistcp.max.bandwidth=1M"]);
        for _ in 0..2 {
            let master_host = job.master_host();
            network::heal().and_then(|()| network::cut(&master_host, Cut::Refused)).unwrap();
            wait_for("another master", || yarn::master_host(&job.id).filter(|host| *host != master_host));
        }
        job.assert_finishes();
    });
}

pub fn one_that_is_bad_for_ten_seconds(hosts: &Hosts) {
    for (cut, is_masters) in CUTS.into_iter().flat_map(|cut| [(cut, false), (cut, true)]) {
        hosts.on_gateway(|| {
            let mut job = RunningCopy::start(&[]);
            let master_host = job.master_host();
            network::cut(job.sending_host(|host| (host == master_host) == is_masters), cut).unwrap();
            thread::sleep(Duration::from_secs(10));
            network::heal().unwrap();
            job.assert_finishes().never_says("The master leaves");
        });
    }
}

pub fn a_source_is_not_ignored_for_the_fault_of_one(hosts: &Hosts) {
    hosts.on_gateway(|| {
        let sandbox = Sandbox::new();
        write_on(&sandbox, "a3", "a/s/f", &pattern(MIB, 1));
        write_on(&sandbox, "a2", "a/s/g", &pattern(MIB, 2));
        // Wherever the master lands, its own worker cannot read one of them. A worker on a1 can read both.
        for (host, peer) in [("a2", "a3"), ("a3", "a2")] {
            let rule = format!("ip daddr {} tcp dport {DATANODE_PORT} reject with tcp reset", network::address(peer));
            network::firewall(host, "output", &rule).unwrap();
        }
        let outcome = (0..20).find_map(|_| {
            sandbox.remove("b/t");
            let outcome = Tool::standalone().within(&sandbox).run([SHORT_LEASE, "-i", "{a}/s", "{b}/t"]);
            Some(assert_copied(&sandbox, outcome)).filter(|outcome| outcome.output().contains(WORKER_LEAVES))
        });
        assert!(outcome.is_some(), "every master ran on a1");
    });
}

pub fn a_fault_that_all_meet_fails_the_job(hosts: &Hosts) {
    hosts.on_gateway(|| {
        Hosts::NODES.iter().for_each(|host| network::cut(host, Cut::DataNodes).unwrap());
        let RunningCopy { sandbox, running, .. } = RunningCopy::start(&[SHORT_LEASE]);
        running.wait().exits(25).says(WORKER_LEAVES).says("Connection refused");
        assert_eq!(sandbox.files("b/t"), NOTHING);
    });
}

pub fn a_dead_datanode_of_the_source_costs_only_its_first_files_their_tries(hosts: &Hosts) {
    hosts.on_gateway(|| {
        let sandbox = Sandbox::new();
        for (n, host) in (0..60).zip(["a2", "a3"].into_iter().cycle()) {
            write_on(&sandbox, host, &format!("a/s/f{n:02}"), &pattern(1000, n));
        }
        let rule = format!("ip daddr {} tcp dport {DATANODE_PORT} reject with tcp reset", network::address("a3"));
        let tool = Tool::standalone().within(&sandbox).args([SHORT_LEASE, "-Drdistcp.split.entries=2"]);
        Hosts::NODES.iter().for_each(|host| network::firewall(host, "output", &rule).unwrap());
        let outcome = tool.run(["-i", "{a}/s", "{b}/t"]).success();
        // If the dead DataNode were not remembered, each split with such a file would be given up three times.
        assert!(outcome.output().matches(WORKER_LEAVES).count() < 30, "{outcome}");
        outcome.says("Copied 30 files").says("Failed to read 30 files");
        assert_eq!(sandbox.files("b/t").len(), 30);
    });
}
