//! A sorted run of the external sort. Keys and values are prefix-compressed against the record before.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use crate::writable::{read_vlong, utf8, write_blob, write_vlong};

const BUFFER_BYTES: usize = 64 << 10;

pub struct RunWriter<W: Write> {
    output: BufWriter<W>,
    /// The key and the value.
    previous: [Vec<u8>; 2],
    record: Vec<u8>,
}

impl<W: Write> RunWriter<W> {
    pub fn new(output: W) -> Self {
        Self {
            output: BufWriter::with_capacity(BUFFER_BYTES, output),
            previous: Default::default(),
            record: Vec::new(),
        }
    }

    pub fn append(&mut self, key: &str, value: &[u8]) -> io::Result<()> {
        self.record.clear();
        for (previous, bytes) in self.previous.iter_mut().zip([key.as_bytes(), value]) {
            let shared = shared_start(previous, bytes);
            write_vlong(&mut self.record, shared as i64);
            write_blob(&mut self.record, &bytes[shared..]);
            previous.truncate(shared);
            previous.extend_from_slice(&bytes[shared..]);
        }
        self.output.write_all(&self.record)
    }

    pub fn finish(self) -> io::Result<W> {
        self.output.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

/// A cursor on a run. `key` and `value` hold a record after each successful [`Run::advance`].
pub struct Run {
    input: BufReader<Box<dyn Read + Send + Sync>>,
    pub key: String,
    pub value: Vec<u8>,
}

impl Run {
    pub fn new(input: impl Read + Send + Sync + 'static) -> Self {
        Self { input: BufReader::with_capacity(BUFFER_BYTES, Box::new(input)), key: String::new(), value: Vec::new() }
    }

    /// Returns false at the end.
    pub fn advance(&mut self) -> io::Result<bool> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut key = std::mem::take(&mut self.key).into_bytes();
        for bytes in [&mut key, &mut self.value] {
            let (shared, added) = (read_vlong(&mut self.input)? as usize, read_vlong(&mut self.input)? as usize);
            bytes.resize(shared + added, 0);
            self.input.read_exact(&mut bytes[shared..])?;
        }
        self.key = utf8(key)?;
        Ok(true)
    }
}

/// The length of the common prefix.
pub fn shared_start(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count() * 8;
    words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()
}
