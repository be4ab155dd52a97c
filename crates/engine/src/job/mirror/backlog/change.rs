//! What the backlog knows of one key.

use crate::model::Extent;

const FIRST_RETRY_PAUSE: i64 = 2_000;
const LONGEST_RETRY_PAUSE: i64 = 300_000;

#[derive(Clone, Debug)]
pub struct Change {
    pub extent: Extent,
    /// At this key, the target has all that the source had at this time. 0 if no such time is known.
    pub since: i64,
    /// [`super::Backlog::order`] when this key was first marked, and when it was last marked.
    pub(super) first_marked: u64,
    pub(super) last_marked: u64,
    /// No round takes the key before this time.
    pub(super) due: i64,
    pub(super) wait: Wait,
    /// A round has put off a delete here, until the end of its burst.
    pub(super) is_in_burst: bool,
    pub(super) failure: Option<Setback>,
}

/// What sets a key apart from ordinary changes. When two changes are merged, the variant that comes first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wait {
    None,
    /// It takes long, and gets a round of its own so that others do not wait for it.
    Heavy,
    /// It was in this many rounds that failed as a whole, and is tried with ever fewer other keys.
    Suspect(u32),
    /// Nothing is left to do but a delete, which waits for the end of its burst.
    Burst,
    /// A marker that waits for the rest of its directory.
    Marker,
}

#[derive(Clone, Debug)]
pub(super) struct Setback {
    pub tries: u32,
    pub cause: String,
    /// When the round began that failed.
    pub at: i64,
}

impl Change {
    pub(super) fn new(extent: Extent, since: i64, order: u64) -> Self {
        Change {
            extent,
            since,
            first_marked: order,
            last_marked: order,
            due: 0,
            wait: Wait::None,
            is_in_burst: false,
            failure: None,
        }
    }

    pub(super) fn absorb(&mut self, other: Change) {
        (self.extent, self.since) = (self.extent.max(other.extent), self.since.min(other.since));
        self.first_marked = self.first_marked.min(other.first_marked);
        self.last_marked = self.last_marked.max(other.last_marked);
        (self.due, self.wait) = (self.due.min(other.due), self.wait.min(other.wait));
        self.is_in_burst |= other.is_in_burst;
        self.failure = other.failure.or(self.failure.take());
    }

    pub(super) fn is_plain(&self) -> bool {
        self.due == 0 && self.wait == Wait::None && self.failure.is_none()
    }

    pub(super) fn tries(&self) -> u32 {
        self.failure.as_ref().map_or(0, |failure| failure.tries)
    }

    /// The change after one more failed try, which began at `started`.
    pub(super) fn failed(self, earlier_tries: u32, cause: String, (started, now): (i64, i64)) -> Self {
        let due = now + (FIRST_RETRY_PAUSE << earlier_tries.min(10)).min(LONGEST_RETRY_PAUSE);
        Change { due, failure: Some(Setback { tries: earlier_tries + 1, cause, at: started }), ..self }
    }
}
