//! Gives directories their attributes. This comes last, since writing into a directory changes its time.

use futures::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Status};

use super::CALLS_AT_ONCE;
use crate::JobError;
use crate::attributes::Attributes;
use crate::coordinator::Setting;
use crate::error::Context;
use crate::listing::{Entry, records};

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
