//! The promises that hold after every change to a store.

use std::sync::Arc;

use super::layout::is_spared;
use super::{Attempt, Checked, Job};
use crate::case::Flag;
use crate::content::{decode, describe};
use crate::memory::{Difference, Node, Tree, directory_key, is_within, split};
use crate::paths::{BACKUP, HOMES, WORK, is_hidden};

impl Job {
    /// One call of the job's has changed the target's store, which now is `target`.
    pub fn check_target_change(&mut self, attempt: &mut Attempt, differences: &[Difference], target: &Tree) -> Checked {
        let mut has_removed = false;
        for difference in differences {
            let Difference { key, before, after } = difference;
            if !is_hidden(key) && self.is_cleanup_after_other_job(difference) {
                continue;
            }
            self.check_scope(difference, target)?;
            if is_hidden(key) {
                continue;
            }
            self.has_changed_data = true;
            if let Some(reason) = self.refusal() {
                return Err(format!("{key} is changed, although the job must be refused: {reason}"));
            }
            if !is_within(key, &self.command.target) || self.versions.iter().any(|version| version.has_collision) {
                continue;
            }
            has_removed |=
                before.is_some() && after.as_ref().map(|node| node.id) != before.as_ref().map(|node| node.id);
            match (before, after) {
                (Some(old), None) => self.check_removal(attempt, key, old, target)?,
                (None, Some(_)) if key.ends_with('/') => self.check_new_directory(key)?,
                (_, Some(new)) if !key.ends_with('/') => self.check_file(key, before.as_ref(), new, target)?,
                _ => {}
            }
        }
        let is_root = |key: &str| key.trim_end_matches('/') == self.command.target;
        if self.has(Flag::Atomic) && differences.iter().any(|new| new.before.is_none() && is_root(&new.key)) {
            self.check_copies(attempt, target).map_err(|broken| format!("the atomic target appears, but {broken}"))?;
        }
        if has_removed { self.check_deleted_sources(target) } else { Ok(()) }
    }

    /// Such a cleanup may happen outside the target, and in a job that is refused.
    fn is_cleanup_after_other_job(&self, Difference { key, before, after }: &Difference) -> bool {
        match (before, after) {
            _ if self.is_read_only() => false,
            (Some(old), Some(new)) if key.ends_with('/') && self.was_shared => {
                let Node { modified, accessed, quotas, .. } = Node::clone(new);
                is_within(key, &self.command.target) || Node { modified, accessed, quotas, ..Node::clone(old) } == **new
            }
            (_, None) => self.is_partial_file_of_other_job(key),
            _ => false,
        }
    }

    fn is_partial_file_of_other_job(&self, key: &str) -> bool {
        self.before.file(key).is_some_and(|file| file.is_open_by_job() || decode(key, &file.content).is_none())
    }

    fn backup_root(&self) -> Option<String> {
        let trash = self.has(Flag::Trash).then(|| format!("{HOMES}/{}/.Trash", self.command.user));
        self.has(Flag::BackupDir).then(|| BACKUP.into()).or(trash)
    }

    /// Nothing changes outside the target, unless a flag asks for it.
    fn check_scope(&self, Difference { key, before, .. }: &Difference, store: &Tree) -> Checked {
        if self.is_read_only() {
            return Err(format!("a job that only looks has changed {key}"));
        }
        let (target, backups) = (&self.command.target, self.backup_root());
        let work = self.has(Flag::WorkPath).then(|| WORK.to_owned());
        let is_new_directory = key.ends_with('/') && before.is_none();
        let leads_there =
            [Some(target), backups.as_ref(), work.as_ref()].iter().flatten().any(|root| is_within(root, key));
        let is_backup = backups.as_ref().is_some_and(|root| is_within(key, root));
        if is_backup && !is_hidden(key) && !key.ends_with('/') {
            let is_kept = |old: &Node| {
                backups.iter().flat_map(|root| store.files_at(root)).any(|(_, kept)| kept.content == old.content)
            };
            let is_lost = before.as_ref().is_some_and(|old| !is_kept(old));
            return if is_lost { Err(format!("the older backup {key} is lost")) } else { Ok(()) };
        }
        // Another job may have moved the directory with a temporary file into its backups.
        let is_moved = is_within(key, BACKUP) || is_within(key, HOMES);
        let is_work = is_hidden(key)
            && (is_moved && !self.disturbed.is_empty()
                || is_within(key, split(target).0)
                || work.is_some_and(|root| is_within(key, &root)));
        match is_within(key, target) || is_backup || is_work || is_new_directory && leads_there {
            true => Ok(()),
            false => Err(format!("{key} is changed, which lies outside the target")),
        }
    }

