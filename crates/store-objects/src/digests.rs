//! Checksums as requests spell them.

use base64::prelude::{BASE64_STANDARD, Engine};

pub fn crc_text(crc: u32) -> String {
    BASE64_STANDARD.encode(crc.to_be_bytes())
}

pub fn md5_text(md5: u128) -> String {
    BASE64_STANDARD.encode(md5.to_be_bytes())
}

/// `None` also for S3's composite checksum, which ends in the number of parts.
pub fn parse_crc(text: Option<&str>) -> Option<u32> {
    Some(u32::from_be_bytes(BASE64_STANDARD.decode(text?).ok()?.try_into().ok()?))
}
