use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use hdfs_client::Striping;
use hdfs_native::file::FileReader;
use store::{Error, ErrorKind, Packet, Reader, Result};

use super::memory::Share;
use super::native::Session;
use super::{QUEUE_BYTES, Striped};

pub struct StripedReader {
    striped: Arc<Striped>,
    path: String,
    striping: Striping,
    file_len: u64,
    left: Range<u64>,
    stream: Option<Stream>,
}

struct Stream {
    file: FileReader,
    session: Arc<Session>,
    memory: Share,
    /// What has been asked for, up to `end`. Without a share of the memory, that is one stripe.
    cells: Option<BoxStream<'static, hdfs_native::Result<Bytes>>>,
    end: u64,
}

impl StripedReader {
    pub fn new(striped: Arc<Striped>, path: &str, striping: Striping, file_len: u64, range: Range<u64>) -> Self {
        StripedReader { striped, path: path.into(), striping, file_len, left: range, stream: None }
    }

    /// Even a tiny file is padded to a whole stripe.
    fn memory_needed(&self) -> u64 {
        let Striping { data_shards, cell_size, .. } = self.striping;
        data_shards * cell_size + (2 * (self.left.end - self.left.start)).min(data_shards * QUEUE_BYTES)
    }

    async fn connect(&mut self) -> Result<Stream> {
        let mut memory = self.striped.reading.share();
        memory.grow_unless_stuck(self.memory_needed()).await;

        let session = self.striped.session().await?;
        let (client, path) = (session.client.clone(), self.path.clone());
        let file = session.run(async move { client.read(&path).await }).await?;
        if file.file_length() as u64 != self.file_len || self.left.end > self.file_len {
            return Err(Error::new(ErrorKind::Changed, "its length changed"));
        }
        Ok(Stream { file, session, memory, cells: None, end: self.left.start })
    }

    /// All that is left if there is memory for it by now, or else the rest of the stripe.
    fn ask(&self, stream: &mut Stream) -> BoxStream<'static, hdfs_native::Result<Bytes>> {
        let Range { start, end } = self.left;
        stream.end = match stream.memory.grow_to(self.memory_needed()).now_or_never() {
            Some(()) => end,
            None => end.min((start + 1).next_multiple_of(self.striping.data_shards * self.striping.cell_size)),
        };
        stream.file.read_range_stream(start as usize, (stream.end - start) as usize).boxed()
    }
}

#[async_trait]
impl Reader for StripedReader {
    async fn next(&mut self) -> Result<Option<Packet>> {
        while !self.left.is_empty() {
            let mut stream = match self.stream.take() {
                Some(stream) => stream,
                None => self.connect().await?,
            };
            let mut cells = stream.cells.take().unwrap_or_else(|| self.ask(&mut stream));
            let (cell, cells) = stream.session.run(async move { Ok((cells.try_next().await?, cells)) }).await?;
            stream.memory.note_progress();
            let cell = cell.filter(|cell| cell.len() as u64 <= stream.end - self.left.start);
            let cell = cell.ok_or_else(|| Error::other("its block groups do not add up to its length"))?;
            self.left.start += cell.len() as u64;
            stream.cells = (self.left.start < stream.end).then_some(cells);
            if !self.left.is_empty() {
                self.stream = Some(stream);
            }
            match cell.len() as u64 {
                0 => {}
                // A copy frees the padding that a short cell would keep alive.
                len if len < self.striping.cell_size => return Ok(Some(Bytes::copy_from_slice(&cell).into())),
                _ => return Ok(Some(cell.into())),
            }
        }
        Ok(None)
    }
}
