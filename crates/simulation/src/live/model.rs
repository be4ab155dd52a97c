//! What a mirror, or a job that is repeated, promises about a source that keeps changing.
//!
//! A file is known by its first piece, wherever it moves.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::case::{Case, Command, Edit, Flag, is_filtered_out, is_included};
use crate::content::{describe, first_piece};
use crate::memory::{Difference, Node, Operation, StoreKind, Tree, is_within, relative, split};
use crate::model::{Checked, stored_attributes};
use crate::paths::{BACKUP, MARKER, SECOND_SOURCE, SOURCE, TARGET, in_source, in_target, is_hidden};
use crate::table::{TableModel, is_in_table};

pub struct LiveModel {
    command: Command,
    source_kind: StoreKind,
    target_kind: StoreKind,
    sources: Tree,
    files: BTreeMap<u32, SourceFile>,
    /// When each key of the source has last changed, in epoch milliseconds.
    changed: BTreeMap<String, i64>,
    /// By a marker's id, the files that stood beside and below it when it was written, and their times of change.
    marked_files: BTreeMap<u32, Vec<(String, i64)>>,
    /// Without the NameNode's events, a listing can miss a file that moves twice.
    knows_renames: bool,
    /// A person has changed the target.
    pub has_drift: bool,
    /// A person has ever changed the target, even if a full comparison has mended that since.
    had_drift: bool,
    pub has_moved_root: bool,
    /// Judges everything that lies in a table.
    pub tables: TableModel,
}

#[derive(Default)]
struct SourceFile {
    key: String,
    /// Its latest content. A file only grows, so any copy must be a prefix of this.
    longest: Bytes,
    /// How often it has moved since the target has last had it at the right key.
    moves: u32,
    /// Since then, it has been where the job does not look, or has been a marker, which comes after the deletes.
    has_left: bool,
    /// Since then, it has moved while no mirror had a position in the events.
    has_moved_unseen: bool,
}

impl LiveModel {
    pub fn new(case: &Case, sources: Tree) -> Self {
        let has_events = case.live.is_some_and(|live| live.has_events && live.backlog > 100);
        let mut model = LiveModel {
            command: case.command.clone(),
            source_kind: case.stores[case.source_store].1.kind,
            target_kind: case.stores[case.target_store].1.kind,
            sources: Tree::default(),
            files: BTreeMap::new(),
            changed: BTreeMap::new(),
            marked_files: BTreeMap::new(),
            knows_renames: has_events && case.command.has(Flag::Mirror),
            has_drift: false,
            had_drift: false,
            has_moved_root: false,
            tables: TableModel::new(case, &sources),
        };
        let planted = sources.at(SOURCE).map(|(key, node)| Difference {
            key: key.clone(),
            before: None,
            after: Some(node.clone()),
        });
        model.note_differences(&Vec::from_iter(planted), 0, false);
        model
    }

    pub fn note_edit(&mut self, edit: &Edit, differences: &[Difference], now: i64, has_position: bool) {
        let moves_root = matches!(edit, Edit::Move(from, to) if from == SOURCE || to == SOURCE);
        self.has_moved_root |= moves_root;
        self.knows_renames &= *edit != Edit::PurgeEvents && !moves_root;
        match edit.path() {
            Some(path) if is_within(path, TARGET) => {
                self.has_drift |= !differences.is_empty();
                self.had_drift |= self.has_drift;
            }
            // The source's files count as being where they were, since none of their copies may go.
            _ if moves_root => {}
            _ => self.note_differences(differences, now, has_position),
        }
    }

    /// Called when the state is lost, and with it the position in the events.
    pub fn forget_renames(&mut self) {
        self.knows_renames = false;
    }

