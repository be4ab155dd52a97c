//! A process's right to change the target, which ends unless it is renewed.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

/// How long after a process has stopped a call that it has sent may still take effect.
pub fn time_to_land(lease: Duration) -> Duration {
    lease / 4
}

pub struct Lease {
    term: Duration,
    valid_until: Mutex<Instant>,
    renewed: Notify,
}

impl Lease {
    /// Others wait for all of `term`. The holder stops after three quarters, so that its last calls have landed.
    pub fn new(term: Duration) -> Self {
        let term = term - time_to_land(term);
        Lease { term, valid_until: Mutex::new(Instant::now() + term), renewed: Notify::new() }
    }

    /// For a job that nobody can take over.
    pub fn endless() -> Self {
        Lease::new(Duration::from_secs(1 << 32))
    }

    /// `asked` is when the holder sent the request for this renewal.
    pub fn renew(&self, asked: Instant) {
        let mut valid_until = self.valid_until.lock().unwrap();
        *valid_until = (*valid_until).max(asked + self.term);
        self.renewed.notify_waiters();
    }

    /// How long ago the lease ran out, or zero while it holds.
    pub fn overdue(&self) -> Duration {
        self.valid_until.lock().unwrap().elapsed()
    }

    pub fn holds(&self) -> bool {
        self.overdue().is_zero()
    }

    /// Runs `work` only while the lease holds. So a call that is being retried is not sent again after a lapse.
    pub async fn guard<F: Future>(&self, work: F) -> F::Output {
        let mut work = pin!(work);
        loop {
            let renewed = self.renewed.notified();
            let step = poll_fn(|cx| if self.holds() { work.as_mut().poll(cx).map(Some) } else { Poll::Ready(None) });
            match step.await {
                Some(output) => return output,
                None if self.holds() => {}
                None => renewed.await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_stands_still_from_a_lapse_to_the_next_renewal() {
        let (lease, second) = (Lease::new(Duration::from_secs(4)), Duration::from_secs(1));
        let mut work = pin!(lease.guard(sleep(second * 5)));
        assert!(timeout(second * 60, &mut work).await.is_err());
        lease.renew(Instant::now());
        assert!(timeout(second, work).await.is_ok());
    }
}
