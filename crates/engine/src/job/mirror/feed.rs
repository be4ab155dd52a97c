//! Turns the NameNode's events into marks in the backlog.

use std::time::Duration;

use store::{Edit, Edits, Error, ErrorKind, Location};
use tokio::time::{Instant, sleep};

use super::Mirror;
use super::backlog::Backlog;
use crate::model::{Extent, Follows, Preserve, keys};
use crate::plan::RAW_PREFIX;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A NameNode that has just taken over may be behind for a moment. One that stays behind has lost its log.
const PATIENCE_FOR_POSITION: Duration = Duration::from_secs(30);
/// Hadoop 2 leaves a new access time unsynced until the next change. Any other change is durable much sooner.
const PATIENCE_FOR_SYNC: Duration = Duration::from_secs(1);
/// What a full comparison is taken to cost.
const COMPARISON_BASE_TIME: Duration = Duration::from_secs(60);
const COMPARISON_TIME_PER_FILE: Duration = Duration::from_micros(50);
/// With fewer calls left than this, one slow call is no reason to compare instead.
const MANY_CALLS: u64 = 50;

/// Held by whoever reads events, so that they are marked in their order.
#[derive(Default)]
pub struct Reader {
    /// Since when the position is beyond the NameNode's last event.
    ahead_since: Option<Instant>,
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::PermissionDenied | ErrorKind::Refused)
}

