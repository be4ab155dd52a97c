//! The ways to be somebody.

use std::fs;

use integration_tests::cluster::profiles::Secure;
use integration_tests::content::pattern;
use integration_tests::{FAILED, Tool, paths, wait_for};

use crate::support::{Scene, assert_verified};

pub fn a_ticket_cache_serves_a_job_whose_containers_have_only_tokens(cluster: &Secure) {
    let scene = Scene::new(cluster);
    for index in 0..2 {
        scene.sandbox.write(&format!("local/s/large{index}/f"), pattern(9 << 20, index));
    }
    let spreading =
        ["-Drdistcp.container.work.bytes=1m", "-Drdistcp.worker.streams=1", "-Drdistcp.divide.from.bytes=8m"];
    let tool =
        scene.jar("alice").args(spreading).args(["-Ddfs.blocksize=4m", "-Ddfs.replication=2", "--max-bandwidth", "3M"]);
    let mut job = tool.spawn(["file://{local}/s", &scene.home("t")]);
    let id = job.application_id();
    let worker = format!("{}_01_000002", id.replace("application", "container"));
    let folder = cluster.daemons.path(&format!("nm/nm-local-dir/usercache/alice/appcache/{id}/{worker}"));
    let script = wait_for("a worker's launch script", || {
        let script = fs::read_to_string(folder.join("launch_container.sh")).ok();
        assert!(script.is_some() || !job.has_ended(), "no worker was launched:\n{}", job.output());
        script.filter(|script| script.contains("rdistcp worker"))
    });
    assert!(!script.contains("KRB5") && !script.contains("keytab"), "{script}");
    let outcome = job.wait().success();
    assert!(!outcome.output().contains("A job that runs longer fails"), "{outcome}");
    assert!(!outcome.output().contains("A worker was lost"), "{outcome}");
    scene.assert_copied(&[&scene.home("t")]);
}

pub fn a_keytab_serves_without_a_ticket(cluster: &Secure) {
    let scene = Scene::new(cluster);
    let keytab = |user| format!("-Drdistcp.kerberos.keytab={}", cluster.keytab(user).display());
    let tool = |keytab| scene.jar("nobody").arg("-Drdistcp.kerberos.principal=bob").arg(keytab);
    let paths = ["file://{local}/s", &scene.home("t")];
    tool(keytab("alice")).run(paths).exits(FAILED).says("Cannot log in as bob with rdistcp.kerberos.keytab=");
    assert_verified(tool(keytab("bob")).run(paths));
    scene.shell("alice", ["-stat", "%u", &scene.home("t/small")]).says("bob");
    scene.assert_copied(&[&scene.home("t")]);
}

pub fn a_proxy_user_owns_the_job_and_its_files(cluster: &Secure) {
    let scene = Scene::new(cluster);
    let paths = ["file://{local}/s", &scene.home("t")];
    scene.jar("alice").env("HADOOP_PROXY_USER", "bob").run(paths).exits(255).says("not allowed to impersonate bob");
    let outcome = assert_verified(scene.jar("scheduler").env("HADOOP_PROXY_USER", "bob").run(paths));
    let id = outcome.application_id().unwrap();
    assert!(cluster.daemons.log("rm").contains(&format!("appId={id},name=distcp,user=bob")));
    scene.shell("alice", ["-stat", "%u", &scene.home("t/small")]).says("bob");
    scene.assert_copied(&[&scene.home("t")]);
}

