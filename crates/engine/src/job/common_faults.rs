//! The faults of a source that every host meets, such as a dead DataNode.
//!
//! Under `-i`, each of that node's files would otherwise cost three workers and a lease before it is ignored.

use std::collections::{BTreeMap, BTreeSet};

const ENOUGH_HOSTS: usize = 3;
const MAX_FAULTS: usize = 1000;

#[derive(Default)]
pub struct CommonFaults {
    /// The hosts whose workers have given up on each fault.
    suspected: BTreeMap<String, BTreeSet<String>>,
    pub known: Vec<String>,
}

impl CommonFaults {
    pub fn met(&mut self, fault: String, host: &str) {
        if self.suspected.len() + self.known.len() < MAX_FAULTS || self.suspected.contains_key(&fault) {
            self.suspected.entry(fault).or_default().insert(host.into());
        }
    }

    /// A file's last try has failed with this error, so the fault is no short outage. If enough hosts have met it too,
    /// it becomes known.
    pub fn outlasted_a_file(&mut self, error: &str, cluster_hosts: usize) {
        let is_common = |fault: &String, hosts: &mut BTreeSet<String>| {
            hosts.len() >= ENOUGH_HOSTS.min(cluster_hosts) && error.ends_with(fault)
        };
        self.known.extend(self.suspected.extract_if(.., is_common).map(|(fault, _)| fault));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_common_once_three_hosts_and_a_last_try_have_met_it() {
        let mut faults = CommonFaults::default();
        for host in ["a", "b", "b", "c"] {
            assert!(faults.known.is_empty());
            faults.met("DataNode x: refused".into(), host);
            faults.outlasted_a_file("cannot read f: DataNode y: refused", 9);
            assert!(faults.known.is_empty());
            faults.outlasted_a_file("cannot read f: DataNode x: refused", 9);
        }
        assert_eq!(faults.known, ["DataNode x: refused"]);
    }
}
