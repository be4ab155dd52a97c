use std::sync::Arc;

use async_trait::async_trait;
use hdfs_client::Striping;
use hdfs_native::file::FileWriter;
use store::{Chunking, Error, Evidence, Flow, Layout, Packet, Result, Status, Writer};
use tokio::sync::Mutex;

use super::memory::LapsingShare;
use super::native::Session;
use super::{QUEUE_BYTES, Striped};

pub struct StripedWriter {
    striped: Arc<Striped>,
    /// Gone after the flush, and after any failure.
    open: Option<OpenFile>,
    is_flushed: bool,
    path: String,
    status: Status,
    striping: Striping,
    written: u64,
}

/// Closes the file if it is dropped unclosed, since its pipelines would otherwise stay open for good.
struct OpenFile {
    file: Arc<Mutex<FileWriter>>,
    session: Arc<Session>,
    memory: LapsingShare,
    is_closed: bool,
}

impl StripedWriter {
    pub fn new(
        striped: Arc<Striped>,
        session: Arc<Session>,
        file: FileWriter,
        path: &str,
        status: Status,
        striping: Striping,
    ) -> Self {
        let memory = LapsingShare::new(&striped.writing);
        let open = Some(OpenFile { file: Mutex::new(file).into(), session, memory, is_closed: false });
        StripedWriter { striped, open, is_flushed: false, path: path.into(), status, striping, written: 0 }
    }

    /// Even a tiny file gets a whole stripe's buffer. Data is copied once, and each parity shard is no longer.
    fn memory_needed(&self) -> u64 {
        let Striping { data_shards, parity_shards, cell_size, .. } = self.striping;
        data_shards * cell_size + (self.written * (1 + parity_shards)).min(self.striping.shards() * QUEUE_BYTES)
    }

    fn take_open(&mut self) -> Result<OpenFile> {
        self.open.take().ok_or_else(|| Error::other("the erasure-coded stream has ended"))
    }
}

#[async_trait]
impl Writer for StripedWriter {
    fn status(&self) -> &Status {
        &self.status
    }

    /// `hdfs-native` always writes CRC32C. Only the composite CRC of a striped file follows from its layout.
    fn layout(&self) -> Layout {
        Layout { chunking: Chunking::default(), block_size: self.status.block_size }
    }

    async fn write(&mut self, mut packet: Packet) -> Result<Flow> {
        let open = self.take_open()?;
        // Cell by cell, so that the deadline measures progress.
        while !packet.data.is_empty() {
            let cell = packet.data.split_to(packet.data.len().min(self.striping.cell_size as usize));
            self.written += cell.len() as u64;
            let file = open.file.clone();
            open.run(self.memory_needed(), async move { file.lock().await.write_bytes(cell).await.map(drop) }).await?;
        }
        self.open = Some(open);
        Ok(Flow::Onward)
    }

    /// `hdfs-native` cannot flush a striped file without closing it.
    async fn flush(&mut self) -> Result<Flow> {
        if !self.is_flushed {
            let mut open = self.take_open()?;
            // It asks for nothing more, and keeps its share until the queues are empty.
            open.run(0, open.close()).await?;
            open.is_closed = true;
            self.is_flushed = true;
        }
        Ok(Flow::Onward)
    }

    /// `hdfs-native` drops failed shards in silence, for as long as the data can still be read.
    async fn close(mut self: Box<Self>) -> Result<Evidence> {
        self.flush().await.map(drop)?;
        let hdfs = &self.striped.hdfs;
        if self.written > 0
            && let Err(error) = hdfs.check_shards(&self.path, &self.striping, self.written).await
        {
            // It would read as a good file, and be taken for one by a later run.
            hdfs.delete(&self.path).await.ok();
            return Err(error);
        }
        Ok(Evidence::Unchecked)
    }
}

impl OpenFile {
    async fn run(
        &self,
        bytes: u64,
        step: impl Future<Output = hdfs_native::Result<()>> + Send + 'static,
    ) -> Result<()> {
        let session = self.session.clone();
        self.memory.run(bytes, async move { session.run(step).await }).await
    }

    fn close(&self) -> impl Future<Output = hdfs_native::Result<()>> + use<> {
        let file = self.file.clone();
        async move { file.lock().await.close().await }
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if !self.is_closed {
            self.session.tidy_up(self.close());
        }
    }
}
