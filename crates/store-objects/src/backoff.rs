//! How long a failed request is repeated, and how far apart.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hadoop_conf::{Configuration, FIRST_CONTACT_PATIENCE, patience};
use store::Result;
use tokio::time::{Instant, sleep};

use crate::pace::Pace;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(10);
/// A bucket is in one region, and new keys that are rejected too will not be bettered.
const MAX_CORRECTIONS: u32 = 3;

/// Why another try may succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    Transient,
    Throttled,
    /// The server cannot be connected to.
    Away,
    /// The next try has other keys, or goes elsewhere.
    Corrected,
}

/// One for each bucket.
pub struct Backoff {
    /// How often a request is repeated after a transient failure.
    retries: u32,
    /// How long a request is repeated while the server is away or asks us to slow down.
    patience: Duration,
    pace: Pace,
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
        Ok(Backoff { retries: retries.unwrap_or(7), patience, pace: Pace::default(), has_answered: false.into() })
    }

    /// Comes before each request.
    pub async fn turn(&self) {
        self.pace.turn().await;
    }

    pub fn note_answer(&self, is_success: bool) {
        self.has_answered.store(true, Relaxed);
        if is_success {
            self.pace.speed_up();
        }
    }

    /// Counts a failure, and says whether there is to be another try.
    pub fn allows(&self, tries: &mut Tries, setback: Setback) -> bool {
        let waited = tries.first_failure.get_or_insert_with(Instant::now).elapsed();
        match setback {
            Setback::Transient => {
                tries.repeats += 1;
                tries.repeats <= self.retries
            }
            Setback::Throttled => {
                self.pace.slow_down(Instant::now());
                waited < self.patience
            }
            Setback::Away if self.has_answered.load(Relaxed) => waited < self.patience,
            Setback::Away => waited < FIRST_CONTACT_PATIENCE,
            Setback::Corrected => {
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
