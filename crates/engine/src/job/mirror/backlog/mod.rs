//! What a mirror still has to look at, and which round may take it. It has no I/O, and its times are in milliseconds.
//!
//! A change only marks a key. A round looks at what the source has there now, and makes the target equal. Rounds run
//! side by side, on keys that do not overlap.

mod change;
mod finish;
mod take;

use std::collections::BTreeMap;

use crate::model::keys::{self, TreeKey, TreeMap};
use crate::model::markers::marked_by;
use crate::model::{Extent, Failure, MAX_NOTICES};
use change::{Change, Setback, Wait};
pub use finish::{Ending, Leftovers};
pub use take::Round;

/// Under `--max-delete`, deletes wait for the end of their burst: until no further one has come for this long.
const BURST_GAP: i64 = 5_000;
/// A burst that goes on for longer is ended there.
pub const LONGEST_BURST: i64 = 60_000;

pub type RoundId = u64;
type Rename = (String, String);

struct Running {
    changes: TreeMap<Change>,
    renames: Vec<Rename>,
    /// The directories whose markers it is publishing.
    claims: TreeMap<()>,
    /// [`Backlog::order`] at its start.
    order: u64,
    started: i64,
    /// It has ordinary changes, and none that is heavy or has failed.
    is_light: bool,
    /// Renames may have been missed, so it can vouch for no delete and no marker.
    has_lost_renames: bool,
}

impl Running {
    fn overlaps(&self, key: &str) -> bool {
        keys::overlapping(&self.changes, key).next().is_some() || keys::overlapping(&self.claims, key).next().is_some()
    }
}

#[derive(Default)]
pub struct Backlog {
    /// The most keys that are queued.
    limit: usize,
    queued: TreeMap<Change>,
    /// Both ends are queued, and go into one round.
    renames: Vec<Rename>,
    /// When each file that is open gets its next look.
    open: TreeMap<i64>,
    running: BTreeMap<RoundId, Running>,
    /// The times of the first and the last delete of the burst that is waiting.
    burst: Option<(i64, i64)>,
    /// Without events, only a round of the whole tree can be trusted.
    pub only_whole: bool,
    /// Renames may be unknown until the whole tree has had a round, so no other round may delete.
    awaits_whole: bool,
    /// A logical clock, which each change to the backlog advances.
    pub order: u64,
    /// Every change to the source before this time has been marked.
    pub known_until: i64,
}

impl Backlog {
    pub fn new(limit: usize) -> Self {
        Backlog { limit, ..Backlog::default() }
    }

    pub fn mark(&mut self, key: &str, extent: Extent) {
        self.mark_since(key, extent, self.known_until);
    }

    /// `since` is the time up to which the target is known to be equal at this key.
    pub fn mark_since(&mut self, key: &str, extent: Extent, since: i64) {
        // A marker vouches for the open files beside and below it too, so their next look is now.
        let open = marked_by(key).into_iter().flat_map(|directory| keys::at_or_below(&self.open, directory));
        for open in
            Vec::from_iter(open.map(|(open, _)| TreeKey::from(open)).filter(|open| marked_by(&open.0).is_none()))
        {
            self.open.remove(&open);
            self.mark_since(&open.0, Extent::Itself, since);
        }
        self.order += 1;
        self.awaits_whole |= key.is_empty() && extent == Extent::Tree;
        self.add(key, Change::new(extent, since, self.order));
    }

    pub fn mark_closed(&mut self, key: &str) {
        self.open.remove(&key.into());
        self.mark(key, Extent::Itself);
    }

    /// Schedules a look at an open file. Most files are closed long before `due`.
    pub fn mark_open(&mut self, key: &str, due: i64) {
        self.order += 1;
        match self.open.len() < self.limit {
            true => drop(self.open.entry(key.into()).or_insert(due)),
            false => self.mark(key, Extent::Itself),
        }
    }

    pub fn mark_renamed(&mut self, from: &str, to: &str) {
        let unsettled =
            self.all_changes().flat_map(|changes| keys::overlapping(changes, from)).map(|(_, change)| change.since);
        let since = unsettled.fold(self.known_until, i64::min);
        self.mark(from, Extent::Tree);
        self.mark_since(to, Extent::Tree, since);
        self.renames.push((from.into(), to.into()));
        if self.renames.len() > self.limit / 2 {
            self.lose_track();
        }
    }

    /// Adds renames that a round has found, and that no event has told of.
    pub fn suspect_renames(&mut self, id: RoundId, mut renames: impl Iterator<Item = Rename>) {
        self.running.get_mut(&id).into_iter().for_each(|round| round.renames.extend(renames.by_ref()));
    }

    /// For when changes may have been missed. No round that is running may trust what it has listed.
    pub fn lose_track(&mut self) {
        self.renames.clear();
        self.running.values_mut().for_each(|round| round.has_lost_renames = true);
        self.mark("", Extent::Tree);
    }

