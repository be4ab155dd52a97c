//! What a mirror still has to look at, and which round may take it. It has no I/O.
//!
//! A change only marks a key. A round looks at what the source has there now, and makes the target equal. Rounds run
//! side by side, on keys that do not overlap.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::keys::{self, TreeKey, TreeMap};
use crate::model::markers::marked_by;
use crate::model::{Extent, Failure, MAX_NOTICES};
use crate::survey::{Scope, is_whole};

/// All times are epoch milliseconds.
const FIRST_RETRY: i64 = 2_000;
const LAST_RETRY: i64 = 300_000;
/// For a key that has met a newer change, or another round.
const SHORT_WAIT: i64 = 300;
/// Under `--max-delete`, deletes wait until none has come for the first of these, or in all for the second.
pub const BURST: (i64, i64) = (5_000, 60_000);

pub type RoundId = u64;
type Rename = (String, String);

#[derive(Clone, Debug)]
pub struct Change {
    pub extent: Extent,
    /// The target had all that the source had at this time, or 0.
    pub since: i64,
    /// The backlog's count of changes when this key was first marked, and last.
    order: (u64, u64),
    due: i64,
    wait: Wait,
    failure: Option<Setback>,
}

/// What sets a key apart from ordinary changes. Of two, the lesser holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Wait {
    None,
    /// It takes long, and gets a round of its own so that others do not wait for it.
    Heavy,
    /// It was in so many rounds that failed as a whole, and goes with ever fewer others.
    Suspect(u32),
    /// A delete that waits for the end of its burst.
    Burst,
    /// A marker that waits for the rest of its directory.
    Marker,
}

#[derive(Clone, Debug)]
struct Setback {
    tries: u32,
    cause: String,
    /// When the round began that failed.
    at: i64,
}

impl Change {
    fn absorb(&mut self, other: Change) {
        (self.extent, self.since) = (self.extent.max(other.extent), self.since.min(other.since));
        self.order = (self.order.0.min(other.order.0), self.order.1.max(other.order.1));
        (self.due, self.wait) = (self.due.min(other.due), self.wait.min(other.wait));
        self.failure = other.failure.or(self.failure.take());
    }

    fn is_plain(&self) -> bool {
        self.due == 0 && self.wait == Wait::None && self.failure.is_none()
    }
}

struct Running {
    changes: TreeMap<Change>,
    renames: Vec<Rename>,
    /// The directories whose markers it is publishing.
    claims: TreeMap<()>,
    order: u64,
    started: i64,
    is_light: bool,
    has_lost_renames: bool,
}

impl Running {
    fn overlaps(&self, key: &str) -> bool {
        keys::overlapping(&self.changes, key).next().is_some() || keys::overlapping(&self.claims, key).next().is_some()
    }
}

pub struct Round {
    pub id: RoundId,
    pub scope: Scope,
    /// Its deletes do not have to wait for the end of a burst.
    pub ends_burst: bool,
    pub may_be_divided: bool,
}

/// What a round has not settled.
#[derive(Default)]
pub struct Leftovers {
    /// Each with the cause if it has failed.
    pub keys: Vec<(String, Option<String>)>,
    pub in_burst: Vec<String>,
    pub open: Vec<String>,
}

pub enum Ending {
    Done(Leftovers),
    /// It has copied nothing, and these of its keys are heavy.
    Divided(TreeMap<()>),
    Failed(String),
    Stopped,
}

#[derive(Default)]
pub struct Backlog {
    limit: usize,
    queued: TreeMap<Change>,
    /// Both ends are queued, and go into one round.
    renames: Vec<Rename>,
    /// When each file that is open gets its next look.
    open: TreeMap<i64>,
    running: BTreeMap<RoundId, Running>,
    /// The first and the last delete of the burst that is waiting.
    burst: Option<(i64, i64)>,
    /// Without events, only a round of the whole tree can be trusted.
    pub only_whole: bool,
    /// Renames may be unknown until the whole tree has had a round, so no other round may delete.
    awaits_whole: bool,
    /// It grows with each change to the backlog.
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

    pub fn mark_since(&mut self, key: &str, extent: Extent, since: i64) {
        self.order += 1;
        self.awaits_whole |= key.is_empty() && extent == Extent::Tree;
        self.add(
            key,
            Change { extent, since, order: (self.order, self.order), due: 0, wait: Wait::None, failure: None },
        );
    }

