//! Publishes the listing's `_SUCCESS` files after all else, the deepest first, and none above a failure.

use std::iter::Peekable;
use std::path::PathBuf;

use hadoop_io::listing::{Sorted, sort};

use super::Commit;
use crate::context::JobContext;
use crate::listing::{Entry, MARKERS, Split, SplitWriter, records};
use crate::model::keys::depth;
use crate::model::markers::marked_by;
use crate::model::{Amount, JobError, Reason, Record, blocking, keys};

pub struct Markers(Peekable<Sorted>);

/// Markers of one depth, which may be copied at once.
pub struct Level {
    pub listing: PathBuf,
    pub splits: Vec<Split>,
}

impl Markers {
    /// `None` if the listing has none.
    pub async fn of(JobContext { scratch, .. }: &JobContext) -> Result<Option<Self>, JobError> {
        if !scratch.join(MARKERS).exists() {
            return Ok(None);
        }
        let (markers, scratch) = (records(&scratch.join(MARKERS))?, scratch.clone());
        let sorted = blocking(move || Ok(sort(markers, |a, b| depth(b).cmp(&depth(a)), &scratch)?)).await?;
        Ok(Some(Markers(sorted.peekable())))
    }

    /// Call it once the previous level is copied. A marker is left out if `may_publish` refuses its directory.
    pub fn next_level(
        &mut self,
        commit: &mut Commit<'_>,
        mut may_publish: impl FnMut(&str) -> bool,
    ) -> Result<Option<Level>, JobError> {
        let JobContext { spec, scratch, .. } = commit.context;
        let level = match self.0.peek() {
            Some(first) => first.as_ref().map_or(0, |(key, _)| depth(key)),
            None => return Ok(None),
        };
        let listing = scratch.join("markerLevel.seq");
        let mut writer = SplitWriter::create(&listing, spec.copy.tuning.clone())?;
        while let Some(record) = self.0.next_if(|next| !matches!(next, Ok((key, _)) if depth(key) != level)) {
            let marker = Entry::from_record(record?)?;
            let (directory, len) = (marked_by(&marker.key).unwrap_or_default(), marker.status.len);
            commit.state.held_markers -= 1;
            let gaps = || keys::at_or_below(&commit.state.incomplete, directory);
            if gaps().next().is_none() && may_publish(directory) {
                writer.add(marker, true)?;
                continue;
            }
            let failed = gaps().find(|(_, cause)| cause.is_some()).map(|(key, _)| spec.target.join(key));
            let record = match failed.filter(|_| !spec.copy.is_mirror) {
                Some(failed) => {
                    let cause = format!("{} is not copied, since {failed} has failed", marker.source);
                    Record::failure(marker.key, marker.source, len, Reason::Error, &cause)
                }
                None => Record::postponed(marker.key, marker.source, len, Reason::Incomplete),
            };
            commit.state.accounted_entries += 1;
            commit.state.progress.done += Amount::file(len);
            commit.state.leave_out(record, &spec.copy)?;
        }
        Ok(Some(Level { listing, splits: writer.take_splits(true)? }))
    }
}
