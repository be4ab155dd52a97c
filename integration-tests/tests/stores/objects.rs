//! What only an object store has: uploads, copies on the server, markers, and checksums in requests.

use bytes::Bytes;
use futures::{StreamExt, stream};
use integration_tests::content::pattern;
use integration_tests::s3::{Fault, Operation, Proxy};
use integration_tests::{MIB, NOTHING, Sandbox, Tool};
use store::{
    Checksum, CombineMode, Content, CrcKind, ErrorKind, Evidence, Flow, Kind, ListOptions, MAX_ATTRIBUTES_BYTES,
    NewFile, Original, Upload, Writer,
};

use crate::fixture::{Fixture, assert_fails, assert_same, fill};

mod with_either_checksum {
    use super::*;

    crate::check!([
        publishes_only_on_close,
        joins_ranges_from_any_writer,
        refuses_another_length,
        copies_on_the_server,
        begins_no_upload_if_told_so,
    ]
        on s3, s3_with_md5, seaweed, gcs, azure, named_bucket, memory_s3);
}

mod but_on_seaweed {
    use super::*;

    crate::check!([takes_the_later_try_at_a_part, lists_and_aborts_a_dropped_upload, keeps_attributes]
        on s3, s3_with_md5, gcs, azure, named_bucket, memory_s3);
}

mod with_a_crc_of_the_whole {
    use super::*;

    crate::check!([refuses_parts_that_differ_from_the_source] on s3, gcs, azure, named_bucket);
}

pub fn of_len(len: usize) -> NewFile {
    NewFile { len: Some(len as u64), overwrite: true, ..NewFile::default() }
}

fn through(proxy: &Proxy, settings: &[(&str, &str)]) -> Fixture {
    Fixture::new("{s3}", &[&[("fs.s3a.endpoint", proxy.endpoint().as_str())], settings].concat())
}

pub async fn stored_crc(fixture: &Fixture, name: &str, len: usize) -> Option<u32> {
    match fixture.checksum(name, len as u64, CombineMode::Composite).await.unwrap()? {
        Checksum::Composite { kind: CrcKind::Crc32c, crc } => Some(crc),
        other => panic!("{other:?}"),
    }
}

async fn flushed(fixture: &Fixture, file: &NewFile, content: &[u8]) -> Box<dyn Writer> {
    let mut writer = fixture.store.create(&fixture.path("f"), file).await.unwrap();
    assert_eq!(writer.write(Bytes::copy_from_slice(content).into()).await.unwrap(), Flow::Continue);
    assert_eq!(writer.flush().await.unwrap(), Flow::Continue);
    writer
}

async fn begins_no_upload_if_told_so(fixture: &Fixture) {
    let content = pattern(5 * MIB + 1, 1);
    let writer = flushed(fixture, &NewFile { in_one_request: true, ..of_len(content.len()) }, &content).await;
    assert_eq!(writer.upload_id(), None);
    assert_eq!(writer.close().await.unwrap(), Evidence::ChecksumAccepted);
    assert_same(&fixture.read("f").await, &content);
}

async fn publishes_only_on_close(fixture: &Fixture) {
    let unknown = NewFile { overwrite: true, ..NewFile::default() };
    for (len, file) in [(9, of_len(9)), (5 * MIB + 1, of_len(5 * MIB + 1)), (10 * MIB, unknown)] {
        let content = pattern(len, 1);
        fixture.write_as("f", &of_len(3), b"old").await;
        let dropped = flushed(fixture, &file, &content).await;
        let id = dropped.upload_id().map(str::to_owned);
        drop(dropped);
        for id in id.iter().chain(&id) {
            fixture.multipart().abort(&fixture.path("f"), id).await.unwrap();
        }

        let writer = flushed(fixture, &file, &content).await;
        assert_eq!(fixture.read("f").await, b"old");
        assert_eq!(writer.close().await.unwrap(), Evidence::ChecksumAccepted);
        assert_same(&fixture.read("f").await, &content);
        assert_eq!(fixture.multipart().pending(&fixture.path("")).await.unwrap(), []);
    }
}

