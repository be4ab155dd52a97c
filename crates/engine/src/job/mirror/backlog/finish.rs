//! Puts back into the backlog what a round has not settled.

use super::{Backlog, Change, Rename, RoundId, Running, Wait, is_whole_in};
use crate::model::Extent;
use crate::model::keys::{self, TreeKey, TreeMap};
use crate::model::markers::marked_by;

/// The pause for a key that a round has left because of a newer change, or of another round.
const SHORT_WAIT: i64 = 300;

/// What a round has left to later ones.
#[derive(Default)]
pub struct Leftovers {
    /// The keys that need another round, each with the cause if it has failed.
    pub keys: Vec<(String, Option<String>)>,
    /// The keys whose deletes wait for the end of their burst.
    pub in_burst: Vec<String>,
    /// The sources that are still being written.
    pub open: Vec<String>,
}

pub enum Ending {
    Done(Leftovers),
    /// The round has copied nothing, since these of its keys are heavy and need a round of their own.
    Divided(TreeMap<()>),
    Failed(String),
    Stopped,
}

impl Backlog {
    /// Open files get their next look at `next_look`.
    pub fn finish(&mut self, id: RoundId, ending: Ending, now: i64, next_look: i64) {
        let Some(Running { changes, renames, started, .. }) = self.running.remove(&id) else { return };
        self.order += 1;
        let left = match ending {
            Ending::Stopped => changes,
            Ending::Divided(heavy) => {
                let divide = |(key, change): (TreeKey, Change)| {
                    let wait =
                        if keys::at_or_above(&heavy, &key.0).next().is_some() { Wait::Heavy } else { change.wait };
                    (key, Change { wait, due: 0, ..change })
                };
                changes.into_iter().map(divide).collect()
            }
            Ending::Failed(cause) => {
                let suspect = |(key, change): (TreeKey, Change)| {
                    let wait = Wait::Suspect(if let Wait::Suspect(rounds) = change.wait { rounds + 1 } else { 1 });
                    let tries = change.tries();
                    (key, Change { wait, ..change }.failed(tries, cause.clone(), (started, now)))
                };
                changes.into_iter().map(suspect).collect()
            }
            Ending::Done(leftovers) => {
                if !leftovers.in_burst.is_empty() {
                    self.burst = Some((self.burst.map_or(now, |(first, _)| first), now));
                }
                self.awaits_whole &= self.has_whole() || !is_whole_in(&changes);
                self.open.retain(|_, _| !self.only_whole);
                leftovers.open.iter().for_each(|key| self.mark_open(key, next_look));
                changes_to_requeue(&changes, &renames, leftovers, (started, now))
            }
        };
        let is_left = |key: &String| keys::at_or_above(&left, key).any(|(_, change)| change.extent == Extent::Tree);
        let kept = Vec::from_iter(renames.into_iter().filter(|(from, to)| is_left(from) && is_left(to)));
        self.renames.splice(..0, kept);
        left.into_iter().for_each(|(key, change)| self.add(&key.0, change));
    }
}

fn changes_to_requeue(
    changes: &TreeMap<Change>,
    renames: &[Rename],
    leftovers: Leftovers,
    (started, now): (i64, i64),
) -> TreeMap<Change> {
    let age = |change: &Change| (change.since, change.first_marked);
    let older = |a: (i64, u64), b: (i64, u64)| (a.0.min(b.0), a.1.min(b.1));
    let Some(oldest) = changes.values().map(age).reduce(older) else { return TreeMap::new() };
    let related = |key| keys::overlapping(changes, key).map(|(_, change)| change);
    let again = |key, due, wait| {
        let (since, order) = related(key).map(age).reduce(older).unwrap_or(oldest);
        Change { due, wait, ..Change::new(Extent::Tree, since, order) }
    };

    let mut left = TreeMap::new();
    for (key, cause) in &leftovers.keys {
        let change = match cause.clone() {
            Some(cause) => {
                let tries = related(key).map(Change::tries).max().unwrap_or(0);
                again(key, 0, Wait::None).failed(tries, cause, (started, now))
            }
            None => again(key, now + SHORT_WAIT, if marked_by(key).is_some() { Wait::Marker } else { Wait::None }),
        };
        left.insert(key.as_str().into(), change);
    }
    for key in &leftovers.in_burst {
        left.entry(key.as_str().into()).or_insert_with(|| again(key, 0, Wait::Burst)).is_in_burst = true;
    }
    // The old name of a rename is kept until the new one is settled, and the two stay together.
    let mut ends = Vec::new();
    for (from, to) in renames {
        let waiting =
            |end| keys::overlapping(&left, end).map(|(_, change)| change).filter(|it| it.wait != Wait::Marker);
        if let Some(wait) = waiting(from).map(|change| change.wait).min() {
            let due = waiting(from).chain(waiting(to)).map(|change| change.due).max().unwrap_or(0);
            ends.extend([from, to].map(|end| (TreeKey(end.clone()), again(end, due, wait))));
        }
    }
    for (key, change) in ends {
        let due = change.due;
        left.entry(key).and_modify(|known| known.due = known.due.max(due)).or_insert(change);
    }
    left
}
