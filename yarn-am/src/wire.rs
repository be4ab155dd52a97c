//! The master's socket. JSON in frames, within TLS between holders of the job's key.

use std::io;
use std::time::Duration;

use engine::model::{Progress, ToWorker, WorkerId};
use futures::StreamExt;
use hadoop_rpc::Credentials;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::tls::JobKey;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(20);
const MAX_FRAME_BYTES: usize = 1 << 30;
const KEPT_BUFFER_BYTES: usize = 16 << 10;

/// The first message to the master.
#[derive(Serialize, Deserialize)]
pub enum Hello {
    Worker { id: WorkerId, attempt: u32, host: String },
    Watcher,
}

#[derive(Serialize, Deserialize)]
pub enum FromWatcher {
    Cancel,
    /// Encoded credentials, with which a mirror outlives those that it was launched with.
    Tokens(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub enum FromMaster {
    Order(ToWorker),
    Tokens(Vec<u8>),
}

pub struct Inbox(FramedRead<ReadHalf<TlsStream<TcpStream>>, LengthDelimitedCodec>);

impl Inbox {
    /// Cancel safe.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        // Free a buffer that a large frame has grown: it never shrinks, and a master has one for each worker.
        let buffer = self.0.read_buffer_mut();
        if frame.len() > KEPT_BUFFER_BYTES.max(buffer.len()) {
            *buffer = buffer[..].into();
        }
        Ok(serde_json::from_slice(&frame)?)
    }
}

pub struct Outbox(WriteHalf<TlsStream<TcpStream>>);

impl Outbox {
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        self.0.write_all(&[&(body.len() as u32).to_be_bytes(), body.as_slice()].concat()).await?;
        self.0.flush().await
    }
}

pub async fn connect(address: &str, key: &[u8; 32], hello: Hello) -> io::Result<(Inbox, Outbox)> {
    let open = async { JobKey::new(key).connect(TcpStream::connect(address).await?).await };
    let (inbox, mut outbox) = split(tokio::time::timeout(HANDSHAKE_LIMIT, open).await??);
    outbox.send(&hello).await?;
    Ok((inbox, outbox))
}

pub async fn accept(stream: TcpStream, key: &[u8; 32]) -> io::Result<(Hello, Inbox, Outbox)> {
    let open = async {
        let (mut inbox, outbox) = split(JobKey::new(key).accept(stream).await?);
        Ok((inbox.receive().await?, inbox, outbox))
    };
    tokio::time::timeout(HANDSHAKE_LIMIT, open).await?
}

fn split(stream: TlsStream<TcpStream>) -> (Inbox, Outbox) {
    let (reader, writer) = tokio::io::split(stream);
    let codec = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec();
    (Inbox(FramedRead::new(reader, codec)), Outbox(writer))
}

/// A client's connection to the master.
pub struct Watcher(Inbox, Outbox);

impl Watcher {
    pub async fn connect(address: &str, key: &[u8; 32]) -> io::Result<Self> {
        connect(address, key, Hello::Watcher).await.map(|(inbox, outbox)| Watcher(inbox, outbox))
    }

    /// Cancel safe. Fails once the job has ended.
    pub async fn next(&mut self) -> io::Result<Progress> {
        self.0.receive().await
    }

    pub async fn cancel(&mut self) -> io::Result<()> {
        self.1.send(&FromWatcher::Cancel).await
    }

    pub async fn supply(&mut self, tokens: &Credentials) -> io::Result<()> {
        self.1.send(&FromWatcher::Tokens(tokens.encode())).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn meet(callers_key: [u8; 32]) -> (bool, bool) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let master = async { accept(listener.accept().await.unwrap().0, &[1; 32]).await };
        let (master, caller) = tokio::join!(master, connect(&address, &callers_key, Hello::Watcher));
        (master.is_ok(), caller.is_ok())
    }

    #[tokio::test]
    async fn only_holders_of_the_same_key_meet() {
        assert_eq!(meet([1; 32]).await, (true, true));
        assert_eq!(meet([2; 32]).await, (false, false));
    }

    #[tokio::test]
    async fn a_relay_sees_no_message_and_cannot_change_one() {
        use tokio::io::AsyncReadExt;
        let bind = async || tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (listener, relay, message) = (bind().await, bind().await, "/a/private/path ".repeat(1000));
        let master = async {
            let (_, mut inbox, _outbox) = accept(listener.accept().await.unwrap().0, &[1; 32]).await.unwrap();
            assert!(inbox.receive::<String>().await.unwrap() == message);
            assert!(inbox.receive::<String>().await.is_err());
        };
        let caller = async {
            let address = relay.local_addr().unwrap().to_string();
            let (inbox, mut outbox) = connect(&address, &[1; 32], Hello::Watcher).await.unwrap();
            outbox.send(&message).await.unwrap();
            outbox.send(&message).await.unwrap();
            (inbox, outbox)
        };
        let mut seen = Vec::new();
        let forward = async {
            let (mut from_caller, mut to_caller) = relay.accept().await.unwrap().0.into_split();
            let (mut from_master, mut to_master) =
                TcpStream::connect(listener.local_addr().unwrap()).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_master, &mut to_caller).await });
            while let Ok(byte) = from_caller.read_u8().await {
                seen.push(byte);
                to_master.write_u8(byte ^ u8::from(seen.len() == message.len() * 3 / 2)).await.ok();
            }
        };
        tokio::select! {
            _ = async { tokio::join!(master, caller) } => {}
            () = forward => panic!("the caller has hung up"),
        }
        assert!(seen.len() > message.len() && !seen.windows(7).any(|bytes| bytes == b"private"));
    }

    #[tokio::test]
    async fn long_and_short_messages_arrive_whole_and_leave_no_large_buffer() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let messages = [1, 300_000, 2, 3, 20_000, 20_000, 500_000].map(|len| "x".repeat(len));
        let master = async {
            let (_, mut inbox, _outbox) = accept(listener.accept().await.unwrap().0, &[1; 32]).await.unwrap();
            for message in &messages {
                assert!(inbox.receive::<String>().await.unwrap() == *message);
            }
            assert!(!inbox.0.read_buffer_mut().try_reclaim(KEPT_BUFFER_BYTES));
        };
        let caller = async {
            let (_inbox, mut outbox) = connect(&address, &[1; 32], Hello::Watcher).await.unwrap();
            for message in &messages {
                outbox.send(message).await.unwrap();
            }
        };
        tokio::join!(master, caller);
    }
}
