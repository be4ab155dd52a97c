//! Finds out whether a job needs the cluster's own DistCp, and hands it over. Nothing has been written by then.

use std::collections::HashSet;

use engine::model::{Controls, Fault, JobError, Placement};
use store::Uri;

use super::areas::staging_root;
use super::client::Client;

const SCHEMES_KEY: &str = "rdistcp.fallback.schemes";

/// Why a job has to go to Apache DistCp.
pub struct FallbackReason {
    scheme: String,
    /// `None` if only Java knows the scheme.
    cause: Option<String>,
}

/// Looks for a [`FallbackReason`], once for each store.
pub struct FallbackCheck<'a, 'b> {
    client: &'a Client<'b>,
    /// A job that rdistcp has begun is finished by rdistcp.
    is_resumed: bool,
    asked: HashSet<Uri>,
}

impl<'a, 'b> FallbackCheck<'a, 'b> {
    pub fn new(client: &'a Client<'b>, is_resumed: bool) -> Self {
        FallbackCheck { client, is_resumed, asked: HashSet::new() }
    }

    pub async fn find_reason(&mut self, uris: impl Iterator<Item = Uri>) -> Result<Option<FallbackReason>, JobError> {
        let client = self.client;
        let new_stores = Vec::from_iter(uris.filter(|uri| self.asked.insert(uri.with_path("/"))));
        let is_foreign = |uri: &&Uri| {
            let java = client.console.host.java();
            !client.platform.has_scheme(&uri.scheme) && java.is_some_and(|java| java.knows_scheme(&uri.scheme))
        };
        if let Some(uri) = new_stores.iter().find(is_foreign) {
            return Ok(Some(FallbackReason { scheme: uri.scheme.clone(), cause: None }));
        }
        let forced = client.conf.list(SCHEMES_KEY);
        let is_forced =
            |uri: &&Uri| forced.iter().any(|it| it.trim_end_matches("://").eq_ignore_ascii_case(&uri.scheme));
        if let Some(Uri { scheme, .. }) = new_stores.iter().find(is_forced).filter(|_| !self.is_resumed) {
            return Ok(Some(FallbackReason {
                scheme: scheme.clone(),
                cause: Some(format!("{SCHEMES_KEY} names {scheme}")),
            }));
        }
        for uri in new_stores.into_iter().filter(|uri| client.platform.has_connector(&uri.scheme) && !self.is_resumed) {
            if let Some(cause) = self.cause(&uri).await? {
                return Ok(Some(FallbackReason { scheme: uri.scheme, cause: Some(cause) }));
            }
        }
        Ok(None)
    }

    /// What Hadoop's connector for this store can do for the job, and we cannot.
    async fn cause(&self, uri: &Uri) -> Result<Option<String>, JobError> {
        let (client, scheme) = (self.client, &uri.scheme);
        let (request, staging) = (&client.command.request, staging_root(client)?);
        let (options, is_apache) = (&request.options, request.src_dest.is_none());
        let is_target = client.resolve(&request.target).is_ok_and(|target| target.is_on_same_store(uri));
        let preserve = if client.controls.keeps_attributes { Default::default() } else { options.preserve };
        let needs = [
            (is_target && is_apache && options.placement == Placement::Atomic, "-atomic needs the connector's rename"),
            (is_target && options.blocks_per_chunk.is_some(), "-blocksperchunk needs the connector's concat"),
            (is_apache && preserve.xattrs, "-px without --keep-attributes needs the connector's xattrs"),
        ];
        if let Some((_, need)) = needs.into_iter().find(|(is_needed, _)| *is_needed) {
            return Ok(Some(format!("on {scheme}://, {need}")));
        }
        if client.platform.has_connector(&staging.scheme) && !client.runs_here()? {
            return Ok(Some(format!("YARN's staging directory is on {}://, where we cannot rename", staging.scheme)));
        }
        let wants_permissions = preserve.owner || preserve.group || preserve.mode || preserve.acl;
        Ok(client.platform.probe_store(&client.conf, uri, wants_permissions).await.err())
    }
}

pub fn hand_over(client: &Client, FallbackReason { scheme, cause }: &FallbackReason) -> Result<i32, JobError> {
    let only = match cause {
        None => format!("only Apache DistCp can copy {scheme}://"),
        Some(cause) => format!("{cause}; the job would go to Apache DistCp"),
    };
    let refuse = |rest: String| Err(JobError::invalid(format!("{only}, {rest}")));
    let Some(java) = client.console.host.java() else { return refuse("which needs `hadoop jar`".into()) };
    if !java.knows_scheme(scheme) {
        return refuse(format!("but Hadoop has no connector for {scheme}:// here"));
    }
    if let Some(flag) = flag_unknown_to_apache(client)? {
        return refuse(format!("and it has no {flag}"));
    }
    if !client.conf.flag("rdistcp.fallback", true)? {
        check_attributes(client, scheme)?;
        return refuse("and rdistcp.fallback is false".into());
    }
    let runs = "Apache DistCp runs this job, at its own speed and by its own rules";
    client.console.warn(&match cause {
        None => format!("Only Java knows {scheme}://, so {runs}"),
        Some(cause) => format!("{runs}: {cause}"),
    });
    java.run_apache_distcp(&client.command.apache_args).map_err(JobError::failed)
}

/// The first flag in use that Apache DistCp lacks, with its substitute if there is one.
fn flag_unknown_to_apache(client: &Client) -> Result<Option<String>, JobError> {
    let conf = &client.conf;
    let is_kept_off_yarn =
        conf.flag("rdistcp.local", false)? && conf.get("mapreduce.framework.name").is_some_and(|name| name != "local");
    let flag = if client.command.request.src_dest.is_some() {
        Some("src")
    } else if conf.get("rdistcp.max.bandwidth").is_some_and(|ceiling| ceiling != "off") {
        Some("max-bandwidth; use -m and -bandwidth")
    } else if is_kept_off_yarn {
        Some("local; use -jt local")
    } else {
        Controls::flags_in_use(conf).chain(Controls::console_flags_in_use(conf)).next()
    };
    Ok(flag.map(|flag| format!("--{flag}")))
}

/// Fails with Apache's exit code if the target cannot hold the ACLs or xattrs that `-p` asks for.
fn check_attributes(client: &Client, scheme: &str) -> Result<(), JobError> {
    let (request, Some(java)) = (&client.command.request, client.console.host.java()) else { return Ok(()) };
    let (target, preserve) = (client.resolve(&request.target)?, request.options.preserve);
    let lacks = |is_wanted, are_acls| {
        is_wanted && target.scheme == scheme && java.lacks_attributes(&target.to_string(), are_acls)
    };
    if lacks(preserve.acl, true) {
        return Err(JobError::new(Fault::AclsUnsupported, format!("{scheme}:// has no ACLs, which -pa needs")));
    }
    if lacks(preserve.xattrs, false) {
        return Err(JobError::new(Fault::XattrsUnsupported, format!("{scheme}:// has no xattrs, which -px needs")));
    }
    Ok(())
}
