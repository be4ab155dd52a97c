//! `-delete`: removes what the target has and the listing lacks, by merging the two in tree order.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, stream};
use hadoop_io::listing::{Writer, sort};

use super::CALLS_AT_ONCE;
use super::guard::Guard;
use super::track::list_target;
use crate::coordinator::{Ledger, Setting};
use crate::error::Context;
use crate::filter::Filter;
use crate::listing::records;
use crate::{Amount, JobError, keys};

pub async fn delete_extras(setting: &Arc<Setting>, ledger: &mut Ledger, guard: Guard) -> Result<(), JobError> {
    let spec = &setting.spec;
    let target = list_target(setting, Filter::default()).await?;
    let mut tolerate = |cause: String| {
        if !spec.copy.options.ignore_failures {
            return Err(JobError::failed(cause));
        }
        ledger.progress.notice(format!("Ignored because of -i: {cause}"));
        Ok(())
    };
    for (key, cause) in &target.unreadable {
        if !guard.spares(key)? && !guard.spares(&keys::any_child(key))? {
            tolerate(cause.clone())?;
        }
    }

    let extras = setting.scratch.join("extras.seq");
    let (shared, path) = (setting.clone(), extras.clone());
    let mut kept = tokio::task::spawn_blocking(move || find_extras(&shared, &target.path, &guard, &path)).await??;
    kept.extend(target.unreadable.iter().flat_map(|(key, _)| keys::ancestry(key)).map(str::to_owned));

    let store = &setting.stores.get(&spec.target)?;
    let delete = |tree: Result<(String, Amount), JobError>| async move {
        let (key, amount) = tree?;
        let path = spec.target.join(&key);
        Ok::<_, JobError>(store.delete(&path.path).await.cannot("delete", &path).map(|()| amount))
    };
    let mut deletions = stream::iter(topmost(&extras, kept)?).map(delete).buffer_unordered(CALLS_AT_ONCE);
    let mut deleted = Amount::default();
    while let Some(deletion) = deletions.next().await {
        match deletion? {
            Ok(amount) => deleted += amount,
            Err(error) => tolerate(error.message)?,
        }
    }
    ledger.progress.counters.deleted += deleted;
    Ok(())
}

/// Writes the entries that may go to `output`, and returns the directories that have to stay for what is in them.
fn find_extras(setting: &Setting, target: &Path, guard: &Guard, output: &Path) -> Result<HashSet<String>, JobError> {
    let mut sources = sort(records(&setting.listing_path())?, keys::tree_order, &setting.scratch)?;
    let mut source = sources.next().transpose()?;
    let mut extras = Writer::new(BufWriter::new(File::create(output)?))?;
    let mut kept = HashSet::new();
    for record in sort(records(target)?, keys::tree_order, &setting.scratch)? {
        let (key, status) = record?;
        while source.as_ref().is_some_and(|(listed, _)| keys::tree_order(listed, &key).is_lt()) {
            source = sources.next().transpose()?;
        }
        // A directory is needed by what is listed below it, even if it has no record of its own.
        if key.is_empty() || source.as_ref().is_some_and(|(listed, _)| keys::is_at_or_below(listed, &key)) {
            continue;
        }
        if guard.spares(&key)? {
            kept.extend(keys::ancestry(&key).skip(1).map(str::to_owned));
        } else {
            extras.append(&key, &status)?;
        }
    }
    extras.flush()?;
    Ok(kept)
}

/// The roots of the trees to delete, each with the files in it.
fn topmost(
    extras: &Path,
    kept: HashSet<String>,
) -> Result<impl Iterator<Item = Result<(String, Amount), JobError>> + use<>, JobError> {
    let mut extras =
        records(extras)?.filter(move |record| !matches!(record, Ok((key, _)) if kept.contains(key))).peekable();
    let amount = |status: &hadoop_io::CopyListingFileStatus| match status.is_directory {
        true => Amount::default(),
        false => Amount::file(status.length),
    };
    Ok(std::iter::from_fn(move || {
        let tree = extras.next()?.map(|(top, status)| {
            let mut total = amount(&status);
            while let Some(Ok((_, status))) =
                extras.next_if(|next| matches!(next, Ok((key, _)) if keys::is_at_or_below(key, &top)))
            {
                total += amount(&status);
            }
            (top, total)
        });
        Some(tree.map_err(JobError::from))
    }))
}
