//! The CRC-64 that S3 or OSS gives an object that was uploaded without a checksum. HDFS has neither kind.

use crc_fast::{CrcAlgorithm, Digest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crc64 {
    /// CRC-64/NVME, on S3.
    Nvme(u64),
    /// CRC-64/XZ, on OSS.
    Xz(u64),
}

impl Crc64 {
    pub fn value(self) -> u64 {
        let (Crc64::Nvme(value) | Crc64::Xz(value)) = self;
        value
    }

    /// A fresh digest of the same algorithm, for bytes that are to be compared with [`Crc64::value`].
    pub fn digest(self) -> Digest {
        Digest::new(match self {
            Crc64::Nvme(_) => CrcAlgorithm::Crc64Nvme,
            Crc64::Xz(_) => CrcAlgorithm::Crc64Xz,
        })
    }

    /// Whether the bytes behind both are equal, or `None` if these two cannot tell.
    pub fn same_bytes_as(self, other: Crc64) -> Option<bool> {
        (std::mem::discriminant(&self) == std::mem::discriminant(&other)).then_some(self == other)
    }
}
