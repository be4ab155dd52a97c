//! Keeps `-delete` away from what a filter excludes, when only its results are known: the listings that it let through.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use store::Stores;

use crate::listing::{Found, Listing, Walk, records};
use crate::{JobError, JobSpec, Root};

/// Spares the destination of every source, and every entry of the target, that its side's filtered listing lacks.
pub async fn spare_excluded(
    spec: &mut JobSpec,
    stores: &Arc<dyn Stores>,
    filtered_sources: &Path,
    filtered_target: &Path,
) -> Result<(), JobError> {
    let target = vec![Root::contents_of(spec.target.clone())];
    for (roots, filtered) in [(spec.roots.clone(), filtered_sources), (target, filtered_target)] {
        let passed = records(filtered)?.map(|record| Ok(record?.0)).collect::<Result<HashSet<String>, JobError>>()?;
        let walk = Walk::new(stores.clone(), roots, Default::default(), spec.copy.tuning.directories_at_once);
        let mut pages = Box::new(walk).pages();
        while let Some(page) = pages.try_next().await? {
            let excluded = page.into_iter().filter_map(|found| match found {
                Found::Entry(entry) => (!passed.contains(&entry.key)).then_some(entry.key),
                Found::Unreadable { key, .. } => Some(key),
            });
            spec.spared.extend(excluded.map(|key| spec.target.join(&key)));
        }
    }
    Ok(())
}
