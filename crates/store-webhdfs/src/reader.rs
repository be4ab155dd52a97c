//! Reads a range, and resumes at its offset when the connection breaks.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::BytesMut;
use hdfs_client::Cipher;
use reqwest::Response;
use store::{Error, ErrorKind, Packet, Reader, Result, Status};

use crate::client::{Client, peer};
use crate::failure::Failure;
use crate::request::Request;
use crate::webhdfs::stat;

const PACKET_BYTES: u64 = 256 << 10;
const TRIES_WITHOUT_PROGRESS: u32 = 3;

pub struct WebReader {
    client: Arc<Client>,
    path: String,
    expected: Status,
    /// What has not been received yet.
    left: Range<u64>,
    /// The response that is being read, with a cipher if it carries ciphertext.
    response: Option<(Response, Option<Cipher>)>,
    /// The bytes of the response that lie before `left`.
    unwanted: u64,
    failed_tries: u32,
}

/// The last offset at which a NameNode lets a read start. In an open file, the read may go on past the known length.
pub fn last_offset(status: &Status) -> u64 {
    status.len.saturating_sub(1)
}

impl WebReader {
    pub fn new(client: Arc<Client>, path: &str, expected: Status, range: Range<u64>) -> Self {
        WebReader { client, path: path.into(), expected, left: range, response: None, unwanted: 0, failed_tries: 0 }
    }

    /// `OPEN` takes a path and no version, so only a look afterwards shows which file was read.
    pub async fn check_unchanged(&self) -> Result<()> {
        match self.status().await?.still_holds(&self.expected) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Changed, "it changed while it was read")),
        }
    }

    /// Asks for all that is left. In an open file the request may have to start earlier: see [`last_offset`].
    async fn open(&mut self) -> Result<(Response, Option<Cipher>)> {
        let mut offset = self.left.start;
        if self.expected.is_open {
            offset = offset.min(last_offset(&self.status().await?));
        }
        self.unwanted = self.left.start - offset;
        let request = Request::get("OPEN", &self.path).with("offset", offset).with("length", self.left.end - offset);
        self.client.fetch(&request).await
    }

    async fn status(&self) -> Result<Status> {
        stat(&self.client, &self.path).await?.ok_or_else(Error::not_found)
    }

    async fn receive(&mut self, packet: &mut BytesMut) -> Result<()> {
        let wanted = self.left.end - self.left.start;
        let (mut response, mut cipher) = match self.response.take() {
            Some(response) => response,
            None => self.open().await?,
        };
        let failure = match self.client.within(response.chunk()).await {
            Ok(Some(chunk)) if chunk.len() as u64 <= self.unwanted + wanted => {
                let skipped = self.unwanted.min(chunk.len() as u64);
                self.unwanted -= skipped;
                let chunk = chunk.slice(skipped as usize..);
                let start = packet.len();
                packet.extend_from_slice(&chunk);
                if let Some(cipher) = &mut cipher {
                    cipher.move_to(self.left.start);
                    cipher.apply(&mut packet[start..]);
                }
                self.left.start += chunk.len() as u64;
                (self.response, self.failed_tries) = (Some((response, cipher)), 0);
                return Ok(());
            }
            Ok(Some(_)) => {
                return Err(Error::other(format!("{}: it sent more than was asked for", peer(response.url()))));
            }
            Ok(None) => Failure::Unanswered(format!("it ended the data early, at offset {}", self.left.start)),
            Err(failure) => failure,
        };
        self.failed_tries += 1;
        let cause = failure.at(&peer(response.url()));
        if self.failed_tries >= TRIES_WITHOUT_PROGRESS {
            return Err(cause);
        }
        tracing::warn!("reading {} broke off, resuming at offset {}: {cause}", self.path, self.left.start);
        Ok(())
    }
}

#[async_trait]
impl Reader for WebReader {
    async fn next(&mut self) -> Result<Option<Packet>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let wanted = PACKET_BYTES.min(self.left.end - self.left.start) as usize;
        let mut packet = BytesMut::with_capacity(wanted);
        while packet.len() < wanted {
            if let Err(error) = self.receive(&mut packet).await {
                // A file that shrank fails in many ways, which all have this one cause.
                if error.kind == ErrorKind::Other {
                    self.check_unchanged().await?;
                }
                return Err(error);
            }
        }
        if self.left.is_empty() {
            self.response = None;
            self.check_unchanged().await?;
        }
        Ok(Some(packet.freeze().into()))
    }
}
