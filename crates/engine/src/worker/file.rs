//! One entry from start to end: its tries, and what the report says of it.

use std::time::Duration;

use store::{Error, ErrorKind, Status};
use tokio::sync::SemaphorePermit;

use super::decide::Decision;
use super::failure::{Blame, Failure};
use super::meter::FileMeter;
use super::split::Look;
use super::{Run, Worker};
use crate::work::{FileCopy, Item};
use crate::{Amount, Fate, Limit, Mode, Proof, Reason, Record};

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];

#[derive(Default)]
pub struct Retries(usize);

impl Retries {
    /// Waits and returns true, if another try may get past the failure.
    pub async fn pause_after(&mut self, failure: &Failure, worker: &Worker) -> bool {
        let is_full = matches!(failure, Failure::Target(error) if error.kind == ErrorKind::Full);
        let may_pass = matches!(failure, Failure::Source(error) | Failure::Target(error) if error.is_worth_retrying());
        let pause = if is_full && worker.slots.shrink() {
            RETRY_PAUSES[0]
        } else if (is_full || may_pass) && self.0 < RETRY_PAUSES.len() {
            self.0 += 1;
            RETRY_PAUSES[self.0 - 1]
        } else {
            return false;
        };
        worker.lease.wait(tokio::time::sleep(pause)).await.ok();
        true
    }
}

