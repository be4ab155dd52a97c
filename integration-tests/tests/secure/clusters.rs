//! Protected connections, and copies between clusters that are secured differently.

use integration_tests::cluster::profiles::{FAILOVER_PROXY_PROVIDER, Secure};
use integration_tests::{FAILED, Tool};

use crate::support::{Scene, assert_verified};

pub fn datanodes_are_reached_at_each_level_of_protection(cluster: &Secure) {
    let scene = Scene::with_source_on(cluster, Secure::FAR);
    let levels = ["authentication", "integrity", "privacy"];
    for level in levels {
        let tool = scene.jar("alice").arg(format!("-Ddfs.data.transfer.protection={level}")).arg("--local");
        assert_verified(tool.run([scene.far("s"), scene.far(level)]));
    }
    scene.assert_copied(&levels.map(|level| scene.far(level)).each_ref().map(String::as_str));
    let unaware = scene.jar("alice").args(["-Ddfs.data.transfer.protection=", "--local"]);
    unaware.run([scene.far("s"), scene.far("t")]).exits(FAILED).says("set dfs.data.transfer.protection");
}

pub fn less_protection_than_the_setting_is_refused(cluster: &Secure) {
    let scene = Scene::new(cluster);
    let fetch = Tool::new("hdfs").arg("org.apache.hadoop.hdfs.tools.DelegationTokenFetcher");
    scene.tool(fetch, "alice").run(["-fs", Secure::FAR, "{local}/tokens"]).success();
    let tool =
        scene.tool(Tool::local(), "nobody").env("HADOOP_TOKEN_FILE_LOCATION", scene.sandbox.expand("{local}/tokens"));
    let outcome = tool.run(["-Dhadoop.rpc.protection=privacy", "file://{local}/s", &scene.far("t")]);
    assert_ne!(outcome.says("it offers only integrity, but hadoop.rpc.protection is privacy").exit, 0);
}

pub fn an_insecure_cluster_needs_the_fallback_setting(cluster: &Secure) {
    const SETTING: &str = "ipc.client.fallback-to-simple-auth-allowed=true";
    let scene = Scene::with_source_on(cluster, Secure::HOME);
    for tool in [scene.jar("alice"), scene.tool(Tool::local(), "alice")] {
        assert_ne!(tool.run(["file://{local}/s/small", "{b}/t"]).says(SETTING).exit, 0);
    }
    assert!(!scene.sandbox.exists("b/t"));
    let tool = scene.jar("alice").arg(format!("-D{SETTING}"));
    assert_verified(tool.run([&scene.home("s"), "{b}/t"]));
    assert_eq!(scene.sandbox.tree("b/t"), scene.sandbox.tree("local/s"));
    assert_verified(tool.run(["{b}/t", &scene.home("t")]));
    assert_verified(tool.run(["{web-b}/t", &scene.home("u")]));
    scene.assert_copied(&[&scene.home("t"), &scene.home("u")]);
}

pub fn a_name_service_that_yarn_does_not_know_is_excluded_or_described(cluster: &Secure) {
    let scene = Scene::with_source_on(cluster, Secure::HOME);
    let tool = scene.jar("alice").args([
        "-Ddfs.nameservices=far",
        "-Ddfs.ha.namenodes.far=down,up",
        "-Ddfs.namenode.rpc-address.far.down=localhost:21029",
        &format!("-Ddfs.namenode.rpc-address.far.up={}", Secure::FAR.trim_start_matches("hdfs://")),
        &format!("-Ddfs.client.failover.proxy.provider.far={FAILOVER_PROXY_PROVIDER}"),
    ]);
    let (source, target) = (scene.home("s"), |name| format!("hdfs://far{}/{name}", scene.root));
    let refused = tool.run([&source, &target("t")]).exits(FAILED);
    refused.says("Failed to renew token").says("ha-hdfs:far").says("mapreduce.job.hdfs-servers.token-renewal.exclude");

    let excluded = tool.clone().arg("-Dmapreduce.job.hdfs-servers.token-renewal.exclude=far");
    assert_verified(excluded.run([&source, &target("t")]));
    let described = tool.arg(
        r"-Dmapreduce.job.send-token-conf=dfs\.nameservices|dfs\..*\.far(\..*)?|.*principal|hadoop.rpc.protection",
    );
    assert_verified(described.run([&source, &target("u")]))
        .says("The HDFS_DELEGATION_TOKEN for ha-hdfs:far ends in 0 h 5");
    scene.assert_copied(&[&scene.far("t"), &scene.far("u")]);
}

pub fn webhdfs_takes_tokens_over_tls(cluster: &Secure) {
    let scene = Scene::with_source_on(cluster, Secure::HOME);
    let (source, target) =
        (format!("{}{}/s", Secure::HOME_WEB, scene.root), format!("{}{}/t", Secure::FAR_WEB, scene.root));
    let outcome = assert_verified(scene.jar("alice").run([source, target]));
    assert!(!outcome.output().contains("delegation="), "{outcome}");
    scene.assert_copied(&[&scene.far("t")]);
}

pub fn erasure_coded_files_need_only_a_ticket(cluster: &Secure) {
    let scene = Scene::new(cluster);
    scene.shell("alice", ["-mkdir", "-p", &scene.home("striped")]);
    scene.stripe(&scene.home("striped"));
    assert_verified(scene.jar("alice").run(["file://{local}/s", &scene.home("striped/t")]));
    assert_verified(scene.jar("alice").run([&scene.home("striped/t"), &scene.home("u")]));
    assert_verified(scene.jar("alice").run(["--local", &scene.home("striped/t"), &scene.home("striped/v")]));
    scene.assert_copied(&[&scene.home("striped/t"), &scene.home("u"), &scene.home("striped/v")]);
}
