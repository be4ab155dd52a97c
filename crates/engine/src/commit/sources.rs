//! `--deleteOnSuccess`: deletes the sources whose copies are published, if they are closed and unchanged.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use store::{Error, ErrorKind, Kind, Location, Status, Uri, pause_if_uncertain};

use super::Commit;
use crate::context::JobContext;
use crate::model::{FileResult, JobError, JobResult, Reason, Record, Version, starts_with};
use crate::target::{CALLS_AT_ONCE, sidecars};

#[derive(Clone, PartialEq)]
enum Verdict {
    Deleted,
    WasGone,
    Kept(&'static str),
}

pub async fn delete_sources(commit: &mut Commit<'_>, result: &JobResult) -> Result<(), JobError> {
    let (context @ JobContext { spec, target, .. }, state) = (commit.context, &mut *commit.state);
    if !spec.copy.options.delete_sources {
        return Ok(());
    }
    state.flush()?;
    let due =
        || Ok::<_, JobError>(state.journal.records()?.filter(|it| it.as_ref().ok().is_none_or(Record::lets_source_go)));
    let (count, records, listed) = (due()?.count() as u64, due()?, state.progress.listed.files);
    if let Some(cap) = spec.max_delete.filter(|_| count > 0) {
        // A failed run is judged as if all listed files would go, or several could together exceed the cap.
        cap.check(if *result == JobResult::Succeeded { count } else { listed.max(count) }, listed, "the source")?;
    }
    if let Some(target) = target.as_ref().filter(|_| count > 0) {
        tracing::info!("deleting {count} sources");
        target.sync().await?;
    }
    let links = judge_links(context, due()?).await?;
    let is_judged = |record: &std::io::Result<Record>| {
        record.as_ref().is_ok_and(|record| record.source.as_ref().is_some_and(|source| links.contains_key(source)))
    };
    let records = due()?.filter(is_judged).chain(records.filter(|record| !is_judged(record)));
    let links = &links;
    let delete = |record: std::io::Result<Record>| async move {
        let record = record?;
        let verdict = match &record.source {
            Some(source) => delete_one(context, source, &record, links.get(source).cloned()).await,
            None => Ok(Verdict::WasGone),
        };
        Ok::<_, JobError>((record, verdict))
    };
    let (mut deletions, mut first_error) = (stream::iter(records).map(delete).buffer_unordered(CALLS_AT_ONCE), None);
    while let Some(deletion) = deletions.next().await {
        let (Record { key, source, len, .. }, verdict) = deletion?;
        match verdict {
            Ok(Verdict::Deleted) => state
                .count_and_record(Record::new(key, source, len, FileResult::Deleted, Reason::SourceDeleted), true)?,
            Ok(Verdict::WasGone) => {}
            Ok(Verdict::Kept(why)) => {
                let source = source.map(|source| source.to_string()).unwrap_or_default();
                state.progress.notice(format!("The source {source} is not deleted: {why}"));
            }
            Err(error) if error.kind == ErrorKind::Unreachable => return Err(error.into()),
            Err(error) if spec.copy.options.ignore_failures || first_error.is_some() => {
                state.progress.notice(error.message)
            }
            Err(error) => first_error = Some(error),
        }
    }
    first_error.map_or(Ok(()), |error| Err(error.into()))
}

// Links are judged first, since that is impossible once the file that they lead to is deleted.
async fn judge_links(
    context: &JobContext,
    records: impl Iterator<Item = std::io::Result<Record>>,
) -> Result<BTreeMap<Uri, store::Result<Verdict>>, JobError> {
    let mut links = BTreeMap::new();
    if !context.spec.roots.iter().any(|root| root.source.scheme == "file") {
        return Ok(links);
    }
    for record in records {
        let record = record?;
        if let Some(source) = &record.source
            && is_link(context, source).await
        {
            links.insert(source.clone(), judge(context, source, &record).await);
        }
    }
    Ok(links)
}

async fn is_link(context: &JobContext, source: &Uri) -> bool {
    let store = context.stores.get(source).ok().and_then(|store| store.without_links_below(&source.parent().path));
    let Some(store) = store else { return false };
    store.stat(&source.path).await.is_ok_and(|status| status.is_some_and(|status| status.len == Status::LINK_LEN))
}

async fn delete_one(
    context: &JobContext,
    source: &Uri,
    record: &Record,
    judged: Option<store::Result<Verdict>>,
) -> store::Result<Verdict> {
    let place = context.stores.locate(source)?;
    // Look for the sidecar first: the delete is conditional on the last version seen, which must be the judged one.
    let may_have_sidecar = context.target.as_ref().is_some_and(|target| target.stores_attributes_at(&place));
    let sidecar = if may_have_sidecar { sidecars::current(&place).await? } else { None };
    let verdict = match judged {
        Some(verdict) => verdict?,
        None => judge(context, source, record).await?,
    };
    if verdict == Verdict::Deleted && context.target.is_some() {
        place.cannot(
            "delete the source",
            pause_if_uncertain(place.store.delete(place.path(), Kind::File).await).await,
        )?;
        sidecars::remove_unless_named(sidecar, &place, None).await?;
    }
    Ok(verdict)
}

async fn judge(context: &JobContext, source: &Uri, record: &Record) -> store::Result<Verdict> {
    let source = context.stores.locate(source)?;
    let copy = match &context.target {
        Some(target) => Some((target, target.locate(&record.key)?)),
        None => None,
    };
    let copied = match &copy {
        Some((_, copy)) => copy.stat().await?,
        None => None,
    };
    if source.is_open().await? {
        return Ok(Verdict::Kept("it is open for writing"));
    }
    let Some(now) = source.stat().await? else { return Ok(Verdict::WasGone) };
    // Between two runs, a file may have been edited and given back its time.
    let has_same_bytes = async || match record.crc32c.filter(|_| record.reason == Reason::DoneEarlier) {
        Some(crc32c) => starts_with(&source, &now, now.len, crc32c).await,
        None => Ok(true),
    };
    if record.version != Some(Version::of(&now)) || !has_same_bytes().await? {
        return Ok(Verdict::Kept("it has changed since it was copied"));
    }
    if let Some((target, copy)) = &copy {
        let Some(copied) = copied.filter(|copied| copied.len == now.len || context.spec.copy.conversion.is_some())
        else {
            return Ok(Verdict::Kept("its copy is no longer there"));
        };
        if target.is_one_entry((&source, &now), (copy, &copied)).await? {
            return source.cannot(
                "delete the source",
                Err(Error::refused(format!("{copy} is the same file under another name"))),
            );
        }
    }
    if is_behind_link(context, &source).await? {
        return Ok(Verdict::Kept("it lies behind a symbolic link to a directory"));
    }
    Ok(Verdict::Deleted)
}

/// A file behind a link is copied, but it lies outside the tree that the user has asked to empty.
async fn is_behind_link(JobContext { spec, stores, .. }: &JobContext, source: &Location) -> store::Result<bool> {
    let directory = source.parent();
    let root = spec.roots.iter().find_map(|root| Some((&root.source, directory.uri.path_below(&root.source)?)));
    match root.filter(|(_, below)| !below.is_empty() && source.store.without_links_below(source.path()).is_some()) {
        Some((root, below)) => Ok(directory.canonical().await? != stores.locate(root)?.canonical().await?.join(below)),
        None => Ok(false),
    }
}
