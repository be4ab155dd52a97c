//! A container that YARN takes back.

use integration_tests::cluster::profiles::HighAvailability;
use integration_tests::{Sandbox, Tool};

use crate::support::RunningCopy;

/// The worker fills the node, far beyond its queue's share, and the other queue then needs half of the node.
pub fn a_preempted_worker_costs_no_try(cluster: &HighAvailability) {
    let settings =
        ["-Dmapreduce.map.memory.mb=30720", "-Dmapreduce.map.maxattempts=1", "-Drdistcp.worker.lease.ms=8000"];
    let mut job = RunningCopy::start_with(cluster, "400K", &settings);
    job.await_worker();

    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "urgent");
    let urgent = ["-Dmapreduce.job.queuename=urgent", "-Dyarn.app.mapreduce.am.resource.mb=16384"];
    cluster.client(Tool::standalone()).within(&sandbox).args(urgent).run(["{a}/s", "{b}/t"]).success();
    let outcome = job.assert_finishes(cluster, cluster.namenodes().unwrap()[0]);
    outcome.says("A worker was lost").says("YARN took a container back").says("Container preempted");
}
