//! Moves the target's entries by way of a parking directory, in steps that can be repeated after any interruption.
//!
//! Everything is parked before anything is placed, so cycles need no care. Deleted entries stay parked until the commit.

use std::collections::{BTreeMap, HashSet};

use futures::future::try_join_all;
use store::{ErrorKind, Kind, Location, Result};

use super::{CALLS_AT_ONCE, Target};
use crate::model::names::parking_name;
use crate::model::{Moves, Save, SnapshotRange, keys};

/// Appears in the parking directory when all is parked. From then on, an old name may be a new entry's.
const PLACING_MARKER: &str = "placing";

/// An entry's slot in the parking directory, and its place outside.
type Step = (Location, Location);

impl Target {
    pub async fn rearrange(&self, range: &SnapshotRange, moves: &Moves, save: &Save) -> Result<()> {
        let root = self.locate("")?;
        let parking = root.join(&parking_name(range, moves));
        // Keys of one depth cannot hold one another, so they can move at once.
        let by_depth = |steps: Vec<(usize, &String)>| {
            let mut levels: BTreeMap<_, Vec<Step>> = BTreeMap::new();
            for (slot, key) in steps {
                levels.entry(keys::depth(key)).or_default().push((parking.join(&slot.to_string()), root.join(key)));
            }
            levels.into_values()
        };
        // Once the parking directory is there, a rerun accepts a target that has changed.
        match parking.make_directory(Some(0o700)).await {
            Err(error) if error.kind == ErrorKind::Full && self.spec.preserves_policies => {}
            made => made?,
        }
        let mut lifted = HashSet::from([root.uri.clone()]);
        if self.spec.preserves_policies {
            self.lift_quotas(&root, save).await?;
            parking.make_directory(Some(0o700)).await?;
        }
        if parking.join(PLACING_MARKER).stat().await?.is_none() {
            for level in by_depth(moves.keys().enumerate().collect()).rev() {
                for steps in level.chunks(CALLS_AT_ONCE) {
                    try_join_all(steps.iter().map(park)).await?;
                }
            }
            parking.join(PLACING_MARKER).make_directory(None).await?;
        }
        for level in by_depth(moves.values().enumerate().filter_map(|(slot, to)| Some((slot, to.as_ref()?))).collect())
        {
            for (_, to) in level.iter().filter(|_| self.spec.preserves_policies) {
                let mut directory = to.parent();
                while lifted.insert(directory.uri.clone()) {
                    self.lift_quotas(&directory, save).await?;
                    directory = directory.parent();
                }
            }
            for steps in level.chunks(CALLS_AT_ONCE) {
                try_join_all(steps.iter().map(place)).await?;
            }
        }
        Ok(())
    }

    /// Backs up the deleted entries under their old keys, parents first. It may be repeated.
    pub async fn back_up_parked(&self, range: &SnapshotRange, moves: &Moves) -> Result<()> {
        let parking = &parking_name(range, moves);
        let deleted = moves.iter().enumerate().filter(|(_, (_, to))| to.is_none() && self.spec.backup.is_some());
        let mut deleted: Vec<_> = deleted.map(|(slot, (key, _))| (keys::depth(key), slot, key)).collect();
        deleted.sort();
        let back_up = async |&(_, slot, key): &(usize, usize, &String)| {
            let place = format!("/{parking}/{slot}");
            let Some(status) = self.locate(&place)?.stat().await? else { return Ok(()) };
            self.back_up_as(&place, key, if status.is_directory { Kind::Directory } else { Kind::File }).await
        };
        for batch in deleted.chunk_by(|a, b| a.0 == b.0).flat_map(|level| level.chunks(CALLS_AT_ONCE)) {
            try_join_all(batch.iter().map(&back_up)).await?;
        }
        Ok(())
    }
}

/// An entry that is not there was parked before, or never was on the target.
async fn park((slot, from): &Step) -> Result<()> {
    from.rename(slot, false).await.or_else(|error| if error.is_missing() { Ok(()) } else { Err(error) })
}

async fn place((slot, to): &Step) -> Result<()> {
    if slot.stat().await?.is_some() {
        to.parent().make_directories(None).await?;
        slot.rename(to, false).await?;
    }
    Ok(())
}
