//! From a request to a job: every check that can be made without writing.

mod collisions;
mod glob;
mod inputs;
mod layout;
mod overlap;

use std::time::{SystemTime, UNIX_EPOCH};

use hadoop_conf::Configuration;
use store::{Capabilities, Stores, Uri};

use crate::error::Context;
use crate::filter::Filter;
use crate::{CopySpec, Fault, JobError, JobSpec, Options, Request, Root, SnapshotSync, Tuning, random_tag, snapshot};
pub use inputs::read_source_list;

const RAW_PREFIX: &str = "/.reserved/raw";

/// `sources` are the request's, as [`read_source_list`] gives them, or none for a job with a listing of its own.
/// Relative paths start at `working_dir`.
pub async fn plan(
    request: &Request,
    sources: &[Uri],
    conf: &Configuration,
    stores: &dyn Stores,
    working_dir: &Uri,
) -> Result<JobSpec, JobError> {
    let target = Uri::resolve(&request.target, working_dir).map_err(JobError::invalid)?;
    stores.get(&target).map_err(JobError::invalid)?;
    let Some(range) = &request.snapshots else {
        return describe(request, sources, target, None, conf, stores, working_dir).await;
    };
    let sync = snapshot::check(stores, range, sources, &target).await?;
    let spec = describe(request, &[], target, Some(sync), conf, stores, working_dir).await;
    // Hive takes a snapshot job's "invalid arguments" for success.
    spec.map_err(|error| if error.fault == Fault::InvalidArguments { JobError::failed(error) } else { error })
}

async fn describe(
    request: &Request,
    globs: &[Uri],
    target: Uri,
    snapshots: Option<SnapshotSync>,
    conf: &Configuration,
    stores: &dyn Stores,
    working_dir: &Uri,
) -> Result<JobSpec, JobError> {
    let options = &request.options;
    let resolve = |text: &str| Uri::resolve(text, working_dir).map_err(JobError::invalid);
    let resolve_dir = |text: Option<&str>| {
        let uri = text.map(resolve).transpose()?;
        uri.iter().try_for_each(|uri| stores.get(uri).map(drop)).map_err(JobError::invalid)?;
        Ok::<_, JobError>(uri)
    };
    let tuning = Tuning::new(options, conf)?;
    let target_store = stores.get(&target)?;
    let (target_status, found) = tokio::join!(target_store.stat(&target.path), glob::expand_all(stores, globs));
    let target_status = target_status.cannot("look at the target", &target).map_err(JobError::invalid)?;
    let exclusions = inputs::read_exclusions(request.filters_file.as_deref(), conf)?;
    let mut roots = layout::place(found?, &target, target_status.as_ref(), options)?;
    roots.extend(snapshots.iter().map(|sync| Root::contents_of(sync.data())));
    let is_raw = check_raw(&roots, &target)?;
    check_capabilities(options, is_raw, &target, target_store.capabilities(), true)?;
    for root in &roots {
        check_capabilities(options, is_raw, &root.source, stores.get(&root.source)?.capabilities(), false)?;
    }
    let lists_first = overlap::check(stores, &roots, &target, options.delete).await?;
    collisions::check(stores, &roots, &target, &Filter::new(&exclusions)?).await?;
    let log_dir = resolve_dir(request.log_dir.as_deref())?;
    let track_dir = resolve_dir(request.track_dir.as_deref().or(conf.get("distcp.track.missing.source")))?;
    let listing_copy = resolve_dir(conf.get("rdistcp.listing.copy"))?;
    let copy = CopySpec {
        options: options.clone(),
        tuning,
        work_path: work_path(options, &target, resolve_dir(request.atomic_parent.as_deref())?)?,
        is_raw,
        compares_times: conf.flag("distcp.update.modification.time", true)?,
        replaces_target: target_status.is_some_and(|status| !status.is_directory),
        is_logged: log_dir.is_some(),
        planned_at: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64,
    };
    let spared = [&log_dir, &track_dir, &listing_copy].into_iter().flatten().cloned().collect();
    Ok(JobSpec { copy, roots, target, exclusions, snapshots, lists_first, log_dir, track_dir, listing_copy, spared })
}

fn work_path(options: &Options, target: &Uri, parent: Option<Uri>) -> Result<Uri, JobError> {
    if !options.atomic {
        return Ok(target.clone());
    }
    let parent = parent.unwrap_or_else(|| target.parent());
    if !parent.is_on_same_store(target) {
        return Err(JobError::failed(format!("-tmp {parent} is not on the file system of the target {target}")));
    }
    if parent.path_below(target).is_some() {
        return Err(JobError::invalid(format!("-tmp {parent} is inside the target {target}, which must not exist")));
    }
    Ok(parent.join(&format!("._WIP_{}{}", target.name(), random_tag())))
}

fn check_raw(roots: &[Root], target: &Uri) -> Result<bool, JobError> {
    let is_raw = |uri: &Uri| uri.path.starts_with(RAW_PREFIX);
    match roots.iter().find(|root| is_raw(&root.source) != is_raw(target)) {
        None => Ok(is_raw(target)),
        Some(odd) => Err(JobError::invalid(format!(
            "only one of {} and {target} is under {RAW_PREFIX}; either all paths are, or none",
            odd.source
        ))),
    }
}

fn check_capabilities(
    options: &Options,
    is_raw: bool,
    uri: &Uri,
    can: Capabilities,
    is_target: bool,
) -> Result<(), JobError> {
    let needs = [
        (options.preserve.acl && !can.acls, Fault::AclsUnsupported, "ACLs, which -pa needs"),
        ((options.preserve.xattrs || is_raw) && !can.xattrs, Fault::XattrsUnsupported, "xattrs, which -px needs"),
        (
            is_target && options.blocks_per_chunk.is_some() && !can.concat,
            Fault::InvalidArguments,
            "concat, which -blocksperchunk needs",
        ),
    ];
    match needs.into_iter().find(|need| need.0) {
        Some((_, fault, feature)) => Err(JobError::new(fault, format!("the file system of {uri} has no {feature}"))),
        None => Ok(()),
    }
}
