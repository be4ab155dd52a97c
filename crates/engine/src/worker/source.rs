//! Reads sources. Where bytes come without CRCs, a whole file is checked against the checksum that its store has.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use store::{
    Change, Checksum, ChecksumOptions, CombineMode, Error, ErrorKind, Hasher, Layout, Location, Packet, Reader, Status,
};

use super::Worker;
use super::pairing::Files;
use crate::model::stall::with_stall_limit;
use crate::model::transfer::Content;
use crate::model::{CopyError, FileMeter, Limit, Reading, Verify};

/// Whether we have to detect bytes that are damaged on their way from this store.
pub fn has_unchecked_reads(worker: &Worker, source: &Location) -> bool {
    source.store.properties().unchecked_reads && worker.spec.options.verify != Verify::Length
}

pub fn may_be_readable_despite(checksum_error: &Error) -> bool {
    !matches!(checksum_error.kind, ErrorKind::NotFound | ErrorKind::Changed | ErrorKind::Open | ErrorKind::Unreachable)
}

/// The source's stored checksum. `None` also if the store fails to give it, since the file can be read instead.
pub async fn checksum(source: &Location, options: ChecksumOptions<'_>) -> Result<Option<Checksum>, CopyError> {
    match source.checksum(options).await {
        Err(error) if may_be_readable_despite(&error) => {
            tracing::warn!("there is no checksum, so the file is read instead: {error}");
            Ok(None)
        }
        stored => stored.map_err(CopyError::Source),
    }
}

/// Opens a source. Where reads come without CRCs, only a whole file is checked; `verify_pieces` checks the rest.
pub async fn open(
    worker: &Worker,
    source: &Location,
    status: &Status,
    range: Range<u64>,
) -> Result<Box<dyn Reader>, CopyError> {
    if !has_unchecked_reads(worker, source) || range.is_empty() || range != (0..status.len) {
        return open_watched(worker, source, status, range).await.map_err(CopyError::Source);
    }
    let seen = Some(status).filter(|status| status.is_open);
    let stored =
        checksum(source, ChecksumOptions { len: status.len, combine_mode: CombineMode::Composite, seen }).await?;
    let hasher = Some(Hasher::new(stored.map_or(Layout::single_block(Default::default()), |stored| stored.layout())));
    let inner = open_watched(worker, source, status, range).await.map_err(CopyError::Source)?;
    Ok(Box::new(Checked {
        inner,
        hasher,
        stored,
        source: source.clone(),
        status: status.clone(),
        stall_limit: stall_limit(worker),
    }))
}

pub async fn check_unchanged(source: &Location, seen: &Status) -> Result<(), CopyError> {
    match source.store.stat(source.path()).await.reading(source)? {
        Some(now) if now.still_holds(seen) => Ok(()),
        _ => Err(Error::new(ErrorKind::Changed, "it changed while it was copied")).reading(source),
    }
}

/// Under `--live`, the status of the part of a file that can be copied now. `before` is the status that the last try
/// saw, and `was_changed` says that the try failed because the file changed.
pub async fn readable_part(
    source: &Location,
    now: Status,
    (before, was_changed): (&Status, bool),
) -> Result<Status, CopyError> {
    let Some(file_system) = source.store.file_system() else { return Ok(now) };
    Ok(match file_system.readable_len(source.path()).await.reading(source)? {
        Some(len) => Status { len, is_open: true, ..now },
        // A local disk does not tell who writes, and some writers close the file after each append.
        None => Status { is_open: was_changed && now.id == before.id && now.len > before.len, ..now },
    })
}

/// Unless HDFS has frozen its length, a file that is open grows inside its snapshots, and no report ever tells of it.
pub async fn refuse_open_in_snapshot(source: &Location) -> Result<(), CopyError> {
    let Some((directory, rest)) = source.path().split_once("/.snapshot/") else { return Ok(()) };
    if !source.is_open().await.map_err(CopyError::Source)? {
        return Ok(());
    }
    let (snapshot, key) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let directory = if directory.is_empty() { "/" } else { directory };
    // Only a file whose length is frozen in the snapshot can differ from its live self.
    match source.file_system()?.snapshot_diff(directory, snapshot, None).await {
        Ok(changes) if changes.contains(&Change::Modified(key.into())) => Ok(()),
        _ => {
            let cause = "it is open for writing, and the snapshot has not fixed its length; \
                         dfs.namenode.snapshot.capture.openfiles on the NameNode would";
            Err(Error::new(ErrorKind::Open, cause)).reading(source)
        }
    }
}

