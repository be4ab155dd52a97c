//! A ResourceManager that dies.

use std::fs;

use integration_tests::cluster::profiles::{HighAvailability, Profile};
use integration_tests::process::Signal;
use integration_tests::{Sandbox, Tool};

use crate::lossy::LossyRelay;
use crate::support::RunningCopy;

const ROLLED: &str = "Rolling master-key for amrm-tokens";
const OLD_KEY_DROPPED: &str = "Activating next master key";

/// The master shows its token only on connecting, so the failover is also what proves that it took the new one.
pub fn a_master_with_a_rolled_token_survives_a_killed_one(cluster: &HighAvailability) {
    let ([active, standby], daemons) = (cluster.resource_managers().unwrap(), &cluster.daemons);
    let mut job = RunningCopy::start(cluster, "130K");
    let rolls = daemons.log(active).matches(ROLLED).count();
    daemons.await_log(active, OLD_KEY_DROPPED, rolls + 1).unwrap();
    job.assert_running();
    daemons.kill(active).unwrap();
    cluster.activate(standby).unwrap();

    let attempt = job.id.replace("application", "appattempt");
    job.assert_finishes(cluster, cluster.namenodes().unwrap()[0]);
    let log = daemons.log(standby);
    assert!(log.contains(&format!("AM registration {attempt}_000001")), "the master never registered again");
    assert!(!log.contains(&format!("{attempt}_000002")), "a second master was needed");
    cluster.start(active).unwrap();
}

/// No test can hit the moment before an application is saved, so this one removes what was saved.
pub fn a_submission_that_a_failover_loses_is_made_again(cluster: &HighAvailability) {
    let [active, standby] = cluster.resource_managers().unwrap();
    let same_cluster = HighAvailability::of(cluster.daemons.clone());
    // Without a node's heartbeat, no master starts for the first submission.
    cluster.daemons.signal("nm", Signal::SIGSTOP).unwrap();
    let relay =
        LossyRelay::start(HighAvailability::client_port(active).unwrap(), &["getApplicationReport"], move || {
            same_cluster.daemons.kill(active).unwrap();
            same_cluster.daemons.signal("nm", Signal::SIGCONT).unwrap();
            fs::remove_dir_all(same_cluster.daemons.path("state/FSRMStateRoot/RMAppRoot")).unwrap();
            same_cluster.activate(standby).unwrap();
        });
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "once");
    let tool = cluster.client(Tool::standalone()).within(&sandbox);
    let outcome = tool.run([&format!("-Dyarn.resourcemanager.address.{active}={}", relay.address), "{a}/s", "{b}/t"]);
    let (first_log, second_log) = (cluster.daemons.log(active), cluster.daemons.log(standby));
    cluster.start(active).unwrap();

    let id = outcome.success().application_id().unwrap();
    let submission =
        format!("OPERATION=Submit Application Request\tTARGET=ClientRMService\tRESULT=SUCCESS\tAPPID={id}");
    assert!(first_log.contains(&submission) && second_log.contains(&submission));
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}
