//! Tells whether two files hold the same bytes, by the cheapest means that can.

use std::ops::Range;

use bytes::{Buf, Bytes};
use store::{Checksum, ChecksumOptions, CombineMode, Details, Error, ErrorKind, Layout, Location, Status};

use super::decide::Comparison;
use super::hashing::{Side, crc32c, has_crc64, hash};
use super::pairing::Files;
use super::source;
use crate::model::{CopyError, Mode, Placement, Proof, Reading, Verify};

impl Files<'_> {
    /// Compares the destination with the start of the source, up to the destination's length.
    pub async fn compare_existing(&self, must_know: bool) -> Result<Comparison, CopyError> {
        let Some(existing) = &self.pair.existing else { return Ok(Comparison::Different) };
        let spec = &self.worker.spec;
        let proof = if spec.options.verify == Verify::ReadBack { Proof::Readback } else { Proof::Checksum };
        match self.is_prefix(existing, must_know).await {
            Ok(Some(true)) => Ok(Comparison::Equal(proof)),
            Ok(Some(false)) => Ok(Comparison::Different),
            Ok(None) => Ok(Comparison::Unknown),
            // A real run would first have closed the file that this job was appending to, and found it a prefix.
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

    /// Whether the source starts with the bytes of `existing`. `None` if no checksum can tell and nothing is read.
    async fn is_prefix(&self, existing: &Status, must_know: bool) -> Result<Option<bool>, CopyError> {
        let (spec, range) = (&self.worker.spec, 0..existing.len);
        let sides = [&self.source, &self.destination].map(|side| side.store.properties());
        if spec.options.verify == Verify::ReadBack {
            return self.compare_bytes(range, &self.destination).await.map(Some);
        }
        if self.has_same_digest(existing, must_know).await? {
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
    }

    /// Whether both are objects, and their statuses show equal digests.
    async fn has_same_digest(&self, existing: &Status, must_know: bool) -> Result<bool, CopyError> {
        let digest = |side: &Location, status: &Status| side.store.multipart()?.digest(status);
        let digests = digest(&self.source, &self.pair.source).zip(digest(&self.destination, existing));
        let is_twin = digests.is_some_and(|(ours, theirs)| ours == theirs) && existing.len == self.pair.source.len;
        if !is_twin || !must_know {
            return Ok(is_twin);
        }
        // Equal digests do not suffice if a client has encrypted the object, and only a stat shows that.
        let now = self.source.stat().await.map_err(CopyError::Source)?;
        Ok(now.is_some_and(|now| digest(&self.source, &now).is_some()))
    }

    /// For a check: downloads an object only if no stored checksum can decide.
    async fn check_object(&self, existing: &Status, is_billed: [bool; 2]) -> Result<Option<bool>, CopyError> {
        if let Some(verdict) = self.compare_without_download(existing, is_billed).await? {
            return Ok(Some(verdict));
        }
        if self.worker.spec.is_diff && self.details(existing).await?.iter().any(|object| object.is_archived) {
            return Ok(None);
        }
        self.compare(0..existing.len, &self.destination, Some(existing)).await.map(Some)
    }

    /// Compares by stored checksums, or by reading the side that is free. A download would be billed in every run.
    async fn compare_without_download(
        &self,
        existing: &Status,
        is_billed: [bool; 2],
    ) -> Result<Option<bool>, CopyError> {
        let (len, combine_mode) = (existing.len, CombineMode::Composite);
        let (ours, theirs) = tokio::join!(
            self.source.checksum(ChecksumOptions { len, combine_mode, seen: Some(&self.pair.source) }),
            self.destination.checksum(ChecksumOptions { len, combine_mode, seen: None })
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
                hash(self.worker, &self.destination, existing, 0..len, known.layout(), Side::Target)
                    .await?
                    .contains(&known),
            ),
            _ if len == self.pair.source.len => self.compare_crc64s(existing, is_billed).await?,
            _ => None,
        })
    }

    /// Compares by an object's CRC-64. No file system keeps one, so a side that is not an object is read.
    async fn compare_crc64s(&self, existing: &Status, is_billed: [bool; 2]) -> Result<Option<bool>, CopyError> {
        Ok(match (is_billed, self.details(existing).await?.map(|object| object.crc64)) {
            (_, [Some(ours), Some(theirs)]) => ours.same_bytes_as(theirs),
            ([false, _], [_, Some(crc)]) => {
                Some(has_crc64(self.worker, &self.source, &self.pair.source, crc, Side::Source).await?)
            }
            ([_, false], [Some(crc), _]) => {
                Some(has_crc64(self.worker, &self.destination, existing, crc, Side::Target).await?)
            }
            _ => None,
        })
    }

    /// The details of the source and of the destination, in that order.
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
        let mut copied = source::open_watched(self.worker, copy, &written, 0..written.len).await?;
        let mut theirs = Bytes::new();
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
    /// Pass the copy's status as `seen` only if we have not written to it since.
    pub async fn compare(&self, range: Range<u64>, copy: &Location, seen: Option<&Status>) -> Result<bool, CopyError> {
        let len = range.end - range.start;
        let of_source = async |combine_mode| match range.start {
            0 => {
                source::checksum(&self.source, ChecksumOptions { len, combine_mode, seen: Some(&self.pair.source) })
                    .await
            }
            _ => Ok(None),
        };
        let of_copy = async |combine_mode| copy.checksum(ChecksumOptions { len, combine_mode, seen }).await;
        let (ours, theirs) = tokio::join!(of_source(CombineMode::Composite), of_copy(CombineMode::Composite));
        let (ours, theirs) = (ours?, theirs?);
        if let (Some(ours), Some(theirs)) = (ours, theirs) {
            let verdict = match (ours.combine_mode(), theirs.combine_mode()) {
                (CombineMode::Composite, CombineMode::BlockMd5) => {
                    of_source(CombineMode::BlockMd5).await?.and_then(|ours| ours.same_bytes_as(&theirs))
                }
                (CombineMode::BlockMd5, CombineMode::Composite) => {
                    of_copy(CombineMode::BlockMd5).await?.and_then(|theirs| ours.same_bytes_as(&theirs))
                }
                _ => ours.same_bytes_as(&theirs),
            };
            // Striping changes the MD5 checksum without showing in its layout, so there "different" proves nothing.
            if verdict == Some(true)
                || verdict.is_some()
                    && (ours.combine_mode(), theirs.combine_mode()) == (CombineMode::Composite, CombineMode::Composite)
            {
                return Ok(verdict == Some(true));
            }
        }
        let written = look_at_copy(copy).await?;
        let theirs =
            theirs.filter(|theirs| theirs.combine_mode() == CombineMode::Composite || written.erasure_policy.is_none());
        let theirs = match theirs {
            Some(theirs) => theirs,
            None => crc32c(self.worker, copy, &written, len, Side::Target).await?,
        };
        Ok(ours == Some(theirs) || self.hash_source(range, theirs.layout()).await?.contains(&theirs))
    }

    async fn hash_source(&self, range: Range<u64>, layout: Layout) -> Result<[Checksum; 2], CopyError> {
        hash(self.worker, &self.source, &self.pair.source, range, layout, Side::Source).await
    }
}

async fn details(file: &Location, seen: &Status) -> store::Result<Details> {
    let Some(objects) = file.store.multipart() else { return Ok(Details::default()) };
    file.cannot("look at", objects.details(file.path(), seen).await)
}

pub async fn look_at_copy(copy: &Location) -> store::Result<Status> {
    copy.cannot("verify", copy.stat().await?.ok_or_else(Error::not_found))
}
