//! A worker's right to change the target.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::failure::Failure;

pub struct Lease {
    start: Instant,
    term: Option<Duration>,
    /// When the last heartbeat that was answered had been sent, in milliseconds since `start`.
    renewed_from: AtomicU64,
    /// Final, whatever renewal still arrives: tasks may have given up because of it.
    has_lapsed: AtomicBool,
    revoked: CancellationToken,
}

impl Lease {
    pub fn new(term: Option<Duration>) -> Self {
        let (renewed_from, has_lapsed, revoked) = Default::default();
        Lease { start: Instant::now(), term, renewed_from, has_lapsed, revoked }
    }

    pub fn stamp(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub fn renew(&self, stamp: u64) {
        self.renewed_from.fetch_max(stamp, Relaxed);
    }

    pub fn revoke(&self) {
        self.revoked.cancel();
    }

    pub fn has_lapsed(&self) -> bool {
        let age = Duration::from_millis(self.stamp().saturating_sub(self.renewed_from.load(Relaxed)));
        let is_over = self.term.is_some_and(|term| age >= term);
        self.has_lapsed.fetch_or(is_over, Relaxed) || is_over
    }

    /// Work stops only at these checks, never in the middle of a call, so it always knows what it has to clean up.
    pub fn check(&self) -> Result<(), Failure> {
        if self.revoked.is_cancelled() || self.has_lapsed() { Err(Failure::Stopped) } else { Ok(()) }
    }

    /// Waits for something that is safe to drop.
    pub async fn wait<T>(&self, wait: impl Future<Output = T>) -> Result<T, Failure> {
        let value = self.revoked.run_until_cancelled(wait).await.ok_or(Failure::Stopped)?;
        self.check().map(|()| value)
    }
}
