//! What `--dry-run`, `--check` and `--verbose` print: a verb, a path and a reason, with tabs between them.

use std::io;

use engine::JobError;
use engine::model::{FileResult, JobSpec, Reason, Record, escape_controls};
use engine::state::Journal;
use store::Uri;

use super::{Console, DISTCP};
use crate::host::Level;

/// Findings go to the log when standard output is reserved for JSON.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    StandardOutput,
    Log,
}

impl Console<'_> {
    pub(crate) fn print_findings(
        &self,
        spec: &JobSpec,
        journal: &Journal,
        to: Channel,
        shows_skips: bool,
    ) -> Result<(), JobError> {
        let records =
            journal.records()?.filter(|it| shows_skips || !matches!(it, Ok(it) if it.result == FileResult::Skipped));
        self.send(records.map(|record| record.map(|record| line(spec, record))), to)
    }

    pub(crate) fn print_unwritable(&self, places: &[(Uri, String)], to: Channel) -> Result<(), JobError> {
        self.send(places.iter().map(|(uri, cause)| Ok(fields("fail", &uri.to_string(), cause))), to)
    }

    fn send(&self, mut lines: impl Iterator<Item = io::Result<String>>, to: Channel) -> Result<(), JobError> {
        match to {
            Channel::StandardOutput => self.print_lines(lines),
            Channel::Log => {
                Ok(lines.try_for_each(|line| line.map(|line| self.log_verbatim(Level::Info, DISTCP, &line)))?)
            }
        }
    }
}

fn fields(verb: &str, path: &str, reason: &str) -> String {
    format!("{verb}\t{}\t{}", escape_controls(path), escape_controls(reason))
}

fn line(spec: &JobSpec, record: Record) -> String {
    let verb = verb(&record);
    let path = record.source.as_ref().filter(|_| record.reason == Reason::SourceDeleted);
    let path = path.map_or_else(|| spec.target.join(&record.key).to_string(), ToString::to_string);
    let mut reason = record.detail.unwrap_or_else(|| record.reason.in_words().into());
    if record.is_open && record.reason != Reason::Open {
        reason = format!("{reason}; {}", Reason::Open.in_words());
    }
    let is_merged = spec.copy.conversion.is_some() && record.result == FileResult::Copied;
    if let Some(source) = record.source.filter(|_| is_merged || record.result == FileResult::Renamed) {
        reason = format!("{reason}; from {source}");
    }
    let slash = if record.is_directory { "/" } else { "" };
    fields(verb, &(path + slash), &reason)
}

fn verb(record: &Record) -> &'static str {
    match (record.result, record.reason) {
        (FileResult::Skipped, _) => "skip",
        (FileResult::Renamed, _) => "rename",
        (FileResult::Copied, Reason::Missing) => "create",
        (FileResult::Copied, Reason::Grown) => "append",
        (FileResult::Copied, _) => "replace",
        (FileResult::Deleted, _) => "delete",
        (FileResult::Differs, Reason::Missing) => "missing",
        (FileResult::Differs, Reason::Extra) => "extra",
        (FileResult::Differs, _) => "differs",
        (FileResult::Failed, _) => "fail",
    }
}
