//! Keeps the buffers of many striped streams within a bound.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const POOL_KIB: u64 = 48 << 10;
/// A stream that needs more is large.
const SMALL_KIB: u64 = 16 << 10;

/// Small streams share a pool of bytes. A large one takes a lane, in which it never waits again.
///
/// A writer learns its size only as it goes, so a stream that finds the pool empty may take a lane too. That keeps
/// streams from waiting for each other's bytes for ever.
#[derive(Clone)]
pub struct Budget {
    pool: Arc<Semaphore>,
    lanes: Arc<Semaphore>,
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
        Budget { pool: Semaphore::new(POOL_KIB as usize).into(), lanes: Semaphore::new(lanes).into() }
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
        let Budget { pool, lanes } = self.budget.clone();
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
}
