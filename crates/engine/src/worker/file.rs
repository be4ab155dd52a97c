//! One entry from start to end: its tries, and what the report says of it.

use std::time::Duration;

use store::{Error, ErrorKind};

use super::Run;
use super::decide::Decision;
use super::failure::{Blame, Failure};
use super::pace::FileMeter;
use super::split::Look;
use crate::Amount;
use crate::work::{FileCopy, IgnoredFailure, Item};

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];

pub enum Done {
    Directory,
    Skipped {
        file: FileCopy,
        by_time: bool,
    },
    Copied {
        file: FileCopy,
        bytes: u64,
    },
    /// Other tasks will finish it.
    Divided,
}

impl Run<'_> {
    /// `was_divided` marks a file whose ranges could not be joined. It goes in one stream, and its bytes are counted.
    pub async fn entry(&self, item: &Item, mut look: Option<Look>, was_divided: bool) {
        let worker = self.worker;
        let mut meter = worker.meter.start(if was_divided { item.len } else { 0 });
        let mut pauses = RETRY_PAUSES.into_iter();
        let result = loop {
            let result = async {
                let slot = worker.lease.wait(worker.slots.take()).await?;
                // Boxed only now, so that the many entries that wait for a slot stay small.
                Box::pin(self.try_entry(item, look.take(), was_divided, slot, &mut meter)).await
            };
            let result = result.await;
            let pause = match &result {
                Err(Failure::Target(error)) if error.kind == ErrorKind::Full => {
                    if worker.slots.shrink() {
                        Some(RETRY_PAUSES[0])
                    } else {
                        pauses.next()
                    }
                }
                Err(Failure::Source(error) | Failure::Target(error)) if error.is_worth_retrying() => pauses.next(),
                _ => None,
            };
            match pause {
                Some(pause) => drop(worker.lease.wait(tokio::time::sleep(pause)).await),
                None => break result,
            }
        };
        if !matches!(result, Ok(Done::Directory | Done::Divided) | Err(Failure::Stopped)) {
            meter.finish(item.len);
        }
        self.record(item, result);
    }

    async fn try_entry(
        &self,
        item: &Item,
        look: Option<Look>,
        was_divided: bool,
        slot: tokio::sync::SemaphorePermit<'_>,
        meter: &mut FileMeter<'_>,
    ) -> Result<Done, Failure> {
        let mut look = match look {
            Some(look) => look,
            None => self.look(item).await?,
        };
        let status =
            look.source.take().ok_or_else(|| Error::new(ErrorKind::NotFound, "it is gone since it was listed"));
        let status = status.reading(&item.source)?;
        if status.is_directory {
            return self.directory_entry(&status, &look).await.map(|()| Done::Directory);
        }
        let mut file = FileCopy { item: item.clone(), status, destination: look.destination, existing: look.existing };
        if file.existing.as_ref().is_some_and(|existing| existing.is_directory) {
            file.destination = self.stand_in(&file.destination, "directory", "file")?;
            file.existing =
                self.worker.target.stat(&file.destination.path).await.on_target("look at", &file.destination)?;
        }
        match self.decide(&mut file).await? {
            Decision::Skip { by_time } => self.repair(&file).await.map(|()| Done::Skipped { file, by_time }),
            Decision::Append { from } => {
                self.append(&file, from, slot, meter).await?;
                Ok(Done::Copied { bytes: file.status.len - from, file })
            }
            Decision::Copy if !was_divided && self.divide(&file).await? => Ok(Done::Divided),
            Decision::Copy => {
                self.copy(&file, slot, meter).await?;
                Ok(Done::Copied { bytes: file.status.len, file })
            }
        }
    }

    pub fn record(&self, item: &Item, result: Result<Done, Failure>) {
        let (spec, mut report) = (&self.worker.spec, self.report.lock().unwrap());
        let options = &spec.options;
        let describe = |what: &str, file: &FileCopy| {
            let (len, old_len) = (file.status.len, file.existing.as_ref().map_or(0, |existing| existing.len));
            format!(
                "{what}: source={}, size={len} --> target={}, size={old_len}",
                item.source,
                spec.work_path.join(&item.key)
            )
        };
        match result {
            Ok(Done::Directory) => report.counters.directories += 1,
            Ok(Done::Skipped { file, by_time }) => {
                report.counters.skipped += Amount::file(file.status.len);
                report.counters.skipped_by_time += u64::from(by_time);
                report.log.extend(spec.is_logged.then(|| format!("SKIP: {}", item.source)));
                report.log.extend(options.verbose_log.then(|| describe("FILE_SKIPPED", &file)));
            }
            Ok(Done::Copied { file, bytes }) => {
                report.counters.copied += Amount::file(bytes);
                report.counters.bytes_expected += file.status.len;
                report.counters.unverified += u64::from(options.skip_checksums);
                report.log.extend(options.verbose_log.then(|| describe("FILE_COPIED", &file)));
            }
            Ok(Done::Divided) | Err(Failure::Stopped) => {}
            // A source that is down as a whole is not one bad file.
            Err(Failure::Source(error)) if options.ignore_failures && error.kind != ErrorKind::Unreachable => {
                report.ignored.push(IgnoredFailure { item: item.clone(), cause: error.message });
            }
            Err(Failure::Source(error) | Failure::Target(error)) => {
                self.worker.failure.get_or_init(|| error.message);
                self.worker.lease.revoke();
            }
        }
    }
}
