//! The bytes of a merged file: its inputs are looked up a page at a time, decoded, joined and encoded once.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use hadoop_io::codec::{Codec, Decoder, Encoder};
use store::{CrcDigest, CrcKind, Error, Location, Packet, Reader, Status, Uri};

use super::formats::FormatDetector;
use super::pairing::still_there;
use super::{Worker, source};
use crate::model::transfer::Content;
use crate::model::{
    Amount, Conversion, CopyError, Event, FileMeter, FileResult, FromWorker, Item, Limit, Output, Placement, Question,
    Reading, Reason, Record, Version,
};

/// The writer is given at least this much at a time. The encoder is given exactly this much, however the input
/// arrives, so that it repeats its bytes after a rewind.
const PIECE_BYTES: usize = 256 << 10;
/// An input up to this size is read whole, ahead of its turn.
const SMALL_BYTES: u64 = 256 << 10;
const LOOKUPS_AT_ONCE: usize = 4;
const RECORDS_PER_MESSAGE: usize = 500;

/// The inputs of one output.
pub struct Group<'a> {
    pub worker: &'a Worker,
    pub conversion: Conversion,
    pub key: &'a str,
    /// The destination's length, if it is to be extended.
    pub old_len: Option<u64>,
    pub items: &'a [Item],
    pub more: &'a [Range<u64>],
    /// How many inputs are read ahead at once.
    pub ahead: usize,
    /// The inputs that have failed under `-i`.
    pub left_out: Vec<Record>,
}

/// An error, and the input that it concerns if there is one.
type InputError = (Option<Box<Item>>, CopyError);

struct Input {
    item: Item,
    source: Location,
    status: Status,
    read_ahead: Option<std::vec::IntoIter<Packet>>,
    reader: Option<Box<dyn Reader>>,
    /// This is the existing destination, whose bytes start the output unchanged.
    is_old_file: bool,
}

impl<'a> Group<'a> {
    pub fn pages(&self) -> BoxStream<'a, Result<Vec<Item>, CopyError>> {
        let left_out: Arc<HashSet<Uri>> =
            Arc::new(self.left_out.iter().filter_map(|input| input.source.clone()).collect());
        let link = &self.worker.link;
        let more = stream::iter(self.more.to_vec()).then(move |span| link.answer(link.ask(Question::Items(span))));
        let pages = stream::iter([Ok(self.items.to_vec())]).chain(more);
        pages.map_ok(move |page| page.into_iter().filter(|item| !left_out.contains(&item.source)).collect()).boxed()
    }

    fn inputs(&self) -> BoxStream<'a, Result<Input, InputError>> {
        let worker = self.worker;
        let runs = |page: Vec<Item>| Vec::from_iter(page.chunk_by(Item::is_beside).map(|run| Ok(run.to_vec())));
        let runs =
            self.pages().map_err(|error| (None, error)).map_ok(move |page| stream::iter(runs(page))).try_flatten();
        let found = runs.map_ok(move |run| look_at(worker, run)).try_buffered(LOOKUPS_AT_ONCE);
        let inputs = found.map_ok(|run| stream::iter(run).map(Ok)).try_flatten();
        inputs.map_ok(move |input| read_ahead(worker, input)).try_buffered(self.ahead).boxed()
    }
}

async fn look_at(worker: &Worker, run: Vec<Item>) -> Result<Vec<Input>, InputError> {
    let names: Vec<&str> = run.iter().map(|item| item.source.name()).collect();
    let look = async {
        let directory = worker.stores.locate(&run[0].source.parent())?;
        worker.meter.step();
        worker.meter.time(Limit::Metadata, directory.store.stat_many(directory.path(), &names, false)).await
    };
    let statuses = match look.await {
        Ok(statuses) => statuses,
        // Look up each input alone, so that the right one is blamed.
        Err(_) => stream::iter(&run).then(|item| look_at_one(worker, item)).boxed().try_collect().await?,
    };
    let input = |(item, status): (Item, Option<Status>)| {
        let source = worker.stores.locate(&item.source).reading(&item.source);
        match source.and_then(|source| Ok((still_there(&item, &source, &source, status)?, source))) {
            Ok((status, source)) => {
                Ok(Input { item, source, status, read_ahead: None, reader: None, is_old_file: false })
            }
            Err(error) => Err((Some(item.into()), error)),
        }
    };
    run.into_iter().zip(statuses).map(input).collect()
}

