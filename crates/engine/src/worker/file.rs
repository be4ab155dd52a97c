//! One entry from start to end: its tries, and its record.

use store::{Error, ErrorKind, Location, Status};
use tokio::sync::SemaphorePermit;
use tracing::Instrument;

use super::compare::Files;
use super::copy::{Copy, Tries};
use super::decide::{Action, Comparison, Limits, decide};
use super::retries::Retries;
use super::task::{Lookup, TaskContext};
use super::{Worker, locality, ranges, source};
use crate::model::{
    Amount, CachedPair, Claim, CopyError, Event, Existing, FileResult, Item, Limit, ListedMarker, Mode, Pair,
    Placement, Proof, Reading, Reason, Record, Role, Verify, Version,
};
use crate::target::{Target, WriteAs, refuse_open, restore_status, staged_replacement};

/// `after_ranges` is for a file whose ranges could not be joined. It goes in one stream.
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
            Err(error) => break task.report.forgive(item, error).map(|failure| task.report.ignore(failure)).is_some(),
        }
    };
    if is_accounted_for && !item.is_directory {
        tries.meter.finish(Amount::file(item.len));
    }
}

/// A planner decides about a source that is open for writing, so no further try waits for it to be closed.
fn is_left_to_planner(item: &Item, error: &CopyError) -> bool {
    item.role != Role::Unplanned && matches!(error, CopyError::Source(error) if error.kind == ErrorKind::Open)
}

/// False if other tasks will finish it.
async fn try_entry(
    task: &TaskContext<'_>,
    item: &Item,
    lookup: Option<Lookup>,
    may_divide: bool,
    slot: SemaphorePermit<'_>,
    tries: &mut Tries<'_>,
) -> Result<bool, CopyError> {
    let worker = task.worker;
    let Lookup { source, destination, existing, claim } = match lookup {
        Some(lookup) => lookup,
        None => worker.meter.time(Limit::Metadata, task.look(item)).await?,
    };
    let (from, to) =
        (worker.stores.locate(&item.source).reading(&item.source)?, worker.target_stores.locate(&destination)?);
    let mut source = still_there(item, &from, &to, source)?;
    refuse_newer_marker(item, &from, &source)?;
    if item.role == Role::Needed && source.len != item.len {
        return Err(Error::refused(format!("it has {} bytes, and should have {}", source.len, item.len)))
            .reading(&from);
    }
    if worker.spec.is_live && !item.is_directory && item.role == Role::Unplanned {
        if let Some((before, was_changed)) = &tries.last_source {
            source = source::readable_part(&from, source, (before, *was_changed)).await?;
            // What is being added to a marker may vouch for files that the listing lacks.
            source.len = if item.marker.is_some() { source.len.min(item.len) } else { source.len };
        }
        tries.last_source = Some((source.clone(), false));
    }
    let stored = restore_status(&worker.spec, &from, &mut source).await.map_err(CopyError::Source)?;
    let pair = Pair { item: item.clone(), source, destination, existing, is_own_copy: false, stored };
    let files = &pair_up(Files { worker, pair, source: from, destination: to }, tries.may_be_published).await?;
    let (mut action, mut reason) = match worker.spec.options.verify {
        // It reads both files, and times that itself.
        Verify::ReadBack => choose(files).await?,
        _ => worker.meter.time(Limit::Metadata, choose(files)).await?,
    };
    let (pair, spec) = (&files.pair, &worker.spec);
    let mut is_updated = false;
    if let (Some(target), Action::Skip(proof), Some(existing)) = (&worker.target, action, &pair.existing)
        && !item.is_directory
    {
        // A skipped file still gets its source's attributes.
        match update_attributes(&Copy { task, target, files, claim: None }, existing).await {
            // An archived object, for one, takes other attributes only with its bytes.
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
            worker
                .meter
                .time(Limit::Metadata, target.copy_directory(&worker.link, &item.key, &pair.source, place))
                .await?;
            record(files, action, reason, None)
        }
        (Some(_), Action::Skip(proof)) => {
            remember(task, files, is_updated).await;
            match reason == Reason::DoneEarlier && (tries.may_be_published || !spec.is_resumed) {
                true => record(files, Action::Copy, tries.reason.unwrap_or(Reason::Missing), proof),
                false => record(files, action, reason, None),
            }
        }
        (Some(target), _) => {
            refuse_own_destination(target, files).await?;
            task.clear_way(target, item, pair.existing.is_some()).await?;
            let own_claim = vec![Claim::new(&item.key, pair.source.len)];
            let claims_ahead =
                pair.existing.is_none() || spec.options.existing == Existing::Keep && !spec.replaces_target;
            let claim = claim.unwrap_or_else(|| claims_ahead.then(|| task.claim(own_claim.clone())).flatten());
            let (copy, reason) = (Copy { task, target, files, claim }, *tries.reason.get_or_insert(reason));
            // The next task would not know what an earlier try may have published.
            if action == Action::Copy
                && may_divide
                && !pair.source.is_open
                && (ranges::divide(&copy, reason).await? || !tries.may_be_published && locality::pass_on(&copy).await)
            {
                return Ok(false);
            }
            let proof = copy.whole(action == Action::Append, slot, tries).await?;
            if !claims_ahead && reason == Reason::Overwrite {
                claim_replaced(task, pair);
            }
            remember(task, files, true).await;
            task.report.lock().counters.bytes_reused += if spec.is_resumed { tries.reused.unwrap_or(0) } else { 0 };
            record(files, action, reason, Some(proof))
        }
    };
    task.report.account_for(pair, record);
    Ok(true)
}

