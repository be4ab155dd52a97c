//! What has to be there after exit 0, and after a job is given up.

use std::sync::Arc;

use super::layout::{Source, Version, is_spared, matches_patterns};
use super::{Attempt, Checked, Job};
use crate::case::{Dialect, Flag, is_included};
use crate::content::{decode, describe};
use crate::memory::{Node, StoreKind, Tree, directory_key, is_within, split};
use crate::paths::{BACKUP, HOMES, is_hidden};

impl Job {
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
        self.check_deleted_sources(target)?;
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

    /// The path at or above a key where the target had a file in place of a directory, or the reverse.
    pub(super) fn conflict(&self, key: &str) -> Option<String> {
        if !key.ends_with('/') && self.before.is_directory(key) {
            return Some(key.into());
        }
        key.match_indices('/').map(|(end, _)| &key[..end]).find(|path| self.before.file(path).is_some()).map(Into::into)
    }

    /// Whether `-delete` may leave this entry, although no source lands there.
    pub(super) fn may_stay(&self, key: &str, node: &Node) -> bool {
        is_spared(&self.command, key, Some(node))
            || self.layout.origins(key).any(|origin| is_spared(&self.command, &origin, Some(node)))
            || !matches_patterns(&self.command, &self.command.target, key)
            || self.has(Flag::Include) && !is_included(key)
    }

    /// A snapshot job moves files, so only its end shows which of them it has deleted or replaced.
    fn check_replaced_by_snapshot(&self, target: &Tree) -> Checked {
        if !self.has(Flag::SnapshotDiff) || self.was_shared {
            return Ok(());
        }
        let root = &self.command.target;
        let old = self.before.files_at(root).filter(|(key, _)| !is_hidden(key));
        let gone: Vec<_> = old.filter(|(_, old)| target.files_at(root).all(|(_, file)| file.id != old.id)).collect();
        if let Some((key, _)) = gone.iter().find(|(key, old)| is_spared(&self.command, key, Some(old))) {
            return Err(format!("{key} is deleted, although it is excluded"));
        }
        gone.iter().try_for_each(|(key, old)| self.check_backup(key, old, target))?;
        // A file that was renamed and then replaced is gone from its old name too.
        let new_names = self.written.iter().filter(|key| self.before.file(key).is_none()).count();
        match (gone.iter().filter(|(key, _)| target.file(key).is_none()).count(), self.delete_limit()) {
            (deleted, Some(limit)) if deleted > limit + new_names => {
                Err(format!("{deleted} files are deleted, over {limit}"))
            }
            _ => Ok(()),
        }
    }

    /// Every file is copied, except where the commit has yet to remove an entry that is in the way.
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

