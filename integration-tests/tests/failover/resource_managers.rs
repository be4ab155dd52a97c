use integration_tests::cluster::profiles::Available;

use crate::support::Job;

const ROLLED: &str = "Rolling master-key for amrm-tokens";
const OLD_KEY_DROPPED: &str = "Activating next master key";

/// The master shows its token only on connecting, so the failover is also what proves that it took the new one.
pub fn a_master_with_a_rolled_token_survives_a_killed_one(cluster: &Available) {
    let ([active, standby], daemons) = (cluster.resource_managers().unwrap(), &cluster.daemons);
    let mut job = Job::start(cluster, "130K");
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