async fn look_at_one(worker: &Worker, item: &Item) -> Result<Option<Status>, InputError> {
    let look = async {
        let source = worker.stores.locate(&item.source)?;
        source.store.stat(source.path()).await
    };
    look.await.reading(&item.source).map_err(|error| (Some(item.clone().into()), error))
}

/// A large input is opened only in its turn, since its connection would idle until then.
async fn read_ahead(worker: &Worker, mut input: Input) -> Result<Input, InputError> {
    if input.status.len <= SMALL_BYTES && worker.target.is_some() {
        let mut packets = Vec::new();
        while let Some(packet) = input.next(worker).await.map_err(|error| (Some(input.item.clone().into()), error))? {
            packets.push(packet);
        }
        (input.read_ahead, input.reader) = (Some(packets.into_iter()), None);
    }
    Ok(input)
}

impl Input {
    async fn next(&mut self, worker: &Worker) -> Result<Option<Packet>, CopyError> {
        if let Some(packets) = &mut self.read_ahead {
            return Ok(packets.next());
        }
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => {
                source::refuse_open_in_snapshot(&self.source).await?;
                none.insert(source::open(worker, &self.source, &self.status, 0..self.status.len).await?)
            }
        };
        reader.next().await.reading(&self.source)
    }
}

/// An input that is being decoded.
struct Current {
    input: Input,
    /// The CRC of the bytes read so far.
    crc32c: CrcDigest,
    decoder: Option<Decoder>,
    undecoded: Bytes,
    detector: FormatDetector,
}

/// One pass at producing the output from its start.
struct Pass<'a> {
    id: u64,
    inputs: BoxStream<'a, Result<Input, InputError>>,
    next_input: Option<Input>,
    current: Option<Current>,
    old_file: Option<(Location, Status)>,
    encoder: Option<Encoder>,
    plain: Vec<u8>,
    ready: Vec<u8>,
    is_over: bool,
    produced: u64,
    crc32c: u32,
    read: Amount,
    /// How many non-empty files have gone in.
    joined: u64,
    /// The first input whose format cannot be joined to another file, and that format.
    unjoinable: Option<(Uri, &'static str)>,
    records: Vec<Event>,
}

pub struct MergedContent<'a, 'm> {
    group: &'a Group<'a>,
    old_file: Option<(Location, Status)>,
    reason: Reason,
    meter: &'a mut FileMeter<'m>,
    culprit: &'a mut Option<Item>,
    pass: Pass<'a>,
    /// How many bytes the writer has kept from before a rewind.
    kept: u64,
}

impl<'a> Pass<'a> {
    fn new(group: &Group<'a>, old_file: Option<(Location, Status)>) -> Self {
        Pass {
            id: fastrand::u64(..),
            inputs: group.inputs(),
            next_input: None,
            current: None,
            old_file,
            encoder: None,
            plain: Vec::new(),
            ready: Vec::new(),
            is_over: false,
            produced: 0,
            crc32c: 0,
            read: Amount::default(),
            joined: 0,
            unjoinable: None,
            records: Vec::new(),
        }
    }
}

impl<'a, 'm> MergedContent<'a, 'm> {
    pub fn new(
        group: &'a Group<'a>,
        old_file: Option<(Location, Status)>,
        reason: Reason,
        meter: &'a mut FileMeter<'m>,
        culprit: &'a mut Option<Item>,
    ) -> Self {
        MergedContent { group, pass: Pass::new(group, old_file.clone()), old_file, reason, meter, culprit, kept: 0 }
    }

    pub fn is_grouped(&self) -> bool {
        self.group.conversion.is_grouped
    }

