//! A listing takes time. A file that moves from a directory not yet listed to one already listed is missed in both
//! places, and its only copy would be deleted. So before a delete, the sources are searched for what the listing lacks.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use hadoop_io::CopyListingFileStatus;
use hadoop_io::listing::Sorter;
use store::Uri;

use super::Commit;
use super::extras::Extras;
use crate::context::JobContext;
use crate::listing::{self, Entry, LEFT_OUT, LISTING, Walk, records, sort_keys, sort_walk};
use crate::model::filter::Filter;
use crate::model::markers::marked_by;
use crate::model::{Identity, JobError, ListedBy, keys};
use crate::target::CALLS_AT_ONCE;

/// Keeps each extra file that may be the copy of a source which has appeared since the listing, or under `--live` of one
/// that has failed. The state tells that by ids. Without it, a name or a length that is the same is enough.
///
/// Returns their keys, each with that of the source.
pub async fn protect(
    commit: &mut Commit<'_>,
    extras: &mut Extras,
    replaced: &mut BTreeSet<String>,
) -> Result<Vec<(String, String)>, JobError> {
    let context @ JobContext { spec, stores, scratch, .. } = commit.context;
    let uncopied = &commit.state.incomplete;
    let has_uncopied = spec.copy.is_live && !uncopied.is_empty();
    if extras.files == 0 || spec.listed_by == ListedBy::User || !has_uncopied && !may_have_changed(context).await? {
        return Ok(Vec::new());
    }
    let inclusion = spec.inclusion.clone().map(|pattern| Filter::new(&[pattern])).transpose()?;
    let describe = |Entry { key, source, status }| {
        let is_included = inclusion.as_ref().is_none_or(|pattern| pattern.matches(&source.to_string()).unwrap_or(true));
        let id = Identity::of(&status).lasting().filter(|_| spec.copy.has_state).unwrap_or_default();
        // The record's path holds the id.
        let record = CopyListingFileStatus { length: status.len, path: id, ..Default::default() };
        (!status.is_directory && is_included && spec.selection.takes(status.len, status.modified))
            .then_some((key, record))
    };
    let walk = Walk::of_sources(stores.clone(), spec, listing::roots(spec, scratch)?)?;
    let now = sort_walk(walk, Sorter::new(keys::tree_order, scratch), describe).await?;
    let mut listed = sort_keys(&scratch.join(LISTING), scratch).await?;
    let mut left_out = sort_keys(&scratch.join(LEFT_OUT), scratch).await?;
    let (mut names, mut lens, mut ids) = (HashMap::new(), HashMap::new(), HashMap::new());
    let view = context.pairs.view();
    let mut cached = view.lookup();
    for record in now.records {
        let (key, status) = record?;
        let has_failed = has_uncopied && keys::at_or_above(uncopied, &key).next().is_some();
        let is_new = match listed.has(&key, false)? {
            // It may hold another file by now.
            true => cached
                .get(&key)?
                .filter(|pair| !pair.is_directory)
                .and_then(|pair| pair.source.lasting())
                .is_some_and(|id| id != status.path),
            false => !left_out.has(&key, false)?,
        };
        // A marker would wait for the delete that waits for it.
        if (is_new || has_failed) && marked_by(&key).is_none() {
            ids.insert(status.path, key.clone());
            lens.extend((status.length > 0).then(|| (status.length, key.clone())));
            names.insert(keys::name(&key).to_owned(), key);
        }
    }
    let mut spared = Vec::new();
    extras.keep(|key, len| {
        let new_key = match cached.get(key)?.and_then(|pair| pair.source.lasting()) {
            Some(id) => ids.get(&id),
            None => names.get(keys::name(key)).or(lens.get(&len)),
        };
        let Some(new_key) = new_key else { return Ok(false) };
        let cause =
            format!("a source for {} has appeared since the listing, and may be that file", spec.target.join(new_key));
        if let Some(old) = keys::ancestry(key).find(|key| replaced.remove(*key)).filter(|_| !spec.copy.is_mirror) {
            return Err(JobError::failed(format!("cannot replace {}: {cause}", spec.target.join(old))));
        }
        commit.state.progress.notice(format!("{} is not deleted: {cause}", spec.target.join(key)));
        spared.push((key.into(), new_key.clone()));
        Ok(true)
    })?;
    Ok(spared)
}

/// A directory's time changes with its names. An object store's directories have none.
async fn may_have_changed(JobContext { spec, stores, scratch, .. }: &JobContext) -> Result<bool, JobError> {
    let roots = listing::roots(spec, scratch)?.filter_map(|root| match root {
        Ok(root) => root.status.is_directory.then_some(Ok((root.source, root.status.modified))),
        Err(error) => Some(Err(error)),
    });
    let listed = records(&scratch.join(LISTING))?.filter_map(|record| match record {
        Ok((_, status)) if !status.is_directory => None,
        Ok((_, status)) => {
            Some(Uri::parse(&status.path).map(|uri| (uri, status.modification_time)).map_err(JobError::from))
        }
        Err(error) => Some(Err(error.into())),
    });
    let has_changed = |directory: Result<(Uri, i64), JobError>| async move {
        let (directory, modified) = directory?;
        let directory = stores.locate(&directory)?;
        let is_same = !directory.is_object()
            && directory.stat().await.is_ok_and(|now| now.is_some_and(|now| now.modified == modified));
        Ok::<_, JobError>(!is_same)
    };
    // A directory that a filter excludes is not in the listing, though files below it may be.
    let mut looks = stream::iter(roots.chain(listed)).map(has_changed).buffer_unordered(CALLS_AT_ONCE);
    let mut is_changed = !spec.exclusions.is_empty();
    while !is_changed && let Some(next) = looks.try_next().await? {
        is_changed = next;
    }
    Ok(is_changed)
}
