//! A large file as ranges that any workers copy into parts, which are then joined.
//!
//! Only a store or a host that is down ends a task here. After any other error the file is copied again in one stream,
//! which reports the cause if it recurs.

use std::ops::Range;

use store::{Checksum, ChecksumOptions, CombineMode, CrcKind, Error, ErrorKind, Evidence, Upload};

use super::compare::look_at_copy;
use super::copy::{FileCopy, Tries};
use super::decide::Action;
use super::hashing::{Side, crc32c};
use super::pairing::Files;
use super::source::{self, FileContent};
use super::task::TaskContext;
use super::verify::has_checksum;
use super::{file, locality};
use crate::model::transfer::{Content, send};
use crate::model::{Amount, ChunkedFile, CopyError, Limit, Placement, Proof, Reason, Verify};
use crate::target::{WriteAs, sidecars};

/// Keeps the scheduler's list and the NameNode's concat call short.
const MAX_RANGES: u64 = 4000;
/// A file at the threshold gets this many ranges.
const MIN_RANGES: u64 = 4;

/// Returns whether the file is left to range tasks.
pub async fn divide(copy: &FileCopy<'_>, reason: Reason) -> Result<bool, CopyError> {
    let (pair, tuning) = (&copy.files.pair, &copy.files.worker.spec.tuning);
    let round_trips = [&copy.files.source, &copy.files.destination].map(|side| side.store.round_trip());
    let divide_from = tuning.divide_from(pair.source.len, round_trips.into_iter().flatten().max().unwrap_or_default());
    let wanted = (divide_from / MIN_RANGES).max(pair.source.len.div_ceil(MAX_RANGES)).max(1);
    let (range_len, upload) = match copy.files.destination.is_object() {
        true => match upload_for(copy).await? {
            Some(upload) => (wanted.next_multiple_of(upload.part_size), Some(upload)),
            None => return Ok(false),
        },
        false => match range_len_for_concat(copy, divide_from, wanted).await? {
            Some(range_len) => (range_len, None),
            None => return Ok(false),
        },
    };
    copy.await_claim().await?;
    let chunked = ChunkedFile { pair: pair.clone(), reason, range_len, upload };
    let blocks = locality::blocks(copy).await;
    let blocks_on = (0..chunked.range_count()).map(|index| locality::holders(&blocks, chunked.range(index))).collect();
    copy.task.report.lock().chunked.push((chunked, blocks_on));
    Ok(true)
}

async fn range_len_for_concat(copy: &FileCopy<'_>, divide_from: u64, wanted: u64) -> Result<Option<u64>, CopyError> {
    let Files { worker, pair, destination, .. } = copy.files;
    let (spec, len) = (&worker.spec, pair.source.len);
    let goes_whole =
        len < divide_from || spec.options.placement == Placement::Direct || spec.tuning.max_streams == Some(1);
    if spec.options.blocks_per_chunk.is_none() && goes_whole {
        return Ok(None);
    }
    let can = destination.store.properties();
    let block_size = copy.files.preserved_block_size().unwrap_or(can.block_size);
    let chosen = spec.options.blocks_per_chunk.map(|blocks| block_size.saturating_mul(blocks.into()).min(len));
    let range_len = chosen.unwrap_or(wanted).max(len.div_ceil(MAX_RANGES)).next_multiple_of(block_size.max(1));
    if range_len >= len || !can.concat || spec.is_raw {
        return Ok(None);
    }
    let directory = destination.parent().stat().await?.unwrap_or_default();
    let is_striped = directory.erasure_policy.is_some()
        || spec.options.preserve.erasure_coding && pair.source.erasure_policy.is_some();
    let has_kept_stream = copy.task.is_redo && copy.target.kept(destination, &copy.tag()).stat().await?.is_some();
    Ok((!is_striped && !directory.is_encrypted && !has_kept_stream).then_some(range_len))
}

