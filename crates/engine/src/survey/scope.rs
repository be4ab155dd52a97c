//! Finds out what a scope's keys are on both sides, and lists them.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use store::{ErrorKind, ListOptions, Status, Stores, Uri};

use super::side::Side;
use super::{Scope, is_whole};
use crate::context::{Filters, JobContext};
use crate::listing::{self, Entry, Found, Walk};
use crate::model::keys::{self, TreeKey, TreeMap};
use crate::model::markers::{marked_by, marker_in};
use crate::model::{Extent, JobError, Root};
use crate::target::{Attributes, CALLS_AT_ONCE};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// A source directory without its contents.
    Directory,
    /// All that either side has at the key.
    Tree,
    /// Like `Tree`, on an object store, which may have both a file and a directory at the key.
    BothKinds,
}

/// The keys that a survey covers. None lies in another's tree.
pub struct Parts {
    /// `None` for the whole job.
    some: Option<SomeParts>,
}

struct SomeParts {
    /// Each part with the status of its source.
    parts: TreeMap<(Depth, Option<Status>)>,
    /// What the target has at each part, in the same order.
    targets: Vec<Option<Status>>,
    /// The keys whose sources cannot be looked at, each with the cause.
    unreadable: Vec<(String, String)>,
}

impl Parts {
    /// A scope that is not whole lies below the job's one source.
    pub async fn look_up(context: &JobContext, scope: &Scope) -> Result<Self, JobError> {
        if is_whole(scope) {
            return Ok(Parts { some: None });
        }
        let JobContext { spec, stores, target_stores, .. } = context;
        let (root, work_path) = (&spec.roots[0], &spec.copy.work_path);
        let is_object = target_stores.locate(work_path)?.is_object();
        // A change gives its directory a new time, may leave it empty, and makes its marker wait.
        let mut wanted: TreeMap<Option<Extent>> =
            scope.iter().map(|(key, extent)| (key.clone(), Some(*extent))).collect();
        for parent in scope.keys().filter_map(|key| keys::parent(&key.0)) {
            wanted.entry(TreeKey(marker_in(parent))).or_default();
            if is_object || Attributes::concern_directories(&spec.copy) {
                wanted.entry(parent.into()).or_default();
            }
        }
        let names = Vec::from_iter(wanted.keys().map(|key| key.0.as_str()));
        let (sources, targets) = tokio::join!(
            biased;
            stat_all(&**stores, &root.source, &names),
            stat_all(&**target_stores, work_path, &names),
        );

        let Filters { exclusions, globs } = context.filters()?;
        let mut some = SomeParts { parts: TreeMap::new(), targets: Vec::new(), unreadable: Vec::new() };
        let mut last_tree = None::<&str>;
        for ((TreeKey(key), extent), (source, target)) in wanted.iter().zip(sources.into_iter().zip(targets)) {
            if last_tree.is_some_and(|tree| keys::is_at_or_below(key, tree)) {
                continue;
            }
            let (source, target) = match (source, target?) {
                (Ok(source), target) => (source, target),
                (Err(error), _) if error.kind == ErrorKind::Unreachable => return Err(error.into()),
                (Err(error), _) => {
                    some.unreadable.push((key.clone(), error.message));
                    last_tree = Some(key);
                    continue;
                }
            };
            let is_directory = |status: &Option<Status>| status.as_ref().map(|status| status.is_directory);
            let depth = match (extent, is_directory(&source), is_directory(&target)) {
                (Some(Extent::Tree), ..) if is_object => Depth::BothKinds,
                (None | Some(Extent::Itself), Some(true), None | Some(true)) => Depth::Directory,
                (Some(_), ..) => Depth::Tree,
                (None, Some(false), None | Some(false)) if marked_by(key).is_some() => Depth::Tree,
                // The parent or the marker is missing or has another kind, which is a change of its own in the backlog.
                _ => continue,
            };
            let is_taken = if key.is_empty() { root.is_listed } else { globs.lists(key, true) };
            if depth == Depth::Directory && (!is_taken || exclusions.excludes(&root.source.join(key))?) {
                continue;
            }
            last_tree = if depth == Depth::Directory { last_tree } else { Some(key) };
            some.parts.insert(TreeKey(key.clone()), (depth, source));
            some.targets.push(target);
        }
        Ok(Parts { some: Some(some) })
    }

    pub fn tops(&self) -> TreeMap<Depth> {
        match &self.some {
            Some(some) => some.parts.iter().map(|(key, (depth, _))| (key.clone(), *depth)).collect(),
            None => [("".into(), Depth::Tree)].into(),
        }
    }

