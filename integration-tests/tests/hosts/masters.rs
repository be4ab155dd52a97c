//! A master that its workers cannot reach.

use std::thread;
use std::time::Duration;

use integration_tests::cluster::network::{self, Cut};
use integration_tests::cluster::profiles::Hosts;
use integration_tests::{wait_for, yarn};

use crate::support::RunningCopy;

const PORTS_KEY: &str = "yarn.app.mapreduce.am.job.client.port-range";
const CANNOT_REACH: &str = "cannot reach the master";

pub fn a_firewall_is_named_and_can_be_passed(hosts: &Hosts) {
    let close_high_ports = |verdict: &str| {
        let nodes = Hosts::NODES.map(network::address).join(", ");
        let rule = format!("iifname eth0 ip saddr {{ {nodes} }} tcp dport 30000-65535 tcp flags == syn {verdict}");
        Hosts::NODES.iter().for_each(|host| network::firewall(host, "input", &rule).unwrap());
    };
    for verdict in ["reject with tcp reset", "drop"] {
        hosts.on_gateway(|| {
            close_high_ports(verdict);
            // The job must outlast a worker's wait for its connection.
            let job = RunningCopy::start(&["-Drdistcp.max.bandwidth=1M"]);
            let address = format!("{CANNOT_REACH} at {}:", job.master_host());
            job.assert_finishes().says(&address).says(PORTS_KEY);
        });
    }
    hosts.on_gateway(|| {
        close_high_ports("reject with tcp reset");
        let mut job = RunningCopy::start(&[&format!("-D{PORTS_KEY}=28200-28209")]);
        let master_host = job.master_host();
        job.sending_host(|host| host != master_host);
        job.assert_finishes().never_says(CANNOT_REACH);
    });
}

pub fn one_that_is_cut_off_for_40_seconds_harms_nothing(hosts: &Hosts) {
    hosts.on_gateway(|| {
        let mut job = RunningCopy::start(&[]);
        let master_host = job.master_host();
        job.sending_host(|host| host != master_host);
        network::cut(&master_host, Cut::Everything).unwrap();
        thread::sleep(Duration::from_secs(40));
        network::heal().unwrap();
        job.assert_finishes();
    });
}

/// The job writes in place, so a late call of the old master's worker could empty a finished file.
pub fn one_that_comes_back_after_it_was_replaced_harms_nothing(hosts: &Hosts) {
    hosts.on_gateway(|| {
        let mut job = RunningCopy::start(&["-Ddistcp.direct.write=true"]);
        let master_host = job.master_host();
        job.sending_host(|host| host == master_host);
        network::cut(&master_host, Cut::Everything).unwrap();
        wait_for("another master", || yarn::master_host(&job.id).filter(|host| *host != master_host));
        job.sending_host(|host| host != master_host);
        network::heal().unwrap();
        job.assert_finishes();
    });
}
