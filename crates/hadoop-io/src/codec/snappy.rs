//! Hadoop's framing around raw Snappy. A block is its plain length, then chunks that each follow their own length.

use std::io;

use super::append_with;
use super::blocks::{ReadPieces, WriteBlocks, number, within_limit, write_length};
use crate::invalid_data;

/// Three bytes stand for at most 64.
const MAX_EXPANSION: usize = 22;
/// How Snappy's own framing starts, which Hadoop does not use.
const FRAMED_MAGIC: [u8; 4] = [0xff, 6, 0, 0];

#[derive(Default)]
pub enum Reading {
    #[default]
    BlockLength,
    /// `left` is what the block still owes, in plain bytes.
    ChunkLength {
        left: usize,
    },
    Chunk {
        left: usize,
        length: usize,
    },
}

impl Reading {
    fn owing(left: usize) -> Self {
        if left == 0 { Reading::BlockLength } else { Reading::ChunkLength { left } }
    }
}

impl ReadPieces for Reading {
    fn next_length(&self) -> usize {
        if let Reading::Chunk { length, .. } = *self { length } else { 4 }
    }

    fn read(&mut self, piece: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        *self = match *self {
            Reading::BlockLength if piece == FRAMED_MAGIC => {
                return Err(invalid_data("it has Snappy's own framing, not Hadoop's"));
            }
            // Hadoop stops at an empty block. Reading on loses nothing of files that were joined.
            Reading::BlockLength => Reading::owing(number(piece) as usize),
            Reading::ChunkLength { left } => match within_limit(number(piece) as usize)? {
                0 => return Err(invalid_data("a chunk is empty")),
                length => Reading::Chunk { left, length },
            },
            Reading::Chunk { left, length } => {
                let plain = within_limit(snap::raw::decompress_len(piece)?)?;
                if plain > left.min(length * MAX_EXPANSION) {
                    return Err(invalid_data("a chunk claims more than it or its block can hold"));
                }
                append_with(output, plain, |room| Ok(snap::raw::Decoder::new().decompress(piece, room)?))?;
                Reading::owing(left - plain)
            }
        };
        Ok(())
    }

    fn is_complete(&self) -> bool {
        matches!(self, Reading::BlockLength)
    }
}

/// Writes no empty block, not even for an empty file, so that a file can always be appended to.
pub struct Writing(snap::raw::Encoder);

impl Default for Writing {
    fn default() -> Self {
        Writing(snap::raw::Encoder::new())
    }
}

impl WriteBlocks for Writing {
    const BLOCK_BYTES: usize = 218_422;

    fn write(&mut self, plain: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let chunk = self.0.compress_vec(plain)?;
        write_length(plain.len(), output);
        write_length(chunk.len(), output);
        output.extend(chunk);
        Ok(())
    }
}