pub fn a_token_that_has_the_hosts_name_serves_under_any_other(cluster: &Secure) {
    let scene = Scene::new(cluster);
    let fetch = Tool::new("hdfs").arg("org.apache.hadoop.hdfs.tools.DelegationTokenFetcher");
    // Hadoop reads this key from the site's files alone.
    let site = std::fs::read_to_string(cluster.daemons.client_conf().join("core-site.xml")).unwrap();
    let (key, value) = ("hadoop.security.token.service.use_ip", false);
    let property = format!("<property><name>{key}</name><value>{value}</value></property></configuration>");
    scene.sandbox.write("local/conf/core-site.xml", site.replace("</configuration>", &property));
    let fetch = scene.tool(fetch, "alice").env("HADOOP_CONF_DIR", scene.sandbox.expand("{local}/conf"));
    fetch.run(["{local}/tokens"]).success();
    assert!(String::from_utf8_lossy(&scene.sandbox.read("local/tokens")).contains("localhost:21020"));
    let tool = scene.tool(Tool::local(), "nobody").env("HADOOP_TOKEN_FILE_LOCATION", "tokens");
    assert_verified(tool.run(["file://{local}/s", &scene.home("t").replace("localhost", "127.0.0.1")]));
}

pub fn a_token_file_serves_local_copies(cluster: &Secure) {
    let scene = Scene::new(cluster);
    let fetch = Tool::new("hdfs").arg("org.apache.hadoop.hdfs.tools.DelegationTokenFetcher");
    scene.tool(fetch, "alice").run(["--renewer", "hadoop", "{local}/tokens"]).success();
    let with_tokens =
        |tool| scene.tool(tool, "nobody").env("HADOOP_TOKEN_FILE_LOCATION", scene.sandbox.expand("{local}/tokens"));
    assert_verified(with_tokens(Tool::local()).run(["file://{local}/s", &scene.home("t")]));
    assert_verified(with_tokens(Tool::jar()).run(["--local", &scene.home("t"), &scene.home("u")]));
    scene.assert_copied(&[&scene.home("t"), &scene.home("u")]);

    let outcome = with_tokens(Tool::standalone()).run([&scene.home("t"), &scene.home("v")]).exits(FAILED);
    outcome.says("ResourceManager at localhost:21030: it demands Kerberos").says("RM_DELEGATION_TOKEN");
    let outcome = with_tokens(Tool::local()).run([&scene.home("t"), &scene.far("v")]);
    outcome.says(&format!("add {}/ to mapreduce.job.hdfs-servers", Secure::FAR));
}

pub fn a_schedulers_tokens_submit_jobs_and_outlast_them(cluster: &Secure) {
    let scene = Scene::new(cluster);
    let fetch = Tool::new("hadoop").arg(paths::workspace().join("integration-tests/tests/secure/FetchTokens.java"));
    scene.tool(fetch, "alice").run(["file://{local}/tokens"]).success();
    let file = scene.sandbox.expand("{local}/tokens");
    let jar = scene.jar("nobody").arg(format!("-Dmapreduce.job.credentials.binary={file}"));
    assert_verified(jar.run(["file://{local}/s", &scene.home("t")])).says("Submitted application");
    let standalone = scene.tool(Tool::standalone(), "nobody").env("HADOOP_TOKEN_FILE_LOCATION", file);
    assert_verified(standalone.run([&scene.home("t"), &scene.home("u")])).says("Submitted application");
    scene.assert_copied(&[&scene.home("t"), &scene.home("u")]);
}

pub fn a_missing_credential_names_the_cluster_and_the_remedy(cluster: &Secure) {
    let scene = Scene::new(cluster);
    let certificate = format!("-Drdistcp.tls.ca.file={}", cluster.certificate().display());
    let unaware = Tool::local().within(&scene.sandbox).arg(certificate);
    for (tool, file_system) in [
        (scene.jar("nobody"), Secure::HOME),
        (scene.tool(Tool::local(), "alice"), Secure::FAR),
        (unaware.clone(), Secure::HOME),
        (unaware, Secure::HOME_WEB),
    ] {
        let outcome = tool.run(["file://{local}/s", &format!("{file_system}{}", scene.root)]);
        assert_ne!(outcome.exit, 0, "{outcome}");
        outcome
            .says(&format!("no ticket or token for {file_system}/"))
            .says("kinit")
            .says("HADOOP_TOKEN_FILE_LOCATION");
    }
}
