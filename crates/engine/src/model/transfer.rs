//! The one loop that fills a writer, whatever the bytes come from.

use std::pin::pin;
use std::time::Duration;

use store::{Flow, Hasher, Packet, Writer};
use tokio::time::timeout;

use super::{CopyError, Limit, Meter};

const HEARTBEAT: Duration = Duration::from_secs(5);

/// Bytes that can be produced again, since a writer may lose some.
pub trait Content: Send {
    fn next(&mut self) -> impl Future<Output = Result<Option<Packet>, CopyError>> + Send;

    /// The next packet starts this many bytes after the first one.
    fn rewind(&mut self, kept: u64) -> impl Future<Output = Result<(), CopyError>> + Send;
}

pub struct Sent {
    pub len: u64,
    /// The checksums of all bytes, if a hasher was given and there was no rewind.
    pub hasher: Option<Hasher>,
    /// The bytes did not all come from one read.
    pub was_rewound: bool,
}

/// Sends all of `content`, whose first packet is `packet`. `watch` sees the writer after each call, even a failed one.
pub async fn send(
    content: &mut impl Content,
    mut packet: Option<Packet>,
    writer: &mut dyn Writer,
    hasher: Option<Hasher>,
    meter: &Meter,
    mut watch: impl FnMut(&dyn Writer, store::Result<Flow>) -> store::Result<Flow> + Send,
) -> Result<Sent, CopyError> {
    let mut sent = Sent { len: 0, hasher, was_rewound: false };
    loop {
        let is_end = packet.is_none();
        let flow = match packet {
            Some(packet) => {
                sent.hasher.iter_mut().for_each(|hasher| hasher.update(&packet.data));
                sent.len += packet.data.len() as u64;
                writer.write(packet)
            }
            None => writer.flush(),
        };
        let flow = meter.time(Limit::Target, flow).await;
        match watch(writer, flow)? {
            Flow::Continue if is_end => return Ok(sent),
            Flow::Continue => {}
            Flow::Rewind(kept) => {
                sent = Sent { len: kept, hasher: None, was_rewound: kept > 0 };
                with_heartbeats(content.rewind(kept), writer).await?;
            }
        }
        packet = with_heartbeats(content.next(), writer).await?;
    }
}

async fn with_heartbeats<T>(wait: impl Future<Output = T>, writer: &mut dyn Writer) -> T {
    let mut wait = pin!(wait);
    loop {
        match timeout(HEARTBEAT, &mut wait).await {
            Ok(output) => return output,
            Err(_) => writer.heartbeat().await,
        }
    }
}
