//! The pauses between the tries of one call, and when to stop trying.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::random_bytes;

/// A round tries each server once. The first round has no pauses, and each later one has longer pauses than the last.
pub struct Backoff {
    first_pause: Duration,
    growth: u32,
    longest_pause: Duration,
    /// Each pause varies by up to a half, so that calls which failed together do not come back together.
    has_jitter: bool,
    servers: u32,
    failures: u32,
    started: Instant,
}

impl Backoff {
    /// For a call that goes from server to server until one is active.
    pub fn for_failover(servers: usize) -> Self {
        let (first_pause, longest_pause) = (Duration::from_millis(50), Duration::from_millis(1600));
        Backoff {
            growth: 2,
            longest_pause,
            has_jitter: true,
            servers: servers as u32,
            ..Self::for_polling(first_pause)
        }
    }

    /// For asking one server again until something has happened.
    pub fn for_polling(first_pause: Duration) -> Self {
        Backoff {
            first_pause,
            growth: 3,
            longest_pause: Duration::from_secs(1),
            has_jitter: false,
            servers: 1,
            failures: 0,
            started: Instant::now(),
        }
    }

    /// Counts a failed try, and says whether another may follow. Every server gets one, however long that takes.
    pub fn allows_retry(&mut self, patience: Duration) -> bool {
        self.failures += 1;
        self.rounds() == 0 || self.started.elapsed() <= patience
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// How often every server has been tried.
    pub fn rounds(&self) -> u32 {
        self.failures / self.servers
    }

    pub async fn pause(&self) {
        if let Some(pause) = self.next_pause() {
            let jitter = if self.has_jitter { 0.5 + f64::from(random_bytes::<1>()[0]) / 256.0 } else { 1.0 };
            sleep(pause.mul_f64(jitter)).await;
        }
    }

    fn next_pause(&self) -> Option<Duration> {
        let factor = self.growth.saturating_pow(self.rounds().checked_sub(1)?);
        Some(self.first_pause.saturating_mul(factor).min(self.longest_pause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses<const N: usize>(mut backoff: Backoff) -> [u128; N] {
        std::array::from_fn(|_| {
            assert!(backoff.allows_retry(Duration::MAX));
            backoff.next_pause().unwrap_or_default().as_millis()
        })
    }

    #[test]
    fn pauses_grow_with_each_round_up_to_a_limit() {
        assert_eq!(pauses(Backoff::for_failover(1)), [50, 100, 200, 400, 800, 1600, 1600]);
        assert_eq!(pauses(Backoff::for_failover(2)), [0, 50, 50, 100, 100, 200]);
        assert_eq!(pauses(Backoff::for_polling(Duration::from_millis(4))), [4, 12, 36, 108, 324, 972, 1000]);
        assert_eq!(pauses::<500>(Backoff::for_failover(1))[499], 1600);
    }

    #[test]
    fn every_server_is_tried_even_when_the_time_is_up() {
        let mut backoff = Backoff { started: Instant::now() - Duration::from_secs(1), ..Backoff::for_failover(3) };
        assert_eq!([(); 3].map(|()| backoff.allows_retry(Duration::ZERO)), [true, true, false]);
    }
}
