//! Jobs while DataNodes die or hold bad bytes. This is a test binary of its own, so that no other test runs meanwhile.

use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use integration_tests::cluster::{DATANODE, SideCluster};
use integration_tests::content::{noise, pattern};
use integration_tests::process::Signal;
use integration_tests::{Cluster, MIB, Sandbox, Tool, wait_for};

fn files_below(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// The block files on one cluster's DataNodes that pass a test, each with the name of its node.
fn replicas(cluster: &Cluster, prefix: &str, is_wanted: impl Fn(&Path) -> bool) -> Vec<(String, PathBuf)> {
    let nodes = cluster.daemons().iter().filter(|daemon| daemon.name.starts_with(prefix));
    let files =
        nodes.flat_map(|node| files_below(&node.home().join("data")).into_iter().map(|path| (node.name.clone(), path)));
    files.filter(|(_, path)| path.extension().is_none() && is_wanted(path)).collect()
}

/// Kills a node while it receives the second block of `b/t/<name>`, which has to be finished without a new start.
fn write_through_a_dying_node(sandbox: &Sandbox, args: &[&str], name: &str) -> Vec<u8> {
    let cluster = Cluster::attach().unwrap();
    let settings = ["-Ddfs.replication=3", "-Ddfs.blocksize=10m", "--max-bandwidth=4M"];
    sandbox.mkdir("b/t");
    let job = Tool::local().within(sandbox).spawn(settings.iter().chain(args));
    let temporary = wait_for("the second block", || sandbox.list("b/t").into_iter().find(|file| file.length > 0));
    let is_being_written = |path: &Path| {
        let is_half_full = path.metadata().is_ok_and(|file| (MIB..9 * MIB).contains(&(file.len() as usize)));
        let is_fresh = path
            .metadata()
            .and_then(|file| file.created())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() < 30));
        path.parent().unwrap().ends_with("rbw") && is_half_full && is_fresh
    };
    let (node, _) = wait_for("its replicas", || replicas(&cluster, "dn-b", is_being_written).pop());
    cluster.kill(&node).unwrap();
    let outcome = job.wait();
    cluster.start(&node).unwrap();
    outcome.success();
    let path = format!("b/t/{name}");
    assert_eq!(sandbox.status(&path).file_id, temporary.file_id, "the whole file was written again");
    sandbox.read(&path)
}

#[test]
fn a_block_is_sent_again_when_a_node_of_its_pipeline_dies() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", pattern(20 * MIB, 3));
    assert!(write_through_a_dying_node(&sandbox, &["{a}/s/f", "{b}/t"], "f") == pattern(20 * MIB, 3));

    // In the same test, so that only one node is down at a time. A compressed block has to be produced again.
    let (sandbox, content, mut merged) = (Sandbox::new(), noise(20 * MIB), Vec::new());
    content.chunks(7 * MIB).enumerate().for_each(|(index, chunk)| sandbox.write(&format!("s3/s/x{index}"), chunk));
    let args = ["--src", "{s3}/s", "--dest", "{b}/t", "--groupBy", ".*/(x).", "--outputCodec", "gz"];
    GzDecoder::new(&write_through_a_dying_node(&sandbox, &args, "x.gz")[..]).read_to_end(&mut merged).unwrap();
    assert!(merged == content);
}

/// Each block is first asked of either node, so the dead one is all but certain to be asked.
#[test]
#[ignore = "long: an HDFS of its own"]
fn reading_goes_on_when_a_node_of_the_source_dies() {
    let (hdfs, mut daemons) = SideCluster::own_hdfs(&[]);
    daemons.start(DATANODE, &["-Ddfs.datanode.data.dir=second"]);
    daemons.await_block_reports(2);
    let sandbox = Sandbox::new().also_on(hdfs);
    sandbox.write_with("own/s/f", pattern(20 * MIB, 3), &["blocksize=1048576", "replication=2"]);
    sandbox.mkdir("b/t");
    let tool = Tool::local().within(&sandbox).arg("-Ddfs.replication=1");
    let job = tool.spawn(["--max-bandwidth=2M", "-pb", "{own}/s/f", "{b}/t"]);
    let temporary = wait_for("the second block", || sandbox.list("b/t").into_iter().find(|file| file.length > 0));
    daemons.signal_last(Signal::SIGKILL);
    job.wait().success();
    assert_eq!(sandbox.status("b/t/f").file_id, temporary.file_id, "the whole file was written again");
    assert!(sandbox.read("b/t/f") == pattern(20 * MIB, 3));
}

#[test]
fn a_corrupt_replica_is_passed_over_and_never_copied() {
    let (sandbox, cluster) = (Sandbox::new(), Cluster::attach().unwrap());
    let content = [sandbox.expand("{a}").into_bytes(), pattern(300_007, 0)].concat();
    sandbox.write_with("a/s/f", &content, &["replication=3"]);
    let is_ours = |path: &Path| {
        path.metadata().is_ok_and(|file| file.len() == content.len() as u64) && std::fs::read(path).unwrap() == content
    };
    let copies = replicas(&cluster, "dn-a", is_ours);
    assert_eq!(copies.len(), 3);
    let corrupt =
        |path: &Path| std::fs::File::options().write(true).open(path).unwrap().write_at(&[255], 200_000).unwrap();
    let tool = Tool::local().within(&sandbox).arg("-Ddfs.replication=1");

    for (_, path) in &copies {
        corrupt(path);
    }
    tool.run(["-skipcrccheck", "{a}/s", "{b}/t"]).exits(25).says("checksum error at offset 199680");
    assert!(sandbox.list("b/t").is_empty());

    std::fs::write(&copies[1].1, &content).unwrap();
    tool.run(["{a}/s", "{b}/u"]).success();
    assert_eq!(sandbox.read("b/u/f"), content);
}
