//! Servers that reject or ignore CRC32C, or that have a checksum of their own.

use integration_tests::content::pattern;
use integration_tests::s3::{Call, Fault, Operation, Proxy};
use integration_tests::{MIB, Outcome, Sandbox, Tool};
use store::{ErrorKind, Evidence, NewFile, Store};

use crate::direct::{Direct, MD5, assert_fails, fill};
use crate::support::{assert_no_pending_uploads, assert_same, through, write_small_and_large};

const NINE: &[u8] = b"123456789";
const OSS_CRC_OF_NINE: (&str, &str) = ("x-oss-hash-crc64ecma", "11051210869376104954");
const S3_CRC_OF_NINE: (&str, &str) = ("x-amz-checksum-crc64nvme", "rosUhgp5mIg=");
const ARCHIVED: (&str, &str) = ("x-amz-storage-class", "GLACIER");
const DIVIDED: &str = "-Drdistcp.divide.from.bytes=8m";

fn has_trailer(call: &Call) -> bool {
    call.header("x-amz-trailer").is_some()
}

fn ignore_checksums(proxy: &Proxy) {
    proxy.edit_requests(|_, request| {
        let names: Vec<_> =
            request.headers().keys().filter(|name| name.as_str().contains("checksum")).cloned().collect();
        names.iter().for_each(|name| drop(request.headers_mut().remove(name)));
    });
}

/// Adds headers to what the server says of each object.
fn describe_objects(proxy: &Proxy, headers: &'static [(&str, &str)]) {
    proxy.edit_replies(move |call, reply| {
        if matches!(call.operation, Operation::Head | Operation::Get) && reply.status().is_success() {
            headers.iter().for_each(|(name, value)| drop(reply.headers_mut().insert(*name, value.parse().unwrap())));
        }
    });
}

fn with_two_files(proxy: &Proxy) -> (Sandbox, Tool) {
    let sandbox = Sandbox::new();
    write_small_and_large(&sandbox, "a/s");
    let tool = through(proxy, &sandbox);
    (sandbox, tool)
}

#[test]
fn a_server_that_rejects_every_checksum_header_gets_md5() {
    for rejection in [Fault::Error(501, "NotImplemented"), Fault::Error(400, "InvalidArgument")] {
        let proxy = Proxy::s3();
        let (sandbox, tool) = with_two_files(&proxy);
        proxy.spoil_where(move |call| {
            let is_new = has_trailer(call) || call.headers.keys().any(|name| name.starts_with("x-amz-checksum"));
            is_new.then_some(if call.operation == Operation::Head { Fault::Error(501, "") } else { rejection })
        });
        assert_eq!(tool.run(["{a}/s", "{s3}/t"]).success().counter("Files Verified"), 2);
        assert_eq!(proxy.count(Operation::Get), 0);
        tool.run(["{s3}/t", "{s3}/u"]).success();
        tool.run(["{s3}/u", "{b}/back"]).success();
        tool.run(["--check", "-update", "{a}/s", "{s3}/u"]).success();
        assert_same(&sandbox, "a/s", "b/back");
        assert_no_pending_uploads(&sandbox);
    }
}

#[test]
fn a_server_that_rejects_only_trailers_gets_md5_at_the_second_try() {
    for division in [DIVIDED, "-Drdistcp.divide.from.bytes=1g"] {
        let proxy = Proxy::s3();
        let (sandbox, tool) = with_two_files(&proxy);
        proxy.spoil_where(|call| has_trailer(call).then_some(Fault::Error(400, "XAmzContentSHA256Mismatch")));
        tool.run([division, "{a}/s", "{s3}/t"]).success();
        assert_same(&sandbox, "a/s", "s3/t");
        assert_no_pending_uploads(&sandbox);
    }
}

