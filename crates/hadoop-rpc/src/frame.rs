//! A frame is a length, then protobuf messages that each carry their own length.

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::error::Failure;
use crate::rpc::{FrameHeader, ReplyHeader};

/// Hadoop's own default limit.
const MAX_REPLY_BYTES: u32 = 128 << 20;
const PROTOBUF_CALL: i32 = 2;

pub fn header(call_id: i32, client_id: &[u8], retry_count: i32) -> FrameHeader {
    FrameHeader {
        kind: PROTOBUF_CALL,
        operation: 0,
        call_id,
        client_id: client_id.to_vec(),
        retry_count,
        caller_context: None,
    }
}

/// `body` holds length-delimited messages.
pub fn encode(header: &FrameHeader, body: &[u8]) -> Vec<u8> {
    let header = header.encode_length_delimited_to_vec();
    let length = (header.len() + body.len()) as u32;
    [&length.to_be_bytes(), header.as_slice(), body].concat()
}

/// Reads one reply: its header, and the length-delimited message behind it.
pub async fn read(stream: &mut (impl AsyncRead + Unpin)) -> Result<(ReplyHeader, Bytes), Failure> {
    let length = checked_length(stream.read_u32().await?)?;
    let mut frame = Vec::with_capacity(length.min(64 << 10) as usize);
    if stream.take(length.into()).read_to_end(&mut frame).await? < length as usize {
        return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
    }
    split(frame.into())
}

/// Like [`read`], but from a buffer. `None` if it holds less than a frame.
pub fn take(buffer: &mut BytesMut) -> Result<Option<(ReplyHeader, Bytes)>, Failure> {
    let Some((length, rest)) = buffer.split_first_chunk() else { return Ok(None) };
    let length = checked_length(u32::from_be_bytes(*length))? as usize;
    if rest.len() < length {
        return Ok(None);
    }
    buffer.advance(4);
    split(buffer.split_to(length).freeze()).map(Some)
}

fn checked_length(length: u32) -> Result<u32, Failure> {
    match length {
        ..=MAX_REPLY_BYTES => Ok(length),
        _ => Err(Failure::Protocol("its answer is not Hadoop RPC; is this the right port?".into())),
    }
}

fn split(mut frame: Bytes) -> Result<(ReplyHeader, Bytes), Failure> {
    Ok((ReplyHeader::decode_length_delimited(&mut frame)?, frame))
}
