//! Carries lines, in bounded memory, to the one thread that may call the host.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::line::Line;

/// With this much queued, a thread that logs waits for the host's thread.
const FULL_BYTES: usize = 1 << 20;
/// With this much queued, further lines are dropped and counted.
const MAX_BYTES: usize = 32 << 20;
/// The host's thread may be busy for long, or want a lock that the waiting thread holds.
const MAX_WAIT: Duration = Duration::from_secs(1);

pub struct Queue {
    host_thread: ThreadId,
    state: Mutex<State>,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<Line>,
    bytes: usize,
    dropped: u64,
    waker: Option<Waker>,
    /// The host is being called. It needs none of our locks, so it is safe to wait for.
    is_delivering: bool,
    /// A wait has timed out, so no thread waits again until the next delivery.
    has_timed_out: bool,
    is_closed: bool,
}

impl Queue {
    /// To be called on the host's thread.
    pub fn new() -> Self {
        Queue { host_thread: thread::current().id(), state: Mutex::default(), has_room: Condvar::new() }
    }

    pub fn push(&self, line: Line) {
        let mut state = self.state.lock().unwrap();
        if thread::current().id() != self.host_thread {
            state = self.wait_for_room(state);
        }
        if state.is_closed {
            return;
        }
        if state.bytes < MAX_BYTES {
            state.bytes += line.size();
            state.lines.push(line);
        } else {
            state.dropped += 1;
        }
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    fn wait_for_room<'a>(&self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        while state.bytes >= FULL_BYTES && !state.has_timed_out && !state.is_closed {
            let wait;
            (state, wait) = self.has_room.wait_timeout(state, MAX_WAIT).unwrap();
            state.has_timed_out |= wait.timed_out() && !state.is_delivering;
        }
        state
    }

    /// Shows the queued lines. `waker` is woken by the next line.
    pub fn deliver(&self, waker: Option<&Waker>, show: impl Fn(Line)) {
        let mut state = self.state.lock().unwrap();
        state.waker = waker.cloned();
        if state.lines.is_empty() {
            return;
        }
        let (lines, dropped) = (std::mem::take(&mut state.lines), std::mem::take(&mut state.dropped));
        (state.bytes, state.is_delivering, state.has_timed_out) = (0, true, false);
        drop(state);
        self.has_room.notify_all();
        lines.into_iter().for_each(&show);
        if dropped > 0 {
            show(Line::warning(format!("{dropped} lines of the log came too fast, and are left out")));
        }
        self.state.lock().unwrap().is_delivering = false;
    }

    /// Takes no more lines, and lets no thread wait.
    pub fn close(&self) {
        self.state.lock().unwrap().is_closed = true;
        self.has_room.notify_all();
    }
}
