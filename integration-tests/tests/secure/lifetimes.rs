//! Jobs that take longer than the far cluster's tokens last.

use integration_tests::cluster::profiles::Secure;
use integration_tests::content::pattern;
use integration_tests::{FAILED, Running};

use crate::relay;
use crate::support::Scene;

/// One file, whose blocks are located at once and then read for a minute and a half.
fn slow_copy<'a>(cluster: &'a Secure, options: &[&str]) -> (Scene<'a>, Running) {
    let scene = Scene::new(cluster);
    scene.sandbox.write("local/slow", pattern(9 << 20, 3));
    scene.shell("alice", ["-Ddfs.blocksize=1m", "-put", "slow", &format!("{}{}", Secure::FAR, scene.root)]);
    let tool = scene.jar("alice").args(options).args(["--max-bandwidth", "100K"]);
    let job = tool.spawn([&format!("{}{}", relay::forgetful(Secure::FAR), scene.root), "file://{local}/copy"]);
    (scene, job)
}

pub fn a_job_outlasts_its_block_tokens_and_two_renewal_periods(cluster: &Secure) {
    let (scene, job) = slow_copy(cluster, &[]);
    job.wait().success().says("and cannot be renewed past that");
    assert!(scene.sandbox.read("local/copy") == scene.sandbox.read("local/slow"));
    // A DataNode does not log a token that it refuses in the handshake.
    let locatings = cluster.daemons.log("far-nn").matches(&format!("cmd=open\tsrc={}\t", scene.root)).count();
    assert!(locatings > 1, "no block token was fetched again");
}

pub fn a_client_replaces_its_own_token(cluster: &Secure) {
    let (scene, job) = slow_copy(cluster, &["--local"]);
    let outcome = job.wait().success();
    assert!(outcome.output().matches("Created token for alice").count() > 1, "{outcome}");
    assert!(scene.sandbox.read("local/copy") == scene.sandbox.read("local/slow"));
}

pub fn a_token_that_nobody_renews_fails_the_job_by_name(cluster: &Secure) {
    let (scene, job) = slow_copy(cluster, &["-Dmapreduce.job.hdfs-servers.token-renewal.exclude=localhost"]);
    let outcome = job.wait().exits(FAILED).says("it refused our delegation token");
    outcome.says("NameNode at localhost:").says("token-renewal.exclude names its cluster");
    assert!(!scene.sandbox.exists("local/copy"));
}

/// No one renews the far cluster's tokens, so each of them ends after 40 s.
pub fn a_mirror_outlives_its_tokens_while_a_client_with_a_keytab_is_attached(cluster: &Secure) {
    let scene = Scene::with_source_on(cluster, Secure::FAR);
    let settings = [
        "-Dmapreduce.job.hdfs-servers.token-renewal.exclude=localhost".into(),
        "-Ddfs.namenode.delegation.token.renew-interval=40000".into(),
        "-Drdistcp.mirror.interval.seconds=2".into(),
        "-Drdistcp.kerberos.principal=alice".into(),
        format!("-Drdistcp.kerberos.keytab={}", cluster.keytab("alice").display()),
    ];
    let (source, state) = (format!("{}{}/s", relay::forgetful(Secure::FAR), scene.root), scene.home("state"));
    let command = ["--mirror", "--state", &state, "-update", &source, &scene.home("t")];
    let mut mirror = scene.jar("nobody").args(settings).spawn(command);
    mirror.wait_for_output("The mirror compares both sides");
    std::thread::sleep(std::time::Duration::from_secs(60));

    scene.sandbox.write("local/s/late", "late");
    scene.shell("alice", ["-put", "s/late", &scene.far("s")]);
    scene.jar("alice").run(["--catch-up", "--state", &state]).success();
    assert!(!mirror.output().contains("will have to stop"), "{}", mirror.output());
    drop(mirror);
    scene.assert_copied(&[&scene.home("t")]);

    let command = ["--mirror", "--state", &scene.home("state"), "-update", &scene.home("t"), &scene.home("u")];
    scene.jar("alice").spawn(command).wait_for_output("The mirror will have to stop by 2");
}
