//! Authenticates and protects a connection to a DataNode.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::{Buf, BufMut, BytesMut};
use hadoop_rpc::Token;
use hadoop_rpc::sasl::{self, AllowedProtection, Layer, Protection, Secret};
use prost::Message;
use store::{Error, ErrorKind, Result};

use crate::Hdfs;
use crate::cipher::{AES_CTR, Cipher};
use crate::connection::Connection;
use crate::proto::{CipherOption, Node, SaslStep, TransferKey, TransferKeyReply};

pub const PROTECTION_KEY: &str = "dfs.data.transfer.protection";
const SASL_MAGIC: u32 = 0xDEAD_BEEF;
const SASL_URI: &str = "hdfs/0";
const STEP_SUCCEEDED: i32 = 0;
/// Only root can listen below this port, which Hadoop takes as a DataNode's proof of identity.
const FIRST_UNPRIVILEGED_PORT: u32 = 1024;
const MAX_WRAPPED_BYTES: usize = 32 << 20;

/// How to start a connection.
pub enum Handshake {
    /// No SASL.
    Plain,
    /// The cluster is secured, but nothing says that its DataNodes want SASL.
    Unconfigured,
    Sasl(Secret, AllowedProtection),
}

/// How the bytes after the handshake are signed or encrypted.
pub enum TransferProtection {
    Aes {
        sending: Cipher,
        receiving: Cipher,
    },
    /// SASL's own security layer. Each message has its length before it.
    Wrapped {
        layer: Box<Layer>,
        partial: BytesMut,
    },
}

impl Hdfs {
    /// The handshake on a cluster that has block tokens and does not encrypt transfers.
    pub(crate) async fn token_handshake(&self, node: &Node, token: &Token) -> Handshake {
        let allowed = &self.settings.transfer_protection;
        if node.id.transfer_port < FIRST_UNPRIVILEGED_PORT || self.delegation_token().await.is_none() {
            Handshake::Plain
        } else if allowed.levels.is_empty() {
            Handshake::Unconfigured
        } else {
            Handshake::Sasl(token.into(), allowed.clone())
        }
    }

    /// The key for `dfs.encrypt.data.transfer`. It is fetched again if it is the one that a DataNode has `refused`.
    pub(crate) async fn transfer_key(&self, refused: Option<&TransferKey>) -> Result<TransferKey> {
        let mut held = self.transfer_key.lock().await;
        if let Some(key) = held.as_ref().filter(|&key| Some(key) != refused) {
            return Ok(key.clone());
        }
        let key = self.call::<TransferKeyReply>("getDataEncryptionKey", ()).await?.key;
        let key = key.ok_or_else(|| Error::other("the NameNode has no key for dfs.encrypt.data.transfer"))?;
        Ok(held.insert(key).clone())
    }
}

impl TransferKey {
    pub(crate) fn handshake(&self) -> Handshake {
        let user = format!("{} {} {}", self.id as i32, self.pool, STANDARD.encode(&self.nonce));
        let allowed = AllowedProtection { key: "dfs.encrypt.data.transfer", levels: vec![Protection::Privacy] };
        Handshake::Sasl(Secret::new(user, &self.key), allowed)
    }
}

impl TransferProtection {
    /// A DataNode that answers and refuses gives `PermissionDenied`.
    pub async fn negotiate(
        connection: &mut Connection,
        secret: &Secret,
        allowed: &AllowedProtection,
    ) -> Result<Option<TransferProtection>> {
        connection.send(SASL_MAGIC.to_be_bytes().as_slice()).await?;
        let challenge = step(connection, Vec::new(), None).await?;
        let mut answer = sasl::answer(challenge.payload(), secret, SASL_URI, allowed).map_err(denied)?;
        let aes = CipherOption { suite: AES_CTR, ..CipherOption::default() };
        let offer = (answer.protection == Protection::Privacy).then_some(aes);
        let mut verdict = step(connection, std::mem::take(&mut answer.response), offer).await?;
        let Some(mut layer) = answer.confirm(verdict.payload()).map_err(denied)? else { return Ok(None) };
        let Some(CipherOption { suite, in_key, in_iv, out_key, out_iv }) = verdict.ciphers.pop() else {
            return Ok(Some(TransferProtection::Wrapped { layer: layer.into(), partial: BytesMut::new() }));
        };
        let mut cipher = |key: Option<Vec<u8>>, iv: Option<Vec<u8>>| {
            let mut key = key.unwrap_or_default();
            Cipher::new(suite, layer.unwrapper.open(&mut key).map_err(Error::other)?, &iv.unwrap_or_default())
        };
        // "In" and "out" are as the DataNode sees them.
        Ok(Some(TransferProtection::Aes { sending: cipher(in_key, in_iv)?, receiving: cipher(out_key, out_iv)? }))
    }

    pub fn seal(&mut self, mut bytes: impl Buf) -> Vec<u8> {
        let mut sealed = Vec::with_capacity(bytes.remaining());
        match self {
            TransferProtection::Aes { sending, .. } => {
                while bytes.has_remaining() {
                    sending.apply_into(bytes.chunk(), &mut sealed);
                    bytes.advance(bytes.chunk().len());
                }
            }
            TransferProtection::Wrapped { layer, .. } => {
                for message in layer.wrapper.wrap(&bytes.copy_to_bytes(bytes.remaining())) {
                    sealed.put_u32(message.len() as u32);
                    sealed.extend_from_slice(&message);
                }
            }
        }
        sealed
    }

    /// Replaces the newly arrived bytes of `buffer`, from `start` on, by their plaintext.
    pub fn open(&mut self, buffer: &mut BytesMut, start: usize) -> Result<()> {
        match self {
            TransferProtection::Aes { receiving, .. } => receiving.apply(&mut buffer[start..]),
            TransferProtection::Wrapped { layer, partial } => {
                partial.extend_from_slice(&buffer[start..]);
                buffer.truncate(start);
                while let Some((len, rest)) = partial.split_first_chunk_mut() {
                    let len = u32::from_be_bytes(*len) as usize;
                    if len > MAX_WRAPPED_BYTES {
                        return Err(Error::other("it sent a malformed SASL message"));
                    }
                    let Some(message) = rest.get_mut(..len) else { break };
                    buffer.extend_from_slice(layer.unwrapper.open(message).map_err(Error::other)?);
                    partial.advance(4 + len);
                }
            }
        }
        Ok(())
    }
}

async fn step(connection: &mut Connection, payload: Vec<u8>, offer: Option<CipherOption>) -> Result<SaslStep> {
    let ciphers = offer.into_iter().collect();
    let ours = SaslStep { status: STEP_SUCCEEDED, payload: Some(payload), message: None, ciphers };
    connection.send(ours.encode_length_delimited_to_vec().as_slice()).await?;
    match connection.receive::<SaslStep>().await? {
        theirs if theirs.status == STEP_SUCCEEDED => Ok(theirs),
        theirs => Err(denied(format!("it refused the SASL handshake: {}", theirs.message().replace('\n', " ")))),
    }
}

fn denied(cause: String) -> Error {
    Error::new(ErrorKind::PermissionDenied, cause)
}
