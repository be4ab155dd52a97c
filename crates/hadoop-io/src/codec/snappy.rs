//! Hadoop's framing around raw Snappy. A block is its plain length, then chunks that each follow their own length.

use std::io;

use super::append_with;
use super::blocks::{ReadPieces, WriteBlocks, number, within_limit, write_length};
use crate::invalid_data;

/// Three compressed bytes expand to at most 64.
const MAX_EXPANSION: usize = 22;
/// How Snappy's own framing starts, which Hadoop does not use.
const FRAMED_MAGIC: [u8; 4] = [0xff, 6, 0, 0];

#[derive(Default)]
pub enum Parser {
    #[default]
    BlockLength,
    /// `left` is how many plain bytes of the block are still to come.
    ChunkLength {
        left: usize,
    },
    Chunk {
        left: usize,
        length: usize,
    },
}

impl Parser {
    fn with_bytes_left(left: usize) -> Self {
        if left == 0 { Parser::BlockLength } else { Parser::ChunkLength { left } }
    }
}

impl ReadPieces for Parser {
    fn next_length(&self) -> usize {
        if let Parser::Chunk { length, .. } = *self { length } else { 4 }
    }

    fn read(&mut self, piece: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        *self = match *self {
            Parser::BlockLength if piece == FRAMED_MAGIC => {
                return Err(invalid_data("it has Snappy's own framing, not Hadoop's"));
            }
            // Hadoop stops at an empty block. Reading on loses nothing of files that were joined.
            Parser::BlockLength => Parser::with_bytes_left(number(piece) as usize),
            Parser::ChunkLength { left } => match within_limit(number(piece) as usize)? {
                0 => return Err(invalid_data("a chunk is empty")),
                length => Parser::Chunk { left, length },
            },
            Parser::Chunk { left, length } => {
                let plain = within_limit(snap::raw::decompress_len(piece)?)?;
                if plain > left.min(length * MAX_EXPANSION) {
                    return Err(invalid_data("a chunk claims more than it or its block can hold"));
                }
                append_with(output, plain, |room| Ok(snap::raw::Decoder::new().decompress(piece, room)?))?;
                Parser::with_bytes_left(left - plain)
            }
        };
        Ok(())
    }

    fn is_complete(&self) -> bool {
        matches!(self, Parser::BlockLength)
    }
}

/// Writes no empty block, not even for an empty file, so that a file can always be appended to.
pub struct Compressor(snap::raw::Encoder);

impl Default for Compressor {
    fn default() -> Self {
        Compressor(snap::raw::Encoder::new())
    }
}

impl WriteBlocks for Compressor {
    const BLOCK_BYTES: usize = 218_422;

    fn write(&mut self, plain: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let chunk = self.0.compress_vec(plain)?;
        write_length(plain.len(), output);
        write_length(chunk.len(), output);
        output.extend(chunk);
        Ok(())
    }
}
