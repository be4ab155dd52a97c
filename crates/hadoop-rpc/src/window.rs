//! How many calls may be in flight. It is wide open until the server suffers, then halves, and grows back by one call
//! for each round trip.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

const WIDE_OPEN: usize = 1 << 16;
/// An answer is slow if it takes this long, and `SLOW_FACTOR` times the quickest, which allows for distance.
const SLOW: Duration = Duration::from_secs(1);
const SLOW_FACTOR: u32 = 4;
/// Slow answers never shrink the window to fewer calls than this.
const MIN_CALLS_WHEN_SLOW: usize = 4;

pub struct Window {
    free: Semaphore,
    state: Mutex<State>,
}

struct State {
    size: usize,
    /// Calls in flight beyond `size`. When they end, they free no permit.
    excess: usize,
    answers_since_growth: usize,
    shrunk_at: Instant,
    /// Since when every answer has been slow.
    slow_since: Option<Instant>,
    quickest: Duration,
}

/// One try of a call, in flight.
pub struct Permit<'a> {
    window: &'a Window,
    sent: Instant,
}

impl Window {
    pub fn new() -> Self {
        let state = State {
            size: WIDE_OPEN,
            excess: 0,
            answers_since_growth: 0,
            shrunk_at: Instant::now(),
            slow_since: None,
            quickest: Duration::MAX,
        };
        Window { free: Semaphore::new(WIDE_OPEN), state: Mutex::new(state) }
    }

    /// Calls get their permits in order. One that has waited for `limit` goes ahead without one.
    pub async fn enter(&self, limit: Duration) -> Permit<'_> {
        let permit = match self.free.try_acquire() {
            Err(_) if !limit.is_zero() => timeout(limit, self.free.acquire()).await.ok().and_then(Result::ok),
            at_once => at_once.ok(),
        };
        match permit {
            Some(permit) => permit.forget(),
            None => self.state.lock().unwrap().excess += 1,
        }
        Permit { window: self, sent: Instant::now() }
    }

    pub fn quickest_answer(&self) -> Option<Duration> {
        Some(self.state.lock().unwrap().quickest).filter(|&time| time != Duration::MAX)
    }

    fn give_back(&self, state: &mut State) {
        match state.excess {
            0 => self.free.add_permits(1),
            _ => state.excess -= 1,
        }
    }
}

impl Permit<'_> {
    /// One slow call, or one pause of the server, shrinks nothing: a call that was sent after it has to be slow too.
    ///
    /// Returns the window's size if it has shrunk.
    pub fn answered(self, now: Instant) -> Option<usize> {
        let (mut state, took) = (self.window.state.lock().unwrap(), now - self.sent);
        state.quickest = state.quickest.min(took);
        if took < SLOW.max(state.quickest * SLOW_FACTOR) {
            state.slow_since = None;
            state.answers_since_growth += 1;
            if state.answers_since_growth >= state.size && state.size < WIDE_OPEN {
                (state.size, state.answers_since_growth) = (state.size + 1, 0);
                self.window.give_back(&mut state);
            }
        } else if self.sent >= *state.slow_since.get_or_insert(now) && self.load(&state) > MIN_CALLS_WHEN_SLOW {
            return self.halve(&mut state, now);
        }
        None
    }

    /// Returns the window's size if it has shrunk.
    pub fn pushed_back(self, now: Instant) -> Option<usize> {
        self.halve(&mut self.window.state.lock().unwrap(), now)
    }

    /// A call from before the last halving says nothing about the present size.
    fn halve(&self, state: &mut State, now: Instant) -> Option<usize> {
        (self.sent >= state.shrunk_at).then(|| {
            let size = self.load(state).div_ceil(2).max(1);
            let cut = state.size - size;
            state.excess += cut - self.window.free.forget_permits(cut);
            (state.size, state.answers_since_growth, state.shrunk_at) = (size, 0, now);
            size
        })
    }

    /// The part of the window that is in use.
    fn load(&self, state: &State) -> usize {
        state.size.saturating_sub(self.window.free.available_permits())
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.window.give_back(&mut self.window.state.lock().unwrap());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A client with 64 calls to make at all times, on a clock of its own.
    struct Caller {
        window: Window,
        now: Instant,
    }

    impl Caller {
        fn new() -> Self {
            Caller { window: Window::new(), now: Instant::now() }
        }

        /// Fills the window, ends all calls after `millis`, and returns their number.
        async fn round(&mut self, millis: u64, end: fn(Permit, Instant) -> Option<usize>) -> usize {
            let mut permits = Vec::new();
            while permits.len() < 64 && self.window.free.available_permits() > 0 {
                permits.push(self.window.enter(Duration::ZERO).await);
            }
            permits.iter_mut().for_each(|permit| permit.sent = self.now);
            self.now += Duration::from_millis(millis);
            let calls = permits.len();
            for permit in permits {
                end(permit, self.now);
            }
            calls
        }

        async fn answers(&mut self, millis: &[u64]) -> Vec<usize> {
            let mut sizes = Vec::new();
            for &millis in millis {
                sizes.push(self.round(millis, |permit, now| permit.answered(now)).await);
            }
            sizes
        }
    }

    #[tokio::test]
    async fn distance_busy_cores_and_pauses_leave_it_wide_open() {
        for millis in [[40; 6], [1, 900, 900, 900, 900, 900], [1, 20_000, 1, 5000, 1, 1], [600, 2000, 2000, 2000, 1, 1]]
        {
            let mut caller = Caller::new();
            caller.answers(&millis).await;
            assert_eq!(caller.window.free.available_permits(), WIDE_OPEN, "{millis:?}");
        }
    }

    #[tokio::test]
    async fn refusals_halve_it_once_in_a_round_trip_and_answers_open_it_again() {
        let mut caller = Caller::new();
        for expected in [64, 32, 16, 8, 4, 2, 1, 1] {
            assert_eq!(caller.round(1, |permit, now| permit.pushed_back(now)).await, expected);
        }
        assert_eq!(caller.answers(&[1; 64]).await, Vec::from_iter(1..=64));
    }

    #[tokio::test]
    async fn lasting_slowness_halves_it_down_to_a_few_calls() {
        let sizes = Caller::new().answers(&[1, 2000, 2000, 2000, 2000, 2000, 2000, 2000, 1, 1]).await;
        assert_eq!(sizes, [64, 64, 64, 32, 16, 8, 4, 4, 4, 5]);
    }

    #[tokio::test]
    async fn a_call_waits_for_a_full_window_only_up_to_its_limit() {
        let window = Window::new();
        window.enter(Duration::ZERO).await.pushed_back(Instant::now());
        let only = window.enter(Duration::ZERO).await;
        assert!(timeout(Duration::from_millis(10), window.enter(Duration::from_secs(3600))).await.is_err());
        let in_excess = [window.enter(Duration::ZERO).await, window.enter(Duration::from_millis(1)).await];
        drop((only, in_excess));
        assert_eq!(window.free.available_permits(), 1);
    }
}
