//! Tells whether two files hold the same bytes, by the cheapest means that can.

use std::ops::Range;

use bytes::{Buf, Bytes};
use store::{Checksum, ChecksumOptions, Crc64, Details, Error, ErrorKind, Flavor, Hasher, Layout, Location, Status};

use super::decide::Comparison;
use super::{Worker, source};
use crate::model::{CopyError, Mode, Pair, Placement, Proof, Reading, Verify};
use crate::target::Attributes;

/// A pair, with the way to both of its sides.
pub struct Files<'a> {
    pub worker: &'a Worker,
    pub pair: Pair,
    pub source: Location,
    pub destination: Location,
}

impl<'a> Files<'a> {
    pub fn of(worker: &'a Worker, pair: Pair) -> Result<Self, CopyError> {
        let source = worker.stores.locate(&pair.item.source).reading(&pair.item.source)?;
        Ok(Files { worker, source, destination: worker.target_stores.locate(&pair.destination)?, pair })
    }

    pub async fn attributes(&self) -> Result<Attributes, CopyError> {
        let (spec, Pair { source: status, stored, .. }) = (&self.worker.spec, &self.pair);
        let attributes = match stored {
            Some(stored) => Attributes::from_stored(spec, &self.source, status, stored),
            None => Attributes::read(spec, &self.source, status).await,
        };
        attributes.map_err(CopyError::Source)
    }

    pub fn preserved_block_size(&self) -> Option<u64> {
        let preserve = self.worker.spec.options.preserve;
        let is_preserved =
            (preserve.block_size || preserve.checksum_type) && (!self.source.is_object() || self.pair.stored.is_some());
        Some(self.pair.source.block_size).filter(|&size| size > 0 && is_preserved)
    }

    /// Compares the destination with as much of the start of the source.
    pub async fn compare_existing(&self, must_know: bool) -> Result<Comparison, CopyError> {
        let Some(existing) = &self.pair.existing else { return Ok(Comparison::Different) };
        let (spec, range) = (&self.worker.spec, 0..existing.len);
        let sides = [&self.source, &self.destination].map(|side| side.store.properties());
        let verdict = async {
            if spec.options.verify == Verify::ReadBack {
                return self.compare_bytes(range, &self.destination).await.map(Some);
            }
            let digest = |side: &Location, status| side.store.multipart()?.digest(status);
            let digests = digest(&self.source, &self.pair.source).zip(digest(&self.destination, existing));
            // A listing does not show all that can make two objects with equal bytes differ, such as a wrapped key.
            let is_plain = async || {
                let now = self.source.stat().await.map_err(CopyError::Source)?;
                Ok::<_, CopyError>(
                    now.is_some_and(|now| self.source.store.multipart().and_then(|it| it.digest(&now)).is_some()),
                )
            };
            let is_twin = digests.is_some_and(|(ours, theirs)| ours == theirs) && existing.len == self.pair.source.len;
            if is_twin && (!must_know || is_plain().await?) {
                return Ok(Some(true));
            }
            match (must_know, sides.iter().all(|side| side.checksums), sides.map(|side| side.billed_reads)) {
                (false, false, _) => Ok(None),
                (true, _, is_billed) if spec.mode == Mode::Check && is_billed != [false; 2] => {
                    self.check_object(existing, is_billed).await
                }
                (true, ..) | (_, _, [false, false]) => {
                    self.compare(range, &self.destination, Some(existing)).await.map(Some)
                }
                (_, _, is_billed) => self.compare_without_download(existing, is_billed).await,
            }
        };
        let proof = if spec.options.verify == Verify::ReadBack { Proof::Readback } else { Proof::Checksum };
        match verdict.await {
            Ok(Some(true)) => Ok(Comparison::Equal(proof)),
            Ok(Some(false)) => Ok(Comparison::Different),
            Ok(None) => Ok(Comparison::Unknown),
            // A real run would have closed the file that its job was extending, and found a start of the source.
            Err(CopyError::Target(error))
                if error.kind == ErrorKind::Open
                    && spec.mode == Mode::DryRun
                    && self.pair.is_own_copy
                    && spec.options.placement != Placement::Direct =>
            {
                Ok(Comparison::Equal(proof))
            }
            // A target that cannot be read is replaced. One that is open fails at that step.
            Err(CopyError::Target(error)) if error.kind != ErrorKind::Unreachable && spec.mode != Mode::Check => {
                Ok(Comparison::Different)
            }
            // The server may still be able to copy what we may not read.
            Err(CopyError::Source(error))
                if error.kind == ErrorKind::Refused
                    && spec.mode != Mode::Check
                    && self.destination.shares_server_with(&self.source) =>
            {
                Ok(Comparison::Different)
            }
            Err(error) => Err(error),
        }
    }

