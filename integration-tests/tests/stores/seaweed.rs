//! The S3 store on a second server, since one alone hides where we rely on its ways.

use std::sync::Arc;

use integration_tests::content::pattern;
use integration_tests::s3::Seaweed;
use integration_tests::{MIB, Sandbox, Tool};
use store::{CombineMode, Content, ErrorKind, NewFile, Original, Result, Store, Stores, Uri};

use crate::fixture::{Fixture, assert_fails, assert_same, checksums};
use crate::objects::with_a_part_sent_twice;

/// Keeps the server running for as long as a fixture has its stores.
struct Served {
    stores: Arc<dyn Stores>,
    _server: Arc<Seaweed>,
}

impl Stores for Served {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        self.stores.get(uri)
    }
}

impl Fixture {
    /// Its sandbox is still on MinIO, so a check must look through the store.
    pub fn seaweed() -> Self {
        on_seaweed(&[])
    }
}

fn on_seaweed(settings: &[(&str, &str)]) -> Fixture {
    let server = Seaweed::shared();
    let fixture = Fixture::new("{s3}", &[&[("fs.s3a.endpoint", server.endpoint().as_str())], settings].concat());
    Fixture { stores: Arc::new(Served { stores: fixture.stores.clone(), _server: server }), ..fixture }
}

#[tokio::test]
async fn only_an_object_of_one_request_has_a_checksum() {
    let fixture = Fixture::seaweed();
    for len in [1, 65_537, 5 * MIB, 5 * MIB + 1] {
        let (name, content) = (len.to_string(), pattern(len, len));
        let layout = fixture.write(&name, &content).await;
        assert_same(&fixture.read(&name).await, &content);
        let expected = (len <= 5 * MIB).then(|| checksums(layout, &content)[0]);
        assert_eq!(fixture.checksum(&name, len as u64, CombineMode::Composite).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_part_that_is_listed_with_two_contents_counts_as_missing() {
    let fixture = Fixture::seaweed();
    let upload = with_a_part_sent_twice(&fixture, &pattern(5 * MIB + 1, 3)).await;
    let completed = fixture.multipart().complete(&fixture.path("f"), &upload, None).await;
    assert_fails(completed, ErrorKind::Other, "part 1 of 2 is missing");
}

#[tokio::test]
async fn a_key_with_a_backslash_is_refused_and_replaces_nothing() {
    let (fixture, file) = (Fixture::seaweed(), NewFile { overwrite: true, ..NewFile::default() });
    fixture.write("a/b", b"old").await;
    let (path, original) =
        (fixture.path("a\\b"), Original { uri: &fixture.root.join("a/b"), seen: &fixture.stat("a/b").await });
    assert_fails(store::write_all(&*fixture.store, &path, &file, "new".into()).await, ErrorKind::Refused, "backslash");
    assert_fails(fixture.store.make_directory(&path, None).await, ErrorKind::Refused, "backslash");
    assert_fails(
        fixture.multipart().begin(&path, 6 * MIB as u64, Content::Sent(None)).await,
        ErrorKind::Refused,
        "backslash",
    );
    assert_fails(fixture.multipart().copy(original, &path).await, ErrorKind::Refused, "backslash");
    assert_eq!(fixture.read("a/b").await, b"old");
}

#[tokio::test]
async fn the_server_copies_in_parts() {
    let (fixture, content) = (on_seaweed(&[("fs.s3a.multipart.threshold", "5m")]), pattern(10 * MIB + 1, 1));
    fixture.write("f", &content).await;
    let original = Original { uri: &fixture.root.join("f"), seen: &fixture.stat("f").await };
    fixture.multipart().copy(original, &fixture.path("copy")).await.unwrap();
    assert_same(&fixture.read("copy").await, &content);
}

#[test]
fn jobs_mirror_merge_and_move_with_no_setting_but_the_endpoint() {
    let (sandbox, server) = (Sandbox::new(), Seaweed::shared());
    sandbox.fill("a/s", &["d/x1=1", "d/x2=2", "gone/e/f=3", "é +%/edited=old"]);
    sandbox.write_with("a/s/large", pattern(17 * MIB, 1), &["mtime=1000"]);
    sandbox.mkdir("a/s/empty");
    let tool = Tool::local().within(&sandbox).arg(format!("-Dfs.s3a.endpoint={}", server.endpoint()));
    let tool = tool.args(["-Ddfs.replication=1", "-Drdistcp.divide.from.bytes=8m"]);
    assert_eq!(tool.run(["-update", "{a}/s", "{s3}/t"]).success().counter("Files Verified"), 5);

    sandbox.remove("a/s/gone");
    sandbox.write_with("a/s/é +%/edited", "new", &["mtime=1000"]);
    assert_eq!(tool.run(["-update", "-delete", "{a}/s", "{s3}/t"]).success().counter("Files Deleted"), 1);
    tool.run(["--check", "-update", "-delete", "{a}/s", "{s3}/t"]).success();
    tool.run(["{s3}/t", "{s3}/u"]).success();
    tool.run(["{s3}/u", "{b}/back"]).success();
    assert_eq!(sandbox.tree("b/back"), sandbox.tree("a/s"));

    tool.run(["--src", "{s3}/u", "--dest", "{s3}/v", "--groupBy", ".*/(x).", "--deleteOnSuccess"]).success();
    tool.run(["--src", "{s3}/v", "--dest", "{b}/merged", "--deleteOnSuccess"]).success();
    assert_eq!(sandbox.files("b/merged"), ["d/x=12"]);
}
