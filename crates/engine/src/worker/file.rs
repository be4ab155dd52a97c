//! Takes one entry of the listing from its first try to its record.

use store::{Error, ErrorKind, Status};
use tokio::sync::SemaphorePermit;
use tracing::Instrument;

use super::choose::choose;
use super::copy::{FileCopy, Tries};
use super::decide::Action;
use super::pairing::{Files, pair_up};
use super::retries::Retries;
use super::task::{Lookup, TaskContext};
use super::{locality, ranges};
use crate::model::{
    Amount, CachedPair, Claim, CopyError, Event, Existing, FileResult, Item, Limit, Mode, Pair, Placement, Proof,
    Reason, Record, Role, Saved, Verify, Version,
};
use crate::target::{Target, WriteAs};

/// Handles an entry, with retries. `after_ranges` continues a file whose ranges could not be joined, in one stream.
pub async fn entry(task: &TaskContext<'_>, item: &Item, mut lookup: Option<Lookup>, after_ranges: Option<Tries<'_>>) {
    let (worker, may_divide) = (task.worker, after_ranges.is_none());
    let mut tries = after_ranges.unwrap_or_else(|| Tries::new(worker.meter.start(0), task.is_redo));
    let mut retries = Retries::new();
    let is_accounted_for = loop {
        let result = async {
            let slot = worker.link.wait(worker.slots.take()).await?;
            // Boxed only now, so that the many entries that wait for a slot stay small.
            let work = Box::pin(try_entry(task, item, lookup.take(), may_divide, slot, &mut tries));
            work.instrument(tracing::info_span!("file", key = item.key)).await
        };
        let result = result.await;
        if let Some((_, was_changed)) = &mut tries.last_source {
            *was_changed = matches!(&result, Err(CopyError::Source(error)) if error.kind == ErrorKind::Changed);
        }
        match result {
            Ok(is_done) => break is_done,
            Err(error) if !is_left_to_planner(item, &error) && retries.pause_after(&error, task).await => {}
            Err(error) => {
                break task.report.on_failure(item, error).map(|failure| task.report.leave_out(failure)).is_some();
            }
        }
    };
    if is_accounted_for && !item.is_directory {
        tries.meter.finish(Amount::file(item.len));
    }
}

/// Whether a planner's source is open for writing. The planner decides about that, so the worker does not retry.
fn is_left_to_planner(item: &Item, error: &CopyError) -> bool {
    item.role != Role::Unplanned && matches!(error, CopyError::Source(error) if error.kind == ErrorKind::Open)
}

