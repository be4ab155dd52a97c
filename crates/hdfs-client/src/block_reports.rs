//! Waits for DataNodes to report a finished block to the NameNode. Until then its file cannot be closed.

use std::sync::Mutex;
use std::time::Duration;

use hadoop_rpc::Backoff;
use store::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(300);
/// A report usually trails its block's last ack by a few milliseconds.
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_LAG: Duration = Duration::from_millis(500);

/// How long reports have lately taken. It settles where few closes are asked for too early.
#[derive(Default)]
pub struct ReportLag(Mutex<Duration>);

impl ReportLag {
    pub fn get(&self) -> Duration {
        *self.0.lock().unwrap()
    }

    /// Records the result of a close that was asked for after a wait of `waited`.
    pub fn learn(&self, waited: Duration, has_succeeded: bool) {
        let mut lag = self.0.lock().unwrap();
        *lag = match has_succeeded {
            true => lag.mul_f64(0.997),
            // Closes that fail together count as one.
            false => (waited * 3 / 2 + Duration::from_millis(1)).clamp(*lag, LONGEST_LAG),
        };
    }
}

/// The pauses between calls that the NameNode refuses until a block has been reported.
pub struct ReportWait(Backoff);

impl ReportWait {
    pub fn new(expected: Duration) -> Self {
        ReportWait(Backoff::for_polling(expected.max(SHORTEST_PAUSE)))
    }

    pub async fn pause(&mut self) -> Result<()> {
        if !self.0.allows_retry(PATIENCE) {
            return Err(Error::other("its DataNodes never reported the last block to the NameNode"));
        }
        self.0.pause().await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_closes_come_too_early_and_the_wait_shrinks_again() {
        let lag = ReportLag::default();
        let early_closes = |millis: u64| {
            let is_early = |_: &u32| {
                let (waited, needed) = (lag.get(), Duration::from_millis(millis));
                lag.learn(waited, waited >= needed);
                waited < needed
            };
            (0..3000).filter(is_early).count()
        };
        assert!(early_closes(60) < 100);
        assert!(early_closes(2) < 100 && lag.get() < Duration::from_millis(5));
    }
}