/// The upload that an earlier attempt has begun for this version of the source, or a new one. `None` for one stream.
async fn upload_for(copy: &FileCopy<'_>) -> Result<Option<Upload>, CopyError> {
    let Files { worker, pair, source, destination } = copy.files;
    let (tuning, original) = (&worker.spec.tuning, copy.original());
    // Any file that the server may copy in parts is divided, so that the master learns of its upload.
    let is_large = match original {
        Some(_) => tuning.may_have_parts(pair.source.len),
        None => pair.source.len >= tuning.divide_from_bytes.min(tuning.resume_from_bytes),
    };
    // Bytes that nothing checks before the object appears have to go in one stream, which is checked as it is read.
    if !is_large || source::has_unchecked_reads(worker, source) && expected_crc(copy).await?.is_none() {
        return Ok(None);
    }
    let file = copy.new_copy(WriteAs::Copy, copy.resume_tag());
    let earlier = pair.item.earlier.iter().flat_map(|earlier| &earlier.uploads);
    if let Some((_, upload)) = earlier.into_iter().find(|(tag, _)| Some(tag) == file.tag.as_ref())
        && destination.multipart()?.parts(destination.path(), upload).await.is_ok()
    {
        return Ok(Some(upload.clone()));
    }
    let attributes = match original {
        Some(_) => copy.carry_sidecar().await.map(|()| None)?,
        None if !worker.spec.keeps_attributes => None,
        None => sidecars::prepare(destination, copy.files.attributes().await?.text_for_object()).await?,
    };
    let content = original.map_or(store::Content::Sent(attributes.as_deref()), store::Content::Copied);
    match copy.target.begin_upload(&worker.link, &file, content).await {
        Err(CopyError::Target(error)) if !error.is_worth_retrying() && error.kind != ErrorKind::Unreachable => Ok(None),
        begun => begun,
    }
}

/// The CRC that the parts of an upload must add up to, if bytes could change unnoticed on their way from the source.
async fn expected_crc(copy: &FileCopy<'_>) -> Result<Option<Checksum>, CopyError> {
    let Files { worker, pair, source, .. } = copy.files;
    if !source::has_unchecked_reads(worker, source) && !source.is_object()
        || worker.spec.options.verify == Verify::Length
    {
        return Ok(None);
    }
    let stored = source::checksum(
        source,
        ChecksumOptions { len: pair.source.len, combine_mode: CombineMode::Composite, seen: None },
    );
    Ok(stored.await?.filter(|stored| matches!(stored, Checksum::Composite { kind: CrcKind::Crc32c, .. })))
}

async fn crc32c_of_source(Files { worker, pair, source, .. }: &Files<'_>) -> Result<Checksum, CopyError> {
    let len = pair.source.len;
    match source::checksum(source, ChecksumOptions { len, combine_mode: CombineMode::Composite, seen: None }).await? {
        Some(stored @ Checksum::Composite { kind: CrcKind::Crc32c, .. }) => Ok(stored),
        _ => crc32c(worker, source, &pair.source, len, Side::Source).await,
    }
}

fn part_tag(copy: &FileCopy, chunked: &ChunkedFile, index: usize) -> String {
    format!("{}.{}.{index}", copy.tag(), chunked.range_len)
}

pub async fn copy_range(task: &TaskContext<'_>, chunked: ChunkedFile, index: usize) {
    let Some(target) = &task.worker.target else { return };
    let copied = async {
        let files = &Files::of(task.worker, chunked.pair.clone())?;
        let copy = FileCopy { task, target, files, claim: None };
        match &chunked.upload {
            Some(upload) => upload_range(&copy, upload, chunked.range(index)).await,
            None => write_part(&copy, part_tag(&copy, &chunked, index), chunked.range(index)).await,
        }
    };
    match copied.await {
        Ok(reused) => task.report.lock().counters.bytes_reused += if task.worker.spec.is_resumed { reused } else { 0 },
        Err(error) => drop(ends_the_task(task, &chunked, error)),
    }
}

fn ends_the_task(task: &TaskContext, chunked: &ChunkedFile, error: CopyError) -> bool {
    if spoils_the_parts(task, &error) {
        tracing::warn!("{} will be copied in one stream: {}", chunked.pair.item.source, error.into_cause());
        return false;
    }
    task.report.on_failure(&chunked.pair.item, error).is_none()
}

