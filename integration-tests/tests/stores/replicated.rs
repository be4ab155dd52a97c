//! Our own block transfer, seen by other clients.

use integration_tests::content::pattern;
use integration_tests::{MIB, process};
use store::{Checksum, Chunking, CombineMode, CrcKind, ErrorKind, Evidence, Flow, NewFile, Stores};

use crate::fixture::{Backends, Fixture, assert_fails, assert_same, checksums, fill, hadoop};

const CRC32: Chunking = Chunking { kind: CrcKind::Crc32, bytes_per_crc: 1024 };

#[tokio::test]
async fn java_and_hdfs_native_read_what_we_wrote() {
    let (fixture, content) = (Fixture::hdfs(), pattern(2 * MIB + 1000, 5));
    let builder = hdfs_native::ClientBuilder::new().with_config_dir("/dev/null").with_user(process::user_name());
    let native = builder.with_url(fixture.root.with_path("/").to_string()).build().unwrap();
    let mut md5s = Vec::new();
    for (name, replication, chunking) in [("f1", 1, None), ("f2", 3, None), ("f3", 3, Some(CRC32))] {
        let file = NewFile { replication: Some(replication), chunking, ..NewFile::default() };
        let layout = fixture.write_as(name, &file, &content).await;
        let reader = native.read(&fixture.path(name)).await.unwrap();
        assert_same(&reader.read_range(0, content.len()).await.unwrap(), &content);
        let [_, Checksum::BlockMd5 { md5, .. }] = checksums(layout, &content) else { unreachable!() };
        md5s.push(hex::encode(md5));
    }
    let all = fixture.root.join("f*").to_string();
    assert_same(&hadoop(&["fs", "-cat", &all]), &content.repeat(3));
    let printed = String::from_utf8(hadoop(&["fs", "-checksum", &all])).unwrap();
    let printed: Vec<_> = printed.lines().map(|line| &line.trim_end()[line.trim_end().len() - 32..]).collect();
    assert_eq!(printed, md5s);
}

#[tokio::test]
async fn crc32_files_keep_their_kind() {
    let (fixture, content) = (Fixture::hdfs(), pattern(MIB + 3000, 6));
    let layout =
        fixture.write_as("f", &NewFile { chunking: Some(CRC32), ..NewFile::default() }, &content[..1500]).await;
    let checksum = async |len, combine_mode| fixture.checksum("f", len as u64, combine_mode).await.unwrap();
    let appender = fixture.file_system().append(&fixture.path("f")).await.unwrap();
    assert_eq!(appender.layout().chunking, CRC32);
    fill(appender, &content[1500..]).await.unwrap();
    assert_same(&fixture.read("f").await, &content);
    for len in [1500, content.len()] {
        let stored = [checksum(len, CombineMode::Composite).await, checksum(len, CombineMode::BlockMd5).await];
        assert_eq!(stored, checksums(layout, &content[..len]).map(Some), "{len} bytes");
    }
}

#[tokio::test]
async fn crcs_are_forwarded_between_block_sizes_but_not_between_kinds() {
    let (fixture, content) = (Fixture::hdfs(), pattern(2 * MIB + 77, 7));
    fixture.write("source", &content).await;
    let status = fixture.stat("source").await;
    for (name, block_size, chunking, evidence) in [
        ("smaller", 300 * 1024 + 512, None, Evidence::SourceCrcsAccepted),
        ("larger", 3 * MIB as u64 / 2, None, Evidence::SourceCrcsAccepted),
        ("other kind", MIB as u64, Some(CRC32), Evidence::Unchecked),
    ] {
        let file = NewFile { block_size: Some(block_size), chunking, ..NewFile::default() };
        let mut reader = fixture.store.open(&fixture.path("source"), &status, 0..status.len).await.unwrap();
        let mut writer = fixture.store.create(&fixture.path(name), &file).await.unwrap();
        while let Some(packet) = reader.next().await.unwrap() {
            assert_eq!(writer.forwards_crcs_of(&packet), evidence == Evidence::SourceCrcsAccepted);
            assert_eq!(writer.write(packet).await.unwrap(), Flow::Continue);
        }
        let expected = checksums(writer.layout(), &content)[1];
        assert_eq!(fill(writer, b"").await.unwrap(), evidence);
        assert_same(&fixture.read(name).await, &content);
        let stored = fixture.checksum(name, status.len, CombineMode::BlockMd5).await.unwrap();
        assert_eq!(stored, Some(expected));
    }
}

#[tokio::test]
async fn an_abandoned_append_can_be_closed() {
    let (fixture, content) = (Fixture::hdfs(), pattern(5000, 8));
    let path = fixture.path("f");
    fixture.write("f", &content[..1000]).await;
    let mut writer = fixture.file_system().append(&path).await.unwrap();
    assert_eq!(writer.write(bytes::Bytes::copy_from_slice(&content[1000..]).into()).await.unwrap(), Flow::Continue);
    drop(writer);
    assert_fails(fixture.file_system().append(&path).await, ErrorKind::Open, "");
    fixture.file_system().force_close(&path).await.unwrap();
    let kept = fixture.read("f").await;
    assert!(kept.len() >= 1000 && content.starts_with(&kept));
}

#[tokio::test]
async fn a_file_that_a_dead_process_left_open_is_renamed_closed_and_extended() {
    let (fixture, content) = (Fixture::hdfs(), pattern(3 * MIB + 5, 9));
    // With no block, inside the first, at its end, and inside a chunk of a later one.
    let cases = [0, 70_000, MIB, 2 * MIB + 300_001].map(async |sent| {
        let (name, begun) = (format!("kept{sent}"), bytes::Bytes::copy_from_slice(&content[..sent]));
        let (uri, path) = (fixture.root.join(&format!("f{sent}")), fixture.path(&name));
        let old_path = uri.path.clone();
        // When its runtime ends, a writer's connections close and it says nothing more, as after SIGKILL.
        let write_and_die = move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let store = Backends::with(&[]).get(&uri).unwrap();
                let mut writer = store.create(&uri.path, &NewFile::default()).await.unwrap();
                assert_eq!(writer.write(begun.into()).await.unwrap(), Flow::Continue);
            })
        };
        tokio::task::spawn_blocking(write_and_die).await.unwrap();

        let file_system = fixture.file_system();
        file_system.rename(&old_path, &path, false).await.unwrap();
        assert!(file_system.is_open(&path).await.unwrap());
        file_system.force_close(&path).await.unwrap();
        let kept = fixture.stat(&name).await.len as usize;
        assert!((sent / MIB * MIB..=sent).contains(&kept), "{kept} of {sent} bytes");
        let writer = file_system.append(&path).await.unwrap();
        let layout = writer.layout();
        fill(writer, &content[kept..]).await.unwrap();
        assert_same(&fixture.read(&name).await, &content);
        let stored = fixture.checksum(&name, content.len() as u64, CombineMode::BlockMd5).await.unwrap();
        assert_eq!(stored, Some(checksums(layout, &content)[1]));
    });
    futures::future::join_all(cases).await;
}
