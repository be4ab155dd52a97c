//! How a job has to end, and what has to be there after exit 0.

use std::sync::Arc;

use super::layout::{Source, is_spared, matches_patterns};
use super::{Attempt, Checked, Job};
use crate::case::{Dialect, Flag, NEED_A_CLIENT, is_included};
use crate::content::{decode, describe};
use crate::memory::{Node, StoreKind, Tree, directory_key, is_within, split};
use crate::paths::{BACKUP, HOMES, is_hidden};

/// Of a run that meets no fault and no obstacle.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Succeeds,
    Fails(&'static str),
    /// The manual allows both.
    Either,
}

impl Job {
    /// Why the job must not change anything, if so.
    pub fn refusal(&self) -> Option<&'static str> {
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
        let (kinds, is_apache) =
            ([self.source_shape.kind, self.target_shape.kind], self.command.dialect == Dialect::Apache);
        let has_no_file = |version: &super::layout::Version| version.sources.keys().all(|key| key.ends_with('/'));
        if !is_apache && self.has(Delete) && self.versions.iter().all(has_no_file) {
            return Verdict::Fails("a source without files would empty the target");
        }
        let lacks_acls =
            kinds.contains(&StoreKind::Local) || kinds.contains(&StoreKind::Objects) && !self.has(KeepAttributes);
        let lacks_concat = matches!(kinds[1], StoreKind::Local | StoreKind::Objects);
        let selected = self.latest().files().count();
        let has_limit = self.command.flags.iter().any(|flag| matches!(flag, MaxDelete(_) | MaxDeletePercent(_)));
        // Its attributes cannot be changed, and the job may not replace it.
        let keeps_archived = !self.command.has_any(&[Update, Overwrite])
            && self.before.files_at(&self.command.target).any(|(_, file)| !file.has_checksum);
        let is_open_question = lacks_acls && (self.command.preserves('a') || self.command.preserves('x'))
            || self.has(Check)
            || self.has(KeepAttributes) && kinds[1] == StoreKind::Objects && keeps_archived
            || self.command.flags.iter().any(|flag| matches!(flag, BlocksPerChunk(_))) && lacks_concat
            || self.versions.iter().any(|version| version.has_collision)
            || has_limit && (!self.is_undisturbed() || self.has(DeleteOnSuccess) || self.has(DryRun))
            || has_limit && self.has(Ignore) && self.deleted_files > 0
            || !is_apache && selected == 0 && (!self.has(AllowEmpty) || self.has(Prefixes) || self.has(Delete))
            || self.has(Trash) && kinds[1] == StoreKind::Objects;
        if is_open_question {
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

    pub(super) fn delete_limit(&self) -> Option<usize> {
        let files = || self.before.files_at(&self.command.target).filter(|(key, _)| !is_hidden(key)).count();
        self.command.flags.iter().filter(|_| self.deletes()).find_map(|flag| match flag {
            Flag::MaxDelete(count) => Some(*count),
            Flag::MaxDeletePercent(share) => Some(files() * share / 100),
            _ => None,
        })
    }

    /// The path at or above a key where the target had an entry of the other kind.
    fn conflict(&self, key: &str) -> Option<String> {
        if !key.ends_with('/') && self.before.is_directory(key) {
            return Some(key.into());
        }
        key.match_indices('/').map(|(end, _)| &key[..end]).find(|path| self.before.file(path).is_some()).map(Into::into)
    }

    /// Whether `-delete` may leave this entry, although no source lands there.
    fn may_stay(&self, key: &str, node: &Node) -> bool {
        is_spared(&self.command, key, Some(node))
            || self.layout.origins(key).any(|origin| is_spared(&self.command, &origin, Some(node)))
            || !matches_patterns(&self.command, &self.command.target, key)
            || self.has(Flag::Include) && !is_included(key)
    }

    /// After exit 0, the data is there.
    pub fn check_success(&self, attempt: &Attempt, sources: &Tree, target: &Tree) -> Checked {
        if let Some(reason) = self.refusal() {
            return Err(format!("the job must be refused: {reason}"));
        }
        if self.has(Flag::DryRun) || self.versions.iter().any(|version| version.has_collision) {
            return Ok(());
        }
        if self.has(Flag::Check) {
            return self.check_equality(attempt, target);
        }
        self.check_taken(target)?;
        self.check_replaced_by_snapshot(target)?;
        if self.merges() {
            self.check_merged(attempt, target)?;
        } else {
            self.check_files(attempt, target, |_| true)?;
            self.check_directories(attempt, sources, target)?;
            self.check_extras(attempt, target)?;
        }
        self.check_moved(attempt, sources, target)
    }

    /// A snapshot job moves files, so only its end shows which of them it has deleted or replaced.
    fn check_replaced_by_snapshot(&self, target: &Tree) -> Checked {
        let root = &self.command.target;
        let old = self.before.files_at(root).filter(|(key, _)| self.has(Flag::SnapshotDiff) && !is_hidden(key));
        let gone: Vec<_> = old.filter(|(_, old)| target.files_at(root).all(|(_, file)| file.id != old.id)).collect();
        let gone = || gone.iter().filter(|_| !self.was_shared);
        if let Some((key, _)) = gone().find(|(key, old)| is_spared(&self.command, key, Some(old))) {
            return Err(format!("{key} is deleted, although it is excluded"));
        }
        gone().try_for_each(|(key, old)| self.check_backup(key, old, target))?;
        // One that was renamed and then replaced is gone from its old name too.
        let new_names = self.written.iter().filter(|key| self.before.file(key).is_none()).count();
        match (gone().filter(|(key, _)| target.file(key).is_none()).count(), self.delete_limit()) {
            (deleted, Some(limit)) if deleted > limit + new_names => {
                Err(format!("{deleted} files are deleted, over {limit}"))
            }
            _ => Ok(()),
        }
    }

    /// All is copied, but for what the commit has yet to swap in.
    pub(super) fn check_copies(&self, attempt: &Attempt, target: &Tree) -> Checked {
        if self.merges() {
            return Ok(());
        }
        let is_in_the_way = |key: &str| {
            let path = key.trim_end_matches('/');
            target.is_directory(path) || key.match_indices('/').any(|(end, _)| target.file(&key[..end]).is_some())
        };
        self.check_files(attempt, target, |key| self.conflict(key).is_none() && !is_in_the_way(key))
    }

    /// What a destination's source was during a run, if it was there and selected all the time.
    fn lasting<'a>(&'a self, attempt: &Attempt, key: &str) -> Option<Vec<&'a Source>> {
        let versions = self.versions[attempt.first_version..].iter();
        let sources: Vec<_> = versions
            .map(|version| version.sources.get(key).filter(|source| source.is_selected))
            .collect::<Option<_>>()?;
        let is_rewritten =
            sources.iter().any(|source| (&source.key, &source.node) != (&sources[0].key, &sources[0].node));
        let is_excused = self.has(Flag::Ignore) && (is_rewritten || attempt.is_troubled_at(&sources[0].key))
            || self.is_open_and_selected_by_size(&sources[0].key) && attempt.is_troubled_at(&sources[0].key);
        (!is_excused && !attempt.is_disturbed_at(key)).then_some(sources)
    }

    /// The length of an open file is not known yet.
    pub(super) fn is_open_and_selected_by_size(&self, source_key: &str) -> bool {
        self.command.flags.iter().any(|flag| matches!(flag, Flag::MinSize(_)))
            && self.latest().tree.file(source_key).is_some_and(|file| file.lease.is_some())
    }

    fn check_files(&self, attempt: &Attempt, target: &Tree, is_due: impl Fn(&str) -> bool) -> Checked {
        for (key, source_key, source) in self.latest().files().filter(|(key, ..)| is_due(key)) {
            let Some(sources) = self.lasting(attempt, key) else { continue };
            let nodes = || sources.iter().filter_map(|source| source.node.as_ref());
            // A manifest does not know that another job has deleted a copy.
            if self.has_manifest() && self.was_shared {
                continue;
            }
            let Some(copy) = target.file(key) else { return Err(format!("{key} is missing")) };
            let is_untouched = self.before.file(key).is_some_and(|old| old.content == copy.content);
            let is_skipped = is_untouched && nodes().any(|node| self.may_skip(key, node));
            // Until its writer closes it, a file shows only its full blocks.
            let is_skipped = is_skipped
                || is_untouched
                    && copy.lease.is_some()
                    && (source.content.is_empty() || !self.can_compare(copy, source));
            let is_skipped = is_skipped || nodes().any(|node| self.is_misdated(copy, node));
            if !is_skipped && !nodes().any(|node| self.is_copy(key, copy, source_key, node)) {
                let (found, wanted) = (describe(key, &copy.content), describe(source_key, &source.content));
                return Err(format!("{key} holds {found}, and its source {wanted}"));
            }
            if copy.lease.is_some_and(|lease| lease.writer != 0) {
                return Err(format!("{key} is still open"));
            }
            let is_settled = nodes().all(|node| node == source) && copy.lease.is_none() && !self.has_manifest();
            if let Some(attribute) =
                self.wrong_attribute(key, target, source).filter(|_| is_settled && self.is_due_attributes(key))
            {
                return Err(format!("{key} lacks its source's {attribute}"));
            }
        }
        Ok(())
    }

    /// A snapshot job touches only what has changed.
    fn is_due_attributes(&self, key: &str) -> bool {
        !self.has(Flag::SnapshotDiff) || self.written.contains(key)
    }

    /// Where only times can be compared, a copy may look newer than a later edit: the target's clock is ahead, or the
    /// user relies on an object's time, which is rounded down.
    fn is_misdated(&self, copy: &Node, source: &Node) -> bool {
        self.has(Flag::Update)
            && !self.can_compare(copy, source)
            && (self.target_shape.clock > self.source_shape.clock
                || self.has(Flag::SkipCrc) && self.source_shape.kind == StoreKind::Objects)
            && copy.content.len() == source.content.len()
            && source.modified <= copy.modified
    }

    fn can_compare(&self, copy: &Node, source: &Node) -> bool {
        self.has(Flag::ReadBack) || !self.has(Flag::SkipCrc) && copy.has_checksum && source.has_checksum
    }

    /// Whether a rule of the manual leaves the old file at `key`, whatever it holds.
    fn may_skip(&self, key: &str, source: &Arc<Node>) -> bool {
        let Some(old) = self.before.file(key).filter(|_| !self.replaces_always()) else { return false };
        if !self.has(Flag::Update) {
            return true;
        }
        // Our own copy must not look newer than an edit that it lacks. Only clocks that agree can show that.
        let is_own_copy = old.id >= self.first_copied_id
            && self.target_shape.kind != StoreKind::Objects
            && self.source_shape.kind != StoreKind::Objects
            && self.source_shape.clock == self.target_shape.clock
            && source.modified >= self.source_shape.clock
            && !self.was_shared;
        old.content.len() == source.content.len()
            && !self.can_compare(old, source)
            && source.modified / 1000 <= old.modified / 1000
            && !is_own_copy
    }

    fn check_directories(&self, attempt: &Attempt, sources: &Tree, target: &Tree) -> Checked {
        use Flag::*;
        let copies_empty =
            self.command.dialect == Dialect::Apache || self.command.has_any(&[Update, Delete, Preserve("")]);
        let copies_empty = copies_empty && !self.has(CopyFromManifest);
        let root = directory_key(&self.command.target);
        let directories = self.latest().sources.iter().filter(|(key, _)| key.ends_with('/') && copies_empty);
        for (key, source) in directories.filter(|(key, _)| self.lasting(attempt, key).is_some()) {
            // As in Apache DistCp, only the contents of a source are copied under `-update` and `-overwrite`.
            // An object store gets a marker only for a directory that was listed as empty.
            let was_calm = attempt.troubled.is_empty() && self.versions.len() == attempt.first_version + 1;
            let may_lack_marker = self.target_shape.kind == StoreKind::Objects && !was_calm;
            if !target.is_directory(key) && *key != root && !may_lack_marker {
                return Err(format!("the directory {key} is missing"));
            }
            let has_own_attributes = *key != root || self.has(UpdateRoot) && self.layout.roots.len() == 1;
            let is_settled = self.versions.len() == attempt.first_version + 1
                && !attempt.is_disturbed()
                && !attempt.has_twin
                && !self.command.has_any(&[DeleteOnSuccess, SnapshotDiff]);
            if let Some(source) = sources.directory(&source.key)
                && let Some(attribute) =
                    self.wrong_attribute(key, target, source).filter(|_| has_own_attributes && is_settled)
            {
                return Err(format!("the directory {key} lacks its source's {attribute}"));
            }
        }
        Ok(())
    }

    fn check_extras(&self, attempt: &Attempt, target: &Tree) -> Checked {
        let versions = &self.versions[attempt.first_version..];
        // A source that has appeared during the run may be an extra that was moved.
        let was_unlisted = |source: &Source| self.has(Flag::Ignore) && attempt.is_troubled_at(&source.key);
        let has_appeared =
            |key: &&String| !key.ends_with('/') && versions[0].sources.get(*key).is_none_or(was_unlisted);
        let mut appeared = versions.iter().flat_map(|version| &version.sources).filter(|(key, _)| has_appeared(key));
        let may_be_moved = |(new, source): (&String, &Source)| {
            let len = source.node.as_ref().map(|node| node.content.len());
            let mut files = target.files_at(&self.command.target);
            files.any(|(old, file)| split(old).1 == split(new).1 || Some(file.content.len()) == len)
        };
        if appeared.any(may_be_moved) {
            return Ok(());
        }
        let is_left_out = |path: &str| {
            versions.iter().any(|version| version.sources.get(path).is_some_and(|source| !source.is_selected))
        };
        let is_excused = |key: &str, node: &Node| {
            let is_troubled = attempt.is_troubled_at(key)
                || self.layout.origins(key).any(|origin| attempt.is_troubled_at(&origin))
                || attempt.troubled.iter().any(|path| is_within(path, BACKUP) || is_within(path, HOMES));
            let ancestors = key.match_indices('/').map(|(end, _)| &key[..=end]);
            let has_moved = |key: &str| {
                versions
                    .iter()
                    .any(|version| version.sources.contains_key(key) != versions[0].sources.contains_key(key))
            };
            // A source that fails under `-i` leaves what has its name alone.
            let was_file =
                |key: &str| versions.len() > 1 && versions.iter().any(|version| version.sources.contains_key(key));
            versions.iter().any(|version| version.sources.contains_key(key))
                || ancestors.into_iter().any(has_moved)
                || self
                    .layout
                    .origins(key)
                    .any(|origin| self.unlisted.iter().any(|directory| is_within(&origin, directory)))
                || self.may_stay(key, node)
                || key.match_indices('/').any(|(end, _)| is_left_out(&key[..end]))
                || is_left_out(&directory_key(key))
                || self.has(Flag::Ignore) && key.match_indices('/').any(|(end, _)| was_file(&key[..end]))
                || is_hidden(key)
                || attempt.is_disturbed_at(key)
                || self.has(Flag::Ignore) && is_troubled
        };
        let entries =
            target.below(&self.command.target).filter(|(key, _)| split(key).0.len() >= self.command.target.len());
        for (key, _) in entries.filter(|_| self.deletes()) {
            if !target
                .at(key)
                .filter(|(below, _)| key.ends_with('/') || *below == key)
                .any(|(key, node)| is_excused(key, node))
            {
                return Err(format!("{key} is still there, and no source lands there"));
            }
        }
        Ok(())
    }

    /// Under `--deleteOnSuccess`, what the job has copied is gone from the source.
    fn check_moved(&self, attempt: &Attempt, sources: &Tree, target: &Tree) -> Checked {
        let is_calm =
            self.versions.len() == attempt.first_version + 1 && attempt.troubled.is_empty() && !self.was_shared;
        for (key, source_key, node) in self.latest().files().filter(|_| self.has(Flag::DeleteOnSuccess) && is_calm) {
            // A copy that is skipped by its time, or by a manifest, is no proof.
            let is_copied = !self.command.has_any(&[Flag::SkipCrc, Flag::PreviousManifest])
                && (self.written.contains(key) || self.merges());
            if is_copied && sources.file(source_key).is_some() && self.is_stored(source_key, node, target) {
                return Err(format!("the source {source_key} is copied, and not deleted"));
            }
        }
        Ok(())
    }

    fn check_equality(&self, attempt: &Attempt, target: &Tree) -> Checked {
        for (key, _, _) in self.latest().files().filter(|_| !self.merges() && self.command.codec().is_none()) {
            let Some(sources) = self.lasting(attempt, key) else { continue };
            let is_equal = |source: &Arc<Node>, copy: &Arc<Node>| match self.has(Flag::SkipCrc) {
                true => source.content.len() == copy.content.len(),
                false => source.content == copy.content,
            };
            if !sources
                .iter()
                .any(|source| source.node.as_ref().zip(target.file(key)).is_some_and(|(a, b)| is_equal(a, b)))
            {
                return Err(format!("--check finds no difference at {key}"));
            }
        }
        Ok(())
    }

    /// Once a job is given up, no final name holds a part of a file.
    pub fn check_abandoned(&self, target: &Tree) -> Checked {
        for (key, file) in self.written.iter().filter_map(|key| Some((key, target.file(key)?))) {
            let was_extended = self.has(Flag::Append) && self.before.file(key).is_some();
            if file.lease.is_some() || !was_extended && *key != self.manifest() && decode(key, &file.content).is_none()
            {
                return Err(format!("{key} is left open or partial"));
            }
        }
        let lacks_quotas = |(key, old): &(&String, &Arc<Node>)| {
            let is_wanted = self.latest().sources.get(*key).and_then(|source| source.node.as_ref());
            let is_wanted = is_wanted.is_some_and(|source| !source.quotas.is_empty()) && self.versions.len() == 1;
            is_wanted
                && !old.quotas.is_empty()
                && target.0.get(*key).is_some_and(|now| now.id == old.id && now.quotas.is_empty())
        };
        if let Some((key, _)) = self.before.below(&self.command.target).find(lacks_quotas) {
            return Err(format!("the quotas of {key} stay lifted"));
        }
        self.check_taken(target)
    }
}
