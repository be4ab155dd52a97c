//! Finishes directories. This comes last, since writing into a directory changes its time, and deleting may empty it.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Status};

use super::CALLS_AT_ONCE;
use crate::attributes::Attributes;
use crate::coordinator::Setting;
use crate::error::Context;
use crate::listing::{Entry, records};
use crate::{JobError, keys};

/// Where directories are implied by what they hold, an empty one needs a marker.
pub async fn mark_empty(setting: &Setting) -> Result<(), JobError> {
    let (target, store) = (&setting.spec.target, &setting.stores.get(&setting.spec.target)?);
    if !store.capabilities().implied_directories {
        return Ok(());
    }
    let mut parents = HashSet::new();
    for record in records(&setting.listing_path())? {
        keys::ancestry(&record?.0).skip(1).take_while(|key| parents.insert(keys::fingerprint(key))).count();
    }
    let is_empty =
        |(key, status): &hadoop_io::listing::Record| status.is_directory && !parents.contains(&keys::fingerprint(key));
    let empty = records(&setting.listing_path())?.filter(|record| record.as_ref().ok().is_none_or(is_empty));
    let mark = |record: std::io::Result<hadoop_io::listing::Record>| async move {
        let directory = target.join(&record?.0);
        Ok::<_, JobError>(store.make_directory(&directory.path, None).await.cannot("make the directory", &directory)?)
    };
    stream::iter(empty).map(mark).buffer_unordered(CALLS_AT_ONCE).try_collect().await
}

pub async fn set_attributes(setting: &Setting) -> Result<(), JobError> {
    if !Attributes::concern_directories(&setting.spec.copy) {
        return Ok(());
    }
    // A directory that its owner cannot enter would lock us out of those below it.
    let mut locking = Vec::new();
    let directories = records(&setting.listing_path())?.filter_map(|record| match record {
        Ok((_, status)) if !status.is_directory => None,
        Ok(record) if record.1.permission & 0o100 == 0 => {
            locking.push(record);
            None
        }
        record => Some(record.map_err(JobError::from).and_then(Entry::from_record)),
    });
    let calls = stream::iter(directories).map(|entry| async { set_one(setting, entry?).await });
    calls.buffer_unordered(CALLS_AT_ONCE).try_collect::<()>().await?;
    locking.sort_by_key(|(key, _)| std::cmp::Reverse(key.len()));
    for record in locking {
        set_one(setting, Entry::from_record(record)?).await?;
    }
    Ok(())
}

/// Mode, owner and times are those of the listing. ACLs and xattrs are read now.
async fn set_one(setting: &Setting, Entry { key, source, status }: Entry) -> Result<(), JobError> {
    let spec = &setting.spec.copy;
    let (destination, source_store) = (spec.work_path.join(&key), setting.stores.get(&source)?);
    let target = setting.stores.get(&destination)?;
    let status = Status { has_acl: spec.options.preserve.acl, ..status };
    let attributes = match Attributes::read(spec, &*source_store, &source.path, &status).await {
        Err(error)
            if spec.options.ignore_failures
                && matches!(error.kind, ErrorKind::NotFound | ErrorKind::PermissionDenied) =>
        {
            return Ok(());
        }
        attributes => attributes.cannot("read the attributes of", &source)?,
    };
    // It is missing only if its source vanished, which a worker has reported.
    if let Some(current) = target.stat(&destination.path).await.cannot("look at", &destination)? {
        attributes.apply(&*target, &destination.path, &current).await.cannot("set the attributes of", &destination)?;
    }
    Ok(())
}
