//! Gzip, with any number of members to a file.

use std::io::{self, Write};

use flate2::write::GzEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::{Decode, Encode, OUTPUT_PER_STEP, append_with};
use crate::invalid_data;

const WINDOW_BITS: u8 = 15;
/// At its default of 6, zlib-rs makes text 5% larger than Hadoop's zlib does.
const LEVEL: u32 = 7;

#[derive(Default)]
pub struct Members {
    current: Option<Decompress>,
    has_read_one: bool,
}

impl Decode for Members {
    fn step(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        if self.current.is_none() {
            // Like gzip itself, put up with the zeros that pad a file to a block size.
            let padding = input.iter().take_while(|&&byte| byte == 0 && self.has_read_one).count();
            *input = &input[padding..];
            if input.is_empty() {
                return Ok(());
            }
        }
        let member = self.current.get_or_insert_with(|| Decompress::new_gzip(WINDOW_BITS));
        let (read, written, mut status) = (member.total_in(), member.total_out(), Status::Ok);
        append_with(output, OUTPUT_PER_STEP, |room| {
            let result = member.decompress(input, room, FlushDecompress::None);
            status = result.map_err(|error| invalid_data(error.message().unwrap_or("it cannot be inflated")))?;
            Ok((member.total_out() - written) as usize)
        })?;
        *input = &input[(member.total_in() - read) as usize..];
        if status == Status::StreamEnd {
            *self = Members { current: None, has_read_one: true };
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.current.is_none()
    }
}

pub fn encoder() -> GzEncoder<Vec<u8>> {
    GzEncoder::new(Vec::new(), Compression::new(LEVEL))
}

impl Encode for GzEncoder<Vec<u8>> {
    fn encode(&mut self, input: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        self.write_all(input)?;
        output.append(self.get_mut());
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Vec<u8>) -> io::Result<()> {
        output.extend(GzEncoder::finish(*self)?);
        Ok(())
    }
}