    fn check_new_directory(&self, key: &str) -> Checked {
        let has_source = self.versions.iter().any(|version| version.sources.contains_key(key));
        let was_there = self.before.is_directory(key);
        match has_source || was_there || key == directory_key(&self.command.target) || self.has(Flag::SnapshotDiff) {
            true => Ok(()),
            false => Err(format!("the directory {key} is made, and no source lands there")),
        }
    }

    /// A final name holds the old content, or the whole of a source's with its attributes.
    fn check_file(&mut self, key: &str, old: Option<&Arc<Node>>, new: &Node, target: &Tree) -> Checked {
        if old.is_some_and(|old| old.is_open_by_other_client())
            && old.map(|old| (old.id, old.lease)) != Some((new.id, new.lease))
        {
            return Err(format!("{key} is taken from the client that is writing it"));
        }
        let is_same_file = old.is_some_and(|old| old.id == new.id);
        if is_same_file && old.is_some_and(|old| old.content == new.content) {
            return Ok(());
        }
        let was_written = !self.written.insert(key.into());
        if key == self.manifest() && self.has(Flag::OutputManifest) {
            return Ok(());
        }
        // A file that is extended loses nothing.
        let is_replaced = !was_written && !is_same_file && !self.has(Flag::AppendToLastFile);
        if let Some(old) = old.filter(|old| is_replaced && old.content != new.content) {
            self.check_backup(key, old, target)?;
        }
        if self.merges() {
            return self.check_output(key, old.filter(|_| !was_written), new);
        }
        let holds = describe(key, &new.content);
        if self.has(Flag::SnapshotDiff) {
            let is_whole = self.writes_in_place() || decode(key, &new.content).is_some();
            return if is_whole { Ok(()) } else { Err(format!("the final name {key} holds {holds}")) };
        }
        let original = self.before.file(key);
        if original.is_some_and(|original| original.content == new.content) {
            return Ok(());
        }
        if original.is_some() && !self.has(Flag::Update) && !self.replaces_always() && !self.disturbed.contains(key) {
            return Err(format!("{key} existed, and is replaced without -update or -overwrite"));
        }
        let files = self.versions.iter().filter_map(|version| version.sources.get(key));
        let files = files.filter_map(|source| Some((source, source.node.as_ref()?)));
        if !files.clone().any(|(source, _)| source.is_selected) {
            return Err(format!("{key} is written, and no selected source lands there"));
        }
        if self.writes_in_place() && (self.has(Flag::Direct) || is_same_file) {
            return Ok(());
        }
        let equal = files.filter(|(source, node)| self.is_copy(key, new, &source.key, node));
        match equal.map(|(_, node)| self.wrong_attribute(key, target, node)).min() {
            None => Err(format!("the final name {key} holds {holds}, which its source never did")),
            Some(Some(attribute)) => Err(format!("{key} appears without its source's {attribute}")),
            Some(None) => Ok(()),
        }
    }

    pub(super) fn check_backup(&self, key: &str, old: &Node, target: &Tree) -> Checked {
        match self.backup_root() {
            Some(root)
                if !self.disturbed.contains(key)
                    && !target.files_at(&root).any(|(_, backup)| backup.content == old.content) =>
            {
                Err(format!("{key} goes without a backup"))
            }
            _ => Ok(()),
        }
    }

