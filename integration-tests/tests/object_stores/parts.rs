//! An upload that another process goes on with.

use integration_tests::content::pattern;
use integration_tests::s3::{Fault, Operation, Proxy};
use integration_tests::{MIB, Sandbox};
use store::{Checksum, CrcKind, ErrorKind, Upload};

use crate::direct::{Direct, MD5, assert_fails, fill};
use crate::support::{large, through};

const PART: usize = 5 * MIB;
const LEN: usize = 2 * PART + 3;

fn crc_of(content: &[u8]) -> Option<Checksum> {
    Some(Checksum::Composite { kind: CrcKind::Crc32c, crc: CrcKind::Crc32c.of(content) })
}

async fn begin(direct: &Direct) -> Upload {
    direct.multipart().begin(&direct.path("f"), LEN as u64, store::Content::Sent(None)).await.unwrap().unwrap()
}

async fn write(direct: &Direct, upload: &Upload, start: usize, bytes: &[u8]) {
    let range = start as u64..(start + bytes.len()) as u64;
    fill(direct.multipart().write_range(&direct.path("f"), upload, range).await.unwrap(), bytes).await.unwrap();
}

#[tokio::test]
async fn only_whole_parts_are_told_and_a_gap_stops_the_completion() {
    for direct in [Direct::s3(&[]), Direct::oss()] {
        let (store, path, content) = (direct.multipart(), direct.path("f"), pattern(LEN, 1));
        let (upload, part, len) = (begin(&direct).await, PART as u64, LEN as u64);
        assert_eq!(store.parts(&path, &upload).await.unwrap(), []);
        write(&direct, &upload, 2 * PART, &content[2 * PART..]).await;
        write(&direct, &upload, 0, &content[..PART]).await;
        write(&direct, &Upload { len: part + 1, ..upload.clone() }, PART, b"x").await;
        assert_eq!(store.parts(&path, &upload).await.unwrap(), [0..part, 2 * part..len]);
        assert_fails(store.complete(&path, &upload, None).await, ErrorKind::Other, "part 2 of 3 is missing");

        write(&direct, &upload, PART, &content[PART..2 * PART]).await;
        store.complete(&path, &upload, crc_of(&content)).await.unwrap();
        assert!(direct.sandbox.read("s3/f") == content);
        assert_fails(store.parts(&path, &upload).await, ErrorKind::NotFound, "completed or aborted");
    }
}

#[tokio::test]
async fn parts_are_told_across_pages() {
    let direct = Direct::s3(&[]);
    let upload = Upload { part_size: 1, len: 1001, ..begin(&direct).await };
    write(&direct, &upload, 0, &pattern(1001, 1)).await;
    let parts = direct.multipart().parts(&direct.path("f"), &upload).await.unwrap();
    direct.multipart().abort(&direct.path("f"), &upload.id).await.unwrap();
    assert_eq!(parts, Vec::from_iter((0..1001).map(|start| start..start + 1)));
}

#[tokio::test]
async fn parts_that_differ_from_the_source_never_take_the_name() {
    let (direct, content) = (Direct::s3(&[]), pattern(LEN, 1));
    let (store, path, upload) = (direct.multipart(), direct.path("f"), begin(&direct).await);
    direct.put("f", b"old", &[]);
    write(&direct, &upload, 0, &[&content[..LEN - 1], &[!content[LEN - 1]]].concat()).await;
    assert_fails(store.complete(&path, &upload, crc_of(&content)).await, ErrorKind::Corrupt, "checksum");
    assert_eq!(direct.sandbox.read("s3/f"), b"old");

    store.abort(&path, &upload.id).await.unwrap();
    assert_fails(store.parts(&path, &upload).await, ErrorKind::NotFound, "aborted");
    direct.put("f", &pattern(LEN, 2), &[]);
    for expected in [crc_of(&content), None] {
        assert_fails(store.complete(&path, &upload, expected).await, ErrorKind::NotFound, "aborted");
    }
}

#[tokio::test]
async fn a_completion_outlasts_a_lost_reply() {
    for direct in [Direct::s3(&[]), Direct::s3(&[MD5])] {
        let (upload, content) = (begin(&direct).await, pattern(LEN, 1));
        write(&direct, &upload, 0, &content).await;
        direct.proxy.inject(Operation::CompleteUpload, Fault::CutReply, 1);
        direct.multipart().complete(&direct.path("f"), &upload, None).await.unwrap();
        assert_eq!(direct.proxy.count(Operation::CompleteUpload), 2);
        assert!(direct.sandbox.read("s3/f") == content);
    }
}

#[tokio::test]
async fn a_second_completion_succeeds_if_the_checksum_proves_the_first() {
    let (direct, content) = (Direct::s3(&[]), pattern(LEN, 1));
    let (store, path, upload) = (direct.multipart(), direct.path("f"), begin(&direct).await);
    write(&direct, &upload, 0, &content).await;
    for _ in 0..2 {
        store.complete(&path, &upload, crc_of(&content)).await.unwrap();
    }
    assert_fails(store.complete(&path, &upload, crc_of(b"other")).await, ErrorKind::NotFound, "completed");
}

#[test]
fn a_copy_on_the_server_keeps_the_tags_whatever_its_size() {
    let (sandbox, proxy) = (Sandbox::new(), Proxy::s3());
    for (name, content) in [("s3/s/small", vec![1]), ("s3/s/large", large(0))] {
        let (bucket, key) = sandbox.locate_object(name);
        bucket.put(&key, &content, &[("x-amz-tagging", "tier=a%20b%2Bc&team=x")]).unwrap();
    }
    through(&proxy, &sandbox).run(["{s3}/s", "{s3-b}/t"]).success();
    let upload = proxy.calls().into_iter().find(|call| call.operation == Operation::CreateUpload).unwrap();
    assert!(upload.headers["x-amz-tagging"].contains("tier=a%20b%2Bc"));
    for name in ["s3-b/t/small", "s3-b/t/large"] {
        assert_eq!(sandbox.headers(name)["x-amz-tagging-count"], "2", "{name}");
    }
}
