//! The calls that each file costs a NameNode or a bucket. A change that adds one has to change these figures too.

use std::collections::BTreeMap;
use std::time::Duration;

use integration_tests::cluster::{Hdfs, SideCluster};
use integration_tests::content::pattern;
use integration_tests::s3::{Operation, Proxy};
use integration_tests::{Sandbox, Tool, wait_for};

/// More than a job makes of any one call for itself.
const FILES: u64 = 100;

fn sandbox_with_files(sandbox: Sandbox) -> Sandbox {
    (0..FILES).for_each(|index| sandbox.write(&format!("local/s/f{index}"), pattern(1000, index as usize)));
    sandbox
}

fn per_file<K: Ord>(counts: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let counts: BTreeMap<K, u64> = counts.into_iter().collect();
    counts.into_iter().map(|(call, count)| (call, count / FILES)).filter(|(_, count)| *count > 0).collect()
}

/// The clients' calls by method. JMX answers from a cache, so it is asked until the counts stand still.
fn calls_so_far(hdfs: Hdfs) -> BTreeMap<String, u64> {
    let read = || -> BTreeMap<String, u64> {
        let bean = hdfs.bean(&format!("RpcDetailedActivityForPort{}", hdfs.rpc_port)).unwrap();
        let counts = bean.as_object().unwrap().iter();
        let counts =
            counts.filter_map(|(name, count)| Some((name.strip_suffix("NumOps")?.to_owned(), count.as_u64()?)));
        let is_a_clients =
            |method: &str| !["Overall", "SendHeartbeat", "BlockReceived"].iter().any(|it| method.starts_with(it));
        counts.filter(|(method, _)| is_a_clients(method)).collect()
    };
    wait_for("the NameNode's counts", || {
        let before = read();
        std::thread::sleep(Duration::from_millis(1500));
        Some(read()).filter(|now| *now == before)
    })
}

#[test]
fn a_file_costs_a_namenode_five_calls_and_an_equal_one_none() {
    let (hdfs, _daemons) = SideCluster::own_hdfs(&[]);
    let sandbox = sandbox_with_files(Sandbox::new().also_on(hdfs));
    // Until a first answer shows that the cluster has no block tokens, each file in flight asks for its own.
    let tool = Tool::local().within(&sandbox).args(["-Ddfs.replication=1", "-Drdistcp.worker.small.files=8"]);
    tool.run(["file://{local}/s", "{own}/s"]).success();
    let mut before = calls_so_far(hdfs);
    let mut assert_costs = |args: &[&str], expected: &[&str]| {
        tool.run(args).success();
        let after = calls_so_far(hdfs);
        let made = after.iter().map(|(method, count)| (method.as_str(), count - before.get(method).unwrap_or(&0)));
        // How often a close has to be repeated depends on the DataNode's pace.
        let made = made.map(|(method, count)| (method, if method == "Complete" { count.min(FILES) } else { count }));
        assert_eq!(per_file(made), Vec::from_iter(expected.iter().map(|&method| (method, 1))), "{args:?}");
        before = after;
    };
    assert_costs(&["{own}/s", "{own}/t"], &["AddBlock", "Complete", "Create", "GetBlockLocations", "Rename2"]);
    assert_costs(&["-update", "-delete", "{own}/s", "{own}/t"], &[]);
    assert_costs(&["--check", "-update", "{own}/s", "{own}/t"], &[]);
    let with_times = ["AddBlock", "Complete", "Create", "GetBlockLocations", "Rename2", "SetTimes"];
    assert_costs(&["-p", "{own}/s", "{own}/p"], &with_times);
}

#[test]
fn a_small_file_costs_a_bucket_one_request() {
    let (sandbox, proxy) = (sandbox_with_files(Sandbox::new()), Proxy::s3());
    let tool = Tool::local().within(&sandbox).arg("-Ddfs.replication=1");
    tool.run(["file://{local}/s", "{a}/s"]).success();
    let assert_costs = |args: &[&str], expected: &[(Operation, u64)]| {
        tool.clone().args(proxy.options()).run(args).success();
        let mut counts = BTreeMap::new();
        proxy.take_calls().iter().for_each(|call| *counts.entry(call.operation).or_default() += 1);
        assert_eq!(per_file(counts), expected, "{args:?}");
    };
    assert_costs(&["{a}/s", "{s3}/t"], &[(Operation::Put, 1)]);
    assert_costs(&["-update", "-delete", "{a}/s", "{s3}/t"], &[(Operation::Head, 1)]);
    assert_costs(&["{s3}/t", "{b}/t"], &[(Operation::Get, 1)]);
    assert_costs(&["{s3}/t", "{s3}/u"], &[(Operation::Copy, 1)]);
}
