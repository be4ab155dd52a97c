//! The bytes of one request, held within a budget that all writers of a process share.

use std::sync::OnceLock;

use bytes::{Bytes, BytesMut};
use md5::{Digest, Md5};
use store::{CrcKind, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::spool::Spool;
use super::{MAX_BUFFER, RequestBody};

/// In KiB. The allocator takes up to half as much again, and a worker is to stay under 256 MiB.
static BUDGET: Semaphore = Semaphore::const_new((MAX_BUFFER >> 10) as usize);
/// A buffer of up to this size is outside the budget, so that small files never wait behind large ones.
const FREE_BYTES: u64 = 256 << 10;
/// Smaller pieces are copied together. Each may be a slice that keeps a far larger allocation alive.
const MIN_PIECE_BYTES: usize = 32 << 10;

pub struct Buffer {
    /// The bytes that have been spilled to disk. They come before `pieces`.
    spool: Option<Spool>,
    pieces: Vec<Bytes>,
    tail: BytesMut,
    /// The bytes in memory, without those in `spool`.
    len: u64,
    capacity: u64,
    crc: crc_fast::Digest,
    md5: OnceLock<u128>,
    /// Taken in one step for the whole capacity, so that no two buffers can wait for each other.
    permit: Option<SemaphorePermit<'static>>,
}

impl Buffer {
    pub fn new(capacity: u64) -> Self {
        Buffer {
            spool: None,
            pieces: Vec::new(),
            tail: BytesMut::new(),
            len: 0,
            capacity,
            crc: CrcKind::Crc32c.digest(),
            md5: OnceLock::new(),
            permit: None,
        }
    }

    pub fn len(&self) -> u64 {
        self.len + self.spool.as_ref().map_or(0, Spool::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.len == self.capacity
    }

    /// Takes as much from the front of `data` as fits.
    pub async fn fill_from(&mut self, data: &mut Bytes) {
        let piece = data.split_to(data.len().min((self.capacity - self.len) as usize));
        self.len += piece.len() as u64;
        if self.len > FREE_BYTES && self.permit.is_none() {
            self.permit = BUDGET.acquire_many((self.capacity.min(MAX_BUFFER) >> 10) as u32).await.ok();
        }
        self.crc.update(&piece);
        let is_small = piece.len() < MIN_PIECE_BYTES && !self.is_full();
        if is_small {
            self.tail.extend_from_slice(&piece);
        }
        if !self.tail.is_empty() && (!is_small || self.tail.len() >= MIN_PIECE_BYTES) {
            self.pieces.push(std::mem::take(&mut self.tail).freeze());
        }
        if !is_small {
            self.pieces.push(piece);
        }
    }

    /// Makes room, by moving what is in memory to disk.
    pub async fn spill(&mut self) -> Result<()> {
        self.spool = Some(Spool::extend(self.spool.take(), self.in_memory()).await?);
        (self.pieces, self.tail, self.len) = (Vec::new(), BytesMut::new(), 0);
        Ok(())
    }

    pub fn crc(&self) -> u32 {
        crc_fast::Digest::finalize(&self.crc) as u32
    }

    /// The result is cached, so call it only when the buffer has all its bytes.
    pub fn md5(&self) -> u128 {
        *self.md5.get_or_init(|| {
            let start = self.spool.as_ref().map_or_else(Md5::new, Spool::md5);
            let md5 = self.pieces.iter().fold(start, |md5, piece| md5.chain_update(piece)).chain_update(&self.tail);
            u128::from_be_bytes(md5.finalize().into())
        })
    }

    pub fn body(&self) -> RequestBody {
        match &self.spool {
            Some(spool) => spool.followed_by(self.in_memory(), self.len()),
            None => RequestBody::of(self.in_memory()),
        }
    }

    /// All its bytes, unless it has been spilled.
    pub fn in_memory(&self) -> Vec<Bytes> {
        let mut pieces = self.pieces.clone();
        pieces.extend((!self.tail.is_empty()).then(|| Bytes::copy_from_slice(&self.tail)));
        pieces
    }
}
