//! `cargo xtask demo`.

use anyhow::Result;
use integration_tests::cluster::{Hdfs, Shape};
use integration_tests::content::pattern;
use integration_tests::{Cluster, paths, process};

use crate::{cluster, dist};

const TREE: &str = "/tmp/demo";
const FILES: [(&str, usize); 4] = [
    ("README", 200),
    ("events/day=1/part-0", 3 << 20),
    ("events/day=1/part-1", 2 << 20),
    ("events/day=2/part-0", 1 << 20),
];

pub fn run() -> Result<()> {
    dist::run(&dist::Options::default())?;
    let smallest = Shape { datanodes: 1, nodemanagers: 1, is_hadoop_only: true, ..Shape::test() };
    cluster::with(Cluster::attach().ok(), smallest, |cluster| {
        Hdfs::ALL.iter().try_for_each(|hdfs| hdfs.delete(TREE))?;
        for (seed, (name, length)) in FILES.into_iter().enumerate() {
            Hdfs::A.create(&format!("{TREE}/{name}"), &pattern(length, seed), &[])?;
        }
        let (source, target) = (Hdfs::A.uri(TREE), Hdfs::B.uri(TREE));
        show_hadoop(cluster, &["jar", "dist/rdistcp.jar", &source, &target])?;
        show_hadoop(cluster, &["fs", "-ls", "-R", &target])
    })
}

fn show_hadoop(cluster: &Cluster, args: &[&str]) -> Result<()> {
    println!("\n$ hadoop {}", args.join(" "));
    process::run(cluster.command("hadoop").args(args).current_dir(paths::workspace()))
}
