//! The compression formats of Hadoop's codecs, as state machines that do no I/O.

mod blocks;
mod gzip;
mod lzop;
mod snappy;
mod zstandard;

use std::io;

use serde::{Deserialize, Serialize};

use crate::invalid_data;
use blocks::{BlockDecoder, BlockEncoder};

/// A call to a decoder returns once it has appended this much.
const OUTPUT_PER_CALL: usize = 1 << 20;
/// The size of the output buffer that gzip and zstd get for each step.
const OUTPUT_PER_STEP: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Gzip,
    Lzop,
    Snappy,
    Zstd,
}

impl Codec {
    /// The codec that a file's last extension stands for, and the name without that extension.
    pub fn of_name(name: &str) -> Option<(Codec, &str)> {
        let (stem, extension) = name.rsplit_once('.')?;
        let codec = match extension.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Codec::Gzip,
            "lzo" | "lzop" => Codec::Lzop,
            "snappy" => Codec::Snappy,
            "zst" => Codec::Zstd,
            _ => return None,
        };
        Some((codec, stem))
    }

    /// The extension by which Hadoop knows the codec, without a dot.
    pub fn extension(self) -> &'static str {
        match self {
            Codec::Gzip => "gz",
            Codec::Lzop => "lzo",
            Codec::Snappy => "snappy",
            Codec::Zstd => "zst",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Codec::Gzip => "gzip",
            Codec::Lzop => "lzop",
            Codec::Snappy => "Snappy",
            Codec::Zstd => "zstd",
        }
    }
}

/// Decompresses one file, which may be several streams of its format in a row.
pub struct Decoder {
    codec: Codec,
    format: Box<dyn Decode>,
}

trait Decode: Send {
    /// Consumes some input or appends some output, unless it needs more input and has none.
    fn step(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> io::Result<()>;

    /// Whether the file may end here.
    fn is_complete(&self) -> bool;
}

impl Decoder {
    pub fn new(codec: Codec) -> Self {
        let format: Box<dyn Decode> = match codec {
            Codec::Gzip => Box::<gzip::Members>::default(),
            Codec::Lzop => Box::<BlockDecoder<lzop::Parser>>::default(),
            Codec::Snappy => Box::<BlockDecoder<snappy::Parser>>::default(),
            Codec::Zstd => Box::<zstandard::Frames>::default(),
        };
        Decoder { codec, format }
    }

    /// Consumes from `input` until it is empty and nothing is pending, or about 1 MiB was appended to `output`.
    ///
    /// Call it again until `input` is empty and a call appends nothing.
    pub fn decode(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let limit = output.len() + OUTPUT_PER_CALL;
        let corrupt = |cause| invalid_data(format!("the {} data is corrupt: {cause}", self.codec.title()));
        while output.len() < limit {
            let before = (input.len(), output.len());
            self.format.step(input, output).map_err(corrupt)?;
            match before == (input.len(), output.len()) {
                true if input.is_empty() => break,
                true => return Err(corrupt(invalid_data("the decoder cannot go on"))),
                false => {}
            }
        }
        Ok(())
    }

    /// Fails if the file ended within a stream. A file of no bytes is an empty one.
    pub fn finish(self) -> io::Result<()> {
        if self.format.is_complete() {
            return Ok(());
        }
        Err(invalid_data(format!("the {} data is truncated", self.codec.title())))
    }
}

/// Compresses one file. The same input, in the same pieces, always gives the same bytes.
pub struct Encoder(Box<dyn Encode>);

trait Encode: Send {
    fn encode(&mut self, input: &[u8], output: &mut Vec<u8>) -> io::Result<()>;

    fn finish(self: Box<Self>, output: &mut Vec<u8>) -> io::Result<()>;
}

impl Encoder {
    pub fn new(codec: Codec) -> Self {
        Encoder(match codec {
            Codec::Gzip => Box::new(gzip::encoder()),
            Codec::Lzop => Box::<BlockEncoder<lzop::Compressor>>::default(),
            Codec::Snappy => Box::<BlockEncoder<snappy::Compressor>>::default(),
            Codec::Zstd => Box::new(zstandard::encoder()),
        })
    }

    /// Takes all of `input`, and appends to `output` what is ready.
    pub fn encode(&mut self, input: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        self.0.encode(input, output)
    }

    pub fn finish(self, output: &mut Vec<u8>) -> io::Result<()> {
        self.0.finish(output)
    }
}

/// Lends `fill` room at the end of `output`, and keeps as many bytes as it says that it wrote.
fn append_with(
    output: &mut Vec<u8>,
    room: usize,
    fill: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<usize> {
    let start = output.len();
    output.resize(start + room, 0);
    let written = fill(&mut output[start..]);
    output.truncate(start + written.as_ref().unwrap_or(&0));
    written
}
