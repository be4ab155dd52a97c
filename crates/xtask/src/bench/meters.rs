//! What a run costs.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use integration_tests::clouds::Cloud;
use integration_tests::cluster::{self, Hdfs, Role};
use integration_tests::{Cluster, poll};
use nix::sys::stat::{major, minor};

use super::memory::{self, Peak};

/// `USER_HZ`, the unit of times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;
/// The NameNodes' JMX answers are up to a second old.
pub const JMX_CACHE_TIME: Duration = Duration::from_millis(1100);
/// The share of one core below which the machine counts as idle.
const IDLE_LOAD: f64 = 0.15;
const SETTLE_LIMIT: Duration = Duration::from_secs(60);

/// Times are in seconds.
#[derive(Clone, Copy)]
pub struct Figures {
    pub wall: f64,
    /// The whole machine's CPU time less that of the storage daemons, so it includes YARN's.
    pub copier_cpu: f64,
    /// The CPU time of NameNodes, DataNodes, the key server, the object stores and the link.
    pub storage_cpu: f64,
    /// How long the cluster's disk had requests in flight.
    pub disk_busy: f64,
    /// The clients' calls to both NameNodes.
    pub namenode_calls: f64,
    /// The requests to the emulator of GCS or Azure.
    pub requests: f64,
    pub memory: Option<Peak>,
    /// The source's bytes over the target's.
    pub compression: f64,
}

impl Figures {
    /// The median of each figure, but the highest memory.
    pub fn typical(runs: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut values: Vec<_> = runs.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        Self {
            wall: median(|run| run.wall),
            copier_cpu: median(|run| run.copier_cpu),
            storage_cpu: median(|run| run.storage_cpu),
            disk_busy: median(|run| run.disk_busy),
            namenode_calls: median(|run| run.namenode_calls),
            requests: median(|run| run.requests),
            memory: runs.iter().filter_map(|run| run.memory).reduce(Peak::max),
            compression: median(|run| run.compression),
        }
    }
}

/// What is measured besides the daemons.
#[derive(Clone, Copy)]
pub struct Scope {
    pub has_our_containers: bool,
    /// The link runs in this process, which does next to nothing else during a run.
    pub has_link: bool,
    pub cloud: Option<Cloud>,
}

pub fn measure<T>(cluster: &Cluster, scope: Scope, run: impl FnOnce() -> T) -> Result<(T, Figures)> {
    let requests = || scope.cloud.map_or(Ok(0), Cloud::requests);
    let (calls_before, requests_before, disk_before) = (namenode_calls()?, requests()?, disk_busy());
    let watcher = scope.has_our_containers.then(|| memory::Watcher::start(cluster));
    let (storage_before, machine_before, start) = (storage_cpu(cluster, scope)?, machine_cpu()?, Instant::now());
    let result = run();
    let wall = start.elapsed().as_secs_f64();
    let (machine, storage) = (machine_cpu()? - machine_before, storage_cpu(cluster, scope)? - storage_before);
    let disk_busy = disk_before.zip(disk_busy()).map_or(0.0, |(before, after)| after - before);
    let memory = watcher.and_then(memory::Watcher::stop);
    thread::sleep(JMX_CACHE_TIME);
    let namenode_calls = namenode_calls()? - calls_before;
    let (copier_cpu, storage_cpu, requests) = (machine - storage, storage, (requests()? - requests_before) as f64);
    Ok((
        result,
        Figures { wall, copier_cpu, storage_cpu, disk_busy, namenode_calls, requests, memory, compression: 1.0 },
    ))
}

/// Lets earlier writes, deletions and containers end, so that the next run does not pay for them.
pub fn settle() -> Result<()> {
    let has_deleted =
        |hdfs: &Hdfs| hdfs.bean("FSNamesystemState").is_ok_and(|state| state["PendingDeletionBlocks"] == 0);
    poll(SETTLE_LIMIT, || Hdfs::ALL.iter().all(has_deleted).then_some(())).context("HDFS is still deleting blocks")?;
    let deadline = Instant::now() + SETTLE_LIMIT;
    while Instant::now() < deadline {
        nix::unistd::sync();
        let before = machine_cpu()?;
        thread::sleep(JMX_CACHE_TIME);
        if machine_cpu()? - before < IDLE_LOAD * JMX_CACHE_TIME.as_secs_f64() {
            return Ok(());
        }
    }
    eprintln!("warning: the machine is not idle, so the next figures are too high");
    Ok(())
}

fn namenode_calls() -> Result<f64> {
    let calls = |hdfs: &Hdfs| {
        let activity = hdfs.bean(&format!("RpcActivityForPort{}", hdfs.rpc_port))?;
        activity["RpcQueueTimeNumOps"].as_f64().context("the NameNode does not count its calls")
    };
    Hdfs::ALL.iter().map(calls).sum()
}

/// The seconds that the cluster's disk has been busy so far. `None` unless it is a single block device.
fn disk_busy() -> Option<f64> {
    let device = fs::metadata(cluster::root()).ok()?.dev();
    let figures = fs::read_to_string(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device))).ok()?;
    // io_ticks, in milliseconds
    Some(figures.split_whitespace().nth(9)?.parse::<f64>().ok()? / 1000.0)
}

fn machine_cpu() -> Result<f64> {
    // user, nice, system, irq, softirq
    sum_of_ticks(&fs::read_to_string("/proc/stat")?, &[1, 2, 3, 6, 7])
}

fn storage_cpu(cluster: &Cluster, scope: Scope) -> Result<f64> {
    let mut total = if scope.has_link { process_cpu(std::process::id())? } else { 0.0 };
    for daemon in cluster.daemons() {
        if !matches!(daemon.role, Role::ResourceManager | Role::NodeManager { .. }) {
            total += daemon.pid().map_or(Ok(0.0), process_cpu)?;
        }
    }
    Ok(total)
}

fn process_cpu(pid: u32) -> Result<f64> {
    // utime, stime
    sum_of_ticks(&fs::read_to_string(format!("/proc/{pid}/stat"))?, &[13, 14])
}

fn sum_of_ticks(text: &str, columns: &[usize]) -> Result<f64> {
    let ticks = |column: &usize| text.split_whitespace().nth(*column)?.parse::<f64>().ok();
    Ok(columns.iter().map(ticks).sum::<Option<f64>>().context("cannot read CPU times from /proc")? / TICKS_PER_SECOND)
}
