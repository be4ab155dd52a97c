//! Generated trees of files, which stay in the cluster for the next run.

use anyhow::Result;
use integration_tests::{Cluster, paths, process, s3};

use super::place::Place;

pub const FILES_PER_DIRECTORY: u64 = 100;

/// A place for a tree. A marker beside it says that it holds just what `MakeTree.java` writes.
pub struct Tree {
    pub place: Place,
    pub root: String,
    pub files: u64,
    /// Before compression.
    pub file_size: u64,
    /// `.gz` for compressed text. Other files hold random bytes.
    extension: &'static str,
}

impl Tree {
    pub fn new(place: Place, files: u64, file_size: u64, extension: &'static str) -> Self {
        Self { place, root: format!("/bench/{files}x{file_size}{extension}"), files, file_size, extension }
    }

    pub fn uri(&self) -> String {
        self.place.uri(&self.root)
    }

    /// Where `MakeTree.java` puts file number `n`.
    pub fn file(&self, n: u64) -> String {
        format!("{}/y{}/d{}/part-{n}{}", self.root, n / 2000, n / FILES_PER_DIRECTORY, self.extension)
    }

    pub fn generate_unless_intact(&self, cluster: &Cluster) -> Result<()> {
        if self.place.exists(&self.marker())? {
            return Ok(());
        }
        self.remove()?;
        eprintln!("Generating {}", self.uri());
        let mut command = cluster.command("hadoop");
        if self.place == Place::S3 {
            command.env("HADOOP_CLASSPATH", s3::s3a_class_path()?);
        }
        command.arg(paths::workspace().join("crates/xtask/src/bench/MakeTree.java"));
        process::run(command.args([
            &self.uri(),
            &self.files.to_string(),
            &self.file_size.to_string(),
            self.extension,
        ]))?;
        self.mark_intact()
    }

    pub fn mark_intact(&self) -> Result<()> {
        self.place.write(&self.marker(), &[])
    }

    pub fn unmark(&self) -> Result<()> {
        self.place.delete(&self.marker())
    }

    pub fn remove(&self) -> Result<()> {
        self.unmark()?;
        self.place.delete(&self.root)
    }

    fn marker(&self) -> String {
        format!("{}.intact", self.root)
    }
}
