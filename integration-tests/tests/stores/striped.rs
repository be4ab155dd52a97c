//! What is special to erasure-coded files.

use bytes::Bytes;
use futures::future::join_all;
use hdfs_client::Hdfs;
use integration_tests::cluster::{DATANODE, SideCluster};
use integration_tests::content::pattern;
use integration_tests::process::{self, Signal};
use integration_tests::{MIB, NOTHING, Sandbox, Tool};
use store::{Chunking, CombineMode, CrcKind, ErrorKind, Evidence, Flow, NewFile, Redundancy};

use crate::fixture::{
    Backends, Fixture, POLICY, assert_fails, assert_same, checksums, enable, fill, hadoop, refusing_port,
};

const XOR: &str = "XOR-2-1-1024k";

fn with(redundancy: Redundancy) -> NewFile {
    NewFile { redundancy, ..NewFile::default() }
}

#[tokio::test]
async fn a_file_can_have_a_policy_that_its_directory_lacks() {
    let (fixture, content) = (Fixture::hdfs(), pattern(3 * MIB + 5, 1));
    enable(POLICY);
    let file = NewFile { mode: Some(0o640), ..with(Redundancy::ErasureCoded(POLICY.into())) };
    for (name, content) in [("empty", &[][..]), ("f", &content)] {
        let writer = fixture.store.create(&fixture.path(name), &file).await.unwrap();
        assert_eq!(fill(writer, content).await.unwrap(), Evidence::Unchecked);
        let status = fixture.stat(name).await;
        assert_eq!((status.erasure_policy.as_deref(), status.mode), (Some(POLICY), 0o640));
    }
    assert_eq!(fixture.names_in("").await, ["empty", "f"]);
    assert_same(&hadoop(&["fs", "-cat", &fixture.root.join("*").to_string()]), &content);
}

#[tokio::test]
async fn rpc_and_webhdfs_agree_in_a_striped_directory() {
    for fixture in [Fixture::striped(), Fixture::webhdfs().erasure_coded(POLICY)] {
        let content = pattern(MIB + 9, 2);
        fixture.write_as("plain", &with(Redundancy::Replicated), &content).await;
        assert_eq!(fixture.stat("plain").await.erasure_policy, None);

        let layout = fixture.write_as("f", &with(Redundancy::ErasureCoded(POLICY.into())), &content).await;
        assert_eq!(fixture.stat("f").await.erasure_policy.as_deref(), Some(POLICY));
        assert_same(&fixture.sandbox.read("a/f"), &content);
        let stored = fixture.checksum("f", content.len() as u64, CombineMode::BlockMd5).await.unwrap();
        assert_eq!(stored, Some(checksums(layout, &content)[0]));
        assert_fails(fixture.file_system().append(&fixture.path("f")).await, ErrorKind::Refused, "erasure coded");
    }
}

#[tokio::test]
async fn a_block_size_is_rounded_up_to_whole_cells() {
    let (fixture, content) = (Fixture::striped(), pattern(6 * MIB + 1, 3));
    for (wanted, given) in [(4096, MIB), (MIB + 4096, 2 * MIB)] {
        let file = NewFile { block_size: Some(wanted as u64), overwrite: true, ..NewFile::default() };
        assert_eq!(fixture.write_as("f", &file, &content).await.block_size, given as u64);
        assert_same(&fixture.read("f").await, &content);
    }
}

#[tokio::test]
async fn the_legacy_codec_is_not_written() {
    const LEGACY: &str = "RS-LEGACY-6-3-1024k";
    let fixture = Fixture::hdfs().erasure_coded(LEGACY);
    for file in [NewFile::default(), with(Redundancy::ErasureCoded(LEGACY.into()))] {
        assert_fails(fixture.store.create(&fixture.path("f"), &file).await, ErrorKind::Refused, LEGACY);
    }
    assert_eq!(fixture.names_in("").await, NOTHING);
}

