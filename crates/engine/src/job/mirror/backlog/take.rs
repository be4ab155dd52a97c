//! Chooses the keys of the next round.

use std::collections::BTreeSet;

use super::{BURST_GAP, Backlog, Change, LONGEST_BURST, RoundId, Running, Wait};
use crate::model::Extent;
use crate::model::keys::{self, TreeKey, TreeMap};
use crate::model::markers::marked_by;
use crate::survey::{Scope, is_whole};

/// A light round this young is waited for, so that the next one has more to do.
const YOUNG: i64 = 250;
const MAX_ROUNDS: usize = 16;
/// Heavy and failing keys must leave room for ordinary changes.
const ROUNDS_KEPT_FOR_LIGHT: usize = 4;

/// The queued keys that stand for the old and the new name of a rename.
type Ends<'a> = [Option<&'a str>; 2];

pub struct Round {
    pub id: RoundId,
    pub scope: Scope,
    /// Its deletes do not have to wait for the end of a burst.
    pub ends_burst: bool,
    /// It may give its keys back, so that the heavy ones get a round of their own.
    pub may_be_divided: bool,
}

impl Round {
    /// Whether the round looks at the whole tree below this key.
    pub fn covers(&self, key: &str) -> bool {
        keys::at_or_above(&self.scope, key).any(|(_, extent)| *extent == Extent::Tree)
    }
}

impl Backlog {
    /// The next round that can start.
    pub fn take(&mut self, now: i64) -> Option<Round> {
        if self.only_whole {
            return self
                .take_where(now, true, usize::MAX, |key, change| key.is_empty() && change.extent == Extent::Tree);
        }
        let is_burst_over = self.is_burst_over(now);
        let has_young = self.running.values().any(|round| round.is_light && now - round.started < YOUNG);
        if !has_young && self.running.len() < MAX_ROUNDS {
            let is_light = |_: &str, change: &Change| match change.wait {
                Wait::None | Wait::Marker => change.failure.is_none(),
                wait => wait == Wait::Burst && is_burst_over,
            };
            if let Some(round) = self.take_where(now, true, usize::MAX, is_light) {
                return Some(round);
            }
        }
        if self.running.len() >= MAX_ROUNDS - ROUNDS_KEPT_FOR_LIGHT {
            return None;
        }
        let apart =
            |change: &Change| change.wait == Wait::Heavy || change.wait == Wait::None && change.failure.is_some();
        self.take_where(now, false, usize::MAX, |_, change| apart(change)).or_else(|| {
            let rounds = |change: &Change| if let Wait::Suspect(rounds) = change.wait { Some(rounds) } else { None };
            let most = self.queued.values().filter(|change| change.due <= now).filter_map(rounds).max()?;
            // Each failure leaves an eighth as many keys in a round, until the bad one is alone.
            self.take_where(now, false, (4096 >> (3 * most.min(4))).max(1), |_, change| rounds(change).is_some())
        })
    }

