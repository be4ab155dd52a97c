//! Encryption, ACL and storage class.

use std::collections::BTreeSet;

use integration_tests::Sandbox;
use integration_tests::s3::{KMS_KEY, Operation, Proxy};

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
