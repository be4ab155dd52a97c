//! Where `--backup-dir` and `--trash` put what the job deletes or replaces.

use std::path::Path;

use store::{Location, Stores, Uri};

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
    if overlaps(stores, &root, &real_target).await {
        return refuse(format!("is inside the target {target}, or holds it"));
    }
    if let Some(source) = find_source(stores, spec, scratch, async |it| overlaps(stores, &root, it).await).await? {
        return refuse(format!("is inside the source {source}, or holds it"));
    }
    match file_at_or_above(&directory).await? {
        Some(file) if file == directory.uri => return refuse("is a file".into()),
        Some(file) => return refuse(format!("is below the file {file}")),
        None => {}
    }
    let is_one_file = spec.roots.iter().any(|root| root.key.is_empty() && !root.status.is_directory);
    Ok(Backup {
        tree: if is_one_file { root.join(spec.target.name()) } else { root.clone() },
        target: real_target,
        root,
    })
}

/// Hadoop's trash is in the user's home, but nothing can be moved out of an encryption zone.
pub async fn in_trash(
    stores: &dyn Stores,
    spec: &JobSpec,
    scratch: &Path,
    homes: &str,
    user: &str,
) -> Result<Backup, JobError> {
    let target = stores.locate(&spec.target)?.canonical().await?;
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
    let tree = root.join("Current").join(&target.path);
    let is_written_to = async |it: &Uri| it.path_below(&root).is_some() && overlaps(stores, &tree, it).await;
    if let Some(source) = find_source(stores, spec, scratch, is_written_to).await? {
        return Err(JobError::invalid(format!(
            "--trash would put the target's old files into the source {source}; use --backup-dir for a restore"
        )));
    }
    Ok(Backup { tree, target, root })
}

async fn overlaps(stores: &dyn Stores, one: &Uri, other: &Uri) -> bool {
    (one.path_below(other).is_some() || other.path_below(one).is_some()) && is_one_store(stores, one, other).await
}

/// The first source whose canonical path passes the test.
async fn find_source(
    stores: &dyn Stores,
    spec: &JobSpec,
    scratch: &Path,
    test: impl AsyncFn(&Uri) -> bool,
) -> Result<Option<Location>, JobError> {
    let live_source = spec.snapshots.iter().map(|sync| Ok(sync.source.clone()));
    for source in listing::roots(spec, scratch)?.map(|root| root.map(|root| root.source)).chain(live_source) {
        let source = stores.locate(&source?)?;
        if test(&source.canonical().await?).await {
            return Ok(Some(source));
        }
    }
    Ok(None)
}

/// The file that keeps this directory from being made. In a bucket, only one of its own name does.
async fn file_at_or_above(directory: &Location) -> Result<Option<Uri>, JobError> {
    let mut at = directory.clone();
    loop {
        match at.stat().await? {
            Some(status) => return Ok((!status.is_directory).then_some(at.uri)),
            None if at.is_object() || at.uri.path == "/" => return Ok(None),
            None => at = at.parent(),
        }
    }
}