    fn take_where(
        &mut self,
        now: i64,
        is_light: bool,
        limit: usize,
        is_wanted: impl Fn(&str, &Change) -> bool,
    ) -> Option<Round> {
        let is_blocked = |key: &str| self.running.values().any(|round| round.overlaps(key));
        let is_ready = |(key, change): &(&TreeKey, &Change)| {
            let waits_for = |directory| {
                is_blocked(directory) || keys::at_or_below(&self.queued, directory).any(|(_, it)| it.failure.is_some())
            };
            change.due <= now
                && is_wanted(&key.0, change)
                && !is_blocked(&key.0)
                && !(change.wait == Wait::Marker && marked_by(&key.0).is_some_and(waits_for))
        };
        let mut chosen: BTreeSet<&str> =
            self.queued.iter().filter(is_ready).take(limit).map(|(key, _)| &*key.0).collect();
        if chosen.is_empty() {
            return None;
        }
        let ends = Vec::from_iter(self.renames.iter().map(|(from, to)| [from, to].map(|end| self.entry_for(end))));
        // A rename waits as a whole while a running round holds either of its ends.
        let mut barred = ends.iter().flatten().flatten().copied().filter(|end| is_blocked(end)).collect();
        add_other_ends(&mut barred, &ends);
        chosen.retain(|key| !barred.contains(key));
        self.add_dependent_keys(&mut chosen, &barred, &ends);
        let goes_along = Vec::from_iter(ends.iter().map(|ends| ends.iter().flatten().all(|end| chosen.contains(end))));
        let chosen = Vec::from_iter(chosen.into_iter().map(TreeKey::from));
        let changes: TreeMap<Change> = chosen.iter().filter_map(|key| self.queued.remove_entry(key)).collect();
        if changes.is_empty() {
            return None;
        }
        let mut goes_along = goes_along.into_iter();
        let renames = self.renames.extract_if(.., |_| goes_along.next().unwrap_or_default()).collect();
        Some(self.start(Running {
            changes,
            renames,
            claims: TreeMap::new(),
            order: 0,
            started: now,
            is_light,
            has_lost_renames: false,
        }))
    }

    /// Adds the keys that have to be in the same round: those below a chosen tree, and the other ends of renames.
    fn add_dependent_keys<'a>(&'a self, chosen: &mut BTreeSet<&'a str>, barred: &BTreeSet<&str>, ends: &[Ends<'a>]) {
        loop {
            let (count, mut last_tree) = (chosen.len(), None::<&str>);
            for tree in
                Vec::from_iter(chosen.iter().copied().filter(|key| self.queued[&(*key).into()].extent == Extent::Tree))
            {
                if last_tree.is_none_or(|last| !keys::is_at_or_below(tree, last)) {
                    chosen.extend(
                        keys::at_or_below(&self.queued, tree).map(|(key, _)| key).filter(|key| !barred.contains(key)),
                    );
                    last_tree = Some(tree);
                }
            }
            add_other_ends(chosen, ends);
            if chosen.len() == count {
                break;
            }
        }
    }

    fn is_burst_over(&self, now: i64) -> bool {
        self.burst.is_none_or(|(first, last)| now - last >= BURST_GAP || now - first >= LONGEST_BURST)
    }

    /// The queued key that stands for this one.
    fn entry_for<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        keys::at_or_above(&self.queued, key).find(|(_, change)| change.extent == Extent::Tree).map(|(key, _)| key)
    }

    fn start(&mut self, round: Running) -> Round {
        let ends_burst = round.changes.values().any(|change| change.is_in_burst) && self.is_burst_over(round.started);
        let may_be_divided = round.changes.values().all(|change| change.wait != Wait::Heavy);
        if ends_burst && !self.queued.values().any(|change| change.is_in_burst) {
            self.burst = None;
        }
        let (mut scope, mut last_tree) = (Scope::new(), None::<&str>);
        for (key, change) in &round.changes {
            if last_tree.is_none_or(|tree| !keys::is_at_or_below(&key.0, tree)) {
                last_tree = (change.extent == Extent::Tree).then_some(&key.0);
                scope.insert(key.clone(), change.extent);
            }
        }
        self.order += 1;
        let has_lost_renames = self.awaits_whole && !is_whole(&scope);
        self.running.insert(self.order, Running { order: self.order, has_lost_renames, ..round });
        Round { id: self.order, scope, ends_burst, may_be_divided }
    }
}

/// Adds the other end of each rename that has one end among the keys, and so on along chains of renames.
fn add_other_ends<'a>(keys: &mut BTreeSet<&'a str>, ends: &[Ends<'a>]) {
    loop {
        let count = keys.len();
        for ends in ends.iter().chain(ends.iter().rev()) {
            if ends.iter().flatten().any(|end| keys.contains(end)) {
                keys.extend(ends.iter().flatten());
            }
        }
        if keys.len() == count {
            return;
        }
    }
}