    /// The versions that a destination's source had during a run. `None` if the run need not have copied it.
    fn versions_to_copy<'a>(&'a self, attempt: &Attempt, key: &str) -> Option<Vec<&'a Source>> {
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
            let Some(sources) = self.versions_to_copy(attempt, key) else { continue };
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
            if copy.is_open_by_job() {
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
        if !copies_empty || self.has(CopyFromManifest) {
            return Ok(());
        }
        let root = directory_key(&self.command.target);
        let directories = self.latest().sources.iter().filter(|(key, _)| key.ends_with('/'));
        for (key, source) in directories.filter(|(key, _)| self.versions_to_copy(attempt, key).is_some()) {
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
                && !attempt.overlaps_earlier_run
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

    /// Under `-delete`, nothing is left where no source lands.
    fn check_extras(&self, attempt: &Attempt, target: &Tree) -> Checked {
        let may_hide_moved_source = self.has(Flag::Ignore) && attempt.has_failed_listing;
        if !self.deletes() || may_hide_moved_source || self.may_have_moved_source(attempt, target) {
            return Ok(());
        }
        let root = &self.command.target;
        for (key, _) in target.below(root).filter(|(key, _)| split(key).0.len() >= root.len()) {
            let mut contents = target.at(key).filter(|(below, _)| key.ends_with('/') || *below == key);
            if !contents.any(|(key, node)| self.is_excused_extra(attempt, key, node)) {
                return Err(format!("{key} is still there, and no source lands there"));
            }
        }
        Ok(())
    }

    /// A source that has appeared during the run may have been moved, if the target has a file of its name or length.
    fn may_have_moved_source(&self, attempt: &Attempt, target: &Tree) -> bool {
        let versions = &self.versions[attempt.first_version..];
        let was_unlisted = |source: &Source| self.has(Flag::Ignore) && attempt.is_troubled_at(&source.key);
        let has_appeared = |key: &str| !key.ends_with('/') && versions[0].sources.get(key).is_none_or(was_unlisted);
        let mut appeared = versions.iter().flat_map(|version| &version.sources).filter(|(key, _)| has_appeared(key));
        appeared.any(|(new, source)| {
            let len = source.node.as_ref().map(|node| node.content.len());
            let mut files = target.files_at(&self.command.target);
            files.any(|(old, file)| split(old).1 == split(new).1 || Some(file.content.len()) == len)
        })
    }

    /// Whether `-delete` may have left this entry of the target in this run.
    fn is_excused_extra(&self, attempt: &Attempt, key: &str, node: &Node) -> bool {
        let versions = &self.versions[attempt.first_version..];
        let had_source = |key: &str| versions.iter().any(|version| version.sources.contains_key(key));
        let has_come_or_gone = |key: &str| {
            let has_source = |version: &Version| version.sources.contains_key(key);
            versions.iter().any(|version| has_source(version) != has_source(&versions[0]))
        };
        let is_left_out = |path: &str| {
            versions.iter().any(|version| version.sources.get(path).is_some_and(|source| !source.is_selected))
        };
        let is_unlisted = |origin: String| self.unlisted.iter().any(|directory| is_within(&origin, directory));
        let slashes = || key.match_indices('/').map(|(end, _)| end);
        let is_troubled = attempt.is_troubled_at(key)
            || self.layout.origins(key).any(|origin| attempt.is_troubled_at(&origin))
            || attempt.troubled.iter().any(|path| is_within(path, BACKUP) || is_within(path, HOMES));
        // A source file that fails under `-i` leaves the directory of its name alone.
        let is_below_edited_file = versions.len() > 1 && slashes().any(|end| had_source(&key[..end]));
        had_source(key)
            || slashes().any(|end| has_come_or_gone(&key[..=end]))
            || self.layout.origins(key).any(is_unlisted)
            || self.may_stay(key, node)
            || slashes().any(|end| is_left_out(&key[..end]))
            || is_left_out(&directory_key(key))
            || is_hidden(key)
            || attempt.is_disturbed_at(key)
            || self.has(Flag::Ignore) && (is_troubled || is_below_edited_file)
    }

    /// Under `--deleteOnSuccess`, what the job has copied is gone from the source.
    fn check_moved(&self, attempt: &Attempt, sources: &Tree, target: &Tree) -> Checked {
        let is_calm =
            self.versions.len() == attempt.first_version + 1 && attempt.troubled.is_empty() && !self.was_shared;
        if !self.has(Flag::DeleteOnSuccess) || !is_calm {
            return Ok(());
        }
        for (key, source_key, node) in self.latest().files() {
            // A copy that is skipped by its time, or by a manifest, is no proof.
            let is_copied = !self.command.has_any(&[Flag::SkipCrc, Flag::PreviousManifest])
                && (self.written.contains(key) || self.merges());
            if is_copied && sources.file(source_key).is_some() && self.is_stored(source_key, node, target) {
                return Err(format!("the source {source_key} is copied, and not deleted"));
            }
        }
        Ok(())
    }

    /// `--check` exits 0 only if every file equals its source.
    fn check_equality(&self, attempt: &Attempt, target: &Tree) -> Checked {
        if self.merges() || self.command.codec().is_some() {
            return Ok(());
        }
        for (key, _, _) in self.latest().files() {
            let Some(sources) = self.versions_to_copy(attempt, key) else { continue };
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
        self.check_deleted_sources(target)
    }
}