    /// Call it before anything else. The first input gives the output its codec and its attributes.
    pub async fn first_input(&mut self) -> Result<Option<(Item, Status)>, CopyError> {
        self.pass.next_input = self.take_input().await?;
        let Some(Input { item, status, .. }) = &self.pass.next_input else { return Ok(None) };
        let (first, codec) =
            ((item.clone(), status.clone()), self.group.conversion.codec.for_input(item.source.name()));
        self.meter.show(item);
        self.pass.encoder = codec.map(Encoder::new);
        if let Some((source, status)) = self.pass.old_file.take() {
            let input =
                Input { item: first.0.clone(), source, status, read_ahead: None, reader: None, is_old_file: true };
            self.begin(input, codec);
        }
        Ok(Some(first))
    }

    /// The output that a dry run reports. No input is read.
    pub async fn dry_run(mut self) -> Result<Output, CopyError> {
        while let Some(input) = self.take_input().await? {
            self.count(&input, None);
        }
        Ok(self.finish())
    }

    pub fn finish(self) -> Output {
        let (Group { worker, key, old_len, left_out, .. }, pass) = (self.group, self.pass);
        worker.link.tell(FromWorker::Events(pass.records));
        let (key, left_out, worker) = (key.to_string(), left_out.clone(), worker.link.worker);
        Output {
            id: pass.id,
            worker,
            key,
            len: pass.produced,
            crc32c: pass.crc32c,
            old_len: *old_len,
            is_part: self.group.conversion.is_grouped,
            is_extended: false,
            inputs: pass.read,
            left_out,
        }
    }

    async fn take_input(&mut self) -> Result<Option<Input>, CopyError> {
        if let Some(input) = self.pass.next_input.take() {
            return Ok(Some(input));
        }
        let next = self.group.worker.meter.time(Limit::Source, self.pass.inputs.try_next()).await;
        next.map_err(|(culprit, error)| {
            *self.culprit = culprit.map(|item| *item);
            error
        })
    }

    fn begin(&mut self, input: Input, codec: Option<Codec>) {
        let (decoder, undecoded, detector) = (codec.map(Decoder::new), Bytes::new(), FormatDetector::default());
        self.pass.current = Some(Current { input, crc32c: CrcKind::Crc32c.digest(), decoder, undecoded, detector });
    }

    fn count(&mut self, Input { item, status, .. }: &Input, crc32c: Option<u32>) {
        let (worker, pass) = (self.group.worker, &mut self.pass);
        pass.read += Amount::file(status.len);
        pass.records.push(Event::File(Record {
            bytes_read: status.len,
            is_provisional: worker.target.is_some() && worker.spec.options.placement == Placement::Atomic,
            version: Some(Version::of(status)),
            output: Some(pass.id),
            crc32c,
            ..item.record(status.len, FileResult::Copied, self.reason)
        }));
        if pass.records.len() >= RECORDS_PER_MESSAGE {
            worker.link.tell(FromWorker::Events(std::mem::take(&mut pass.records)));
        }
    }

    /// Takes the current input a bounded step further. Returns false at its end.
    async fn decode(&mut self, current: &mut Current) -> Result<bool, CopyError> {
        let (worker, Pass { plain, ready, .. }) = (self.group.worker, &mut self.pass);
        let (before, mut rest) = (plain.len(), &current.undecoded[..]);
        match &mut current.decoder {
            Some(decoder) => decoder.decode(&mut rest, plain).map_err(Error::refused).reading(&current.input.source)?,
            None => plain.extend_from_slice(std::mem::take(&mut rest)),
        }
        current.undecoded.advance(current.undecoded.len() - rest.len());
        current.detector.update(&plain[before..]);
        let has_more = !current.undecoded.is_empty() || plain.len() > before;
        if current.input.is_old_file {
            // The old file is decoded only to prove that a reader will get past it.
            plain.truncate(before);
        }
        if has_more {
            return Ok(true);
        }
        let Some(packet) = worker.meter.time(Limit::Source, current.input.next(worker)).await? else {
            return Ok(false);
        };
        worker.pay(packet.data.len() as u64).await?;
        match current.input.is_old_file {
            true => ready.extend_from_slice(&packet.data),
            false => self.meter.advance(packet.data.len() as u64, self.pass.read.bytes + current.input.status.len),
        }
        current.crc32c.update(&packet.data);
        current.undecoded = packet.data;
        Ok(true)
    }

