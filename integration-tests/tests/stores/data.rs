//! Bytes: writing, reading, checksums, append and concat.

use futures::future::join_all;
use integration_tests::MIB;
use integration_tests::content::pattern;
use store::{Attribute, CombineMode, ErrorKind, Flow, Kind, NewFile};

use crate::fixture::{Fixture, assert_fails, assert_same, checksums, fill};

/// Around the edges of chunks, packets, blocks or cells, and stripes or block groups.
const SIZES: [usize; 14] =
    [0, 1, 511, 512, 513, 65_535, 65_537, MIB - 1, MIB, MIB + 1, 2 * MIB + 77, 3 * MIB, 3 * MIB + 1, 7 * MIB + 513];

mod everywhere {
    use super::*;

    crate::check!([reads_any_range, overwrites_only_when_told, refuses_a_changed_file]
        on local, hdfs, striped, webhdfs, viewfs, s3, seaweed, gcs, azure, named_bucket,
        memory_local, memory_hdfs, memory_s3);
}

mod with_a_checksum_at_any_size {
    use super::*;

    crate::check!([round_trips]
        on local, hdfs, striped, webhdfs, viewfs, s3, gcs, azure, named_bucket, memory_local, memory_hdfs, memory_s3);
}

mod on_clusters {
    use super::*;

    crate::check!([checksums_a_prefix, concatenates, refuses_an_open_file]
        on hdfs, striped, webhdfs, viewfs, memory_hdfs);
}

mod when_replicated {
    use super::*;

    crate::check!([appends, takes_the_shape_it_is_given] on hdfs, webhdfs, viewfs, memory_hdfs);
}

async fn round_trips(fixture: &Fixture) {
    join_all(SIZES.map(async |size| {
        let (name, content) = (size.to_string(), pattern(size, size));
        let layout = fixture.write(&name, &content).await;
        assert_eq!(fixture.stat(&name).await.len, size as u64);
        assert_same(&fixture.read(&name).await, &content);
        if size > 0 && fixture.store.properties().checksums {
            for combine_mode in [CombineMode::Composite, CombineMode::BlockMd5] {
                let stored = fixture.checksum(&name, size as u64, combine_mode).await.unwrap().unwrap();
                assert!(checksums(layout, &content).contains(&stored), "{stored:?} for {size} bytes");
            }
        }
    }))
    .await;
}

async fn reads_any_range(fixture: &Fixture) {
    let content = pattern(4 * MIB + 700, 1);
    fixture.write("f", &content).await;
    let (status, end) = (fixture.stat("f").await, content.len());
    for range in
        [0..0, 0..1, 1..511, 511..513, 700..70_000, MIB - 1..MIB + 1, MIB..2 * MIB, 9..end - 9, end - 1..end, end..end]
    {
        assert_same(&fixture.read_range("f", &status, range.clone()).await.unwrap(), &content[range]);
    }
}

async fn overwrites_only_when_told(fixture: &Fixture) {
    fixture.write("f", b"old").await;
    // An object store refuses only when the object is to appear.
    let (path, file) = (fixture.path("f"), NewFile::default());
    assert_fails(store::write_all(&*fixture.store, &path, &file, "new".into()).await, ErrorKind::AlreadyExists, "");
    assert_eq!(fixture.read("f").await, b"old");
    fixture.write_as("f", &NewFile { overwrite: true, ..NewFile::default() }, b"newer").await;
    assert_eq!(fixture.read("f").await, b"newer");
}

async fn refuses_a_changed_file(fixture: &Fixture) {
    fixture.write("f", b"old").await;
    let old = fixture.stat("f").await;
    fixture.write_as("f", &NewFile { overwrite: true, ..NewFile::default() }, b"newer").await;
    assert_fails(fixture.read_range("f", &old, 0..3).await, ErrorKind::Changed, "changed");
    fixture.store.delete(&fixture.path("f"), Kind::File).await.unwrap();
    assert_fails(fixture.read_range("f", &old, 0..3).await, ErrorKind::NotFound, "");
}