/// Whether the parts are useless after this error. They are kept if another host or a resumed job can go on.
fn spoils_the_parts(task: &TaskContext, error: &CopyError) -> bool {
    match error.kind() {
        None | Some(ErrorKind::Unreachable) => false,
        Some(kind) => kind != ErrorKind::Disconnected || !task.report.may_give_up(),
    }
}

/// A part gets its name only when it is verified. Returns the bytes that were there already.
async fn write_part(copy: &FileCopy<'_>, tag: String, range: Range<u64>) -> Result<u64, CopyError> {
    let (worker, mut file) = (copy.files.worker, copy.new_copy(WriteAs::Hidden, Some(tag.clone())));
    file.len = range.end - range.start;
    let (mut pending, mut meter) = (copy.target.begin(&worker.link, file), worker.meter.start(range.start));
    let result = async {
        let attributes = copy.files.attributes().await?;
        if copy.task.is_redo {
            copy.target.take_kept(&mut pending, &tag).await?;
        }
        let (_, proof) = copy.fill(&mut pending, range.clone(), &attributes, None, &mut meter).await?;
        copy.read_back(range.clone(), &pending.path, proof).await?;
        meter.reach(range.end);
        copy.target.keep(&pending).await?;
        Ok(pending.start)
    }
    .await;
    // The job goes on after such an error, and its join would take a kept part for a verified one.
    if result.as_ref().is_err_and(|error| spoils_the_parts(copy.task, error)) {
        pending.never_keep();
    }
    copy.target.end(pending, result.as_ref().err()).await;
    result
}

/// Returns the bytes that were there already.
async fn upload_range(copy: &FileCopy<'_>, upload: &Upload, range: Range<u64>) -> Result<u64, CopyError> {
    let Files { worker, pair, destination, .. } = copy.files;
    let (mut meter, mut missing) = (worker.meter.start(range.start), vec![range.clone()]);
    if copy.task.is_redo {
        let parts = destination.cannot("write", destination.multipart()?.parts(destination.path(), upload).await)?;
        for part in parts.into_iter().filter(|part| range.contains(&part.start)) {
            let rest = missing.pop().unwrap_or_default();
            missing.extend([rest.start..part.start, part.end..rest.end]);
        }
    }
    meter.show(&pair.item);
    for run in missing.iter().filter(|run| !run.is_empty()).cloned() {
        worker.link.check()?;
        if let Some(original) = copy.original() {
            worker.meter.time(Limit::Target, copy.target.copy_range(destination, upload, original, run)).await?;
            continue;
        }
        let mut content = FileContent::open(copy.files, run.clone(), &mut meter).await?;
        let (first, mut writer) = (content.next().await?, copy.target.range_writer(destination, upload, run).await?);
        send(&mut content, first, &mut *writer, None, &worker.meter, |_, flow| destination.cannot("write", flow))
            .await?;
        if destination.cannot("write", worker.meter.time(Limit::Target, writer.close()).await)? == Evidence::Unchecked {
            destination.cannot::<()>("write", Err(Error::other("the store checks no checksum of a part")))?;
        }
    }
    meter.reach(range.end);
    Ok(range.end - range.start - missing.iter().map(|run| run.end - run.start).sum::<u64>())
}

pub async fn join(task: &TaskContext<'_>, chunked: ChunkedFile) {
    let (Some(target), pair) = (&task.worker.target, &chunked.pair) else { return };
    // A worker that was lost may have published the file.
    let mut tries = Tries::new(task.worker.meter.start(pair.source.len), true);
    (tries.reason, tries.may_be_published) = (Some(chunked.reason), task.is_redo && pair.existing.is_none());
    let joined = async {
        let files = &Files::of(task.worker, pair.clone())?;
        let copy = FileCopy { task, target, files, claim: None };
        let proof = match &chunked.upload {
            Some(upload) => join_upload(&copy, upload, &mut tries).await?,
            None => join_parts(&copy, &chunked, &mut tries).await?,
        };
        file::remember(task, files, true).await;
        task.report.account_for(pair, file::record(files, Action::Copy, chunked.reason, Some(proof)));
        Ok(())
    };
    match joined.await.map_err(|error| ends_the_task(task, &chunked, error)) {
        Ok(()) => {
            file::claim_replaced(task, pair);
            tries.meter.finish(Amount::file(pair.source.len));
        }
        Err(false) => file::entry(task, &pair.item, None, Some(tries)).await,
        Err(true) => {}
    }
}

