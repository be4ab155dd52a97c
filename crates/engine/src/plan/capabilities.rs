//! Fits a job's options to what its stores can do, or refuses it.

use store::{Properties, Stores, Uri};

use crate::model::{Fault, JobError, Options, Placement, Preserve, Request};

pub const RAW_PREFIX: &str = "/.reserved/raw";

pub struct Fitted {
    /// The request's options, without those that the stores make void.
    pub options: Options,
    /// Both sides are raw paths.
    pub is_raw: bool,
    /// See [`crate::model::CopySpec::unkept`].
    pub unkept: Preserve,
}

pub fn fit(
    request: &Request,
    keeps_attributes: bool,
    sources: &[&Uri],
    target: &Uri,
    stores: &dyn Stores,
) -> Result<Fitted, JobError> {
    let (mut options, is_raw, store) =
        (request.options.clone(), check_raw(sources, target)?, stores.locate(target)?.store);
    let (is_atomic, mut unkept) = (options.placement == Placement::Atomic, Preserve::default());
    if keeps_attributes && options.preserve == Preserve::default() {
        let flag = if request.src_dest.is_some() { "--preserveMeta" } else { "-p, which names the attributes" };
        return Err(JobError::invalid(format!("--keep-attributes needs {flag}")));
    }
    for uri in [target].into_iter().chain(sources.iter().copied()) {
        let place = stores.locate(uri)?;
        let mut can = place.store.properties();
        if place.is_object() && keeps_attributes {
            (can.acls, can.xattrs) = (true, !is_raw);
        } else if place.is_object() {
            // An object has a time of its own.
            unkept = Preserve { times: false, ..request.options.preserve };
        }
        fit_attributes(request, &mut options, is_raw, uri, can)?;
    }
    let refuse = |lack: &str| Err(JobError::invalid(format!("the file system of {target} has no {lack}")));
    if options.blocks_per_chunk.is_some() && !store.properties().concat {
        return refuse("concat, which -blocksperchunk needs");
    }
    if store.file_system().is_none() {
        match &request.src_dest {
            None if is_atomic => return refuse("rename, which -atomic needs"),
            Some(_) if is_atomic => return refuse("rename, which --enableTransaction needs"),
            Some(flags) if flags.append_to_last => return refuse("append, which --appendToLastFile needs"),
            _ if keeps_attributes => {}
            _ => (unkept, options.preserve) = (request.options.preserve, Preserve::default()),
        }
    }
    Ok(Fitted { options, is_raw, unkept })
}

/// A NameNode may have ACLs or xattrs turned off, and says so before it looks at a path. Any other error shows later.
pub async fn probe_attributes<'a>(
    request: &Request,
    options: &mut Options,
    uris: impl Iterator<Item = &'a Uri>,
    stores: &dyn Stores,
) -> Result<(), JobError> {
    let is_off = |answer: store::Result<()>| answer.is_err_and(|error| error.message.contains("has been disabled"));
    for uri in uris {
        let place = stores.locate(uri)?;
        let Some(file_system) = place.store.file_system() else { continue };
        let mut can = place.store.properties();
        can.acls &= !(options.preserve.acl && is_off(file_system.acl(place.path()).await.map(drop)));
        can.xattrs &= !(options.preserve.xattrs && is_off(file_system.xattrs(place.path()).await.map(drop)));
        fit_attributes(request, options, false, uri, can)?;
    }
    Ok(())
}

/// `--preserve-policies` needs storage policies on both sides.
pub fn check_policies<'a>(uris: impl Iterator<Item = &'a Uri>, stores: &dyn Stores) -> Result<(), JobError> {
    for uri in uris {
        if !stores.locate(uri)?.store.properties().policies {
            return Err(JobError::invalid(format!(
                "--preserve-policies needs hdfs:// on both sides, which {uri} is not"
            )));
        }
    }
    Ok(())
}

pub fn is_raw(uri: &Uri) -> bool {
    uri.path.starts_with(RAW_PREFIX)
}

fn check_raw(sources: &[&Uri], target: &Uri) -> Result<bool, JobError> {
    match sources.iter().find(|source| is_raw(source) != is_raw(target)) {
        None => Ok(is_raw(target)),
        Some(odd) => Err(JobError::invalid(format!(
            "only one of {odd} and {target} is under {RAW_PREFIX}; either all paths are, or none"
        ))),
    }
}

fn fit_attributes(
    request: &Request,
    options: &mut Options,
    is_raw: bool,
    uri: &Uri,
    can: Properties,
) -> Result<(), JobError> {
    // Jindo's --preserveMeta keeps whatever both sides have.
    if request.src_dest.is_some() {
        options.preserve.acl &= can.acls;
        options.preserve.xattrs &= can.xattrs;
    }
    let remedy = if can.implied_directories && !is_raw { "; --keep-attributes stores them" } else { "" };
    let lacks =
        |fault, feature: &str| Err(JobError::new(fault, format!("the file system of {uri} has no {feature}{remedy}")));
    if options.preserve.acl && !can.acls {
        return lacks(Fault::AclsUnsupported, "ACLs, which -pa needs");
    }
    if (options.preserve.xattrs || is_raw) && !can.xattrs {
        return lacks(Fault::XattrsUnsupported, "xattrs, which -px needs");
    }
    Ok(())
}
