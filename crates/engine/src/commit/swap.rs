//! Under `-delete`, replaces files by the directories that were built for their names, and directories by files.

use futures::TryStreamExt;
use store::{Status, Uri};

use super::guard::Guard;
use crate::coordinator::{Ledger, Setting};
use crate::error::Context;
use crate::listing::{Found, Listing, Walk};
use crate::{Amount, JobError, Root};

pub async fn swap_in(setting: &Setting, ledger: &mut Ledger, guard: &Guard) -> Result<(), JobError> {
    let store = setting.stores.get(&setting.spec.target)?;
    let mut swaps = Vec::new();
    for destination in &ledger.clashes {
        let stand_in = destination.parent().join(&setting.attempt.stand_in_name(destination.name()));
        // There is none if its source failed under -i.
        if store.stat(&stand_in.path).await.cannot("replace", destination)?.is_some() {
            let old = store.stat(&destination.path).await.cannot("replace", destination)?;
            swaps.push((stand_in, destination, doomed_files(setting, guard, destination, old).await?));
        }
    }
    for (stand_in, destination, doomed) in swaps {
        store.delete(&destination.path).await.cannot("replace", destination)?;
        store.rename(&stand_in.path, &destination.path, false).await.cannot("replace", destination)?;
        ledger.progress.counters.deleted += doomed;
    }
    Ok(())
}

/// What goes with the old entry. It is an error if any of that has to stay.
async fn doomed_files(setting: &Setting, guard: &Guard, old: &Uri, status: Option<Status>) -> Result<Amount, JobError> {
    let key = old.path_below(&setting.spec.target).unwrap_or_default().to_owned();
    let root = status.map(|status| Root { source: old.clone(), status, key, is_listed: true });
    let walk = Walk::new(setting.stores.clone(), root.into_iter().collect(), Default::default(), super::CALLS_AT_ONCE);
    let (mut pages, mut doomed) = (Box::new(walk).pages(), Amount::default());
    while let Some(page) = pages.try_next().await? {
        for found in page {
            match found {
                Found::Unreadable { cause, .. } => return Err(JobError::failed(cause)),
                Found::Entry(entry) if guard.spares(&entry.key)? => {
                    let kept = entry.source;
                    return Err(JobError::failed(format!(
                        "cannot replace {old}, since -delete must leave {kept} alone"
                    )));
                }
                Found::Entry(entry) if entry.status.is_directory => {}
                Found::Entry(entry) => doomed += Amount::file(entry.status.len),
            }
        }
    }
    Ok(doomed)
}
