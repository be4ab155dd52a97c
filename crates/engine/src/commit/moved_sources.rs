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
use crate::model::keys::TreeMap;
use crate::model::markers::marked_by;
use crate::model::{Identity, JobError, ListedBy, keys};
use crate::state::PairView;
use crate::target::CALLS_AT_ONCE;

/// Sources that the target has no copy of under their present keys. Each map leads to such a key.
#[derive(Default)]
struct Uncopied {
    by_id: HashMap<String, String>,
    by_name: HashMap<String, String>,
    by_len: HashMap<u64, String>,
    /// The directories that could not be listed again, each with the cause. They may hold any such source.
    unreadable: Vec<(String, String)>,
}

/// Spares each extra file that may be the only copy of a source that is new since the listing or, under `--live`, has
/// failed. With `--state`, ids tell that. Otherwise an equal name or length is enough. If a directory that the first
/// listing has read fails the second, any file may have moved into it, and all are spared.
///
/// Returns the keys of the spared files, each with the key of that source or directory.
pub async fn protect(
    commit: &mut Commit<'_>,
    extras: &mut Extras,
    replaced: &mut BTreeSet<String>,
) -> Result<Vec<(String, String)>, JobError> {
    let context @ JobContext { spec, .. } = commit.context;
    let failed = Some(&commit.state.incomplete).filter(|failed| spec.copy.is_live && !failed.is_empty());
    if extras.files == 0 || spec.listed_by == ListedBy::User || failed.is_none() && !may_have_changed(context).await? {
        return Ok(Vec::new());
    }
    let view = context.pairs.view();
    let uncopied = find_uncopied(context, &view, failed).await?;
    if let Some((_, cause)) = uncopied.unreadable.first()
        && !(spec.copy.options.ignore_failures || spec.copy.is_live)
    {
        return Err(JobError::failed(format!("nothing is deleted, since the sources cannot be listed again: {cause}")));
    }
    let was_listed = |directory: &str| !keys::ancestry(directory).any(|key| commit.state.unlistable.contains(key));
    let unreadable = uncopied.unreadable.iter().find(|(directory, _)| was_listed(directory));
    if let Some((_, cause)) = unreadable {
        commit.state.progress.notice(format!("No file is deleted, since the sources cannot be listed again: {cause}"));
    }
    let mut cached = view.lookup();
    let mut spared = Vec::new();
    extras.keep(|key, len| {
        let new_key = match cached.get(key)?.and_then(|pair| pair.source.lasting()) {
            Some(id) => uncopied.by_id.get(&id),
            None => uncopied.by_name.get(keys::name(key)).or(uncopied.by_len.get(&len)),
        };
        let has_appeared = |key| {
            format!("a source for {} has appeared since the listing, and may be that file", spec.target.join(key))
        };
        let (new_key, cause) = match (new_key, unreadable) {
            (Some(new_key), _) => (new_key, has_appeared(new_key)),
            (None, Some((directory, cause))) => (directory, cause.clone()),
            (None, None) => return Ok(false),
        };
        if let Some(old) = keys::ancestry(key).find(|key| replaced.remove(*key)).filter(|_| !spec.copy.is_mirror) {
            return Err(JobError::failed(format!("cannot replace {}: {cause}", spec.target.join(old))));
        }
        if unreadable.is_none() {
            commit.state.progress.notice(format!("{} is not deleted: {cause}", spec.target.join(key)));
        }
        spared.push((key.into(), new_key.clone()));
        Ok(true)
    })?;
    Ok(spared)
}

/// Lists the sources again, for files that the first listing lacks or that lie at or below a key in `failed`.
async fn find_uncopied(
    context: &JobContext,
    view: &PairView,
    failed: Option<&TreeMap<Option<String>>>,
) -> Result<Uncopied, JobError> {
    let JobContext { spec, stores, scratch, .. } = context;
    let inclusion = spec.inclusion_filter()?;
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
    let mut uncopied = Uncopied { unreadable: now.unreadable, ..Uncopied::default() };
    let mut cached = view.lookup();
    for record in now.records {
        let (key, status) = record?;
        let has_failed = failed.is_some_and(|failed| keys::at_or_above(failed, &key).next().is_some());
        let is_new = match listed.has(&key, false)? {
            // The listed name may hold another file by now.
            true => cached
                .get(&key)?
                .filter(|pair| !pair.is_directory)
                .and_then(|pair| pair.source.lasting())
                .is_some_and(|id| id != status.path),
            false => !left_out.has(&key, false)?,
        };
        // A marker is published only after the deletes, so it must not hold one back.
        if (is_new || has_failed) && marked_by(&key).is_none() {
            uncopied.by_id.insert(status.path, key.clone());
            uncopied.by_len.extend((status.length > 0).then(|| (status.length, key.clone())));
            uncopied.by_name.insert(keys::name(&key).to_owned(), key);
        }
    }
    Ok(uncopied)
}

/// Whether a source directory may have gained entries since the listing. Its time tells, except on an object store.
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
