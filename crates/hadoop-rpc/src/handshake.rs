//! Opens a connection: preamble, authentication and context.

use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::error::Failure;
use crate::rpc::{ConnectionContext, Sasl, connection_context, reply_header, sasl};
use crate::{Token, digest, frame, random_bytes};

const SASL_CALL: i32 = -33;
const CONTEXT_CALL: i32 = -3;

/// Who is calling.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// Believed by servers with simple authentication.
    pub user: String,
    /// Used in place of `user` where the server takes tokens.
    pub token: Option<Token>,
}

pub(crate) async fn open(
    address: &str,
    protocol: &str,
    identity: &Identity,
    client_id: &[u8],
) -> Result<TcpStream, Failure> {
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let authentication = if identity.token.is_some() { SASL_CALL as u8 } else { 0 };
    stream.write_all(&[b'h', b'r', b'p', b'c', 9, 0, authentication]).await?;
    let used_token = match &identity.token {
        Some(token) => authenticate(&mut stream, token).await?,
        None => false,
    };
    let user = connection_context::User { effective_user: (!used_token).then(|| identity.user.clone()) };
    let context = ConnectionContext { user, protocol: protocol.to_owned() }.encode_length_delimited_to_vec();
    stream.write_all(&frame::encode(&frame::header(CONTEXT_CALL, client_id, -1), &context)).await?;
    Ok(stream)
}

/// Returns false if the server has no use for tokens, and takes our word for the user.
async fn authenticate(stream: &mut TcpStream, token: &Token) -> Result<bool, Failure> {
    send(stream, sasl::State::Negotiate, None, None).await?;
    let offer = receive(stream).await?;
    if offer.state() == sasl::State::Success {
        return Ok(false);
    }
    let offered = |name: &str| offer.methods.iter().find(|method| method.name == name).cloned();
    let Some(mut method) = offered("TOKEN") else {
        let simple = offered("SIMPLE").ok_or_else(|| Failure::Protocol("it accepts only Kerberos".into()))?;
        send(stream, sasl::State::Initiate, None, Some(simple)).await?;
        return Ok(false);
    };
    if method.mechanism != "DIGEST-MD5" {
        return Err(Failure::Protocol(format!("its SASL mechanism {} is not supported", method.mechanism)));
    }
    let challenge = method.challenge.take().unwrap_or_default();
    let uri = format!("{}/{}", method.protocol(), method.server_id());
    let cnonce = hex::encode(random_bytes::<16>());
    let answer =
        digest::answer(&String::from_utf8_lossy(&challenge), token, &uri, &cnonce).map_err(Failure::Protocol)?;
    send(stream, sasl::State::Initiate, Some(answer.response.into_bytes()), Some(method)).await?;
    if receive(stream).await?.token() != answer.expected_proof.as_bytes() {
        return Err(Failure::Protocol("it could not prove that it issued our token".into()));
    }
    Ok(true)
}

async fn send(
    stream: &mut TcpStream,
    state: sasl::State,
    token: Option<Vec<u8>>,
    method: Option<sasl::Method>,
) -> Result<(), Failure> {
    let message = Sasl { state: state.into(), token, methods: method.into_iter().collect() };
    let frame = frame::encode(&frame::header(SASL_CALL, &[], -1), &message.encode_length_delimited_to_vec());
    Ok(stream.write_all(&frame).await?)
}

async fn receive(stream: &mut TcpStream) -> Result<Sasl, Failure> {
    match frame::read(stream).await? {
        (header, body) if header.status() == reply_header::Status::Success => Ok(Sasl::decode_length_delimited(body)?),
        (header, _) => Err(Failure::from_reply(&header)),
    }
}
