//! Where `--backup-dir` and `--trash` put what the job deletes or replaces.

use std::path::Path;

use store::{Stores, Uri};

use super::overlap::{are_synonyms, is_one_store};
use crate::listing;
use crate::model::{Backup, JobError, JobSpec};

pub async fn in_directory(
    stores: &dyn Stores,
    directory: &Uri,
    spec: &JobSpec,
    scratch: &Path,
) -> Result<Backup, JobError> {
    let (directory, target) = (stores.locate(directory).map_err(JobError::invalid)?, stores.locate(&spec.target)?);
    let refuse = |fault: String| {
        let example = spec.target.parent().join(&format!("{}.backup", spec.target.name()));
        Err(JobError::invalid(format!("--backup-dir {directory} {fault}; a right one is {example}")))
    };
    let (root, real_target) = (directory.canonical().await?, target.canonical().await?);
    if !directory.shares_server_with(&target) && !are_synonyms(stores, &root, &real_target).await {
        return refuse("is not on the file system of the target".into());
    }
    let overlaps = async |other: &Uri| {
        (root.path_below(other).is_some() || other.path_below(&root).is_some())
            && is_one_store(stores, &root, other).await
    };
    if overlaps(&real_target).await {
        return refuse(format!("is inside the target {target}, or holds it"));
    }
    let live_source = spec.snapshots.iter().map(|sync| Ok(sync.source.clone()));
    for source in listing::roots(spec, scratch)?.map(|root| root.map(|root| root.source)).chain(live_source) {
        let source = stores.locate(&source?)?;
        if overlaps(&source.canonical().await?).await {
            return refuse(format!("is inside the source {source}, or holds it"));
        }
    }
    if directory.stat().await?.is_some_and(|status| !status.is_directory) {
        return refuse("is a file".into());
    }
    let is_one_file = spec.roots.iter().any(|root| root.key.is_empty() && !root.status.is_directory);
    Ok(Backup {
        tree: if is_one_file { root.join(spec.target.name()) } else { root.clone() },
        target: real_target,
        root,
    })
}

/// Hadoop's trash is in the user's home, but nothing can be moved out of an encryption zone.
pub async fn in_trash(stores: &dyn Stores, target: &Uri, homes: &str, user: &str) -> Result<Backup, JobError> {
    let target = stores.locate(target)?.canonical().await?;
    let mut root = match std::env::home_dir().filter(|_| target.scheme == "file") {
        Some(home) => Uri::local(&home.to_string_lossy()).join(".Trash"),
        None => target.with_path(homes).join(user).join(".Trash"),
    };
    for ancestor in std::iter::successors(Some(target.clone()), |uri| (uri.path != "/").then(|| uri.parent())) {
        match stores.locate(&ancestor)?.stat().await? {
            Some(status) if status.is_encrypted && status.is_directory => root = ancestor.join(".Trash").join(user),
            Some(status) if !status.is_encrypted => break,
            _ => {}
        }
    }
    if target.path_below(&root).is_some() {
        return Err(JobError::invalid(format!("--trash cannot be used on {target}, which is in the trash")));
    }
    Ok(Backup { tree: root.join("Current").join(&target.path), target, root })
}
