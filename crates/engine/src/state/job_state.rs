//! A running job's state: its facts, its progress, and the journal and the log that it writes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tokio::sync::watch;

use super::{Facts, History, Journal, JournalWriter, Owner};
use crate::model::keys::{TreeKey, TreeMap};
use crate::model::{
    Amount, CopySpec, Event, FileResult, JobError, JobResult, Outcome, Phase, PlannedMoves, Policies, Progress, Proof,
    Reason, Record, escape_controls,
};

const CLAIMS_PER_LINE: usize = 10_000;
/// Beyond this many failures, only their keys are kept.
const MAX_CAUSES: usize = 10_000;

/// How much of its journal a job takes into its next attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Carry {
    /// All that the run has done.
    Run,
    /// What it has put into the target.
    Job,
    Nothing,
}

pub struct JobState {
    pub facts: Facts,
    pub progress: Progress,
    /// Keys at and below which nothing may be deleted.
    pub protected: BTreeSet<String>,
    /// The listed entries that are copied, skipped or left out.
    pub accounted_entries: u64,
    /// The listed markers whose turn has not come.
    pub held_markers: u64,
    /// The keys at which the target is not as listed, each with the cause if that is a failure.
    pub incomplete: TreeMap<Option<String>>,
    /// The directories that the listing could not read.
    pub unlistable: BTreeSet<String>,
    /// A mirror's sources that are open for writing.
    pub open_files: Vec<String>,
    /// Set for a mirror. Only its facts are saved, since it has no end at which to read its events.
    pub is_endless: bool,
    /// The moves of a snapshot job.
    pub moves: Option<PlannedMoves>,
    /// By their keys, the directories that get their policies at the commit.
    pub policies: Vec<(String, Policies)>,
    pub journal: Journal,
    writer: JournalWriter,
    watchers: watch::Sender<Progress>,
    log_path: PathBuf,
    log: Option<BufWriter<File>>,
}

impl JobState {
    /// Replays the journal that `scratch` holds.
    pub fn load(scratch: &Path, watchers: watch::Sender<Progress>) -> io::Result<Self> {
        let (journal, mut facts) = (Journal::within(scratch), Facts::default());
        journal.events()?.try_for_each(|event| event.map(|event| facts.apply(event)))?;
        Ok(JobState {
            facts,
            progress: Progress::default(),
            protected: BTreeSet::new(),
            accounted_entries: 0,
            held_markers: 0,
            incomplete: TreeMap::new(),
            unlistable: BTreeSet::new(),
            open_files: Vec::new(),
            is_endless: false,
            moves: None,
            policies: Vec::new(),
            writer: journal.writer()?,
            journal,
            watchers,
            log_path: scratch.join("log"),
            log: None,
        })
    }

    pub fn record(&mut self, event: Event) -> io::Result<()> {
        if !self.is_endless {
            self.writer.add(&event)?;
        }
        if let Event::File(Record { result: FileResult::Failed, key, source, len, detail, .. }) = &event {
            let path = source.as_ref().map_or_else(|| key.clone(), ToString::to_string);
            self.progress.failure(path, *len, detail.as_deref().unwrap_or_default());
        }
        self.facts.apply(event);
        Ok(())
    }

    /// Counts a file that needs no worker as listed and as done.
    pub fn account_for_file(&mut self, len: u64) {
        self.progress.listed += Amount::file(len);
        self.progress.done += Amount::file(len);
        self.accounted_entries += 1;
    }

    /// Counts the entries that a worker has finished, and writes its lines for `-log`.
    pub fn account_for_task(&mut self, entries: u64, log: &[String]) -> io::Result<()> {
        self.accounted_entries += entries;
        log.iter().try_for_each(|line| self.log(line))
    }

    /// For a record that no worker has counted.
    pub fn count_and_record(&mut self, record: Record, keeps_records: bool) -> io::Result<()> {
        record.count(&mut self.progress.counters);
        if keeps_records || record.result == FileResult::Failed { self.record(Event::File(record)) } else { Ok(()) }
    }

    /// For a failure that `-i` forgives, or a source that `--live` leaves to a later run.
    pub fn leave_out(&mut self, record: Record, spec: &CopySpec) -> io::Result<()> {
        let source = record.source.as_ref().map(ToString::to_string).unwrap_or_default();
        self.protected.extend(spec.options.delete.then(|| record.key.clone()));
        self.note_incomplete(&record.key, record.detail.as_deref());
        self.unlistable.extend((record.reason == Reason::Unlistable).then(|| record.key.clone()));
        let Some(cause) = &record.detail else {
            let what = if record.reason == Reason::Vanished { "VANISHED" } else { "POSTPONED" };
            self.log(&escape_controls(&format!("{what}: {source}")))?;
            if !spec.is_mirror {
                self.progress.notice(format!("Not copied: {source}: {}", record.reason.in_words()));
            }
            return self.count_and_record(record, spec.keeps_records);
        };
        self.progress.counters.failed += Amount::file(record.len);
        self.log(&escape_controls(&format!("FAIL: {source} - {cause}")))?;
        self.progress.notice(format!("{}: {cause}", spec.excuse()));
        self.record(Event::File(record))
    }