    fn add(&mut self, key: &str, change: Change) {
        let covers = |(above, tree): &(&str, &Change)| *above != key && tree.extent == Extent::Tree && tree.is_plain();
        let above = keys::at_or_above(&self.queued, key).find(covers).filter(|_| change.is_plain());
        let place = TreeKey::from(above.map_or(key, |(above, _)| above));
        match self.queued.get_mut(&place) {
            Some(known) => known.absorb(change),
            None => drop(self.queued.insert(place, change)),
        }
        if self.queued.len() > self.limit {
            self.fold();
        }
    }

    /// Merges the deepest keys into their directories, until half of the limit are left.
    fn fold(&mut self) {
        while self.queued.len() > (self.limit / 2).max(1) {
            let depth = |key: &TreeKey| key.0.matches('/').count();
            let deepest = self.queued.keys().map(depth).max().unwrap_or(0);
            for (key, change) in Vec::from_iter(self.queued.extract_if(.., |key, _| depth(key) == deepest)) {
                let change = Change { extent: Extent::Tree, ..change };
                let directory = self.queued.entry(keys::parent(&key.0).unwrap_or_default().into());
                directory.and_modify(|known| known.absorb(change.clone())).or_insert(change);
            }
        }
    }

    /// Turns each queued key into the tree that `top_of` names for it, unless a round holds the key back anyway.
    ///
    /// So a running round of that tree has doubts only about the keys that have really changed.
    pub fn widen(&mut self, top_of: impl for<'k> Fn(&'k str) -> Option<&'k str>) {
        let is_held = |key: &str| self.running.values().any(|round| round.overlaps(key));
        let is_due = |key: &TreeKey, change: &mut Change| {
            top_of(&key.0).is_some_and(|top| top != key.0 || change.extent != Extent::Tree) && !is_held(&key.0)
        };
        for (key, change) in Vec::from_iter(self.queued.extract_if(.., is_due)) {
            self.add(top_of(&key.0).unwrap_or_default(), Change { extent: Extent::Tree, ..change });
        }
    }

    /// Marks the open files whose time has come.
    pub fn look_at_open_files(&mut self, now: i64) {
        for (key, _) in Vec::from_iter(self.open.extract_if(.., |_, due| *due <= now)) {
            self.mark(&key.0, Extent::Itself);
        }
    }

    /// Lets every key that has last failed before `now` be tried at once.
    pub fn hurry(&mut self, now: i64) {
        let is_stale = |change: &&mut Change| change.failure.as_ref().is_some_and(|failure| failure.at < now);
        self.queued.values_mut().filter(is_stale).for_each(|change| change.due = 0);
    }

    /// The keys at and below which a round must not delete, since a copy there may be that of a source which has moved
    /// or come back. `None` if that is not known. `unsettled` is what the round has not copied.
    pub fn in_doubt(&self, id: RoundId, unsettled: &TreeMap<Option<String>>) -> Option<TreeMap<()>> {
        let round = self.running.get(&id).filter(|round| !round.has_lost_renames)?;
        let newer = |extent| {
            let is_newer = move |change: &Change| change.last_marked > round.order && change.extent == extent;
            self.queued.iter().filter(move |(_, change)| is_newer(change)).map(|(key, _)| (key.clone(), ()))
        };
        let mut doubts: TreeMap<()> = self.renames.iter().map(|(from, _)| (from.as_str().into(), ())).collect();
        doubts.extend(newer(Extent::Tree));
        // The old name of a rename is in doubt while its new name is in doubt or not copied.
        loop {
            let count = doubts.len();
            for (from, to) in round.renames.iter().rev() {
                if keys::overlapping(&doubts, to).next().is_some() || keys::overlapping(unsettled, to).next().is_some()
                {
                    doubts.insert(from.as_str().into(), ());
                }
            }
            if doubts.len() == count {
                doubts.extend(newer(Extent::Itself));
                return Some(doubts);
            }
        }
    }

    /// Whether a round may publish a directory's marker. If so, no other starts there until it has ended.
    pub fn claim_marker(&mut self, id: RoundId, directory: &str, marker: &str) -> bool {
        let Some(round) = self.running.get(&id).filter(|round| !round.has_lost_renames) else { return false };
        let is_older = |(key, change): (&str, &Change)| {
            change.first_marked < round.order && (change.extent == Extent::Tree || keys::is_at_or_below(key, directory))
        };
        // The source may have a newer marker, and the files that this vouches for may not be copied yet.
        let is_renewed = |(key, change): (&str, &Change)| key == marker || change.extent == Extent::Tree;
        let must_wait = self.running.iter().any(|(other, round)| *other != id && round.overlaps(directory))
            || keys::overlapping(&self.queued, directory).any(is_older)
            || keys::at_or_above(&self.queued, marker).any(is_renewed)
            || !self.only_whole && self.open.contains_key(&marker.into());
        if let Some(round) = self.running.get_mut(&id).filter(|_| !must_wait) {
            round.claims.insert(directory.into(), ());
        }
        !must_wait
    }

    /// All that is queued or running.
    pub fn unsettled(&self) -> impl Iterator<Item = (&str, &Change)> {
        self.all_changes().flatten().map(|(key, change)| (key.0.as_str(), change))
    }

    pub fn unsettled_renames(&self) -> impl Iterator<Item = &Rename> {
        self.running.values().flat_map(|round| &round.renames).chain(&self.renames)
    }

    pub fn open_files(&self) -> impl ExactSizeIterator<Item = &str> {
        self.open.keys().map(|key| key.0.as_str())
    }

    /// Every change to the source before this time is on the target, or 0.
    pub fn whole_until(&self) -> i64 {
        self.unsettled().map(|(_, change)| change.since).fold(self.known_until, i64::min)
    }

    /// Whether a round of the whole tree is queued or running.
    pub fn has_whole(&self) -> bool {
        self.all_changes().any(is_whole_in)
    }

    fn all_changes(&self) -> impl Iterator<Item = &TreeMap<Change>> {
        self.running.values().map(|round| &round.changes).chain([&self.queued])
    }

    pub fn is_idle(&self, now: i64) -> bool {
        self.running.is_empty() && self.queued.values().all(|change| change.due > now || change.wait >= Wait::Burst)
    }

    /// How many keys have failed in a round that began at `from` or later, and the first few of them.
    pub fn set_aside(&self, from: i64) -> (u64, Vec<Failure>) {
        let failures =
            || self.unsettled().filter_map(|(key, it)| Some((key, it.failure.as_ref().filter(|it| it.at >= from)?)));
        let describe = |(key, failure): (&str, &Setback)| Failure { path: key.into(), cause: failure.cause.clone() };
        (failures().count() as u64, failures().take(MAX_NOTICES).map(describe).collect())
    }
}

