//! One socket to a DataNode, with a timeout on every wait.

use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use prost::Message;
use store::{Error, ErrorKind, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::protection::TransferProtection;
use crate::proto::OperationReply;

const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Enough that a small file's reply and packets take one read, and little enough to move cheaply.
const READ_AHEAD: usize = 8 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Connection {
    pub address: String,
    stream: TcpStream,
    timeout: Duration,
    pub protection: Option<TransferProtection>,
    /// Received and not yet consumed.
    pub buffer: BytesMut,
}

impl Connection {
    pub async fn open(address: String, timeout: Duration) -> Result<Self> {
        let stream = within(timeout.min(CONNECT_TIMEOUT), TcpStream::connect(&address)).await?;
        stream.set_nodelay(true)?;
        Ok(Connection { address, stream, timeout, protection: None, buffer: BytesMut::new() })
    }

    pub async fn exchange(mut self, request: &[u8]) -> Result<(Self, OperationReply)> {
        self.send(request).await?;
        let reply = self.receive().await?;
        Ok((self, reply))
    }

    pub async fn send(&mut self, mut bytes: impl Buf) -> Result<()> {
        match &mut self.protection {
            None => within(self.timeout, self.stream.write_all_buf(&mut bytes)).await,
            Some(protection) => within(self.timeout, self.stream.write_all(&protection.seal(bytes))).await,
        }
    }

    /// Waits until the buffer holds `len` bytes.
    pub async fn fill(&mut self, len: usize) -> Result<()> {
        while self.buffer.len() < len {
            // The length is only a claim, so room is made as the bytes arrive.
            let missing = (len - self.buffer.len()).min(MAX_MESSAGE_BYTES);
            // After a large packet, read ahead only the next header: bytes that are read ahead get copied later.
            let wanted = missing + if len > READ_AHEAD { 64 } else { READ_AHEAD };
            self.buffer.reserve(wanted);
            let start = self.buffer.len();
            if within(self.timeout, self.stream.read_buf(&mut (&mut self.buffer).limit(wanted))).await? == 0 {
                return Err(disconnected("it closed the connection"));
            }
            self.unprotect_from(start)?;
        }
        Ok(())
    }

    fn unprotect_from(&mut self, start: usize) -> Result<()> {
        self.protection.as_mut().map_or(Ok(()), |protection| protection.open(&mut self.buffer, start))
    }

    pub async fn receive<M: Message + Default>(&mut self) -> Result<M> {
        loop {
            match self.take_message()? {
                Some(message) => return Ok(message),
                None => self.fill(self.buffer.len() + 1).await?,
            }
        }
    }

    /// Like `receive`, but returns `None` rather than wait.
    pub fn receive_ready<M: Message + Default>(&mut self) -> Result<Option<M>> {
        if let Some(message) = self.take_message()? {
            return Ok(Some(message));
        }
        self.buffer.reserve(READ_AHEAD);
        let start = self.buffer.len();
        // A broken connection shows at the next call that waits.
        self.stream.try_read_buf(&mut self.buffer).ok();
        self.unprotect_from(start)?;
        self.take_message()
    }

    fn take_message<M: Message + Default>(&mut self) -> Result<Option<M>> {
        let mut rest = &self.buffer[..];
        let len = match prost::decode_length_delimiter(&mut rest) {
            Ok(len) if len <= MAX_MESSAGE_BYTES => len,
            Err(_) if self.buffer.len() < 4 => return Ok(None),
            _ => return Err(Error::other("its answer is not the data transfer protocol")),
        };
        let Some(body) = rest.get(..len) else { return Ok(None) };
        let message = M::decode(body).map_err(Error::other)?;
        self.buffer.advance(self.buffer.len() - rest.len() + len);
        Ok(Some(message))
    }
}

async fn within<T>(limit: Duration, step: impl Future<Output = std::io::Result<T>>) -> Result<T> {
    let result = timeout(limit, step).await;
    result.map_err(|_| disconnected(format!("no progress for {} s", limit.as_secs())))?.map_err(disconnected)
}

fn disconnected(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Disconnected, cause)
}
