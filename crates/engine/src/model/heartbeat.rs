//! How jobs that share only a store tell whether another is alive: it keeps changing the time of a marker.

use std::time::Duration;

use store::{Attribute, Location, Result};
use tokio::time::{Instant, sleep};

use super::clock;

pub const BEATS_PER_LEASE: u32 = 6;

/// Renews the time of a marker on a file system. Fails with `NotFound` if the marker is gone.
pub async fn beat(marker: &Location) -> Result<()> {
    marker.set(Attribute::Times { modified: clock::now(), accessed: -1 }).await
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Beating,
    /// The marker has stood unchanged for a whole lease.
    Silent,
    Gone,
}

/// Watches a marker for at most one lease. No two clocks are compared.
pub async fn watch(marker: &Location, lease: Duration) -> Result<Liveness> {
    let Some(first) = marker.stat().await? else { return Ok(Liveness::Gone) };
    let end = Instant::now() + lease;
    loop {
        sleep(lease / BEATS_PER_LEASE / 4).await;
        let is_last_look = Instant::now() >= end;
        match marker.stat().await? {
            None => return Ok(Liveness::Gone),
            Some(now) if now.modified != first.modified => return Ok(Liveness::Beating),
            Some(_) if is_last_look => return Ok(Liveness::Silent),
            Some(_) => {}
        }
    }
}
