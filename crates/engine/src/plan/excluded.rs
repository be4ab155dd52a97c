//! Keeps `-delete` away from what a filter excludes, when only its results are known: the listings that it let through.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use store::Stores;

use crate::listing::{self, Found, Walk, records};
use crate::model::{JobError, JobSpec};

/// Protects the destination of every source, and every entry of the target, that its side's filtered listing lacks.
pub async fn protect_excluded(
    spec: &mut JobSpec,
    stores: &Arc<dyn Stores>,
    [filtered_sources, filtered_target]: [&Path; 2],
    scratch: &Path,
) -> Result<(), JobError> {
    let unfiltered = Arc::new(JobSpec { exclusions: Vec::new(), ..spec.clone() });
    let sources = Walk::of_sources(stores.clone(), &unfiltered, listing::roots(spec, scratch)?)?;
    let target = Walk::below(stores.clone(), spec.target.clone(), spec.copy.tuning.directories_at_once);
    for (walk, filtered) in [(sources, filtered_sources), (target, filtered_target)] {
        let passed = records(filtered)?.map(|record| Ok(record?.0)).collect::<Result<HashSet<String>, JobError>>()?;
        let mut entries = walk.entries();
        while let Some(found) = entries.try_next().await? {
            let excluded = match found {
                Found::Entry(entry) => (!passed.contains(&entry.key)).then_some(entry.key),
                Found::Unreadable { key, .. } | Found::Vanished { key, .. } => Some(key),
            };
            spec.protected.extend(excluded.map(|key| spec.target.join(&key)));
        }
    }
    Ok(())
}
