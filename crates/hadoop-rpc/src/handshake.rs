//! Opens a connection: preamble, authentication and context.

use hadoop_conf::Configuration;
use prost::Message;
use tokio::net::TcpStream;

use crate::channel::{Channel, SASL_CALL, sasl_frame, sasl_message};
use crate::error::Failure;
use crate::rpc::sasl::{Method, State};
use crate::rpc::{ConnectionContext, Sasl, connection_context};
use crate::sasl::{self, AllowedProtection, Protection};
use crate::{Token, frame};

const CONTEXT_CALL: i32 = -3;
const PROTECTION_KEY: &str = "hadoop.rpc.protection";
const FALLBACK_KEY: &str = "ipc.client.fallback-to-simple-auth-allowed";

/// Who is calling.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// Believed by servers with simple authentication.
    pub user: String,
    /// Used in place of `user` where the server takes tokens.
    pub token: Option<Token>,
}

/// The security that we require of a server.
#[derive(Clone, Debug)]
pub struct Security {
    protection: AllowedProtection,
    /// Under simple authentication the server proves nothing about itself, so a secure client refuses it.
    refuses_simple: bool,
}

impl Security {
    pub fn from_conf(conf: &Configuration) -> Result<Self, hadoop_conf::Error> {
        let is_secure =
            conf.get("hadoop.security.authentication").is_some_and(|how| !how.eq_ignore_ascii_case("simple"));
        Ok(Security {
            protection: AllowedProtection::from_conf(conf, PROTECTION_KEY)?,
            refuses_simple: is_secure && !conf.flag(FALLBACK_KEY, false)?,
        })
    }

    /// Requires a token, and takes the best protection on offer.
    pub fn strongest() -> Self {
        let levels = Protection::ALL.into_iter().rev().collect();
        Security { protection: AllowedProtection { key: PROTECTION_KEY, levels }, refuses_simple: true }
    }
}

pub(crate) async fn open(
    stream: TcpStream,
    protocol: &str,
    security: &Security,
    identity: &Identity,
    client_id: &[u8],
) -> Result<Channel, Failure> {
    let mut channel = Channel::new(stream);
    let negotiates = identity.token.is_some() || security.refuses_simple;
    channel.outgoing.send(&[b'h', b'r', b'p', b'c', 9, 0, if negotiates { SASL_CALL as u8 } else { 0 }]).await?;
    let used_token = negotiates && authenticate(&mut channel, identity.token.as_ref(), &security.protection).await?;
    if security.refuses_simple && !used_token {
        return Err(Failure::Protocol(format!("it has no Kerberos, and we do; set {FALLBACK_KEY}=true to trust it")));
    }
    let user = connection_context::User { effective_user: (!used_token).then(|| identity.user.clone()) };
    let context = ConnectionContext { user, protocol: protocol.to_owned() }.encode_length_delimited_to_vec();
    channel.outgoing.send(&frame::encode(&frame::header(CONTEXT_CALL, client_id, -1), &context)).await?;
    Ok(channel)
}

/// Returns false if the server has no use for tokens, and takes our word for the user.
async fn authenticate(
    channel: &mut Channel,
    token: Option<&Token>,
    allowed: &AllowedProtection,
) -> Result<bool, Failure> {
    send(channel, State::Negotiate, None, None).await?;
    let offer = sasl_message(channel.incoming.receive().await?)?;
    if offer.state() == State::Success {
        return Ok(false);
    }
    let offered = |name: &str| offer.methods.iter().find(|method| method.name == name).cloned();
    let Some((mut method, token)) = offered("TOKEN").zip(token) else {
        send(channel, State::Initiate, None, Some(offered("SIMPLE").ok_or(Failure::NoCredential)?)).await?;
        return Ok(false);
    };
    if method.mechanism != "DIGEST-MD5" {
        return Err(Failure::Protocol(format!("its SASL mechanism {} is not supported", method.mechanism)));
    }
    let challenge = method.challenge.take().unwrap_or_default();
    let uri = format!("{}/{}", method.protocol(), method.server_id());
    let mut answer = sasl::answer(&challenge, &token.into(), &uri, allowed).map_err(Failure::Protocol)?;
    send(channel, State::Initiate, Some(std::mem::take(&mut answer.response)), Some(method)).await?;
    let verdict = sasl_message(channel.incoming.receive().await?)?;
    if let Some(layer) = answer.confirm(verdict.token()).map_err(Failure::Protocol)? {
        channel.protect(layer);
    }
    Ok(true)
}

async fn send(
    channel: &mut Channel,
    state: State,
    token: Option<Vec<u8>>,
    method: Option<Method>,
) -> Result<(), Failure> {
    let message = Sasl { state: state.into(), token, methods: method.into_iter().collect() };
    channel.outgoing.send(&sasl_frame(&message)).await
}
