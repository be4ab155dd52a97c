//! An HDFS file that another client has open for writing.

use hdfs_native::ClientBuilder;
use hdfs_native::file::FileWriter;
use integration_tests::{Sandbox, process};
use tokio::runtime::Runtime;

pub struct OpenFile {
    writer: FileWriter,
    runtime: Runtime,
}

impl OpenFile {
    pub fn append_to(sandbox: &Sandbox, path: &str) -> Self {
        let (runtime, (hdfs, path)) = (Runtime::new().unwrap(), sandbox.locate(path));
        let builder = ClientBuilder::new().with_url(hdfs.uri("")).with_user(process::user_name());
        let writer = runtime.block_on(async { builder.build().unwrap().append(&path).await.unwrap() });
        Self { writer, runtime }
    }

    /// The last packet stays with the writer until the file is closed.
    pub fn write(&mut self, content: &[u8]) {
        self.runtime.block_on(self.writer.write_bytes(content.to_vec().into())).unwrap();
    }

    /// Fails if the lease was taken away.
    pub fn close(mut self) {
        self.runtime.block_on(self.writer.close()).unwrap();
    }
}
