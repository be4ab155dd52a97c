//! Limits a worker's files in transit, and its bandwidth.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

/// The small files that may be in transit at once.
pub struct Slots {
    free: Semaphore,
    limit: Mutex<SlotCount>,
}

struct SlotCount {
    wanted: usize,
    /// What the target's quota was found to allow.
    most: usize,
    /// Slots that still have to be taken out of use.
    surplus: usize,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Slots { free: Semaphore::new(count), limit: Mutex::new(SlotCount { wanted: count, most: count, surplus: 0 }) }
    }

    pub async fn take(&self) -> SemaphorePermit<'_> {
        loop {
            let slot = self.free.acquire().await.expect("the semaphore is never closed");
            let mut limit = self.limit.lock().unwrap();
            if limit.surplus == 0 {
                return slot;
            }
            limit.surplus -= 1;
            slot.forget();
        }
    }

    pub fn set_share(&self, share: usize) {
        let mut limit = self.limit.lock().unwrap();
        let (wanted, present) = (share.min(limit.most), limit.wanted + limit.surplus);
        self.free.add_permits(wanted.saturating_sub(present));
        (limit.wanted, limit.surplus) = (wanted, present.saturating_sub(wanted));
    }

    /// Gives up one slot for good, unless it is the last. HDFS charges each open file a whole block of space quota.
    pub fn shrink(&self) -> bool {
        let mut limit = self.limit.lock().unwrap();
        let can_shrink = limit.wanted > 1;
        if can_shrink {
            *limit = SlotCount { wanted: limit.wanted - 1, most: limit.wanted - 1, surplus: limit.surplus + 1 };
        }
        can_shrink
    }
}

/// Keeps a worker under its share of the job's bandwidth.
pub struct Throttle {
    state: Mutex<Schedule>,
    /// Small files queue here, and so together get the share of one stream.
    small_files: tokio::sync::Mutex<()>,
}

struct Schedule {
    bytes_per_second: Option<f64>,
    paid_until: Instant,
    held_back: Duration,
}

impl Throttle {
    /// Unused time is carried over only this far, which evens out the timer's steps.
    const CREDIT: Duration = Duration::from_millis(20);
    const INSTALMENT: u64 = 128 << 10;

    pub fn new() -> Self {
        let schedule = Schedule { bytes_per_second: None, paid_until: Instant::now(), held_back: Duration::ZERO };
        Throttle { state: Mutex::new(schedule), small_files: Default::default() }
    }

    pub fn set_rate(&self, bytes_per_second: Option<f64>) {
        self.state.lock().unwrap().bytes_per_second = bytes_per_second;
    }

    pub fn has_held_back(&self) -> bool {
        self.state.lock().unwrap().held_back > Duration::from_secs(1)
    }

    /// Pays for a whole small file before it is opened, so that no connection idles behind a long queue.
    pub async fn pay_ahead(&self, bytes: u64) {
        let _turn = self.small_files.lock().await;
        for paid in (0..bytes).step_by(Self::INSTALMENT as usize) {
            if let Some(until) = self.book(Self::INSTALMENT.min(bytes - paid)) {
                sleep_until(until).await;
            }
        }
    }

    /// Books bandwidth for these bytes. Returns the time to wait for, or `None` if they may go now.
    pub fn book(&self, bytes: u64) -> Option<Instant> {
        let mut state = self.state.lock().unwrap();
        let cost = Duration::from_secs_f64(bytes as f64 / state.bytes_per_second?);
        let now = Instant::now();
        state.paid_until = state.paid_until.max(now - Self::CREDIT) + cost;
        if state.paid_until <= now {
            return None;
        }
        state.held_back += cost;
        Some(state.paid_until)
    }
}
