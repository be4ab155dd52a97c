//! A large file as ranges that any workers copy into parts, which are then joined.
//!
//! Nothing here fails a job. Whatever goes wrong, the file is copied again in one stream, which finds the cause.

use store::{Error, Uri};

use super::Run;
use super::failure::{Blame, Failure};
use super::file::Done;
use super::transfer::{Sink, Transfer};
use crate::random_tag;
use crate::work::{Divided, FileCopy};

/// Keeps the scheduler's list and the NameNode's concat call short.
const MAX_PARTS: u64 = 1000;
/// A file at the threshold gets this many ranges.
const MIN_PARTS: u64 = 4;

impl Run<'_> {
    /// Returns whether the file is left to range tasks.
    pub async fn divide(&self, file: &FileCopy) -> Result<bool, Failure> {
        let (spec, target, len) = (&self.worker.spec, &self.worker.target, file.status.len);
        let block_size = self.preserved_block_size(file).unwrap_or(target.default_block_size());
        let wanted = match spec.options.blocks_per_chunk {
            Some(blocks) => block_size.saturating_mul(blocks.into()),
            None if len < spec.tuning.divide_from_bytes
                || spec.options.direct
                || spec.tuning.max_streams == Some(1) =>
            {
                len
            }
            None => spec.tuning.divide_from_bytes / MIN_PARTS,
        };
        if wanted >= len || !target.capabilities().concat || spec.is_raw {
            return Ok(false);
        }
        let range_len = wanted.max(len.div_ceil(MAX_PARTS)).next_multiple_of(block_size);
        let parent = file.destination.parent();
        let directory = target.stat(&parent.path).await.on_target("look at", &parent)?.unwrap_or_default();
        let is_striped = directory.erasure_policy.is_some()
            || spec.options.preserve.erasure_coding && file.status.erasure_policy.is_some();
        if range_len >= len || is_striped || directory.is_encrypted {
            return Ok(false);
        }
        let tag = format!("{:x}{:x}", random_tag(), random_tag());
        self.report.lock().unwrap().divided.push(Divided { file: file.clone(), range_len, tag });
        Ok(true)
    }

    /// A part gets its name only when it is verified.
    pub async fn range(&self, divided: &Divided, index: usize) {
        let (file, range, target) = (&divided.file, divided.range(index), &self.worker.target);
        let (path, part) = (self.temporary_path(file), self.part_path(divided, index));
        let mut meter = self.worker.meter.start(range.start);
        let mut has_begun = false;
        let result = async {
            let sink = Sink::Create(&path, self.shape(file, &self.attributes(file).await?));
            self.transfer(Transfer { file, range, sink, slot: None, has_begun: &mut has_begun }, &mut meter).await?;
            self.worker.lease.check()?;
            target.rename(&path.path, &part.path, true).await.on_target("publish", &part)
        };
        if result.await.is_err() && has_begun {
            target.delete(&path.path).await.ok();
        }
    }

    pub async fn join(&self, divided: Divided) {
        let parts: Vec<Uri> = (0..divided.part_count()).map(|index| self.part_path(&divided, index)).collect();
        let joined = self.temporary_path(&divided.file);
        let result = self.try_join(&divided.file, &joined, &parts).await;
        let (item, len) = (divided.file.item.clone(), divided.file.status.len);
        if result.is_ok() {
            self.worker.meter.start(len).finish(len);
            return self.record(&item, Ok(Done::Copied { file: divided.file, bytes: len }));
        }
        self.worker.target.delete(&joined.path).await.ok();
        if !self.worker.lease.has_lapsed() {
            for part in &parts {
                self.worker.target.delete(&part.path).await.ok();
            }
        }
        self.entry(&item, None, true).await;
    }

    async fn try_join(&self, file: &FileCopy, joined: &Uri, parts: &[Uri]) -> Result<(), Failure> {
        let (target, destination) = (&self.worker.target, &file.destination);
        let attributes = self.attributes(file).await?;
        self.worker.lease.check()?;
        // Under our own name, the file is swept if we are lost, and so cannot be published late.
        target.rename(&parts[0].path, &joined.path, false).await.on_target("join", destination)?;
        let rest: Vec<String> = parts[1..].iter().map(|part| part.path.clone()).collect();
        target.concat(&joined.path, &rest).await.on_target("join", destination)?;
        self.check_source_unchanged(file).await?;
        let status = target.stat(&joined.path).await.on_target("join", destination)?;
        // Each part was verified, so the length proves the rest: concat moves blocks, not bytes.
        let status = status.filter(|status| status.len == file.status.len);
        let status = status.ok_or_else(|| Error::other("the parts do not add up")).on_target("join", destination)?;
        self.publish(file, joined, &status, &attributes).await
    }

    fn part_path(&self, divided: &Divided, index: usize) -> Uri {
        divided.file.destination.parent().join(&self.worker.attempt.part_name(&divided.tag, index))
    }
}
