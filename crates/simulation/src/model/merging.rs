//! The promises of jobs that join or number files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::layout::{Version, extension, without_codec};
use super::{Attempt, Checked, Job};
use crate::case::{Flag, group_of};
use crate::content::{Piece, decode, describe, label};
use crate::memory::{Node, Tree, split};
use crate::paths::is_hidden;

const TARGET_SIZE: usize = 1 << 20;

struct Input<'a> {
    key: &'a str,
    /// Where it would land if it were copied.
    destination: &'a str,
    piece: Option<Piece>,
    stored_len: usize,
}

fn input<'a>((destination, key, node): (&'a String, &'a String, &'a Arc<Node>)) -> Input<'a> {
    let piece = decode(key, &node.content).and_then(|pieces| pieces.first().copied());
    Input { key, destination, piece, stored_len: node.content.len() }
}

fn inputs(version: &Version) -> impl Iterator<Item = Input<'_>> {
    version.files().map(input)
}

impl Job {
    /// Every version of each file that was ever selected. Times and sizes select a file only when it is listed.
    fn known_inputs(&self) -> Vec<Input<'_>> {
        let selected: BTreeSet<_> = self.versions.iter().flat_map(Version::files).map(|(_, key, _)| key).collect();
        let sources = self.versions.iter().flat_map(|version| &version.sources);
        let files = sources.filter_map(|(destination, source)| Some((destination, &source.key, source.node.as_ref()?)));
        files.filter(|(destination, key, _)| !destination.ends_with('/') && selected.contains(key)).map(input).collect()
    }

    /// An output's name without its number, its part and its codec.
    fn stem_for<'a>(&self, input: &Input<'a>) -> &'a str {
        group_of(input.key).filter(|_| self.has(Flag::GroupBy)).unwrap_or(without_codec(split(input.destination).1))
    }

    fn stem_of<'a>(&self, output: &'a str) -> &'a str {
        let is_digit = |c: char| c.is_ascii_digit();
        let name = without_codec(split(output).1).trim_end_matches(is_digit);
        if self.has(Flag::NumberFiles) { name.trim_start_matches(is_digit) } else { name }
    }

    /// The pieces that this job has put into a file, or `None` if the file is damaged.
    fn added_pieces(&self, key: &str, output: &Node) -> Option<Vec<Piece>> {
        let pieces = decode(key, &output.content)?;
        let old = self.before.file(key).filter(|_| self.has(Flag::GroupBy)).and_then(|old| decode(key, &old.content));
        Some(pieces.strip_prefix(&old.unwrap_or_default()[..])?.to_vec())
    }

    /// `old` is the file that is replaced, unless it is the job's own.
    pub(super) fn check_output(&self, key: &str, old: Option<&Arc<Node>>, new: &Node) -> Checked {
        if old.is_some() && self.has(Flag::GroupBy) && !self.has(Flag::AppendToLastFile) {
            return Err(format!("{key} is replaced by a merge"));
        }
        let holds = || describe(key, &new.content);
        let Some(pieces) = self.added_pieces(key, new) else {
            return Err(format!("the output {key} holds {}, which is partial or lacks what it had", holds()));
        };
        let known = self.known_inputs();
        let mut last = "";
        for piece in pieces {
            let fitting =
                known.iter().filter(|input| input.piece == Some(piece) && self.stem_for(input) == self.stem_of(key));
            // Across runs, an output may be extended by an input that sorts earlier.
            let follows = |path: &&str| *path > last || self.has(Flag::AppendToLastFile) && !self.is_undisturbed();
            last = match fitting.map(|input| input.key).filter(follows).min() {
                Some(path) => path,
                None => return Err(format!("the output {key} holds {}, where {piece} is out of place", holds())),
            };
        }
        Ok(())
    }

    fn outputs<'a>(&'a self, target: &'a Tree) -> impl Iterator<Item = (&'a String, Vec<Piece>)> {
        self.written.iter().filter_map(|key| Some((key, self.added_pieces(key, target.file(key)?)?)))
    }

    fn merged_pieces<'a>(&'a self, target: &'a Tree) -> impl Iterator<Item = Piece> {
        self.outputs(target).flat_map(|(_, pieces)| pieces)
    }

    /// Each input is merged once, as it now is.
    pub(super) fn check_merged(&self, attempt: &Attempt, target: &Tree) -> Checked {
        let merged: Vec<_> = self.merged_pieces(target).collect();
        let known = self.known_inputs();
        let paths_of = |piece| -> BTreeSet<_> {
            known.iter().filter(|input| input.piece == Some(piece)).map(|input| input.key).collect()
        };
        for piece in &merged {
            let is_listed = |path: &&str| self.in_manifest.contains(&((*path).to_owned(), *piece));
            let is_recorded = self.is_manifest_certain && paths_of(*piece).iter().any(is_listed);
            if merged.iter().filter(|other| *other == piece).count() + usize::from(is_recorded) > paths_of(*piece).len()
            {
                return Err(format!("the input {:?} with {piece} is merged twice", paths_of(*piece)));
            }
        }
        if attempt.is_disturbed() || !self.disturbed.is_empty() && self.has(Flag::NumberFiles) {
            return Ok(());
        }

        let versions = &self.versions[attempt.first_version..];
        let all = target.files_at(&self.command.target).filter(|(key, _)| !is_hidden(key));
        let stored: Vec<_> = all.filter_map(|(key, node)| decode(key, &node.content)).flatten().collect();
        let is_stable = |input: &Input| {
            versions
                .iter()
                .all(|version| inputs(version).any(|other| (other.key, other.piece) == (input.key, input.piece)))
        };
        for input in inputs(self.latest()).filter(is_stable) {
            // A manifest still names what another job has deleted.
            let is_excused = (self.has(Flag::Ignore) || self.is_open_and_selected_by_size(input.key))
                && attempt.is_troubled_at(input.key)
                || self.has(Flag::PreviousManifest) && self.was_shared;
            // A numbered file that is there already may count as the output.
            let may_be_elsewhere = self.has_manifest() || !self.has(Flag::GroupBy) || !self.disturbed.is_empty();
            let is_there = |piece: &Piece| merged.contains(piece) || may_be_elsewhere && stored.contains(piece);
            if let Some(piece) = input.piece.filter(|piece| !is_there(piece) && !is_excused) {
                return Err(format!("no output holds {piece} of {}", input.key));
            }
        }
        if versions.len() == 1 && attempt.troubled.is_empty() {
            self.check_outputs_are_current(target, &known)?;
        }
        let may_lack_input =
            self.has(Flag::Ignore) || inputs(self.latest()).any(|input| self.is_open_and_selected_by_size(input.key));
        if self.is_undisturbed() && !may_lack_input && !self.has(Flag::NumberFiles) && !self.has_manifest() {
            self.check_names(target)?;
        }
        Ok(())
    }

    pub(super) fn merged_inputs(&self, target: &Tree) -> impl Iterator<Item = (String, Piece)> {
        let merged: Vec<_> = self.merged_pieces(target).collect();
        let all = inputs(self.latest()).filter_map(|input| Some((input.key.to_owned(), input.piece?)));
        all.filter(move |(_, piece)| merged.contains(piece))
    }

    /// An output follows its inputs, and stays as it is only once one of them is gone.
    fn check_outputs_are_current(&self, target: &Tree, known: &[Input]) -> Checked {
        let current: Vec<_> = inputs(self.latest()).collect();
        let has_left = |input: &Input| {
            self.ever_deleted_sources.contains(input.key)
                || self.versions.iter().any(|version| inputs(version).all(|other| other.key != input.key))
        };
        for (key, pieces) in self.outputs(target).filter(|_| !self.has(Flag::AppendToLastFile)) {
            let mut members = known.iter().filter(|input| self.stem_for(input) == self.stem_of(key));
            let stale = pieces.iter().find(|piece| current.iter().all(|input| input.piece != Some(**piece)));
            if let Some(piece) = stale.filter(|_| !members.any(has_left)) {
                return Err(format!("the output {key} still holds {piece}, although its input was rewritten"));
            }
        }
        Ok(())
    }

    /// The outputs are exactly those of an uninterrupted job.
    fn check_names(&self, target: &Tree) -> Checked {
        let mut groups: BTreeMap<&str, Vec<Input>> = BTreeMap::new();
        inputs(self.latest()).for_each(|input| groups.entry(self.stem_for(&input)).or_default().push(input));
        let mut expected = BTreeMap::new();
        for (stem, mut members) in groups {
            members.sort_by_key(|input| input.key);
            let name = |part: usize| {
                let part = if part == 0 { String::new() } else { part.to_string() };
                format!("{}/{stem}{part}{}", split(members[0].destination).0, extension(&self.command))
            };
            if self.has(Flag::AppendToLastFile) && self.before.exists(&name(0)) {
                return Ok(());
            }
            let mut free_names = (0..).map(name).filter(|name| !self.before.exists(name));
            let mut size = 0;
            let ends_part = |input: &Input| {
                size = if size >= TARGET_SIZE { 0 } else { size } + input.stored_len;
                size >= TARGET_SIZE && self.has(Flag::TargetSize)
            };
            for part in members.split_inclusive(ends_part) {
                let pieces: Vec<_> = part.iter().filter_map(|input| input.piece).collect();
                expected.insert(free_names.next().expect("there is no last name"), label(&pieces));
            }
        }
        let outputs = self.outputs(target).filter(|(key, _)| **key != self.manifest());
        let found: BTreeMap<_, _> = outputs.map(|(key, pieces)| (key.clone(), label(&pieces))).collect();
        if found == expected { Ok(()) } else { Err(format!("the outputs are {found:?}, and should be {expected:?}")) }
    }
}
