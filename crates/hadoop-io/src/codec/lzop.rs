//! The container of the `lzop` tool around LZO1X, which Hadoop's LzopCodec uses too.

use std::io;

use lzokay::compress::{Dict, compress_with_dict};
use zlib_rs::adler32::adler32;
use zlib_rs::crc32::crc32;

use super::append_with;
use super::blocks::{ReadPieces, WriteBlocks, number, within_limit, write_length};
use crate::invalid_data;

const MAGIC: &[u8] = b"\x89LZO\0\r\n\x1a\n";
/// The header from the magic to the file name: three versions, method, level, flags, mode, time and the name's length.
const FIELDS: [u8; 25] =
    [0x10, 0x10, 0x20, 0xa0, 0x09, 0x40, 1, 5, 0, 0, 0, 0, 0, 0, 0x81, 0xa4, 0, 0, 0, 0, 0, 0, 0, 0, 0];
/// Each further byte of a match's length adds at most 255.
const MAX_EXPANSION: usize = 256;

const ADLER_OF_PLAIN: u32 = 0x1;
const ADLER_OF_STORED: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const CRC_OF_PLAIN: u32 = 0x100;
const CRC_OF_STORED: u32 = 0x200;
const CRC_OF_HEADER: u32 = 0x1000;
/// Archives in several parts, filters, and the reserved bits.
const UNSUPPORTED: u32 = 0x400 | 0x800 | 0xf_c000;

#[derive(Default)]
pub struct Parser {
    flags: u32,
    next: Piece,
}

/// `sum` is the checksum of the header, or of the extra field, so far.
#[derive(Clone, Copy, Default)]
enum Piece {
    #[default]
    Magic,
    Fields,
    Name {
        length: usize,
        sum: u32,
    },
    ExtraLength,
    Extra {
        length: usize,
        sum: u32,
    },
    PlainLength,
    StoredLength {
        plain: usize,
    },
    Block {
        plain: usize,
        stored: usize,
    },
}

impl ReadPieces for Parser {
    fn next_length(&self) -> usize {
        match self.next {
            Piece::Magic => MAGIC.len(),
            Piece::Fields => FIELDS.len(),
            Piece::Name { length, .. } | Piece::Extra { length, .. } => length + 4,
            Piece::ExtraLength | Piece::PlainLength | Piece::StoredLength { .. } => 4,
            Piece::Block { plain, stored } => 4 * self.block_checksums(stored < plain).count() + stored,
        }
    }

    fn read(&mut self, piece: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        self.next = match self.next {
            Piece::Magic if piece == MAGIC => Piece::Fields,
            Piece::Magic => return Err(invalid_data("it lacks lzop's signature")),
            Piece::Fields => self.read_fields(piece)?,
            Piece::Name { length, sum } | Piece::Extra { length, sum } => {
                if self.header_checksum(Some(sum), &piece[..length]) != number(&piece[length..]) {
                    return Err(invalid_data("the header's checksum is wrong"));
                }
                let has_more = matches!(self.next, Piece::Name { .. }) && self.flags & EXTRA_FIELD != 0;
                if has_more { Piece::ExtraLength } else { Piece::PlainLength }
            }
            Piece::ExtraLength => {
                Piece::Extra { length: within_limit(number(piece) as usize)?, sum: self.header_checksum(None, piece) }
            }
            Piece::PlainLength => match within_limit(number(piece) as usize)? {
                0 => Piece::Magic,
                plain => Piece::StoredLength { plain },
            },
            Piece::StoredLength { plain } => match number(piece) as usize {
                stored if stored <= plain && plain <= stored * MAX_EXPANSION => Piece::Block { plain, stored },
                _ => return Err(invalid_data("a block's two lengths do not fit together")),
            },
            Piece::Block { plain, stored } => {
                let (sums, bytes) = piece.split_at(piece.len() - stored);
                append_with(output, plain, |room| self.read_block(sums, bytes, room).map(|()| plain))?;
                Piece::PlainLength
            }
        };
        Ok(())
    }

    fn is_complete(&self) -> bool {
        matches!(self.next, Piece::Magic)
    }
}

impl Parser {
    fn read_fields(&mut self, fields: &[u8]) -> io::Result<Piece> {
        let (method, name_length) = (fields[6], fields[24]);
        self.flags = number(&fields[8..]);
        if !(1..=3).contains(&method) || self.flags & UNSUPPORTED != 0 {
            return Err(invalid_data(format!("method {method} with the flags {:#x} is not supported", self.flags)));
        }
        Ok(Piece::Name { length: name_length.into(), sum: self.header_checksum(None, fields) })
    }

    fn header_checksum(&self, so_far: Option<u32>, bytes: &[u8]) -> u32 {
        match self.flags & CRC_OF_HEADER {
            0 => adler32(so_far.unwrap_or(1), bytes),
            _ => crc32(so_far.unwrap_or(0), bytes),
        }
    }

    /// The flags of the checksums that stand before a block, in their order.
    fn block_checksums(&self, is_compressed: bool) -> impl Iterator<Item = u32> {
        let all = [ADLER_OF_PLAIN, CRC_OF_PLAIN, ADLER_OF_STORED, CRC_OF_STORED];
        all.into_iter().take(if is_compressed { 4 } else { 2 }).filter(|flag| self.flags & flag != 0)
    }

    fn read_block(&self, sums: &[u8], stored: &[u8], plain: &mut [u8]) -> io::Result<()> {
        let is_compressed = stored.len() < plain.len();
        if !is_compressed {
            plain.copy_from_slice(stored);
        } else if lzokay::decompress::decompress(stored, plain) != Ok(plain.len()) {
            return Err(invalid_data("a block cannot be decompressed"));
        }
        let computed = self.block_checksums(is_compressed).map(|flag| match flag {
            ADLER_OF_PLAIN => adler32(1, plain),
            CRC_OF_PLAIN => crc32(0, plain),
            ADLER_OF_STORED => adler32(1, stored),
            _ => crc32(0, stored),
        });
        if computed.eq(sums.chunks(4).map(number)) { Ok(()) } else { Err(invalid_data("a block's checksum is wrong")) }
    }
}

/// Writes what hadoop-lzo does: no name and no checksums of blocks. The time is left at 0.
#[derive(Default)]
pub struct Compressor {
    has_begun: bool,
    dictionary: Option<Box<Dict>>,
}

impl Compressor {
    fn begin(&mut self, output: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.has_begun, true) {
            output.extend([MAGIC, &FIELDS, &adler32(1, &FIELDS).to_be_bytes()].concat());
        }
    }
}

impl WriteBlocks for Compressor {
    const BLOCK_BYTES: usize = 245_693;

    fn write(&mut self, plain: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        self.begin(output);
        let compressed = compress_with_dict(plain, self.dictionary.get_or_insert_with(Dict::new));
        let compressed = compressed.map_err(io::Error::other)?;
        let stored = if compressed.len() < plain.len() { &compressed[..] } else { plain };
        write_length(plain.len(), output);
        write_length(stored.len(), output);
        output.extend_from_slice(stored);
        Ok(())
    }

    fn end(&mut self, output: &mut Vec<u8>) {
        self.begin(output);
        write_length(0, output);
    }
}
