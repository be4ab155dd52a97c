//! Ends a read that has stalled, where no master would notice that.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use store::{Error, Location, Packet, Reader, Result, Status};
use tokio::time::timeout;

/// Longer than it takes to give up on three silent DataNodes.
const STALL_LIMIT: Duration = Duration::from_secs(200);

/// Opens a file for a master or a client, whose reads nobody else watches.
pub async fn open_with_stall_limit(file: &Location, seen: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
    Ok(with_stall_limit(file.open(seen, range).await?, Some(STALL_LIMIT)))
}

/// Makes the reader fail if a packet takes longer than `limit`.
pub fn with_stall_limit(inner: Box<dyn Reader>, limit: Option<Duration>) -> Box<dyn Reader> {
    match limit {
        Some(limit) => Box::new(StallLimited { inner, limit }),
        None => inner,
    }
}

struct StallLimited {
    inner: Box<dyn Reader>,
    limit: Duration,
}

#[async_trait]
impl Reader for StallLimited {
    async fn next(&mut self) -> Result<Option<Packet>> {
        let next = timeout(self.limit, self.inner.next()).await;
        next.unwrap_or_else(|_| Err(Error::other(format!("no data has come for {:?}", self.limit))))
    }
}