    /// A final name goes only if it was the job's own, makes room for its successor, or is an extra.
    fn check_removal(&mut self, attempt: &mut Attempt, key: &str, old: &Node, target: &Tree) -> Checked {
        let (is_file, was_written) = (!key.ends_with('/'), self.written.remove(key));
        let is_original = if is_file { self.before.file(key).is_some() } else { self.before.is_directory(key) };
        // A snapshot job moves things, and an object store's marker is not needed once a key lies below it.
        if self.has(Flag::SnapshotDiff) || !is_file && target.is_directory(key) {
            return Ok(());
        }
        let is_partial = was_written && self.has(Flag::Direct) && self.writes_in_place();
        if is_partial || !is_original && (was_written || !is_file) {
            return Ok(());
        }
        let versions = &self.versions[attempt.first_version..];
        if is_file && !was_written {
            self.check_backup(key, old, target)?;
        }
        let has_successor = versions.iter().any(|version| version.sources.get(key).is_some_and(|new| new.is_selected));
        if is_file
            && self.backup_root().is_some()
            && (has_successor || self.has(Flag::NumberFiles) || key == self.manifest())
        {
            let may_be_extra = self.deletes() && !versions.iter().all(|version| version.sources.contains_key(key));
            return match old.is_open_by_other_client() && !may_be_extra {
                true => Err(format!("{key} is taken from the client that is writing it")),
                false => Ok(()),
            };
        }
        self.check_delete(attempt, key, old, target)
    }

    /// `-delete` removes only an extra that is not excluded, after all copies are done, and within `--max-delete`.
    fn check_delete(&mut self, attempt: &mut Attempt, key: &str, old: &Node, target: &Tree) -> Checked {
        if !self.deletes() {
            return Err(format!("{key} is removed by a job that does not delete"));
        }
        let (is_file, versions) = (!key.ends_with('/'), &self.versions[attempt.first_version..]);
        if versions.iter().all(|version| version.sources.contains_key(key)) {
            return Err(format!("{key} is deleted, although its source was there all the time"));
        }
        // Another job may have put it into an extra directory since that was listed.
        if is_spared(&self.command, key, Some(old)) && !attempt.is_disturbed_at(key) {
            return Err(format!("{key} is deleted, although it is excluded"));
        }
        let doubt = |origin: String| self.unlisted.iter().find(|directory| is_within(&origin, directory));
        if let Some(directory) = self.layout.origins(key).find_map(doubt) {
            return Err(format!("{key} is deleted, although {directory} could not be listed"));
        }
        if !std::mem::replace(&mut attempt.has_begun_to_commit, true) {
            self.check_copies(attempt, target).map_err(|broken| format!("{key} is deleted, but {broken}"))?;
        }
        self.deleted_files += usize::from(is_file);
        attempt.deleted_files += usize::from(is_file);
        // Under `-i`, a run may do all that it can, and a later one find more to do.
        let deleted = if self.has(Flag::Ignore) { attempt.deleted_files } else { self.deleted_files };
        match self.delete_limit() {
            Some(limit) if deleted > limit && self.is_undisturbed() => {
                Err(format!("{key} is deleted, which is over the limit of {limit} files"))
            }
            _ => Ok(()),
        }
    }

    /// `was_raced` says that a person wrote the file between the job's last look at it and the delete.
    pub fn check_source_change(&mut self, difference: &Difference, was_raced: bool, target: &Tree) -> Checked {
        let Difference { key, before, after } = difference;
        self.has_changed_data = true;
        let may_delete = self.has(Flag::DeleteOnSuccess) && !self.is_read_only() && self.refusal().is_none();
        let Some(file) = before.as_ref().filter(|_| may_delete && after.is_none() && !key.ends_with('/')) else {
            return Err(format!("the source {key} is changed"));
        };
        if file.lease.is_some() {
            return Err(format!("the source {key} is deleted while it is open"));
        }
        self.ever_deleted_sources.insert(key.clone());
        let was_disturbed = !self.disturbed.is_empty() && !self.merges();
        if self.is_stored(key, file, target) {
            self.deleted_sources.push((key.clone(), file.clone()));
        } else if was_raced || was_disturbed || self.merges() && self.has_lost_output() {
            self.forget(key);
        } else {
            let content = describe(key, &file.content);
            return Err(format!("the source {key} is deleted, and the target has no durable copy of {content}"));
        }
        Ok(())
    }

    /// Whether another job has removed a file from the target.
    fn has_lost_output(&self) -> bool {
        self.disturbed.iter().any(|key| !self.before.0.contains_key(key))
    }

    /// The target still has a copy of each source that the job has deleted.
    pub(super) fn check_deleted_sources(&self, target: &Tree) -> Checked {
        match self.deleted_sources.iter().find(|(key, node)| !self.is_stored(key, node, target)) {
            Some((key, _)) => Err(format!("the only copy of the deleted source {key} is lost")),
            None => Ok(()),
        }
    }
}
