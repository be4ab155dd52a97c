//! How a file is cut into parts, and which checksum goes with each.

use store::{Error, Result};
use store_objects::MIB;
use store_objects::write::{DEFAULT_BUFFER, MAX_BUFFER, growing_size};

use super::lookup::{Lookup, NONE, Names};
use crate::location::Cloud;

const ENABLED: Names = Names {
    own: &["multipart.enabled"],
    s3a: &["multipart.uploads.enabled"],
    emr: &["multipart.uploads.enabled"],
    ..NONE
};
const SIZE: Names = Names {
    own: &["multipart.size"],
    s3a: &["multipart.size"],
    emr: &["multipart.uploads.split.size"],
    oss: &["multipart.upload.size", "blocklet.size.mb"],
};
/// Our own default, which any product's key for the size beats.
const DEFAULT_SIZE: Names = Names { own: &["multipart.default.size"], ..NONE };
const COPY_THRESHOLD: Names = Names { s3a: &["multipart.threshold"], oss: &["multipart.upload.threshold"], ..NONE };
const CHECKSUM: Names = Names { own: &["checksum"], ..NONE };

pub const MAX_PARTS: u64 = 10_000;
const MIN_PART: u64 = 5 * MIB;
/// S3's limit for a part, and for an object in one piece.
const MAX_REQUEST: u64 = 5120 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UploadChecksum {
    Crc32c,
    /// An MD5 is sent ahead of the bytes, so they have to be held in memory.
    Md5,
}

pub struct Parts {
    /// `None` if the server's answers decide.
    pub algorithm: Option<UploadChecksum>,
    pub are_enabled: bool,
    size: u64,
    /// The largest object that we have the server copy in one request.
    pub copy_limit: u64,
    /// The largest object that the server is able to copy in one request.
    pub largest_copy: u64,
}

impl Parts {
    pub fn new(lookup: &Lookup, cloud: Cloud, is_aws: bool) -> Result<Self> {
        let algorithm = match lookup.find(&CHECKSUM) {
            None if cloud == Cloud::Oss => Some(UploadChecksum::Md5),
            None => is_aws.then_some(UploadChecksum::Crc32c),
            Some(found) if found.value.eq_ignore_ascii_case("crc32c") => Some(UploadChecksum::Crc32c),
            Some(found) if found.value.eq_ignore_ascii_case("md5") => Some(UploadChecksum::Md5),
            Some(found) => return Err(found.must_be("crc32c or md5")),
        };
        let size = match lookup.find(&SIZE).or_else(|| lookup.find(&DEFAULT_SIZE)) {
            None => 64 * MIB,
            Some(found) => match found.size()?.saturating_mul(if found.key.ends_with(".mb") { MIB } else { 1 }) {
                // S3A raises a smaller one too.
                size @ ..=MAX_REQUEST => size.max(MIN_PART),
                _ => return Err(found.must_be("at most 5 GiB")),
            },
        };
        let are_enabled = lookup.flag(&ENABLED, true)?;
        let most = if cloud == Cloud::Oss { 1024 * MIB } else { MAX_REQUEST };
        let copy_limit = match lookup.find(&COPY_THRESHOLD) {
            _ if !are_enabled => most,
            Some(found) => found.size()?.clamp(MIN_PART, most),
            None if is_aws => 128 * MIB,
            // Other servers keep no checksum for an object that they copy in parts.
            None => most,
        };
        Ok(Parts { algorithm, are_enabled, size, copy_limit, largest_copy: most })
    }

    /// Whether a file goes from memory, in one request that can be repeated.
    pub fn is_small(&self, len: u64) -> bool {
        len <= if self.are_enabled { self.size.min(DEFAULT_BUFFER) } else { DEFAULT_BUFFER }
    }

    /// Refuses a file that cannot go in one request.
    pub fn check_single(&self, len: u64) -> Result<()> {
        if len <= MAX_REQUEST {
            return Ok(());
        }
        Err(Error::refused(format!("it is over {} MiB, and multipart uploads are disabled", MAX_REQUEST / MIB)))
    }

    pub fn size_for_upload(&self, len: u64, algorithm: UploadChecksum) -> Result<u64> {
        match algorithm {
            UploadChecksum::Crc32c => fit(self.size, len, MAX_REQUEST),
            UploadChecksum::Md5 => fit(self.size.min(DEFAULT_BUFFER), len, MAX_BUFFER),
        }
    }

    pub fn size_for_copy(&self, len: u64) -> Result<u64> {
        fit(self.size, len, MAX_REQUEST)
    }

    pub fn growing_size(&self, number: u64) -> u64 {
        if self.are_enabled { growing_size(self.size, number) } else { MAX_BUFFER }
    }
}

fn fit(wanted: u64, len: u64, most: u64) -> Result<u64> {
    match len.div_ceil(MAX_PARTS).next_multiple_of(MIB).max(wanted) {
        size if size <= most => Ok(size),
        _ => Err(Error::refused(format!("it does not fit into {MAX_PARTS} parts of {} MiB", most / MIB))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(size: u64) -> Parts {
        Parts { algorithm: None, are_enabled: true, size, copy_limit: 0, largest_copy: 0 }
    }

    #[test]
    fn parts_grow_to_fit_the_file() {
        assert_eq!(parts(5 * MIB).size_for_upload(50_000 * MIB, UploadChecksum::Crc32c).unwrap(), 5 * MIB);
        assert_eq!(parts(5 * MIB).size_for_upload(50_000 * MIB + 1, UploadChecksum::Crc32c).unwrap(), 6 * MIB);
        assert!(parts(5 * MIB).size_for_upload(MAX_PARTS * MAX_REQUEST + 1, UploadChecksum::Crc32c).is_err());
        let unknown: u64 = (1..=MAX_PARTS).map(|number| parts(5 * MIB).growing_size(number)).sum();
        assert!(unknown > 550 << 30);
    }

    #[test]
    fn parts_that_are_held_in_memory_stay_small() {
        assert_eq!(parts(1024 * MIB).size_for_upload(4096 * MIB, UploadChecksum::Md5).unwrap(), DEFAULT_BUFFER);
        assert_eq!(parts(1024 * MIB).growing_size(1), DEFAULT_BUFFER);
        assert!(parts(1024 * MIB).size_for_upload(MAX_PARTS * MAX_BUFFER + 1, UploadChecksum::Md5).is_err());
    }
}
