//! What YARN sees of a job.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use integration_tests::process::Signal;
use integration_tests::{Sandbox, Tool, paths, wait_for, yarn};

use crate::open_file::OpenFile;
use crate::support::{
    assert_copied, assert_only_kept_parts_are_left, has_staging, spreading, workers_that_copied, write_large_files,
};

#[test]
fn a_large_job_spreads_over_both_nodes_without_a_jvm() {
    let sandbox = Sandbox::new();
    write_large_files(&sandbox, 6);
    let args = ["-Drdistcp.divide.from.bytes=4m", "--max-bandwidth", "6M", "-pb", "{a}/s", "{b}/t"];
    let outcome = spreading(Tool::jar(), &sandbox).run(args).success();
    assert_copied(&sandbox);
    assert_eq!(outcome.counter("Files Verified"), 6);
    let workers = workers_that_copied(&outcome.application_id().unwrap());
    let nodes: HashSet<_> = workers.iter().map(|worker| &worker.node.name).collect();
    assert!(workers.len() >= 2 && nodes.len() == 2, "{workers:?}");
    assert!(workers.iter().all(|worker| worker.log("launch_container.sh").contains("exec ./rdistcp worker")));
}

#[test]
fn a_small_job_runs_in_the_master_under_the_mapreduce_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let settings = [
        "-Dmapred.job.queue.name=etl",
        "-Dmapred.job.name=nightly $(id) `x`",
        "-Dmapreduce.job.tags=One,two",
        "-Dmapred.job.priority=HIGH",
        "-Dyarn.app.mapreduce.am.resource.mb=2048",
        "-Dfs.s3a.secret.key=hush-hush",
    ];
    let outcome = Tool::jar().within(&sandbox).run(settings.into_iter().chain(["{a}/s", "{b}/t"])).success();
    let id = outcome.application_id().unwrap();
    let report = yarn::ended_application(&id).unwrap();
    assert_eq!((report.state.as_str(), report.final_status.as_str()), ("FINISHED", "SUCCEEDED"));
    assert_eq!((report.queue.as_str(), report.name.as_str()), ("root.etl", "distcp: nightly $(id) `x`"));
    assert_eq!(report.application_tags.split(',').collect::<HashSet<_>>(), ["one", "two"].into());
    assert_eq!(report.priority, 4);
    let [master] = &yarn::containers(&id)[..] else { panic!("more than one container") };
    assert!(master.log("launch_container.sh").contains("./rdistcp master"));
    let visible = ["launch_container.sh", "stdout", "stderr"].map(|name| master.log(name)).concat() + &outcome.output();
    assert!(!visible.contains("hush-hush") && !master.log("launch_container.sh").contains("nightly"));
    assert!(!has_staging(&id));
}

#[test]
fn the_executable_is_uploaded_once() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let run = |tool: Tool, target| {
        tool.within(&sandbox).run(["-Dyarn.app.mapreduce.am.staging-dir={a}/staging", "{a}/s", target]).success();
        let user = &sandbox.list("a/staging")[0].name;
        assert!(sandbox.list(&format!("a/staging/{user}/.staging")).is_empty());
        let cached = sandbox.list(&format!("a/staging/{user}/.rdistcp"));
        cached
            .into_iter()
            .filter(|file| file.name != "history")
            .map(|file| (file.name, file.modification_time))
            .collect::<Vec<_>>()
    };
    let first = run(Tool::jar(), "{b}/t");
    assert_eq!((first.len(), &first), (1, &run(Tool::standalone(), "{b}/u")));
}

#[test]
fn staging_may_lie_behind_a_mount_table_that_only_the_client_has() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let tool = Tool::standalone().within(&sandbox).arg("-Ddfs.replication=1");
    let in_view =
        ["-Dfs.viewfs.mounttable.table.link./mount={a}", "-Dyarn.app.mapreduce.am.staging-dir=viewfs://table/mount"];
    tool.run(in_view.into_iter().chain(["{a}/s", "{b}/t"])).success().says("Submitted application");
    assert_copied(&sandbox);

    let overloaded = [
        "-Dfs.hdfs.impl=org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        "-Dfs.viewfs.mounttable.table.link./mount={a}",
        "-Dyarn.app.mapreduce.am.staging-dir=hdfs://table/mount",
    ];
    tool.run(overloaded.into_iter().chain(["{a}/s", "{b}/u"])).success().says("Submitted application");
    assert_eq!(sandbox.tree("b/u"), sandbox.tree("a/s"));
}

#[test]
fn a_node_that_cannot_run_the_executable_is_named_as_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let tool = Tool::standalone().within(&sandbox).user("alice");
    let run = |target| tool.run(["-Dyarn.app.mapreduce.am.staging-dir={a}", "{a}/s", target]);
    run("{b}/t").success();
    let cached = sandbox.list("a/alice/.rdistcp").into_iter().find(|file| file.name != "history").unwrap();
    let cached = format!("a/alice/.rdistcp/{}", cached.name);
    let mut for_vax = std::fs::read(paths::dist().join("rdistcp")).unwrap()[..4096].to_vec();
    for_vax[18..20].copy_from_slice(&75_u16.to_le_bytes());
    sandbox.write_with(&cached, for_vax, &["owner=alice"]);
    run("{b}/u").exits(25).says("has another processor").says("mapreduce.job.node-label-expression");
}