/// Gives a copy its source's attributes. Returns whether it is an object that may have a new version for that.
pub async fn update_attributes(copy: &Copy<'_>, current: &Status) -> Result<bool, CopyError> {
    let (Files { worker, destination, .. }, attributes) = (copy.files, copy.files.attributes().await?);
    worker.link.check()?;
    if !destination.is_object() {
        return Ok(attributes.apply(destination, current).await.map(|()| false)?);
    }
    let Some(update) = attributes.update_for(destination, current).await? else { return Ok(false) };
    let file = copy.new_copy(WriteAs::Copy, None);
    copy.target.replace_attributes(&worker.link, &file, (current, &update)).await.map(|()| true)
}

/// For `--state`. A pair that cannot be remembered is compared again by the next run.
pub async fn remember(task: &TaskContext<'_>, Files { worker, pair, destination, .. }: &Files<'_>, is_written: bool) {
    if !worker.spec.has_state || pair.destination != worker.spec.work_path.join(&pair.item.key) {
        return;
    }
    let copy = match pair.existing.as_ref().filter(|_| !is_written) {
        Some(existing) if existing.changed == 0 => Some(existing.clone()),
        // A new attribute is a change to a local inode, and may be a new time.
        existing => {
            let now = worker.meter.time(Limit::Metadata, destination.stat()).await.unwrap_or_default();
            now.filter(|now| now.len == pair.source.len && existing.is_none_or(|existing| existing.id == now.id))
        }
    };
    if let Some(copy) = copy.filter(|copy| !copy.is_directory) {
        task.report.remember(&pair.item.key, CachedPair::of_files(&pair.source, &copy));
    }
}

