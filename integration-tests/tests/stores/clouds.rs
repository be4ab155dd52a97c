//! GCS and Azure on their emulators, and the bucket that `cargo xtask check-store` names.

use std::env;
use std::sync::Arc;

use hadoop_conf::Loader;
use integration_tests::MIB;
use integration_tests::clouds::{Cloud, Proxy, azure, gcs};
use integration_tests::content::pattern;
use integration_tests::s3::{Fault, Operation};
use store::{Content, CrcKind, ErrorKind, Kind, NewFile, Uri};

use crate::fixture::{Backends, Fixture, assert_fails, assert_same, fill};
use crate::objects::{of_len, stored_crc};

const NAMED_BUCKET: &str = "RDISTCP_CHECK_STORE";

impl Fixture {
    fn behind_proxy(cloud: Cloud) -> Self {
        let proxy = Proxy::new(cloud);
        let (key, endpoint) = proxy.setting();
        Fixture { proxy: Some(proxy), ..Self::new(&format!("{{{}}}", cloud.side()), &[(key, &endpoint)]) }
    }

    pub fn gcs() -> Self {
        Self::behind_proxy(Cloud::Gcs)
    }

    pub fn azure() -> Self {
        Self::behind_proxy(Cloud::Azure)
    }

    /// A new directory in the user's bucket. If none is named, the checks run on `wasb://` on the emulator.
    pub fn named_bucket() -> Self {
        let Ok(uri) = env::var(NAMED_BUCKET) else { return Self::new("{wasb}", &[]) };
        let mut loader = Loader::new();
        env::var_os("HADOOP_CONF_DIR").into_iter().for_each(|directory| loader.add_dir(directory));
        let settings: Vec<(String, String)> =
            serde_json::from_str(&env::var("RDISTCP_CHECK_SETTINGS").unwrap()).unwrap();
        settings.iter().for_each(|(key, value)| loader.set(key, value));
        for key in
            ["fs.s3a.multipart.size", "fs.oss.multipart.upload.size", "rdistcp.gs.part.size", "rdistcp.azure.part.size"]
        {
            loader.set(key, "5m");
        }
        let root = Uri::parse(&uri).unwrap().join(&format!("rdistcp-check-{:016x}", fastrand::u64(..)));
        eprintln!("Checking in {root}");
        let fixture = Self::at(&root, Arc::new(Backends(loader.resolve().unwrap())));
        assert!(fixture.location.is_object(), "{uri} is not on an object store");
        fixture
    }

    pub async fn remove_from_named_bucket(&self) {
        if env::var_os(NAMED_BUCKET).is_some() {
            self.location.delete(Kind::Directory).await.unwrap();
        }
    }

    fn proxy(&self) -> &Proxy {
        self.proxy.as_ref().unwrap()
    }

    /// Writes an object without the store under test.
    fn write_behind_its_back(&self, name: &str, content: &str) {
        self.sandbox.write(&format!("{}/{name}", if self.root.scheme == "gs" { "gs" } else { "az" }), content);
    }
}

mod on_both {
    use super::*;

    crate::check!([
    pages_may_end_anywhere,
    a_lost_reply_does_not_fail_a_write_that_must_be_new,
    spoiled_bytes_never_become_an_object,
    spoiled_bytes_are_never_read,
    a_small_file_costs_one_request_each_way,
    joins_more_parts_than_one_compose_takes,
    refuses_a_name_that_would_be_stored_as_another,
    names_a_missing_bucket,
] on gcs, azure);
}

