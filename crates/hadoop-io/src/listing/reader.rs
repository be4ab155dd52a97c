use std::io::{self, BufReader, Read};
use std::iter;

use super::{KEY_CLASS, MAGIC, Record, SyncValue, VALUE_CLASS, VERSION, record};
use crate::invalid_data;
use crate::writable::{read_array, read_blob, read_i32, read_text};

const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Reads a listing, whatever the spacing of its sync markers. It buffers its input, and ends at the first error.
pub struct Reader<R> {
    input: BufReader<R>,
    sync: SyncValue,
    failed: bool,
}

impl<R: Read> Reader<R> {
    /// Reads and checks the header.
    pub fn new(input: R) -> io::Result<Self> {
        let mut input = BufReader::with_capacity(64 << 10, input);
        let sync = read_header(&mut input.by_ref().take(MAX_HEADER_BYTES)).map_err(explain_early_end)?;
        Ok(Self { input, sync, failed: false })
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let record = record::decode(&mut self.input, &mut Some(self.sync));
        self.failed = record.is_err();
        record.map_err(explain_early_end).transpose()
    }
}

/// Decodes the bytes between two values of [`super::Writer::position`].
pub fn decode_range(mut bytes: &[u8]) -> io::Result<Vec<Record>> {
    let mut sync = None;
    iter::from_fn(|| record::decode(&mut bytes, &mut sync).map_err(explain_early_end).transpose()).collect()
}

fn read_header(input: &mut impl Read) -> io::Result<SyncValue> {
    if read_array(input)? != MAGIC {
        return Err(invalid_data("the listing is not a SequenceFile"));
    }
    let [version] = read_array(input)?;
    if version != VERSION {
        return Err(invalid_data(format!("the listing is a SequenceFile of version {version}, not {VERSION}")));
    }
    for (part, expected) in [("keys", KEY_CLASS), ("values", VALUE_CLASS)] {
        let class = read_text(input)?;
        if class != expected {
            return Err(invalid_data(format!("the listing's {part} are {class}, not {expected}")));
        }
    }
    if read_array(input)? != [0, 0] {
        return Err(invalid_data("the listing is compressed; write it with CompressionType.NONE"));
    }
    let metadata_pairs = read_i32(input)?;
    for _ in 0..i64::from(metadata_pairs) * 2 {
        read_blob(input)?;
    }
    read_array(input)
}

fn explain_early_end(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the listing is truncated or corrupt"),
        _ => error,
    }
}