async fn refuses_an_open_file(fixture: &Fixture) {
    let is_in_memory = fixture.root.scheme == "memory";
    let uri = store::Uri::parse(&fixture.sandbox.expand("{a}/f")).unwrap();
    let uri = if is_in_memory { fixture.root.join("f") } else { uri };
    let other_client = fixture.stores.get(&uri).unwrap();
    let mut writer = other_client.create(&uri.path, &NewFile::default()).await.unwrap();
    assert_eq!(writer.write(bytes::Bytes::from("begun").into()).await.unwrap(), Flow::Continue);

    let status = fixture.stat("f").await;
    assert!(fixture.file_system().is_open(&fixture.path("f")).await.unwrap());
    assert_fails(fixture.read_range("f", &status, 0..status.len as usize).await, ErrorKind::Open, "open");
    fill(writer, b"").await.unwrap();
    assert!(!fixture.file_system().is_open(&fixture.path("f")).await.unwrap());
}

async fn checksums_a_prefix(fixture: &Fixture) {
    let content = pattern(4 * MIB + 700, 2);
    let layout = fixture.write("f", &content).await;
    for len in [1, 40_000, MIB, MIB + 513, 3 * MIB, 3 * MIB + 5, 4 * MIB + 1] {
        for combine_mode in [CombineMode::Composite, CombineMode::BlockMd5] {
            let stored = fixture.checksum("f", len as u64, combine_mode).await.unwrap().unwrap();
            assert!(checksums(layout, &content[..len]).contains(&stored), "{stored:?} for {len} bytes");
        }
    }
    let beyond = fixture.checksum("f", content.len() as u64 + 1, CombineMode::Composite).await;
    assert_fails(beyond, ErrorKind::Changed, "length");
}

async fn appends(fixture: &Fixture) {
    // Appends to an empty file, within a chunk, from a partial chunk, up to a block's end, from there, and across one.
    let ends = [0, 100, 200, 70_000, MIB, MIB + 512, 2 * MIB + 3];
    let content = pattern(2 * MIB + 3, 3);
    let layout = fixture.write("f", b"").await;
    for [from, to] in ends.array_windows().copied() {
        let writer = fixture.file_system().append(&fixture.path("f")).await.unwrap();
        assert_eq!((writer.status().len, writer.layout()), (from as u64, layout));
        fill(writer, &content[from..to]).await.unwrap();
        assert_same(&fixture.read("f").await, &content[..to]);
    }
    fill(fixture.file_system().append(&fixture.path("f")).await.unwrap(), b"").await.unwrap();
    let stored = fixture.checksum("f", content.len() as u64, CombineMode::BlockMd5).await.unwrap();
    assert_eq!(stored, Some(checksums(layout, &content)[1]));
    assert_fails(fixture.file_system().append(&fixture.path("missing")).await, ErrorKind::NotFound, "");
}

async fn concatenates(fixture: &Fixture) {
    let content = pattern(6 * MIB + 9, 4);
    let layout = fixture.write("f", &content[..2 * MIB]).await;
    fixture.write("f 1+é", &content[2 * MIB..6 * MIB]).await;
    fixture.write("f2", &content[6 * MIB..]).await;
    fixture.file_system().concat(&fixture.path("f"), &[fixture.path("f 1+é"), fixture.path("f2")]).await.unwrap();
    assert_eq!(fixture.names_in("").await, ["f"]);
    assert_same(&fixture.read("f").await, &content);
    let stored = fixture.checksum("f", content.len() as u64, CombineMode::Composite).await.unwrap();
    assert!(checksums(layout, &content).contains(&stored.unwrap()));
}

async fn takes_the_shape_it_is_given(fixture: &Fixture) {
    let file = NewFile { replication: Some(2), block_size: Some(8192), ..NewFile::default() };
    assert_eq!(fixture.write_as("f", &file, &pattern(20_000, 0)).await.block_size, 8192);
    let status = fixture.stat("f").await;
    assert_eq!((status.replication, status.block_size), (2, 8192));
    fixture.set("f", Attribute::Replication(1)).await.unwrap();
    assert_eq!(fixture.stat("f").await.replication, 1);
}