#[tokio::test]
async fn hadoop_agrees_with_our_parity() {
    let crc32 = Chunking { kind: CrcKind::Crc32, bytes_per_crc: 1024 };
    // The last group ends inside the second cell of a stripe.
    for (policy, len, chunking) in [(POLICY, 10 * MIB + 5, None), (XOR, 5 * MIB + 5, Some(crc32))] {
        let (fixture, content) = (Fixture::hdfs().erasure_coded(policy), pattern(len, 4));
        let file = NewFile { block_size: Some(2 * MIB as u64), chunking, ..NewFile::default() };
        let layout = fixture.write_as("f", &file, &content).await;
        assert_eq!(layout.chunking, chunking.unwrap_or_default());
        let stored = fixture.checksum("f", len as u64, CombineMode::Composite).await.unwrap();
        assert_eq!(stored, Some(checksums(layout, &content)[0]));
        assert_same(&fixture.sandbox.read("a/f"), &content);
        let verify = ["org.apache.hadoop.hdfs.tools.DebugAdmin", "verifyEC", "-file", &fixture.path("f")];
        Tool::new("hdfs").run(verify).success().says("All EC block group status: OK");
    }
}

#[tokio::test]
async fn shards_that_cannot_be_reached_are_rebuilt_from_hadoops_parity() {
    let ((_held, dead), content) = (refusing_port(), pattern(7 * MIB + 9, 5));
    let dead_port = dead.rsplit_once(':').unwrap().1.parse().unwrap();
    // The last loss of each policy leaves too few shards, and the NameNode is asked again.
    for (policy, losses) in [(POLICY, &[&[0][..], &[1, 2], &[0, 3], &[0, 1, 4]][..]), (XOR, &[&[0], &[1], &[0, 2]])] {
        let fixture = Fixture::hdfs().erasure_coded(policy);
        fixture.sandbox.write_with("a/f", &content, &["blocksize=2097152"]);
        for (lost, range) in losses.iter().flat_map(|lost| [(lost, 0..content.len()), (lost, MIB - 3..6 * MIB + 1)]) {
            let hdfs = Hdfs::new(&fixture.root.authority, &Backends::with(&[]).0, &process::user_name(), "").unwrap();
            let mut located = hdfs.locate(&fixture.path("f"), 0, content.len() as u64).await.unwrap();
            for group in &mut located.blocks {
                for (node, index) in group.nodes.iter_mut().zip(group.shard_indices.iter().flatten()) {
                    if lost.contains(index) {
                        node.id.transfer_port = dead_port;
                    }
                }
            }
            let mut reader =
                hdfs.read(&fixture.path("f"), located, range.start as u64..range.end as u64).await.unwrap();
            let mut read = Vec::new();
            while let Some(packet) = reader.next().await.unwrap() {
                read.extend_from_slice(&packet.data);
            }
            assert_same(&read, &content[range]);
        }
    }
}

#[test]
#[ignore = "long: an HDFS of its own, with four DataNodes"]
fn a_job_outlasts_idle_shards_and_a_dead_datanode() {
    let (hdfs, mut daemons) = SideCluster::own_hdfs(&[("dfs.client.socket-timeout", "12000")]);
    for name in ["second", "third", "fourth"] {
        daemons.start(DATANODE, &[&format!("-Ddfs.datanode.data.dir={}", daemons.home().join(name).display())]);
    }
    daemons.await_block_reports(4);
    let sandbox = Sandbox::new().also_on(hdfs);
    sandbox.set_ec_policy("own", XOR);
    let tool = Tool::local().within(&sandbox).arg("-Drdistcp.log.level=warn");
    // A shard waits twenty seconds for the other's cell.
    sandbox.write("local/slow", pattern(2 * MIB + 1, 6));
    tool.run(["--max-bandwidth=50K", "file://{local}/slow", "{own}/slow"]).success().never_says("trying again");
    assert_same(&sandbox.read("own/slow"), &sandbox.read("local/slow"));

    daemons.signal_last(Signal::SIGKILL);
    (0..12).for_each(|index| sandbox.write(&format!("local/s/{index}"), pattern(MIB + index + 1, index)));
    tool.run(["file://{local}/s", "{own}/t"]).success().says("trying again");
    tool.run(["{own}/t", "{own}/slow", "file://{local}/back"]).success();
    assert!(sandbox.tree("local/back/t") == sandbox.tree("local/s"));
    assert_same(&sandbox.read("local/back/slow"), &sandbox.read("local/slow"));
}

