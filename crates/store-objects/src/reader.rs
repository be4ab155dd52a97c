//! Reads a range of one version of an object, and resumes at its offset when the connection breaks.

use std::ops::Range;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use futures::stream::BoxStream;
use md5::{Digest, Md5};
use store::{CrcKind, Error, ErrorKind, Packet, Reader, Result};

use crate::Tries;

/// Smaller pieces are gathered, since each packet costs its writer a system call or more.
const MIN_PACKET_BYTES: u64 = 128 << 10;

/// One version of an object, as a store downloads it.
#[async_trait]
pub trait ObjectSource: Send + Sync {
    fn server(&self) -> &str;

    /// Repeats the request for as long as that may help. Another version fails with `Changed`.
    async fn request(&self, range: Range<u64>, tries: &mut Tries) -> Result<Download>;

    /// Called when a body has broken off. Returns when it is time to ask for the rest.
    async fn recover(&self, tries: &mut Tries, cause: String) -> Result<()>;
}

pub struct Download {
    /// An `Err` says why the body broke off.
    pub body: BoxStream<'static, Result<Bytes, String>>,
    /// Set only if the whole object was asked for.
    pub expected: Option<ExpectedChecksum>,
}

/// A running digest of an object's bytes, and the value that it must reach.
pub enum ExpectedChecksum {
    Crc(Box<crc_fast::Digest>, u64),
    Md5(Md5, u128),
}

impl ExpectedChecksum {
    pub fn crc32c(crc: u32) -> Self {
        ExpectedChecksum::Crc(Box::new(CrcKind::Crc32c.digest()), crc.into())
    }

    pub fn md5(md5: u128) -> Self {
        ExpectedChecksum::Md5(Md5::new(), md5)
    }

    fn update(&mut self, data: &[u8]) {
        match self {
            ExpectedChecksum::Crc(digest, _) => digest.update(data),
            ExpectedChecksum::Md5(digest, _) => digest.update(data),
        }
    }

    fn holds(self) -> bool {
        match self {
            ExpectedChecksum::Crc(digest, value) => crc_fast::Digest::finalize(&digest) == value,
            ExpectedChecksum::Md5(digest, value) => u128::from_be_bytes(digest.finalize().into()) == value,
        }
    }
}

pub fn changed() -> Error {
    Error::new(ErrorKind::Changed, "it changed since it was looked at")
}

pub struct ObjectReader<O> {
    source: O,
    /// What has not been received yet.
    left: Range<u64>,
    body: Option<BoxStream<'static, Result<Bytes, String>>>,
    expected: Option<ExpectedChecksum>,
}

impl<O: ObjectSource> ObjectReader<O> {
    pub fn new(source: O, range: Range<u64>) -> Self {
        ObjectReader { source, left: range, body: None, expected: None }
    }

    async fn receive(&mut self) -> Result<Bytes> {
        let mut tries = Tries::default();
        loop {
            let mut body = match self.body.take() {
                Some(body) => body,
                None => {
                    let download = self.source.request(self.left.clone(), &mut tries).await?;
                    self.expected = download.expected.or(self.expected.take());
                    download.body
                }
            };
            let cause = match body.next().await {
                Some(Ok(piece)) if piece.len() as u64 <= self.left.end - self.left.start => {
                    self.left.start += piece.len() as u64;
                    self.body = Some(body);
                    return Ok(piece);
                }
                Some(Ok(_)) => "it sent more than was asked for".into(),
                Some(Err(cause)) => cause,
                None => format!("it ended the data early, at offset {}", self.left.start),
            };
            self.source.recover(&mut tries, cause).await?;
        }
    }
}

#[async_trait]
impl<O: ObjectSource> Reader for ObjectReader<O> {
    /// The last packet is given only if the checksum is right, so that no writer ever has all of a corrupt file.
    async fn next(&mut self) -> Result<Option<Packet>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let wanted = MIN_PACKET_BYTES.min(self.left.end - self.left.start) as usize;
        let mut data = self.receive().await?;
        if data.len() < wanted {
            let mut gathered = BytesMut::with_capacity(wanted);
            gathered.extend_from_slice(&data);
            while gathered.len() < wanted {
                gathered.extend_from_slice(&self.receive().await?);
            }
            data = gathered.freeze();
        }
        if let Some(expected) = &mut self.expected {
            expected.update(&data);
        }
        if self.left.is_empty() {
            self.body = None;
            if self.expected.take().is_some_and(|expected| !expected.holds()) {
                let mismatch = format!("the bytes from {} do not match the object's checksum", self.source.server());
                return Err(Error::new(ErrorKind::Corrupt, mismatch));
            }
        }
        Ok(Some(data.into()))
    }
}
