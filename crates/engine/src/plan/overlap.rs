//! Refuses jobs that would overwrite or delete their own sources, also under two names for one file system.

use std::collections::HashMap;
use std::path::Path;

use store::{ListOptions, Store, Stores, Uri};

use crate::listing;
use crate::model::{JobError, JobSpec};

/// Returns whether the target lies inside a source.
pub async fn check(stores: &dyn Stores, spec: &JobSpec, scratch: &Path) -> Result<bool, JobError> {
    let (target_parts, mut target_is_inside) = (real_parts(stores, &spec.target).await?, false);
    let mut known_stores = HashMap::new();
    for root in listing::roots(spec, scratch)? {
        let root = root?;
        for (below_root, source) in real_parts(stores, &root.source).await? {
            let key = format!("{}{below_root}", root.key);
            let is_in_snapshot = source.path.split('/').any(|component| component == ".snapshot");
            for (below_target, target) in &target_parts {
                // Either may be the deeper of the two mounts.
                let is_own_destination = match key.strip_prefix(below_target) {
                    Some(rest) => source.path == target.join(rest).path,
                    None => below_target.strip_prefix(&key).is_some_and(|rest| source.join(rest).path == target.path),
                };
                let would_be_deleted =
                    spec.copy.options.delete && !is_in_snapshot && source.path_below(target).is_some();
                if !(is_own_destination || would_be_deleted || target.path_below(&source).is_some()) {
                    continue;
                }
                let stores_of_both = (source.with_path("/"), target.with_path("/"));
                let is_one =
                    known_stores.get(&stores_of_both) == Some(&true) || is_one_store(stores, &source, target).await;
                known_stores.insert(stores_of_both, is_one);
                let source = root.source.join(&below_root);
                if is_one && is_own_destination {
                    return Err(JobError::invalid(format!("{source} would be copied onto itself")));
                }
                if is_one && would_be_deleted {
                    return Err(JobError::invalid(format!(
                        "-delete would remove the source {source} from {}",
                        spec.target
                    )));
                }
                target_is_inside |= is_one;
            }
        }
    }
    Ok(target_is_inside)
}

/// Where a tree really lies, by the key of each part. It has several parts if it holds mounts.
async fn real_parts(stores: &dyn Stores, top: &Uri) -> Result<Vec<(String, Uri)>, JobError> {
    let (mut parts, mut waiting) = (Vec::new(), vec![String::new()]);
    while let Some(key) = waiting.pop() {
        let location = stores.locate(&top.join(&key))?;
        if location.store.is_in_mount_table(location.path()) {
            waiting.extend(location.children("").await?.iter().map(|(name, _)| format!("{key}/{name}")));
        }
        parts.push((key, location.canonical().await?));
    }
    Ok(parts)
}

/// The name that a walk of `directory` would meet `path` by, if one of the two holds the other.
pub async fn name_within(stores: &dyn Stores, path: &Uri, directory: &Uri) -> Option<Uri> {
    let real = stores.locate(path).ok()?.canonical().await.ok()?;
    let real_directory = stores.locate(directory).ok()?.canonical().await.ok()?;
    let name = match real.path_below(&real_directory) {
        Some(rest) => directory.join(rest),
        None => directory.with_path(directory.path.strip_suffix(real_directory.path_below(&real)?)?),
    };
    (name != *path && is_one_store(stores, &real, &real_directory).await).then_some(name)
}

/// Whether two URIs lead to one store. Two different file systems would not agree on their root's time and on the inode
/// of each name in it.
pub async fn is_one_store(stores: &dyn Stores, a: &Uri, b: &Uri) -> bool {
    let server = |uri: &Uri| stores.get(uri).ok()?.multipart()?.server();
    let has_objects = |uri: &Uri| stores.get(uri).is_ok_and(|store| store.file_system().is_none());
    if has_objects(a) || has_objects(b) {
        let is_plainly_one = are_synonyms(stores, a, b).await
            || server(a).is_some() && (server(a), &a.authority) == (server(b), &b.authority);
        let may_be_one =
            has_objects(a) == has_objects(b) && a.authority.split('.').next() == b.authority.split('.').next();
        return is_plainly_one || may_be_one && shares_first_object(stores, a, b).await.unwrap_or_default();
    }
    let fingerprint = async |uri: &Uri| {
        let store = stores.get(uri).ok()?;
        let root = store.stat("/").await.ok()??;
        let children = store.list("/", ListOptions::default()).await.ok()?.entries;
        Some((root.modified, children.into_iter().map(|(name, status)| (name, status.id)).collect::<Vec<_>>()))
    };
    a.is_on_same_store(b)
        || matches!(tokio::join!(biased; fingerprint(a), fingerprint(b)), (Some(a), Some(b)) if a == b)
}

/// Whether the names alone show one store. A bucket has several, which its own store knows.
pub async fn are_synonyms(stores: &dyn Stores, a: &Uri, b: &Uri) -> bool {
    match stores.get(a) {
        Ok(store) if store.file_system().is_none() => store.canonical(b).await.is_ok_and(|b| b.is_on_same_store(a)),
        _ => a.is_on_same_store(b),
    }
}

/// One bucket may be reached by two endpoints or with two sets of keys. A copy elsewhere would have a time of its own.
async fn shares_first_object(stores: &dyn Stores, a: &Uri, b: &Uri) -> Option<bool> {
    let (ours, theirs) = (stores.get(a).ok()?, stores.get(b).ok()?);
    let path = first_file(&*ours, &a.path).await?;
    let (first, second) = (ours.stat(&path).await.ok()??, theirs.stat(&path).await.ok()??);
    Some(first.modified == second.modified && first.version?.eq_ignore_ascii_case(&second.version?))
}

async fn first_file(store: &dyn Store, top: &str) -> Option<String> {
    let mut waiting = vec![(top.to_owned(), store.stat(top).await.ok()??)];
    while let Some((path, status)) = waiting.pop() {
        if !status.is_directory {
            return Some(path);
        }
        let mut entries = store.list(&path, ListOptions::default()).await.ok()?.entries;
        entries.sort_by_key(|(_, status)| status.is_directory);
        waiting.extend(entries.into_iter().rev().map(|(name, status)| (store::join_path(&path, &name), status)));
    }
    None
}

/// Tells where in the target a source lies, if it does.
pub struct Places<'a> {
    stores: &'a dyn Stores,
    target: Uri,
    /// Each directory's real path, if it is on the target's store.
    real: HashMap<Uri, Option<Uri>>,
}

impl<'a> Places<'a> {
    pub async fn new(stores: &'a dyn Stores, target: &Uri) -> Result<Self, JobError> {
        Ok(Places { stores, target: stores.locate(target)?.canonical().await?, real: HashMap::new() })
    }

    /// The key in the target of the source that has `key` below `directory`.
    pub async fn key_of(&mut self, directory: &Uri, key: &str) -> Result<Option<String>, JobError> {
        if !self.real.contains_key(directory) {
            let real = self.stores.locate(directory)?.canonical().await?;
            let is_related = real.path_below(&self.target).or(self.target.path_below(&real)).is_some();
            let is_near = is_related && is_one_store(self.stores, &real, &self.target).await;
            self.real.insert(directory.clone(), is_near.then_some(real));
        }
        Ok(self.real[directory].as_ref().and_then(|real| real.join(key).path_below(&self.target).map(str::to_owned)))
    }
}