    fn note_differences(&mut self, differences: &[Difference], now: i64, has_position: bool) {
        for Difference { key, after, .. } in differences {
            self.sources.set(key, after.clone());
            self.changed.insert(key.clone(), now);
            let Some((id, node)) = after.as_ref().and_then(|node| Some((first_piece(&node.content)?, node))) else {
                continue;
            };
            let is_selected = self.selects(key, node);
            let file = self.files.entry(id).or_insert_with(|| SourceFile { key: key.clone(), ..SourceFile::default() });
            file.moves += u32::from(file.key != *key);
            file.has_moved_unseen |= file.key != *key && !has_position;
            file.has_left |= !is_selected || split(key).1 == MARKER;
            (file.key, file.longest) = (key.clone(), node.content.clone());
        }
        for Difference { key, after, .. } in differences.iter().filter(|it| split(&it.key).1 == MARKER) {
            let Some(id) = after.as_ref().and_then(|node| first_piece(&node.content)) else { continue };
            let files = self.sources.files_at(split(key).0).filter(|(_, node)| node.lease.is_none());
            let files =
                files.filter(|(other, _)| split(other).1 != MARKER).map(|(key, _)| (key.clone(), self.changed[key]));
            self.marked_files.entry(id).or_insert(files.collect());
        }
    }

    pub fn has_changed_since(&self, time: i64) -> bool {
        self.changed.values().any(|changed| *changed >= time)
    }

    fn is_live(&self) -> bool {
        self.command.has_any(&[Flag::Live, Flag::Mirror])
    }

    /// Whether the job looks at this key of the source, or at its copy.
    fn is_in_scope(&self, key: &str) -> bool {
        let key = key.trim_end_matches('/');
        let is_left_out = is_within(key, SECOND_SOURCE)
            || is_in_table(key)
            || self.is_live() && key.split('/').any(|name| name == "_temporary")
            || self.command.has_any(&[Flag::Filters, Flag::Exclude]) && is_filtered_out(key)
            || self.command.has(Flag::Exclude) && key.contains(".tmp/")
            || self.command.has(Flag::Include) && !is_included(key);
        !is_left_out
    }

    fn selects(&self, key: &str, node: &Node) -> bool {
        self.is_in_scope(key)
            && !self.command.flags.iter().any(|flag| matches!(flag, Flag::MaxSize(most) if node.content.len() > *most))
    }

    /// Without checksums or a state, a job cannot tell two files of one length apart.
    fn is_copy(&self, source: &Node, copy: &Node) -> bool {
        let is_exact = self.command.state_directory().is_some() && !self.command.has(Flag::SkipCrc);
        copy.content == source.content || !is_exact && copy.content.len() == source.content.len()
    }

    fn check_copy(&self, key: &str, target: &Tree) -> Checked {
        let Some(source) = self.sources.file(key).filter(|node| self.selects(key, node)) else { return Ok(()) };
        let path = in_target(key);
        match target.file(&path) {
            Some(copy) if self.is_copy(source, copy) => Ok(()),
            Some(copy) => Err(format!(
                "{path} has {}, and its source {}",
                describe(key, &copy.content),
                describe(key, &source.content)
            )),
            None => Err(format!("{path} is missing")),
        }
    }

    /// Called after each call to the target's store.
    pub fn check_change(
        &mut self,
        operation: Operation,
        differences: &[Difference],
        target: &Tree,
        now: i64,
    ) -> Checked {
        self.tables.check_change(differences, target)?;
        let is_visible_file =
            |it: &&Difference| is_within(&it.key, TARGET) && !it.key.ends_with('/') && !is_hidden(&it.key);
        // An append is checked afterwards, and is then replaced if it has gone wrong.
        let is_in_place =
            !matches!(operation, Operation::Rename | Operation::Delete) && self.target_kind != StoreKind::Objects;
        let moves_directory = differences.iter().any(|it| it.key.ends_with('/'));
        for Difference { key, before, after } in differences.iter().filter(is_visible_file).filter(|_| !is_in_place) {
            let [old, new] = [before, after].map(|node| node.as_ref().and_then(|node| first_piece(&node.content)));
            let source_key = in_source(key);
            if let Some((file, node)) = new.and_then(|id| self.files.get_mut(&id)).zip(after.as_ref()) {
                let is_moved = differences.iter().any(|it| it.before.as_ref() == Some(node) && !is_hidden(&it.key));
                if !file.longest.starts_with(&node.content) && !is_moved && operation != Operation::Copy {
                    return Err(format!("{key} appears with {}", describe(key, &node.content)));
                }
                if file.key == source_key {
                    (file.moves, file.has_left, file.has_moved_unseen) = (0, false, false);
                }
            }
            if split(key).1 == MARKER {
                new.filter(|_| !moves_directory).map_or(Ok(()), |id| self.check_marker(id, &source_key, target))?;
            } else if let Some(copy) = before.as_ref().filter(|_| old.is_some() && new != old) {
                self.check_loss(key, copy, after.is_some() || self.is_backed_up_for(&source_key, now), target)?;
            }
        }
        Ok(())
    }

