//! Pairs an entry of the listing with what its source and its destination are now.

use store::{Error, ErrorKind, Location, Status};

use super::copy::Tries;
use super::task::Lookup;
use super::{Worker, source};
use crate::model::{CopyError, Existing, Item, ListedMarker, Mode, Pair, Placement, Reading, Role};
use crate::target::{Attributes, restore_status, staged_replacement};

/// A pair, with the locations of both sides.
pub struct Files<'a> {
    pub worker: &'a Worker,
    pub pair: Pair,
    pub source: Location,
    pub destination: Location,
}

impl<'a> Files<'a> {
    pub fn of(worker: &'a Worker, pair: Pair) -> Result<Self, CopyError> {
        let source = worker.stores.locate(&pair.item.source).reading(&pair.item.source)?;
        Ok(Files { worker, source, destination: worker.target_stores.locate(&pair.destination)?, pair })
    }

    pub async fn attributes(&self) -> Result<Attributes, CopyError> {
        let (spec, Pair { source: status, stored, .. }) = (&self.worker.spec, &self.pair);
        let attributes = match stored {
            Some(stored) => Attributes::from_stored(spec, &self.source, status, stored),
            None => Attributes::read(spec, &self.source, status).await,
        };
        attributes.map_err(CopyError::Source)
    }

    pub fn preserved_block_size(&self) -> Option<u64> {
        let preserve = self.worker.spec.options.preserve;
        let is_preserved =
            (preserve.block_size || preserve.checksum_type) && (!self.source.is_object() || self.pair.stored.is_some());
        Some(self.pair.source.block_size).filter(|&size| size > 0 && is_preserved)
    }
}

/// Fails if the source is no longer the entry that was listed.
pub async fn pair_up<'a>(
    worker: &'a Worker,
    item: &Item,
    Lookup { source, destination, existing, .. }: Lookup,
    tries: &mut Tries<'_>,
) -> Result<Files<'a>, CopyError> {
    let from = worker.stores.locate(&item.source).reading(&item.source)?;
    let to = worker.target_stores.locate(&destination)?;
    let mut source = still_there(item, &from, &to, source)?;
    refuse_newer_marker(item, &from, &source)?;
    if item.role == Role::Needed && source.len != item.len {
        return Err(Error::refused(format!("it has {} bytes, and should have {}", source.len, item.len)))
            .reading(&from);
    }
    if worker.spec.is_live && !item.is_directory && item.role == Role::Unplanned {
        if let Some((before, was_changed)) = &tries.last_source {
            source = source::readable_part(&from, source, (before, *was_changed)).await?;
            // Bytes appended to a `_SUCCESS` since it was listed may vouch for files that the listing lacks.
            source.len = if item.marker.is_some() { source.len.min(item.len) } else { source.len };
        }
        tries.last_source = Some((source.clone(), false));
    }
    let stored = restore_status(&worker.spec, &from, &mut source).await.map_err(CopyError::Source)?;
    let existing = existing.filter(|existing| existing.is_directory || !item.is_withdrawn);
    let pair = Pair { item: item.clone(), source, destination, existing, is_own_copy: false, stored };
    let mut files = Files { worker, pair, source: from, destination: to };
    resolve_clash_of_kinds(&mut files).await?;
    files.pair.is_own_copy = is_own_copy(&files, tries.may_be_published);
    Ok(files)
}

/// Returns the source's present status, or fails if it is gone or has changed between file and directory.
pub fn still_there(
    item: &Item,
    source: &Location,
    target: &Location,
    now: Option<Status>,
) -> Result<Status, CopyError> {
    let error = match now {
        Some(status) if status.is_directory == item.is_directory => return Ok(status),
        // A directory in a bucket is only implied by its files, and each of those is looked up by itself.
        _ if item.is_directory && source.is_object() && (now.is_none() || target.is_object()) => {
            return Ok(Status { is_directory: true, ..Status::default() });
        }
        _ if item.is_directory && source.is_object() => {
            Error::refused("it is both a key and a prefix of keys, which the target cannot hold under one name")
        }
        Some(_) => Error::new(ErrorKind::Vanished, "it has changed between file and directory since it was listed"),
        None => Error::new(ErrorKind::Vanished, "it is gone since it was listed"),
    };
    Err(error).reading(source)
}

/// A `_SUCCESS` that has been written anew vouches for files that the listing may lack.
fn refuse_newer_marker(item: &Item, source: &Location, now: &Status) -> Result<(), CopyError> {
    let precision = if source.is_object() { 1000 } else { 1 };
    let is_newer = |listed: &ListedMarker| {
        (listed.modified / precision, item.len) != (now.modified / precision, now.len)
            || listed.version.is_some() && listed.version != now.version
    };
    match item.marker.as_ref().is_some_and(is_newer) {
        true => Err(Error::new(ErrorKind::Vanished, "it has been written anew since it was listed")).reading(source),
        false => Ok(()),
    }
}

/// Where one side has a file and the other a directory, points the pair at the place where the copy can be made.
async fn resolve_clash_of_kinds(Files { worker, pair, source, destination }: &mut Files<'_>) -> Result<(), CopyError> {
    if pair.existing.as_ref().is_none_or(|existing| existing.is_directory == pair.source.is_directory) {
        return Ok(());
    }
    if source.is_object() && destination.is_object() {
        // Between two object stores, a file and a directory of one name are not in each other's way.
        pair.existing = pair.source.is_directory.then(|| pair.source.clone());
    } else if worker.spec.mode == Mode::DryRun || worker.spec.mode == Mode::Copy && !pair.source.is_directory {
        let Worker { spec, attempt, link, .. } = worker;
        let (key, is_directory) = (&pair.item.key, pair.source.is_directory);
        *destination = staged_replacement(spec, attempt, link, key, destination.clone(), is_directory)?;
        let is_staged = spec.mode == Mode::Copy && destination.uri != pair.destination;
        pair.existing = if is_staged { destination.stat().await? } else { None };
        pair.destination = destination.uri.clone();
    }
    Ok(())
}

/// Whether this job has written the file at the destination.
fn is_own_copy(Files { worker, pair, .. }: &Files, may_be_published: bool) -> bool {
    let claimed_lens = pair.item.claimed_lens();
    let keeps_equal_files = worker.spec.options.existing != Existing::Overwrite;
    let is_claimed = |existing: &Status| may_be_published && keeps_equal_files || claimed_lens.contains(&existing.len);
    let is_in_work_path = worker.spec.options.placement == Placement::Atomic && worker.spec.mode == Mode::Copy;
    pair.existing.as_ref().is_some_and(|existing| is_in_work_path || is_claimed(existing))
}
