//! Gives a directory the storage policy and the quotas of its source.

use std::collections::{BTreeMap, BTreeSet};

use store::{Attribute, ErrorKind, Location, Quotas, Result, Status, StoragePolicy, Uri};

use super::{Cleanup, Target};
use crate::model::{Event, Policies, Save};

/// `None` if no directory is there.
pub async fn read_policies(directory: &Location) -> Result<Option<(Status, Policies)>> {
    let Some(status) = directory.stat().await?.filter(|status| status.is_directory) else { return Ok(None) };
    match directory.file_system()?.quotas(directory.path()).await {
        Err(error) if error.is_missing() => Ok(None),
        quotas => {
            let quotas = directory.cannot("read the quotas of", quotas)?;
            Ok(Some((status.clone(), Policies { storage: status.storage_policy, quotas })))
        }
    }
}

impl Target {
    /// Makes the directory and lifts its quotas, to leave room for temporary files. True if the commit has nothing to
    /// set.
    pub async fn begin_policies(&self, key: &str, source: &Status, wanted: &Policies, save: &Save) -> Result<bool> {
        let directory = self.locate(key)?;
        match directory.make_directory(self.early_mode(source)).await {
            // A file has its name, or that of an ancestor.
            Err(error) if error.is_missing() || error.kind == ErrorKind::AlreadyExists => return Ok(false),
            made => made?,
        }
        let Some((_, present)) = read_policies(&directory).await? else { return Ok(false) };
        lift(&directory, &present, wanted.storage, save).await.map(|()| wanted.quotas.is_empty())
    }

    pub(super) async fn lift_quotas(&self, directory: &Location, save: &Save) -> Result<()> {
        let Some((_, present)) = read_policies(directory).await? else { return Ok(()) };
        lift(directory, &present, present.storage, save).await
    }

    pub async fn finish_policies(&self, key: &str, wanted: &Policies) -> Result<()> {
        let directory = self.locate(key)?;
        // It is missing only if its source has failed under `-i`.
        let Some((_, present)) = read_policies(&directory).await? else { return Ok(()) };
        change(&directory, &present, wanted).await
    }
}

impl Cleanup {
    /// Puts back the quotas that the job has lifted, except where somebody has set a new one since.
    pub async fn restore_quotas(&self, lifted: &BTreeMap<Uri, Quotas>) -> Result<()> {
        for (directory, quotas) in lifted {
            let directory = self.stores.locate(directory)?;
            let Some((_, present)) = read_policies(&directory).await? else { continue };
            let quotas = quotas.clone().into_iter().chain(present.quotas.clone()).collect();
            change(&directory, &present, &Policies { storage: present.storage, quotas }).await?;
        }
        Ok(())
    }
}

async fn lift(directory: &Location, present: &Policies, storage: StoragePolicy, save: &Save) -> Result<()> {
    if !present.quotas.is_empty() {
        save(Event::QuotasLifted(directory.uri.clone(), present.quotas.clone().into_iter().collect())).await?;
    }
    change(directory, present, &Policies { storage, quotas: Quotas::new() }).await
}

async fn change(directory: &Location, present: &Policies, wanted: &Policies) -> Result<()> {
    if present.storage != wanted.storage {
        directory.set(Attribute::StoragePolicy(wanted.storage)).await?;
    }
    for kind in BTreeSet::from_iter(present.quotas.keys().chain(wanted.quotas.keys()).copied()) {
        if present.quotas.get(&kind) != wanted.quotas.get(&kind) {
            directory.set(Attribute::Quota(kind, wanted.quotas.get(&kind).copied())).await?;
        }
    }
    Ok(())
}
