//! Shorthands for local jobs.

use integration_tests::{Sandbox, Tool};

/// The smallest parts that S3 allows.
pub const SMALL_PARTS: [&str; 3] =
    ["-Dfs.s3a.multipart.size=5m", "-Dfs.s3a.multipart.threshold=5m", "-Drdistcp.divide.from.bytes=8m"];

pub fn local(sandbox: &Sandbox) -> Tool {
    Tool::local().within(sandbox).arg("-Ddfs.replication=1")
}

/// An HDFS file's length, without the block that is being written. Zero while the file is missing.
pub fn length(sandbox: &Sandbox, path: &str) -> usize {
    let (hdfs, path) = sandbox.locate(path);
    hdfs.status(&path).unwrap().map_or(0, |status| status.length as usize)
}
