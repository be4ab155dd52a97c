//! What `--dry-run` and `--check` print to standard output: a verb, a path and a reason, with tabs between them.

use engine::JobError;
use engine::model::{FileResult, JobSpec, Reason, Record, escape_controls};
use engine::state::Journal;

use super::Console;

impl Console<'_> {
    pub(crate) fn print_findings(&self, spec: &JobSpec, journal: &Journal) -> Result<(), JobError> {
        self.print_lines(journal.records()?.filter_map(|record| record.map(|record| line(spec, record)).transpose()))
    }
}

fn line(spec: &JobSpec, record: Record) -> Option<String> {
    let verb = verb(&record)?;
    let path = record.source.as_ref().filter(|_| record.reason == Reason::SourceDeleted);
    let path = path.map_or_else(|| spec.target.join(&record.key).to_string(), ToString::to_string);
    let mut reason = record.detail.unwrap_or_else(|| record.reason.in_words().into());
    if let Some(source) =
        record.source.filter(|_| spec.copy.conversion.is_some() && record.result == FileResult::Copied)
    {
        reason = format!("{reason}; from {source}");
    }
    let slash = if record.is_directory { "/" } else { "" };
    Some(format!("{verb}\t{}{slash}\t{}", escape_controls(&path), escape_controls(&reason)))
}

fn verb(record: &Record) -> Option<&'static str> {
    Some(match (record.result, record.reason) {
        (FileResult::Skipped, _) => return None,
        (FileResult::Copied, Reason::Missing) => "create",
        (FileResult::Copied, Reason::Grown) => "append",
        (FileResult::Copied, _) => "replace",
        (FileResult::Deleted, _) => "delete",
        (FileResult::Differs, Reason::Missing) => "missing",
        (FileResult::Differs, Reason::Extra) => "extra",
        (FileResult::Differs, _) => "differs",
        (FileResult::Failed, _) => "fail",
    })
}