#[test]
fn an_end_notification_is_not_dropped_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let (tool, warning) = (Tool::local().within(&sandbox), "mapreduce.job.end-notification.url is not called");
    tool.run(["{a}/s", "{b}/t"]).success().never_says(warning);
    let outcome = tool.run(["-Djob.end.notification.url=http://127.0.0.1:1/$jobId?key=hush", "{a}/s", "{b}/u"]);
    outcome.success().says(warning).never_says("hush");
}

#[test]
fn a_cache_that_someone_else_owns_is_not_run() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    sandbox.mkdir("a/staging/alice/.rdistcp");
    sandbox.set("a/staging/alice", &["mode=777"]);
    let tool = Tool::standalone().within(&sandbox).user("alice");
    tool.run(["-Dyarn.app.mapreduce.am.staging-dir={a}/staging", "{a}/s", "{b}/t"]).exits(25).says("not to alice");
    assert!(!sandbox.exists("b/t"));
}

#[test]
fn an_async_job_finishes_and_clears_its_staging_without_the_client() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let outcome = Tool::jar().within(&sandbox).run(["-async", "{a}/s", "{b}/t"]).success().says("DistCp job-id: job_");
    assert!(!outcome.output().contains("Running job"));
    let id = outcome.application_id().unwrap();
    assert_eq!(yarn::ended_application(&id).unwrap().final_status, "SUCCEEDED");
    assert_copied(&sandbox);
    wait_for("staging to go", || (!has_staging(&id)).then_some(()));
}

#[test]
fn a_failed_job_is_failed_in_yarn_and_keeps_its_finished_files() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/ok", "fine");
    sandbox.write("a/s/d/open", "");
    let _writer = OpenFile::append_to(&sandbox, "a/s/d/open");
    let outcome = Tool::standalone().within(&sandbox).run(["{a}/s", "{b}/t"]).exits(25).says("s/d/open: it is open");
    let id = outcome.application_id().unwrap();
    let report = yarn::ended_application(&id).unwrap();
    assert!(report.final_status == "FAILED" && report.diagnostics.contains("s/d/open"), "{report:?}");
    assert_eq!(sandbox.tree("b/t").into_keys().collect::<Vec<_>>(), ["d", "ok"]);
    assert!(has_staging(&id));
    assert_only_kept_parts_are_left(&sandbox, &outcome);
}

#[test]
fn a_job_in_a_full_queue_says_why_it_waits() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", vec![0; 1 << 20]);
    let tool = Tool::standalone().within(&sandbox).arg("-Dmapreduce.job.queuename=narrow");
    let mut first = tool.spawn(["--max-bandwidth", "1K", "{a}/s", "{b}/slow"]);
    first.wait_for_output("map 0%");
    let mut second = tool.spawn(["{a}/s", "{b}/t"]);
    second.wait_for_output(
        "is waiting in queue root.narrow: Application is added to the scheduler and is not yet activated",
    );
    first.signal(Signal::SIGTERM);
    second.wait().success().says("AM resource limit exceeded");
    assert_copied(&sandbox);
}

#[test]
fn one_cluster_under_two_names_is_not_copied_onto_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let alias = sandbox.expand("{a}/s").replace("127.0.0.1", "localhost");
    for other in [alias.as_str(), "{web-a}/s"] {
        Tool::local().within(&sandbox).run(["-overwrite", "{a}/s", other]).exits(255).says("onto itself");
    }
    Tool::local().within(&sandbox).run(["-overwrite", "{a}/s", "{b}/s"]).success();
}

#[test]
fn a_peer_without_the_jobs_key_gets_nothing_from_the_master() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", vec![0; 1 << 20]);
    let mut job = Tool::standalone().within(&sandbox).spawn(["--max-bandwidth", "128K", "{a}/s", "{b}/t"]);
    let id = job.application_id();
    job.wait_for_output("map 0%");
    let report = yarn::get(&format!("apps/{id}")).unwrap();
    let frame = |json: &str| [&(json.len() as u32).to_be_bytes(), json.as_bytes()].concat();
    let address = report["app"]["amRPCAddress"].as_str().unwrap();
    let (mut master, mut answer) = (TcpStream::connect(address).unwrap(), Vec::new());
    // `null` would cancel the job.
    master.write_all(&[frame(r#""Watcher""#), frame("null")].concat()).unwrap();
    master.read_to_end(&mut answer).ok();
    assert!(answer.len() <= 7, "more than a TLS alert: {answer:?}");
    let with_another_key =
        tokio::runtime::Runtime::new().unwrap().block_on(yarn_am::Watcher::connect(address, &[7; 32]));
    assert!(with_another_key.is_err());
    job.wait().success();
    assert_copied(&sandbox);
}

#[test]
fn the_master_listens_within_the_port_ranges() {
    let sandbox = Sandbox::new();
    write_large_files(&sandbox, 1);
    let key = |name: &str| format!("-Dyarn.app.mapreduce.am.{name}.port-range");
    let tool = Tool::standalone().within(&sandbox);
    tool.run([&format!("{}=9-1", key("job.client")), "{a}/s", "{b}/t"]).exits(255).says("port-range");
    let ranges = [format!("{}=28200-28209", key("job.client")), format!("{}=28210-28219", key("webapp"))];
    let mut job = tool.args(ranges).spawn(["--max-bandwidth=100K", "{a}/s", "{b}/t"]);
    for mut ports in [28200..28210, 28210..28220].into_iter().map(|ports| ports.cycle()) {
        job.wait_until("a port in the range", || TcpStream::connect(("127.0.0.1", ports.next().unwrap())).is_ok());
    }
    job.signal(Signal::SIGTERM);
    job.wait().exits(143);
}
