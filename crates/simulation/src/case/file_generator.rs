//! Draws files, trees and edits.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::draw::Chance;
use super::{Edit, Entry, Sources};
use crate::content::Piece;
use crate::memory::{is_within, split};
use crate::paths::{ANCHOR, SOURCE};

const DIRECTORY_NAMES: [&str; 3] = ["a", "b", "z"];

#[derive(Clone, Debug)]
pub(super) struct FileGenerator {
    pub rng: Rng,
    /// The id of the last piece.
    last_id: u32,
    block_size: usize,
    /// A group may not mix codecs, so some jobs get no compressed input.
    pub file_names: &'static [&'static str],
    /// False for merges, where an input that grows would have its first piece in two outputs.
    pub may_append: bool,
    /// The command's sources. No edit adds or removes one, since the command would then be another job.
    pub roots: Sources,
}

impl FileGenerator {
    pub fn new(rng: Rng, block_size: usize, file_names: &'static [&'static str], roots: Sources) -> Self {
        FileGenerator { rng, last_id: 0, block_size, file_names, may_append: true, roots }
    }

    /// A generator with its own random numbers, and its own range of ids for pieces.
    pub fn fork(&mut self) -> FileGenerator {
        self.last_id += 100;
        let fork = FileGenerator { rng: self.rng.fork(), ..self.clone() };
        self.last_id += 100;
        fork
    }

    pub fn piece_of(&mut self, len: usize) -> Piece {
        self.last_id += 1;
        Piece { id: self.last_id, len: if len == 0 { 0 } else { len.max(Piece::MIN_LEN) } }
    }

    pub fn piece(&mut self) -> Piece {
        let len = match self.rng.u32(..10) {
            0 => 0,
            1..6 => self.rng.usize(1..400),
            6 => self.block_size * self.rng.usize(1..4),
            _ => self.rng.usize(self.block_size..5 * self.block_size),
        };
        self.piece_of(len)
    }

    pub fn entry(&mut self, path: String, content: Option<Vec<Piece>>) -> Entry {
        let (year, is_unusual) = (self.rng.pick(&[2019, 2020, 2023, 2024]), self.rng.percent(25));
        Entry { path, content, year, is_unusual, obstacle: None }
    }

    pub fn directory_below(&mut self, root: &str) -> String {
        let depth = self.rng.pick(&[0, 0, 1, 1, 1, 2]);
        (0..depth).fold(root.to_owned(), |path, _| format!("{path}/{}", self.rng.pick(&DIRECTORY_NAMES)))
    }

    pub fn file_below(&mut self, root: &str) -> String {
        format!("{}/{}", self.directory_below(root), self.rng.pick(self.file_names))
    }

    pub fn tree(&mut self, root: &str, count: usize) -> Vec<Entry> {
        let draw = |_| match self.rng.percent(12) {
            true => (self.directory_below(root), None),
            false => (self.file_below(root), Some(vec![self.piece()])),
        };
        let drawn: Vec<_> = (0..count).map(draw).collect();
        drawn.into_iter().map(|(path, content)| self.entry(path, content)).collect()
    }

    /// What an earlier copy of a source might have left.
    pub fn old_copy(&mut self, source: &mut Entry, path: String) -> Entry {
        let content = match (source.content.clone(), self.rng.u32(..20)) {
            (None, 0) => Some(vec![self.piece()]),
            (None, _) | (_, 0) => None,
            (Some(same), 1..8) => Some(same),
            (Some(pieces), 8..12) => Some(vec![self.piece_of(pieces[0].len)]),
            (Some(start), 12..15) if self.may_append => {
                source.content = Some([start.clone(), vec![self.piece()]].concat());
                Some(start)
            }
            _ => Some(vec![self.piece()]),
        };
        self.entry(path, content)
    }

    fn is_root(&self, path: &str) -> bool {
        match &self.roots {
            Sources::Paths(roots) | Sources::Listed(roots) => roots.iter().any(|root| is_within(root, path)),
            Sources::AllIn(directory) => path == directory || split(path).0 == directory,
        }
    }

    /// `entries` has the paths in the source, each with its length unless it is a directory. The edit is likely to hit
    /// an entry that is named `favourite`.
    pub fn edit(&mut self, entries: &[(String, Option<usize>)], favourite: Option<&str>) -> Option<Edit> {
        let favourite = entries.iter().find(|(path, _)| Some(split(path).1) == favourite && self.rng.percent(60));
        let (path, len) = favourite.or_else(|| self.rng.choice(entries)).filter(|(path, _)| path != ANCHOR)?.clone();
        let (directory, _) = self.rng.choice(entries.iter().filter(|entry| entry.1.is_none()).collect::<Vec<_>>())?;
        let edit = match (len, self.rng.u32(..10)) {
            (Some(len), 0..2) => return Some(Edit::Write(path, self.piece_of(len))),
            (Some(_), 2) => return Some(Edit::Write(path, self.piece())),
            (Some(_), 3) if self.may_append => return Some(Edit::Append(path, self.piece())),
            (_, 4 | 5) => Edit::Write(format!("{directory}/{}", self.rng.pick(self.file_names)), self.piece()),
            (_, 6 | 7) => Edit::Remove(path),
            (Some(_), _) => Edit::Move(path.clone(), format!("{directory}/{}", split(&path).1)),
            (None, _) => Edit::Move(path, format!("{directory}/{}", self.rng.pick(&DIRECTORY_NAMES))),
        };
        let touches_root = match &edit {
            Edit::Move(from, to) => self.is_root(from) || self.is_root(to),
            edit => edit.path().is_some_and(|path| self.is_root(path)),
        };
        (!touches_root).then_some(edit)
    }

    pub fn edits(&mut self, entries: &[Entry], count: usize) -> Vec<Edit> {
        let len = |pieces: &Vec<Piece>| pieces.iter().map(|piece| piece.len).sum();
        let sources = entries.iter().filter(|entry| is_within(&entry.path, SOURCE));
        let sources: Vec<_> = sources.map(|entry| (entry.path.clone(), entry.content.as_ref().map(len))).collect();
        (0..count).filter_map(|_| self.edit(&sources, None)).collect()
    }

    /// Adds the missing directories, and drops an entry whose path is taken or lies below a file.
    pub fn complete(&mut self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut tree: BTreeMap<String, Entry> = BTreeMap::new();
        for entry in entries {
            if tree.values().any(|file| file.content.is_some() && is_within(&entry.path, &file.path)) {
                continue;
            }
            for (end, _) in entry.path.match_indices('/').skip(1) {
                let parent = &entry.path[..end];
                tree.entry(parent.into()).or_insert_with(|| self.entry(parent.into(), None));
            }
            tree.entry(entry.path.clone()).or_insert(entry);
        }
        tree.into_values().collect()
    }
}
