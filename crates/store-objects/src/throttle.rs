//! Spaces out a process's requests to a bucket that asks us to slow down.
//!
//! It limits their rate, not how many run at once: an upload that held a slot while it waited for a download could
//! deadlock.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep};

const MIN_GAP: Duration = Duration::from_micros(200);
const MAX_GAP: Duration = Duration::from_millis(100);
/// Requests that were sent together are rejected together, and count as one.
const ONE_BURST: Duration = Duration::from_millis(50);
/// Timers are this coarse, so a turn that has just been missed can still be taken.
const SLACK: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Throttle(Mutex<Option<Slowed>>);

struct Slowed {
    gap: Duration,
    next_turn: Instant,
    widened: Instant,
}

impl Throttle {
    pub async fn wait_turn(&self) {
        while let Some(wait) = self.try_turn(Instant::now()) {
            sleep(wait).await;
        }
    }

    fn try_turn(&self, now: Instant) -> Option<Duration> {
        let mut state = self.0.lock().unwrap();
        let slowed = state.as_mut()?;
        if now < slowed.next_turn {
            return Some(slowed.next_turn - now + slowed.gap.mul_f64(fastrand::f64()));
        }
        slowed.next_turn = slowed.next_turn.max(now - SLACK) + slowed.gap;
        None
    }

    pub fn slow_down(&self, now: Instant) {
        let mut state = self.0.lock().unwrap();
        let slowed = state.get_or_insert(Slowed { gap: MIN_GAP * 5, next_turn: now, widened: now });
        if now >= slowed.widened + ONE_BURST {
            (slowed.gap, slowed.widened) = (slowed.gap.mul_f64(1.5).min(MAX_GAP), now);
        }
    }

    pub fn speed_up(&self) {
        self.0.lock().unwrap().take_if(|slowed| {
            slowed.gap = slowed.gap.mul_f64(0.98);
            slowed.gap < MIN_GAP
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slows_down_to_a_floor_and_recovers() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let turns_in_second = |second: u32| {
            let times = (0..1000).map(|ms| start + Duration::from_secs(second.into()) + Duration::from_millis(ms));
            times.filter(|&now| throttle.try_turn(now).is_none()).count()
        };
        assert_eq!(turns_in_second(0), 1000);
        (0..20).for_each(|burst| throttle.slow_down(start + ONE_BURST * burst));
        assert!((10..=11).contains(&turns_in_second(2)));
        (0..400).for_each(|_| throttle.speed_up());
        assert_eq!(turns_in_second(3), 1000);
    }
}
