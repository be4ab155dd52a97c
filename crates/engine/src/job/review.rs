//! What the client looks into after a dry run.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Stores, Uri};

use crate::model::{FileResult, JobError, JobSpec, Reason};
use crate::state::Journal;
use crate::target::CALLS_AT_ONCE;

/// The places that a dry run would change and the user may not write, each with the cause.
///
/// An object store cannot be asked without writing to it.
pub async fn unwritable(
    spec: &JobSpec,
    stores: &dyn Stores,
    journal: &Journal,
) -> Result<Vec<(Uri, String)>, JobError> {
    // The paths to ask about, each with whether it has to be a directory.
    let mut places = BTreeSet::new();
    for record in journal.records()? {
        let record = record?;
        let destination = spec.target.join(&record.key);
        match (record.result, record.reason, record.source) {
            (FileResult::Deleted, Reason::SourceDeleted, Some(source)) => places.extend([(source.parent(), true)]),
            (FileResult::Copied, Reason::Grown, _) => places.extend([(destination, false)]),
            (FileResult::Renamed, _, Some(from)) => places.extend([from, destination].map(|it| (it.parent(), true))),
            (FileResult::Copied | FileResult::Deleted, reason, _) => {
                let backup = spec.copy.backup.as_ref().filter(|_| reason != Reason::Missing);
                places.extend(backup.map(|backup| (backup.tree.clone(), true)));
                places.insert((destination.parent(), true));
            }
            _ => {}
        }
    }
    let (mut asked, mut denied) = (BTreeSet::new(), Vec::new());
    while !places.is_empty() {
        asked.extend(places.iter().cloned());
        let answers =
            stream::iter(std::mem::take(&mut places)).map(|(uri, is_directory)| ask(stores, uri, is_directory));
        let mut answers = answers.buffered(CALLS_AT_ONCE);
        while let Some((uri, answer)) = answers.try_next().await? {
            match answer {
                Answer::Allowed => {}
                Answer::Denied(cause) => denied.push((uri, cause)),
                Answer::Missing => places.extend(Some((uri.parent(), true)).filter(|parent| !asked.contains(parent))),
            }
        }
    }
    Ok(denied)
}

enum Answer {
    Allowed,
    Denied(String),
    /// The job would make it in its parent.
    Missing,
}

async fn ask(stores: &dyn Stores, uri: Uri, is_directory: bool) -> Result<(Uri, Answer), JobError> {
    let place = stores.locate(&uri)?;
    let Some(file_system) = place.store.file_system() else { return Ok((uri, Answer::Allowed)) };
    let answer = async {
        match place.store.stat(place.path()).await?.filter(|status| status.is_directory == is_directory) {
            Some(_) => file_system.check_write(place.path(), is_directory).await.map(|()| Answer::Allowed),
            None => Ok(Answer::Missing),
        }
    };
    match answer.await {
        Err(error) if error.kind == ErrorKind::PermissionDenied => Ok((uri, Answer::Denied(error.message))),
        Err(error) if error.is_missing() => Ok((uri, Answer::Missing)),
        answer => Ok((uri, place.cannot("ask who may write", answer)?)),
    }
}
