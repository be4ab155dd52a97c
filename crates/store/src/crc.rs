//! The CRCs that HDFS keeps for each chunk of a block.

use std::sync::LazyLock;

use crc_fast::CrcAlgorithm;
pub use crc_fast::Digest as CrcDigest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrcKind {
    Crc32,
    Crc32c,
}

impl CrcKind {
    pub fn of(self, data: &[u8]) -> u32 {
        match self {
            CrcKind::Crc32 => crc_fast::crc32_iso_hdlc(data),
            CrcKind::Crc32c => crc_fast::crc32_iscsi(data),
        }
    }

    /// The CRC of two pieces joined, from the CRC of each.
    pub fn combine(self, first: u32, second: u32, second_len: u64) -> u32 {
        crc_fast::checksum_combine(self.algorithm(), first.into(), second.into(), second_len) as u32
    }

    /// The CRC of `len` zero bytes, without hashing them.
    pub fn of_zeros(self, len: u64) -> u32 {
        // All ones stand for a register of zeros, which zero bytes leave as it is.
        self.combine(u32::MAX, u32::MAX, len)
    }

    pub fn digest(self) -> CrcDigest {
        CrcDigest::new(self.algorithm())
    }

    fn algorithm(self) -> CrcAlgorithm {
        match self {
            CrcKind::Crc32 => CrcAlgorithm::Crc32IsoHdlc,
            CrcKind::Crc32c => CrcAlgorithm::Crc32Iscsi,
        }
    }
}

/// How a file's bytes are cut into chunks with a CRC each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunking {
    pub kind: CrcKind,
    pub bytes_per_crc: u32,
}

impl Default for Chunking {
    fn default() -> Self {
        Chunking { kind: CrcKind::Crc32c, bytes_per_crc: 512 }
    }
}

impl Chunking {
    /// Each chunk's CRC, as it is stored and sent.
    pub fn crcs(self, data: &[u8]) -> impl Iterator<Item = [u8; 4]> {
        data.chunks(self.bytes_per_crc as usize).map(move |chunk| self.kind.of(chunk).to_be_bytes())
    }

    /// The index of the first chunk that does not have its CRC. There must be one CRC for each chunk.
    pub fn first_mismatch(self, data: &[u8], crcs: &[[u8; 4]]) -> Option<usize> {
        let chunk = self.bytes_per_crc as usize;
        // One long CRC is several times faster than many short ones, and as sure to show a damaged chunk.
        let whole_chunks = if self == Chunking::default() { data.len() / chunk } else { 0 };
        let (front, front_crcs) = (&data[..whole_chunks * chunk], &crcs[..whole_chunks]);
        let sound = if whole_chunks > 0 && self.kind.of(front) == combine_default_chunks(front_crcs) {
            whole_chunks
        } else {
            0
        };
        let mut rest = self.crcs(&data[sound * chunk..]).zip(&crcs[sound..]);
        rest.position(|(actual, stored)| actual != *stored).map(|index| sound + index)
    }
}

/// Combines the CRCs of consecutive whole chunks of [`Chunking::default`] into the CRC of all their bytes.
fn combine_default_chunks(crcs: &[[u8; 4]]) -> u32 {
    /// What each byte of a CRC contributes once one more chunk follows. CRCs are linear, so the four are XORed.
    static MOVED: LazyLock<[[u32; 256]; 4]> = LazyLock::new(|| {
        let Chunking { kind, bytes_per_crc } = Chunking::default();
        let bits: [u32; 32] = std::array::from_fn(|bit| kind.combine(1 << bit, 0, bytes_per_crc.into()));
        let moved = |value: usize| (0..32).filter(|bit| value >> bit & 1 == 1).fold(0, |sum, bit| sum ^ bits[bit]);
        std::array::from_fn(|place| std::array::from_fn(|byte| moved(byte << (8 * place))))
    });
    let moved = &*MOVED;
    crcs.iter().fold(0, |so_far: u32, crc| {
        let bytes = so_far.to_le_bytes().into_iter().zip(moved);
        bytes.fold(u32::from_be_bytes(*crc), |sum, (byte, table)| sum ^ table[usize::from(byte)])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_chunk_with_a_flipped_bit_in_its_data_or_its_crc() {
        let data: Vec<u8> = (0..5000).map(|i| (i % 251) as u8).collect();
        for chunking in [Chunking::default(), Chunking { kind: CrcKind::Crc32, bytes_per_crc: 100 }] {
            let crcs: Vec<_> = chunking.crcs(&data).collect();
            assert_eq!(chunking.first_mismatch(&data, &crcs), None);
            for at in (0..data.len()).step_by(7) {
                let (mut bad_data, mut bad_crcs) = (data.clone(), crcs.clone());
                let chunk = at / chunking.bytes_per_crc as usize;
                bad_data[at] ^= 1 << (at % 8);
                bad_crcs[chunk][at % 4] ^= 1 << (at % 8);
                assert_eq!(chunking.first_mismatch(&bad_data, &crcs), Some(chunk));
                assert_eq!(chunking.first_mismatch(&data, &bad_crcs), Some(chunk));
            }
        }
        let crcs: Vec<_> = Chunking::default().crcs(&data[..4096]).collect();
        assert_eq!(combine_default_chunks(&crcs), CrcKind::Crc32c.of(&data[..4096]));
    }

    #[test]
    fn combines_the_crcs_of_two_pieces() {
        for kind in [CrcKind::Crc32, CrcKind::Crc32c] {
            assert_eq!(kind.combine(kind.of(b"1234"), kind.of(b"56789"), 5), kind.of(b"123456789"));
            for len in [0, 1, 70_001] {
                assert_eq!(kind.of_zeros(len as u64), kind.of(&vec![0; len]));
            }
        }
    }
}
