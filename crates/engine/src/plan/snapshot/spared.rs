//! Keeps the excluded entries of a directory that a snapshot report deletes.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use store::{Stores, Uri};

use super::look_up;
use crate::listing::{Found, Walk};
use crate::model::{JobError, JobSpec, Moves, Root, keys};

/// Replaces the delete of a directory that holds an excluded entry by deletes of all else in it.
///
/// `before` is the tree that the target has started from, and `after` the one that it shall equal.
pub async fn spare_excluded(
    moves: &mut Moves,
    spec: &JobSpec,
    stores: &Arc<dyn Stores>,
    [before, after]: [&Uri; 2],
    excludes: impl Fn(&str) -> Result<bool, JobError>,
) -> Result<(), JobError> {
    let (start, is_renamed) = (stores.locate(before)?, |key: &str| matches!(moves.get(key), Some(Some(_))));
    let deleted = moves.iter().filter(|(_, to)| to.is_none()).map(|(key, _)| key.clone()).collect();
    let trees = look_up(&start, deleted).await?.into_iter().filter_map(|(key, status)| {
        Some(Ok(Root {
            source: before.join(&key),
            status: status.filter(|it| it.is_directory)?,
            key,
            is_listed: false,
        }))
    });
    let walk = Walk::of_trees(
        stores.clone(),
        Box::new(Vec::from_iter(trees).into_iter()),
        spec.copy.tuning.directories_at_once,
    );
    let mut entries = walk.without(moves.keys().cloned().collect()).entries();

    let (mut spared, mut holders) = (HashSet::new(), BTreeSet::new());
    while let Some(found) = entries.try_next().await? {
        let entry = match found {
            Found::Entry(entry) => entry,
            Found::Vanished { .. } => continue,
            Found::Unreadable { key, .. } if keys::ancestry(&key).any(|key| spared.contains(key)) => continue,
            Found::Unreadable { cause, .. } => {
                return Err(JobError::failed(format!(
                    "cannot tell whether a deleted directory holds excluded paths: {cause}"
                )));
            }
        };
        if keys::ancestry(&entry.key).any(|key| spared.contains(key)) || !excludes(&entry.key)? {
            continue;
        }
        let above = Vec::from_iter(keys::ancestry(&entry.key).skip(1).take_while(|key| !is_renamed(key)));
        let outermost = above.iter().rposition(|key| moves.contains_key(*key)).map_or(0, |place| place + 1);
        holders.extend(above[..outermost].iter().map(|&key| key.to_owned()));
        spared.insert(entry.key);
    }

    let new_key = |key: &String| keys::after_moves(key, |old| moves.get(old)?.as_deref());
    let placed: HashSet<&String> = moves.values().flatten().collect();
    for (key, status) in look_up(&stores.locate(after)?, holders.iter().map(new_key).collect()).await? {
        if placed.contains(&key) || status.is_some_and(|status| !status.is_directory) {
            let old = spec.target.join(&key);
            return Err(JobError::failed(format!(
                "cannot replace {old}, since it holds a path that -filters excludes"
            )));
        }
    }
    for holder in &holders {
        moves.remove(holder);
        for (name, _) in start.join(holder).children("").await? {
            let key = format!("{holder}/{name}");
            if !spared.contains(&key) && !holders.contains(&key) {
                moves.entry(key).or_default();
            }
        }
    }
    Ok(())
}
