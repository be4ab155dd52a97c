//! Finishes directories. This comes last, since writing into a directory changes its time, and deleting may empty it.

use std::io;
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use hadoop_io::listing::{Record, Sorted, sort};
use store::{ErrorKind, Status};

use crate::context::JobContext;
use crate::listing::{Entry, LISTING, key_and_kind, records};
use crate::model::{JobError, Placement, blocking, keys};
use crate::target::{Attributes, CALLS_AT_ONCE, Target};

pub async fn finish(context: &JobContext, target: &Target) -> Result<(), JobError> {
    let root = target.locate("")?;
    // An atomic job that copies nothing still has a target, unless that was to be a file.
    if context.spec.copy.options.placement == Placement::Atomic
        && !context.spec.is_file_to_file()
        && root.stat().await?.is_none()
    {
        target.make_top(true, None, false).await?;
    }
    if root.store.properties().implied_directories || root.store.is_in_mount_table(root.path()) {
        mark_empty(context, target).await?;
    }
    set_attributes(context, target).await
}

/// Where directories are implied by what they hold, an empty one needs a marker.
async fn mark_empty(context: &JobContext, target: &Target) -> Result<(), JobError> {
    let scratch = context.scratch.clone();
    let outline = blocking(move || Ok(sort_outline(&scratch.join(LISTING), &scratch)?)).await?;
    let mark = |key: io::Result<String>| async move { Ok::<_, JobError>(target.mark_directory(&key?).await?) };
    stream::iter(empty_directories(outline)).map(mark).buffer_unordered(CALLS_AT_ONCE).try_collect().await
}

/// Enough of the listing to find empty directories: all directories and a sample of their files, in tree order.
fn sort_outline(listing: &Path, scratch: &Path) -> io::Result<Sorted> {
    let mut last_file = String::new();
    let mut is_telling = |(key, status): &Record| {
        let is_new_parent = !status.is_directory && keys::parent(key) != keys::parent(&last_file);
        if is_new_parent {
            last_file.clone_from(key);
        }
        status.is_directory || is_new_parent
    };
    let outline = records(listing)?.filter(|record| record.as_ref().ok().is_none_or(&mut is_telling));
    sort(outline.map(|record| record.map(key_and_kind)), keys::tree_order, scratch)
}

fn empty_directories(outline: Sorted) -> impl Iterator<Item = io::Result<String>> {
    let mut outline = outline.peekable();
    std::iter::from_fn(move || {
        loop {
            let key = match outline.next()? {
                Ok((_, status)) if !status.is_directory => continue,
                Ok((key, _)) => key,
                Err(error) => return Some(Err(error)),
            };
            // A file may have the same key.
            while outline.next_if(|next| matches!(next, Ok((next, _)) if *next == key)).is_some() {}
            if outline.peek().is_none_or(|next| matches!(next, Ok((next, _)) if !keys::is_at_or_below(next, &key))) {
                return Some(Ok(key));
            }
        }
    })
}

async fn set_attributes(context: &JobContext, target: &Target) -> Result<(), JobError> {
    if !Attributes::concern_directories(&context.spec.copy) {
        return Ok(());
    }
    // A directory that its owner cannot enter would lock us out of its subdirectories, so those come last, deepest
    // first.
    let mut locking = Vec::new();
    let directories = records(&context.scratch.join(LISTING))?.filter_map(|record| match record {
        Ok((_, status)) if !status.is_directory => None,
        Ok(record) if record.1.permission & 0o100 == 0 => {
            locking.push(record);
            None
        }
        record => Some(record.map_err(JobError::from).and_then(Entry::from_record)),
    });
    let calls = stream::iter(directories).map(|entry| async { set_one(context, target, entry?).await });
    calls.buffer_unordered(CALLS_AT_ONCE).try_collect::<()>().await?;
    locking.sort_by_key(|(key, _)| std::cmp::Reverse(key.len()));
    for record in locking {
        set_one(context, target, Entry::from_record(record)?).await?;
    }
    // A bucket keeps the top's attributes also without `-updateRoot`, and a copy back that makes the top restores them.
    let is_backup = target.stores_attributes_at(&target.locate("")?);
    if let Some(root) = context.spec.unlisted_top()
        && (is_backup
            || !context.spec.target_existed && target.stores_attributes_at(&context.stores.locate(&root.source)?))
        && let Some(status) = context.stores.locate(&root.source)?.stat().await?.filter(|it| it.is_directory)
    {
        set_one(context, target, Entry { key: String::new(), source: root.source.clone(), status }).await?;
    }
    Ok(())
}

/// Mode, owner and times are those of the listing. ACLs and xattrs are read now.
async fn set_one(context: &JobContext, target: &Target, Entry { key, source, status }: Entry) -> Result<(), JobError> {
    let (spec, status) = (&context.spec.copy, Status { has_acl: context.spec.copy.options.preserve.acl, ..status });
    let (source, is_backup) = (context.stores.locate(&source)?, target.stores_attributes_at(&target.locate(&key)?));
    let read = async {
        let mut status = status;
        // A listing has no field for the erasure-coding policy.
        if is_backup && spec.options.preserve.erasure_coding && source.store.properties().erasure_coding {
            status.erasure_policy = source.stat().await?.ok_or_else(store::Error::not_found)?.erasure_policy;
        }
        Attributes::read(spec, &source, &status).await
    };
    match read.await {
        Err(error) if spec.is_live && error.is_missing() => Ok(()),
        Err(error)
            if spec.options.ignore_failures && (error.is_missing() || error.kind == ErrorKind::PermissionDenied) =>
        {
            Ok(())
        }
        attributes => Ok(target.finish_directory(&key, &attributes?).await?),
    }
}
