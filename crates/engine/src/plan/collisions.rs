//! Finds two sources with one destination. They can only meet near their roots, so little has to be listed.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use store::{Stores, Uri};

use crate::error::Context;
use crate::filter::Filter;
use crate::{JobError, Root};

/// A source that wants a key. One that is not `is_copied` takes part only through its children.
struct Claim {
    source: Uri,
    is_directory: bool,
    is_copied: bool,
}

pub async fn check(stores: &dyn Stores, roots: &[Root], target: &Uri, filter: &Filter) -> Result<(), JobError> {
    if roots.len() < 2 {
        return Ok(());
    }
    let mut claims: BTreeMap<String, Vec<Claim>> = BTreeMap::new();
    for root in roots {
        let is_copied = root.is_listed && !filter.excludes(&root.source)?;
        let claim = Claim { source: root.source.clone(), is_directory: root.status.is_directory, is_copied };
        claims.entry(root.key.clone()).or_default().push(claim);
    }
    // A key sorts before those below it, so all its claims are in when it is taken.
    while let Some((key, rivals)) = claims.pop_first() {
        if let [first, second, ..] = rivals.iter().filter(|claim| claim.is_copied).collect::<Vec<_>>()[..] {
            return Err(JobError::duplicate(&first.source, &second.source, target.join(&key)));
        }
        if rivals.len() == 1 && !key.is_empty() {
            continue;
        }
        let directories = rivals.into_iter().filter(|claim| claim.is_directory).map(|claim| claim.source);
        let list = |directory: Uri| async move {
            let children = stores.get(&directory)?.list_all(&directory.path).await.cannot("list", &directory)?;
            Ok::<_, JobError>((directory, children))
        };
        let mut listings = stream::iter(directories).map(list).buffered(16);
        while let Some((directory, children)) = listings.try_next().await? {
            for (name, status) in children {
                let source = directory.join(&name);
                let claim = Claim { is_copied: !filter.excludes(&source)?, source, is_directory: status.is_directory };
                claims.entry(format!("{key}/{name}")).or_default().push(claim);
            }
        }
    }
    Ok(())
}
