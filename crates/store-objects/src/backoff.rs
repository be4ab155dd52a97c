//! How long a failed request is repeated, and how far apart.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hadoop_conf::{Configuration, FIRST_CONTACT_PATIENCE, patience};
use store::Result;
use tokio::time::{Instant, sleep};

use crate::throttle::Throttle;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(10);
/// A few corrections must do: a bucket is in one region, and if renewed credentials fail too, so will the next.
const MAX_CORRECTIONS: u32 = 3;

/// Why another try may succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryCause {
    Transient,
    Throttled,
    /// The server cannot be connected to.
    NoConnection,
    /// The next try has new credentials, a corrected clock or another region.
    Corrected,
}

/// The retry policy and the throttle that all requests to one bucket share.
pub struct Backoff {
    /// How often a request is repeated after a transient failure.
    retries: u32,
    /// How long a request is repeated while the server is away or asks us to slow down.
    patience: Duration,
    throttle: Throttle,
    has_answered: AtomicBool,
}

/// The failures of one request so far.
#[derive(Default)]
pub struct Tries {
    first_failure: Option<Instant>,
    pauses: u32,
    repeats: u32,
    corrections: u32,
}

impl Backoff {
    pub fn new(conf: &Configuration, retries: Option<u32>) -> Result<Self> {
        let patience = patience(conf)?;
        Ok(Backoff {
            retries: retries.unwrap_or(7),
            patience,
            throttle: Throttle::default(),
            has_answered: false.into(),
        })
    }

    /// Waits until the throttle lets the next request go.
    pub async fn wait_turn(&self) {
        self.throttle.wait_turn().await;
    }

    pub fn note_answer(&self, is_success: bool) {
        self.has_answered.store(true, Relaxed);
        if is_success {
            self.throttle.speed_up();
        }
    }

    /// Counts a failure, and says whether there is to be another try.
    pub fn allows(&self, tries: &mut Tries, retry_cause: RetryCause) -> bool {
        let waited = tries.first_failure.get_or_insert_with(Instant::now).elapsed();
        match retry_cause {
            RetryCause::Transient => {
                tries.repeats += 1;
                tries.repeats <= self.retries
            }
            RetryCause::Throttled => {
                self.throttle.slow_down(Instant::now());
                waited < self.patience
            }
            RetryCause::NoConnection if self.has_answered.load(Relaxed) => waited < self.patience,
            RetryCause::NoConnection => waited < FIRST_CONTACT_PATIENCE,
            RetryCause::Corrected => {
                tries.corrections += 1;
                tries.corrections <= MAX_CORRECTIONS
            }
        }
    }
}

impl Tries {
    /// The number of tries so far, for the log.
    pub fn count(&self) -> u32 {
        self.pauses + 1
    }

    pub async fn pause(&mut self) {
        let longest = FIRST_PAUSE.saturating_mul(1 << self.pauses.min(16)).min(MAX_PAUSE);
        self.pauses += 1;
        sleep(longest.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }
}