/// The planner has looked at the roots alone.
async fn refuse_own_destination(target: &Target, files: &Files<'_>) -> Result<(), CopyError> {
    let Files { worker, pair, source, destination } = files;
    let is_one_entry = async |existing| {
        // The marker that it makes may have been left.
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

/// Losing this claim costs another copy, so that of a large file is saved at once.
pub fn claim_replaced(task: &TaskContext, pair: &Pair) {
    let claim = Event::Claimed(vec![Claim::new(&pair.item.key, pair.source.len)]);
    match pair.source.len >= task.worker.spec.tuning.resume_from_bytes {
        true => drop(task.worker.link.save(claim)),
        false => task.report.lock().events.push(claim),
    }
}

/// The source's status now, unless it is no longer what was listed.
pub fn still_there(
    item: &Item,
    source: &Location,
    target: &Location,
    now: Option<Status>,
) -> Result<Status, CopyError> {
    let error = match now {
        Some(status) if status.is_directory == item.is_directory => return Ok(status),
        // What was listed below it is looked at by itself.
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

/// Settles what stands in the entry's place.
async fn pair_up(mut files: Files<'_>, may_be_published: bool) -> Result<Files<'_>, CopyError> {
    let Files { worker, pair, source, destination } = &mut files;
    if pair.existing.as_ref().is_some_and(|existing| existing.is_directory != pair.source.is_directory) {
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
    }
    let claimed_lens = pair.item.claimed_lens();
    let keeps_equal_files = worker.spec.options.existing != Existing::Overwrite;
    let is_claimed = |existing: &Status| may_be_published && keeps_equal_files || claimed_lens.contains(&existing.len);
    let is_in_work_path = worker.spec.options.placement == Placement::Atomic && worker.spec.mode == Mode::Copy;
    pair.is_own_copy = pair.existing.as_ref().is_some_and(|existing| is_in_work_path || is_claimed(existing));
    Ok(files)
}

async fn choose(files: &Files<'_>) -> Result<(Action, Reason), CopyError> {
    let (spec, pair, can) = (&files.worker.spec, &files.pair, files.destination.store.properties());
    let limits = Limits {
        block_size: files.preserved_block_size().filter(|_| can.blocks),
        can_append: can.append,
        lacks_checksums: !can.checksums || !files.source.store.properties().checksums,
        time_rounding: if files.source.is_object() { 1000 } else { 0 },
    };
    let (mut decision, mut contents) = (decide(spec, pair, limits, None), None);
    if let (Action::Compare { must_know }, _) = decision {
        contents = Some(files.compare_existing(must_know).await?);
        decision = decide(spec, pair, limits, contents);
    }
    let writes = matches!(decision.0, Action::Copy | Action::Append) && spec.mode != Mode::Check;
    let is_kept = spec.options.existing == Existing::Keep && pair.existing.is_some() && !pair.is_own_copy;
    if writes && is_kept && pair.item.role == Role::Needed {
        return Err(Error::refused(format!("{} differs; -update would replace it", files.destination)).into());
    }
    // A real run would have closed its own files first.
    if writes && pair.existing.is_some() && !(spec.mode == Mode::DryRun && pair.is_own_copy) {
        refuse_open(&files.destination).await?;
    }
    if pair.source.is_directory || pair.source.is_open {
        return Ok(decision);
    }
    // An open file shows only its full blocks, so it may equal a copy of just those.
    let (may_be_longer, is_equal) =
        (pair.source.len.is_multiple_of(pair.source.block_size.max(1)), matches!(decision.0, Action::Skip(Some(_))));
    if writes || may_be_longer && is_equal {
        source::refuse_open_in_snapshot(&files.source).await?;
    }
    // A comparison finds out that the source is open. Two empty files need none, but an open one may only seem empty.
    let is_empty = pair.source.len == 0 && is_equal;
    let is_unread = (!writes || spec.mode == Mode::DryRun) && matches!(contents, None | Some(Comparison::Unknown));
    if is_empty || spec.is_live && is_unread && pair.item.role == Role::Unplanned {
        source::refuse_open(&files.source).await?;
    }
    if is_empty && spec.options.delete_sources {
        refuse_open(&files.destination).await?;
    }
    Ok(decision)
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

/// `copy_proof` is that of a copy that was made.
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
        is_provisional: spec.keeps_records
            && spec.mode == Mode::Copy
            && (spec.options.placement == Placement::Atomic || is_staged()),
        is_open: pair.source.is_open,
        version: (spec.options.delete_sources && is_at_target && !pair.item.is_directory && !pair.source.is_open)
            .then(|| Version::of(&pair.source)),
        ..pair.item.record(pair.source.len, result, reason)
    }
}