/// One try. Returns false if the file is passed on to other tasks.
async fn try_entry(
    task: &TaskContext<'_>,
    item: &Item,
    lookup: Option<Lookup>,
    may_divide: bool,
    slot: SemaphorePermit<'_>,
    tries: &mut Tries<'_>,
) -> Result<bool, CopyError> {
    let worker = task.worker;
    let mut lookup = match lookup {
        Some(lookup) => lookup,
        None => worker.meter.time(Limit::Metadata, task.look(item)).await?,
    };
    let claim = lookup.claim.take();
    let files = &pair_up(worker, item, lookup, tries).await?;
    let (mut action, mut reason) = match worker.spec.options.verify {
        // Reading both files back is not a metadata wait, and is metered where it happens.
        Verify::ReadBack => choose(files).await?,
        _ => worker.meter.time(Limit::Metadata, choose(files)).await?,
    };
    let (pair, spec) = (&files.pair, &worker.spec);
    let mut is_updated = false;
    if let (Some(target), Action::Skip(proof), Some(existing)) = (&worker.target, action, &pair.existing)
        && !item.is_directory
    {
        // A skipped file still gets its source's attributes.
        match update_attributes(&FileCopy { task, target, files, claim: None }, existing).await {
            // Some objects, such as archived ones, get new attributes only by being written anew.
            Err(CopyError::Target(error))
                if error.kind == ErrorKind::Refused && files.destination.is_object() && proof.is_some() =>
            {
                (action, reason) = (Action::Copy, Reason::Attributes);
            }
            updated => is_updated = updated?,
        }
    }

    let record = match (&worker.target, action) {
        (None, Action::Skip(proof)) if spec.mode == Mode::Check => check_attributes(files, proof).await?,
        (None, _) if spec.mode == Mode::Check => item.record(pair.source.len, FileResult::Differs, reason),
        (None, _) => record(files, action, reason, None),
        (Some(target), _) if item.is_directory => {
            if action == Action::MakeDirectory {
                task.clear_way(target, item, false).await?;
            }
            let place = (files.destination.clone(), pair.existing.as_ref());
            let made = target.copy_directory(&worker.link, &item.key, &pair.source, place);
            worker.meter.time(Limit::Metadata, made).await?;
            record(files, action, reason, None)
        }
        (Some(_), Action::Skip(proof)) => {
            remember(task, files, is_updated).await;
            // An equal copy that this run has made counts as copied, though the try that made it has failed.
            match reason == Reason::DoneEarlier && (tries.may_be_published || !spec.is_resumed) {
                true => record(files, Action::Copy, tries.reason.unwrap_or(Reason::Missing), proof),
                false => record(files, action, reason, None),
            }
        }
        (Some(target), _) => {
            refuse_own_destination(target, files).await?;
            task.clear_way(target, item, pair.existing.is_some()).await?;
            let claim = claim.unwrap_or_else(|| claim_ahead(task, pair));
            let (copy, reason) = (FileCopy { task, target, files, claim }, *tries.reason.get_or_insert(reason));
            if action == Action::Copy && may_divide && is_passed_on(&copy, reason, tries).await? {
                return Ok(false);
            }
            write(&copy, action, reason, slot, tries).await?
        }
    };
    task.report.account_for(pair, record);
    Ok(true)
}

/// Whether a file is claimed before it is written. One that is overwritten is claimed afterwards.
fn is_claimed_ahead(task: &TaskContext, pair: &Pair) -> bool {
    let spec = &task.worker.spec;
    pair.existing.is_none() || spec.options.existing == Existing::Keep && !spec.replaces_target
}

/// Returns the save that has to be awaited before the file appears, if any.
fn claim_ahead(task: &TaskContext, pair: &Pair) -> Option<Saved> {
    is_claimed_ahead(task, pair).then(|| task.claim(vec![Claim::new(&pair.item.key, pair.source.len)])).flatten()
}

/// Leaves a large file to other tasks, in ranges or whole, where that is of use.
async fn is_passed_on(copy: &FileCopy<'_>, reason: Reason, tries: &Tries<'_>) -> Result<bool, CopyError> {
    if copy.files.pair.source.is_open {
        return Ok(false);
    }
    // A file that an earlier try may have published is not passed on, since the next task would not know that.
    Ok(ranges::divide(copy, reason).await? || !tries.may_be_published && locality::pass_on(copy).await)
}

async fn write(
    copy: &FileCopy<'_>,
    action: Action,
    reason: Reason,
    slot: SemaphorePermit<'_>,
    tries: &mut Tries<'_>,
) -> Result<Record, CopyError> {
    let (task, files) = (copy.task, copy.files);
    let proof = copy.whole(action == Action::Append, slot, tries).await?;
    if reason == Reason::Overwrite && !is_claimed_ahead(task, &files.pair) {
        claim_replaced(task, &files.pair);
    }
    remember(task, files, true).await;
    if task.worker.spec.is_resumed {
        task.report.lock().counters.bytes_reused += tries.reused.unwrap_or(0);
    }
    Ok(record(files, action, reason, Some(proof)))
}

/// Gives a copy its source's attributes. Returns true if that has rewritten an object, whose version may then change.
pub async fn update_attributes(copy: &FileCopy<'_>, current: &Status) -> Result<bool, CopyError> {
    let (Files { worker, destination, .. }, attributes) = (copy.files, copy.files.attributes().await?);
    worker.link.check()?;
    if !destination.is_object() {
        return Ok(attributes.apply(destination, current).await.map(|()| false)?);
    }
    let Some(update) = attributes.update_for(destination, current).await? else { return Ok(false) };
    let file = copy.new_copy(WriteAs::Copy, None);
    copy.target.replace_attributes(&worker.link, &file, (current, &update)).await.map(|()| true)
}

