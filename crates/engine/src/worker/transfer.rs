//! The copy loop: one range of a source into one writer, ending in a verified, closed file.

use std::ops::Range;
use std::sync::Arc;

use store::{Error, ErrorKind, Evidence, Flow, Hasher, NewFile, Packet, Reader, Status, Store, Uri, Writer};
use tokio::sync::SemaphorePermit;

use super::Run;
use super::failure::{Blame, Failure};
use super::pace::FileMeter;
use crate::work::{FileCopy, LARGE_FILE_BYTES};

/// A file that fits into one packet is read in one piece, so it cannot change on the way.
const SINGLE_READ_BYTES: u64 = 64 << 10;

pub enum Sink<'a> {
    Create(&'a Uri, NewFile),
    /// The end of the destination itself.
    Append,
}

pub struct Transfer<'a> {
    pub file: &'a FileCopy,
    pub range: Range<u64>,
    pub sink: Sink<'a>,
    /// Given back as soon as no more data moves.
    pub slot: Option<SemaphorePermit<'a>>,
    /// Set once the target was touched, so that the caller knows whether to clean up.
    pub has_begun: &'a mut bool,
}

impl Run<'_> {
    pub fn source_store(&self, file: &FileCopy) -> Result<Arc<dyn Store>, Failure> {
        self.worker.stores.get(&file.item.source).reading(&file.item.source)
    }

    /// Returns the written file's status, without its times.
    pub async fn transfer(&self, transfer: Transfer<'_>, meter: &mut FileMeter<'_>) -> Result<Status, Failure> {
        let Transfer { file, range, sink, mut slot, has_begun } = transfer;
        let (worker, source, destination) = (self.worker, &file.item.source, &file.destination);
        let is_large = file.status.len >= LARGE_FILE_BYTES;
        let stream = if is_large {
            slot = None;
            Some(worker.lease.wait(self.stream.lock()).await?)
        } else {
            worker.lease.wait(worker.throttle.pay_ahead(range.end - range.start)).await?;
            None
        };

        // The source goes first: if it cannot be read, the target is not touched.
        let store = self.source_store(file)?;
        let open = async |from: u64| store.open(&source.path, &file.status, from..range.end).await.reading(source);
        let mut reader: Box<dyn Reader> = open(range.start).await?;
        let mut packet = reader.next().await.reading(source)?;
        worker.lease.check()?;
        let (mut writer, written, whole) = match sink {
            Sink::Create(path, shape) => (self.create(file, path, shape, packet.as_ref()).await?, path, range.clone()),
            Sink::Append => {
                let writer = worker.target.append(&destination.path).await.on_target("append to", destination)?;
                (writer, destination, 0..range.end)
            }
        };
        *has_begun = true;
        let needs_hash = whole == range && !worker.spec.options.skip_checksums;
        let mut hasher = packet
            .as_ref()
            .filter(|first| needs_hash && !writer.forwards_crcs_of(first))
            .map(|_| Hasher::new(writer.layout()));
        if writer.status().len != range.start - whole.start {
            return Err(Error::new(ErrorKind::Changed, "its length changed")).on_target("append to", destination);
        }

        let mut offset = range.start;
        loop {
            let is_end = packet.is_none();
            let flow = match packet {
                Some(packet) => {
                    let len = packet.data.len() as u64;
                    worker.lease.wait(worker.throttle.pay(if is_large { len } else { 0 })).await?;
                    hasher.iter_mut().for_each(|hasher| hasher.update(&packet.data));
                    offset += len;
                    writer.write(packet).await
                }
                None => writer.flush().await,
            };
            match flow.on_target("write", destination)? {
                Flow::Onward if is_end => break,
                Flow::Onward => meter.reach(offset),
                Flow::Rewind(kept) => {
                    (offset, hasher) = (range.start + kept, None);
                    reader = open(offset).await?;
                }
            }
            packet = reader.next().await.reading(source)?;
        }
        drop((slot, stream, reader));

        if offset != range.end {
            return Err(Error::other(format!("it ended after {offset} of {} bytes", range.end))).reading(source);
        }
        let status = Status { modified: -1, ..writer.status().clone() };
        let evidence = writer.close().await.on_target("close", destination)?;
        if file.status.len > SINGLE_READ_BYTES {
            self.check_source_unchanged(file).await?;
        }
        if evidence == Evidence::Unchecked {
            self.verify(file, whole, written, hasher.map(Hasher::finish)).await?;
        }
        Ok(status)
    }

    async fn create(
        &self,
        file: &FileCopy,
        path: &Uri,
        mut shape: NewFile,
        first: Option<&Packet>,
    ) -> Result<Box<dyn Writer>, Failure> {
        if self.worker.spec.options.preserve.checksum_type {
            shape.chunking = match first.map(|packet| &packet.crcs) {
                None => None,
                Some(Some(crcs)) => Some(crcs.chunking),
                Some(None) => {
                    let (store, source) = (self.source_store(file)?, &file.item.source);
                    let checksum = store.checksum(&source.path, file.status.len, store::Flavor::BlockMd5).await;
                    checksum.reading(source)?.map(|checksum| checksum.layout().chunking)
                }
            };
        }
        self.worker.target.create(&path.path, &shape).await.on_target("create", &file.destination)
    }

    pub async fn check_source_unchanged(&self, file: &FileCopy) -> Result<(), Failure> {
        let source = &file.item.source;
        match self.source_store(file)?.stat(&source.path).await.reading(source)? {
            Some(now) if now.is_same_version(&file.status) => Ok(()),
            _ => Err(Error::new(ErrorKind::Changed, "it changed while it was copied")).reading(source),
        }
    }
}
