//! `-diff` and `-rdiff`: turns a snapshot report into moves on the target, and lists what is left to copy.

mod replay;
mod spared;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use store::{Change, Location, Status, Stores, Uri};

use super::{Plan, SourceList};
use crate::listing::{Entry, Found, Listing, Walk};
use crate::model::filter::Filter;
use crate::model::markers::marker_in;
use crate::model::names::{PARKING_PREFIX, parking_name};
use crate::model::{Extent, Fault, JobError, JobSpec, Root, SnapshotRange, SnapshotSync, in_snapshot, keys};
use replay::Replay;

const LOOKUPS_AT_ONCE: usize = 32;

/// `None` for the live tree.
fn named(snapshot: &str) -> Option<&str> {
    (snapshot != ".").then_some(snapshot)
}

impl SnapshotSync {
    /// The directory whose history is replayed, its older snapshot and its newer one.
    fn history<'a>(&'a self, target: &'a Uri) -> (&'a Uri, &'a str, &'a str) {
        let SnapshotRange { from, to, reverse } = &self.range;
        if *reverse { (target, to, from) } else { (&self.source, from, to) }
    }
}

/// Apache's preconditions in Apache's order. Only a missing snapshot counts as an invalid argument.
pub async fn check(
    stores: &dyn Stores,
    range: &SnapshotRange,
    sources: &SourceList,
    target: &Uri,
    may_have_changed: bool,
) -> Result<SnapshotSync, JobError> {
    let (Some(source), 1) = (sources.uris().next(), sources.uris().count()) else {
        return Err(JobError::failed(format!("-diff and -rdiff take one source, not {}", sources.uris().count())));
    };
    let (sync, root) = (SnapshotSync { range: range.clone(), source: source.clone() }, stores.locate(target)?);
    if !may_have_changed && has_changed(&root, &range.from).await? && root.children(PARKING_PREFIX).await?.is_empty() {
        return Err(changed(target, &range.from));
    }
    let look = async |uri: Uri| stores.locate(&uri)?.stat().await;
    let (directory, older, newer) = sync.history(target);
    let mut times = Vec::new();
    for snapshot in [older, newer] {
        let status = look(in_snapshot(directory, snapshot)).await?;
        let missing = || JobError::new(Fault::MissingSnapshot, format!("{directory} has no snapshot {snapshot}"));
        times.push(status.ok_or_else(missing)?.modified);
    }
    if named(older).is_none() || named(newer).is_some() && times[0] > times[1] {
        return Err(JobError::failed(format!("the snapshot {older} of {directory} is newer than {newer}")));
    }
    if look(sync.data()).await?.is_none() {
        return Err(JobError::failed(format!("{source} has no snapshot {}", range.to)));
    }
    Ok(sync)
}

async fn snapshot_diff(directory: &Location, older: &str, newer: Option<&str>) -> store::Result<Vec<Change>> {
    let file_system = directory.store.file_system().ok_or_else(|| store::Error::unsupported("snapshots"))?;
    file_system.snapshot_diff(directory.path(), older, newer).await
}

async fn has_changed(target: &Location, since: &str) -> Result<bool, JobError> {
    let Some(since) = named(since) else { return Ok(false) };
    match snapshot_diff(target, since, None).await {
        Ok(changes) => Ok(!changes.is_empty()),
        Err(error) => Err(JobError::failed(format!(
            "DistCp sync failed: cannot compare {target} with its snapshot {since}: {error}"
        ))),
    }
}

fn changed(target: &Uri, since: &str) -> JobError {
    JobError::failed(format!(
        "DistCp sync failed: the target {target} has changed since its snapshot {since}; \
         `-update -rdiff . {since} {target} {target}` would discard those changes, after which the \
         snapshot has to be taken anew"
    ))
}

