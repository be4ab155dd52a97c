//! Bounds the striped streams that run at once, each of which has a connection for every shard and holds some cells.
//!
//! The holder of a permit may be waiting for a stream that has none yet: a comparison reads two files at once. To
//! avoid a deadlock, a stream waits only while some holder makes progress.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

/// When no stream has moved for this long, one that waits is let in.
const STANDSTILL: Duration = Duration::from_millis(250);

pub struct StreamLimit {
    free: Arc<Semaphore>,
    moved_at: Arc<Mutex<Instant>>,
}

/// Given back on drop.
pub struct StreamPermit {
    _permit: Option<OwnedSemaphorePermit>,
    moved_at: Arc<Mutex<Instant>>,
}

impl StreamLimit {
    pub fn new(count: usize) -> Self {
        StreamLimit { free: Semaphore::new(count).into(), moved_at: Mutex::new(Instant::now()).into() }
    }

    pub async fn acquire(&self) -> StreamPermit {
        let mut acquire = std::pin::pin!(self.free.clone().acquire_owned());
        let permit = loop {
            match timeout(STANDSTILL, &mut acquire).await {
                Ok(permit) => break permit.ok(),
                Err(_) if self.moved_at.lock().unwrap().elapsed() >= STANDSTILL => break None,
                Err(_) => {}
            }
        };
        let permit = StreamPermit { _permit: permit, moved_at: self.moved_at.clone() };
        // This keeps the other streams waiting, since this one may be all that the holders need.
        permit.note_progress();
        permit
    }
}

impl StreamPermit {
    pub fn note_progress(&self) {
        *self.moved_at.lock().unwrap() = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stream_waits_for_a_holder_only_while_that_moves() {
        let limit = StreamLimit::new(1);
        let holder = limit.acquire().await;
        let mut waiting = futures::future::select(limit.acquire().boxed(), limit.acquire().boxed());
        for _ in 0..100 {
            holder.note_progress();
            assert!(timeout(STANDSTILL / 2, &mut waiting).await.is_err());
        }
        let (_let_in, mut other) = waiting.await.factor_first();
        assert!((&mut other).now_or_never().is_none());
        drop(holder);
        assert!(other.now_or_never().is_some());
    }
}