/// Fails if the source is open for writing. A file in a snapshot is left to [`refuse_open_in_snapshot`].
pub async fn refuse_open(source: &Location) -> Result<(), CopyError> {
    match !source.path().contains("/.snapshot/") && source.is_open().await.map_err(CopyError::Source)? {
        true => Err(Error::new(ErrorKind::Open, "it is open for writing")).reading(source),
        false => Ok(()),
    }
}

/// A range of a pair's source, at the pace of the worker's share.
pub struct FileContent<'a, 'm> {
    files: &'a Files<'a>,
    meter: &'a mut FileMeter<'m>,
    range: Range<u64>,
    offset: u64,
    reader: Option<Box<dyn Reader>>,
}

impl<'a, 'm> FileContent<'a, 'm> {
    pub async fn open(
        files: &'a Files<'a>,
        range: Range<u64>,
        meter: &'a mut FileMeter<'m>,
    ) -> Result<Self, CopyError> {
        let mut content = FileContent { files, meter, offset: range.start, range, reader: None };
        content.rewind(0).await.map(|()| content)
    }
}

impl Content for FileContent<'_, '_> {
    async fn next(&mut self) -> Result<Option<Packet>, CopyError> {
        let (Files { worker, pair, source, .. }, Some(reader)) = (self.files, &mut self.reader) else {
            return Ok(None);
        };
        self.meter.reach(self.offset);
        let packet = worker.meter.time(Limit::Source, reader.next()).await.reading(source)?;
        let len = packet.as_ref().map_or(0, |packet| packet.data.len() as u64);
        self.offset += len;
        // A small file has paid ahead.
        worker.pay(if pair.source.len >= worker.spec.tuning.large_from_bytes { len } else { 0 }).await?;
        Ok(packet)
    }

    async fn rewind(&mut self, kept: u64) -> Result<(), CopyError> {
        let Files { worker, pair, source, .. } = self.files;
        (self.reader, self.offset) = (None, self.range.start + kept);
        let opened = open(worker, source, &pair.source, self.offset..self.range.end);
        self.reader = Some(worker.meter.time(Limit::Source, opened).await?);
        Ok(())
    }
}

/// A master notices a stuck worker, but a mirror's worker always makes some progress. So its reads get a stall limit.
fn stall_limit(worker: &Worker) -> Option<Duration> {
    worker.spec.tuning.stall_limit.filter(|_| worker.spec.is_mirror)
}

/// Opens a file on either side, with the worker's stall limit.
pub async fn open_watched(
    worker: &Worker,
    file: &Location,
    status: &Status,
    range: Range<u64>,
) -> store::Result<Box<dyn Reader>> {
    Ok(with_stall_limit(file.open(status, range).await?, stall_limit(worker)))
}

/// A reader of a whole file that fails at the end if the bytes do not match the stored checksum.
struct Checked {
    inner: Box<dyn Reader>,
    hasher: Option<Hasher>,
    stored: Option<Checksum>,
    source: Location,
    status: Status,
    stall_limit: Option<Duration>,
}

impl Checked {
    async fn is_sound(&mut self, arrived: [Checksum; 2]) -> store::Result<bool> {
        match self.stored {
            Some(stored) if arrived.contains(&stored) => Ok(true),
            Some(Checksum::Composite { .. } | Checksum::BlockMd5 { crcs_per_block: 0, .. }) => Ok(false),
            // Blocks of unequal lengths give an MD5 that follows from no layout, so a second read decides.
            _ => {
                let again = self.source.store.open(self.source.path(), &self.status, 0..self.status.len).await?;
                let again = with_stall_limit(again, self.stall_limit);
                Ok(store::checksums_of(again, arrived[0].layout()).await?[0] == arrived[0])
            }
        }
    }
}

#[async_trait]
impl Reader for Checked {
    async fn next(&mut self) -> store::Result<Option<Packet>> {
        if let Some(packet) = self.inner.next().await? {
            self.hasher.iter_mut().for_each(|hasher| hasher.update(&packet.data));
            return Ok(Some(packet));
        }
        if let Some(hasher) = self.hasher.take()
            && !self.is_sound(hasher.finish()).await?
        {
            return Err(Error::new(
                ErrorKind::Corrupt,
                "Checksum mismatch between the file and the bytes that arrived",
            ));
        }
        Ok(None)
    }
}