    /// With a backup, a file is replaced in two steps.
    fn is_backed_up_for(&self, source_key: &str, now: i64) -> bool {
        let has_just_left = self.changed.get(source_key).is_some_and(|time| now - time < 1000);
        self.command.has(Flag::BackupDir) && (self.sources.file(source_key).is_some() || has_just_left)
    }

    /// A marker appears only after the files that stood below it.
    fn check_marker(&self, id: u32, key: &str, target: &Tree) -> Checked {
        let is_as_it_was =
            |(other, time): &&(String, i64)| self.changed[other] == *time && is_within(other, split(key).0);
        let mut marked_files =
            self.marked_files.get(&id).into_iter().flatten().filter(is_as_it_was).filter(|_| !self.had_drift);
        marked_files
            .try_for_each(|(other, _)| self.check_copy(other, target))
            .map_err(|gap| format!("{key} is published, but {gap}"))
    }

    /// The copy at `key` is gone. A file that is still in the source must stay somewhere in the target.
    fn check_loss(&self, key: &str, copy: &Node, is_replaced: bool, target: &Tree) -> Checked {
        let Some(id) = first_piece(&copy.content) else { return Ok(()) };
        let has_it = |root| target.files_at(root).filter(move |(_, node)| first_piece(&node.content) == Some(id));
        if has_it(TARGET).any(|(key, _)| !is_hidden(key)) {
            return Ok(());
        }
        if self.command.has(Flag::BackupDir) && has_it(BACKUP).next().is_none() && !self.had_drift {
            return Err(format!("{key} goes, and is not in the backup"));
        }
        let is_in_source =
            |file: &&SourceFile| self.sources.file(&file.key).is_some_and(|it| it.content == file.longest);
        let Some(file) = self.files.get(&id).filter(is_in_source) else { return Ok(()) };
        let is_moment_of_rename = file.moves > 0 && is_replaced || has_it(TARGET).next().is_some();
        let may_be_missed =
            file.moves > u32::from(self.command.has(Flag::Mirror)) && (!self.knows_renames || file.has_moved_unseen);
        // Only a cluster's file keeps its id when it grows.
        let has_ids = self.source_kind.is_cluster();
        let may_be_missed = may_be_missed || file.moves > 0 && !has_ids && copy.content != file.longest;
        // A file that a person has put at a second key is no copy that the job has made.
        let is_elsewhere = file.moves == 0 && relative(key, TARGET) != relative(&file.key, SOURCE);
        match file.has_left || is_moment_of_rename || may_be_missed || is_elsewhere {
            true => Ok(()),
            false => {
                Err(format!("{key} is lost after {} moves, although the source has it as {}", file.moves, file.key))
            }
        }
    }

    /// The target has each closed file that has been as it is since before `time`.
    pub fn check_whole_until(&self, time: i64, target: &Tree) -> Checked {
        self.tables.check_whole_until(time)?;
        // Markers are exempt: one waits for newer files beside it, and an old one goes when those come.
        let is_due = |(key, node): &(&String, &Arc<Node>)| {
            self.changed[*key] < time && node.lease.is_none() && split(key).1 != MARKER
        };
        self.sources.files_at(SOURCE).filter(is_due).try_for_each(|(key, _)| self.check_copy(key, target))
    }

