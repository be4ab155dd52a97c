use bytes::Bytes;
use hdfs_native::ClientBuilder;
use hdfs_native::file::FileWriter;
use integration_tests::{Sandbox, Tool, process};
use tokio::runtime::Runtime;

pub const MIB: usize = 1 << 20;
pub const NOTHING: [&str; 0] = [];
/// The least that S3 allows.
pub const SMALL_PARTS: [&str; 3] =
    ["-Dfs.s3a.multipart.size=5m", "-Dfs.s3a.multipart.threshold=5m", "-Drdistcp.divide.from.bytes=8m"];

pub fn local(sandbox: &Sandbox) -> Tool {
    Tool::local().within(sandbox).arg("-Ddfs.replication=1")
}

/// On HDFS. Zero while the file is missing, and without the block that is being written.
pub fn length(sandbox: &Sandbox, path: &str) -> usize {
    let (hdfs, path) = sandbox.locate(path);
    hdfs.status(&path).unwrap().map_or(0, |status| status.length as usize)
}

/// Another client, which appends to an HDFS file and keeps it open.
pub struct OtherWriter {
    writer: FileWriter,
    runtime: Runtime,
}

impl OtherWriter {
    pub fn open(sandbox: &Sandbox, path: &str) -> Self {
        let (runtime, (hdfs, path)) = (Runtime::new().unwrap(), sandbox.locate(path));
        let builder = ClientBuilder::new().with_url(hdfs.uri("")).with_user(process::user_name());
        let writer = runtime.block_on(async { builder.build().unwrap().append(&path).await.unwrap() });
        Self { writer, runtime }
    }

    pub fn write(&mut self, content: &[u8]) {
        self.runtime.block_on(self.writer.write_bytes(Bytes::copy_from_slice(content))).unwrap();
    }

    /// Fails if the lease was taken away.
    pub fn close(mut self) {
        self.runtime.block_on(self.writer.close()).unwrap();
    }
}