/// Reports the pair as equal, for `--state`. If the copy cannot be looked at, the next run just compares it again.
pub async fn remember(task: &TaskContext<'_>, Files { worker, pair, destination, .. }: &Files<'_>, is_written: bool) {
    if !worker.spec.has_state || pair.destination != worker.spec.work_path.join(&pair.item.key) {
        return;
    }
    let copy = match pair.existing.as_ref().filter(|_| !is_written) {
        Some(existing) if existing.changed == 0 => Some(existing.clone()),
        // Look again after a write, and always on a local disk, where setting an attribute changes the inode's ctime.
        existing => {
            let now = worker.meter.time(Limit::Metadata, destination.stat()).await.unwrap_or_default();
            now.filter(|now| now.len == pair.source.len && existing.is_none_or(|existing| existing.id == now.id))
        }
    };
    if let Some(copy) = copy.filter(|copy| !copy.is_directory) {
        task.report.remember(&pair.item.key, CachedPair::of_files(&pair.source, &copy));
    }
}

/// Refuses to copy a file onto itself under another name. Planning has checked that only for the roots.
async fn refuse_own_destination(target: &Target, files: &Files<'_>) -> Result<(), CopyError> {
    let Files { worker, pair, source, destination } = files;
    let is_one_entry = async |existing| {
        // After an error, the marker that the test makes may still be there.
        let note = |_: &Error| worker.link.record(Event::Dirty(destination.uri.parent()));
        target.is_one_entry((source, &pair.source), (destination, existing)).await.inspect_err(note)
    };
    match pair.existing.as_ref().filter(|_| !destination.is_object()) {
        Some(existing) if is_one_entry(existing).await? => {
            Err(Error::refused(format!("{source} would be copied onto itself, as {destination}")).into())
        }
        _ => Ok(()),
    }
}

/// Claims a file that has replaced another. Losing the claim costs a second copy, so a large file's is saved at once.
pub fn claim_replaced(task: &TaskContext, pair: &Pair) {
    let claim = Event::Claimed(vec![Claim::new(&pair.item.key, pair.source.len)]);
    match pair.source.len >= task.worker.spec.tuning.resume_from_bytes {
        true => drop(task.worker.link.save(claim)),
        false => task.report.lock().events.push(claim),
    }
}

async fn check_attributes(files: &Files<'_>, proof: Option<Proof>) -> Result<Record, CopyError> {
    let Pair { item, source, existing, .. } = &files.pair;
    let record = |result, reason| item.record(source.len, result, reason);
    let (attributes, copy) = (files.attributes().await?, existing.as_ref().unwrap_or(source));
    Ok(match attributes.finding(&files.worker.spec, &files.destination, copy).await? {
        detail @ Some(_) => Record { detail, ..record(FileResult::Differs, Reason::Attributes) },
        None => Record { proof, is_open: source.is_open, ..record(FileResult::Skipped, Reason::Equal) },
    })
}

/// The record of an entry. `copy_proof` is present if a copy was made.
pub fn record(files: &Files, action: Action, reason: Reason, copy_proof: Option<Proof>) -> Record {
    let (spec, pair) = (&files.worker.spec, &files.pair);
    let (result, proof, bytes_read) = match action {
        Action::Skip(proof) => (FileResult::Skipped, proof, 0),
        Action::Append => {
            (FileResult::Copied, copy_proof, pair.source.len - pair.existing.as_ref().map_or(0, |old| old.len))
        }
        _ => (FileResult::Copied, copy_proof, pair.source.len),
    };
    let is_at_target = result == FileResult::Copied || proof.is_some_and(|proof| proof != Proof::Length);
    let is_staged = || spec.options.delete && pair.destination != spec.work_path.join(&pair.item.key);
    Record {
        proof,
        bytes_read,
        is_provisional: spec.mode == Mode::Copy && (spec.options.placement == Placement::Atomic || is_staged()),
        is_open: pair.source.is_open,
        version: (spec.options.delete_sources && is_at_target && !pair.item.is_directory && !pair.source.is_open)
            .then(|| Version::of(&pair.source)),
        ..pair.item.record(pair.source.len, result, reason)
    }
}
