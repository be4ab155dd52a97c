//! What a job says of each table, on the console and in its report.

use engine::job::subtree::Subtree;
use engine::model::{Mode, Progress};
use serde::{Deserialize, Serialize};

use crate::Format;

/// The serialised form is part of the report's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableOutcome {
    pub format: Option<Format>,
    pub source: String,
    pub target: String,
    /// The number of the commit or the metadata file, once the target has it.
    pub version: Option<u64>,
    /// An Iceberg table's metadata file on the target, for `register_table`.
    pub metadata_location: Option<String>,
    pub notes: Vec<String>,
    pub error: Option<String>,
}

impl TableOutcome {
    pub(crate) fn new(subtree: &Subtree) -> Self {
        TableOutcome {
            format: None,
            source: subtree.source.to_string(),
            target: subtree.spec().target.join(&subtree.key).to_string(),
            version: None,
            metadata_location: None,
            notes: Vec::new(),
            error: None,
        }
    }

    pub fn all(progress: &Progress) -> impl Iterator<Item = TableOutcome> {
        progress.subtrees.values().filter_map(|value| TableOutcome::deserialize(value).ok())
    }

    /// The outcomes in `now` that are new or have changed since `before`.
    pub fn since<'p>(now: &'p Progress, before: &'p Progress) -> impl Iterator<Item = TableOutcome> + 'p {
        let changed = now.subtrees.iter().filter(|(key, value)| before.subtrees.get(*key) != Some(value));
        changed.filter_map(|(_, value)| TableOutcome::deserialize(value).ok())
    }

    /// The line for the console. `None` for a table that has failed, which the job's error names.
    pub fn line(&self, mode: Mode) -> Option<String> {
        let (format, version) = (self.format?, self.version?);
        let verb = match mode {
            Mode::Copy => "is at",
            Mode::DryRun => "would be at",
            Mode::Check => "is compared with the source's",
        };
        let location = self.metadata_location.as_ref().map(|uri| format!(": {uri}")).unwrap_or_default();
        Some(format!("The {format} table {} {verb} version {version}{location}", self.target))
    }
}
