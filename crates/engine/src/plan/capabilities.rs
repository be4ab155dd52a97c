//! Fits a job's options to what its stores can do, or refuses it.

use store::{Capabilities, Stores, Uri};

use crate::{Fault, JobError, Options, Preserve, Request, Root};

const RAW_PREFIX: &str = "/.reserved/raw";

/// Returns the options that apply, and whether both sides are raw paths.
pub fn fit(request: &Request, roots: &[Root], target: &Uri, stores: &dyn Stores) -> Result<(Options, bool), JobError> {
    let (mut options, is_raw, can) =
        (request.options.clone(), check_raw(roots, target)?, stores.get(target)?.capabilities());
    for uri in [target].into_iter().chain(roots.iter().map(|root| &root.source)) {
        let can = stores.get(uri)?.capabilities();
        // Jindo's --preserveMeta keeps whatever both sides have.
        if request.src_dest.is_some() {
            options.preserve.acl &= can.acls;
            options.preserve.xattrs &= can.xattrs;
        }
        check_attributes(&options, is_raw, uri, can)?;
    }
    let refuse = |lack: &str| Err(JobError::invalid(format!("the file system of {target} has no {lack}")));
    if options.blocks_per_chunk.is_some() && !can.concat {
        return refuse("concat, which -blocksperchunk needs");
    }
    if can.uploads {
        match &request.src_dest {
            None if options.atomic => return refuse("rename, which -atomic needs"),
            Some(_) if options.atomic => return refuse("rename, which --enableTransaction needs"),
            Some(flags) if flags.append_to_last => return refuse("append, which --appendToLastFile needs"),
            _ => options.preserve = Preserve::default(),
        }
    }
    Ok((options, is_raw))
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

fn check_attributes(options: &Options, is_raw: bool, uri: &Uri, can: Capabilities) -> Result<(), JobError> {
    let lacks = |fault, feature: &str| Err(JobError::new(fault, format!("the file system of {uri} has no {feature}")));
    if options.preserve.acl && !can.acls {
        return lacks(Fault::AclsUnsupported, "ACLs, which -pa needs");
    }
    if (options.preserve.xattrs || is_raw) && !can.xattrs {
        return lacks(Fault::XattrsUnsupported, "xattrs, which -px needs");
    }
    Ok(())
}
