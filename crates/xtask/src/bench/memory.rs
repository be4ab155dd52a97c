//! The peak memory of rdistcp's master and workers.

use std::collections::HashSet;
use std::iter;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use integration_tests::cluster::Daemon;
use integration_tests::{Cluster, process};

/// The kernel keeps the high-water marks, so only the growth in a process's last interval is missed.
const INTERVAL: Duration = Duration::from_millis(250);

/// Each figure is the highest of any one process.
#[derive(Clone, Copy)]
pub struct Peak {
    pub resident_kib: u64,
    pub virtual_kib: u64,
    pub master_resident_kib: u64,
}

impl Peak {
    pub fn max(self, other: Self) -> Self {
        Self {
            resident_kib: self.resident_kib.max(other.resident_kib),
            virtual_kib: self.virtual_kib.max(other.virtual_kib),
            master_resident_kib: self.master_resident_kib.max(other.master_resident_kib),
        }
    }
}

pub struct Watcher {
    stop: Sender<()>,
    thread: JoinHandle<Option<Peak>>,
}

impl Watcher {
    pub fn start(cluster: &Cluster) -> Self {
        let nodes: Vec<_> = cluster.nodemanagers().filter_map(Daemon::pid).collect();
        let older: HashSet<_> = process::all_pids().collect();
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (mut containers, mut peak) = (HashSet::new(), None);
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // A container begins as a shell, so every new process is checked again until it runs rdistcp.
                for pid in process::all_pids().filter(|pid| !older.contains(pid)) {
                    if containers.contains(&pid) || is_our_container(pid, &nodes) {
                        containers.insert(pid);
                        peak = peak.into_iter().chain(peak_of(pid)).reduce(Peak::max);
                    }
                }
            }
            peak
        });
        Self { stop, thread }
    }

    /// `None` if no container lived long enough to be seen.
    pub fn stop(self) -> Option<Peak> {
        drop(self.stop);
        self.thread.join().ok()?
    }
}

fn is_our_container(pid: u32, nodes: &[u32]) -> bool {
    let parent = |pid: &u32| process::status_field(*pid, "PPid")?.try_into().ok();
    let [program, role, ..] = &process::arguments(pid)[..] else { return false };
    program == "./rdistcp"
        && (role == "master" || role == "worker")
        && iter::successors(Some(pid), parent).any(|ancestor| nodes.contains(&ancestor))
}

fn peak_of(pid: u32) -> Option<Peak> {
    let (resident_kib, virtual_kib) = (process::peak_resident_kib(pid)?, process::status_field(pid, "VmPeak")?);
    let is_master = process::arguments(pid).get(1)? == "master";
    Some(Peak { resident_kib, virtual_kib, master_resident_kib: if is_master { resident_kib } else { 0 } })
}