    pub async fn list_source(
        &self,
        JobContext { spec, stores, scratch, claims, .. }: &JobContext,
    ) -> Result<Side, JobError> {
        let Some(SomeParts { parts, unreadable, .. }) = &self.some else {
            let walk =
                Walk::of_sources(stores.clone(), spec, listing::roots(spec, scratch)?)?.claiming(claims.as_ref());
            return Side::list(Vec::new(), walk, true, scratch).await;
        };
        let top = &spec.roots[0].source;
        let found = parts.iter().map(|(key, (depth, status))| (key.0.clone(), *depth, status.clone()));
        let (mut known, trees) = divide(top, found);
        known.extend(unreadable.iter().cloned().map(|(key, cause)| Found::Unreadable {
            source: top.join(&key),
            key,
            cause,
            is_excluded: false,
        }));
        let walk = Walk::of_parts(stores.clone(), spec, Box::new(trees.into_iter().map(Ok)))?.claiming(claims.as_ref());
        Side::list(known, walk, true, scratch).await
    }

    pub async fn list_target(&self, context: &JobContext) -> Result<Side, JobError> {
        self.list_target_from(context, self.some.as_ref().map(|some| some.targets.clone())).await
    }

    pub async fn look_at_target_again(&self, context: &JobContext) -> Result<Side, JobError> {
        let Some(some) = &self.some else { return self.list_target(context).await };
        let names = Vec::from_iter(some.parts.keys().map(|key| key.0.as_str()));
        let targets = stat_all(&*context.target_stores, &context.spec.copy.work_path, &names).await;
        self.list_target_from(context, Some(targets.into_iter().collect::<Result<_, _>>()?)).await
    }

    async fn list_target_from(
        &self,
        context: &JobContext,
        tops: Option<Vec<Option<Status>>>,
    ) -> Result<Side, JobError> {
        let JobContext { spec, target_stores, scratch, .. } = context;
        let (top, at_once) = (&spec.copy.work_path, spec.copy.tuning.directories_at_once);
        let (Some(some), Some(tops)) = (&self.some, tops) else {
            let status = target_stores.locate(top)?.stat().await?;
            let known = status.map(|status| Found::Entry(Entry { key: String::new(), source: top.clone(), status }));
            let walk = Walk::below(target_stores.clone(), top.clone(), at_once);
            return Side::list(Vec::from_iter(known), walk, false, scratch).await;
        };
        let mut found = Vec::new();
        for ((TreeKey(key), (depth, _)), status) in some.parts.iter().zip(tops) {
            // If a key is both an object and a prefix, `stat` shows only the object.
            if *depth == Depth::BothKinds && status.as_ref().is_some_and(|status| !status.is_directory) {
                match target_stores.locate(&top.join(key))?.list(ListOptions::default()).await {
                    Ok(_) => {
                        found.push((key.clone(), *depth, Some(Status { is_directory: true, ..Status::default() })))
                    }
                    Err(error) if error.is_missing() => {}
                    Err(error) => return Err(error.into()),
                }
            }
            found.push((key.clone(), *depth, status));
        }
        let (known, trees) = divide(top, found.into_iter());
        let walk = Walk::of_trees(target_stores.clone(), Box::new(trees.into_iter().map(Ok)), at_once);
        Side::list(known, walk, false, scratch).await
    }
}

/// The directories that stand for themselves alone, and the trees to walk.
fn divide(top: &Uri, found: impl Iterator<Item = (String, Depth, Option<Status>)>) -> (Vec<Found>, Vec<Root>) {
    let (mut directories, mut trees) = (Vec::new(), Vec::new());
    for (key, depth, status) in found {
        let (source, Some(status)) = (top.join(&key), status) else { continue };
        match depth {
            Depth::Directory => directories.push(Found::Entry(Entry { key, source, status })),
            _ => trees.push(Root { source, status, key, is_listed: true }),
        }
    }
    (directories, trees)
}

/// The status of each key below `top`. Keys in one directory are looked up together.
pub async fn stat_all(stores: &dyn Stores, top: &Uri, keys: &[&str]) -> Vec<store::Result<Option<Status>>> {
    let mut by_directory: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
    keys.iter().enumerate().for_each(|(place, key)| by_directory.entry(keys::parent(key)).or_default().push(place));
    let look = |(directory, places): (Option<&str>, Vec<usize>)| {
        let (uri, is_top) = (top.join(directory.unwrap_or_default()), directory.is_none());
        let names = Vec::from_iter(places.iter().map(|&place| keys::name(keys[place])));
        async move { (places, stat_neighbours(stores, &uri, (!is_top).then_some(&names[..])).await) }
    };
    let looks = Vec::from_iter(by_directory.into_iter().map(look));
    let (mut looks, mut found) = (stream::iter(looks).buffered(CALLS_AT_ONCE), vec![Ok(None); keys.len()]);
    while let Some((places, statuses)) = looks.next().await {
        for (index, place) in places.into_iter().enumerate() {
            found[place] = statuses.as_ref().map(|statuses| statuses[index].clone()).map_err(Clone::clone);
        }
    }
    found
}

/// Without names, it looks at the directory itself.
async fn stat_neighbours(
    stores: &dyn Stores,
    directory: &Uri,
    names: Option<&[&str]>,
) -> store::Result<Vec<Option<Status>>> {
    let directory = stores.locate(directory)?;
    match names {
        Some(names) => directory.cannot("look into", directory.store.stat_many(directory.path(), names, false).await),
        None => Ok(vec![directory.stat().await?]),
    }
}