fn is_whole_in(changes: &TreeMap<Change>) -> bool {
    changes.get(&"".into()).is_some_and(|change| change.extent == Extent::Tree)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys_of(round: &Round) -> Vec<&str> {
        round.scope.keys().map(|key| key.0.as_str()).collect()
    }

    #[test]
    fn any_number_of_changes_stay_within_the_limit_and_none_is_lost() {
        let mut backlog = Backlog::new(1000);
        let key = |number: u32| format!("/t{}/p{}/f{number}", number % 7, number % 50);
        for number in 0..50_000 {
            backlog.mark_closed(&key(number));
            assert!(backlog.queued.len() <= 1000);
        }
        let scope = backlog.take(0).unwrap().scope;
        assert!((0..50_000).step_by(997).all(|number| keys::at_or_above(&scope, &key(number)).next().is_some()));
    }

    #[test]
    fn a_long_round_holds_up_only_its_own_keys() {
        let mut backlog = Backlog::new(1000);
        backlog.mark_closed("/d/large");
        let long = backlog.take(0).unwrap();
        backlog.mark_closed("/d/small");
        backlog.mark_renamed("/d/large", "/e/large");
        let next = backlog.take(1000).unwrap();
        assert_eq!(keys_of(&next), ["/d/small"]);
        assert!(!backlog.claim_marker(next.id, "/d", "/d/_SUCCESS"));
        backlog.finish(long.id, Ending::Done(Leftovers::default()), 2000, 0);
        assert_eq!(keys_of(&backlog.take(2000).unwrap()), ["/d/large", "/e/large"]);
    }

    #[test]
    fn the_first_name_of_a_file_that_is_renamed_again_is_not_deleted() {
        let mut backlog = Backlog::new(1000);
        backlog.mark_renamed("/a", "/b");
        let round = backlog.take(0).unwrap();
        backlog.mark_renamed("/b", "/c");
        assert!(backlog.in_doubt(round.id, &TreeMap::new()).unwrap().contains_key(&"/a".into()));
        let leftovers = Leftovers { keys: vec![("/a".into(), None)], ..Leftovers::default() };
        backlog.finish(round.id, Ending::Done(leftovers), 0, 0);
        assert_eq!(keys_of(&backlog.take(1000).unwrap()), ["/a", "/b", "/c"]);
    }

    #[test]
    fn the_old_name_of_a_rename_stays_until_the_new_one_is_settled() {
        let mut backlog = Backlog::new(1000);
        backlog.mark_renamed("/old", "/new");
        let round = backlog.take(0).unwrap();
        let failed = [("/new/f".into(), Some("unreadable".into()))].into();
        assert!(backlog.in_doubt(round.id, &failed).unwrap().contains_key(&"/old".into()));
        assert!(backlog.in_doubt(round.id, &TreeMap::new()).unwrap().is_empty());
    }

    #[test]
    fn after_a_gap_no_part_of_the_tree_may_delete() {
        let mut backlog = Backlog::new(1000);
        backlog.mark("/busy", Extent::Tree);
        let busy = backlog.take(0).unwrap();
        backlog.mark_renamed("/old", "/busy/new");
        backlog.lose_track();
        let old = backlog.take(1000).unwrap();
        assert_eq!(Vec::from_iter(old.scope.keys().map(|key| &key.0)), ["/old"]);
        assert!([busy, old].iter().all(|round| backlog.in_doubt(round.id, &TreeMap::new()).is_none()));
    }
}
