//! The two halves of a socket, which wrap and unwrap frames if the handshake has agreed on protection.

use bytes::{Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use crate::error::Failure;
use crate::frame;
use crate::rpc::{ReplyHeader, Sasl, reply_header, sasl::State};
use crate::sasl::{Layer, Unwrapper, Wrapper};

pub const SASL_CALL: i32 = -33;

pub struct Channel {
    pub incoming: Incoming,
    pub outgoing: Outgoing,
}

impl Channel {
    pub fn new(stream: TcpStream) -> Self {
        let (reader, writer) = stream.into_split();
        let reader = BufReader::with_capacity(32 << 10, reader);
        Channel {
            incoming: Incoming { reader, unwrapper: None, unwrapped: BytesMut::new() },
            outgoing: Outgoing { writer, wrapper: None },
        }
    }

    pub fn protect(&mut self, Layer { wrapper, unwrapper }: Layer) {
        (self.incoming.unwrapper, self.outgoing.wrapper) = (Some(unwrapper), Some(wrapper));
    }
}

pub struct Outgoing {
    writer: OwnedWriteHalf,
    wrapper: Option<Wrapper>,
}

impl Outgoing {
    pub async fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let Some(wrapper) = &mut self.wrapper else { return Ok(self.writer.write_all(bytes).await?) };
        let message = |token| Sasl { state: State::Wrap.into(), token: Some(token), methods: Vec::new() };
        let frames: Vec<u8> = wrapper.wrap(bytes).flat_map(|token| sasl_frame(&message(token))).collect();
        Ok(self.writer.write_all(&frames).await?)
    }
}

pub fn sasl_frame(message: &Sasl) -> Vec<u8> {
    frame::encode(&frame::header(SASL_CALL, &[], -1), &message.encode_length_delimited_to_vec())
}

pub struct Incoming {
    reader: BufReader<OwnedReadHalf>,
    unwrapper: Option<Unwrapper>,
    /// A wrapped message may hold several frames, or part of one.
    unwrapped: BytesMut,
}

impl Incoming {
    pub async fn receive(&mut self) -> Result<(ReplyHeader, Bytes), Failure> {
        let Some(unwrapper) = &mut self.unwrapper else { return frame::read(&mut self.reader).await };
        loop {
            if let Some(reply) = frame::take(&mut self.unwrapped)? {
                return Ok(reply);
            }
            let wrapped = sasl_message(frame::read(&mut self.reader).await?)?;
            let mut token = wrapped.token.unwrap_or_default();
            // After a bad message no later one can be unwrapped, so it counts as a broken connection.
            self.unwrapped
                .extend_from_slice(unwrapper.open(&mut token).map_err(|cause| Failure::Network(cause.into()))?);
        }
    }
}

pub fn sasl_message((header, body): (ReplyHeader, Bytes)) -> Result<Sasl, Failure> {
    match header.status() {
        reply_header::Status::Success => Ok(Sasl::decode_length_delimited(body)?),
        _ => Err(Failure::from_reply(&header)),
    }
}
