//! The master's socket. Both ends prove that they hold the job's key, and then exchange JSON in frames.

use std::io;
use std::time::Duration;

use engine::model::Progress;
use engine::model::WorkerId;
use futures::StreamExt;
use hadoop_rpc::random_bytes;
use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(20);
const MAX_FRAME_BYTES: usize = 1 << 30;
const KEPT_BUFFER_BYTES: usize = 16 << 10;

/// The first message to the master.
#[derive(Serialize, Deserialize)]
pub enum Hello {
    Worker { id: WorkerId, attempt: u32 },
    Watcher,
}

/// All that a watcher can ask for.
#[derive(Serialize, Deserialize)]
pub struct Cancel;

pub struct Inbox(FramedRead<OwnedReadHalf, LengthDelimitedCodec>);

impl Inbox {
    /// Safe to drop halfway.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        // A buffer never shrinks, and a master has one for each worker.
        let buffer = self.0.read_buffer_mut();
        if frame.len() > KEPT_BUFFER_BYTES.max(buffer.len()) {
            *buffer = buffer[..].into();
        }
        Ok(serde_json::from_slice(&frame)?)
    }
}

pub struct Outbox(OwnedWriteHalf);

impl Outbox {
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        self.0.write_all(&[&(body.len() as u32).to_be_bytes(), body.as_slice()].concat()).await
    }
}

pub async fn connect(address: &str, key: &[u8; 32], hello: Hello) -> io::Result<(Inbox, Outbox)> {
    let open = async { handshake(TcpStream::connect(address).await?, key, b"caller", b"master").await };
    let (inbox, mut outbox) = tokio::time::timeout(HANDSHAKE_LIMIT, open).await??;
    outbox.send(&hello).await?;
    Ok((inbox, outbox))
}

pub async fn accept(stream: TcpStream, key: &[u8; 32]) -> io::Result<(Hello, Inbox, Outbox)> {
    let open = async {
        let (mut inbox, outbox) = handshake(stream, key, b"master", b"caller").await?;
        Ok((inbox.receive().await?, inbox, outbox))
    };
    tokio::time::timeout(HANDSHAKE_LIMIT, open).await?
}

/// The sides sign under different names, so that a proof cannot be sent back to its maker.
async fn handshake(mut stream: TcpStream, key: &[u8; 32], us: &[u8], them: &[u8]) -> io::Result<(Inbox, Outbox)> {
    stream.set_nodelay(true)?;
    let (ours, mut theirs, mut proof) = (random_bytes::<32>(), [0; 32], [0; 32]);
    let sign = |name: &[u8], first: &[u8], second: &[u8]| {
        let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        mac.chain_update(name).chain_update(first).chain_update(second)
    };
    stream.write_all(&ours).await?;
    stream.read_exact(&mut theirs).await?;
    stream.write_all(&sign(us, &ours, &theirs).finalize().into_bytes()).await?;
    stream.read_exact(&mut proof).await?;
    sign(them, &theirs, &ours).verify_slice(&proof).map_err(|_| io::Error::other("the peer lacks the job's key"))?;
    let (reader, writer) = stream.into_split();
    let codec = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec();
    Ok((Inbox(FramedRead::new(reader, codec)), Outbox(writer)))
}

/// A client's line to the master.
pub struct Watcher(Inbox, Outbox);

impl Watcher {
    pub async fn connect(address: &str, key: &[u8; 32]) -> io::Result<Self> {
        connect(address, key, Hello::Watcher).await.map(|(inbox, outbox)| Watcher(inbox, outbox))
    }

    /// Safe to drop halfway. Fails once the job has ended.
    pub async fn next(&mut self) -> io::Result<Progress> {
        self.0.receive().await
    }

    pub async fn cancel(&mut self) -> io::Result<()> {
        self.1.send(&Cancel).await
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
