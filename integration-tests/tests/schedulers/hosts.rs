//! Old and new releases of Java and Hadoop, and hardened hosts.

use std::fs;
use std::path::Path;

use integration_tests::cluster::{self, HOST, Hdfs, SideCluster, free_ports};
use integration_tests::content::pattern;
use integration_tests::{Sandbox, Tool, conda, process, wait_for};

use crate::support::{assert_copied, jar, with_source};

const RUN_JAR: &str = "org.apache.hadoop.util.RunJar";
const YARN_SERVER: &str = "org.apache.hadoop.yarn.server";

/// A JVM with a configuration folder and the jars of one release.
fn jvm(java: &Path, conf: &Path, release: &str) -> Tool {
    let class_path = format!("{}:{}/*", conf.display(), cluster::jars(release).unwrap().display());
    Tool::new(java).args(["-XX:TieredStopAtLevel=1", "-Xmx1g", "-Djava.net.preferIPv4Stack=true", "-cp", &class_path])
}

#[test]
#[ignore = "long: fetches Java 8 and Hadoop 2.10, and starts its YARN"]
fn the_jar_runs_on_java_8_and_submits_to_yarn_2_10() {
    const RELEASE: &str = "2.10.2-yarn";
    let addresses = [
        "yarn.resourcemanager.address",
        "yarn.resourcemanager.admin.address",
        "yarn.resourcemanager.resource-tracker.address",
        "yarn.resourcemanager.scheduler.address",
        "yarn.resourcemanager.webapp.address",
        "yarn.nodemanager.address",
        "yarn.nodemanager.localizer.address",
        "yarn.nodemanager.webapp.address",
    ];
    let mut settings =
        Vec::from_iter(addresses.into_iter().zip(free_ports::<8>().map(|port| format!("{HOST}:{port}"))));
    let sandbox = with_source();
    settings.extend([
        ("fs.defaultFS", Hdfs::A.uri("")),
        ("mapreduce.framework.name", "yarn".into()),
        ("yarn.app.mapreduce.am.staging-dir", sandbox.expand("{a}/staging")),
        ("yarn.nodemanager.hostname", HOST.into()),
        ("yarn.nodemanager.log-dirs", sandbox.expand("{local}/logs")),
        ("yarn.nodemanager.disk-health-checker.enable", "false".into()),
        ("yarn.scheduler.capacity.root.queues", "default".into()),
        ("yarn.scheduler.capacity.root.default.capacity", "100".into()),
    ]);
    let site = SideCluster::configure(RELEASE, &settings);
    for name in ["yarn-site.xml", "capacity-scheduler.xml"] {
        fs::copy(site.home().join("core-site.xml"), site.home().join(name)).unwrap();
    }
    let java = jvm(&conda::bin("openjdk=8").unwrap().join("java"), site.home(), RELEASE).within(&sandbox);
    java.run(["-version"]).says("\"1.8.0");
    let mut resource_manager = java.spawn([format!("{YARN_SERVER}.resourcemanager.ResourceManager")]);
    resource_manager.wait_for_output("Transitioned to active state");
    let mut node_manager = java.spawn([format!("{YARN_SERVER}.nodemanager.NodeManager")]);
    node_manager.wait_for_output("Registered with ResourceManager");

    let hadoop_jar = java.arg(RUN_JAR).arg(jar());
    let id = assert_copied(hadoop_jar.run(["{a}/s", "{b}/t"]), &sandbox).application_id().unwrap();
    assert!(resource_manager.output().contains(&id));

    // A job that is large and slow enough to start containers beside its master.
    sandbox.write_with("a/large/f", pattern(32 << 20, 0), &["blocksize=1048576"]);
    let spreading =
        ["-Drdistcp.container.work.bytes=4m", "-Drdistcp.divide.from.bytes=4m", "-Drdistcp.worker.streams=1"];
    let outcome = hadoop_jar.args(spreading).run(["--max-bandwidth", "3M", "-pb", "{a}/large", "{b}/large"]).success();
    assert_eq!(sandbox.tree("b/large"), sandbox.tree("a/large"));
    let logs = sandbox.local_dir().join("logs").join(outcome.application_id().unwrap());
    let log = |container: fs::DirEntry| fs::read_to_string(container.path().join("stderr")).unwrap_or_default();
    let has_copied = |log: &String| log.contains("handled") && !log.contains(" and 0 bytes");
    wait_for("a worker's last words", || fs::read_dir(&logs).unwrap().flatten().map(log).find(has_copied));
}

#[test]
#[ignore = "long: fetches Hadoop 3.5, which needs Java 17"]
fn the_jar_runs_with_the_newest_hadoop_client() {
    let sandbox = with_source();
    let java = jvm(Path::new("java"), &cluster::conf_dir(), "3.5.0-client").within(&sandbox);
    java.run(["org.apache.hadoop.util.VersionInfo"]).says("Hadoop 3.5.0");
    let outcome = java.arg(RUN_JAR).arg(jar()).run(["-Dmapred.job.queue.name=etl", "{a}/s", "{b}/t"]);
    assert_copied(outcome, &sandbox).says("Submitted application");
}

/// `hadoop jar` in a mount namespace of its own, where `local/hardened` is `noexec` and is the temporary directory.
fn with_noexec_tmp(sandbox: &Sandbox, cache_and_working_dir: &str) -> Tool {
    let [hardened, other] = ["hardened", cache_and_working_dir].map(|name| sandbox.local_dir().join(name));
    for folder in [&hardened, &other] {
        fs::create_dir_all(folder).unwrap();
    }
    let script = r#"mount -t tmpfs -o noexec tmpfs "$TMPDIR" && cd "$XDG_CACHE_HOME" && exec hadoop jar "$@""#;
    Tool::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", script, "sh"])
        .arg(jar())
        .env("TMPDIR", &hardened)
        .env("XDG_CACHE_HOME", other)
        .env("HADOOP_CLIENT_OPTS", format!("-Djava.io.tmpdir={}", hardened.display()))
        .user(&process::user_name())
        .within(sandbox)
}

#[test]
#[ignore = "long: three JVMs, and needs user namespaces"]
fn the_jar_starts_when_the_temporary_directory_is_noexec() {
    let sandbox = with_source();
    let nowhere = with_noexec_tmp(&sandbox, "hardened");
    nowhere.run(["{a}/s", "{b}/t"]).exits(25).says("Set rdistcp.native.dir to a writable directory");
    assert!(!sandbox.exists("b/t"));
    nowhere.run(["-Drdistcp.native.dir={local}", "--version"]).success().says("rdistcp ");

    assert_copied(with_noexec_tmp(&sandbox, "cache").run(["{a}/s", "{b}/t"]), &sandbox).says("Submitted application");
    assert_eq!(fs::read_dir(sandbox.local_dir().join("cache")).unwrap().count(), 0);
}
