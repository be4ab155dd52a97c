//! Whether a job has to succeed, or to fail.

use super::Job;
use super::layout::{Version, is_spared};
use crate::case::{Dialect, Flag, NEED_A_CLIENT};
use crate::memory::StoreKind;
use crate::paths::is_hidden;

/// How a run has to end if it meets no fault and no obstacle.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Succeeds,
    Fails(&'static str),
    /// The manual allows both.
    Either,
}

impl Job {
    /// Why the job must not change anything, if so.
    pub(super) fn refusal(&self) -> Option<&'static str> {
        use Flag::*;
        let is_apache = self.command.dialect == Dialect::Apache;
        let is_syncing = self.command.has_any(&[Update, Overwrite]);
        let renames = self.merges() || self.command.codec().is_some();
        let to_objects = self.target_shape.kind == StoreKind::Objects;
        // As in Apache DistCp, `-blocksperchunk` turns `-append` off.
        let is_chunked = self.command.flags.iter().any(|flag| matches!(flag, BlocksPerChunk(_)));
        let is_all_hdfs = [self.source_shape.kind, self.target_shape.kind] == [StoreKind::Hdfs; 2];
        let is_quiet = self.versions.len() == 1;
        let reasons = [
            (self.command.flags.iter().any(|flag| matches!(flag, Malformed(_))), "a flag is malformed"),
            (self.has(Update) && self.has(Overwrite), "-update does not go with -overwrite"),
            (is_apache && self.has(Delete) && !is_syncing, "-delete needs -update or -overwrite"),
            (
                self.has(Append) && !is_chunked && (!self.has(Update) || self.has(SkipCrc)),
                "-append needs -update and checksums",
            ),
            (self.has(Atomic) && self.has(Update), "-atomic does not go with -update"),
            (self.has(WorkPath) && !self.has(Atomic), "-tmp needs -atomic"),
            (self.has(Atomic) && to_objects, "an object store cannot rename"),
            (self.has(Atomic) && self.layout.had_target && !self.has(Check), "an atomic target must not exist"),
            (renames && self.command.has_any(&[Update, Delete]), "renamed files cannot be compared"),
            (self.has(AppendToLastFile) && to_objects, "an object cannot be extended"),
            (self.has(Delete) && self.command.has_any(&[DeleteOnSuccess, Prefixes]), "it would delete too much"),
            (self.has(Atomic) && self.command.has_any(&[DeleteOnSuccess, AppendToLastFile]), "that cannot be undone"),
            (self.has(Async) && self.command.has_any(&NEED_A_CLIENT), "no client would write the result"),
            (self.has(Policies) && (renames || !is_all_hdfs), "policies need HDFS, and files under their own names"),
            (self.has(KeepAttributes) && !"rbugpaxt".chars().any(|it| self.command.preserves(it)), "it needs -p"),
            (self.layout.is_source_missing, "a source is missing"),
            (is_quiet && self.latest().has_collision, "two sources have one destination"),
        ];
        reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
    }

    pub fn verdict(&self) -> Verdict {
        use Flag::*;
        if let Some(reason) = self.refusal() {
            return Verdict::Fails(reason);
        }
        let is_apache = self.command.dialect == Dialect::Apache;
        let has_no_file = |version: &Version| version.sources.keys().all(|key| key.ends_with('/'));
        if !is_apache && self.has(Delete) && self.versions.iter().all(has_no_file) {
            return Verdict::Fails("a source without files would empty the target");
        }
        if self.may_fail_or_succeed() {
            return Verdict::Either;
        }
        if self.has(SnapshotDiff) {
            let files = self.before.files_at(&self.command.target).filter(|(key, _)| !is_hidden(key));
            let may_be_refused = self.delete_limit().is_some_and(|limit| files.count() > limit)
                || self.before.below(&self.command.target).any(|(key, node)| is_spared(&self.command, key, Some(node)));
            return if may_be_refused { Verdict::Either } else { Verdict::Succeeds };
        }
        let conflicts: Vec<_> = self.latest().sources.keys().filter_map(|key| self.conflict(key)).collect();
        let is_root_file = self.before.file(&self.command.target).is_some() && !self.layout.is_file_to_file;
        let holds_spared = |old: &String| self.before.at(old).any(|(key, node)| self.may_stay(key, node));
        if is_root_file || !conflicts.is_empty() && (!self.has(Delete) || conflicts.iter().any(holds_spared)) {
            return Verdict::Either;
        }
        let extras =
            self.before.files_at(&self.command.target).filter(|(key, _)| !self.latest().sources.contains_key(*key));
        let extras: Vec<_> =
            extras.filter(|(key, node)| !is_hidden(key) && !is_spared(&self.command, key, Some(node))).collect();
        match self.delete_limit() {
            Some(limit) if extras.iter().filter(|(key, node)| !self.may_stay(key, node)).count() > limit => {
                Verdict::Fails("more files would be deleted than --max-delete allows")
            }
            Some(limit) if extras.len() > limit => Verdict::Either,
            _ => Verdict::Succeeds,
        }
    }

    /// Whether the exit code turns on more than the model knows.
    fn may_fail_or_succeed(&self) -> bool {
        use Flag::*;
        let kinds = [self.source_shape.kind, self.target_shape.kind];
        let is_apache = self.command.dialect == Dialect::Apache;
        let lacks_acls =
            kinds.contains(&StoreKind::Local) || kinds.contains(&StoreKind::Objects) && !self.has(KeepAttributes);
        let lacks_concat = matches!(kinds[1], StoreKind::Local | StoreKind::Objects);
        let selected = self.latest().files().count();
        let has_limit = self.command.flags.iter().any(|flag| matches!(flag, MaxDelete(_) | MaxDeletePercent(_)));
        // An archived object's attributes cannot be changed, and the job may not replace it.
        let keeps_archived = !self.command.has_any(&[Update, Overwrite])
            && self.before.files_at(&self.command.target).any(|(_, file)| !file.has_checksum);
        lacks_acls && (self.command.preserves('a') || self.command.preserves('x'))
            || self.has(Check)
            || self.has(KeepAttributes) && kinds[1] == StoreKind::Objects && keeps_archived
            || self.command.flags.iter().any(|flag| matches!(flag, BlocksPerChunk(_))) && lacks_concat
            || self.versions.iter().any(|version| version.has_collision)
            || has_limit && (!self.is_undisturbed() || self.has(DeleteOnSuccess) || self.has(DryRun))
            || has_limit && self.has(Ignore) && self.deleted_files > 0
            || !is_apache && selected == 0 && (!self.has(AllowEmpty) || self.has(Prefixes) || self.has(Delete))
            || self.has(Trash) && kinds[1] == StoreKind::Objects
    }

    pub(super) fn delete_limit(&self) -> Option<usize> {
        let files = || self.before.files_at(&self.command.target).filter(|(key, _)| !is_hidden(key)).count();
        self.command.flags.iter().filter(|_| self.deletes()).find_map(|flag| match flag {
            Flag::MaxDelete(count) => Some(*count),
            Flag::MaxDeletePercent(share) => Some(files() * share / 100),
            _ => None,
        })
    }
}
