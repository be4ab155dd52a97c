//! A symbolic link below a source's root can lead into the target. What it leads to is a source, and never an extra.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use store::Uri;

use crate::context::JobContext;
use crate::listing::{LISTING, records};
use crate::model::{JobError, keys};
use crate::target::CALLS_AT_ONCE;

/// The keys of the listed sources that really lie in the target, except where a source is its own destination.
pub async fn find(JobContext { spec, stores, scratch, .. }: &JobContext) -> Result<BTreeSet<String>, JobError> {
    let (target, mut found) = (stores.locate(&spec.target)?, BTreeSet::new());
    let has_links = target.store.without_links_below(target.path()).is_some();
    if !has_links {
        return Ok(found);
    }
    let (target, real_target) = (&target, &target.canonical().await?);
    let look = |record: std::io::Result<hadoop_io::listing::Record>| async move {
        let (key, status) = record?;
        let source = stores.locate(&Uri::parse(&status.path)?)?;
        if !source.real().is_on_same_store(target.real()) {
            return Ok::<_, JobError>(None);
        }
        Ok(source.canonical().await?.path_below(real_target).filter(|place| *place != key).map(str::to_owned))
    };
    let mut places = stream::iter(records(&scratch.join(LISTING))?).map(look).buffered(CALLS_AT_ONCE);
    while let Some(place) = places.try_next().await? {
        found.extend(place.filter(|place| !keys::ancestry(place).any(|key| found.contains(key))));
    }
    Ok(found)
}
