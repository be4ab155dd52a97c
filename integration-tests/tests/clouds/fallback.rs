//! Jobs that need what only Hadoop's connectors can do.

use integration_tests::clouds::{self, Cloud, azure};
use integration_tests::s3::{Fault, Operation};
use integration_tests::{REFUSED, Sandbox, Tool, paths};

use crate::support::Setup;

#[track_caller]
fn assert_is_not_ours(setup: &Setup, flags: &str, cause: &str) {
    setup.fill("a/s", &["f=1"]);
    setup.run(&format!("{flags} {{a}}/s {{cloud}}/t")).exits(REFUSED).says(cause).says("`hadoop jar`");
    let calls = setup.proxy.take_calls();
    assert!(calls.iter().all(|call| matches!(call.operation, Operation::List | Operation::Head)), "{calls:?}");
}

#[test]
fn the_executable_refuses_them_before_any_write() {
    let (gcs, azure) = (Setup::new(Cloud::Gcs), Setup::new(Cloud::Azure));
    for (setup, key, value) in [
        (&gcs, "fs.gs.auth.type", "ACCESS_TOKEN_PROVIDER"),
        (&gcs, "fs.gs.auth.impersonation.service.account", "other"),
        (&gcs, "fs.gs.encryption.key", "hush"),
        (&gcs, "rdistcp.fallback.schemes", "abfs,gs"),
        (&azure, "fs.azure.account.auth.type", "Custom"),
        (&azure, "fs.azure.account.keyprovider", "ShellDecryptionKeyProvider"),
        (&azure, "fs.azure.encryption.encoded.client-provided-key", "hush"),
    ] {
        assert_is_not_ours(setup, &format!("-D{key}={value}"), key);
    }
    for setup in [&gcs, &azure] {
        assert_is_not_ours(setup, "-atomic", "-atomic needs the connector's rename");
        setup.proxy.inject(Operation::List, Fault::Error(200, ""), 100);
        assert_is_not_ours(setup, "", "the first request");
        setup.proxy.take_unused_faults();
    }
    azure.proxy.play_hierarchical();
    assert_is_not_ours(&azure, "-pugp", "a hierarchical account");
    azure.run("-pugp --keep-attributes {a}/s {az}/t").success();
}

#[test]
fn the_jar_gives_them_to_apache_distcp_with_a_notice() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["d/f=1"]);
    let jar = Tool::new("hadoop").env("HADOOP_CLASSPATH", clouds::connectors("wasb").unwrap()).within(&sandbox);
    let jar = jar.arg("jar").arg(paths::dist().join("rdistcp.jar")).args(["-jt", "local"]);
    let jar = jar.arg(format!("-Dfs.azure.storage.emulator.account.name={}", azure::BLOB_HOST));
    let forced = "-Drdistcp.fallback.schemes=wasb";
    jar.run([forced, "--dry-run", "{a}/s", "{wasb}/t"]).exits(REFUSED).says("it has no --dry-run");
    jar.run([forced, "{a}/s", "{wasb}/t"]).success().says("Apache DistCp runs this job");
    assert_eq!(sandbox.files("az/t"), ["d/f=1"]);
}
