//! A request body in the `aws-chunked` encoding, whose last line is the CRC32C of its bytes.
//!
//! The SDK has this too, but it copies every byte, and without TLS it hashes them with SHA-256 as well.

use aws_runtime::auth::PayloadSigningOverride;
use aws_sdk_s3::config::interceptors::BeforeTransmitInterceptorContextMut;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use bytes::Bytes;
use store::CrcKind;
use store_objects::digests::crc_text;

const CHUNK_BYTES: u64 = 256 << 10;
const TRAILER: &str = "x-amz-checksum-crc32c";

/// Puts chunk headers between the bytes, which it neither copies nor buffers.
pub struct Encoder {
    left: u64,
    left_in_chunk: u64,
    separator: &'static str,
    crc: crc_fast::Digest,
}

impl Encoder {
    pub fn new(len: u64) -> Self {
        Encoder { left: len, left_in_chunk: 0, separator: "", crc: CrcKind::Crc32c.digest() }
    }

    pub fn left(&self) -> u64 {
        self.left
    }

    pub fn crc(&self) -> u32 {
        self.crc.finalize() as u32
    }

    /// The next piece of the body: a chunk's header, or bytes from the front of `data`.
    pub fn next(&mut self, data: &mut Bytes) -> Bytes {
        if self.left_in_chunk == 0 {
            self.left_in_chunk = self.left.min(CHUNK_BYTES);
            return format!("{}{:x}\r\n", std::mem::replace(&mut self.separator, "\r\n"), self.left_in_chunk).into();
        }
        let piece = data.split_to(data.len().min(self.left_in_chunk as usize));
        self.left_in_chunk -= piece.len() as u64;
        self.left -= piece.len() as u64;
        self.crc.update(&piece);
        piece
    }

    pub fn end(&self) -> Bytes {
        format!("{}{}", self.separator, last_chunk(self.crc())).into()
    }
}

fn last_chunk(crc: u32) -> String {
    format!("0\r\n{TRAILER}:{}\r\n\r\n", crc_text(crc))
}

pub fn encoded_len(len: u64) -> u64 {
    let chunk = |len: u64| if len == 0 { 0 } else { format!("{len:x}\r\n\r\n").len() as u64 + len };
    len / CHUNK_BYTES * chunk(CHUNK_BYTES) + chunk(len % CHUNK_BYTES) + last_chunk(0).len() as u64
}

/// Sets the headers of an encoded, unsigned body that holds this many bytes of the file.
#[derive(Debug)]
pub struct ChunkedHeaders(pub u64);

impl Intercept for ChunkedHeaders {
    fn name(&self) -> &'static str {
        "ChunkedHeaders"
    }

    fn modify_before_signing(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let headers = context.request_mut().headers_mut();
        headers.insert("content-encoding", "aws-chunked");
        headers.insert("content-length", encoded_len(self.0).to_string());
        headers.insert("x-amz-decoded-content-length", self.0.to_string());
        headers.insert("x-amz-sdk-checksum-algorithm", "CRC32C");
        headers.insert("x-amz-trailer", TRAILER);
        config.interceptor_state().store_put(PayloadSigningOverride::StreamingUnsignedPayloadTrailer);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(content: &[u8], packet: usize) -> Vec<u8> {
        let (mut encoder, mut body) = (Encoder::new(content.len() as u64), Vec::new());
        for mut data in content.chunks(packet).map(Bytes::copy_from_slice) {
            while !data.is_empty() {
                body.extend(encoder.next(&mut data));
            }
        }
        [body, encoder.end().into()].concat()
    }

    #[test]
    fn the_body_has_the_announced_length_however_the_bytes_arrive() {
        assert_eq!(encode(b"123456789", 4), b"9\r\n123456789\r\n0\r\nx-amz-checksum-crc32c:4waSgw==\r\n\r\n");
        for len in [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 16] {
            let content = vec![7; len as usize];
            assert_eq!(encode(&content, 70_001).len() as u64, encoded_len(len));
            assert_eq!(encode(&content, 70_001), encode(&content, 1 << 20));
        }
    }
}