    /// Downloads only what no checksum can tell of.
    async fn check_object(&self, existing: &Status, is_billed: [bool; 2]) -> Result<Option<bool>, CopyError> {
        if let Some(verdict) = self.compare_without_download(existing, is_billed).await? {
            return Ok(Some(verdict));
        }
        if self.worker.spec.is_diff && self.details(existing).await?.iter().any(|object| object.is_archived) {
            return Ok(None);
        }
        self.compare(0..existing.len, &self.destination, Some(existing)).await.map(Some)
    }

    /// An object is not downloaded for want of a checksum, since that would recur, and be billed, in every run.
    async fn compare_without_download(
        &self,
        existing: &Status,
        is_billed: [bool; 2],
    ) -> Result<Option<bool>, CopyError> {
        let (len, flavor) = (existing.len, Flavor::Composite);
        let (ours, theirs) = tokio::join!(
            self.source.checksum(ChecksumOptions { len, flavor, seen: Some(&self.pair.source) }),
            self.destination.checksum(ChecksumOptions { len, flavor, seen: None })
        );
        let ours = match ours {
            // Times must not stand in for a checksum that exists and could not be had.
            Err(error) if source::may_be_readable_despite(&error) => {
                return Ok((self.worker.spec.mode != Mode::Check).then_some(false));
            }
            ours => ours.map_err(CopyError::Source)?,
        };
        let theirs = theirs?;
        if let Some(verdict) = ours.zip(theirs).and_then(|(ours, theirs)| ours.same_bytes_as(&theirs)) {
            return Ok(Some(verdict));
        }
        Ok(match (is_billed, ours, theirs) {
            ([false, true], _, Some(known)) => Some(self.hash_source(0..len, known.layout()).await?.contains(&known)),
            ([true, false], Some(known), _) if len == self.pair.source.len => Some(
                hash(self.worker, &self.destination, existing, 0..len, known.layout(), false).await?.contains(&known),
            ),
            _ if len == self.pair.source.len => self.compare_crc64s(existing, is_billed).await?,
            _ => None,
        })
    }

    /// No file system keeps such a CRC, so that side is read.
    async fn compare_crc64s(&self, existing: &Status, is_billed: [bool; 2]) -> Result<Option<bool>, CopyError> {
        Ok(match (is_billed, self.details(existing).await?.map(|object| object.crc64)) {
            (_, [Some(ours), Some(theirs)]) => ours.same_bytes_as(theirs),
            ([false, _], [_, Some(crc)]) => {
                Some(has_crc64(self.worker, &self.source, &self.pair.source, crc, true).await?)
            }
            ([_, false], [Some(crc), _]) => {
                Some(has_crc64(self.worker, &self.destination, existing, crc, false).await?)
            }
            _ => None,
        })
    }

    /// Of the source and of the destination.
    async fn details(&self, existing: &Status) -> Result<[Details; 2], CopyError> {
        let (ours, theirs) =
            tokio::join!(details(&self.source, &self.pair.source), details(&self.destination, existing));
        Ok([ours.map_err(CopyError::Source)?, theirs?])
    }

    /// Reads a range of the source and all of `copy`.
    pub async fn compare_bytes(&self, range: Range<u64>, copy: &Location) -> Result<bool, CopyError> {
        let written = look_at_copy(copy).await?;
        if written.len != range.end - range.start {
            return Ok(false);
        }
        let original = source::open_watched(self.worker, &self.source, &self.pair.source, range).await;
        let mut original = original.map_err(CopyError::Source)?;
        let (mut copied, mut theirs) = (copy.open(&written, 0..written.len).await?, Bytes::new());
        while let Some(store::Packet { data: mut ours, .. }) = original.next().await.reading(&self.source)? {
            self.worker.pay(ours.len() as u64).await?;
            while !ours.is_empty() {
                if theirs.is_empty() {
                    match copied.next().await {
                        Ok(Some(packet)) => theirs = packet.data,
                        Err(error) if error.kind != ErrorKind::Corrupt => copy.cannot("read back", Err(error))?,
                        _ => return Ok(false),
                    }
                }
                let len = ours.len().min(theirs.len());
                if ours[..len] != theirs[..len] {
                    return Ok(false);
                }
                ours.advance(len);
                theirs.advance(len);
            }
        }
        Ok(true)
    }