#[test]
fn a_server_that_ignores_crcs_still_checks_every_byte_and_nothing_is_downloaded() {
    let proxy = Proxy::s3();
    let (sandbox, tool) = with_two_files(&proxy);
    ignore_checksums(&proxy);
    proxy.inject(Operation::Put, Fault::FlipRequestByte, 1);
    proxy.inject(Operation::UploadPart, Fault::FlipRequestByte, 1);
    assert_eq!(tool.run([DIVIDED, "{a}/s", "{s3}/t"]).success().counter("Files Verified"), 2);
    assert_same(&sandbox, "a/s", "s3/t");
    assert_no_pending_uploads(&sandbox);
    assert_eq!((proxy.take_unused_faults(), proxy.count(Operation::Get)), (vec![], 0));
    assert!(proxy.count(Operation::UploadPart) == 4 && !proxy.calls().iter().any(has_trailer));

    tool.run(["-Drdistcp.s3.checksum=crc32c", "{a}/s", "{s3}/u"]).exits(25).says("rdistcp.s3.checksum=md5");
}

#[tokio::test]
async fn another_worker_learns_from_the_upload_that_its_parts_go_with_md5() {
    let ([first, second], content) = ([Direct::s3(&[]), Direct::s3(&[])], pattern(5 * MIB + 1, 1));
    ignore_checksums(&first.proxy);
    let (path, len) = (first.path("f"), content.len() as u64);
    let upload = first.multipart().begin(&path, len, store::Content::Sent(None)).await.unwrap().unwrap();
    fill(second.multipart().write_range(&path, &upload, 0..len).await.unwrap(), &content).await.unwrap();
    let sent_md5 = Vec::from_iter(second.proxy.calls().iter().map(|call| call.header("content-md5").is_some()));
    assert_eq!(sent_md5, [true, true]);
    first.multipart().complete(&path, &upload, None).await.unwrap();
    assert!(first.sandbox.read("s3/f") == content);
}

#[tokio::test]
async fn a_server_that_shows_no_checksum_at_all_is_not_believed() {
    let direct = Direct::s3(&[]);
    direct.proxy.fix_etags("gateway");
    ignore_checksums(&direct.proxy);
    let of_len = |len| NewFile { overwrite: true, len: Some(len as u64), ..NewFile::default() };
    for _ in 0..2 {
        assert_eq!(direct.write("small", &of_len(9), NINE).await.unwrap(), Evidence::Unchecked);
    }
    let mut writer = direct.store.create(&direct.path("large"), &of_len(6 * MIB)).await.unwrap();
    let id = writer.upload_id().unwrap().to_owned();
    let sent = async { writer.write(bytes::Bytes::from(pattern(6 * MIB, 1)).into()).await.and(writer.flush().await) };
    assert_fails(sent.await, ErrorKind::Refused, "rdistcp.s3.checksum=md5");
    direct.multipart().abort(&direct.path("large"), &id).await.unwrap();
}

#[tokio::test]
async fn a_rejected_crc_does_not_cost_the_conditional_write() {
    let direct = Direct::s3(&[]);
    direct.proxy.spoil_where(|call| call.header("x-amz-checksum-crc32c").map(|_| Fault::Error(501, "NotImplemented")));
    assert_eq!(direct.write("f", &NewFile::default(), NINE).await.unwrap(), Evidence::ChecksumAccepted);
    let puts = direct.proxy.calls().into_iter().filter(|call| call.operation == Operation::Put);
    assert_eq!(Vec::from_iter(puts.map(|put| put.header("if-none-match").is_some())), [true, true]);
}

#[tokio::test]
async fn without_multipart_a_file_beyond_memory_waits_on_disk() {
    let content = pattern(129 * MIB + 5, 1);
    let disabled = ("rdistcp.s3.multipart.enabled", "false");
    for (direct, len) in [(Direct::s3(&[disabled]), None), (Direct::s3(&[disabled, MD5]), Some(content.len() as u64))] {
        direct.proxy.inject(Operation::Put, Fault::FlipRequestByte, 1);
        let evidence = direct.write("f", &NewFile { len, ..NewFile::default() }, &content).await.unwrap();
        assert_eq!((evidence, direct.proxy.count(Operation::Put)), (Evidence::ChecksumAccepted, 2));
        assert!(direct.sandbox.read("s3/f") == content);
    }
}

