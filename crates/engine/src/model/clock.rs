//! The time of day, which a simulation can tie to tokio's paused clock.

use std::cell::Cell;

use tokio::time::Instant;

pub const HOUR_MS: i64 = 3_600_000;

thread_local! {
    static SIMULATED: Cell<Option<(i64, Instant)>> = const { Cell::new(None) };
}

/// Epoch milliseconds.
pub fn now() -> i64 {
    match SIMULATED.get() {
        Some((start, since)) => start + since.elapsed().as_millis() as i64,
        None => chrono::Utc::now().timestamp_millis(),
    }
}

/// Formats a time as `2026-01-31T08:00:00.000Z`.
pub fn text(epoch_ms: i64) -> String {
    let time = chrono::DateTime::from_timestamp_millis(epoch_ms).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

pub fn parse(text: &str) -> Option<i64> {
    Some(chrono::DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis())
}

/// Sets this thread's clock to `epoch_ms`. From then on it follows the clock of the current runtime.
pub fn simulate(epoch_ms: i64) {
    SIMULATED.set(Some((epoch_ms, Instant::now())));
}
