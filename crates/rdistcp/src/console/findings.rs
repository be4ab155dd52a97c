//! What `--dry-run` and `--check` print to standard output: a verb, a path and a reason, with tabs between them.

use std::fmt::Write;
use std::io;

use engine::{Fate, JobSpec, Journal, Reason, Record};

use super::{Console, tame};

const BYTES_PER_PRINT: usize = 64 << 10;

impl Console<'_> {
    pub fn print_findings(&self, spec: &JobSpec, journal: &Journal) -> io::Result<()> {
        let mut text = String::new();
        for record in journal.records()? {
            let record = record?;
            let Some(verb) = verb(&record) else { continue };
            let path = record.source.as_ref().filter(|_| record.reason == Reason::Moved);
            let path = path.map_or_else(|| spec.target.join(&record.key).to_string(), ToString::to_string);
            let mut reason = record.detail.unwrap_or_else(|| record.reason.in_words().into());
            if let Some(source) =
                record.source.filter(|_| spec.copy.conversion.is_some() && record.fate == Fate::Copied)
            {
                reason = format!("{reason}; from {source}");
            }
            let slash = if record.is_directory { "/" } else { "" };
            writeln!(text, "{verb}\t{}{slash}\t{}", tame(&path), tame(&reason)).map_err(io::Error::other)?;
            if text.len() > BYTES_PER_PRINT {
                self.bars.suspend(|| self.host.print(&std::mem::take(&mut text)));
            }
        }
        self.bars.suspend(|| self.host.print(&text));
        Ok(())
    }
}

fn verb(record: &Record) -> Option<&'static str> {
    Some(match (record.fate, record.reason) {
        (Fate::Skipped, _) => return None,
        (Fate::Copied, Reason::Missing) => "create",
        (Fate::Copied, Reason::Grown) => "append",
        (Fate::Copied, _) => "replace",
        (Fate::Deleted, _) => "delete",
        (Fate::Differs, Reason::Missing) => "missing",
        (Fate::Differs, Reason::Extra) => "extra",
        (Fate::Differs, _) => "differs",
        (Fate::Failed, _) => "fail",
    })
}
