//! HDFS's two kinds of file checksum, and how to compute them from bytes.

use md5::{Digest, Md5};

use crate::{Chunking, CrcKind};

/// What a file's checksums depend on, apart from its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub chunking: Chunking,
    pub block_size: u64,
}

impl Layout {
    pub fn single_block(chunking: Chunking) -> Self {
        Layout { chunking, block_size: u64::MAX }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CombineMode {
    Composite,
    BlockMd5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    /// The plain CRC of all bytes, whatever the layout.
    Composite { kind: CrcKind, crc: u32 },
    /// The MD5 of each block's MD5 of its chunk CRCs. `crcs_per_block` is 0 for a single block.
    BlockMd5 { chunking: Chunking, crcs_per_block: u64, md5: [u8; 16] },
}

impl Checksum {
    pub fn from_block_md5s(chunking: Chunking, crcs_in_first_block: u64, blocks: &[[u8; 16]]) -> Self {
        // Java hashes the whole capacity of a doubling buffer.
        let mut padded = blocks.as_flattened().to_vec();
        padded.resize(padded.len().next_power_of_two().max(32), 0);
        let crcs_per_block = if blocks.len() > 1 { crcs_in_first_block } else { 0 };
        Checksum::BlockMd5 { chunking, crcs_per_block, md5: Md5::digest(padded).into() }
    }

    pub fn combine_mode(&self) -> CombineMode {
        match self {
            Checksum::Composite { .. } => CombineMode::Composite,
            Checksum::BlockMd5 { .. } => CombineMode::BlockMd5,
        }
    }

    /// Whether the bytes behind both are equal, or `None` if these two cannot tell.
    pub fn same_bytes_as(&self, other: &Checksum) -> Option<bool> {
        (self.combine_mode() == other.combine_mode() && self.layout() == other.layout()).then(|| self == other)
    }

    /// The layout under which other bytes give a comparable checksum.
    pub fn layout(&self) -> Layout {
        match *self {
            Checksum::Composite { kind, .. } => Layout::single_block(Chunking { kind, ..Chunking::default() }),
            Checksum::BlockMd5 { chunking, crcs_per_block: 0, .. } => Layout::single_block(chunking),
            Checksum::BlockMd5 { chunking, crcs_per_block, .. } => {
                Layout { chunking, block_size: crcs_per_block.saturating_mul(chunking.bytes_per_crc.into()) }
            }
        }
    }
}

/// Computes both combine modes for bytes that arrive in pieces of any size.
pub struct Hasher {
    layout: Layout,
    whole: crc_fast::Digest,
    partial_chunk: Vec<u8>,
    block: Md5,
    block_len: u64,
    blocks: Vec<[u8; 16]>,
}

impl Hasher {
    pub fn new(layout: Layout) -> Self {
        let whole = layout.chunking.kind.digest();
        Hasher { layout, whole, partial_chunk: Vec::new(), block: Md5::new(), block_len: 0, blocks: Vec::new() }
    }

    pub fn update(&mut self, mut data: &[u8]) {
        self.whole.update(data);
        let chunk_size = self.layout.chunking.bytes_per_crc as usize;
        while !data.is_empty() {
            let (piece, rest) = data.split_at(data.len().min(chunk_size - self.partial_chunk.len()));
            data = rest;
            if piece.len() == chunk_size {
                self.add_chunk(piece);
            } else {
                self.partial_chunk.extend_from_slice(piece);
                if self.partial_chunk.len() == chunk_size {
                    self.end_partial_chunk();
                }
            }
        }
    }

    /// Returns the composite CRC and the MD5 checksum, in that order.
    pub fn finish(mut self) -> [Checksum; 2] {
        if !self.partial_chunk.is_empty() {
            self.end_partial_chunk();
        }
        if self.block_len > 0 {
            self.blocks.push(self.block.finalize().into());
        }
        let Layout { chunking, block_size } = self.layout;
        [
            Checksum::Composite { kind: chunking.kind, crc: self.whole.finalize() as u32 },
            Checksum::from_block_md5s(chunking, block_size / u64::from(chunking.bytes_per_crc), &self.blocks),
        ]
    }

    fn end_partial_chunk(&mut self) {
        let chunk = std::mem::take(&mut self.partial_chunk);
        self.add_chunk(&chunk);
    }

    fn add_chunk(&mut self, chunk: &[u8]) {
        self.block.update(self.layout.chunking.kind.of(chunk).to_be_bytes());
        self.block_len += chunk.len() as u64;
        if self.block_len >= self.layout.block_size {
            self.blocks.push(self.block.finalize_reset().into());
            self.block_len = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checksums(data: &[u8], piece: usize) -> [Checksum; 2] {
        let mut hasher = Hasher::new(Layout { chunking: Chunking::default(), block_size: 1 << 20 });
        data.chunks(piece).for_each(|piece| hasher.update(piece));
        hasher.finish()
    }

    fn expected(crc: u32, crcs_per_block: u64, md5: &str) -> [Checksum; 2] {
        let md5 = hex::decode(md5).unwrap().try_into().unwrap();
        [
            Checksum::Composite { kind: CrcKind::Crc32c, crc },
            Checksum::BlockMd5 { chunking: Chunking::default(), crcs_per_block, md5 },
        ]
    }

    #[test]
    fn equals_the_checksums_of_hdfs_however_the_bytes_arrive() {
        assert_eq!(checksums(b"123456789", 4), expected(0xe3069283, 0, "2faa18fc1637e6b4bad7e0e91b200a4d"));
        let three_blocks: Vec<u8> = (0..2_098_152).map(|i| (i % 251) as u8).collect();
        for piece in [511, 512, 70_001] {
            assert_eq!(checksums(&three_blocks, piece), expected(0x2901b1f2, 2048, "6ef0ae34a5806246cf0cad2ded12950f"));
        }
    }

    #[test]
    fn different_combine_modes_cannot_tell() {
        let ([crc, md5], [other_crc, _]) = (checksums(b"a", 1), checksums(b"b", 1));
        assert_eq!(crc.same_bytes_as(&md5), None);
        assert_eq!(crc.same_bytes_as(&other_crc), Some(false));
        assert_eq!(md5.same_bytes_as(&md5), Some(true));
    }
}
