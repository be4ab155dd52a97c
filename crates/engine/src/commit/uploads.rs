//! Aborts unfinished uploads, which are invisible but billed.

use futures::{StreamExt, stream};
use store::{Stores, Uri};

use super::CALLS_AT_ONCE;
use crate::error::Context;
use crate::{JobError, JobSpec, Mode};

/// Tries them all, whatever fails. Each is an id and its destination.
pub async fn abort_uploads(stores: &dyn Stores, uploads: Vec<(String, Uri)>) -> Result<(), JobError> {
    let abort = |(id, uri): (String, Uri)| async move {
        stores.get(&uri)?.abort_upload(&uri.path, &id).await.cannot("abort the unfinished upload of", &uri)
    };
    let results: Vec<_> = stream::iter(uploads).map(abort).buffer_unordered(CALLS_AT_ONCE).collect().await;
    Ok(results.into_iter().collect::<store::Result<()>>()?)
}

/// The unfinished uploads below the target. Many stores and policies refuse the question, so any error means none.
pub async fn list_uploads(stores: &dyn Stores, spec: &JobSpec) -> Vec<(String, Uri)> {
    let found = match stores.get(&spec.target) {
        Ok(store) if spec.copy.mode == Mode::Copy => store.pending_uploads(&spec.target.path).await.unwrap_or_default(),
        _ => Vec::new(),
    };
    found.into_iter().map(|(path, id)| (id, Uri { path, ..spec.target.clone() })).collect()
}
