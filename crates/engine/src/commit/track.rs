//! Listings of the target, and `-xtrack`, which saves both sides' sorted listings for another tool to compare.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use futures::TryStreamExt;
use hadoop_io::listing::{Writer, sort};
use store::Uri;

use crate::coordinator::Setting;
use crate::error::Context;
use crate::filter::Filter;
use crate::listing::{Found, Listing, Walk, records};
use crate::{JobError, Root};

pub struct TargetListing {
    /// A local SequenceFile.
    pub path: PathBuf,
    /// The key of each directory that could not be listed, and why.
    pub unreadable: Vec<(String, String)>,
}

/// The target as it is now, without its own directory's record.
pub async fn list_target(setting: &Setting, filter: Filter) -> Result<TargetListing, JobError> {
    let Setting { spec, stores, scratch, .. } = setting;
    let status = stores.get(&spec.target)?.stat(&spec.target.path).await.cannot("look at", &spec.target)?;
    let root = status.map(|status| Root {
        is_listed: !status.is_directory,
        source: spec.target.clone(),
        status,
        key: String::new(),
    });
    let walk = Walk::new(stores.clone(), root.into_iter().collect(), filter, spec.copy.tuning.directories_at_once);
    let mut listing = TargetListing { path: scratch.join("target.seq"), unreadable: Vec::new() };
    let mut writer = Writer::new(BufWriter::new(File::create(&listing.path)?))?;
    let mut pages = Box::new(walk).pages();
    while let Some(page) = pages.try_next().await? {
        for found in page {
            match found {
                Found::Entry(entry) => {
                    let (key, record) = entry.into_record();
                    writer.append(&key, &record)?;
                }
                Found::Unreadable { is_excluded: true, .. } => {}
                Found::Unreadable { key, cause, .. } => listing.unreadable.push((key, cause)),
            }
        }
    }
    writer.flush()?;
    Ok(listing)
}

pub async fn save_listings(setting: &Arc<Setting>, directory: &Uri) -> Result<(), JobError> {
    let mut target = list_target(setting, Filter::new(&setting.spec.exclusions)?).await?;
    if let Some((_, cause)) = target.unreadable.pop() {
        return Err(JobError::failed(cause));
    }
    for (listing, name) in [(setting.listing_path(), "source_sorted.seq"), (target.path, "target_sorted.seq")] {
        let (scratch, sorted) = (setting.scratch.clone(), setting.scratch.join(name));
        let mut writer = Writer::new(BufWriter::new(File::create(&sorted)?))?;
        let write = move || {
            for record in sort(records(&listing)?, str::cmp, &scratch)? {
                let (key, status) = record?;
                writer.append(&key, &status)?;
            }
            writer.flush()
        };
        tokio::task::spawn_blocking(write).await??;
        setting.export(&sorted, &directory.join(name)).await?;
    }
    Ok(())
}
