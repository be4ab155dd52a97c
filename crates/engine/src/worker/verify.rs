//! Proves that a copy holds what was sent, or rejects it.

use std::ops::Range;

use store::{Checksum, ChecksumOptions, CombineMode, Error, ErrorKind, Location};

use super::compare::look_at_copy;
use super::copy::FileCopy;
use super::hashing::{Side, hash};
use super::{Worker, source};
use crate::model::{CopyError, Proof, Verify};

/// An object is read back this often before it is deleted as corrupt, since the damage may be in the reading.
const READS_OF_OBJECT: u32 = 4;

impl FileCopy<'_> {
    /// Checks a finished copy of a range. `sent` holds the checksums of the bytes as they went out.
    pub async fn verify(
        &self,
        range: Range<u64>,
        copy: &Location,
        sent: Option<[Checksum; 2]>,
    ) -> Result<Proof, CopyError> {
        let (worker, len) = (self.task.worker, range.end - range.start);
        if worker.spec.options.verify == Verify::Length || len == 0 {
            return self.accept(look_at_copy(copy).await?.len == len, copy).await.map(|()| Proof::Checksum);
        }
        let is_as_sent = match sent {
            Some(sent) => has_checksum(worker, copy, len, &sent).await?,
            None => false,
        };
        let is_equal =
            is_as_sent || look_at_copy(copy).await?.len == len && self.files.compare(range, copy, None).await?;
        self.accept(is_equal, copy).await.map(|()| Proof::Checksum)
    }

    /// Verifies a file that was read in pieces, against a source checksum that covers only the whole.
    pub async fn verify_pieces(&self, copy: &Location) -> Result<(), CopyError> {
        let (files, len) = (self.files, self.files.pair.source.len);
        if source::has_unchecked_reads(files.worker, &files.source) {
            return self.accept(files.compare(0..len, copy, None).await?, copy).await;
        }
        let options = ChecksumOptions { len, combine_mode: CombineMode::Composite, seen: None };
        if files.source.is_object()
            && files.worker.spec.options.verify != Verify::Length
            && let Some(ours) = source::checksum(&files.source, options).await?
            && let Some(theirs) = copy.checksum(options).await?
        {
            return self.accept(ours.same_bytes_as(&theirs) != Some(false), copy).await;
        }
        Ok(())
    }

    /// The final proof of a copy that has `proof` so far. Under `--verify=readback`, both sides are read for it.
    pub async fn read_back(&self, range: Range<u64>, copy: &Location, proof: Proof) -> Result<Proof, CopyError> {
        match self.task.worker.spec.options.verify {
            Verify::Length => Ok(Proof::Length),
            Verify::Checksum => Ok(proof),
            Verify::ReadBack => {
                let (reads, mut is_equal) = (if copy.is_object() { READS_OF_OBJECT } else { 1 }, false);
                for _ in 0..reads {
                    is_equal = is_equal || self.files.compare_bytes(range.clone(), copy).await?;
                }
                self.accept(is_equal, copy).await.map(|()| Proof::Readback)
            }
        }
    }

    /// Fails unless `is_equal`. An object has its name already, and is deleted only if its source is unchanged.
    pub async fn accept(&self, is_equal: bool, copy: &Location) -> Result<(), CopyError> {
        if is_equal {
            return Ok(());
        }
        source::check_unchanged(&self.files.source, &self.files.pair.source).await?;
        self.target.reject(copy).await?;
        Err(mismatch(&self.files.source, &self.files.destination))
    }
}

pub fn mismatch(source: &Location, destination: &Location) -> CopyError {
    Error::new(ErrorKind::Corrupt, format!("Checksum mismatch between {source} and its copy for {destination}")).into()
}

/// False can mean different checksum layouts. The caller must then compare the bytes.
pub async fn has_checksum(worker: &Worker, copy: &Location, len: u64, sent: &[Checksum]) -> Result<bool, CopyError> {
    let written = look_at_copy(copy).await?;
    if written.len != len {
        return Ok(false);
    }
    let stored = match copy.checksum(ChecksumOptions { len, combine_mode: CombineMode::Composite, seen: None }).await? {
        Some(stored) => stored,
        None => hash(worker, copy, &written, 0..len, sent[0].layout(), Side::Target).await?[0],
    };
    Ok(sent.iter().any(|sent| sent.same_bytes_as(&stored) == Some(true)))
}
