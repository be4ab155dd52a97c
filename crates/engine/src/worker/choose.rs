//! Asks the stores for the facts that [`decide`] needs, and refuses a decision that an open file would spoil.

use store::Error;

use super::decide::{Action, Comparison, StoreFacts, decide};
use super::pairing::Files;
use super::source;
use crate::model::{CopyError, Existing, Mode, Placement, Reason, Role};
use crate::target::refuse_open;

pub async fn choose(files: &Files<'_>) -> Result<(Action, Reason), CopyError> {
    let (spec, pair, can) = (&files.worker.spec, &files.pair, files.destination.store.properties());
    let facts = StoreFacts {
        block_size: files.preserved_block_size().filter(|_| can.blocks),
        can_append: can.append,
        lacks_checksums: !can.checksums || !files.source.store.properties().checksums,
        time_rounding: if files.source.is_object() { 1000 } else { 0 },
    };
    let (mut decision, mut contents) = (decide(spec, pair, facts, None), None);
    if let (Action::Compare { must_know }, _) = decision {
        contents = Some(files.compare_existing(must_know).await?);
        decision = decide(spec, pair, facts, contents);
    }
    let is_kept = spec.options.existing == Existing::Keep && pair.existing.is_some() && !pair.is_own_copy;
    if writes(files, decision.0) && is_kept && pair.item.role == Role::Needed {
        return Err(Error::refused(format!("{} differs; -update would replace it", files.destination)).into());
    }
    refuse_open_files(files, decision.0, contents).await.map(|()| decision)
}

fn writes(files: &Files, action: Action) -> bool {
    matches!(action, Action::Copy | Action::Append) && files.worker.spec.mode != Mode::Check
}

async fn refuse_open_files(files: &Files<'_>, action: Action, contents: Option<Comparison>) -> Result<(), CopyError> {
    let (spec, pair, writes) = (&files.worker.spec, &files.pair, writes(files, action));
    // A dry run ignores that the job's own file is open, since a real run would have closed it first.
    if writes && pair.existing.is_some() && !(spec.mode == Mode::DryRun && pair.is_own_copy) {
        refuse_open(&files.destination).await?;
    }
    if pair.source.is_directory || pair.source.is_open {
        return Ok(());
    }
    let is_equal = matches!(action, Action::Skip(Some(_)));
    // An open file's length counts only its full blocks, so it may seem equal to a copy of just those blocks.
    let may_be_longer = pair.source.len.is_multiple_of(pair.source.block_size.max(1));
    if writes || may_be_longer && is_equal {
        source::refuse_open_in_snapshot(&files.source).await?;
    }
    // Reading a source reveals that it is open. Ask where nothing is read, as for an empty file, which may only seem
    // so.
    let is_empty = pair.source.len == 0 && is_equal;
    let is_unread = (!writes || spec.mode == Mode::DryRun) && matches!(contents, None | Some(Comparison::Unknown));
    if is_empty || spec.is_live && is_unread && pair.item.role == Role::Unplanned {
        source::refuse_open(&files.source).await?;
    }
    // A try that could neither close nor remove its file has left it open.
    let is_own_in_place = pair.is_own_copy && spec.options.placement == Placement::Direct && spec.mode == Mode::Copy;
    if is_empty && spec.options.delete_sources || is_equal && is_own_in_place {
        refuse_open(&files.destination).await?;
    }
    Ok(())
}