#[tokio::test]
async fn many_copies_at_once_do_not_wait_for_each_other_for_ever() {
    let fixture = Fixture::new("{a}", &[("rdistcp.ec.streams", "1")]).erasure_coded(POLICY);
    join_all((0..64).map(async |n| {
        let (source, target) = (format!("source{n}"), format!("target{n}"));
        let content = pattern(if n % 32 == 0 { 5 * MIB } else { 1000 + n }, n);
        fixture.write(&source, &content).await;
        let status = fixture.stat(&source).await;
        let mut reader = fixture.store.open(&fixture.path(&source), &status, 0..status.len).await.unwrap();
        let mut writer = fixture.store.create(&fixture.path(&target), &NewFile::default()).await.unwrap();
        while let Some(packet) = reader.next().await.unwrap() {
            assert_eq!(writer.write(packet).await.unwrap(), Flow::Continue);
        }
        fill(writer, b"").await.unwrap();
        assert_same(&fixture.read(&target).await, &content);
    }))
    .await;
}

#[tokio::test]
async fn a_dropped_writer_leaves_its_file_open_for_the_caller_to_delete() {
    let fixture = Fixture::striped();
    let mut writer = fixture.store.create(&fixture.path("f"), &NewFile::default()).await.unwrap();
    assert_eq!(writer.write(Bytes::from(pattern(4 * MIB, 5)).into()).await.unwrap(), Flow::Continue);
    drop(writer);
    assert!(fixture.file_system().is_open(&fixture.path("f")).await.unwrap());
    fixture.store.delete(&fixture.path("f"), store::Kind::File).await.unwrap();
    assert_eq!(fixture.names_in("").await, NOTHING);
}

#[tokio::test]
async fn a_name_service_fails_over() {
    let (_held, dead) = refusing_port();
    let settings = [
        ("dfs.ha.namenodes.ns", "dead, live"),
        ("dfs.client.failover.random.order", "false"),
        ("dfs.namenode.rpc-address.ns.dead", &dead),
        ("dfs.namenode.rpc-address.ns.live", "127.0.0.1:8020"),
    ];
    let fixture = Fixture::new("hdfs://ns{root}", &settings).erasure_coded(POLICY);
    fixture.write("f", b"striped").await;
    assert_eq!(fixture.read("f").await, b"striped");
}

#[tokio::test]
async fn one_caller_may_take_turns_with_more_readers_and_writers_than_there_are_streams() {
    let fixture = Fixture::new("{a}", &[("rdistcp.ec.streams", "1"), ("dfs.blocksize", "2m")]).erasure_coded(POLICY);
    let (names, content) = (["f", "g", "h"], pattern(10 * MIB + 7, 6));
    let copy = async {
        let mut writers = Vec::new();
        for name in names {
            writers.push(fixture.store.create(&fixture.path(name), &NewFile::default()).await.unwrap());
        }
        for piece in content.chunks(6 * MIB) {
            for writer in &mut writers {
                assert_eq!(writer.write(Bytes::copy_from_slice(piece).into()).await.unwrap(), Flow::Continue);
            }
        }
        for writer in writers {
            fill(writer, b"").await.unwrap();
        }

        let mut readers = Vec::new();
        for (name, start) in names.into_iter().zip([0, 0, MIB + 5]) {
            let seen = fixture.stat(name).await;
            readers
                .push((fixture.store.open(&fixture.path(name), &seen, start as u64..seen.len).await.unwrap(), start));
        }
        while readers.iter().any(|(_, offset)| *offset < content.len()) {
            for (reader, offset) in readers.iter_mut().filter(|(_, offset)| *offset < content.len()) {
                let data = reader.next().await.unwrap().unwrap().data;
                assert_same(&data, &content[*offset..][..data.len()]);
                *offset += data.len();
            }
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(300), copy).await.expect("they wait for each other");
}
