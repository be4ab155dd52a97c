//! Finds out whether this host reaches the job's stores.

use std::time::Duration;

use futures::future::try_join_all;
use store::{ErrorKind, Stores, Uri};
use tokio::time::{sleep, timeout};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The pause between two probes.
pub fn interval(lease: Duration) -> Duration {
    lease / 6
}

/// A host counts as cut off after this long without an answer. The default lease outlasts a ten-second outage.
pub fn patience(lease: Duration) -> Duration {
    lease * 2 / 3
}

/// Stats each path until its store answers, if only with a refusal. The error names a store that did not answer.
pub async fn probe(stores: &dyn Stores, paths: &[Uri], patience: Duration) -> Result<(), String> {
    let probe_one = async |uri: &Uri| {
        let mut cause = format!("{uri} gave no answer for {} s", patience.as_secs());
        let ask = async {
            while let Ok(location) = stores.locate(uri)
                && let Err(error) = location.stat().await
                && error.kind == ErrorKind::Unreachable
            {
                cause = error.message;
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(patience, ask).await.map_err(|_| cause)
    };
    try_join_all(paths.iter().map(probe_one)).await.map(drop)
}
