//! The way from a merge's inputs to its writer: decoder, encoder, and the checksum of what comes out.

use bytes::Bytes;
use hadoop_io::codec::{Codec, Decoder, Encoder};
use store::{Checksum, Error, Evidence, Flow, Hasher, Status, Uri, Writer};

use super::Worker;
use super::failure::{Blame, Failure};
use super::uploads::OwnUpload;
use crate::Limit;

/// The writer is given at least this much at a time. The encoder is given exactly this much, however the input
/// arrives, so that it repeats its bytes after a rewind.
const PIECE_BYTES: usize = 256 << 10;

pub enum Interruption {
    /// The writer has lost bytes. The output has to be produced again, and only what is missing is sent.
    Rewind,
    Failure(Failure),
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Interruption::Failure(failure)
    }
}

pub struct Output<'a, 'u> {
    worker: &'a Worker,
    writer: Box<dyn Writer>,
    destination: &'a Uri,
    upload: &'a mut OwnUpload<'u>,
    decoder: Option<Decoder>,
    encoder: Option<Encoder>,
    plain: Vec<u8>,
    ready: Vec<u8>,
    hasher: Hasher,
    produced: u64,
    /// What the writer has kept from before a rewind.
    kept: u64,
}

pub struct Closed {
    /// Without its times.
    pub status: Status,
    pub len: u64,
    pub checksums: [Checksum; 2],
    pub evidence: Evidence,
}

impl<'a, 'u> Output<'a, 'u> {
    pub fn new(
        worker: &'a Worker,
        writer: Box<dyn Writer>,
        destination: &'a Uri,
        upload: &'a mut OwnUpload<'u>,
    ) -> Self {
        let (hasher, (decoder, encoder, plain, ready, produced, kept)) =
            (Hasher::new(writer.layout()), Default::default());
        upload.watch(&*writer);
        Output { worker, writer, destination, upload, decoder, encoder, plain, ready, hasher, produced, kept }
    }

    pub fn begin(&mut self, codec: Option<Codec>) {
        (self.encoder, self.hasher, self.produced) = (codec.map(Encoder::new), Hasher::new(self.writer.layout()), 0);
        self.plain.clear();
        self.ready.clear();
    }

    pub fn begin_input(&mut self, codec: Option<Codec>) {
        self.decoder = codec.map(Decoder::new);
    }

    /// For the old bytes of a file that is extended. They are decoded only to prove that a reader gets past them.
    pub async fn write_verbatim(&mut self, mut data: &[u8]) -> Result<(), Interruption> {
        self.ready.extend_from_slice(data);
        while let Some(decoder) = &mut self.decoder {
            let mut plain = Vec::new();
            decoder.decode(&mut data, &mut plain).map_err(Error::refused).on_target("extend", self.destination)?;
            if data.is_empty() && plain.is_empty() {
                break;
            }
        }
        self.send(PIECE_BYTES).await
    }

    pub fn end_verbatim(&mut self) -> Result<(), Failure> {
        self.finish_decoder().on_target("extend", self.destination)
    }

    pub async fn write(&mut self, mut data: &[u8], source: &Uri) -> Result<(), Interruption> {
        loop {
            let before = self.plain.len();
            match &mut self.decoder {
                Some(decoder) => decoder.decode(&mut data, &mut self.plain).map_err(Error::refused).reading(source)?,
                None => self.plain.extend_from_slice(std::mem::take(&mut data)),
            }
            if data.is_empty() && self.plain.len() == before {
                return Ok(());
            }
            if self.plain.len() >= PIECE_BYTES {
                self.encode(self.plain.len() / PIECE_BYTES * PIECE_BYTES)?;
                self.send(PIECE_BYTES).await?;
                // Compressing is work without a wait, and heartbeats share its threads.
                tokio::task::yield_now().await;
            }
        }
    }

    pub fn end_input(&mut self, source: &Uri) -> Result<(), Failure> {
        self.finish_decoder().reading(source)
    }

    fn finish_decoder(&mut self) -> store::Result<()> {
        self.decoder.take().map_or(Ok(()), Decoder::finish).map_err(Error::refused)
    }

    pub async fn end(&mut self) -> Result<(), Interruption> {
        self.encode(self.plain.len())?;
        let finished = self.encoder.take().map_or(Ok(()), |encoder| encoder.finish(&mut self.ready));
        finished.map_err(Error::other).on_target("compress", self.destination)?;
        self.send(1).await?;
        let flow = self.worker.meter.time(Limit::Target, self.writer.flush()).await;
        self.follow(flow)
    }

    pub async fn close(self) -> Result<Closed, Failure> {
        self.worker.lease.check()?;
        let status = Status { modified: -1, ..self.writer.status().clone() };
        let evidence =
            self.worker.meter.time(Limit::Target, self.writer.close()).await.on_target("close", self.destination)?;
        Ok(Closed { status, len: self.produced, checksums: self.hasher.finish(), evidence })
    }

    fn encode(&mut self, len: usize) -> Result<(), Failure> {
        self.worker.meter.step();
        self.worker.lease.check()?;
        for piece in self.plain[..len].chunks(PIECE_BYTES) {
            match &mut self.encoder {
                Some(encoder) => {
                    let encoded = encoder.encode(piece, &mut self.ready);
                    encoded.map_err(Error::other).on_target("compress", self.destination)?;
                }
                None => self.ready.extend_from_slice(piece),
            }
        }
        self.plain.drain(..len);
        Ok(())
    }

    async fn send(&mut self, at_least: usize) -> Result<(), Interruption> {
        if self.ready.len() < at_least {
            return Ok(());
        }
        let data = Bytes::from(std::mem::take(&mut self.ready));
        self.hasher.update(&data);
        let known = self.kept.saturating_sub(self.produced);
        self.produced += data.len() as u64;
        if known >= data.len() as u64 {
            return Ok(());
        }
        let flow = self.worker.meter.time(Limit::Target, self.writer.write(data.slice(known as usize..).into())).await;
        self.follow(flow)
    }

    fn follow(&mut self, flow: store::Result<Flow>) -> Result<(), Interruption> {
        self.upload.watch(&*self.writer);
        match flow.on_target("write", self.destination)? {
            Flow::Onward => Ok(()),
            Flow::Rewind(kept) => {
                self.kept = kept;
                Err(Interruption::Rewind)
            }
        }
    }
}