async fn lists_and_aborts_a_dropped_upload(fixture: &Fixture) {
    let dropped = flushed(fixture, &of_len(11 * MIB), &pattern(11 * MIB, 1)).await;
    let id = dropped.upload_id().unwrap().to_owned();
    drop(dropped);
    assert_eq!(fixture.multipart().pending(&fixture.path("")).await.unwrap(), [(fixture.path("f"), id.clone())]);
    fixture.write("other", b"").await;
    assert_eq!(fixture.names_in("").await, ["other"]);
    fixture.multipart().abort(&fixture.path("f"), &id).await.unwrap();
    assert_eq!(fixture.multipart().pending(&fixture.path("")).await.unwrap(), []);
    assert_eq!(fixture.names_in("").await, ["other"]);
}

async fn keeps_attributes(fixture: &Fixture) {
    let multipart = fixture.multipart();
    let of = async |name| multipart.attributes(&fixture.path(name), &fixture.stat(name).await).await.unwrap();
    for len in [3, 5 * MIB + 1] {
        let (content, first) = (pattern(len, 1), "v=1&owner=%C3%A9+a".to_owned());
        fixture.write_as("f", &NewFile { attributes: Some(first.clone()), ..of_len(len) }, &content).await;
        assert_eq!(of("f").await, Some(first));

        let (uri, seen, second) = (fixture.root.join("f"), fixture.stat("f").await, "x".repeat(MAX_ATTRIBUTES_BYTES));
        multipart.set_attributes(Original { uri: &uri, seen: &seen }, &second).await.unwrap();
        multipart.copy(Original { uri: &uri, seen: &fixture.stat("f").await }, &fixture.path("copy")).await.unwrap();
        for name in ["f", "copy"] {
            assert_eq!(of(name).await.as_ref(), Some(&second));
            assert_same(&fixture.read(name).await, &content);
        }
        fixture.write_as("f", &of_len(3), b"new").await;
        assert_fails(
            multipart.set_attributes(Original { uri: &uri, seen: &seen }, "v=1").await,
            ErrorKind::Changed,
            "",
        );
        assert_eq!(of("f").await, None);
    }
}

async fn joins_ranges_from_any_writer(fixture: &Fixture) {
    let (path, content) = (fixture.path("f"), pattern(15 * MIB + 3, 2));
    assert!(fixture.multipart().begin(&path, 5 * MIB as u64, Content::Sent(None)).await.unwrap().is_none());
    let upload = fixture.multipart().begin(&path, content.len() as u64, Content::Sent(None)).await.unwrap().unwrap();
    let write = async |start: usize, bytes: &[u8]| {
        let writer =
            fixture.multipart().write_range(&path, &upload, start as u64..(start + bytes.len()) as u64).await?;
        fill(writer, bytes).await
    };
    assert_fails(write(1, &content[1..]).await, ErrorKind::Refused, "whole parts");
    write(5 * MIB, &content[5 * MIB..]).await.unwrap();
    assert_fails(fixture.multipart().complete(&path, &upload, None).await, ErrorKind::Other, "part 1 of 4 is missing");
    write(0, &content[..5 * MIB]).await.unwrap();
    write(0, &content[..5 * MIB]).await.unwrap();
    let parts = fixture.multipart().parts(&path, &upload).await.unwrap();
    let (part, len) = (5 * MIB as u64, content.len() as u64);
    assert_eq!(parts, [0..part, part..2 * part, 2 * part..3 * part, 3 * part..len]);
    let checksum = Checksum::Composite { kind: CrcKind::Crc32c, crc: CrcKind::Crc32c.of(&content) };
    fixture.multipart().complete(&path, &upload, Some(checksum)).await.unwrap();
    assert_fails(fixture.multipart().parts(&path, &upload).await, ErrorKind::NotFound, "completed or aborted");
    assert_same(&fixture.read("f").await, &content);
    fixture.multipart().abort(&path, &upload.id).await.unwrap();
}

