use hdfs_native::file::FileWriter;
use integration_tests::{Running, Sandbox, Tool, process, wait_for};
use tokio::runtime::Runtime;

pub const FAILED: i32 = 25;
pub const REFUSED: i32 = 255;
pub const MIB: usize = 1 << 20;

pub fn local(sandbox: &Sandbox) -> Tool {
    Tool::standalone().within(sandbox).args(["-Ddfs.replication=1", "--local"])
}

pub fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

/// Returns when the job is in the middle of a file in `b/t`.
pub fn start_slowly(sandbox: &Sandbox, flags: &str) -> Running {
    let mut job = local(sandbox).spawn(words(&format!("--max-bandwidth=3M {flags} {{a}}/s {{b}}/t")));
    job.wait_until("a temporary file", || sandbox.leftovers("b/t").iter().any(|path| path.contains(".tmp.")));
    job
}

/// Another client's file, which is open until it is closed.
pub struct OpenFile(FileWriter, Runtime);

impl OpenFile {
    pub fn append_to(sandbox: &Sandbox, path: &str) -> Self {
        let (runtime, (hdfs, path)) = (Runtime::new().unwrap(), sandbox.locate(path));
        let writer = runtime.block_on(async {
            let builder = hdfs_native::ClientBuilder::new().with_url(hdfs.uri("")).with_user(process::user_name());
            builder.build().unwrap().append(&path).await.unwrap()
        });
        OpenFile(writer, runtime)
    }

    /// Returns when readers get more than `visible` bytes. The last packet stays with the writer.
    pub fn write(&mut self, sandbox: &Sandbox, path: &str, bytes: &[u8], visible: usize) {
        self.1.block_on(self.0.write_bytes(bytes.to_vec().into())).unwrap();
        wait_for("the bytes to be readable", || (sandbox.read(path).len() > visible).then_some(()));
    }

    pub fn close(mut self) {
        self.1.block_on(self.0.close()).unwrap();
    }
}
