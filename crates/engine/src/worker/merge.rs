//! An output that is made from one or more inputs. The journal has it before it gets its name, so it is made once.

use std::ops::Range;

use futures::TryStreamExt;
use store::{Checksum, CrcKind, Error, ErrorKind, Evidence, NewFile, Status};

use super::compare::look_at_copy;
use super::copy::FileCopy;
use super::hashing::{Side, crc32c};
use super::merged_content::{Group, MergedContent};
use super::pairing::Files;
use super::retries::Retries;
use super::task::TaskContext;
use super::verify::{has_checksum, mismatch};
use crate::model::transfer::{Content, send};
use crate::model::{Amount, Conversion, CopyError, Event, FileMeter, Item, Limit, Output, Pair, Proof, Reason, Verify};
use crate::target::{NewCopy, Pending, WriteAs, holds, refuse_open, sidecars};

/// An output with more input than this needs large buffers, so only a few such are merged at once.
const LIGHT_BYTES: u64 = 256 << 10;
/// How many inputs a light and a heavy merge read ahead.
const LIGHT_INPUTS_AHEAD: usize = 4;
const HEAVY_INPUTS_AHEAD: usize = 48;

struct Merge<'a> {
    task: &'a TaskContext<'a>,
    group: Group<'a>,
    claimed_lens: &'a [u64],
    /// The outputs that failed tries may have published.
    unconfirmed: Vec<Output>,
    /// The input that the last failure is blamed on. If there is none, the whole group fails.
    culprit: Option<Item>,
}

/// `items` share their key, and `more` are the ranges of the listing that hold further inputs.
pub async fn merge(task: &TaskContext<'_>, conversion: Conversion, items: &[Item], more: &[Range<u64>]) {
    let (worker, first) = (task.worker, &items[0]);
    if let Some(output) = first.earlier.as_ref().and_then(|earlier| earlier.output.clone()) {
        return account_for(task, output, Some(Proof::Checksum), worker.meter.start(0));
    }
    let is_heavy = !more.is_empty() || items.iter().map(|item| item.len).sum::<u64>() > LIGHT_BYTES;
    // A file that is extended is its own first input.
    let old_len = (first.source == worker.spec.work_path.join(&first.key)).then_some(first.len);
    let items = &items[usize::from(old_len.is_some())..];
    let ahead = if is_heavy { HEAVY_INPUTS_AHEAD } else { LIGHT_INPUTS_AHEAD };
    let group = Group { worker, conversion, key: &first.key, old_len, items, more, ahead, left_out: Vec::new() };
    let mut merge = Merge { task, group, claimed_lens: first.claimed_lens(), unconfirmed: Vec::new(), culprit: None };
    let (mut meter, mut retries) = (worker.meter.start(0), Retries::new());
    loop {
        let result = async {
            let _turn = worker.link.wait(if is_heavy { &worker.heavy_merges } else { &worker.slots }.take()).await?;
            Box::pin(merge.try_once(&mut meter)).await
        };
        let error = match result.await {
            Ok(Some((output, proof))) => return account_for(task, output, proof, meter),
            Ok(None) => break,
            Err(error) if retries.pause_after(&error, task).await => continue,
            Err(error) => error,
        };
        let culprit = merge.culprit.take();
        let Some(failure) = task.report.on_failure(culprit.as_ref().unwrap_or(first), error) else { return };
        if culprit.is_none() {
            let cause = failure.detail.unwrap_or_default();
            let Ok(pages) = merge.group.pages().try_collect::<Vec<_>>().await else { return };
            merge.group.left_out.extend(pages.iter().flatten().map(|item| item.failure(&cause)));
            break;
        }
        merge.group.left_out.push(failure);
        retries = Retries::new();
    }
    meter.finish(merge.group.left_out.iter().fold(Amount::default(), |sum, input| sum + Amount::file(input.len)));
    merge.group.left_out.into_iter().for_each(|failure| task.report.leave_out(failure));
}

fn account_for(task: &TaskContext, output: Output, proof: Option<Proof>, meter: FileMeter) {
    let Output { id, key, len, old_len, inputs, left_out, .. } = output;
    tracing::debug!("merged {} files into {}", inputs.files, task.worker.spec.work_path.join(&key));
    meter.finish(left_out.iter().fold(inputs, |sum, input| sum + Amount::file(input.len)));
    left_out.into_iter().for_each(|failure| task.report.leave_out(failure));
    let mut report = task.report.lock();
    report.entries += inputs.files;
    report.counters.copied += inputs;
    report.counters.bytes_expected += inputs.bytes;
    report.counters.bytes_written += len.saturating_sub(old_len.unwrap_or(0));
    report.events.push(Event::Published { id, key, proof });
}

