//! `--deleteOnSuccess`: deletes the sources whose copies are published, if they are closed and unchanged.

use futures::{StreamExt, stream};
use store::{Status, Uri};

use super::CALLS_AT_ONCE;
use crate::coordinator::{Ledger, Setting};
use crate::error::Context;
use crate::{Fate, JobError, Mode, Reason, Record};

enum Verdict {
    Deleted,
    WasGone,
    Kept(&'static str),
}

/// A job that has failed does this too, so that its next run does not merge the same files again.
pub async fn delete_sources(setting: &Setting, ledger: &mut Ledger) -> Result<(), JobError> {
    let Setting { spec, stores, .. } = setting;
    if !spec.copy.options.delete_sources || std::mem::replace(&mut ledger.has_deleted_sources, true) {
        return Ok(());
    }
    // A later attempt must know that these sources are done, and not missing.
    ledger.save_journal().await?;
    let movable = || {
        let is_movable = |record: &Record| record.movable.is_some() && !record.is_provisional;
        Ok::<_, JobError>(
            setting.journal().records()?.filter(move |record| record.as_ref().ok().is_none_or(is_movable)),
        )
    };
    let count = movable()?.count() as u64;
    if let Some(cap) = spec.max_delete {
        cap.check(count, ledger.progress.listed.files, "the source")?;
    }
    if count > 0 && spec.copy.mode == Mode::Copy {
        stores.get(&spec.target)?.make_durable(&spec.target.path).await.cannot("sync", &spec.target)?;
    }
    let delete = |record: std::io::Result<Record>| async move {
        let record = record?;
        let verdict = match record.source.as_ref().zip(record.movable.as_deref()) {
            Some((source, seen)) => delete_one(setting, source, seen).await.cannot("delete the source", source),
            None => Ok(Verdict::WasGone),
        };
        Ok::<_, JobError>((record, verdict))
    };
    let (mut deletions, mut first_error) = (stream::iter(movable()?).map(delete).buffer_unordered(CALLS_AT_ONCE), None);
    while let Some(deletion) = deletions.next().await {
        let (Record { key, source, len, .. }, verdict) = deletion?;
        match verdict {
            Ok(Verdict::Deleted) => ledger.settle(&Record::new(key, source, len, Fate::Deleted, Reason::Moved))?,
            Ok(Verdict::WasGone) => {}
            Ok(Verdict::Kept(why)) => {
                let source = source.map(|source| source.to_string()).unwrap_or_default();
                ledger.progress.notice(format!("The source {source} is not deleted: {why}"));
            }
            Err(error) if error.kind == store::ErrorKind::Unreachable => return Err(error.into()),
            Err(error) if spec.copy.options.ignore_failures || first_error.is_some() => {
                ledger.progress.notice(error.message)
            }
            Err(error) => first_error = Some(error),
        }
    }
    first_error.map_or(Ok(()), |error| Err(error.into()))
}

async fn delete_one(setting: &Setting, source: &Uri, seen: &Status) -> store::Result<Verdict> {
    let store = setting.stores.get(source)?;
    match store.stat(&source.path).await? {
        None => Ok(Verdict::WasGone),
        Some(now) if !now.is_same_version(seen) => Ok(Verdict::Kept("it has changed since it was copied")),
        Some(_) if store.is_open(&source.path).await? => Ok(Verdict::Kept("it is open for writing")),
        Some(_) if setting.spec.copy.mode != Mode::Copy => Ok(Verdict::Deleted),
        Some(_) => store.delete_file(&source.path).await.map(|()| Verdict::Deleted),
    }
}
