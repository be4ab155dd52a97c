//! What a snapshot job renames and deletes: counted before anything moves, and backed up at the commit.

use std::io;

use futures::{StreamExt, TryStreamExt, stream};

use super::Commit;
use crate::context::JobContext;
use crate::listing::{self, Entry, Found, Walk, records};
use crate::model::{DeleteCap, FileResult, JobError, Moves, Reason, Record, Root, SnapshotSync};
use crate::target::CALLS_AT_ONCE;

/// The scratch file with all that the job deletes.
const DELETED: &str = "deleted.seq";

/// Lists what the moves delete. Returns the records of the renames, and whether the job is within `--max-delete`.
///
/// It looks at the snapshot that the target has started from, so a later attempt finds the same.
pub async fn survey(
    JobContext { spec, stores, scratch, .. }: &JobContext,
    sync: &SnapshotSync,
    moves: &Moves,
) -> Result<(Vec<Record>, Result<(), JobError>), JobError> {
    let (before, at_once) = (sync.start_of(&spec.target), spec.copy.tuning.directories_at_once);
    let told = moves.iter().filter(|(_, to)| to.is_none() || spec.copy.keeps_records);
    let looks = told.map(|(from, to)| (from.clone(), before.join(from), to.clone())).collect::<Vec<_>>();
    let looks = stream::iter(looks).map(|(key, source, to)| async move {
        let status = stores.locate(&source)?.stat().await?;
        Ok::<_, JobError>(Vec::from_iter(status.map(|status| (Root { source, status, key, is_listed: true }, to))))
    });
    let (mut renames, mut trees) = (Vec::new(), Vec::new());
    for (root, to) in looks.buffered(CALLS_AT_ONCE).try_concat().await? {
        let Some(to) = to else {
            trees.push(root);
            continue;
        };
        let from = Some(spec.target.join(&root.key));
        let record = Record::new(to, from, root.status.len, FileResult::Renamed, Reason::Renamed);
        renames.push(Record { is_directory: root.status.is_directory, ..record });
    }

    let mut list = listing::create(&scratch.join(DELETED))?;
    let walk = Walk::of_trees(stores.clone(), Box::new(trees.into_iter().map(Ok)), at_once);
    let add = |entry: Entry| {
        let (key, status) = entry.into_record();
        list.append(&key, &status)
    };
    let deleted = count_files(walk.without(moves.keys().cloned().collect()), spec.max_delete.is_some(), add).await?;
    list.flush()?;
    let Some(cap) = spec.max_delete else { return Ok((renames, Ok(()))) };
    let is_total_needed = matches!(cap, DeleteCap::Percent(_)) || cap.check(deleted, deleted, "").is_err();
    let total = match deleted > 0 && is_total_needed {
        true => count_files(Walk::below(stores.clone(), before, at_once), true, |_| Ok(())).await?,
        false => deleted,
    };
    Ok((renames, cap.check(deleted, total, "the target")))
}

async fn count_files(
    walk: Walk,
    must_be_exact: bool,
    mut visit: impl FnMut(Entry) -> io::Result<()>,
) -> Result<u64, JobError> {
    let (mut entries, mut files) = (walk.entries(), 0);
    while let Some(found) = entries.try_next().await? {
        match found {
            Found::Entry(entry) => {
                files += u64::from(!entry.status.is_directory);
                visit(entry)?;
            }
            Found::Unreadable { cause, .. } if must_be_exact => {
                return Err(JobError::failed(format!("cannot count for --max-delete: {cause}")));
            }
            Found::Unreadable { .. } | Found::Vanished { .. } => {}
        }
    }
    Ok(files)
}

pub async fn delete_parked(commit: &mut Commit<'_>) -> Result<(), JobError> {
    let JobContext { spec, target, scratch, .. } = commit.context;
    let (Some(sync), Some(planned)) = (&spec.snapshots, commit.state.moves.take()) else { return Ok(()) };
    if let Some(target) = target {
        commit.confirm().await?;
        target.back_up_parked(&sync.range, &planned.moves).await?;
        target.remove_parking().await?;
    }
    // An earlier master may have got as far, and its records are kept.
    if commit.state.progress.counters.deleted.files == 0 {
        for entry in records(&scratch.join(DELETED))? {
            commit
                .state
                .count_and_record(super::delete::record(entry?, FileResult::Deleted), spec.copy.keeps_records)?;
        }
    }
    planned.within_cap
}
