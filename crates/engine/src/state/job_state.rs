//! What has happened so far. A running master and one that takes over learn it by the same `apply`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use store::{Quotas, Upload, Uri};
use tokio::sync::watch;

use super::{History, Journal, JournalWriter, Owner};
use crate::model::keys::{TreeKey, TreeMap};
use crate::model::{
    Amount, CopySpec, Event, FileResult, JobError, JobResult, OpenUpload, Opened, Outcome, Output, Phase, PlannedMoves,
    Policies, Progress, Proof, Reason, Record, Unsettled, WorkerId, escape_controls, json_lines,
};

const CLAIMS_PER_LINE: usize = 10_000;
/// Of the failures beyond these, only the keys are kept.
const MAX_CAUSES: usize = 10_000;

#[derive(Default)]
pub struct Facts {
    pub target_id: Option<u64>,
    pub target_files: Option<u64>,
    pub may_have_copied: bool,
    /// The lease of workers that may still run.
    pub workers_lease_ms: Option<u64>,
    pub dirty: BTreeSet<Uri>,
    pub type_conflicts: BTreeSet<String>,
    /// The name of the parking directory whose moves are made.
    pub rearranged: Option<String>,
    /// What these directories had before the job lifted their quotas.
    pub lifted_quotas: BTreeMap<Uri, Quotas>,
    pub may_be_renamed: bool,
    pub has_deleted_sources: bool,
    pub finishing: Option<Outcome>,
    /// Present while nothing else is temporary.
    pub kept_bytes: Option<u64>,
    opened: BTreeMap<u64, Opened>,
    uploads: BTreeMap<String, OpenUpload>,
    /// By key, the tries that nobody has confirmed.
    outputs: BTreeMap<String, Vec<Output>>,
}

impl Facts {
    fn apply(&mut self, event: Event) {
        match event {
            Event::TargetId(id) => self.target_id = Some(id),
            Event::TargetFiles(count) => self.target_files = Some(count),
            Event::MayHaveCopied => self.may_have_copied = true,
            Event::Workers { lease_ms } => (self.kept_bytes, self.workers_lease_ms) = (None, Some(lease_ms)),
            Event::Opened(opened) => drop(self.opened.insert(opened.id, opened)),
            Event::Closed(id) => drop(self.opened.remove(&id)),
            Event::UploadBegun(upload) => drop(self.uploads.insert(upload.id.clone(), upload)),
            Event::UploadEnded(id) => drop(self.uploads.remove(&id)),
            Event::Dirty(directory) => drop(self.dirty.insert(directory)),
            Event::TypeConflict(key) => drop(self.type_conflicts.insert(key)),
            Event::Publishing(output) => self.outputs.entry(output.key.clone()).or_default().push(output),
            Event::Published { key, .. } => drop(self.outputs.remove(&key)),
            Event::Refused { id, key } => {
                self.outputs.get_mut(&key).into_iter().for_each(|tries| tries.retain(|output| output.id != id));
            }
            Event::Rearranged(name) => self.rearranged = Some(name),
            Event::QuotasLifted(directory, quotas) => {
                drop(self.lifted_quotas.insert(directory, quotas.into_iter().collect()))
            }
            Event::QuotasSet => self.lifted_quotas.clear(),
            Event::Renaming => self.may_be_renamed = true,
            Event::DeletingSources => self.has_deleted_sources = true,
            Event::Finishing(outcome) => self.finishing = Some(*outcome),
            Event::Clean { kept_bytes } => (self.kept_bytes, self.workers_lease_ms) = (Some(kept_bytes), None),
            Event::Claimed(_)
            | Event::File(_)
            | Event::Inherited(_)
            | Event::Stale(_)
            | Event::Numbered { .. }
            | Event::Moved(..) => {}
        }
    }

    /// What one worker has left open, or all of them.
    pub fn unsettled(&self, worker: Option<WorkerId>) -> Unsettled {
        let is_meant = |owner: Option<WorkerId>| worker.is_none() || owner == worker;
        let (uploads, others): (Vec<_>, Vec<_>) = self.uploads.values().cloned().partition(|it| is_meant(it.worker));
        Unsettled {
            opened: self.opened.values().filter(|opened| is_meant(Some(opened.worker))).cloned().collect(),
            uploads,
            outputs: self.outputs.values().flatten().filter(|output| is_meant(Some(output.worker))).cloned().collect(),
            other_uploads: others.into_iter().map(|upload| upload.id).collect(),
        }
    }

    pub fn resumable_uploads(&self, destination: &Uri) -> Vec<(String, Upload)> {
        let uploads = self.uploads.values().filter(|upload| upload.destination == *destination);
        uploads.filter_map(|upload| upload.resumable.clone()).collect()
    }

    /// Those that a later attempt still needs, once all that was open is settled.
    fn lasting_events(&self) -> Vec<Event> {
        let single = [
            self.target_id.map(Event::TargetId),
            self.target_files.map(Event::TargetFiles),
            self.may_have_copied.then_some(Event::MayHaveCopied),
            self.rearranged.clone().map(Event::Rearranged),
            self.may_be_renamed.then_some(Event::Renaming),
            self.has_deleted_sources.then_some(Event::DeletingSources),
        ];
        let (dirty, uploads) = (self.dirty.iter().cloned(), self.uploads.values().cloned());
        single.into_iter().flatten().chain(dirty.map(Event::Dirty)).chain(uploads.map(Event::UploadBegun)).collect()
    }

    /// A journal that has all that a mirror's next attempt needs.
    fn as_journal(&self) -> io::Result<Vec<u8>> {
        let (mut events, mut lines) = (self.lasting_events(), Vec::new());
        events.extend(self.opened.values().cloned().map(Event::Opened));
        events.extend(self.type_conflicts.iter().cloned().map(Event::TypeConflict));
        events.extend(self.workers_lease_ms.map(|lease_ms| Event::Workers { lease_ms }));
        events.push(self.kept_bytes.map_or(Event::Claimed(Vec::new()), |kept_bytes| Event::Clean { kept_bytes }));
        events.iter().try_for_each(|event| json_lines::write(&mut lines, event)).map(|()| lines)
    }
}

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
    /// A mirror's sources that are open for writing.
    pub open_files: Vec<String>,
    /// Only the facts are saved, since the job has no end at which to read its events.
    pub is_endless: bool,
    /// A snapshot job's.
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
        let (writer, log_path, (progress, protected, moves, policies, log)) =
            (journal.writer()?, scratch.join("log"), Default::default());
        let (accounted_entries, held_markers, incomplete, open_files, is_endless) = Default::default();
        Ok(JobState {
            facts,
            progress,
            protected,
            accounted_entries,
            held_markers,
            incomplete,
            open_files,
            is_endless,
            moves,
            policies,
            journal,
            writer,
            watchers,
            log_path,
            log,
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

    /// No marker is published above this key.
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
