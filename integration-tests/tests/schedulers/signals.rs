//! How a terminal and a scheduler end a job. `jobs::crashes` has SIGTERM for the jar, and Ctrl-C for a local job.

use integration_tests::process::Signal;
use integration_tests::{Sandbox, Tool, paths, wait_for, yarn};

use crate::support::jar;

/// A shell has its background jobs ignore SIGINT, and a JVM leaves it so.
fn in_foreground() -> Tool {
    Tool::new("env").arg("--default-signal=INT")
}

#[track_caller]
fn assert_kills_the_application(tool: Tool, signal: Signal) {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", vec![1; 9 << 20]);
    let mut job = tool.within(&sandbox).spawn(["--max-bandwidth", "100K", "{a}/s", "{b}/t"]);
    let id = job.application_id();
    wait_for("a temporary file", || sandbox.exists("b/t").then(|| sandbox.list("b/t").pop())?);
    job.signal(signal);
    job.wait().exits(128 + signal as i32);
    assert_eq!(yarn::ended_application(&id).unwrap().final_status, "KILLED");
    assert!(sandbox.tree("b/t").is_empty());
}

#[test]
fn ctrl_c_kills_the_application_of_the_jar() {
    assert_kills_the_application(in_foreground().args(["hadoop", "jar"]).arg(jar()), Signal::SIGINT);
}

#[test]
fn sigterm_kills_the_application_of_the_executable() {
    assert_kills_the_application(in_foreground().arg(paths::dist().join("rdistcp")), Signal::SIGTERM);
}