impl Merge<'_> {
    /// Returns the output and its proof, or `None` if all inputs have been left out.
    async fn try_once(&mut self, meter: &mut FileMeter<'_>) -> Result<Option<(Output, Option<Proof>)>, CopyError> {
        let (task, group) = (self.task, &self.group);
        let worker = task.worker;
        self.culprit = None;
        let (destination, existing) = worker.meter.time(Limit::Metadata, task.look_at_target(group.key)).await?;
        let destination = worker.target_stores.locate(&destination)?;
        // A real run would have removed its own stale output first.
        let existing = existing.filter(|file| worker.target.is_some() || !self.claimed_lens.contains(&file.len));
        for output in self.unconfirmed.iter().rev() {
            if holds(&destination, output).await?.is_some() {
                return Ok(Some((output.clone(), Some(Proof::Checksum))));
            }
        }
        destination.cannot("write", check_target_unchanged(group, existing.as_ref()))?;
        let reason = match (group.old_len, &existing) {
            (Some(_), _) => Reason::Grown,
            (None, Some(_)) => Reason::Overwrite,
            (None, None) => Reason::Missing,
        };
        let old_file = existing.clone().filter(|_| group.old_len.is_some()).map(|status| (destination.clone(), status));
        let mut content = MergedContent::new(group, old_file, reason, meter, &mut self.culprit);
        let Some((item, source)) = content.first_input().await? else { return Ok(None) };
        let Some(target) = &worker.target else { return content.dry_run().await.map(|output| Some((output, None))) };

        task.clear_way(target, group.items.first().unwrap_or(&item), existing.is_some()).await?;
        let pair =
            Pair { item, source, destination: destination.uri.clone(), existing, is_own_copy: false, stored: None };
        let files = &Files::of(worker, pair)?;
        let copy = FileCopy { task, target, files, claim: None };
        let mut file = NewCopy { is_extension: group.old_len.is_some(), ..copy.new_copy(WriteAs::Hidden, None) };
        // The output's length is not known yet, so a heavy merge has to count as a large file.
        file.len = if group.ahead == HEAVY_INPUTS_AHEAD { u64::MAX } else { 0 };
        let old_sidecar = copy.old_sidecar().await?;
        let mut pending = target.begin(&worker.link, file);
        let earlier_tries = self.unconfirmed.len();
        let result = write(&copy, &mut pending, content, &mut self.unconfirmed).await;
        if matches!(&result, Err(CopyError::Target(error)) if error.kind == ErrorKind::AlreadyExists) {
            for Output { id, key, .. } in self.unconfirmed.drain(earlier_tries..) {
                drop(worker.link.save(Event::Refused { id, key }));
            }
        }
        target.end(pending, result.as_ref().err()).await;
        if matches!(result, Err(CopyError::Source(_))) && !self.group.conversion.is_grouped {
            self.culprit.get_or_insert_with(|| files.pair.item.clone());
        }
        let (output, proof) = result?;
        sidecars::remove_if_superseded(old_sidecar, &destination).await?;
        Ok(Some((output, Some(proof))))
    }
}

/// The name of a group's part was chosen by what the target held when the job was planned.
fn check_target_unchanged(group: &Group, existing: Option<&Status>) -> store::Result<()> {
    match existing {
        Some(existing) if existing.is_directory => Err(Error::refused("it is a directory")),
        _ if group.conversion.is_grouped && existing.map(|existing| existing.len) != group.old_len => {
            Err(Error::refused("another writer has changed it since the job began"))
        }
        _ => Ok(()),
    }
}

async fn write(
    copy: &FileCopy<'_>,
    pending: &mut Pending<'_>,
    mut content: MergedContent<'_, '_>,
    unconfirmed: &mut Vec<Output>,
) -> Result<(Output, Proof), CopyError> {
    let Files { worker, pair, destination, .. } = copy.files;
    let (attributes, is_grouped) = (copy.files.attributes().await?, content.is_grouped());
    if pair.existing.is_some() {
        refuse_open(destination).await?;
    }
    // Of two jobs that choose one name for their parts, the second must fail.
    let shape = NewFile { overwrite: !is_grouped, ..copy.shape(&attributes) };
    let first = content.next().await?;
    let mut writer = worker.meter.time(Limit::Metadata, copy.target.writer(pending, shape, first.as_ref())).await?;
    let watch = |writer: &dyn store::Writer, flow| {
        pending.watch(writer);
        destination.cannot("write", flow)
    };
    send(&mut content, first, &mut *writer, None, &worker.meter, watch).await?;
    let (output, status) = (content.finish(), Status { modified: -1, ..writer.status().clone() });
    // A group must not be merged twice, so its event is saved first. A single file's output would only be replaced.
    match is_grouped {
        true => drop(worker.link.answer(worker.link.save(Event::Publishing(output.clone()))).await?),
        false => worker.link.record(Event::Publishing(output.clone())),
    }
    worker.link.check()?;
    unconfirmed.push(output.clone());
    let evidence = destination.cannot("close", worker.meter.time(Limit::Target, writer.close()).await)?;
    let proof = verify(copy, pending, &output, evidence).await?;
    copy.target.publish(pending, &status, &attributes).await?;
    Ok((output, proof))
}

/// A merged file has no source to compare with, only the checksum of what was produced.
async fn verify(
    copy: &FileCopy<'_>,
    pending: &Pending<'_>,
    output: &Output,
    evidence: Evidence,
) -> Result<Proof, CopyError> {
    let (worker, path) = (copy.files.worker, &pending.path);
    let produced = Checksum::Composite { kind: CrcKind::Crc32c, crc: output.crc32c };
    if worker.spec.options.verify != Verify::ReadBack {
        if evidence != Evidence::Unchecked {
            return Ok(Proof::StoreChecksum);
        }
        if output.len == 0 || has_checksum(worker, path, output.len, &[produced]).await? {
            return Ok(Proof::Checksum);
        }
    }
    let written = look_at_copy(path).await?;
    if written.len == output.len && crc32c(worker, path, &written, output.len, Side::Target).await? == produced {
        return Ok(Proof::Readback);
    }
    copy.target.reject(path).await?;
    Err(mismatch(&copy.files.source, &copy.files.destination))
}