#[tokio::test]
async fn an_appendable_object_is_checked_by_its_crc64_and_not_by_its_etag() {
    const KIND: (&str, &str) = ("x-oss-object-type", "Appendable");
    const ETAG: (&str, &str) = ("etag", "\"0F7230CAA4BE94CCBDC99C5500000000\"");
    let direct = Direct::oss();
    direct.put("f", NINE, &[]);
    direct.proxy.edit_requests(|_, request| drop(request.headers_mut().remove("if-match")));
    for headers in [&[KIND, ETAG][..], &[KIND, ETAG, OSS_CRC_OF_NINE]] {
        describe_objects(&direct.proxy, headers);
        assert_eq!(direct.read("f", &direct.stat("f").await, 0..9).await.unwrap(), NINE);
    }
    direct.proxy.inject(Operation::Get, Fault::FlipReplyByte, 1);
    assert_fails(direct.read("f", &direct.stat("f").await, 0..9).await, ErrorKind::Corrupt, "checksum");
}

#[test]
fn update_sees_an_older_edit_of_equal_length_by_a_crc64() {
    for (proxy, bucket, crc) in [(Proxy::s3(), "{s3}", &[S3_CRC_OF_NINE]), (Proxy::oss(), "{oss}", &[OSS_CRC_OF_NINE])]
    {
        let sandbox = Sandbox::new();
        describe_objects(&proxy, crc);
        sandbox.fill("s3/t", &["same=123456789", "edited=123456789"]);
        sandbox.write_with("a/s/same", NINE, &["mtime=1000"]);
        sandbox.write_with("a/s/edited", "123456780", &["mtime=1000"]);
        sandbox.fill("b/back", &["same=123456789", "edited=123456780"]);
        // Within the second of an object's time, only a download would tell.
        ["b/back/same", "b/back/edited"].iter().for_each(|path| sandbox.set(path, &["mtime=1000"]));
        let (tool, objects) = (through(&proxy, &sandbox), format!("{bucket}/t"));
        for [source, target] in [[&objects, "{b}/back"], ["{a}/s", &objects]] {
            let outcome = tool.run(["-update", source, target]).success();
            let counters = ["Files Copied", "Files Skipped", "Skips Without Checksum"];
            assert_eq!(counters.map(|name| outcome.counter(name)), [1, 1, 0], "{outcome}");
        }
        assert_eq!([sandbox.read("b/back/edited"), sandbox.read("s3/t/edited")], [NINE, b"123456780"]);
        assert_eq!(proxy.count(Operation::Get), 1);
    }
}

#[test]
fn diff_downloads_no_object_that_has_a_crc64_or_is_archived() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::oss());
    sandbox.fill("a/s", &["same=123456789", "edited=123456780"]);
    sandbox.fill("s3/t", &["same=123456789", "edited=123456789"]);
    let tool = through(&proxy, &sandbox).args(["--src", &sandbox.uri("a/s"), "--dest", &sandbox.expand("{oss}/t")]);
    let counts = |outcome: Outcome| ["SAME_FILES", "CHECKSUM_DIFF"].map(|name| outcome.counter(name));
    assert_eq!(counts(tool.run(["--diff"]).success()), [1, 1]);
    assert_eq!(proxy.count(Operation::Get), 2);

    proxy.spoil_where(|call| (call.operation == Operation::Get).then_some(Fault::Error(403, "InvalidObjectState")));
    describe_objects(&proxy, &[ARCHIVED, OSS_CRC_OF_NINE]);
    assert_eq!(counts(tool.run(["--diff"]).success()), [1, 1]);
    describe_objects(&proxy, &[ARCHIVED]);
    assert_eq!(counts(tool.run(["--diff"]).success().says("by length only")), [2, 0]);
    assert_eq!(proxy.count(Operation::Get), 2);
    tool.run(["--check"]).exits(1).says("InvalidObjectState");
}
