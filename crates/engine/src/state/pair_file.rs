//! A sorted file of cached pairs, in blocks that can be read one by one. It is the format of `--state`.
//!
//! A block is its length, its CRC32C, both in four bytes, and a protobuf message. One of length 0 ends the file.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use prost::Message;
use store::CrcKind;

use crate::model::{CachedPair, keys};

const LINES_PER_BLOCK: usize = 128;
const MAX_BLOCK_BYTES: u32 = 16 << 20;

#[derive(Clone, Message)]
pub struct Line {
    #[prost(string, tag = 1)]
    pub key: String,
    /// `None` takes back what an older file says.
    #[prost(message, tag = 2)]
    pub pair: Option<CachedPair>,
}

#[derive(Message)]
struct Block {
    #[prost(message, repeated, tag = 1)]
    lines: Vec<Line>,
}

pub struct PairFile {
    file: Arc<File>,
    /// The first key of each block, and where its message lies.
    blocks: Vec<(String, Range<u64>)>,
    /// How many of its lines are those of files.
    pub files: u64,
}

impl PairFile {
    /// Appends lines that are in tree order.
    pub fn write(file: Arc<File>, mut lines: impl Iterator<Item = io::Result<Line>>) -> io::Result<Self> {
        let mut written = PairFile { file: file.clone(), blocks: Vec::new(), files: 0 };
        let (mut offset, mut output) = ((&*file).seek(io::SeekFrom::End(0))?, BufWriter::new(&*file));
        loop {
            let block = Block { lines: lines.by_ref().take(LINES_PER_BLOCK).collect::<io::Result<_>>()? };
            let bytes = block.encode_to_vec();
            output.write_all(&[bytes.len() as u32, CrcKind::Crc32c.of(&bytes)].map(u32::to_be_bytes).concat())?;
            output.write_all(&bytes)?;
            if bytes.is_empty() {
                return output.flush().map(|()| written);
            }
            offset = written.index(block, offset + 8, bytes.len());
        }
    }

    /// Checks all of a file whose blocks start at `offset`.
    pub fn open(file: File, mut offset: u64) -> io::Result<Self> {
        let mut opened = PairFile { file: file.into(), blocks: Vec::new(), files: 0 };
        loop {
            let mut head = [[0; 4]; 2];
            opened.file.read_exact_at(head.as_flattened_mut(), offset)?;
            let [len, crc] = head.map(u32::from_be_bytes);
            let mut bytes = vec![0; len.min(MAX_BLOCK_BYTES) as usize];
            opened.file.read_exact_at(&mut bytes, offset + 8)?;
            if CrcKind::Crc32c.of(&bytes) != crc {
                return Err(io::Error::other("a checksum does not match"));
            }
            if len == 0 {
                let is_end = opened.file.metadata()?.len() == offset + 8;
                return if is_end { Ok(opened) } else { Err(io::Error::other("it has bytes after its end")) };
            }
            offset = opened.index(Block::decode(&bytes[..])?, offset + 8, bytes.len());
        }
    }

    /// Returns where the block ends.
    fn index(&mut self, Block { mut lines }: Block, start: u64, len: usize) -> u64 {
        self.files += lines.iter().flat_map(|line| &line.pair).filter(|pair| !pair.is_directory).count() as u64;
        let end = start + len as u64;
        self.blocks.extend(lines.drain(..).next().map(|first| (first.key, start..end)));
        end
    }

    /// The only block that may have this key. All later keys are in it or after it.
    pub fn block_of(&self, key: &str) -> usize {
        self.blocks.partition_point(|(first, _)| keys::tree_order(first, key).is_le()).saturating_sub(1)
    }

    /// The lines of a block, or none past the last block.
    pub fn block(&self, index: usize) -> io::Result<Vec<Line>> {
        let Some((_, place)) = self.blocks.get(index) else { return Ok(Vec::new()) };
        let mut bytes = vec![0; (place.end - place.start) as usize];
        self.file.read_exact_at(&mut bytes, place.start)?;
        Ok(Block::decode(&bytes[..])?.lines)
    }

    /// The lines from a key on.
    pub fn lines_from(self: Arc<Self>, key: String) -> impl Iterator<Item = io::Result<Line>> {
        let blocks = (self.block_of(&key)..self.blocks.len()).flat_map(move |index| match self.block(index) {
            Ok(lines) => lines.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        blocks.skip_while(move |line| matches!(line, Ok(line) if keys::tree_order(&line.key, &key).is_lt()))
    }
}