    pub fn mark_closed(&mut self, key: &str) {
        self.open.remove(&key.into());
        self.mark(key, Extent::Itself);
    }

    /// Most files are closed long before `due`.
    pub fn mark_open(&mut self, key: &str, due: i64) {
        self.order += 1;
        match self.open.len() < self.limit {
            true => drop(self.open.entry(key.into()).or_insert(due)),
            false => self.mark(key, Extent::Itself),
        }
    }

    pub fn mark_renamed(&mut self, from: &str, to: &str) {
        let all = self.running.values().map(|round| &round.changes).chain([&self.queued]);
        let unsettled = all.flat_map(|changes| keys::overlapping(changes, from)).map(|(_, change)| change.since);
        let since = unsettled.fold(self.known_until, i64::min);
        self.mark(from, Extent::Tree);
        self.mark_since(to, Extent::Tree, since);
        self.renames.push((from.into(), to.into()));
        if self.renames.len() > self.limit / 2 {
            self.lose_track();
        }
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

    /// Takes the deepest keys into their directories, until half are left.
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

    /// The next round that can start.
    pub fn take(&mut self, now: i64) -> Option<Round> {
        /// A light round this young is waited for, so that the next one has more to do.
        const YOUNG: i64 = 250;
        const MAX_ROUNDS: (usize, usize) = (12, 16);
        if self.only_whole {
            return self
                .take_where(now, true, usize::MAX, |key, change| key.is_empty() && change.extent == Extent::Tree);
        }
        let is_burst_over = self.burst.is_some_and(|(first, last)| now - last >= BURST.0 || now - first >= BURST.1);
        let has_young = self.running.values().any(|round| round.is_light && now - round.started < YOUNG);
        if !has_young && self.running.len() < MAX_ROUNDS.1 {
            let is_light = |_: &str, change: &Change| match change.wait {
                Wait::None | Wait::Marker => change.failure.is_none(),
                wait => wait == Wait::Burst && is_burst_over,
            };
            if let Some(round) = self.take_where(now, true, usize::MAX, is_light) {
                return Some(round);
            }
        }
        if self.running.len() >= MAX_ROUNDS.0 {
            return None;
        }
        let apart =
            |change: &Change| change.wait == Wait::Heavy || change.wait == Wait::None && change.failure.is_some();
        self.take_where(now, false, usize::MAX, |_, change| apart(change)).or_else(|| {
            let rounds = |change: &Change| if let Wait::Suspect(rounds) = change.wait { Some(rounds) } else { None };
            let most = self.queued.values().filter(|change| change.due <= now).filter_map(rounds).max()?;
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
        let mut barred = ends.iter().flatten().flatten().copied().filter(|end| is_blocked(end)).collect();
        spread(&mut barred, &ends);
        chosen.retain(|key| !barred.contains(key));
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
            spread(&mut chosen, &ends);
            if chosen.len() == count {
                break;
            }
        }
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

    /// The queued key that stands for this one.
    fn entry_for<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        keys::at_or_above(&self.queued, key).find(|(_, change)| change.extent == Extent::Tree).map(|(key, _)| key)
    }

    fn start(&mut self, round: Running) -> Round {
        let has = |wait| round.changes.values().any(|change| change.wait == wait);
        let is_burst_over =
            self.burst.is_none_or(|(first, last)| round.started - last >= BURST.0 || round.started - first >= BURST.1);
        let (ends_burst, may_be_divided) = (has(Wait::Burst) && is_burst_over, !has(Wait::Heavy));
        if ends_burst && !self.queued.values().any(|change| change.wait == Wait::Burst) {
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

    /// The keys at and below which a round must not delete, since a copy there may be that of a source which has moved
    /// or come back. `None` if that is not known. `unsettled` is what the round has not copied.
    pub fn in_doubt(&self, id: RoundId, unsettled: &TreeMap<Option<String>>) -> Option<TreeMap<()>> {
        let round = self.running.get(&id).filter(|round| !round.has_lost_renames)?;
        let newer =
            self.queued.iter().filter(|(_, change)| change.order.1 > round.order && change.extent == Extent::Tree);
        let reborn =
            self.queued.iter().filter(|(_, change)| change.order.1 > round.order && change.extent == Extent::Itself);
        let mut doubts: TreeMap<()> = self.renames.iter().map(|(from, _)| (from.as_str().into(), ())).collect();
        doubts.extend(newer.map(|(key, _)| (key.clone(), ())));
        loop {
            let count = doubts.len();
            for (from, to) in round.renames.iter().rev() {
                if keys::overlapping(&doubts, to).next().is_some() || keys::overlapping(unsettled, to).next().is_some()
                {
                    doubts.insert(from.as_str().into(), ());
                }
            }
            if doubts.len() == count {
                doubts.extend(reborn.map(|(key, _)| (key.clone(), ())));
                return Some(doubts);
            }
        }
    }

    /// Whether a round may publish a directory's marker. If so, no other starts there until it has ended.
    pub fn claim_marker(&mut self, id: RoundId, directory: &str, marker: &str) -> bool {
        let Some(round) = self.running.get(&id).filter(|round| !round.has_lost_renames) else { return false };
        let is_older = |(key, change): (&str, &Change)| {
            change.order.0 < round.order && (change.extent == Extent::Tree || keys::is_at_or_below(key, directory))
        };
        // What has come before a newer marker may be waiting.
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

    /// Open files get their next look at `next_look`.
    pub fn finish(&mut self, id: RoundId, ending: Ending, now: i64, next_look: i64) {
        let Some(Running { changes, renames, started, .. }) = self.running.remove(&id) else { return };
        self.order += 1;
        let retried = |key: &str, cause: String| {
            let earlier = keys::overlapping(&changes, key).filter_map(|(_, change)| change.failure.as_ref());
            let tries = earlier.map(|failure| failure.tries).max().unwrap_or(0) + 1;
            (now + (FIRST_RETRY << (tries - 1).min(10)).min(LAST_RETRY), Some(Setback { tries, cause, at: started }))
        };
        let mut left = TreeMap::new();
        match ending {
            Ending::Stopped => left = changes,
            Ending::Divided(heavy) => {
                left = changes;
                for (key, change) in &mut left {
                    let is_heavy = keys::at_or_above(&heavy, &key.0).next().is_some();
                    (change.wait, change.due) = (if is_heavy { Wait::Heavy } else { change.wait }, 0);
                }
            }
            Ending::Failed(cause) => {
                for (key, change) in &changes {
                    let wait = Wait::Suspect(if let Wait::Suspect(rounds) = change.wait { rounds + 1 } else { 1 });
                    let tries = change.failure.as_ref().map_or(0, |failure| failure.tries) + 1;
                    let due = now + (FIRST_RETRY << (tries - 1).min(10)).min(LAST_RETRY);
                    let failure = Some(Setback { tries, cause: cause.clone(), at: started });
                    left.insert(key.clone(), Change { due, wait, failure, ..change.clone() });
                }
            }
            Ending::Done(Leftovers { keys: unsettled, in_burst, open }) => {
                let Some(mut all) = changes.values().next().cloned() else { return };
                changes.values().for_each(|change| all.absorb(change.clone()));
                let again = |key: &str, due, wait, failure| {
                    let mut related =
                        keys::overlapping(&changes, key).map(|(_, change)| (change.since, change.order.0));
                    let first = related.next().unwrap_or((all.since, all.order.0));
                    let (since, order) = related.fold(first, |a, b| (a.0.min(b.0), a.1.min(b.1)));
                    (
                        TreeKey::from(key),
                        Change { extent: Extent::Tree, since, order: (order, order), due, wait, failure },
                    )
                };
                for (key, cause) in unsettled {
                    let (due, failure) = cause.map_or((now + SHORT_WAIT, None), |cause| retried(&key, cause));
                    let wait = if failure.is_none() && marked_by(&key).is_some() { Wait::Marker } else { Wait::None };
                    left.extend([again(&key, due, wait, failure)]);
                }
                if !in_burst.is_empty() {
                    self.burst = Some((self.burst.map_or(now, |(first, _)| first), now));
                }
                left.extend(in_burst.iter().map(|key| again(key, 0, Wait::Burst, None)));
                // The old name of a rename is kept until the new one is settled, and the two stay together.
                let mut ends = Vec::new();
                for (from, to) in &renames {
                    let waiting = keys::overlapping(&left, from).map(|(_, change)| (change.due, change.wait)).next();
                    if let Some((due, wait)) = waiting {
                        let due = keys::overlapping(&left, to).map(|(_, change)| change.due).fold(due, i64::max);
                        ends.extend([from, to].map(|end| again(end, due, wait, None)));
                    }
                }
                for (key, change) in ends {
                    let due = change.due;
                    left.entry(key).and_modify(|known| known.due = known.due.max(due)).or_insert(change);
                }
                self.awaits_whole &= self.has_whole() || !is_whole_in(&changes);
                self.open.retain(|_, _| !self.only_whole);
                open.iter().for_each(|key| self.mark_open(key, next_look));
            }
        }
        let is_left = |key: &String| keys::at_or_above(&left, key).any(|(_, change)| change.extent == Extent::Tree);
        let kept = Vec::from_iter(renames.into_iter().filter(|(from, to)| is_left(from) && is_left(to)));
        self.renames.splice(..0, kept);
        left.into_iter().for_each(|(key, change)| self.add(&key.0, change));
    }

    /// All that is queued or running.
    pub fn unsettled(&self) -> impl Iterator<Item = (&str, &Change)> {
        let all = self.running.values().map(|round| &round.changes).chain([&self.queued]);
        all.flatten().map(|(key, change)| (key.0.as_str(), change))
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

    pub fn has_whole(&self) -> bool {
        let all = self.running.values().map(|round| &round.changes).chain([&self.queued]);
        all.into_iter().any(is_whole_in)
    }

    pub fn is_idle(&self, now: i64) -> bool {
        self.running.is_empty() && self.queued.values().all(|change| change.due > now || change.wait >= Wait::Burst)
    }

    /// The count of the keys that have failed in a round which began at `from` or later, and the first of them.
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

/// Adds the other end of each rename that has one among the keys.
fn spread<'a>(keys: &mut BTreeSet<&'a str>, ends: &[[Option<&'a str>; 2]]) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn keys_of(round: &Round) -> Vec<&str> {
        round.scope.keys().map(|key| key.0.as_str()).collect()
    }

    #[test]
    fn a_million_changes_stay_within_the_limit_and_none_is_lost() {
        let mut backlog = Backlog::new(1000);
        let key = |number: u32| format!("/t{}/p{}/f{number}", number % 7, number % 50);
        for number in 0..1_000_000 {
            backlog.mark_closed(&key(number));
            assert!(backlog.queued.len() <= 1000);
        }
        let scope = backlog.take(0, false).unwrap().scope;
        assert!((0..1_000_000).step_by(997).all(|number| keys::at_or_above(&scope, &key(number)).next().is_some()));
    }

    #[test]
    fn a_long_round_holds_up_only_its_own_keys() {
        let mut backlog = Backlog::new(1000);
        backlog.mark_closed("/d/large");
        let long = backlog.take(0, false).unwrap();
        backlog.mark_closed("/d/small");
        backlog.mark_renamed("/d/large", "/e/large");
        let next = backlog.take(1000, false).unwrap();
        assert_eq!(keys_of(&next), ["/d/small"]);
        assert!(!backlog.claim_marker(next.id, "/d", "/d/_SUCCESS"));
        backlog.finish(long.id, Ending::Done(Leftovers::default()), 2000, 0);
        assert_eq!(keys_of(&backlog.take(2000, false).unwrap()), ["/d/large", "/e/large"]);
    }

    #[test]
    fn the_first_name_of_a_file_that_is_renamed_again_is_not_deleted() {
        let mut backlog = Backlog::new(1000);
        backlog.mark_renamed("/a", "/b");
        let round = backlog.take(0, false).unwrap();
        backlog.mark_renamed("/b", "/c");
        assert!(backlog.in_doubt(round.id, &TreeMap::new()).unwrap().contains_key(&"/a".into()));
        let leftovers = Leftovers { keys: vec![("/a".into(), None)], ..Leftovers::default() };
        backlog.finish(round.id, Ending::Done(leftovers), 0, 0);
        assert_eq!(keys_of(&backlog.take(1000, false).unwrap()), ["/a", "/b", "/c"]);
    }
}
