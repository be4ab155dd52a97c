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

/// The id and destination of each unfinished upload below a directory.
pub async fn pending_uploads(stores: &dyn Stores, directory: &Uri) -> store::Result<Vec<(String, Uri)>> {
    let found = stores.get(directory)?.pending_uploads(&directory.path).await;
    let found = found.cannot("list the unfinished uploads below", directory)?;
    Ok(found.into_iter().map(|(path, id)| (id, Uri { path, ..directory.clone() })).collect())
}

/// Those below the target. Many stores and policies refuse the question, so any error means none.
pub async fn list_uploads(stores: &dyn Stores, spec: &JobSpec) -> Vec<(String, Uri)> {
    if spec.copy.mode == Mode::Copy {
        pending_uploads(stores, &spec.target).await.unwrap_or_default()
    } else {
        Vec::new()
    }
}
