//! Ordinary zstd frames. The library refuses a frame that asks for a window of over 128 MiB.

use std::io::{self, Write};

use zstd::stream::raw::{self, Operation};
use zstd::stream::write::Encoder;

use super::{Decode, Encode, OUTPUT_PER_STEP, append_with};

#[derive(Default)]
pub struct Frames {
    context: Option<raw::Decoder<'static>>,
    is_within_frame: bool,
}

impl Decode for Frames {
    fn step(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        if input.is_empty() && !self.is_within_frame {
            return Ok(());
        }
        let context = match &mut self.context {
            Some(context) => context,
            none => none.insert(raw::Decoder::new()?),
        };
        append_with(output, OUTPUT_PER_STEP, |room| {
            let status = context.run_on_buffers(input, room)?;
            *input = &input[status.bytes_read..];
            self.is_within_frame = status.remaining != 0;
            Ok(status.bytes_written)
        })?;
        Ok(())
    }

    fn is_complete(&self) -> bool {
        !self.is_within_frame
    }
}

pub fn encoder() -> Encoder<'static, Vec<u8>> {
    let mut encoder = Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL).expect("the default level is valid");
    encoder.include_checksum(true).expect("no frame has begun");
    encoder
}

impl Encode for Encoder<'static, Vec<u8>> {
    fn encode(&mut self, input: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        self.write_all(input)?;
        output.append(self.get_mut());
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Vec<u8>) -> io::Result<()> {
        output.extend(Encoder::finish(*self)?);
        Ok(())
    }
}
