//! Recognises bytes that the job has read or written before, by the CRC that its journal has of them.

use store::{Checksum, ChecksumOptions, CombineMode, CrcKind, Layout, Location, Result, Status, checksums_of};

use super::stall::open_with_stall_limit;

/// Whether the first `len` bytes of a file have this CRC.
pub async fn starts_with(file: &Location, status: &Status, len: u64, crc32c: u32) -> Result<bool> {
    let expected = Checksum::Composite { kind: CrcKind::Crc32c, crc: crc32c };
    let stored = match len {
        0 => return Ok(true),
        // An object has a checksum only of all its bytes.
        _ if len < status.len && file.is_object() => None,
        _ => file.checksum(ChecksumOptions { len, combine_mode: CombineMode::Composite, seen: None }).await?,
    };
    if let Some(verdict) = stored.and_then(|stored| stored.same_bytes_as(&expected)) {
        return Ok(verdict);
    }
    let reader = open_with_stall_limit(file, status, 0..len).await?;
    let read = checksums_of(reader, Layout::single_block(Default::default())).await;
    Ok(file.cannot("read", read)?[0] == expected)
}
