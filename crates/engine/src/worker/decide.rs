//! Skip, append or copy.

use store::{Error, ErrorKind, Status};

use super::Run;
use super::failure::{Blame, Failure};
use crate::Existing;
use crate::work::FileCopy;

pub enum Decision {
    Skip { by_time: bool },
    Append { from: u64 },
    Copy,
}

impl Run<'_> {
    pub async fn decide(&self, file: &mut FileCopy) -> Result<Decision, Failure> {
        let spec = &self.worker.spec;
        if self.is_redo && (spec.options.direct || spec.options.append) && self.close_what_was_left(file).await? {
            return Ok(Decision::Copy);
        }
        let Some(existing) = &file.existing else { return Ok(Decision::Copy) };
        let decision = match spec.options.existing {
            _ if spec.replaces_target => Decision::Copy,
            Existing::Overwrite => Decision::Copy,
            Existing::Keep => Decision::Skip { by_time: false },
            Existing::Update => self.decide_update(file, existing).await?,
        };
        if !matches!(decision, Decision::Skip { .. }) {
            self.refuse_open_target(file).await?;
        }
        Ok(decision)
    }

    async fn decide_update(&self, file: &FileCopy, existing: &Status) -> Result<Decision, Failure> {
        let (spec, source, can) = (&self.worker.spec, &file.status, self.worker.target.capabilities());
        let needs_other_blocks =
            spec.options.preserve.block_size && can.blocks && source.block_size != existing.block_size;
        if source.len == 0 && existing.len == 0 {
            return Ok(Decision::Skip { by_time: false });
        }
        if source.len == existing.len && !needs_other_blocks {
            return Ok(match self.compare_stored(file, source.len).await? {
                Some(true) => Decision::Skip { by_time: false },
                None if !spec.compares_times || source.modified <= existing.modified => {
                    Decision::Skip { by_time: true }
                }
                _ => Decision::Copy,
            });
        }
        let can_append =
            spec.options.append && can.append && existing.erasure_policy.is_none() && !existing.is_encrypted;
        if can_append
            && (1..source.len).contains(&existing.len)
            && self.compare_stored(file, existing.len).await? == Some(true)
        {
            return Ok(Decision::Append { from: existing.len });
        }
        Ok(Decision::Copy)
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
