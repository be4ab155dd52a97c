//! Generated trees of files, which stay in the cluster for the next run.

use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use integration_tests::cluster::HOST;
use integration_tests::{Cluster, paths, process, s3};

use super::place::Place;
use super::tools::Tools;

pub const FILES_PER_DIRECTORY: u64 = 100;

/// A tree that may not exist yet. A marker file beside it says that it holds just what was generated.
pub struct Tree {
    pub place: Place,
    pub root: String,
    pub files: u64,
    contents: Contents,
}

/// What each file holds. Files with bytes are always nested.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Random(u64),
    /// The number is the length before compression.
    GzippedText(u64),
    /// Lines as a web server logs them.
    Log(u64),
    Empty(Layout),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Flat,
    Nested,
}

impl Tree {
    pub fn new(place: Place, files: u64, contents: Contents) -> Self {
        let kind = match contents {
            Contents::Random(size) => format!("x{size}"),
            Contents::GzippedText(size) => format!("x{size}.gz"),
            Contents::Log(size) => format!("x{size}.log"),
            Contents::Empty(Layout::Flat) => "-flat".into(),
            Contents::Empty(Layout::Nested) => "-nested".into(),
        };
        Self { place, root: format!("/bench/{files}{kind}"), files, contents }
    }

    pub fn uri(&self) -> String {
        self.place.uri(&self.root)
    }

    pub fn file_size(&self) -> u64 {
        match self.contents {
            Contents::Random(size) | Contents::GzippedText(size) | Contents::Log(size) => size,
            Contents::Empty(_) => 0,
        }
    }

    /// Where file number `n` is. `MakeTree.java` has the same rule.
    pub fn file(&self, n: u64) -> String {
        match self.contents {
            // A NameNode keeps a directory as a sorted array, so it takes ascending names fastest.
            Contents::Empty(Layout::Flat) => format!("{}/part-{n:07}", self.root),
            _ => format!("{}/y{}/d{}/part-{n}{}", self.root, n / 2000, n / FILES_PER_DIRECTORY, self.extension()),
        }
    }

    pub fn is_intact(&self) -> Result<bool> {
        self.place.exists(&self.marker())
    }

    pub fn generate_unless_intact(&self, cluster: &Cluster, tools: Tools) -> Result<()> {
        if self.is_intact()? {
            return Ok(());
        }
        self.remove()?;
        self.fill(cluster, tools)
    }

    pub fn fill(&self, cluster: &Cluster, tools: Tools) -> Result<()> {
        eprintln!("Generating {}", self.uri());
        match self.contents {
            Contents::Empty(_) => self.make_empty_files(tools)?,
            _ => self.write_files(cluster)?,
        }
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

    fn write_files(&self, cluster: &Cluster) -> Result<()> {
        let mut command = cluster.command("hadoop");
        if self.place == Place::S3 {
            command.env("HADOOP_CLASSPATH", s3::s3a_class_path()?);
        }
        command.arg(paths::workspace().join("crates/xtask/src/bench/MakeTree.java")).arg(self.uri());
        process::run(command.args([&self.files.to_string(), &self.file_size().to_string(), self.extension()]))
    }

    fn make_empty_files(&self, tools: Tools) -> Result<()> {
        let Place::Hdfs(hdfs) = self.place else { bail!("empty files are only made on HDFS") };
        // Logging would be much of the NameNode's work, and leave hundreds of megabytes to sync before the first run.
        hdfs.log_calls(false)?;
        let mut command = Command::new(tools.path("make-empty-files"));
        command.args([format!("{HOST}:{}", hdfs.rpc_port), process::user_name()]).stdin(Stdio::piped());
        let mut child = command.spawn().context("cannot run make-empty-files")?;
        let mut input = BufWriter::new(child.stdin.take().context("make-empty-files has no input")?);
        let sent = (0..self.files).try_for_each(|n| writeln!(input, "{}", self.file(n))).and_then(|()| input.flush());
        drop(input);
        ensure!(child.wait()?.success(), "make-empty-files failed");
        Ok(sent?)
    }

    fn extension(&self) -> &'static str {
        match self.contents {
            Contents::GzippedText(_) => ".gz",
            Contents::Log(_) => ".log",
            _ => "",
        }
    }

    fn marker(&self) -> String {
        format!("{}.intact", self.root)
    }
}
