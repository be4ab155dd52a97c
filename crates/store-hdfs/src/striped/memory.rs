//! Keeps the buffers of many striped streams within a bound.
//!
//! The holder of a share may be waiting for a stream that has none yet: a comparison reads two files at once. So
//! nobody waits for a holder that stands still. A reader then goes on stripe by stripe, and a writer's share lapses.
//! Beyond the budget, an open stream thus holds about one stripe.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

const POOL_KIB: u64 = 48 << 10;
/// A stream that needs more is large.
const SMALL_KIB: u64 = 16 << 10;
/// When no reader has moved for this long, one that waits is let in.
const STANDSTILL: Duration = Duration::from_millis(250);
/// By then the queues of a writer that is given nothing have run empty.
const LAPSE: Duration = Duration::from_secs(1);

/// Small streams share a pool of bytes. A large one takes a lane, in which it never waits again.
///
/// A writer learns its size only as it goes, so a stream that finds the pool empty may take a lane too. That keeps
/// streams from waiting for each other's bytes for ever.
#[derive(Clone)]
pub struct Budget {
    pool: Arc<Semaphore>,
    lanes: Arc<Semaphore>,
    moved_at: Arc<Mutex<Instant>>,
}

/// One stream's part of a [`Budget`], given back on drop.
pub struct Share {
    budget: Budget,
    pooled: Vec<OwnedSemaphorePermit>,
    pooled_kib: u64,
    lane: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub fn new(lanes: usize) -> Self {
        Budget {
            pool: Semaphore::new(POOL_KIB as usize).into(),
            lanes: Semaphore::new(lanes).into(),
            moved_at: Mutex::new(Instant::now()).into(),
        }
    }

    pub fn share(&self) -> Share {
        Share { budget: self.clone(), pooled: Vec::new(), pooled_kib: 0, lane: None }
    }
}

impl Share {
    /// Waits until the stream may hold `bytes` in all.
    pub async fn grow_to(&mut self, bytes: u64) {
        let kib = bytes.div_ceil(1024);
        if self.lane.is_some() || kib <= self.pooled_kib {
            return;
        }
        let Budget { pool, lanes, .. } = self.budget.clone();
        tokio::select! {
            biased;
            Ok(more) = pool.acquire_many_owned((kib - self.pooled_kib) as u32), if kib <= SMALL_KIB => {
                self.pooled.push(more);
                self.pooled_kib = kib;
            }
            Ok(lane) = lanes.acquire_owned() => {
                self.lane = Some(lane);
                self.pooled.clear();
            }
        }
    }

    /// [`Share::grow_to`], but it gives up, with false, when all streams stand still.
    pub async fn grow_unless_stuck(&mut self, bytes: u64) -> bool {
        let moved_at = self.budget.moved_at.clone();
        let mut grow = std::pin::pin!(self.grow_to(bytes));
        while timeout(STANDSTILL, &mut grow).await.is_err() {
            let mut moved_at = moved_at.lock().unwrap();
            if moved_at.elapsed() >= STANDSTILL {
                // The others wait on, since this one may be all that the holders need.
                *moved_at = Instant::now();
                return false;
            }
        }
        true
    }

    pub fn note_progress(&self) {
        *self.budget.moved_at.lock().unwrap() = Instant::now();
    }
}

/// A writer's share, which goes back to the budget while the writer is idle.
pub struct LapsingShare(Arc<tokio::sync::Mutex<Held>>);

struct Held {
    share: Share,
    used_at: Instant,
}

impl LapsingShare {
    pub fn new(budget: &Budget) -> Self {
        let held = Arc::new(tokio::sync::Mutex::new(Held { share: budget.share(), used_at: Instant::now() }));
        tokio::spawn(release_when_idle(Arc::downgrade(&held)));
        LapsingShare(held)
    }

    /// Runs `step` once the share has `bytes`. That is a task of its own, so it ends even if the caller stops polling.
    pub async fn run(
        &self,
        bytes: u64,
        step: impl Future<Output = store::Result<()>> + Send + 'static,
    ) -> store::Result<()> {
        let held = self.0.clone();
        let task = tokio::spawn(async move {
            let mut held = held.lock().await;
            held.share.grow_to(bytes).await;
            let result = step.await;
            held.used_at = Instant::now();
            result
        });
        AbortOnDropHandle::new(task).await.map_err(store::Error::other)?
    }
}

async fn release_when_idle(held: Weak<tokio::sync::Mutex<Held>>) {
    loop {
        sleep(LAPSE / 2).await;
        let Some(held) = held.upgrade() else { return };
        if let Ok(mut held) = held.try_lock()
            && held.used_at.elapsed() >= LAPSE
        {
            held.share = held.share.budget.share();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn is_granted(share: &mut Share, mib: u64) -> bool {
        share.grow_to(mib << 20).now_or_never().is_some()
    }

    #[test]
    fn small_streams_pass_a_large_one_that_waits() {
        let budget = Budget::new(1);
        let [mut first, mut second, mut small] = [(); 3].map(|()| budget.share());
        assert!(is_granted(&mut first, 100) && !is_granted(&mut second, 100) && is_granted(&mut small, 1));
        drop(first);
        assert!(is_granted(&mut second, 100));
    }

    #[test]
    fn one_stream_goes_on_when_all_have_emptied_the_pool() {
        let budget = Budget::new(1);
        let mut shares = [(); 6].map(|()| budget.share());
        assert!(shares.iter_mut().all(|share| is_granted(share, 8)));
        assert!(is_granted(&mut shares[0], 9));
        assert!(is_granted(&mut shares[1], 16), "the lane's holder gave its bytes back");
        assert!(!is_granted(&mut shares[2], 9));
    }

    const LARGE: u64 = 100 << 20;

    #[tokio::test(start_paused = true)]
    async fn a_reader_waits_for_a_holder_only_while_that_moves() {
        let budget = Budget::new(1);
        let [mut holder, mut first, mut second] = [(); 3].map(|()| budget.share());
        assert!(holder.grow_unless_stuck(LARGE).await);
        let mut waiting =
            futures::future::select(first.grow_unless_stuck(LARGE).boxed(), second.grow_unless_stuck(LARGE).boxed());
        for _ in 0..100 {
            holder.note_progress();
            assert!(timeout(STANDSTILL / 2, &mut waiting).await.is_err());
        }
        let (has_share, mut other) = waiting.await.factor_first();
        assert!(!has_share && (&mut other).now_or_never().is_none());
        drop(holder);
        assert!(other.await);
    }

    #[tokio::test(start_paused = true)]
    async fn a_writer_keeps_its_lane_while_it_writes_and_loses_it_when_it_is_not_polled() {
        let budget = Budget::new(1);
        let [first, second] = [(); 2].map(|()| LapsingShare::new(&budget));
        let mut slow = first.run(LARGE, sleep(LAPSE * 10).map(Ok)).boxed();
        assert!(timeout(LAPSE, &mut slow).await.is_err());
        let mut next = second.run(LARGE, async { Ok(()) }).boxed();
        assert!(timeout(LAPSE * 8, &mut next).await.is_err());
        timeout(LAPSE * 4, next).await.unwrap().unwrap();
        slow.await.unwrap();
        timeout(LAPSE * 2, first.run(LARGE, async { Ok(()) })).await.unwrap().unwrap();
    }
}
