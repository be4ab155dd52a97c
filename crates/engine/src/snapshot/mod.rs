//! `-diff` and `-rdiff`: replays a snapshot report's renames and deletes on the target, and lists what is left to copy.

mod parking;
mod replay;

use std::collections::HashSet;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use store::{Change, Status, Store, Stores, Uri};

use crate::coordinator::Setting;
use crate::error::Context;
use crate::filter::Filter;
use crate::listing::{Entry, Found, Listing, Walk};
use crate::{JobError, Root, SnapshotRange, SnapshotSync};
pub use parking::PARKING_PREFIX;
use parking::Parking;
use replay::{Extent, Replay};

const LOOKUPS_AT_ONCE: usize = 32;

/// `None` for the live tree.
fn named(snapshot: &str) -> Option<&str> {
    (snapshot != ".").then_some(snapshot)
}

fn in_snapshot(directory: &Uri, snapshot: &str) -> Uri {
    named(snapshot).map_or(directory.clone(), |name| directory.join(".snapshot").join(name))
}

impl SnapshotSync {
    /// The tree that the target shall equal.
    pub(crate) fn data(&self) -> Uri {
        in_snapshot(&self.source, &self.range.to)
    }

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
    sources: &[Uri],
    target: &Uri,
) -> Result<SnapshotSync, JobError> {
    let [source] = sources else {
        return Err(JobError::failed(format!("-diff and -rdiff take one source, not {}", sources.len())));
    };
    let sync = SnapshotSync { range: range.clone(), source: source.clone() };
    let store = stores.get(target)?;
    if has_changed(&*store, target, &range.from).await? {
        let entries = store.list_all(&target.path).await.cannot("list", target)?;
        if !entries.iter().any(|(name, _)| name.starts_with(PARKING_PREFIX)) {
            return Err(changed(target, &range.from));
        }
    }
    let look = async |uri: Uri| stores.get(&uri)?.stat(&uri.path).await.cannot("look at", &uri);
    let (directory, older, newer) = sync.history(target);
    let mut times = Vec::new();
    for snapshot in [older, newer] {
        let status = look(in_snapshot(directory, snapshot)).await?;
        times
            .push(status.ok_or_else(|| JobError::invalid(format!("{directory} has no snapshot {snapshot}")))?.modified);
    }
    if named(older).is_none() || named(newer).is_some() && times[0] > times[1] {
        return Err(JobError::failed(format!("the snapshot {older} of {directory} is newer than {newer}")));
    }
    if look(sync.data()).await?.is_none() {
        return Err(JobError::failed(format!("{source} has no snapshot {}", range.to)));
    }
    Ok(sync)
}

async fn has_changed(store: &dyn Store, target: &Uri, since: &str) -> Result<bool, JobError> {
    let Some(since) = named(since) else { return Ok(false) };
    match store.snapshot_diff(&target.path, since, None).await {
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

/// Moves and parks the target's entries. Every look comes before the first move.
pub(crate) async fn rearrange_target(setting: &Setting, sync: &SnapshotSync) -> Result<Box<dyn Listing>, JobError> {
    let (stores, target) = (&setting.stores, &setting.spec.target);
    let (store, data) = (stores.get(target)?, sync.data());
    let (directory, older, newer) = sync.history(target);
    let changes = stores.get(directory)?.snapshot_diff(&directory.path, older, named(newer)).await;
    let changes: Vec<Change> = changes.cannot("get the snapshot report of", directory)?;
    let mut replay = if sync.range.reverse { Replay::backward(&changes) } else { Replay::forward(&changes) };

    let sources_of_renames = replay.moves.iter().filter(|(_, to)| to.is_some()).map(|(from, _)| from.clone()).collect();
    let found = look_up(&*store, &in_snapshot(target, &sync.range.from), sources_of_renames).await?;
    let missing: HashSet<String> =
        found.into_iter().filter(|(_, status)| status.is_none()).map(|(key, _)| key).collect();
    let filter = Filter::new(&setting.spec.exclusions)?;
    replay.restrict(&missing, |key| Ok(filter.matches(key)? || filter.excludes(&data.join(key))?))?;

    let (mut entries, mut trees) = (Vec::new(), Vec::new());
    for (key, status) in look_up(&*stores.get(&data)?, &data, replay.copies.keys().cloned().collect()).await? {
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

    let parking = Parking::new(&*store, target, &sync.range, &replay.moves);
    if !parking.exists().await? && has_changed(&*store, target, &sync.range.from).await? {
        return Err(changed(target, &sync.range.from));
    }
    parking.rearrange().await?;
    let handled_apart = replay.copies.into_keys().chain(replay.moves.values().flatten().cloned()).collect();
    let walk = Walk::new(stores.clone(), trees, filter, setting.spec.copy.tuning.directories_at_once);
    Ok(Box::new(Remainder { entries, walk: walk.without(handled_apart) }))
}

async fn look_up(store: &dyn Store, root: &Uri, keys: Vec<String>) -> Result<Vec<(String, Option<Status>)>, JobError> {
    let look = |key: String| async move {
        let uri = root.join(&key);
        Ok((key, store.stat(&uri.path).await.cannot("look at", &uri)?))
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
