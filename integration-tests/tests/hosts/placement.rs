//! Which hosts a job runs on.

use integration_tests::cluster::network::{self, Traffic};
use integration_tests::cluster::profiles::Hosts;
use integration_tests::content::pattern;
use integration_tests::{MIB, Sandbox};

use crate::support::{tree, write_on};

/// What each host of site a sends and receives during the copy.
fn traffic_of(hosts: &Hosts, sandbox: &Sandbox, flags: &[&str]) -> [Traffic; 3] {
    let now = || Hosts::NODES.map(|host| network::traffic(host).unwrap());
    let before = now();
    hosts.jar().within(sandbox).args(flags).run(["{a}/s", "{b}/t"]).success();
    let after = now();
    hosts.jar().within(sandbox).run(["--local", "--check", "-update", "{a}/s", "{b}/t"]).success();
    sandbox.remove("b/t");
    [0, 1, 2]
        .map(|n| Traffic { sent: after[n].sent - before[n].sent, received: after[n].received - before[n].received })
}

/// Every host has every block, so each sends only what it copies.
pub fn m_uses_that_many_hosts(hosts: &Hosts) {
    for (files, len) in [(3, 80 * MIB), (80, 4 * MIB)] {
        hosts.on_gateway(|| {
            let traffic = traffic_of(hosts, &tree(files, len, 3), &["-m", "3"]);
            assert!(traffic.iter().all(|host| host.sent > 60 * MIB as u64), "{files} files: {traffic:?}");
        });
    }
}

pub fn reads_are_local(hosts: &Hosts) {
    hosts.on_gateway(|| {
        let (sandbox, files, len) = (Sandbox::new(), 24, 16 * MIB);
        (0..files).for_each(|n| write_on(&sandbox, Hosts::NODES[n % 3], &format!("a/s/f{n:02}"), &pattern(len, n)));
        // The first run may also bring the executable to the nodes.
        let [_, traffic] = [(); 2].map(|()| traffic_of(hosts, &sandbox, &["-m", "3"]));
        let crossed: u64 = traffic.iter().map(|host| host.received).sum();
        assert!(crossed < (files * len / 3) as u64, "{crossed} of {} bytes: {traffic:?}", files * len);
    });
}
