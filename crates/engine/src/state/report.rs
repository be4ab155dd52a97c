//! `--report`: a line of JSON for each file, and then a summary.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use store::Uri;

use super::Journal;
use crate::model::{
    Amount, Counters, FileResult, JobError, JobResult, JobSpec, Mode, Proof, Reason, Record, json_lines,
};

pub(super) const VERSION: u32 = 1;

#[derive(Serialize)]
struct FileLine<'a> {
    version: u32,
    source: Option<String>,
    target: Option<String>,
    outcome: &'a str,
    reason: Reason,
    bytes: u64,
    evidence: Option<Proof>,
    error: Option<String>,
}

#[derive(Serialize)]
struct SummaryLine<'a> {
    version: u32,
    summary: Summary<'a>,
}

#[derive(Serialize)]
struct Summary<'a> {
    result: &'a str,
    error: Option<&'a str>,
    mode: Option<Mode>,
    target: Option<String>,
    target_existed: Option<bool>,
    seconds: f64,
    copied: Amount,
    skipped: Amount,
    deleted: Amount,
    failed: Amount,
    unverified: u64,
}

/// What a report tells of.
pub struct Reported<'a> {
    /// `None` if the job could not be planned.
    pub spec: Option<&'a JobSpec>,
    /// `None` before the job has begun.
    pub journal: Option<&'a Journal>,
    /// `None` while the job has not ended.
    pub result: Option<&'a JobResult>,
    pub elapsed: Duration,
}

impl Reported<'_> {
    pub fn write(&self, path: &Path) -> Result<(), JobError> {
        let mut output = BufWriter::new(File::create(path)?);
        let (mut counters, has_committed) = (Counters::default(), self.result == Some(&JobResult::Succeeded));
        for record in self.journal.map(Journal::records).transpose()?.into_iter().flatten() {
            let mut record = record?;
            if record.is_provisional && !has_committed {
                (record.result, record.proof) = (FileResult::Failed, None);
                record.detail = Some("the job ended before its commit".into());
            }
            if let Some(spec) = self.spec.filter(|_| !record.is_directory || record.result == FileResult::Differs) {
                record.count(&mut counters);
                if matches!(record.result, FileResult::Failed | FileResult::Differs) {
                    counters.failed += Amount::file(record.len);
                }
                json_lines::write(&mut output, &file_line(record, &spec.target))?;
            }
        }
        json_lines::write(&mut output, &SummaryLine { version: VERSION, summary: self.summary(counters) })?;
        Ok(output.flush()?)
    }

    fn summary(&self, Counters { copied, skipped, deleted, failed, unverified, .. }: Counters) -> Summary<'_> {
        let (result, error) = match self.result {
            None => ("unfinished", None),
            Some(JobResult::Succeeded) => ("succeeded", None),
            Some(JobResult::Failed(error)) => ("failed", Some(error.message.as_str())),
            Some(JobResult::Killed) => ("killed", None),
        };
        Summary {
            result,
            error,
            mode: self.spec.map(|spec| spec.copy.mode),
            target: self.spec.map(|spec| spec.target.to_string()),
            target_existed: self.spec.map(|spec| spec.target_existed),
            seconds: self.elapsed.as_millis() as f64 / 1000.0,
            copied,
            skipped,
            deleted,
            failed,
            unverified,
        }
    }
}

fn file_line(record: Record, target: &Uri) -> FileLine<'static> {
    let (outcome, bytes, error) = match record.result {
        FileResult::Copied => ("copied", record.bytes_read, None),
        FileResult::Skipped => ("skipped", record.len, None),
        FileResult::Deleted => ("deleted", record.len, None),
        FileResult::Differs | FileResult::Failed => {
            ("failed", record.len, record.detail.or(Some(record.reason.in_words().into())))
        }
    };
    FileLine {
        version: VERSION,
        source: record.source.map(|source| source.to_string()),
        target: (record.reason != Reason::SourceDeleted).then(|| target.join(&record.key).to_string()),
        outcome,
        reason: record.reason,
        bytes,
        evidence: record.proof,
        error,
    }
}
