//! Waiting for a condition, never without a deadline.

use std::thread;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(50);

/// Far above any healthy run, even on a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

/// Asks `probe` until it gives a value, for at most `limit`.
pub fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        let value = probe();
        if value.is_some() || Instant::now() >= deadline {
            return value;
        }
        thread::sleep(INTERVAL);
    }
}

/// Asks `probe` until it gives a value, and fails the test if that takes minutes.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(PATIENCE, probe) else { panic!("gave up waiting for {what}") };
    value
}