    /// Notes that the target lacks something at this key, so that no marker is published above it.
    pub fn note_incomplete(&mut self, key: &str, cause: Option<&str>) {
        let cause = cause.map(|cause| if self.incomplete.len() < MAX_CAUSES { cause } else { "it failed" });
        let known = self.incomplete.entry(TreeKey(key.into())).or_default();
        *known = known.take().or(cause.map(Into::into));
    }

    /// Returns the journal's length. Afterwards its local file is whole.
    pub fn flush(&mut self) -> io::Result<u64> {
        self.writer.flush()
    }

    /// Saves the journal as it is now, and returns that length. The state may go on changing meanwhile.
    pub fn save(&mut self, owner: Option<&Owner>) -> impl Future<Output = Result<u64, JobError>> + Send + use<> {
        let (len, journal, saver) = (self.flush(), self.journal.clone(), owner.map(|owner| owner.saver.clone()));
        let whole = self.is_endless.then(|| self.facts.as_journal());
        async move {
            let len = len?;
            let Some(saver) = saver else { return Ok(len) };
            match whole {
                Some(lines) => saver.lock().await.save_whole(&journal, lines?).await.map(|()| len),
                None => saver.lock().await.save(&journal, len).await.map(|()| len),
            }
        }
    }

    pub fn history(&mut self) -> io::Result<History> {
        self.flush()?;
        History::read(&self.journal)
    }

    /// Starts the journal anew, with what still holds. Its owner must not have saved it yet.
    pub fn compact(&mut self, history: &History, carry: Carry) -> io::Result<()> {
        if self.flush()? == 0 {
            return Ok(());
        }
        let (old_events, lasting) = (self.journal.events()?, std::mem::take(&mut self.facts).lasting_events());
        fs::remove_file(&self.journal.0)?;
        self.writer = self.journal.writer()?;
        // An empty journal is never saved, and so would not replace the old one.
        self.record(Event::Claimed(Vec::new()))?;
        if carry == Carry::Nothing {
            return Ok(());
        }
        lasting.into_iter().try_for_each(|event| self.record(event))?;
        history.claims.chunks(CLAIMS_PER_LINE).try_for_each(|claims| self.record(Event::Claimed(claims.into())))?;
        history.inherited.values().try_for_each(|output| self.record(Event::Inherited(output.clone())))?;
        for output in history.outputs.values() {
            self.record(Event::Publishing(output.clone()))?;
            self.record(Event::Published { id: output.id, key: output.key.clone(), proof: Some(Proof::Checksum) })?;
        }
        let outputs: BTreeSet<u64> =
            history.outputs.values().chain(history.inherited.values()).map(|it| it.id).collect();
        for event in old_events {
            let event = event?;
            if let Event::File(record @ Record { source: Some(source), output: None, .. }) = &event
                && carry == Carry::Job
                && self.facts.has_deleted_sources
                && record.lets_source_go()
            {
                self.record(Event::Moved(
                    source.clone(),
                    record.len,
                    record.version.as_ref().and_then(|it| it.modified),
                ))?;
            }
            match event {
                Event::File(record) if record.result == FileResult::Deleted && carry == Carry::Run => {
                    self.count_and_record(record, true)?;
                }
                Event::File(record) if record.output.is_some_and(|id| outputs.contains(&id)) => {
                    self.record(Event::File(record))?;
                }
                event @ (Event::Numbered { .. } | Event::Moved(..)) => self.record(event)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn enter(&mut self, phase: Phase) {
        self.progress.phase = phase;
        self.publish();
    }

    pub fn publish(&self) {
        self.watchers.send_if_modified(|seen| {
            let is_new = *seen != self.progress;
            if is_new {
                seen.clone_from(&self.progress);
            }
            is_new
        });
    }

    pub fn outcome(&self, result: JobResult) -> Outcome {
        Outcome { result, progress: self.progress.clone() }
    }

    pub fn log(&mut self, record: &str) -> io::Result<()> {
        writeln!(self.open_log()?, "{record}")
    }

    /// The local file with all records for `-log` so far.
    pub fn flushed_log(&mut self) -> io::Result<PathBuf> {
        self.open_log()?.flush()?;
        Ok(self.log_path.clone())
    }

    fn open_log(&mut self) -> io::Result<&mut BufWriter<File>> {
        Ok(match &mut self.log {
            Some(log) => log,
            none => none.insert(BufWriter::new(File::create(&self.log_path)?)),
        })
    }
}