    async fn end_input(&mut self, current: &mut Current) -> Result<(), CopyError> {
        let Current { input, decoder, .. } = current;
        decoder.take().map_or(Ok(()), Decoder::finish).map_err(Error::refused).reading(&input.source)?;
        if input.read_ahead.is_none() {
            source::check_unchanged(&input.source, &input.status).await?;
        }
        Ok(())
    }

    async fn step(&mut self) -> Result<(), CopyError> {
        let Some(mut current) = self.pass.current.take() else {
            match self.take_input().await? {
                Some(input) => {
                    let codec = Codec::of_name(input.item.source.name()).map(|(codec, _)| codec);
                    self.begin(input, codec);
                }
                None => self.pass.is_over = true,
            }
            return Ok(());
        };
        let stepped = match self.decode(&mut current).await {
            Ok(false) => self.end_input(&mut current).await.map(|()| false),
            stepped => stepped,
        };
        match stepped {
            Ok(true) => self.pass.current = Some(current),
            Ok(false) => self.join(&current)?,
            Err(CopyError::Source(error)) if current.input.is_old_file => return Err(CopyError::Target(error)),
            Err(error) => {
                *self.culprit = Some(current.input.item);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Counts a finished input. A format that cannot be concatenated fails the whole group, and not just this input.
    fn join(&mut self, Current { input, crc32c, detector, .. }: &Current) -> Result<(), CopyError> {
        if !input.is_old_file {
            self.count(input, Some(crc32c.finalize() as u32));
        }
        let pass = &mut self.pass;
        pass.joined += u64::from(input.status.len > 0);
        pass.unjoinable = pass.unjoinable.take().or(detector.format().map(|name| (input.source.uri.clone(), name)));
        match pass.unjoinable.as_ref().filter(|_| pass.joined > 1) {
            Some((source, format)) => Err(CopyError::Source(Error::refused(format!(
                "cannot merge {}: {source} is in the {format} format, which cannot be read once it is joined to another file",
                self.group.worker.spec.work_path.join(self.group.key)
            )))),
            None => Ok(()),
        }
    }

    fn encode(&mut self) -> std::io::Result<()> {
        let Pass { plain, ready, encoder, is_over, .. } = &mut self.pass;
        let len = if *is_over { plain.len() } else { plain.len() / PIECE_BYTES * PIECE_BYTES };
        for piece in plain[..len].chunks(PIECE_BYTES) {
            match encoder {
                Some(encoder) => encoder.encode(piece, ready)?,
                None => ready.extend_from_slice(piece),
            }
        }
        plain.drain(..len);
        encoder.take_if(|_| *is_over).map_or(Ok(()), |encoder| encoder.finish(ready))
    }
}

impl Content for MergedContent<'_, '_> {
    async fn next(&mut self) -> Result<Option<Packet>, CopyError> {
        let worker = self.group.worker;
        while !self.pass.is_over {
            self.step().await?;
            if self.pass.is_over || self.pass.plain.len() >= PIECE_BYTES {
                self.encode()
                    .map_err(|error| Error::other(error).during(format_args!("cannot compress {}", self.group.key)))?;
                worker.pay(0).await?;
                // Compressing is work without a wait, and heartbeats share its threads.
                tokio::task::yield_now().await;
            }
            let pass = &mut self.pass;
            if pass.is_over || pass.ready.len() >= PIECE_BYTES {
                let (data, known) =
                    (Bytes::from(std::mem::take(&mut pass.ready)), self.kept.saturating_sub(pass.produced));
                pass.crc32c = CrcKind::Crc32c.combine(pass.crc32c, CrcKind::Crc32c.of(&data), data.len() as u64);
                pass.produced += data.len() as u64;
                if known < data.len() as u64 {
                    return Ok(Some(data.slice(known as usize..).into()));
                }
            }
        }
        Ok(None)
    }

    /// The output is produced again, and only what is missing is sent. Its checksum shows if an input has changed.
    async fn rewind(&mut self, kept: u64) -> Result<(), CopyError> {
        (self.pass, self.kept) = (Pass::new(self.group, self.old_file.clone()), kept);
        self.first_input().await.map(drop)
    }
}
