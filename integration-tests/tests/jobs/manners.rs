//! The load that a job puts on a NameNode and on the network.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use integration_tests::cluster::SideCluster;
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{MIB, Sandbox, Tool, poll, wait_for};

use crate::support::{assert_copied, spreading, workers_that_copied, write_large_files};

fn write_small_files(sandbox: &Sandbox, count: usize) {
    (0..count).for_each(|index| sandbox.write(&format!("local/s/f{index}"), pattern(1000, index)));
}

/// Hadoop's shell reads many files sooner than WebHDFS does.
#[track_caller]
fn assert_small_files_copied(sandbox: &Sandbox) {
    Tool::new("hadoop").within(sandbox).run(["fs", "-get", "{own}/t", "fetched"]).success();
    assert!(sandbox.tree("local/fetched") == sandbox.tree("local/s"));
}

#[test]
#[ignore = "long: an HDFS of its own"]
fn a_namenode_that_pushes_back_gets_fewer_calls_at_once() {
    const FILES: usize = 300;
    let (hdfs, _daemons) = SideCluster::own_hdfs(&[
        ("ipc.{port}.backoff.enable", "true"),
        ("dfs.namenode.handler.count", "1"),
        ("ipc.server.handler.queue.size", "8"),
    ]);
    let sandbox = Sandbox::new().also_on(hdfs);
    write_small_files(&sandbox, FILES);
    let outcome = Tool::local().within(&sandbox).run(["-Ddfs.replication=1", "file://{local}/s", "{own}/t"]).success();
    assert_eq!(outcome.counter("Files Copied"), FILES as u64, "{outcome}");
    assert_small_files_copied(&sandbox);

    let bean = format!("RpcActivityForPort{}", hdfs.rpc_port);
    let refusals = || hdfs.bean(&bean).unwrap()["RpcClientBackoff"].as_u64().filter(|&count| count > 0);
    let refused = wait_for("JMX to show a refusal", refusals);
    assert!(refused < FILES as u64, "{refused} calls were refused");
}

#[test]
#[ignore = "long: an HDFS of its own"]
fn datanodes_with_room_for_few_blocks_get_fewer_files_at_once() {
    const FILES: usize = 100;
    let (hdfs, _daemons) = SideCluster::own_hdfs(&[]);
    let sandbox = Sandbox::new().also_on(hdfs);
    write_small_files(&sandbox, FILES);
    let free = wait_for("the free space", || hdfs.bean("NameNodeInfo").unwrap()["Free"].as_u64().filter(|&n| n > 0));
    let block_size = format!("-Ddfs.blocksize={}m", free / 4 / MIB as u64);
    let tool = Tool::local().within(&sandbox).args([&block_size, "-Ddfs.replication=1", "-Drdistcp.log.level=warn"]);
    // The job's own files stay off the shared cluster, where such blocks would crowd out other tests.
    let outcome = tool.run(["-Dfs.defaultFS=file:///", "file://{local}/s", "{own}/t"]).success();
    assert_eq!(outcome.says("could only be written to 0").counter("Files Copied"), FILES as u64);
    assert_small_files_copied(&sandbox);
}

#[test]
#[ignore = "long: thousands of files, on an HDFS of its own"]
fn workers_share_one_budget_of_open_files() {
    const BUDGET: usize = 12;
    let (hdfs, daemons) = SideCluster::own_hdfs(&[]);
    let sandbox = Sandbox::new().also_on(hdfs);
    write_small_files(&sandbox, 4000);
    sandbox.mkdir("own/t");
    let settings = [&format!("-Drdistcp.job.small.files={BUDGET}"), "-Drdistcp.container.work.files=100"];
    let tool = Tool::standalone().within(&sandbox).args(settings).arg("-Ddfs.replication=1");
    let job = tool.spawn(["--max-bandwidth=90K", "-m", "3", "-update", "file://{local}/s", "{own}/t"]);
    // A file that has its length only waits to be closed, and has left the budget.
    let in_transit = || -> Vec<String> {
        let files = sandbox.list("own/t").into_iter().filter(|file| file.length == 0);
        files.filter_map(|file| Some(file.name.strip_prefix(".distcp.tmp.")?.split_once('.')?.0.into())).collect()
    };
    let mut writers = HashSet::new();
    wait_for("three containers that write", || {
        writers.extend(in_transit());
        (writers.len() == 3).then_some(())
    });
    // A share that shrinks lets the files that were begun finish.
    let finished = || hdfs.summary(&sandbox.locate("own/t").1).unwrap().file_count;
    let so_far = finished();
    wait_for("more files", || (finished() > so_far + 100).then_some(()));

    // With no DataNode to finish a file, each container opens all that it may.
    daemons.signal_last(Signal::SIGSTOP);
    wait_for("the budget to be used up", || (in_transit().len() >= BUDGET).then_some(()));
    poll(Duration::from_secs(3), || (in_transit().len() > BUDGET).then_some(()));
    let open = in_transit();
    daemons.signal_last(Signal::SIGCONT);
    assert_eq!((open.len(), HashSet::from_iter(open)), (BUDGET, writers));
    job.wait().success();
    assert_small_files_copied(&sandbox);
}

#[test]
fn workers_share_one_bandwidth_ceiling() {
    const FILES: usize = 6;
    let sandbox = Sandbox::new();
    write_large_files(&sandbox, FILES);
    let mut still_empty_at = Instant::now();
    let args = ["-Drdistcp.divide.from.bytes=4m", "--max-bandwidth=3M", "-pb", "{a}/s", "{b}/t"];
    let job = spreading(Tool::standalone(), &sandbox).spawn(args);
    wait_for("the target", || {
        let asked_at = Instant::now();
        sandbox.exists("b/t").then_some(()).or_else(|| {
            still_empty_at = asked_at;
            None
        })
    });
    let outcome = job.wait().success();
    let rate = (FILES * 9 * MIB) as f64 / still_empty_at.elapsed().as_secs_f64();
    assert!(rate <= 3.0 * MIB as f64, "{rate} bytes a second");
    assert!(workers_that_copied(&outcome.application_id().unwrap()).len() >= 2, "{outcome}");
    assert_copied(&sandbox);
}
