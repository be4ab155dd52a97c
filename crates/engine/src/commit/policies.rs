//! `--preserve-policies` for directories. They are set before any file is copied, since a policy places the blocks.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use store::{ErrorKind, Uri};

use super::Commit;
use crate::context::JobContext;
use crate::listing::{LISTING, records};
use crate::model::{Event, FileResult, JobError, Mode, Policies, Reason, Record, Save, keys};
use crate::target::{CALLS_AT_ONCE, read_policies};

/// What remains to be done for a directory after [`begin`].
pub enum Left {
    /// For the commit: a quota that could fail the copy, or a directory whose name is still taken.
    ToSet(String, Policies),
    /// A difference that a check has found.
    Difference(Box<Record>),
}

/// `moved` are the keys to which a snapshot job has moved entries.
pub async fn begin(context: &JobContext, moved: Vec<String>, save: &Save) -> Result<Vec<Left>, JobError> {
    let JobContext { spec, scratch, .. } = context;
    let top = spec.unlisted_top().map(|root| Ok((String::new(), root.source.clone())));
    // A snapshot job does not list every directory whose quota counts what it changes.
    let mut above = BTreeSet::new();
    if spec.snapshots.is_some() {
        for key in records(&scratch.join(LISTING))?.map(|record| record.map(|it| it.0)).chain(moved.into_iter().map(Ok))
        {
            above.extend(keys::ancestry(&key?).skip(1).filter(|key| !key.is_empty()).map(str::to_owned));
        }
    }
    let above_keys = above.clone();
    let above = above.into_iter().filter_map(|key| Some(Ok((key.clone(), spec.snapshots.as_ref()?.data().join(&key)))));
    let listed = records(&scratch.join(LISTING))?.filter(|record| !matches!(record, Ok((_, it)) if !it.is_directory));
    let listed = listed.filter(|record| !matches!(record, Ok((key, _)) if above_keys.contains(key))).map(|record| {
        let (key, status) = record?;
        Ok::<_, JobError>((key, Uri::parse(&status.path)?))
    });
    let (mut directories, mut left) = (top.into_iter().chain(above).chain(listed).peekable(), Vec::new());
    // A directory inherits from its parent, so only neighbours of one depth go at once.
    while let Some(first) = directories.next().transpose()? {
        let depth = keys::depth(&first.0);
        let next = || directories.next_if(|next| matches!(next, Ok((key, _)) if keys::depth(key) == depth))?.ok();
        let batch: Vec<_> = [first].into_iter().chain(std::iter::from_fn(next)).take(CALLS_AT_ONCE).collect();
        let done = try_join_all(batch.into_iter().map(|(key, source)| begin_one(context, key, source, save))).await?;
        left.extend(done.into_iter().flatten());
    }
    Ok(left)
}

async fn begin_one(context: &JobContext, key: String, source: Uri, save: &Save) -> Result<Option<Left>, JobError> {
    let JobContext { spec, stores, target_stores, target, .. } = context;
    let (status, wanted) = match read_policies(&stores.locate(&source)?).await {
        Ok(Some(found)) => found,
        // A worker reports a source that is gone, and the listing one that cannot be read.
        Ok(None) => return Ok(None),
        Err(error) if spec.copy.options.ignore_failures && error.kind == ErrorKind::PermissionDenied => {
            tracing::warn!("ignored because of -i: {error}");
            return Ok(None);
        }
        Err(error) => return Err(error.into()),
    };
    if let Some(target) = target {
        let is_done = target.begin_policies(&key, &status, &wanted, save).await?;
        return Ok((!is_done).then_some(Left::ToSet(key, wanted)));
    }
    debug_assert!(spec.copy.mode == Mode::Check);
    let present = read_policies(&target_stores.locate(&spec.target.join(&key))?).await?;
    let Some((_, present)) = present.filter(|(_, present)| *present != wanted) else { return Ok(None) };
    let name = if present.storage == wanted.storage { "quota" } else { "storage policy" };
    let record = Record::new(key, Some(source), 0, FileResult::Differs, Reason::Attributes);
    Ok(Some(Left::Difference(
        Record { is_directory: true, detail: Some(format!("the {name} differs")), ..record }.into(),
    )))
}

pub async fn finish(commit: &mut Commit<'_>) -> Result<(), JobError> {
    let Some(target) = &commit.context.target else { return Ok(()) };
    let mut result = Ok(());
    for (key, wanted) in std::mem::take(&mut commit.state.policies) {
        result = result.and(target.finish_policies(&key, &wanted).await);
    }
    result?;
    if !commit.state.facts.lifted_quotas.is_empty() {
        commit.state.record(Event::QuotasSet)?;
    }
    Ok(())
}