impl Mirror<'_> {
    /// Decides how to follow the source. With events it fixes the position, which has to come before any listing.
    pub(super) async fn choose_how_to_follow(&self) -> store::Result<()> {
        let source = &self.source;
        let start = async {
            if !self.spec.uses_events {
                return Err(Error::refused("rdistcp.mirror.events is false"));
            }
            let file_system = source.store.file_system().filter(|_| !source.store.is_in_mount_table(source.path()));
            let file_system = file_system.ok_or_else(|| Error::refused("the source's store has none"))?;
            let last = file_system.last_edit().await?;
            let durable = file_system.edits(last + 1).await?.durable;
            Ok(if durable > 0 { durable.min(last) } else { last } + 1)
        };
        match start.await {
            Ok(position) => {
                let mut state = self.state();
                state.follows = Follows::Events;
                if state.position.is_none() {
                    state.position = Some(position);
                    state.backlog.lose_track();
                }
            }
            Err(error) if is_refusal(&error) => self.compare_instead(&error),
            Err(error) => return source.cannot("read the events of", Err(error)),
        }
        Ok(())
    }

    fn compare_instead(&self, cause: &Error) {
        let (mut state, seconds) = (self.state(), self.spec.interval.as_secs());
        (state.follows, state.position) = (Follows::Comparisons, None);
        state.backlog.lose_track();
        state.backlog.known_until = self.clock.now();
        state
            .notices
            .push(format!("The mirror compares both sides every {seconds} s, since it has no events: {cause}"));
    }

    pub(super) async fn follow_events(&self) {
        while self.follows() == Follows::Events {
            let started = Instant::now();
            let read = self.read_events(&mut *self.reader.lock().await).await;
            self.state().feed_trouble = read.as_ref().err().map(|error| error.message.clone());
            match read {
                Ok(false) => tokio::task::yield_now().await,
                // A NameNode reads its whole segment of the log for each call, and shall not do that all the time.
                Ok(true) => sleep(started.elapsed().clamp(POLL_INTERVAL, POLL_INTERVAL * 4)).await,
                Err(error) if is_refusal(&error) => self.compare_instead(&error),
                Err(_) => sleep(POLL_INTERVAL * 4).await,
            }
        }
    }

    /// Reads up to the NameNode's latest event. Afterwards each change that a listing may have seen is in the backlog.
    pub(super) async fn read_events_until_now(&self) -> store::Result<()> {
        let last = self.source.cannot("read the events of", self.source.file_system()?.last_edit().await)?;
        let (mut reader, started) = (self.reader.lock().await, Instant::now());
        while self.state().position.is_some_and(|next| next <= last || next > last + 1 && reader.ahead_since.is_some())
        {
            if self.read_events(&mut reader).await? {
                if reader.ahead_since.is_some() {
                    return Err(Error::other("the NameNode is behind the mirror's position"));
                }
                if started.elapsed() > PATIENCE_FOR_SYNC && self.state().is_current {
                    break;
                }
                if started.elapsed() > PATIENCE_FOR_POSITION {
                    return Err(Error::other("the NameNode does not give its latest events"));
                }
                if self.state().position.is_some_and(|next| next <= last) {
                    sleep(Duration::from_millis(10)).await;
                }
            }
        }
        Ok(())
    }

    /// Reads and marks one batch of events. Returns whether there are no more just now.
    async fn read_events(&self, reader: &mut Reader) -> store::Result<bool> {
        let (Some(from), asked) = (self.state().position, self.clock.now()) else { return Ok(true) };
        let read = self.source.cannot("read the events of", self.source.file_system()?.edits(from).await);
        let (Edits { edits, mut next, durable, follows_gap }, mut state) = (read?, self.state());
        let is_ahead = durable > 0 && next > durable + 1;
        reader.ahead_since = is_ahead.then(|| reader.ahead_since.unwrap_or_else(Instant::now));
        let is_lost = reader.ahead_since.take_if(|since| since.elapsed() > PATIENCE_FOR_POSITION).is_some();
        let (unread, call_time) =
            ((durable + 1).saturating_sub(next), Duration::from_millis((self.clock.now() - asked) as u64));
        let is_too_far = self.is_comparing_quicker(unread, next.saturating_sub(from), call_time);
        let (order, root) = (state.backlog.order, watched_path(&self.source));
        if follows_gap || is_lost || is_too_far {
            next = if is_lost || is_too_far { durable + 1 } else { next };
            state.backlog.lose_track();
            state.notices.push(match is_too_far {
                true => format!("The NameNode would take too long to give {unread} events, so everything is compared"),
                false => format!("The NameNode no longer has the events from {from} on, so everything is compared"),
            });
        }
        edits.iter().for_each(|edit| self.mark(&mut state.backlog, root, edit));
        (state.position, state.is_current) = (Some(next), durable > 0 && next == durable + 1);
        if state.is_current {
            state.backlog.known_until = asked;
        }
        if state.backlog.order != order {
            self.has_work.notify_one();
        }
        Ok(state.is_current || next == from)
    }

    /// Whether a full comparison would end before the `unread` events are read, at the pace of the last call.
    fn is_comparing_quicker(&self, unread: u64, events_per_call: u64, call_time: Duration) -> bool {
        let (calls_left, files) =
            (unread.checked_div(events_per_call).unwrap_or(0), self.context.pairs.view().file_count());
        let comparison_time = COMPARISON_BASE_TIME + COMPARISON_TIME_PER_FILE.mul_f64(files as f64);
        calls_left > MANY_CALLS && call_time.mul_f64(calls_left as f64) > comparison_time
    }

    /// The events tell of everybody's paths. Those outside the source leave no trace.
    fn mark(&self, backlog: &mut Backlog, root: &str, edit: &Edit) {
        let spec = &self.context.spec;
        let key_of = |path: &'_ str| {
            let key =
                path.strip_prefix(root).filter(|key| key.is_empty() || key.starts_with('/'))?.trim_end_matches('/');
            let is_taken = !key.split('/').any(|name| spec.passes_over(name))
                && self.filters.globs.lists(key, true)
                && !spec.is_staging(&self.source.uri.join(key));
            is_taken.then(|| key.to_owned())
        };
        let holds_root = |path: &str| keys::is_at_or_below(root, path);
        match edit {
            Edit::Deleted(path) if holds_root(path) => backlog.lose_track(),
            Edit::Renamed { from, to } if holds_root(from) || holds_root(to) => backlog.lose_track(),
            Edit::Opened(path) => key_of(path).iter().for_each(|key| backlog.mark_open(key, self.next_look())),
            Edit::Closed(path) => key_of(path).iter().for_each(|key| backlog.mark_closed(key)),
            Edit::Attributes(_) if spec.copy.options.preserve == Preserve::default() && !spec.copy.is_raw => {}
            Edit::MadeDirectory(path) | Edit::Attributes(path) => {
                key_of(path).iter().for_each(|key| backlog.mark(key, Extent::Itself))
            }
            Edit::Deleted(path) => key_of(path).iter().for_each(|key| backlog.mark(key, Extent::Tree)),
            Edit::Renamed { from, to } => match (key_of(from), key_of(to)) {
                (Some(from), Some(to)) => backlog.mark_renamed(&from, &to),
                (from, to) => from.or(to).iter().for_each(|key| backlog.mark(key, Extent::Tree)),
            },
        }
    }
}

/// The source as events name it, without a slash at its end.
fn watched_path(source: &Location) -> &str {
    source.path().strip_prefix(RAW_PREFIX).unwrap_or(source.path()).trim_end_matches('/')
}
