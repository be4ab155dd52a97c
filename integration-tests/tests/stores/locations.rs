//! Block locations that come with a listing. A file that is renamed after the listing can be compared only by those.

use integration_tests::content::pattern;
use store::{Checksum, ChecksumOptions, CombineMode, ErrorKind, NewFile, Reader, Result, Status, Store, Stores};

use crate::fixture::{Backends, Fixture, assert_fails, checksums};

const NAMES: [&str; 3] = ["first", "second", "third"];

/// Lists the files, and reads the first, which tells the store that the cluster has no block tokens.
async fn list(store: &dyn Store, fixture: &Fixture) -> Vec<Status> {
    let statuses = store.stat_many(&fixture.root.path, &NAMES, true).await.unwrap();
    let statuses: Vec<Status> = statuses.into_iter().flatten().collect();
    read(store, &fixture.path(NAMES[0]), &statuses[0]).await.unwrap();
    statuses
}

async fn compare(store: &dyn Store, path: &str, seen: &Status) -> Result<Option<Checksum>> {
    store
        .checksum(path, ChecksumOptions { len: seen.len, combine_mode: CombineMode::Composite, seen: Some(seen) })
        .await
}

async fn read(store: &dyn Store, path: &str, status: &Status) -> Result<Vec<u8>> {
    let (mut reader, mut content): (Box<dyn Reader>, _) = (store.open(path, status, 0..status.len).await?, Vec::new());
    while let Some(packet) = reader.next().await? {
        content.extend_from_slice(&packet.data);
    }
    Ok(content)
}

#[tokio::test]
async fn a_listed_file_is_compared_without_the_namenode_but_never_read_without_it() {
    let (fixture, content) = (Fixture::hdfs(), pattern(100_000, 1));
    for name in NAMES {
        fixture.write(name, &content).await;
    }
    let strict = Backends::with(&[("rdistcp.hdfs.list.locations", "false")]).get(&fixture.root).unwrap();
    let (listed, strictly_listed) = (list(&*fixture.store, &fixture).await, list(&*strict, &fixture).await);
    let path = fixture.path("second");
    fixture.file_system().rename(&path, &fixture.path("moved"), false).await.unwrap();

    assert_fails(read(&*fixture.store, &path, &listed[1]).await, ErrorKind::NotFound, "does not exist");
    let stored = compare(&*fixture.store, &path, &listed[1]).await;
    let stored = stored.unwrap().unwrap();
    assert_eq!(stored, checksums(stored.layout(), &content)[0]);
    assert_fails(compare(&*strict, &path, &strictly_listed[1]).await, ErrorKind::NotFound, "does not exist");
}

#[tokio::test]
async fn a_listing_serves_neither_a_forbidden_file_nor_one_that_is_being_written() {
    let fixture = Fixture::hdfs();
    for name in NAMES {
        let mode = Some(if name == "second" { 0o640 } else { 0o644 });
        fixture.write_as(name, &NewFile { mode, ..NewFile::default() }, b"content").await;
    }
    let _writer = fixture.file_system().append(&fixture.path("third")).await.unwrap();
    let stranger = Backends::with(&[("user", "stranger")]).get(&fixture.root).unwrap();
    let listed = list(&*stranger, &fixture).await;
    assert_fails(
        compare(&*stranger, &fixture.path("second"), &listed[1]).await,
        ErrorKind::PermissionDenied,
        "stranger",
    );
    assert_fails(compare(&*stranger, &fixture.path("third"), &listed[2]).await, ErrorKind::Open, "open for writing");
}