    /// The trees are equal, except where the unreadable paths in `blocked` keep them apart.
    pub fn check_equal(&self, blocked: &[String], target: &Tree) -> Checked {
        self.tables.check_equal(target, !blocked.is_empty())?;
        let is_due = |key: &str| !self.has_hidden_append(key) && !self.is_blocked(key, blocked, target);
        for (key, node) in self.sources.below(SOURCE).filter(|(key, node)| is_due(key) && self.selects(key, node)) {
            let path = in_target(key);
            if !key.ends_with('/') {
                self.check_copy(key, target)?;
            } else if !target.is_directory(&path) {
                return Err(format!("the directory {path} is missing"));
            }
            self.check_mode(&path, node, target)?;
        }
        if self.command.has(Flag::Delete) && blocked.is_empty() { self.check_extras(target) } else { Ok(()) }
    }

    /// WebHDFS does not list which files are open, so the state hides an append until the file is closed. The same
    /// holds for a marker, which is looked at by itself.
    fn has_hidden_append(&self, key: &str) -> bool {
        (self.source_kind == StoreKind::WebHdfs || split(key).1 == MARKER)
            && self.sources.file(key).is_some_and(|file| file.lease.is_some())
    }

    /// Whether one of the unreadable paths in `blocked` may keep this source from being copied.
    fn is_blocked(&self, key: &str, blocked: &[String], target: &Tree) -> bool {
        if blocked.is_empty() {
            return false;
        }
        let ((parent, name), path) = (split(key), in_target(key));
        let covered = if name == MARKER { parent } else { key };
        // An extra file that may be the copy of an unreadable one stays, and holds back the markers above it.
        let is_held_back = name == MARKER
            && target.files_at(&in_target(parent)).any(|(copy, _)| self.sources.file(&in_source(copy)).is_none());
        // Such an extra also keeps a directory from taking the place of a file, or the reverse.
        let has_no_room = path.match_indices('/').any(|(end, _)| target.file(&path[..end]).is_some())
            || !path.ends_with('/') && target.is_directory(&path);
        blocked.iter().any(|it| is_within(key, it) || is_within(it, covered)) || is_held_back || has_no_room
    }

    fn check_mode(&self, path: &str, source: &Node, target: &Tree) -> Checked {
        if !self.command.preserves('p') || self.source_kind == StoreKind::Objects {
            return Ok(());
        }
        if self.target_kind != StoreKind::Objects {
            let is_top = path.trim_end_matches('/') == TARGET;
            let has_mode = |copy: &Arc<Node>| copy.mode == source.mode || source.mode & 0o666 == 0o666;
            if !is_top && !target.0.get(path).is_some_and(has_mode) {
                return Err(format!("{path} has another mode"));
            }
        } else if self.command.has(Flag::KeepAttributes)
            && target.file(path).is_none_or(|copy| copy.has_checksum)
            && stored_attributes(target, path).get("mode") != Some(&format!("{:o}", source.mode))
        {
            return Err(format!("{path} has stored another mode"));
        }
        Ok(())
    }

    fn check_extras(&self, target: &Tree) -> Checked {
        let has_source = |key: &str| match key.ends_with('/') {
            true => self.sources.is_directory(&in_source(key)),
            false => self.sources.file(&in_source(key)).is_some(),
        };
        let is_spared = |key: &str| {
            target.at(key.trim_end_matches('/')).any(|(below, node)| !self.selects(below, node) || is_hidden(below))
        };
        let extra = target.below(TARGET).find(|(key, _)| !has_source(key) && !is_spared(key));
        extra.map_or(Ok(()), |(key, _)| Err(format!("{key} is extra")))
    }
}
