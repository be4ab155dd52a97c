//! Adds what planners have listed to the job's own listings, so that the commit treats those entries like any other.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::contents;
use crate::listing::{self, LEFT_OUT, LISTING, ListingWriter, MARKERS, records};
use crate::model::JobError;

pub struct Additions {
    scratch: PathBuf,
    writers: [ListingWriter; 3],
    has_markers: bool,
}

const JOINED: [&str; 3] = [LISTING, LEFT_OUT, MARKERS];

impl Additions {
    fn path(scratch: &Path, name: &str) -> PathBuf {
        scratch.join(format!("subtrees.{name}"))
    }

    pub fn create(scratch: &Path) -> io::Result<Self> {
        let [listing, left_out, markers] = JOINED.map(|name| listing::create(&Self::path(scratch, name)));
        Ok(Additions { scratch: scratch.into(), writers: [listing?, left_out?, markers?], has_markers: false })
    }

    pub(super) fn add(&mut self, lists: Option<contents::Lists>, kept: &BTreeSet<String>) -> Result<(), JobError> {
        let [listing, left_out, markers] = &mut self.writers;
        kept.iter().try_for_each(|key| left_out.append(key, &Default::default()))?;
        let Some(lists) = lists else { return Ok(()) };
        self.has_markers |= lists.markers.files > 0;
        for name in [contents::DIRECTORIES, contents::NEEDED, contents::OPTIONAL] {
            append(listing, &lists.directory.path().join(name))?;
        }
        append(left_out, &lists.directory.path().join(LEFT_OUT))?;
        Ok(append(markers, &lists.directory.path().join(MARKERS))?)
    }

    pub fn merge(self) -> io::Result<()> {
        let Additions { scratch, writers: [mut listing, left_out, mut markers], has_markers } = self;
        markers.flush()?;
        append(&mut listing, &Self::path(&scratch, MARKERS))?;
        for (name, mut writer) in JOINED.into_iter().zip([listing, left_out, markers]) {
            let own = scratch.join(name);
            if own.exists() {
                append(&mut writer, &own)?;
            }
            writer.flush()?;
            if name != MARKERS || has_markers {
                std::fs::rename(Self::path(&scratch, name), own)?;
            }
        }
        Ok(())
    }
}

fn append(writer: &mut ListingWriter, path: &Path) -> io::Result<()> {
    records(path)?.try_for_each(|record| record.and_then(|(key, status)| writer.append(&key, &status)))
}
