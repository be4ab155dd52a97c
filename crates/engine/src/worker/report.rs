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
    /// The task's id, if it may be given up to another host.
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

    /// Counts, logs and records an entry that has been handled without a failure.
    pub fn account_for(&self, pair: &Pair, record: Record) {
        let (spec, mut report) = (&self.worker.spec, self.lock());
        let source = &pair.item.source;
        tracing::debug!("{:?} {source} for {}: {}", record.result, pair.destination, record.reason.in_words());
        if spec.is_logged && !record.is_directory {
            report.log.extend(self.log_lines(pair, &record));
        }
        report.entries += 1;
        report.open.extend((record.is_open && spec.is_mirror).then(|| record.key.clone()));
        report.counters.directories += u64::from(record.is_directory);
        let lacks_attributes = |stored| first_missing(spec, stored, record.is_directory).is_some();
        report.counters.without_attributes += u64::from(pair.stored.as_ref().is_some_and(lacks_attributes));
        record.count(&mut report.counters);
        let is_worth_recording = match record.result {
            FileResult::Skipped => spec.keeps_skips && !record.is_directory || record.is_open,
            _ => spec.mode != Mode::Copy || !record.is_directory,
        };
        if spec.keeps_records && is_worth_recording {
            report.events.push(Event::File(record));
        }
    }

    /// The lines of `-log` for a file, in Apache DistCp's words.
    fn log_lines(&self, pair: &Pair, record: &Record) -> impl Iterator<Item = String> + use<> {
        let (spec, source, is_skipped) = (&self.worker.spec, &pair.item.source, record.result == FileResult::Skipped);
        let (len, old_len) = (record.len, pair.existing.as_ref().map_or(0, |existing| existing.len));
        let (what, name) = (if is_skipped { "FILE_SKIPPED" } else { "FILE_COPIED" }, spec.work_path.join(&record.key));
        let verbose = || format!("{what}: source={source}, size={len} --> target={name}, size={old_len}");
        let lines = [is_skipped.then(|| format!("SKIP: {source}")), spec.options.verbose_log.then(verbose)];
        lines.into_iter().flatten().map(|line| escape_controls(&line))
    }

    /// Counts a change that is not one of the task's entries, such as a withdrawn `_SUCCESS`.
    pub fn note(&self, record: Record) {
        let mut report = self.lock();
        record.count(&mut report.counters);
        report.events.extend(self.worker.spec.keeps_records.then_some(Event::File(record)));
    }

    pub fn remember(&self, key: &str, pair: CachedPair) {
        self.lock().proved.push((key.into(), pair));
    }

    /// Handles an item's final error. Returns its record if `--live`, `-i`, a mirror or a planner lets it be left out.
    /// Otherwise the worker gives the task up to another host, or fails the job.
    pub fn on_failure(&self, item: &Item, error: CopyError) -> Option<Record> {
        let (link, kind) = (&self.worker.link, error.kind()?);
        let (spec, is_of_source) = (&self.worker.spec, matches!(error, CopyError::Source(_)));
        let is_planned = item.role != Role::Unplanned;
        if let Some(reason) = self.reason_to_postpone(item, kind, is_of_source) {
            let record = Record::postponed(item.key.clone(), item.source.clone(), item.len, reason);
            return Some(Record { is_directory: item.is_directory, ..record });
        }
        // A store that is down as a whole is not one bad file.
        let is_forgivable = (is_of_source && spec.options.ignore_failures || spec.is_mirror || is_planned)
            && kind != ErrorKind::Unreachable;
        // A forgivable read error is not blamed on the host: under `-i`, each of many corrupt blocks would cost three
        // workers.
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

    /// Why `--live` or a planner leaves a source with this error to a later run, if it does.
    fn reason_to_postpone(&self, item: &Item, kind: ErrorKind, is_of_source: bool) -> Option<Reason> {
        let (spec, is_planned) = (&self.worker.spec, item.role != Role::Unplanned);
        match kind {
            _ if !spec.is_live && !is_planned => None,
            ErrorKind::NotFound | ErrorKind::NotADirectory if is_planned && is_of_source => Some(Reason::Vanished),
            ErrorKind::Vanished => Some(Reason::Vanished),
            // An open input is left out whole, since its rest could not be added to a merged file later.
            ErrorKind::Open if is_of_source && (spec.conversion.is_some() || is_planned) => Some(Reason::Open),
            _ => None,
        }
    }

    /// Accounts for an entry that is left out.
    pub fn leave_out(&self, failure: Record) {
        let mut report = self.lock();
        report.entries += 1;
        report.ignored.push(failure);
    }
}