/// An upload of `content` whose first part was sent with other bytes before.
pub async fn with_a_part_sent_twice(fixture: &Fixture, content: &[u8]) -> Upload {
    let path = fixture.path("f");
    let upload = fixture.multipart().begin(&path, content.len() as u64, Content::Sent(None)).await.unwrap().unwrap();
    for bytes in [&vec![0; 5 * MIB], content] {
        fill(fixture.multipart().write_range(&path, &upload, 0..bytes.len() as u64).await.unwrap(), bytes)
            .await
            .unwrap();
    }
    upload
}

async fn takes_the_later_try_at_a_part(fixture: &Fixture) {
    let content = pattern(5 * MIB + 1, 3);
    let upload = with_a_part_sent_twice(fixture, &content).await;
    fixture.multipart().complete(&fixture.path("f"), &upload, None).await.unwrap();
    assert_same(&fixture.read("f").await, &content);
}

async fn refuses_another_length(fixture: &Fixture) {
    for (announced, given) in [(5, 4), (5, 6), (5 * MIB + 2, 5 * MIB + 1)] {
        let mut writer = fixture.store.create(&fixture.path("f"), &of_len(announced)).await.unwrap();
        let id = writer.upload_id().map(str::to_owned);
        let written = async {
            let _flow = writer.write(Bytes::from(pattern(given, 0)).into()).await?;
            writer.close().await
        };
        assert_fails(written.await, ErrorKind::Changed, "bytes came");
        if let Some(id) = id {
            fixture.multipart().abort(&fixture.path("f"), &id).await.unwrap();
        }
    }
    assert_eq!(fixture.store.stat(&fixture.path("f")).await.unwrap(), None);
}

async fn copies_on_the_server(fixture: &Fixture) {
    let (name, content) = ("a +%2F?é", pattern(1000, 4));
    fixture.write(name, &content).await;
    let (source, seen) = (fixture.root.join(name), fixture.stat(name).await);
    fixture.multipart().copy(Original { uri: &source, seen: &seen }, &fixture.path("copy")).await.unwrap();
    assert_same(&fixture.read("copy").await, &content);
    assert_eq!(stored_crc(fixture, "copy", content.len()).await, Some(CrcKind::Crc32c.of(&content)));
    fixture.write_as(name, &of_len(3), b"new").await;
    let stale = fixture.multipart().copy(Original { uri: &source, seen: &seen }, &fixture.path("stale")).await;
    assert_fails(stale, ErrorKind::Changed, "changed");
}

#[tokio::test]
async fn a_copy_in_parts_keeps_bytes_and_metadata() {
    let (fixture, content) = (Fixture::new("{s3}", &[("fs.s3a.multipart.threshold", "5m")]), pattern(10 * MIB + 1, 5));
    let (bucket, key) = fixture.sandbox.locate_object("s3/f");
    bucket.put(&key, &content, &[("x-amz-meta-origin", "camera"), ("content-type", "image/png")]).unwrap();
    let status = fixture.stat("f").await;
    fixture
        .multipart()
        .copy(Original { uri: &fixture.root.join("f"), seen: &status }, &fixture.path("copy"))
        .await
        .unwrap();
    assert_same(&fixture.read("copy").await, &content);
    let headers = fixture.sandbox.headers("s3/copy");
    assert!(headers["etag"].ends_with("-3\""), "{headers:?}");
    assert_eq!([&headers["x-amz-meta-origin"], &headers["content-type"]], ["camera", "image/png"]);
}

#[tokio::test]
async fn an_object_has_the_checksum_of_the_same_file_on_hdfs() {
    let (objects, hdfs, content) = (Fixture::s3(), Fixture::hdfs(), pattern(5 * MIB + 77, 6));
    objects.write_as("f", &of_len(content.len()), &content).await;
    hdfs.write("f", &content).await;
    let of = async |fixture| stored_crc(fixture, "f", content.len()).await.unwrap();
    assert_eq!(of(&objects).await, of(&hdfs).await);
    assert_eq!(stored_crc(&objects, "f", 100).await, None);
}

