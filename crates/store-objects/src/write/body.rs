//! The body of a request, whose length is known ahead.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::sync::mpsc;

pub struct RequestBody {
    source: Source,
    left: u64,
}

enum Source {
    Memory(std::vec::IntoIter<Bytes>),
    Channel(mpsc::Receiver<Bytes>),
}

impl RequestBody {
    pub fn of(pieces: Vec<Bytes>) -> Self {
        let left = pieces.iter().map(|piece| piece.len() as u64).sum();
        RequestBody { source: Source::Memory(pieces.into_iter()), left }
    }

    /// If the sender goes away early, the request is short of its length, and the store keeps nothing.
    pub fn fed_by(pieces: mpsc::Receiver<Bytes>, len: u64) -> Self {
        RequestBody { source: Source::Channel(pieces), left: len }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.left == 0 {
            return Poll::Ready(None);
        }
        let piece = match &mut self.source {
            Source::Memory(pieces) => pieces.next(),
            Source::Channel(pieces) => ready!(pieces.poll_recv(cx)),
        };
        self.left -= piece.as_ref().map_or(0, Bytes::len) as u64;
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left)
    }
}
