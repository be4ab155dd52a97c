//! What lzop and Snappy share: both are series of length-prefixed blocks, each compressed by itself.

use std::io;

use super::{Decode, Encode};
use crate::invalid_data;

/// The limit of the `lzop` tool. Hadoop's blocks are 256 KiB unless a site raises that.
const MAX_BLOCK_BYTES: usize = 64 << 20;

/// A format that always knows the length of its next piece.
pub trait ReadPieces: Send {
    /// Never 0.
    fn next_length(&self) -> usize;

    fn read(&mut self, piece: &[u8], output: &mut Vec<u8>) -> io::Result<()>;

    fn is_complete(&self) -> bool;
}

/// Gathers whole pieces, and so holds only bytes that have really arrived.
#[derive(Default)]
pub struct BlockDecoder<F> {
    format: F,
    partial: Vec<u8>,
}

impl<F: ReadPieces> Decode for BlockDecoder<F> {
    fn step(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let length = self.format.next_length();
        let (taken, rest) = input.split_at(input.len().min(length - self.partial.len()));
        *input = rest;
        if taken.len() == length {
            return self.format.read(taken, output);
        }
        self.partial.extend_from_slice(taken);
        if self.partial.len() == length {
            let result = self.format.read(&self.partial, output);
            self.partial.clear();
            return result;
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.partial.is_empty() && self.format.is_complete()
    }
}

pub trait WriteBlocks: Send {
    /// The most plain bytes that Hadoop's reader has room for.
    const BLOCK_BYTES: usize;

    /// `plain` is never empty.
    fn write(&mut self, plain: &[u8], output: &mut Vec<u8>) -> io::Result<()>;

    fn end(&mut self, _output: &mut Vec<u8>) {}
}

#[derive(Default)]
pub struct BlockEncoder<F> {
    format: F,
    block: Vec<u8>,
}

impl<F: WriteBlocks> Encode for BlockEncoder<F> {
    fn encode(&mut self, mut input: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        while let Some((taken, rest)) = input.split_at_checked(F::BLOCK_BYTES - self.block.len()) {
            self.block.extend_from_slice(taken);
            self.format.write(&self.block, output)?;
            self.block.clear();
            input = rest;
        }
        self.block.extend_from_slice(input);
        Ok(())
    }

    fn finish(mut self: Box<Self>, output: &mut Vec<u8>) -> io::Result<()> {
        if !self.block.is_empty() {
            self.format.write(&self.block, output)?;
        }
        self.format.end(output);
        Ok(())
    }
}

/// The big-endian number in the first four bytes.
pub fn number(bytes: &[u8]) -> u32 {
    u32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

pub fn within_limit(length: usize) -> io::Result<usize> {
    if length > MAX_BLOCK_BYTES {
        return Err(invalid_data(format!("a block claims {length} bytes; the limit is {} MiB", MAX_BLOCK_BYTES >> 20)));
    }
    Ok(length)
}

pub fn write_length(length: usize, output: &mut Vec<u8>) {
    output.extend((length as u32).to_be_bytes());
}
