//! How far away a server is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The time of a server's quickest answer so far, which no load on it can lengthen.
#[derive(Debug)]
pub struct RoundTrip(AtomicU64);

impl Default for RoundTrip {
    fn default() -> Self {
        RoundTrip(u64::MAX.into())
    }
}

impl RoundTrip {
    pub fn note(&self, answer_time: Duration) {
        self.0.fetch_min(answer_time.as_micros() as u64, Relaxed);
    }

    pub fn get(&self) -> Option<Duration> {
        Some(self.0.load(Relaxed)).filter(|&micros| micros != u64::MAX).map(Duration::from_micros)
    }
}
