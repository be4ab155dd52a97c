//! `--live`, `--state` and `--mirror`: what they cannot be combined with, and the flags that a state depends on.

use hadoop_conf::Configuration;
use store::{Stores, Uri};

use super::overlap::is_one_store;
use crate::model::{
    Controls, Existing, JobError, JobSpec, MirrorSpec, Mode, Placement, Request, StateSpec, Verify, names,
};

/// Comes before any store is asked.
pub fn check_flags(request: &Request, controls: &Controls, conf: &Configuration) -> Result<(), JobError> {
    let uses = |flag| Controls::flags_in_use(conf).any(|used| used == flag);
    let refuse = |flag: &str, others: &[(bool, &str)]| match others.iter().find(|(is_used, _)| *is_used) {
        Some((_, other)) => Err(JobError::invalid(format!("{flag} cannot be combined with {other}"))),
        None => Ok(()),
    };
    let (options, is_copy) = (&request.options, controls.mode == Mode::Copy);
    let flag = if controls.is_mirror { "--mirror" } else { "--state" };
    if controls.is_mirror && controls.state.is_none() {
        return Err(JobError::invalid("--mirror needs --state, a directory in which it keeps its position"));
    }
    if controls.state.is_some() {
        let has_class = conf.get("distcp.copy.listing.class").is_some();
        let others = [
            (request.src_dest.is_some(), "--src and --dest; use -update with two paths"),
            (request.snapshots.is_some(), "-diff or -rdiff"),
            (has_class, "a listing in Java"),
        ];
        refuse(flag, &others)?;
        if !matches!(options.existing, Existing::Update | Existing::Append) {
            return Err(JobError::invalid(format!("{flag} needs -update")));
        }
    }
    if controls.is_live {
        refuse("--live", &[(request.snapshots.is_some(), "-diff or -rdiff, since a snapshot stands still")])?;
    }
    if controls.is_mirror && is_copy {
        let others = [
            (options.placement == Placement::Direct, "-direct, which would show partial files"),
            (request.log_dir.is_some(), "-log, which is written when a job ends"),
            (request.track_dir.is_some(), "-xtrack, which is written when a job ends"),
            (conf.get("rdistcp.listing.copy").is_some(), "rdistcp.listing.copy, since it has no one listing"),
            (controls.is_verbose, "--verbose, which prints when a job ends"),
            (controls.wants_every_file(), "a --report of each file; one that ends in .html works"),
            (uses("retry-from"), "--retry-from"),
            (uses("newer-than") || uses("older-than"), "--newer-than or --older-than, whose times would stand still"),
            (controls.preserves_policies, "--preserve-policies, whose changes no event tells"),
        ];
        refuse("--mirror", &others)?;
    }
    Ok(())
}

/// `sources` stands for the sources as the user has named them.
pub async fn add_state(
    spec: &mut JobSpec,
    (directory, sources): (Uri, &str),
    conf: &Configuration,
    stores: &dyn Stores,
) -> Result<(), JobError> {
    let flag = if spec.copy.is_mirror { "--mirror" } else { "--state" };
    if spec.is_file_to_file() || spec.copy.is_mirror && (spec.root_count != 1 || !spec.roots[0].status.is_directory) {
        let wanted = if spec.copy.is_mirror { "one source, which is a directory" } else { "a directory as its target" };
        return Err(JobError::invalid(format!("{flag} needs {wanted}")));
    }
    if spec.lists_first {
        return Err(JobError::invalid(format!("with {flag}, the target {} must lie outside the source", spec.target)));
    }
    let place = stores.locate(&directory)?;
    if place.stat().await.map_err(JobError::invalid)?.is_some_and(|status| !status.is_directory) {
        return Err(JobError::invalid(format!("--state {directory} is a file, and has to be a directory")));
    }
    let real = place.canonical().await?;
    for tree in spec.roots.iter().map(|root| &root.source).chain([&spec.target]) {
        let real_tree = stores.locate(tree)?.canonical().await?;
        if real.path_below(&real_tree).is_some() && is_one_store(stores, &real, &real_tree).await {
            return Err(JobError::invalid(format!("--state {directory} must lie outside {tree}")));
        }
    }

    let options = &spec.copy.options;
    let proof = match options.verify {
        Verify::Length => "length",
        Verify::Checksum => "checksum",
        Verify::ReadBack => "readback",
    };
    let (filters, preserved) = (json(&(&spec.exclusions, spec.globs.patterns())), options.preserve.letters());
    let flags = names::digest([sources, &spec.target.to_string(), proof, &filters, &preserved]);
    if spec.copy.is_mirror {
        let more = json(&(options.delete, options.update_root, spec.selection.sizes()));
        spec.mirror = Some(MirrorSpec::new(conf, names::digest([flags.as_str(), &more]))?);
    }
    spec.protected.push(directory.clone());
    spec.state = Some(StateSpec { directory, flags });
    Ok(())
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}
