//! What `yarn logs` and the client's console tell.

use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::s3::{Fault, Operation, Proxy, SECRET_KEY};
use integration_tests::{MIB, Outcome, Sandbox, Tool, yarn};

/// The `stderr` of each container, one after the other.
fn container_logs(outcome: &Outcome) -> String {
    let id = outcome.application_id().unwrap();
    yarn::await_end(&id);
    yarn::containers(&id).iter().map(|container| container.log("stderr")).collect()
}

/// Some line must have a time of day, and all these words in any letter case.
#[track_caller]
fn assert_logged(log: &str, words: &[&str]) {
    let is_time = |bytes: &[u8]| bytes.iter().enumerate().all(|(at, byte)| byte.is_ascii_digit() != (at % 3 == 2));
    let has_all = |line: &str| words.iter().all(|word| line.to_lowercase().contains(&word.to_lowercase()));
    let is_wanted = |line: &str| has_all(line) && line.as_bytes().windows(8).any(is_time);
    assert!(log.lines().any(is_wanted), "no line has a time and {words:?} in:\n{log}");
}

#[test]
fn the_containers_logs_tell_the_request_the_phases_each_retry_and_each_failure() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    sandbox.fill("a/s", &["retried=1", "secret=2", "unchanged=3"]);
    sandbox.set("a/s/secret", &["mode=600"]);
    sandbox.fill("s3/t", &["unchanged=3", "extra=4"]);
    proxy.inject(Operation::Put, Fault::Error(503, "SlowDown"), 2);
    let tool = Tool::standalone().within(&sandbox).user("alice").args(proxy.options());
    let log = container_logs(&tool.run(["-i", "-update", "-delete", "{a}/s", "{s3}/t"]).success());

    assert_logged(&log, &[&sandbox.uri("a/s"), &sandbox.uri("s3/t"), "update", "delete"]);
    ["list", "commit", "ended"].into_iter().for_each(|phase| assert_logged(&log, &[phase]));
    assert_logged(&log, &["SlowDown", "/t/", proxy.endpoint().trim_start_matches("http://")]);
    assert_logged(&log, &[&sandbox.uri("a/s/secret"), "Permission denied"]);
    assert!(!log.contains("/unchanged"), "{log}");
}

#[test]
fn a_lost_worker_is_logged_and_a_file_that_goes_well_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/goes-well", "small");
    (0..3).for_each(|seed| sandbox.write_with(&format!("a/s/f{seed}"), pattern(9 * MIB, seed), &["blocksize=1048576"]));
    let settings = ["container.work.bytes=4m", "worker.streams=1", "divide.from.bytes=8m"];
    let tool = Tool::standalone().within(&sandbox).args(settings.map(|setting| format!("-Drdistcp.{setting}")));
    let mut job = tool.spawn(["-Ddfs.replication=1", "--max-bandwidth=3M", "-pb", "-m", "2", "{a}/s", "{b}/t"]);
    let id = job.application_id();
    job.wait_until("a worker that writes", || sandbox.leftovers("b").iter().any(|path| path.contains("_1_2.")));
    let worker = yarn::living_containers(&id).into_iter().find(|container| !container.is_master()).unwrap();
    worker.signal(Signal::SIGKILL).unwrap();
    let log = container_logs(&job.wait().success().never_says("goes-well"));
    assert_logged(&log, &["worker", "lost"]);
    assert_logged(&log, &[&worker.id]);
    assert!(!log.contains("goes-well"), "{log}");
}

#[test]
fn the_debug_level_adds_each_files_decision_and_shows_no_secret() {
    for tool in [Tool::local(), Tool::standalone()] {
        let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
        proxy.accept_keys("own-key", "flag-hush");
        sandbox.fill("a/s", &["new=1", "same=2"]);
        sandbox.set("a/s/same", &["mtime=1000"]);
        sandbox.fill("s3/t", &["same=2"]);
        let tool = tool.within(&sandbox).args(proxy.options()).env("AWS_SECRET_ACCESS_KEY", "environment-hush");
        let tool = tool.arg("-Drdistcp.log.level=debug").arg("-Dssl.client.keystore.password=setting-hush");
        let outcome = tool.run("--src {a}/s --dest {s3}/t --update --s3Key own-key --s3Secret flag-hush".split(' '));
        let log = if outcome.application_id().is_some() { container_logs(&outcome) } else { outcome.output() };
        assert_logged(&log, &["/new", "missing"]);
        assert_logged(&log, &["/same", "skip"]);
        for secret in ["-hush", SECRET_KEY] {
            assert!(!(outcome.output() + &log).contains(secret), "{secret} shows:\n{log}");
        }
        outcome.success();
    }
}
