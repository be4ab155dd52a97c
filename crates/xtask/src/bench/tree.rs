//! Generated trees of files, which stay in HDFS for the next run.

use anyhow::Result;
use integration_tests::cluster::Hdfs;
use integration_tests::{Cluster, paths, process};

/// A place for a tree. A marker beside it says that it holds just what `MakeTree.java` writes.
pub struct Tree {
    pub hdfs: Hdfs,
    pub root: String,
    pub files: u64,
    pub file_size: u64,
}

impl Tree {
    pub fn new(hdfs: Hdfs, files: u64, file_size: u64) -> Self {
        Self { hdfs, root: format!("/bench/{files}x{file_size}"), files, file_size }
    }

    pub fn uri(&self) -> String {
        self.hdfs.uri(&self.root)
    }

    /// Where `MakeTree.java` puts file number `n`.
    pub fn file(&self, n: u64) -> String {
        format!("{}/y{}/d{}/part-{n}", self.root, n / 2000, n / 100)
    }

    pub fn generate_unless_intact(&self, cluster: &Cluster) -> Result<()> {
        if self.hdfs.status(&self.marker())?.is_some() {
            return Ok(());
        }
        self.remove()?;
        eprintln!("Generating {}", self.uri());
        process::run(
            cluster.command("hadoop").arg(paths::workspace().join("crates/xtask/src/bench/MakeTree.java")).args([
                self.uri(),
                self.files.to_string(),
                self.file_size.to_string(),
            ]),
        )?;
        self.mark_intact()
    }

    pub fn mark_intact(&self) -> Result<()> {
        self.hdfs.call("PUT", &self.marker(), "MKDIRS", &[]).map(drop)
    }

    pub fn unmark(&self) -> Result<()> {
        self.hdfs.delete(&self.marker())
    }

    pub fn remove(&self) -> Result<()> {
        self.unmark()?;
        self.hdfs.delete(&self.root)
    }

    fn marker(&self) -> String {
        format!("{}.intact", self.root)
    }
}
