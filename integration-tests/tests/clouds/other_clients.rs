//! The vendors' clients and Hadoop's connectors as independent readers and writers.

use integration_tests::clouds::{self, Cloud, azure};
use integration_tests::{Sandbox, Tool};

use crate::support::{SMALL_PARTS, Setup, write_tree};

#[test]
fn the_vendors_clients_read_what_we_write_and_we_read_what_they_write() {
    for setup in Setup::both() {
        write_tree(&setup.sandbox, "a/s");
        let client = clouds::vendors_clients().unwrap().within(&setup.sandbox);
        let call = |action, path, directory| {
            let (bucket, prefix) = setup.sandbox.locate_object(&setup.path(path));
            client.run([setup.cloud.side(), action, bucket.name, &prefix, directory]).success();
        };
        setup.run("-pugp --keep-attributes {a}/s {cloud}/ours").success();
        call("download", "cloud/ours", "read");
        assert_eq!(setup.sandbox.tree("local/read"), setup.sandbox.tree("a/s"));

        call("upload", "cloud/theirs", "read");
        setup.run("{cloud}/theirs {b}/t").success();
        setup.assert_same("a/s", "b/t");
        assert_eq!(setup.run("-update -delete {a}/s {cloud}/theirs").success().counter("Files Copied"), 0);
    }
}

fn exchange_with(connector: &str, settings: &[String], root: &str) {
    let sandbox = Sandbox::new();
    write_tree(&sandbox, "a/s");
    let hadoop = Tool::new("hadoop").within(&sandbox).env("HADOOP_CLASSPATH", clouds::connectors(connector).unwrap());
    let (hadoop, tool) =
        (hadoop.arg("fs").args(settings), Tool::local().within(&sandbox).args(SMALL_PARTS).args(settings));
    let (ours, theirs) = (format!("{root}/ours"), format!("{root}/theirs"));

    tool.run(["{a}/s", &ours]).success();
    hadoop.run(["-cp", &ours, "{b}/read-by-hadoop"]).success();
    assert_eq!(sandbox.tree("b/read-by-hadoop"), sandbox.tree("a/s"));

    hadoop.run(["-cp", "-d", "{a}/s", &theirs]).success();
    tool.run([&theirs, "{b}/read-by-us"]).success();
    assert_eq!(sandbox.tree("b/read-by-us"), sandbox.tree("a/s"));
    let outcome = tool.run(["-update", "-delete", "{a}/s", &theirs]).success();
    assert_eq!([outcome.counter("Files Copied"), outcome.counter("Files Deleted")], [0, 0]);
}

#[test]
fn wasb_reads_what_we_write_and_we_read_what_it_writes() {
    exchange_with("wasb", &[format!("-Dfs.azure.storage.emulator.account.name={}", azure::BLOB_HOST)], "{wasb}");
}

#[test]
#[ignore = "long: fetches Google's connector, which needs Java 17"]
fn the_gcs_connector_reads_what_we_write_and_we_read_what_it_writes() {
    let settings =
        ["fs.gs.impl=com.google.cloud.hadoop.fs.gcs.GoogleHadoopFileSystem", "fs.gs.client.type=HTTP_API_CLIENT"];
    exchange_with("gcs-connector", &settings.map(|setting| format!("-D{setting}")), "{gs}");
}

#[test]
#[ignore = "long: fetches Hadoop 3.5, which needs Java 17"]
fn abfs_reads_what_we_write_and_we_read_what_it_writes() {
    // The connector finds the account only in such a host. Both programs go to their endpoints on loopback.
    let host = format!("{}.dfs.core.windows.net", azure::ACCOUNT);
    let (endpoint, key) =
        (format!("abfs.endpoint=127.0.0.1:{}", Cloud::Azure.port()), format!("account.key.{host}={}", azure::KEY));
    let settings = [
        "fns.account.service.type=BLOB",
        "account.hns.enabled=false",
        "io.retry.max.retries=1",
        "always.use.https=false",
        "networking.library=JDK_HTTP_URL_CONNECTION",
        &endpoint,
        &key,
    ];
    exchange_with(
        "abfs",
        &settings.map(|setting| format!("-Dfs.azure.{setting}")),
        &format!("abfs://first@{host}{{root}}"),
    );
}