async fn join_upload(copy: &FileCopy<'_>, upload: &Upload, tries: &mut Tries<'_>) -> Result<Proof, CopyError> {
    let Files { worker, pair, source, destination } = copy.files;
    // Nothing has verified the parts that were kept. An object's version, though, changes with its content.
    let (len, is_continued, mut expected) = (pair.source.len, copy.task.is_redo && !source.is_object(), None);
    let old_sidecar = copy.old_sidecar().await?;
    let completed = async {
        expected = match is_continued {
            true => Some(crc32c_of_source(copy.files).await?),
            false => expected_crc(copy).await?,
        };
        source::check_unchanged(source, &pair.source).await?;
        tries.may_be_published = true;
        copy.target.complete_upload(&worker.link, &copy.new_copy(WriteAs::Copy, None), upload, expected).await
    }
    .await;
    if completed.as_ref().err().is_none_or(|error| spoils_the_parts(copy.task, error)) {
        copy.target.end_upload(&worker.link, destination, &upload.id, completed.is_ok()).await;
    }
    completed?;
    if is_continued && !has_checksum(worker, destination, len, expected.as_slice()).await? {
        copy.accept(copy.files.compare(0..len, destination, None).await?, destination).await?;
    }
    copy.verify_pieces(destination).await?;
    sidecars::remove_if_superseded(old_sidecar, destination).await?;
    // An upload has the attributes from when it was begun, which may have been in an earlier run.
    if copy.task.is_redo && worker.spec.keeps_attributes {
        file::update_attributes(copy, &look_at_copy(destination).await?).await?;
    }
    let proof = if copy.original().is_some() { Proof::ServerCopy } else { Proof::StoreChecksum };
    copy.read_back(0..len, destination, proof).await
}

async fn join_parts(copy: &FileCopy<'_>, chunked: &ChunkedFile, tries: &mut Tries<'_>) -> Result<Proof, CopyError> {
    let (Files { worker, pair, source, destination }, target) = (copy.files, copy.target);
    let tags: Vec<String> = (0..chunked.range_count()).map(|index| part_tag(copy, chunked, index)).collect();
    let mut pending = target.begin(&worker.link, copy.new_copy(WriteAs::Hidden, Some(copy.tag())));
    let result = async {
        let attributes = copy.files.attributes().await?;
        worker.link.check()?;
        target.take_kept(&mut pending, &tags[0]).await?;
        let do_not_add_up =
            || destination.cannot::<()>("join", Err(Error::new(ErrorKind::Corrupt, "the parts do not add up")));
        if pending.start != chunked.range_len {
            do_not_add_up()?;
        }
        // A part that is too short would put those after it in the wrong place.
        let kept = target.kept(destination, &copy.tag());
        let parts = destination.parent().children(kept.uri.name()).await?;
        let is_whole = |(index, tag): (usize, &String)| {
            let (part, range) = (target.kept(destination, tag), chunked.range(index));
            parts.iter().any(|(name, status)| name == part.uri.name() && status.len == range.end - range.start)
        };
        if !tags.iter().enumerate().skip(1).all(is_whole) {
            do_not_add_up()?;
        }
        target.join(&pending, &tags[1..]).await?;
        source::check_unchanged(source, &pair.source).await?;
        // Each part was verified, so the length proves the rest: concat moves blocks, not bytes.
        let status = look_at_copy(&pending.path).await?;
        if status.len != pair.source.len {
            do_not_add_up()?;
        }
        match copy.task.is_redo {
            // Nothing has verified the parts that were kept.
            true => copy.accept(copy.files.compare(0..status.len, &pending.path, None).await?, &pending.path).await?,
            false => copy.verify_pieces(&pending.path).await?,
        }
        target.publish(&mut pending, &status, &attributes).await
    }
    .await;
    tries.may_be_published |= pending.may_be_published;
    target.end(pending, result.as_ref().err()).await;
    if result.as_ref().is_err_and(|error| spoils_the_parts(copy.task, error)) {
        target.discard_kept(destination, &tags).await;
    }
    result.map(|()| worker.spec.options.verify.proof())
}