#[tokio::test]
async fn without_multipart_a_large_file_streams_in_one_request() {
    let settings = [("rdistcp.s3.multipart.enabled", "false")];
    let (fixture, content) = (Fixture::new("{s3}", &settings), pattern(16 * MIB + 1, 7));
    drop(flushed(&fixture, &of_len(content.len()), &content).await);
    let writer = flushed(&fixture, &of_len(content.len()), &content).await;
    assert!(writer.upload_id().is_none() && !fixture.sandbox.exists("s3/f"));
    assert_eq!(writer.close().await.unwrap(), Evidence::ChecksumAccepted);
    assert_same(&fixture.read("f").await, &content);
    let huge = fixture.store.create(&fixture.path("huge"), &of_len(5121 * MIB)).await;
    assert_fails(huge, ErrorKind::Refused, "multipart uploads are disabled");
}

#[tokio::test]
async fn a_part_that_fails_is_asked_for_again() {
    let proxy = Proxy::s3();
    let (fixture, content) = (through(&proxy, &[]), Bytes::from(pattern(5 * MIB + 9, 8)));
    let mut writer = fixture.store.create(&fixture.path("f"), &of_len(content.len())).await.unwrap();
    assert_eq!(writer.write(content.slice(..5 * MIB + 4).into()).await.unwrap(), Flow::Continue);
    proxy.inject(Operation::UploadPart, Fault::FlipRequestByte, 1);
    assert_eq!(writer.write(content.slice(5 * MIB + 4..).into()).await.unwrap(), Flow::Rewind(5 * MIB as u64));
    fill(writer, &content[5 * MIB..]).await.unwrap();
    assert_same(&fixture.read("f").await, &content);
}

#[tokio::test]
async fn a_small_file_costs_one_request_each_way_and_no_sha256() {
    let proxy = Proxy::s3();
    let fixture = through(&proxy, &[]);
    fixture.write_as("f", &of_len(3), b"one").await;
    let status = fixture.store.stat_many(&fixture.path(""), &["f", "g"], false).await.unwrap().swap_remove(0).unwrap();
    assert_eq!(fixture.read_range("f", &status, 0..3).await.unwrap(), b"one");
    let calls = proxy.take_calls();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| call.operation)),
        [Operation::Put, Operation::List, Operation::Get]
    );
    assert_eq!(calls[0].header("x-amz-content-sha256"), Some("UNSIGNED-PAYLOAD"));
    assert_eq!(fixture.stat("f").await, status);
}

#[tokio::test]
async fn a_directory_with_both_markers_is_listed_once_across_pages() {
    let fixture = Fixture::s3();
    // The first page ends with `m/`.
    let names: Vec<String> = (0..999).map(|n| format!("a{n:03}")).collect();
    stream::iter(&names)
        .for_each_concurrent(16, async |name| {
            fixture.write_as(name, &of_len(0), b"").await;
        })
        .await;
    for key in ["m/f", "m_$folder$", "n/", "n_$folder$", "only_$folder$"] {
        fixture.sandbox.write(&format!("s3/{key}"), "");
    }
    assert_eq!(fixture.names_in("").await[999..], ["m", "n", "only"]);
    assert!(fixture.stat("only").await.is_directory && fixture.names_in("only").await.is_empty());
    let found = fixture.store.stat_many(&fixture.path(""), &["a000", "m", "only", "other"], false).await.unwrap();
    let kinds = Vec::from_iter(found.iter().map(|status| status.as_ref().map(|status| status.is_directory)));
    assert_eq!(kinds, [Some(false), Some(true), Some(true), None]);

    fixture.store.delete(&fixture.path("only"), Kind::Directory).await.unwrap();
    assert_eq!(fixture.store.stat(&fixture.path("only")).await.unwrap(), None);
    fixture.store.delete(&fixture.path(""), Kind::Directory).await.unwrap();
    assert_eq!(fixture.sandbox.keys("s3"), NOTHING);
}

