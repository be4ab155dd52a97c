//! What the events of a journal add up to. A running master and one that takes over learn it by the same `apply`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use store::{Quotas, Upload, Uri};

use crate::model::{Event, OpenUpload, Opened, Outcome, Output, Unsettled, WorkerId, json_lines};

#[derive(Default)]
pub struct Facts {
    pub target_id: Option<u64>,
    /// How many files the target had before the first copy, if they were counted.
    pub target_files: Option<u64>,
    pub may_have_copied: bool,
    /// The lease of workers that may still run.
    pub workers_lease_ms: Option<u64>,
    /// The directories that may hold temporary files.
    pub dirty: BTreeSet<Uri>,
    /// The keys at which a file is staged to replace a directory, or the reverse.
    pub type_conflicts: BTreeSet<String>,
    /// The name of the parking directory whose moves are made.
    pub rearranged: Option<String>,
    /// What these directories had before the job lifted their quotas.
    pub lifted_quotas: BTreeMap<Uri, Quotas>,
    /// The rename of `-atomic` has been begun.
    pub may_be_renamed: bool,
    pub has_deleted_sources: bool,
    /// Set once copying has ended, and only steps of the commit are left.
    pub finishing: Option<Outcome>,
    /// Set while the target is clean: nothing in it is temporary, but for these bytes of large files kept for a resume.
    pub kept_bytes: Option<u64>,
    opened: BTreeMap<u64, Opened>,
    uploads: BTreeMap<String, OpenUpload>,
    /// By key, the merged files that were about to be published, and that nobody has confirmed.
    outputs: BTreeMap<String, Vec<Output>>,
}

impl Facts {
    pub(super) fn apply(&mut self, event: Event) {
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

    /// The events that a later attempt still needs, once all that was open is settled.
    pub(super) fn lasting_events(&self) -> Vec<Event> {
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
    pub(super) fn as_journal(&self) -> io::Result<Vec<u8>> {
        let (mut events, mut lines) = (self.lasting_events(), Vec::new());
        events.extend(self.opened.values().cloned().map(Event::Opened));
        events.extend(self.type_conflicts.iter().cloned().map(Event::TypeConflict));
        events.extend(self.workers_lease_ms.map(|lease_ms| Event::Workers { lease_ms }));
        events.push(self.kept_bytes.map_or(Event::Claimed(Vec::new()), |kept_bytes| Event::Clean { kept_bytes }));
        events.iter().try_for_each(|event| json_lines::write(&mut lines, event)).map(|()| lines)
    }
}
