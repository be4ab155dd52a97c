//! Computes checksums by reading a file, where its store has none that will do.

use std::ops::Range;

use store::{Checksum, Crc64, Hasher, Layout, Location, Status};

use super::{Worker, source};
use crate::model::CopyError;

/// Which side a read's errors are blamed on. Only reads of the source count against the bandwidth.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Source,
    Target,
}

/// The composite CRC of a range, then its MD5 checksum.
pub async fn hash(
    worker: &Worker,
    file: &Location,
    status: &Status,
    range: Range<u64>,
    layout: Layout,
    side: Side,
) -> Result<[Checksum; 2], CopyError> {
    let mut hasher = Hasher::new(layout);
    read(worker, file, status, range, side, |data| hasher.update(data)).await?;
    Ok(hasher.finish())
}

/// The composite CRC32C of the first `len` bytes.
pub async fn crc32c(
    worker: &Worker,
    file: &Location,
    status: &Status,
    len: u64,
    side: Side,
) -> Result<Checksum, CopyError> {
    Ok(hash(worker, file, status, 0..len, Layout::single_block(Default::default()), side).await?[0])
}

pub async fn has_crc64(
    worker: &Worker,
    file: &Location,
    status: &Status,
    crc: Crc64,
    side: Side,
) -> Result<bool, CopyError> {
    let mut digest = crc.digest();
    read(worker, file, status, 0..status.len, side, |data| digest.update(data)).await?;
    Ok(digest.finalize() == crc.value())
}

async fn read(
    worker: &Worker,
    file: &Location,
    status: &Status,
    range: Range<u64>,
    side: Side,
    mut take: impl FnMut(&[u8]),
) -> Result<(), CopyError> {
    let blame = if side == Side::Source { CopyError::Source } else { CopyError::Target };
    let mut reader = source::open_watched(worker, file, status, range).await.map_err(blame)?;
    while let Some(packet) = file.cannot("read", reader.next().await).map_err(blame)? {
        worker.pay(if side == Side::Source { packet.data.len() as u64 } else { 0 }).await?;
        take(&packet.data);
    }
    Ok(())
}
