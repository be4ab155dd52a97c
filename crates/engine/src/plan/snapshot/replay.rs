//! Turns a snapshot report into what has to happen on the target, in either direction.

use std::collections::{BTreeMap, HashMap, HashSet};

use store::Change;

use crate::model::{Extent, JobError, Moves, keys};

#[derive(Debug, Default, PartialEq)]
pub struct Replay {
    pub moves: Moves,
    /// Keys to copy once everything has moved.
    pub copies: BTreeMap<String, Extent>,
}

impl Replay {
    /// For a target that equals the older snapshot.
    pub fn forward(changes: &[Change]) -> Self {
        let (renames, mut replay) = (Renames::of(changes), Replay::default());
        for change in changes {
            match change {
                Change::Created(path) => replay.copy(renames.of_ancestors(path), Extent::Tree),
                Change::Modified(path) => replay.copy(renames.apply(path), Extent::Itself),
                Change::Deleted(path) => drop(replay.moves.entry(path.clone()).or_default()),
                Change::Renamed { from, to } => drop(replay.moves.insert(from.clone(), Some(to.clone()))),
            }
        }
        replay
    }

    /// For a target that equals the newer snapshot.
    pub fn backward(changes: &[Change]) -> Self {
        let (renames, mut replay) = (Renames::of(changes), Replay::default());
        for change in changes {
            match change {
                Change::Created(path) => drop(replay.moves.entry(renames.of_ancestors(path)).or_default()),
                Change::Modified(path) => replay.copy(path.clone(), Extent::Itself),
                Change::Deleted(path) => replay.copy(path.clone(), Extent::Tree),
                Change::Renamed { from, to } => drop(replay.moves.insert(to.clone(), Some(from.clone()))),
            }
        }
        replay
    }

    /// Leaves excluded keys alone. A rename becomes a delete if it leads to one, and a copy if it starts at one or at
    /// a key that the target is `missing`.
    pub fn restrict(
        &mut self,
        missing: &HashSet<String>,
        excludes: impl Fn(&str) -> Result<bool, JobError>,
    ) -> Result<(), JobError> {
        // For each rename's destination, whether it is excluded, and with it all that has moved there.
        let mut is_dropped = HashMap::new();
        for (from, to) in std::mem::take(&mut self.moves) {
            let leads_out = to.as_deref().map_or(Ok(true), &excludes)?;
            is_dropped.extend(to.clone().map(|to| (to, leads_out)));
            match (excludes(&from)? || missing.contains(&from), to.filter(|_| !leads_out)) {
                (true, Some(to)) => self.copy(to, Extent::Tree),
                (true, None) => {}
                (false, to) => drop(self.moves.insert(from, to)),
            }
        }
        for (key, extent) in std::mem::take(&mut self.copies) {
            let went_along = keys::ancestry(&key).find_map(|ancestor| is_dropped.get(ancestor)) == Some(&true);
            if !went_along && !excludes(&key)? {
                self.copies.insert(key, extent);
            }
        }
        // The walk of a new tree skips every key in `copies`. A changed directory in it would lose its contents.
        let placed: HashSet<&str> = self.moves.values().flatten().map(String::as_str).collect();
        let trees: HashSet<String> =
            self.copies.iter().filter(|(_, extent)| **extent == Extent::Tree).map(|(key, _)| key.clone()).collect();
        self.copies.retain(|key, extent| {
            let mut up_to_a_move = keys::ancestry(key).take_while(|key| !placed.contains(key));
            *extent == Extent::Tree || !up_to_a_move.any(|key| trees.contains(key))
        });
        Ok(())
    }

    /// The top directory keeps its own attributes.
    fn copy(&mut self, key: String, extent: Extent) {
        if !key.is_empty() {
            let known = self.copies.entry(key).or_insert(extent);
            *known = extent.max(*known);
        }
    }
}

struct Renames<'a>(HashMap<&'a str, &'a str>);

impl<'a> Renames<'a> {
    fn of(changes: &'a [Change]) -> Self {
        let rename = |change: &'a Change| match change {
            Change::Renamed { from, to } => Some((from.as_str(), to.as_str())),
            _ => None,
        };
        Renames(changes.iter().filter_map(rename).collect())
    }

    /// Where an old entry is in the newer snapshot. The deepest rename decides.
    fn apply(&self, path: &str) -> String {
        keys::after_moves(path, |old| self.0.get(old).copied())
    }

    /// Where a new entry is. A rename of its own name concerned another, older entry.
    fn of_ancestors(&self, path: &str) -> String {
        keys::split(path).map_or(String::new(), |(parent, name)| format!("{}/{name}", self.apply(parent)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(from: &str, to: &str) -> Change {
        Change::Renamed { from: from.into(), to: to.into() }
    }

    fn replay(moves: &[(&str, Option<&str>)], copies: &[(&str, Extent)]) -> Replay {
        Replay {
            moves: moves.iter().map(|(from, to)| (from.to_string(), to.map(Into::into))).collect(),
            copies: copies.iter().map(|(key, extent)| (key.to_string(), *extent)).collect(),
        }
    }

    #[test]
    fn reported_paths_follow_the_deepest_rename() {
        let changes = [
            Change::Modified(String::new()),
            renamed("/a", "/b"),
            renamed("/a/c", "/d"),
            Change::Modified("/a/c/f".into()),
            Change::Created("/a".into()),
            Change::Created("/a/n".into()),
        ];
        let forward = [("/a", Extent::Tree), ("/b/n", Extent::Tree), ("/d/f", Extent::Itself)];
        assert_eq!(Replay::forward(&changes), replay(&[("/a", Some("/b")), ("/a/c", Some("/d"))], &forward));
        let backward = [("/a", None), ("/b", Some("/a")), ("/b/n", None), ("/d", Some("/a/c"))];
        assert_eq!(Replay::backward(&changes), replay(&backward, &[("/a/c/f", Extent::Itself)]));
    }

    #[test]
    fn renames_across_a_filter_become_deletes_and_copies() {
        let changes = [
            renamed("/d", "/trash"),
            Change::Created("/d/new".into()),
            renamed("/trash", "/back"),
            Change::Modified("/trash/changed".into()),
            renamed("/never-copied", "/e"),
            Change::Modified("/never-copied/changed".into()),
        ];
        let mut restricted = Replay::forward(&changes);
        restricted.restrict(&["/never-copied".to_owned()].into(), |key| Ok(key == "/trash")).unwrap();
        assert_eq!(restricted, replay(&[("/d", None)], &[("/back", Extent::Tree), ("/e", Extent::Tree)]));
    }
}
