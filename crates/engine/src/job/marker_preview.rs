//! Which `_SUCCESS` files a job would remove. A dry run removes none, so it infers them from its records.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::tasks::known_levels;
use crate::commit::Commit;
use crate::context::JobContext;
use crate::model::markers::marker_in;
use crate::model::{FileResult, Item, JobError, Mode, Reason, Record, keys, with_retries};
use crate::target::CALLS_AT_ONCE;

/// The keys of the source's markers that the changes so far would have removed from the target.
pub fn withdrawn(Commit { context, state, .. }: &mut Commit) -> Result<HashSet<String>, JobError> {
    let (JobContext { spec, marked, .. }, mut markers) = (*context, HashSet::new());
    if spec.copy.mode != Mode::DryRun || !spec.copy.replaces() {
        return Ok(markers);
    }
    state.flush()?;
    for record in state.journal.records()? {
        let Record { key, source, result, .. } = record?;
        let old_key = match result {
            FileResult::Copied | FileResult::Deleted => None,
            // The renames of a snapshot job leave the markers alone.
            FileResult::Renamed if spec.snapshots.is_none() => {
                source.as_ref().and_then(|from| from.path_below(&spec.target))
            }
            _ => continue,
        };
        let directories = old_key.into_iter().chain([key.as_str()]).flat_map(|key| marked.above(key));
        markers.extend(directories.map(|directory| marker_in(&directory)));
    }
    Ok(markers)
}

/// Records the deletion of each marker that the source lacks and that lies beside a replaced file. Under `-delete`
/// these are among the extra files already.
pub async fn record_outdated(Commit { context, state, .. }: &mut Commit<'_>) -> Result<(), JobError> {
    let JobContext { spec, marked, target_stores, .. } = *context;
    if spec.copy.mode != Mode::DryRun || spec.copy.options.delete {
        return Ok(());
    }
    let (claimed, mut markers) = (context.claimed(), BTreeSet::new());
    state.flush()?;
    for record in state.journal.records()? {
        if let Record { key, source: Some(source), result: FileResult::Copied, is_directory: false, reason, .. } =
            record?
            && reason != Reason::Missing
            && !claimed.iter().any(|table| keys::is_at_or_below(&key, &table.key))
            && known_levels(spec, &Item::new(key.clone(), source, 0, false)) > 0
        {
            markers.extend(keys::parent(&key).filter(|directory| !marked.has(directory)).map(marker_in));
        }
    }
    let look = |key: String| async move {
        let marker = target_stores.locate(&spec.copy.work_path.join(&key))?;
        let found = with_retries(|| marker.stat()).await?.filter(|status| !status.is_directory);
        Ok::<_, JobError>(found.map(|status| Record::new(key, None, status.len, FileResult::Deleted, Reason::Extra)))
    };
    let found: Vec<_> = stream::iter(markers).map(look).buffered(CALLS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().try_for_each(|record| state.count_and_record(record, true))?)
}
