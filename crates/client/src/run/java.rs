//! The user's own listing or filter, which needs the cluster's Java classes.

use std::path::Path;

use engine::listing::PREPARED;
use engine::model::{Fault, JobError, JobSpec};

use super::client::Client;
use crate::host::Java;

const LISTING_KEY: &str = "distcp.copy.listing.class";
const FILTER_KEY: &str = "distcp.filters.class";
/// The engine implements these itself.
const BUILT_IN_CLASSES: [&str; 5] = [
    "org.apache.hadoop.tools.GlobbedCopyListing",
    "org.apache.hadoop.tools.FileBasedCopyListing",
    "org.apache.hadoop.tools.RegexpInConfigurationFilter",
    "org.apache.hadoop.tools.RegexCopyFilter",
    "org.apache.hadoop.tools.TrueCopyFilter",
];

pub struct CustomListing<'a> {
    java: &'a dyn Java,
    /// Otherwise only the filter is the user's.
    pub is_listing_class: bool,
    has_filter_class: bool,
}

impl<'a> CustomListing<'a> {
    pub fn wanted(client: &Client<'a>) -> Result<Option<Self>, JobError> {
        let is_custom = |key: &&str| client.conf.get(key).is_some_and(|class| !BUILT_IN_CLASSES.contains(&class));
        let has_snapshots = client.command.request.snapshots.is_some();
        // Apache lists a snapshot job itself, whatever the listing class.
        let listing_key = Some(LISTING_KEY).filter(|_| !has_snapshots).filter(is_custom);
        let Some(key) = listing_key.or(Some(FILTER_KEY).filter(is_custom)) else { return Ok(None) };
        if client.command.request.src_dest.is_some() {
            return Err(JobError::invalid(format!("a Java class in {key} is not supported with --src and --dest")));
        }
        if has_snapshots {
            return Err(JobError::failed(format!(
                "a Java class in {key} is not supported with -diff or -rdiff; use -filters"
            )));
        }
        let java = client.console.host.java();
        let java =
            java.ok_or_else(|| JobError::invalid(format!("{key} names a Java class, which needs `hadoop jar`")))?;
        Ok(Some(CustomListing {
            java,
            is_listing_class: listing_key.is_some(),
            has_filter_class: is_custom(&FILTER_KEY),
        }))
    }

    pub async fn build(&self, client: &Client<'_>, spec: &mut JobSpec) -> Result<(), JobError> {
        let scratch = client.scratch();
        let listing = scratch.join(PREPARED);
        self.run(&client.command.apache_args, &listing)?;
        if self.has_filter_class && spec.copy.options.delete {
            if self.is_listing_class {
                return Err(JobError::failed(format!(
                    "-delete is not supported with both {LISTING_KEY} and {FILTER_KEY}"
                )));
            }
            let target = &spec.target;
            if client.stores.locate(target)?.stat().await?.is_some_and(|status| status.is_directory) {
                let filtered_target = scratch.join("targetList.seq");
                let escape = |c: char| "\\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]);
                let as_source: String = target.to_string().chars().flat_map(escape).collect();
                self.run(&["-update".into(), as_source, target.to_string()], &filtered_target)?;
                engine::plan::protect_excluded(spec, &client.stores, [&listing, &filtered_target], scratch).await?;
            }
        }
        Ok(())
    }

    fn run(&self, args: &[String], output: &Path) -> Result<(), JobError> {
        self.java.build_listing(args, output).map_err(|cause| {
            let fault = match cause.split(':').next() {
                Some("InvalidInputException") => Fault::InvalidArguments,
                Some("DuplicateFileException") => Fault::DuplicateDestination,
                Some("AclsNotSupportedException") => Fault::AclsUnsupported,
                Some("XAttrsNotSupportedException") => Fault::XattrsUnsupported,
                _ => Fault::Failed,
            };
            JobError::new(fault, cause)
        })
    }
}
