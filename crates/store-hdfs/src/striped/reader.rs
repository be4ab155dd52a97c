use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hdfs_client::Striping;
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
    cells: BoxStream<'static, hdfs_native::Result<Bytes>>,
    session: Arc<Session>,
    _memory: Share,
}

impl StripedReader {
    pub fn new(striped: Arc<Striped>, path: &str, striping: Striping, file_len: u64, range: Range<u64>) -> Self {
        StripedReader { striped, path: path.into(), striping, file_len, left: range, stream: None }
    }

    async fn connect(&mut self) -> Result<Stream> {
        let (offset, len) = (self.left.start, self.left.end - self.left.start);
        let Striping { data_shards, cell_size, .. } = self.striping;
        let mut memory = self.striped.reading.share();
        // Even a tiny file is padded to a whole stripe.
        memory.grow_to(data_shards * cell_size + (2 * len).min(data_shards * QUEUE_BYTES)).await;

        let session = self.striped.session().await?;
        let (client, path) = (session.client.clone(), self.path.clone());
        let file = session.run(async move { client.read(&path).await }).await?;
        if file.file_length() as u64 != self.file_len || self.left.end > self.file_len {
            return Err(Error::new(ErrorKind::Changed, "its length changed"));
        }
        let cells = file.read_range_stream(offset as usize, len as usize).boxed();
        Ok(Stream { cells, session, _memory: memory })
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
            let mut cells = stream.cells;
            let (cell, cells) = stream.session.run(async move { Ok((cells.try_next().await?, cells)) }).await?;
            stream.cells = cells;
            let cell = cell.filter(|cell| cell.len() as u64 <= self.left.end - self.left.start);
            let cell = cell.ok_or_else(|| Error::other("its block groups do not add up to its length"))?;
            self.left.start += cell.len() as u64;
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