    /// Compares a range of the source with all of `copy`. It reads bytes only where stored checksums cannot tell.
    /// `seen` describes a copy that we have not written to.
    pub async fn compare(&self, range: Range<u64>, copy: &Location, seen: Option<&Status>) -> Result<bool, CopyError> {
        let len = range.end - range.start;
        let of_source = async |flavor| match range.start {
            0 => source::checksum(&self.source, ChecksumOptions { len, flavor, seen: Some(&self.pair.source) }).await,
            _ => Ok(None),
        };
        let of_copy = async |flavor| copy.checksum(ChecksumOptions { len, flavor, seen }).await;
        let (ours, theirs) = tokio::join!(of_source(Flavor::Composite), of_copy(Flavor::Composite));
        let (ours, theirs) = (ours?, theirs?);
        if let (Some(ours), Some(theirs)) = (ours, theirs) {
            let verdict = match (ours.flavor(), theirs.flavor()) {
                (Flavor::Composite, Flavor::BlockMd5) => {
                    of_source(Flavor::BlockMd5).await?.and_then(|ours| ours.same_bytes_as(&theirs))
                }
                (Flavor::BlockMd5, Flavor::Composite) => {
                    of_copy(Flavor::BlockMd5).await?.and_then(|theirs| ours.same_bytes_as(&theirs))
                }
                _ => ours.same_bytes_as(&theirs),
            };
            // Striping changes the MD5 flavor without showing in its layout, so there "different" proves nothing.
            if verdict == Some(true)
                || verdict.is_some() && (ours.flavor(), theirs.flavor()) == (Flavor::Composite, Flavor::Composite)
            {
                return Ok(verdict == Some(true));
            }
        }
        let written = look_at_copy(copy).await?;
        let theirs = theirs.filter(|theirs| theirs.flavor() == Flavor::Composite || written.erasure_policy.is_none());
        let theirs = match theirs {
            Some(theirs) => theirs,
            None => {
                hash(self.worker, copy, &written, 0..len, Layout::single_block(Default::default()), false).await?[0]
            }
        };
        Ok(ours == Some(theirs) || self.hash_source(range, theirs.layout()).await?.contains(&theirs))
    }

    async fn hash_source(&self, range: Range<u64>, layout: Layout) -> Result<[Checksum; 2], CopyError> {
        hash(self.worker, &self.source, &self.pair.source, range, layout, true).await
    }
}

async fn details(file: &Location, seen: &Status) -> store::Result<Details> {
    let Some(objects) = file.store.multipart() else { return Ok(Details::default()) };
    file.cannot("look at", objects.details(file.path(), seen).await)
}

pub async fn look_at_copy(copy: &Location) -> store::Result<Status> {
    copy.cannot("verify", copy.stat().await?.ok_or_else(Error::not_found))
}

pub async fn hash(
    worker: &Worker,
    file: &Location,
    status: &Status,
    range: Range<u64>,
    layout: Layout,
    is_source: bool,
) -> Result<[Checksum; 2], CopyError> {
    let mut hasher = Hasher::new(layout);
    read(worker, file, status, range, is_source, |data| hasher.update(data)).await?;
    Ok(hasher.finish())
}

async fn has_crc64(
    worker: &Worker,
    file: &Location,
    status: &Status,
    crc: Crc64,
    is_source: bool,
) -> Result<bool, CopyError> {
    let mut digest = crc.digest();
    read(worker, file, status, 0..status.len, is_source, |data| digest.update(data)).await?;
    Ok(digest.finalize() == crc.value())
}

async fn read(
    worker: &Worker,
    file: &Location,
    status: &Status,
    range: Range<u64>,
    is_source: bool,
    mut take: impl FnMut(&[u8]),
) -> Result<(), CopyError> {
    let side = if is_source { CopyError::Source } else { CopyError::Target };
    let mut reader = source::open_watched(worker, file, status, range).await.map_err(side)?;
    while let Some(packet) = file.cannot("read", reader.next().await).map_err(side)? {
        worker.pay(if is_source { packet.data.len() as u64 } else { 0 }).await?;
        take(&packet.data);
    }
    Ok(())
}
