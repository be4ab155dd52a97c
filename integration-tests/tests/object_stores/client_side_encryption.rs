//! Objects whose key lies in their metadata.

use integration_tests::content::pattern;
use integration_tests::{MIB, Sandbox};
use store::{ErrorKind, NewFile, Original};

use crate::direct::{Direct, assert_fails, put};
use crate::support::local;

const WRAPPED_KEY: (&str, &str) = ("x-amz-meta-x-amz-key-v2", "d3JhcHBlZA==");

#[tokio::test]
async fn no_part_of_one_is_read() {
    let direct = Direct::s3(&[]);
    for name in ["x-amz-key", "x-amz-key-v2", "x-amz-3", "client-side-encryption-key"] {
        direct.put(name, b"ciphertext", &[(&format!("x-amz-meta-{name}"), "d3JhcHBlZA==")]);
    }
    let listed = direct.list("").await.unwrap();
    assert_eq!(listed.len(), 4);
    for (name, seen) in listed {
        for range in [0..10, 2..5] {
            assert_fails(direct.read(&name, &seen, range).await, ErrorKind::Refused, "client-side encryption");
        }
    }
}

#[tokio::test]
async fn one_equals_a_copy_with_its_key_and_no_other() {
    let direct = Direct::s3(&[("fs.s3a.multipart.threshold", "5m")]);
    for content in [pattern(32, 1), pattern(5 * MIB + 16, 2)] {
        let len = content.len();
        direct.put("f", &content, &[WRAPPED_KEY]);
        let file = NewFile { overwrite: true, len: Some(len as u64), ..NewFile::default() };
        direct.write("bare", &file, &content).await.unwrap();
        let (uri, seen) = (direct.root.join("f"), direct.stat("f").await);
        direct.multipart().copy(Original { uri: &uri, seen: &seen }, &direct.path("copy")).await.unwrap();
        assert_eq!(direct.sandbox.headers("s3/copy")[WRAPPED_KEY.0], WRAPPED_KEY.1);

        let ours = direct.checksum("f", len).await.unwrap();
        assert_eq!(ours.same_bytes_as(&direct.checksum("copy", len).await.unwrap()), Some(true));
        assert_eq!(ours.same_bytes_as(&direct.checksum("bare", len).await.unwrap()), Some(false));
        assert_eq!(direct.multipart().digest(&seen), None);
    }
}

#[test]
fn a_move_off_the_server_fails_by_name_and_keeps_the_source() {
    let sandbox = Sandbox::new();
    put(&sandbox, "s3/s/sealed", b"ciphertext", &[WRAPPED_KEY]);
    sandbox.write("b/older/sealed", "ciphertext");
    for target in ["{b}/t", "{b}/older"] {
        let outcome = local(&sandbox).run(["--src", "{s3}/s", "--dest", target, "--update", "--deleteOnSuccess"]);
        outcome.exits(1).says("sealed").says("client-side encryption");
    }
    assert!(sandbox.exists("s3/s/sealed") && !sandbox.exists("b/t/sealed"));
}

#[test]
fn a_move_on_the_server_replaces_a_copy_that_lacks_the_key() {
    let sandbox = Sandbox::new();
    put(&sandbox, "s3/s/sealed", b"ciphertext", &[WRAPPED_KEY]);
    sandbox.write("s3-b/t/sealed", "ciphertext");
    local(&sandbox).run(["--src", "{s3}/s", "--dest", "{s3-b}/t", "--update", "--deleteOnSuccess"]).success();
    assert_eq!(sandbox.headers("s3-b/t/sealed").get(WRAPPED_KEY.0).map(String::as_str), Some(WRAPPED_KEY.1));
}
