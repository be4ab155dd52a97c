//! Encryption, ACL and storage class.

use std::collections::BTreeSet;

use integration_tests::content::site_xml;
use integration_tests::s3::{KMS_KEY, Operation, Proxy};
use integration_tests::{Sandbox, Tool};

use crate::support::{assert_same, through, write_small_and_large};

/// Makes single, multipart and server-side writes, the last both whole and in parts.
#[track_caller]
fn assert_every_write_has(settings: &[&str], headers: &[(&str, &str)]) {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    write_small_and_large(&sandbox, "a/s");
    sandbox.mkdir("a/s/empty");
    let tool = through(&proxy, &sandbox).args(settings);
    tool.run(["{a}/s", "{s3}/t"]).success();
    tool.run(["{s3}/t", "{s3}/u"]).success();
    assert_same(&sandbox, "a/s", "s3/u");
    let mut writes = proxy.calls();
    writes.retain(|call| call.creates_object());
    for call in &writes {
        // A marker in an archive class would cost more than it is worth.
        let applies = |(name, _): &&(&str, &str)| !(call.key.ends_with('/') && *name == "x-amz-storage-class");
        for (name, value) in headers.iter().filter(applies) {
            assert_eq!(call.header(name), Some(*value), "{name} of {call:?}");
        }
    }
    let kinds: BTreeSet<_> = writes.iter().map(|call| call.operation).collect();
    assert_eq!(kinds, [Operation::Put, Operation::Copy, Operation::CreateUpload].into());
    assert!(proxy.count(Operation::UploadPart) > 0 && proxy.count(Operation::CopyPart) > 0);
}

#[test]
fn s3a_keys_reach_every_write() {
    assert_every_write_has(
        &[
            "-Dfs.s3a.encryption.algorithm=SSE-KMS",
            &format!("-Dfs.s3a.encryption.key={KMS_KEY}"),
            "-Dfs.s3a.acl.default=BucketOwnerFullControl",
            "-Dfs.s3a.create.storage.class=standard_ia",
        ],
        &[
            ("x-amz-server-side-encryption", "aws:kms"),
            ("x-amz-server-side-encryption-aws-kms-key-id", KMS_KEY),
            ("x-amz-acl", "bucket-owner-full-control"),
            ("x-amz-storage-class", "STANDARD_IA"),
        ],
    );
}

#[test]
fn emrfs_keys_reach_every_write_unless_a_bucket_has_its_own() {
    assert_every_write_has(
        &[
            "-Dfs.s3.enableServerSideEncryption=true",
            "-Dfs.s3.canned.acl=Private",
            "-Dfs.s3.storageClass=STANDARD_IA",
            "-Dfs.s3a.bucket.first.create.storage.class=glacier",
            "-Dfs.s3a.bucket.second.create.storage.class=deep_archive",
        ],
        &[("x-amz-server-side-encryption", "AES256"), ("x-amz-acl", "private"), ("x-amz-storage-class", "GLACIER")],
    );
}

#[test]
fn a_setting_that_cannot_be_honoured_is_refused_by_name() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    sandbox.write("a/s/f", "one");
    for (key, value) in [
        ("fs.s3a.encryption.algorithm", "CSE-KMS"),
        ("fs.s3a.create.storage.class", "basement"),
        ("fs.s3a.acl.default", "Everyone"),
        ("fs.s3a.aws.credentials.provider", "com.example.VaultProvider"),
    ] {
        let outcome = through(&proxy, &sandbox).run([&format!("-D{key}={value}"), "{a}/s", "{s3}/t"]).says(value);
        assert_ne!(outcome.exit, 0, "{outcome}");
    }
    assert_eq!(proxy.calls().len(), 0);
}

#[test]
fn both_launchers_read_emrfs_site() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    sandbox.write("a/s/f", "one");
    let conf = sandbox.local_dir().join("conf");
    let site = Tool::new("sh").run(["-c", "echo $HADOOP_CONF_DIR"]).success().stdout;
    Tool::new("cp").run(["-r", site.trim(), conf.to_str().unwrap()]).success();
    let set = |key: &str| sandbox.write("local/conf/emrfs-site.xml", site_xml([(key, "true")]));
    for tool in [Tool::standalone(), Tool::jar()] {
        let tool = tool.within(&sandbox).env("HADOOP_CONF_DIR", &conf).args(proxy.options());
        let args = ["--local", "-overwrite", "{a}/s", "{s3}/t"];
        set("fs.s3.enableServerSideEncryption");
        tool.run(args).success();
        assert_eq!(sandbox.headers("s3/t/f")["x-amz-server-side-encryption"], "AES256");
        sandbox.remove("s3/t/f");
        set("fs.s3.cse.enabled");
        tool.run(args).exits(255).says("fs.s3.cse.enabled");
        assert!(!sandbox.exists("s3/t/f"));
    }
}

#[test]
fn a_missing_kms_key_is_not_called_a_missing_file() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let keys = ["-Dfs.s3a.encryption.algorithm=SSE-KMS", "-Dfs.s3a.encryption.key=missing"];
    let outcome = Tool::local().within(&sandbox).args(keys).run(["{a}/s", "{s3}/t"]);
    outcome.exits(25).says("KeyNotFound").never_says("no such file");
}