/// `rearranged` names the moves that an earlier attempt has made.
pub(super) async fn plan(
    spec: &Arc<JobSpec>,
    stores: &Arc<dyn Stores>,
    sync: &SnapshotSync,
    rearranged: Option<&str>,
) -> Result<Plan, JobError> {
    let (target, data) = (&spec.target, sync.data());
    let (directory, older, newer) = sync.history(target);
    let directory = stores.locate(directory)?;
    let changes =
        directory.cannot("get the snapshot report of", snapshot_diff(&directory, older, named(newer)).await)?;
    let mut replay = if sync.range.reverse { Replay::backward(&changes) } else { Replay::forward(&changes) };

    let sources_of_renames = replay.moves.iter().filter(|(_, to)| to.is_some()).map(|(from, _)| from.clone()).collect();
    let found = look_up(&stores.locate(&sync.start_of(target))?, sources_of_renames).await?;
    let missing: HashSet<String> =
        found.into_iter().filter(|(_, status)| status.is_none()).map(|(key, _)| key).collect();
    let filter = Filter::new(&spec.exclusions)?;
    let excludes = |key: &str| Ok(filter.matches(key)? || filter.excludes(&data.join(key))?);
    replay.restrict(&missing, excludes)?;
    if !spec.exclusions.is_empty() {
        spared::spare_excluded(&mut replay.moves, spec, stores, [&sync.start_of(target), &data], excludes).await?;
    }

    // The markers above a change are taken away while it is copied, and so have to be copied too.
    let above: BTreeSet<_> = replay.copies.keys().flat_map(|key| keys::ancestry(key).skip(1)).collect();
    for (key, status) in look_up(&stores.locate(&data)?, above.into_iter().map(marker_in).collect()).await? {
        if status.is_some_and(|status| !status.is_directory) && !excludes(&key)? {
            replay.copies.entry(key).or_insert(Extent::Itself);
        }
    }

    let (mut entries, mut trees) = (Vec::new(), Vec::new());
    for (key, status) in look_up(&stores.locate(&data)?, replay.copies.keys().cloned().collect()).await? {
        let source = data.join(&key);
        match (status, replay.copies[&key]) {
            (Some(status), Extent::Tree) => trees.push(Root { source, status, key, is_listed: true }),
            (Some(status), Extent::Itself) => entries.push(Found::Entry(Entry { key, source, status })),
            (None, _) if named(&sync.range.to).is_none() => {}
            (None, _) => {
                return Err(JobError::failed(format!("the snapshot report names {source}, which does not exist")));
            }
        }
    }

    let (root, parking) = (stores.locate(target)?, parking_name(&sync.range, &replay.moves));
    let is_rearranged = rearranged == Some(&parking);
    if !is_rearranged && root.join(&parking).stat().await?.is_none() && has_changed(&root, &sync.range.from).await? {
        return Err(changed(target, &sync.range.from));
    }
    let handled_apart = replay.copies.into_keys().chain(replay.moves.values().flatten().cloned()).collect();
    let walk = Walk::of_sources(stores.clone(), spec, Box::new(trees.into_iter().map(Ok)))?.without(handled_apart);
    let (moves, excluded) = (Some(replay.moves), walk.excluded());
    Ok(Plan { moves, are_moves_made: is_rearranged, excluded, entries: Box::new(Remainder { entries, walk }) })
}

async fn look_up(root: &Location, keys: Vec<String>) -> Result<Vec<(String, Option<Status>)>, JobError> {
    let look = |key: String| async move {
        let status = root.join(&key).stat().await?;
        Ok((key, status))
    };
    stream::iter(keys).map(look).buffered(LOOKUPS_AT_ONCE).try_collect().await
}

struct Remainder {
    entries: Vec<Found>,
    walk: Walk,
}

impl Listing for Remainder {
    fn pages(self: Box<Self>) -> BoxStream<'static, Result<Vec<Found>, JobError>> {
        stream::iter([Ok(self.entries)]).chain(Box::new(self.walk).pages()).boxed()
    }
}