async fn pages_may_end_anywhere(fixture: &Fixture) {
    for name in ["a", "a.b", "d/x", "d.e/y", "d0", "z/deep/er"] {
        fixture.write_behind_its_back(name, "x");
    }
    for name in ["d", "d-empty", "m"] {
        fixture.mkdir(name).await;
    }
    for entries in 1..=3 {
        fixture.proxy().shorten_pages(entries);
        let found = fixture.entries_in("").await;
        let mut found = Vec::from_iter(found.iter().map(|(name, status)| (name.as_str(), status.is_directory)));
        found.sort();
        let directories = ["d", "d-empty", "d.e", "m", "z"];
        let names = ["a", "a.b", "d", "d-empty", "d.e", "d0", "m", "z"];
        assert_eq!(found, names.map(|name| (name, directories.contains(&name))), "with pages of {entries}");
    }
}

async fn a_lost_reply_does_not_fail_a_write_that_must_be_new(fixture: &Fixture) {
    for (operation, len) in [(Operation::Put, 9), (Operation::CompleteUpload, 5 * MIB + 1)] {
        let (name, content) = (len.to_string(), pattern(len, 1));
        fixture.proxy().inject(operation, Fault::CutReply, 1);
        fixture.write_as(&name, &NewFile { overwrite: false, ..of_len(len) }, &content).await;
        assert_eq!(fixture.proxy().take_unused_faults(), []);
        assert_same(&fixture.read(&name).await, &content);
    }
    assert_eq!(fixture.multipart().pending(&fixture.path("")).await.unwrap(), []);
}

async fn spoiled_bytes_never_become_an_object(fixture: &Fixture) {
    for (operation, len) in [(Operation::Put, 100_000), (Operation::UploadPart, 5 * MIB + 100_000)] {
        let content = pattern(len, 2);
        fixture.proxy().inject(operation, Fault::FlipRequestByte, 1);
        fixture.write_as("f", &of_len(len), &content).await;
        assert_eq!(fixture.proxy().take_unused_faults(), []);
        assert_same(&fixture.read("f").await, &content);
    }
}

async fn spoiled_bytes_are_never_read(fixture: &Fixture) {
    let content = pattern(100_000, 3);
    fixture.write("f", &content).await;
    let status = fixture.stat("f").await;
    fixture.proxy().inject(Operation::Get, Fault::FlipReplyByte, 1);
    assert_fails(fixture.read_range("f", &status, 0..content.len()).await, ErrorKind::Corrupt, "");
    fixture.proxy().inject(Operation::Get, Fault::CutReply, 1);
    assert_same(&fixture.read_range("f", &status, 0..content.len()).await.unwrap(), &content);
}

async fn a_small_file_costs_one_request_each_way(fixture: &Fixture) {
    fixture.write_as("f", &of_len(3), b"one").await;
    let status = fixture.store.stat_many(&fixture.path(""), &["f", "g"], false).await.unwrap().swap_remove(0).unwrap();
    assert_eq!(fixture.read_range("f", &status, 0..3).await.unwrap(), b"one");
    let calls = Vec::from_iter(fixture.proxy().take_calls().iter().map(|call| call.operation));
    assert_eq!(calls, [Operation::Put, Operation::List, Operation::Get]);
}

async fn joins_more_parts_than_one_compose_takes(fixture: &Fixture) {
    let (multipart, path, content) = (fixture.multipart(), fixture.path("f"), pattern(33 * 5 * MIB + 1, 4));
    let upload = multipart.begin(&path, content.len() as u64, Content::Sent(None)).await.unwrap().unwrap();
    fill(multipart.write_range(&path, &upload, 0..content.len() as u64).await.unwrap(), &content).await.unwrap();
    multipart.complete(&path, &upload, None).await.unwrap();
    assert_eq!(stored_crc(fixture, "f", content.len()).await, Some(CrcKind::Crc32c.of(&content)));
    assert_eq!(multipart.pending(&fixture.path("")).await.unwrap(), []);
    let (bucket, key) = fixture.sandbox.locate_object(if fixture.root.scheme == "gs" { "gs/f" } else { "az/f" });
    assert_same(&bucket.get(&key).unwrap(), &content);
}

