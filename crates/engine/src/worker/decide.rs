//! Skip, append or copy.

use store::{Error, ErrorKind, Status};

use super::Run;
use super::failure::{Blame, Failure};
use crate::work::FileCopy;
use crate::{Existing, Mode, Proof, Reason};

pub enum Decision {
    Skip(Option<Proof>),
    Append { from: u64 },
    Copy,
}

impl Run<'_> {
    /// Its reason goes into `file`.
    pub async fn decide(&self, file: &mut FileCopy) -> Result<Decision, Failure> {
        let spec = &self.worker.spec;
        let writes_in_place = spec.mode == Mode::Copy && (spec.options.direct || spec.options.append);
        if self.is_redo && writes_in_place && self.close_what_was_left(file).await? {
            return Ok(Decision::Copy);
        }
        let Some(existing) = &file.existing else { return Ok(Decision::Copy) };
        let decision;
        (decision, file.reason) = match spec.options.existing {
            _ if spec.replaces_target => (Decision::Copy, Reason::Overwrite),
            Existing::Overwrite => (Decision::Copy, Reason::Overwrite),
            Existing::Keep => (Decision::Skip(None), Reason::Exists),
            Existing::Update => self.decide_update(file, existing).await?,
        };
        if !matches!(decision, Decision::Skip(..)) {
            self.refuse_open_target(file).await?;
        }
        Ok(decision)
    }

    async fn decide_update(&self, file: &FileCopy, existing: &Status) -> Result<(Decision, Reason), Failure> {
        let (spec, source, can) = (&self.worker.spec, &file.status, self.worker.target.capabilities());
        let skip = |proof| (Decision::Skip(Some(proof)), Reason::Equal);
        if source.len == 0 && existing.len == 0 {
            return Ok(skip(Proof::Checksum));
        }
        if source.len == existing.len {
            if can.blocks
                && self.preserved_block_size(file).is_some_and(|size| size != existing.block_size)
                && spec.options.preserve.block_size
            {
                return Ok((Decision::Copy, Reason::BlockSize));
            }
            return Ok(match self.compare_stored(file, source.len).await? {
                Some(true) => skip(if spec.reads_back { Proof::Readback } else { Proof::Checksum }),
                Some(false) => (Decision::Copy, Reason::Content),
                None if !spec.compares_times || source.modified <= existing.modified => skip(Proof::Length),
                None => (Decision::Copy, Reason::Newer),
            });
        }
        let can_append =
            spec.options.append && can.append && existing.erasure_policy.is_none() && !existing.is_encrypted;
        if can_append
            && (1..source.len).contains(&existing.len)
            && self.compare_stored(file, existing.len).await? == Some(true)
        {
            return Ok((Decision::Append { from: existing.len }, Reason::Grown));
        }
        Ok((Decision::Copy, Reason::Length))
    }

    pub async fn refuse_open_target(&self, file: &FileCopy) -> Result<(), Failure> {
        match self.worker.target.is_open(&file.destination.path).await {
            Ok(true) => Err(Error::new(ErrorKind::Open, "another client has it open for writing")),
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
        .on_target("replace", &file.destination)
    }

    /// A lost worker that wrote in place may have left half a file. Returns whether that has to be written anew.
    async fn close_what_was_left(&self, file: &mut FileCopy) -> Result<bool, Failure> {
        let (spec, target, path) = (&self.worker.spec, &self.worker.target, &file.destination);
        let Some(existing) = &file.existing else { return Ok(false) };
        let was_open = target.is_open(&path.path).await.on_target("look at", path)?;
        if spec.options.append {
            if was_open {
                target.force_close(&path.path).await.on_target("close", path)?;
                file.existing = target.stat(&path.path).await.on_target("look at", path)?;
            }
            return Ok(false);
        }
        Ok(was_open || existing.modified >= spec.planned_at)
    }
}
