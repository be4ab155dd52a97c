//! The full comparison of a mirror that has events. It only marks what differs, so rounds go on beside it.

use std::sync::Arc;

use super::Session;
use crate::listing::{Found, records};
use crate::model::{Extent, JobError};
use crate::survey::{self, CHANGED, Survey};

/// Marking takes turns with the rounds, in batches of this size.
const MARKS_PER_TURN: usize = 1000;

impl Session<'_> {
    /// Returns how many paths differ, or are being changed just now.
    pub(super) async fn compare_all(&self) -> Result<u64, JobError> {
        let (mirror, _only_one) = (self.mirror, self.is_comparing.lock().await);
        let (scratch, started) = (tempfile::tempdir_in(&mirror.context.scratch)?, mirror.clock.now());
        let context = Arc::new(mirror.context.for_round(scratch.path().into()));
        let Survey { troubles, findings, .. } = Survey::make(&context, &survey::whole(), None).await?;
        let is_selected = |(_, it): &hadoop_io::listing::Record| {
            it.is_directory || context.spec.selection.takes(it.length, it.modification_time)
        };
        let changed =
            records(&scratch.path().join(CHANGED))?.filter(|record| record.as_ref().ok().is_none_or(is_selected));
        let changed = changed
            .map(|record| record.map(|(key, _)| key))
            .chain(findings.directories_with_other_attributes.into_iter().map(Ok));
        let unlisted = troubles.into_iter().filter_map(|found| match found {
            Found::Unreadable { key, is_excluded: false, .. } | Found::Vanished { key, .. } => Some(key),
            _ => None,
        });
        let extra = findings.target.extra_trees.unwrap_or_else(|| vec![(String::new(), true)]);
        let claimed = context.claimed().into_iter().map(|claimed| claimed.key);
        let trees =
            unlisted.chain(claimed).chain(extra.into_iter().map(|(key, _)| key)).map(|key| Ok((key, Extent::Tree)));
        let mut count = 0;
        for mark in trees.chain(changed.map(|key| key.map(|key| (key, Extent::Itself)))) {
            let (key, extent) = mark?;
            mirror.state().backlog.mark(&key, extent);
            count += 1;
            if count % MARKS_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        mirror.state().compared = started;
        mirror.has_work.notify_one();
        Ok(count as u64)
    }
}