#[tokio::test]
async fn names_what_is_wrong_with_a_bucket_a_key_or_an_address() {
    let missing = Fixture::new("s3a://no-such-bucket/d", &[]);
    assert_fails(missing.store.stat("/d").await, ErrorKind::Refused, "NoSuchBucket");
    let denied = Fixture::new("{s3}", &[("fs.s3a.access.key", "stranger")]);
    assert_fails(denied.store.stat("/d").await, ErrorKind::PermissionDenied, "InvalidAccessKeyId");
    let anonymous = Fixture::new("{s3}", &[("fs.s3a.aws.credentials.provider", "AnonymousAWSCredentialsProvider")]);
    assert_fails(anonymous.store.stat("/d").await, ErrorKind::PermissionDenied, "AccessDenied");
    let long = denied.store.create(&format!("/{}", "é".repeat(513)), &of_len(0)).await;
    assert_fails(long, ErrorKind::Refused, "1026 bytes");
    let (_socket, address) = crate::fixture::refusing_port();
    let away = Fixture::new("{s3}", &[("fs.s3a.endpoint", &format!("http://{address}"))]);
    assert_fails(away.store.stat("/d").await, ErrorKind::Unreachable, &address);
}

#[tokio::test]
async fn small_subtrees_come_in_one_request_as_their_own_listings_have_them() {
    let proxy = Proxy::s3();
    let fixture = through(&proxy, &[]);
    let small = ["a", "a-b", "a.b", "ab", "b é", "c", "d", "e", "f"];
    let odd = ["a/x/y/f", "a/x_$folder$", "a/only_$folder$", "a/empty/", "c/", "c.txt", "marker_$folder$"];
    let keys = small.iter().map(|name| format!("{name}/f")).chain(odd.map(String::from));
    keys.chain((0..100).map(|n| format!("wide/{n}"))).for_each(|key| fixture.sandbox.write(&format!("s3/{key}"), ""));

    let subtrees =
        fixture.location.list(ListOptions { subtrees: true, ..ListOptions::default() }).await.unwrap().subtrees;
    assert_eq!(proxy.count(Operation::List), 3);
    let mut paths = Vec::new();
    for (path, page) in subtrees {
        let mut expected = fixture.entries_in(&path[fixture.root.path.len()..]).await;
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(page.entries, expected, "{path}");
        paths.push(path);
    }
    let complete = small.iter().chain(&["a/x", "a/x/y", "a/only", "a/empty", "marker"]);
    let mut complete = Vec::from_iter(complete.map(|name| fixture.path(name)));
    paths.sort();
    complete.sort();
    assert_eq!(paths, complete);
}

#[test]
fn a_job_lists_a_tree_of_small_directories_in_few_requests() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    (0..40).for_each(|n| sandbox.write(&format!("s3/t/day={n}/hour=0/f"), "old"));
    sandbox.write("local/s/new", "new");
    let tool = Tool::local().within(&sandbox).args(proxy.options());
    let outcome = tool.run(["--dry-run", "-update", "-delete", "file://{local}/s", "{s3}/t"]).success();
    assert!(outcome.output().contains("day=39") && proxy.count(Operation::List) < 20, "{outcome}");
}

async fn refuses_parts_that_differ_from_the_source(fixture: &Fixture) {
    let content = pattern(5 * MIB + 1, 9);
    let (multipart, path, len) = (fixture.multipart(), fixture.path("f"), content.len() as u64);
    fixture.write("f", b"old").await;
    let upload = multipart.begin(&path, len, Content::Sent(None)).await.unwrap().unwrap();
    fill(multipart.write_range(&path, &upload, 0..len).await.unwrap(), &content).await.unwrap();
    let other = Checksum::Composite { kind: CrcKind::Crc32c, crc: !CrcKind::Crc32c.of(&content) };
    assert_fails(multipart.complete(&path, &upload, Some(other)).await, ErrorKind::Corrupt, "checksum");
    assert_eq!(fixture.read("f").await, b"old");
    multipart.abort(&path, &upload.id).await.unwrap();
}
