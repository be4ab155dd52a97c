//! Aborts unfinished uploads, which are invisible but billed.

use futures::{StreamExt, stream};
use store::{Stores, Uri};

use super::CALLS_AT_ONCE;
use crate::JobError;
use crate::error::Context;

/// Tries them all, whatever fails. Each is an id and its destination.
pub async fn abort_uploads(stores: &dyn Stores, uploads: Vec<(String, Uri)>) -> Result<(), JobError> {
    let abort = |(id, uri): (String, Uri)| async move {
        stores.get(&uri)?.abort_upload(&uri.path, &id).await.cannot("abort the unfinished upload of", &uri)
    };
    let results: Vec<_> = stream::iter(uploads).map(abort).buffer_unordered(CALLS_AT_ONCE).collect().await;
    Ok(results.into_iter().collect::<store::Result<()>>()?)
}
