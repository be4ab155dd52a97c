//! Oozie's own launcher, as an application on YARN. Only Oozie's server is left out.

use std::fs;

use integration_tests::cluster::profiles::{Profile, Secure};
use integration_tests::{Outcome, Sandbox, Tool, paths, yarn};

use crate::support::{assert_copied, drop_in_jar, jar, main_class, with_source};

const JAVA_MAIN: &str = "org.apache.oozie.action.hadoop.JavaMain";
const DISTCP_MAIN: &str = "org.apache.oozie.action.hadoop.DistcpMain";

#[derive(Clone, Copy)]
enum Action {
    Java,
    DistCp,
}

/// What the launcher reports to Oozie's server, and the launcher's log.
struct Report {
    data: Outcome,
    log: Outcome,
}

fn tag(sandbox: &Sandbox) -> String {
    format!("oozie-{}", sandbox.local_dir().file_name().unwrap().display()).to_lowercase()
}

fn server(action: Action, sandbox: &Sandbox, queue: &str) -> Tool {
    let (our_jar, main) = match action {
        Action::Java => (jar(), JAVA_MAIN),
        Action::DistCp => (drop_in_jar(), DISTCP_MAIN),
    };
    main_class("SubmitAction", &our_jar, sandbox).args([
        "-Doozie.action.java.main=io.rdistcp.Launcher",
        &format!("-Doozie.child.mapreduce.job.tags={}", tag(sandbox)),
        "-Doozie.job.launch.time=1",
        &format!("-Dmapreduce.job.queuename={queue}"),
        "-Dmapreduce.job.complete.cancel.delegation.tokens=false",
        "-Drdistcp.fallback=false",
        main,
    ])
}

fn run(action: Action, sandbox: &Sandbox, args: &[&str]) -> Report {
    let data = server(action, sandbox, "etl").user("alice").run(args);
    let launcher = data.application_id().unwrap_or_else(|| panic!("no launcher from {data}"));
    let stdout = yarn::containers(&launcher)[0].log("stdout");
    let log = Outcome { command_line: "Oozie's launcher".into(), exit: 0, stdout, stderr: String::new() };
    assert_eq!(data.exit, 0, "{data}\n{log}");
    Report { data, log }
}

fn assert_runs_as_a_child(action: Action, sandbox: &Sandbox) {
    let Report { data, log } = run(action, sandbox, &["-Dmapreduce.job.name=nightly", "-update", "{a}/s", "{b}/t"]);
    let id = assert_copied(log, sandbox).application_id().unwrap();
    data.says("final.status=SUCCEEDED").says(&format!("externalChildIDs={}\n", id.replace("application", "job")));
    let child = yarn::ended_application(&id).unwrap();
    assert_eq!([child.user, child.queue, child.name], ["alice", "root.etl", "distcp: nightly"]);
    assert_eq!(child.application_tags, tag(sandbox));
    assert_eq!(sandbox.status("b/t/f").owner, "alice");
}

#[test]
fn an_unchanged_distcp_action_runs_through_the_drop_in() {
    assert_runs_as_a_child(Action::DistCp, &with_source());
}

#[test]
#[ignore = "long: two JVMs and three applications"]
fn a_java_action_runs_once_oozie_has_killed_the_copy_of_an_earlier_attempt() {
    let sandbox = with_source();
    sandbox.write("a/large", vec![1; 4 << 20]);
    let tags = format!("-Doozie.child.mapreduce.job.tags={}", tag(&sandbox));
    let slow_copy = [&tags, "--max-bandwidth", "1K", "{a}/large", "{b}/large"];
    let mut earlier = Tool::standalone().within(&sandbox).user("alice").spawn(slow_copy);
    earlier.wait_for_output("map 0%");
    assert_runs_as_a_child(Action::Java, &sandbox);
    earlier.wait().exits(25).says("failed with state KILLED");
}

#[test]
#[ignore = "long: four JVMs and four applications"]
fn a_failed_copy_fails_either_action_and_is_still_listed_as_its_child() {
    for (action, reason) in [(Action::Java, "error.code=-999"), (Action::DistCp, "non-zero (-999)")] {
        let sandbox = with_source();
        sandbox.set("a/s/f", &["mode=600"]);
        let Report { data, log } = run(action, &sandbox, &["{a}/s", "{b}/t"]);
        let job_id = log.says("Permission denied").application_id().unwrap().replace("application", "job");
        data.says("final.status=FAILED").says(reason).says(&format!("externalChildIDs={job_id}\n"));
    }
}

#[test]
#[ignore = "long: needs the secure cluster"]
fn with_kerberos_either_action_has_enough_in_the_launchers_tokens() {
    let loan = Secure::borrow().unwrap();
    let (secure, sandbox) = (&loan.profile, Sandbox::new());
    let shell = secure.as_user(Tool::new("hadoop").arg("fs"), "alice").within(&sandbox);
    let root = format!("/{}", tag(&sandbox));
    sandbox.write("local/s/f", "one");
    shell.run(["-put", "{local}/s", &root]).success();
    for (action, name) in [(Action::Java, "java"), (Action::DistCp, "distcp")] {
        let target = format!("{root}-{name}");
        let data = secure.as_user(server(action, &sandbox, "default"), "alice").run([&root, &target]).success();
        let launcher = data.application_id().unwrap();
        let container = format!("{}_01_000001", launcher.replace("application", "container"));
        let log = fs::read_to_string(secure.daemons.path(&format!("nm/logs/{launcher}/{container}/stdout"))).unwrap();
        assert!(data.stdout.contains("final.status=SUCCEEDED") && log.contains("Files Verified=1"), "{data}\n{log}");
        data.says("externalChildIDs=job_");
        assert_eq!(shell.run(["-cat", &format!("{target}/f")]).success().stdout, "one");
    }
}

#[test]
fn the_example_workflow_follows_oozies_schemas() {
    let workflow = paths::workspace().join("packaging/oozie/workflow.xml");
    main_class("ValidateWorkflow", &jar(), &Sandbox::new()).run([workflow.to_string_lossy()]).success();
}
