//! Retries of a single call to a store.

use std::time::Duration;

/// The pauses between three tries.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];

/// Tries a step up to three times, for as long as its errors are worth a retry. The step must be safe to repeat.
pub async fn with_retries<T, F: Future<Output = store::Result<T>>>(step: impl Fn() -> F) -> store::Result<T> {
    for pause in RETRY_PAUSES {
        match step().await {
            Err(error) if error.is_worth_retrying() => tracing::warn!("trying again in {pause:?}: {error}"),
            ended => return ended,
        }
        tokio::time::sleep(pause).await;
    }
    step().await
}