impl Run<'_> {
    /// `was_divided` marks a file whose ranges could not be joined. It goes in one stream, and its bytes are counted.
    pub async fn entry(&self, item: &Item, mut look: Option<Look>, was_divided: bool) {
        let worker = self.worker;
        let (mut meter, mut retries) = (worker.meter.start(if was_divided { item.len } else { 0 }), Retries::default());
        let is_settled = loop {
            let result = async {
                let slot = worker.lease.wait(worker.slots.take()).await?;
                // Boxed only now, so that the many entries that wait for a slot stay small.
                Box::pin(self.try_entry(item, look.take(), was_divided, slot, &mut meter)).await
            };
            match result.await {
                Ok(record) => break record.map(|record| self.account_for(record)).is_some(),
                Err(failure) if retries.pause_after(&failure, worker).await => {}
                Err(failure) => break self.fail(item, failure),
            }
        };
        if is_settled && !item.is_directory {
            meter.finish(Amount::file(item.len));
        }
    }

    /// `None` if other tasks will finish it.
    async fn try_entry(
        &self,
        item: &Item,
        look: Option<Look>,
        was_divided: bool,
        slot: SemaphorePermit<'_>,
        meter: &mut FileMeter<'_>,
    ) -> Result<Option<Record>, Failure> {
        let (worker, mode) = (self.worker, self.worker.spec.mode);
        let Look { source, destination, existing } = match look {
            Some(look) => look,
            None => worker.meter.time(Limit::Metadata, self.look(item)).await?,
        };
        let status = self.still_there(item, source)?;
        let mut file = FileCopy { item: item.clone(), status, destination, existing, reason: Reason::Missing };
        self.allow_shared_name(&mut file)?;
        if mode == Mode::Check {
            return worker.meter.time(Limit::Source, self.check(&file)).await.map(Some);
        }
        if item.is_directory {
            return worker.meter.time(Limit::Metadata, self.directory_entry(&file)).await.map(Some);
        }
        if file.existing.as_ref().is_some_and(|existing| existing.is_directory) {
            file.destination = self.stand_in(&file.destination, "directory", "file")?;
            file.existing = None;
            if self.makes_directories() {
                file.existing =
                    worker.target.stat(&file.destination.path).await.on_target("look at", &file.destination)?;
            }
        }
        let (from, proof) = match worker.meter.time(Limit::Metadata, self.decide(&mut file)).await? {
            Decision::Skip(proof) => {
                if mode == Mode::Copy {
                    self.repair(&file).await?;
                }
                return Ok(Some(self.done(&file, Fate::Skipped, 0, proof)));
            }
            Decision::Append { from } if mode == Mode::DryRun => (from, None),
            Decision::Append { from } => (from, Some(self.append(&file, from, slot, meter).await?)),
            Decision::Copy if mode == Mode::DryRun => (0, None),
            Decision::Copy if !was_divided && self.divide(&file).await? => return Ok(None),
            Decision::Copy => (0, Some(self.copy(&file, slot, meter).await?)),
        };
        Ok(Some(self.done(&file, Fate::Copied, file.status.len - from, proof)))
    }

    /// The source's status now, unless it is no longer what was listed.
    pub fn still_there(&self, item: &Item, now: Option<Status>) -> Result<Status, Failure> {
        let source = &item.source;
        let has_implied_directories = |store: &dyn store::Store| store.capabilities().implied_directories;
        let error = match now {
            Some(status) if status.is_directory == item.is_directory => return Ok(status),
            _ if item.is_directory && has_implied_directories(&*self.worker.stores.get(source).reading(source)?) => {
                if now.is_none() || has_implied_directories(&*self.worker.target) {
                    return Ok(Status { is_directory: true, ..Status::default() });
                }
                Error::refused("it is both a key and a prefix of keys, which the target cannot hold under one name")
            }
            Some(_) => Error::refused("it has changed between file and directory since it was listed"),
            None => Error::new(ErrorKind::NotFound, "it is gone since it was listed"),
        };
        Err(error).reading(source)
    }

    /// Between two object stores, a file and a directory of one name are not in each other's way.
    fn allow_shared_name(&self, file: &mut FileCopy) -> Result<(), Failure> {
        if file.existing.as_ref().is_some_and(|existing| existing.is_directory != file.status.is_directory)
            && self.worker.target.capabilities().implied_directories
            && self.source_store(file)?.capabilities().implied_directories
        {
            file.existing = file.status.is_directory.then(|| file.status.clone());
        }
        Ok(())
    }

    /// The record of a file that was copied or skipped, whose lines also go to `-log`.
    pub fn done(&self, file: &FileCopy, fate: Fate, bytes: u64, proof: Option<Proof>) -> Record {
        let (spec, source, is_skipped) = (&self.worker.spec, &file.item.source, fate == Fate::Skipped);
        let name = spec.work_path.join(&file.item.key);
        if spec.is_logged {
            let log = &mut self.report.lock().unwrap().log;
            let (len, old_len) = (file.status.len, file.existing.as_ref().map_or(0, |existing| existing.len));
            let what = if is_skipped { "FILE_SKIPPED" } else { "FILE_COPIED" };
            log.extend(is_skipped.then(|| format!("SKIP: {source}")));
            log.extend(
                spec.options
                    .verbose_log
                    .then(|| format!("{what}: source={source}, size={len} --> target={name}, size={old_len}")),
            );
        }
        let is_at_target = !is_skipped || proof.is_some_and(|proof| proof != Proof::Length);
        let is_stand_in = file.destination != name && !self.worker.target.capabilities().implied_directories;
        Record {
            proof,
            bytes_read: bytes,
            bytes_written: bytes,
            is_provisional: spec.mode == Mode::Copy && (spec.options.atomic || is_stand_in),
            movable: (spec.options.delete_sources && is_at_target).then(|| file.status.clone().into()),
            ..file.record(fate, file.reason)
        }
    }

    pub fn account_for(&self, record: Record) {
        let (spec, mut report) = (&self.worker.spec, self.report.lock().unwrap());
        report.entries += 1;
        report.counters.directories += u64::from(record.is_directory);
        record.count(&mut report.counters);
        let is_news = match record.fate {
            Fate::Skipped => spec.keeps_skips && !record.is_directory,
            _ => spec.mode != Mode::Copy || !record.is_directory,
        };
        if spec.keeps_records && is_news {
            report.records.push(record);
        }
    }

    /// Returns whether the job goes on.
    pub fn fail(&self, item: &Item, failure: Failure) -> bool {
        let mut report = self.report.lock().unwrap();
        match failure {
            Failure::Stopped => false,
            // A source that is down as a whole is not one bad file.
            Failure::Source(error)
                if self.worker.spec.options.ignore_failures && error.kind != ErrorKind::Unreachable =>
            {
                report.entries += 1;
                report.ignored.push(item.failure(Reason::Error, &error.message));
                true
            }
            Failure::Source(error) | Failure::Target(error) => {
                report.records.push(item.failure(Reason::Error, &error.message));
                self.worker.failure.get_or_init(|| error.message);
                self.worker.lease.revoke();
                false
            }
        }
    }
}
