//! What a task will tell the master: counters, records and lines for `-log`.

use std::sync::{Mutex, MutexGuard};

use store::ErrorKind;

use super::Worker;
use crate::model::{
    CachedPair, CopyError, Event, FileResult, FromWorker, Item, Mode, Pair, Reason, Record, Report, Role, TaskId,
    escape_controls,
};
use crate::target::first_missing;

pub struct TaskReport<'a> {
    worker: &'a Worker,
    report: Mutex<Report>,
    /// The task's, if it may be given up.
    id: Option<TaskId>,
}

impl<'a> TaskReport<'a> {
    pub fn new(worker: &'a Worker, id: Option<TaskId>) -> Self {
        TaskReport { worker, report: Mutex::default(), id }
    }

    pub fn may_give_up(&self) -> bool {
        self.id.is_some()
    }

    pub fn lock(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap()
    }

    pub fn into_inner(self) -> Report {
        self.report.into_inner().unwrap()
    }

    pub fn account_for(&self, pair: &Pair, record: Record) {
        let (spec, mut report) = (&self.worker.spec, self.lock());
        let (source, is_skipped) = (&pair.item.source, record.result == FileResult::Skipped);
        tracing::debug!("{:?} {source} for {}: {}", record.result, pair.destination, record.reason.in_words());
        if spec.is_logged && !record.is_directory {
            let (len, old_len) = (record.len, pair.existing.as_ref().map_or(0, |existing| existing.len));
            let (what, name) =
                (if is_skipped { "FILE_SKIPPED" } else { "FILE_COPIED" }, spec.work_path.join(&record.key));
            let verbose = || format!("{what}: source={source}, size={len} --> target={name}, size={old_len}");
            let lines = [is_skipped.then(|| format!("SKIP: {source}")), spec.options.verbose_log.then(verbose)];
            report.log.extend(lines.into_iter().flatten().map(|line| escape_controls(&line)));
        }
        report.entries += 1;
        report.open.extend((record.is_open && spec.is_mirror).then(|| record.key.clone()));
        report.counters.directories += u64::from(record.is_directory);
        let lacks_attributes = |stored| first_missing(spec, stored, record.is_directory).is_some();
        report.counters.without_attributes += u64::from(pair.stored.as_ref().is_some_and(lacks_attributes));
        record.count(&mut report.counters);
        let is_news = match record.result {
            FileResult::Skipped => spec.keeps_skips && !record.is_directory || record.is_open,
            _ => spec.mode != Mode::Copy || !record.is_directory,
        };
        if spec.keeps_records && is_news {
            report.events.push(Event::File(record));
        }
    }

    /// For a change beside the task's own entries.
    pub fn note(&self, record: Record) {
        let mut report = self.lock();
        record.count(&mut report.counters);
        report.events.extend(self.worker.spec.keeps_records.then_some(Event::File(record)));
    }

    pub fn remember(&self, key: &str, pair: CachedPair) {
        self.lock().proved.push((key.into(), pair));
    }

    /// The item's record, if `--live`, `-i`, a mirror or a planner lets it be left out. Otherwise the worker gives up,
    /// or the job ends.
    pub fn forgive(&self, item: &Item, error: CopyError) -> Option<Record> {
        let (link, kind) = (&self.worker.link, error.kind()?);
        let (spec, is_of_source) = (&self.worker.spec, matches!(error, CopyError::Source(_)));
        let is_planned = item.role != Role::Unplanned;
        let postponed = match kind {
            ErrorKind::NotFound | ErrorKind::NotADirectory if is_planned && is_of_source => Some(Reason::Vanished),
            ErrorKind::Vanished => Some(Reason::Vanished),
            // An output cannot be extended by the rest of one input.
            ErrorKind::Open if is_of_source && (spec.conversion.is_some() || is_planned) => Some(Reason::Open),
            _ => None,
        };
        if let Some(reason) = postponed.filter(|_| spec.is_live || is_planned) {
            let record = Record::postponed(item.key.clone(), item.source.clone(), item.len, reason);
            return Some(Record { is_directory: item.is_directory, ..record });
        }
        // A store that is down as a whole is not one bad file.
        let is_forgivable = (is_of_source && spec.options.ignore_failures || spec.is_mirror || is_planned)
            && kind != ErrorKind::Unreachable;
        // `-i` is for clusters with many missing or corrupt blocks, and each would cost three workers.
        let may_be_the_host = matches!(kind, ErrorKind::Unreachable | ErrorKind::Disconnected)
            || matches!(kind, ErrorKind::Other | ErrorKind::Corrupt) && !is_forgivable;
        let error = error.into_cause();
        let is_common = is_forgivable && self.worker.is_common_fault(&error);
        if let Some(id) = self.id.filter(|_| may_be_the_host && !is_common) {
            tracing::warn!("leaving the work to another host: {error}");
            if link.check().is_ok() {
                let fault =
                    error.message.strip_prefix(&format!("cannot read {}: ", item.source)).filter(|_| is_forgivable);
                link.tell(FromWorker::GiveUp { id, fault: fault.map(Into::into), cause: error.message });
                link.stop.cancel();
            }
            return None;
        }
        if is_forgivable {
            return Some(item.failure(&error.message));
        }
        tracing::error!("{error}");
        self.lock().events.push(Event::File(item.failure(&error.message)));
        self.worker.failure.get_or_init(|| error.message);
        link.stop.cancel();
        None
    }

    pub fn ignore(&self, failure: Record) {
        let mut report = self.lock();
        report.entries += 1;
        report.ignored.push(failure);
    }
}
