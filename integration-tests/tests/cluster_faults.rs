//! Jobs while a NameNode refuses, stalls or dies, DataNodes stall, or a NodeManager is lost. One test runs at a time.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{Cluster, Running, Sandbox, Tool, wait_for, yarn};
use nix::sys::signal::kill;
use nix::unistd::Pid;

fn take_turn() -> (MutexGuard<'static, ()>, Sandbox, Cluster) {
    static TURN: Mutex<()> = Mutex::new(());
    (TURN.lock().unwrap_or_else(PoisonError::into_inner), Sandbox::new(), Cluster::attach().unwrap())
}

/// Returns once the job is in the middle of its files.
fn start(sandbox: &Sandbox, tool: Tool, files: usize) -> Running {
    for index in 0..files {
        sandbox.write_with(&format!("a/s/f{index}"), pattern(9 << 20, index), &["blocksize=1048576", "replication=3"]);
    }
    sandbox.mkdir("b/t");
    let job = tool.within(sandbox).spawn(["--max-bandwidth=2M", "-update", "-pb", "{a}/s", "{b}/t"]);
    wait_for("a written block", || sandbox.list("b/t").into_iter().find(|file| file.length > 0));
    job
}

/// Daemons that are stopped by SIGSTOP until this is dropped.
struct Frozen(Vec<Pid>);

impl Frozen {
    fn new(cluster: &Cluster, names: &[&str]) -> Self {
        let pid = |name: &&str| Pid::from_raw(cluster.daemon(name).unwrap().pid().unwrap() as i32);
        let frozen = Frozen(names.iter().map(pid).collect());
        frozen.0.iter().for_each(|&pid| kill(pid, Signal::SIGSTOP).unwrap());
        frozen
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.iter().for_each(|&pid| kill(pid, Signal::SIGCONT).unwrap());
    }
}

#[test]
#[ignore = "long: disturbs the cluster"]
fn safe_mode_fails_the_job_by_name_and_the_next_run_clears_up() {
    let (_turn, sandbox, _) = take_turn();
    let safe_mode = |action| Tool::new("hdfs").within(&sandbox).run(["dfsadmin", "-fs", "{b}", "-safemode", action]);
    let job = start(&sandbox, Tool::standalone(), 2);
    safe_mode("enter").success();
    let outcome = job.wait();
    safe_mode("leave").success();
    outcome.exits(25).says("safe mode").says("To resume");
    Tool::standalone().within(&sandbox).run(["-update", "-pb", "{a}/s", "{b}/t"]).success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}

#[test]
#[ignore = "long: disturbs the cluster"]
fn a_namenode_that_stalls_is_asked_again() {
    let (_turn, sandbox, cluster) = take_turn();
    let job = start(&sandbox, Tool::local().arg("-Dipc.client.rpc-timeout.ms=1000"), 1);
    let frozen = Frozen::new(&cluster, &["nn-b"]);
    std::thread::sleep(Duration::from_secs(4));
    drop(frozen);
    job.wait().success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}

#[test]
#[ignore = "long: disturbs the cluster"]
fn a_namenode_that_is_killed_and_started_again_costs_no_file_and_leaves_nothing_temporary() {
    let in_ranges = ["-Drdistcp.divide.from.bytes=8m"];
    for tool in [Tool::local(), Tool::standalone().args(in_ranges)] {
        let (_turn, sandbox, cluster) = take_turn();
        let job = start(&sandbox, tool.arg("-Ddfs.replication=1"), 4);
        cluster.kill("nn-b").unwrap();
        std::thread::sleep(Duration::from_secs(5));
        cluster.start_all().unwrap();
        let outcome = job.wait().success();
        assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"), "{outcome}");
    }
}

#[test]
#[ignore = "long: disturbs the cluster"]
fn datanodes_that_stall_on_either_side_are_passed_over() {
    let (_turn, sandbox, cluster) = take_turn();
    let job = start(&sandbox, Tool::local().args(["-Ddfs.client.socket-timeout=1000", "-Ddfs.replication=1"]), 1);
    let frozen = Frozen::new(&cluster, &["dn-a1", "dn-a2", "dn-b1", "dn-b2"]);
    let outcome = job.wait();
    drop(frozen);
    outcome.success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}

#[test]
#[ignore = "long: disturbs the cluster"]
fn the_work_of_a_lost_nodemanager_is_redone() {
    let (_turn, sandbox, cluster) = take_turn();
    let settings = ["container.work.bytes=4m", "worker.streams=1", "divide.from.bytes=8m", "worker.lease.ms=4000"];
    let mut job = start(&sandbox, Tool::standalone().args(settings.map(|setting| format!("-Drdistcp.{setting}"))), 4);
    let id = job.application_id();
    let is_writing = |worker: &yarn::Container| {
        let maker = format!("_1_{}.", worker.id.rsplit('_').next().unwrap().trim_start_matches('0'));
        sandbox.list("b/t").iter().any(|file| file.name.contains(&maker))
    };
    let (node, containers) = wait_for("a worker on another node than the master", || {
        let all = yarn::containers(&id);
        let worker = all.iter().find(|worker| worker.node.name != all[0].node.name && is_writing(worker))?;
        Some((worker.node.name.clone(), all))
    });
    cluster.kill(&node).unwrap();
    for container in containers.iter().filter(|container| container.node.name == node && container.pid().is_some()) {
        container.signal(Signal::SIGKILL).unwrap();
    }
    let outcome = job.wait();
    cluster.start(&node).unwrap();
    outcome.success().says("A worker was lost");
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
}