async fn refuses_a_name_that_would_be_stored_as_another(fixture: &Fixture) {
    let names: &[&str] = if fixture.root.scheme == "gs" { &["a\nb"] } else { &["a\\b", "dot.", "dot./f", "a\nb"] };
    for name in names {
        assert_fails(fixture.store.create(&fixture.path(name), &of_len(0)).await, ErrorKind::Refused, "");
    }
    assert_eq!(fixture.proxy().take_calls().len(), 0);
}

async fn names_a_missing_bucket(fixture: &Fixture) {
    let authority = if fixture.root.scheme == "gs" { "nowhere".into() } else { format!("nowhere@{}", azure::DFS_HOST) };
    let missing = Fixture::new(&format!("{}://{authority}/d", fixture.root.scheme), &[]);
    assert_fails(missing.store.stat("/d").await, ErrorKind::Refused, "");
}

#[tokio::test]
async fn a_recorded_crc_is_not_believed_once_another_tool_has_replaced_the_bytes() {
    let fixture = Fixture::azure();
    let (bucket, key) = fixture.sandbox.locate_object("az/f");
    for len in [4, 5 * MIB + 1] {
        let (content, other) = (pattern(len, 5), pattern(len, 6));
        fixture.write_as("f", &of_len(len), &content).await;
        assert_eq!(stored_crc(&fixture, "f", len).await, Some(CrcKind::Crc32c.of(&content)));
        let headers = azure::head(bucket.name, &key).unwrap().unwrap();
        let record = [("x-ms-meta-rdistcp_crc32c", headers["x-ms-meta-rdistcp_crc32c"].as_str())];
        let md5 = headers.get("content-md5").map(|md5| ("x-ms-blob-content-md5", md5.as_str()));
        azure::put_block(bucket.name, &key, b"theirs", &other, Some(&Vec::from_iter(record.into_iter().chain(md5))))
            .unwrap();
        assert_eq!(stored_crc(&fixture, "f", len).await, None);
        azure::put(bucket.name, &key, &other, &record).unwrap();
        assert_eq!(stored_crc(&fixture, "f", len).await, None);
    }
}

#[tokio::test]
async fn a_block_list_that_cannot_be_had_proves_no_crc() {
    let fixture = Fixture::azure();
    fixture.write_as("f", &of_len(3), b"one").await;
    for fault in [Fault::Error(404, "BlobNotFound"), Fault::Error(409, "InvalidBlobType")] {
        fixture.proxy().inject(Operation::ListParts, fault, 1);
        assert_eq!(stored_crc(&fixture, "f", 3).await, None);
    }
    assert_eq!(stored_crc(&fixture, "f", 3).await, Some(CrcKind::Crc32c.of(b"one")));
}

#[tokio::test]
async fn blocks_that_another_tool_has_staged_do_not_stop_an_upload() {
    let (fixture, content) = (Fixture::azure(), pattern(5 * MIB + 1, 7));
    let (bucket, key) = fixture.sandbox.locate_object("az/f");
    azure::put_block(bucket.name, &key, &[7; 48], b"theirs", None).unwrap();
    assert_eq!(fixture.multipart().pending(&fixture.path("")).await.unwrap(), []);
    fixture.write_as("f", &of_len(content.len()), &content).await;
    assert_same(&fixture.read("f").await, &content);
}

#[tokio::test]
async fn an_object_that_gcs_would_unzip_is_refused() {
    let fixture = Fixture::gcs();
    let (bucket, key) = fixture.sandbox.locate_object("gs/f");
    let zipped = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3, 0xab, 0, 0, 0x83, 0x16, 0xdc, 0x8c, 1, 0, 0, 0];
    gcs::put(bucket.name, &key, &zipped, serde_json::json!({"contentEncoding": "gzip"})).unwrap();
    let status = fixture.stat("f").await;
    assert_fails(fixture.read_range("f", &status, 0..status.len as usize).await, ErrorKind::Refused, "gzip");
}
