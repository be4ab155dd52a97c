use std::io::{self, Write};

use super::{KEY_CLASS, MAGIC, SYNC_ESCAPE, SyncValue, VALUE_CLASS, VERSION, record};
use crate::CopyListingFileStatus;
use crate::writable::write_text;

/// Writes a listing with a sync marker after every record, so that a split can start at any of them.
///
/// Each record is one write: give it a buffered output.
pub struct Writer<W> {
    output: W,
    sync: SyncValue,
    position: u64,
    buffer: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Writes the header.
    pub fn new(mut output: W) -> io::Result<Self> {
        let mut sync = SyncValue::default();
        getrandom::fill(&mut sync).map_err(|error| io::Error::other(error.to_string()))?;
        let mut header = MAGIC.to_vec();
        header.push(VERSION);
        write_text(&mut header, KEY_CLASS);
        write_text(&mut header, VALUE_CLASS);
        let (compressed, block_compressed, metadata_pairs) = (0, 0, 0_i32);
        header.extend([compressed, block_compressed]);
        header.extend(metadata_pairs.to_be_bytes());
        header.extend(sync);
        output.write_all(&header)?;
        Ok(Self { output, sync, position: header.len() as u64, buffer: header })
    }

    pub fn append(&mut self, key: &str, status: &CopyListingFileStatus) -> io::Result<()> {
        self.buffer.clear();
        record::encode(&mut self.buffer, key, status)?;
        self.buffer.extend(SYNC_ESCAPE.to_be_bytes());
        self.buffer.extend(self.sync);
        self.output.write_all(&self.buffer)?;
        self.position += self.buffer.len() as u64;
        Ok(())
    }

    /// The offset at which the next record starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    /// Returns the output, without flushing it.
    pub fn into_inner(self) -> W {
        self.output
    }
}
