//! `--report`: a line of JSON for each file, and then a summary.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};
use store::Uri;

use super::Journal;
use crate::model::{
    Amount, Counters, FileResult, JobError, JobResult, JobSpec, Mode, Progress, Proof, Publication, Reason, Record,
    clock, json_lines,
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
    job: Option<&'a str>,
    result: &'a str,
    error: Option<&'a str>,
    mode: Option<Mode>,
    target: Option<String>,
    target_existed: Option<bool>,
    started: String,
    ended: Option<String>,
    seconds: f64,
    copied: Amount,
    skipped: Amount,
    deleted: Amount,
    failed: Amount,
    unverified: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    vanished: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open: Option<u64>,
    #[serde(flatten)]
    more: &'a Map<String, Value>,
}

/// What a report tells of.
pub struct Reported<'a> {
    /// `None` if the job could not be planned.
    pub spec: Option<&'a JobSpec>,
    /// `None` before the job has begun.
    pub journal: Option<&'a Journal>,
    /// `None` while the job has not ended.
    pub result: Option<&'a JobResult>,
    /// `None` before the job has an id.
    pub job_id: Option<&'a str>,
    /// In epoch milliseconds.
    pub started: i64,
    /// Further fields of the summary.
    pub more: Map<String, Value>,
}

impl Reported<'_> {
    /// Writes the report, and returns its last line, the summary.
    pub fn write(&self, path: &Path, publication: Publication) -> Result<String, JobError> {
        let mut output = BufWriter::new(File::create(path)?);
        let mut counters = Counters::default();
        let unpublished_because = match publication {
            Publication::Pending => Some("the job ended before its commit"),
            Publication::Begun => Some("the job did not finish its commit"),
            Publication::Done => None,
        };
        let unpublished_because = unpublished_because.filter(|_| self.result != Some(&JobResult::Succeeded));
        for record in self.journal.map(Journal::records).transpose()?.into_iter().flatten() {
            let mut record = record?;
            if let Some(cause) = unpublished_because.filter(|_| record.is_provisional) {
                (record.result, record.proof, record.detail) = (FileResult::Failed, None, Some(cause.into()));
            }
            if let Some(spec) = self.spec.filter(|_| !record.is_directory || is_worth_a_line(&record)) {
                record.count(&mut counters);
                if matches!(record.result, FileResult::Failed | FileResult::Differs) {
                    counters.failed += Amount::file(record.len);
                }
                json_lines::write(&mut output, &file_line(record, &spec.target))?;
            }
        }
        let summary = self.line(counters);
        writeln!(output, "{summary}")?;
        output.flush()?;
        Ok(summary)
    }

    /// The summary line of a job that has kept no record of each file.
    pub fn summary_line(&self, progress: &Progress) -> String {
        let mut counters = progress.counters;
        let differing = Amount { files: counters.differences.total(), bytes: counters.differences.bytes };
        counters.failed = progress.failed + differing;
        if let Some(spec) = self.spec.filter(|_| self.result != Some(&JobResult::Succeeded)) {
            let uncommitted = counters.take_uncommitted(&spec.copy, progress.publication);
            counters.failed += uncommitted;
        }
        self.line(counters)
    }

    fn line(&self, counters: Counters) -> String {
        let line = SummaryLine { version: VERSION, summary: self.summary(counters) };
        serde_json::to_string(&line).expect("a summary is plain data")
    }

    fn summary(&self, counters: Counters) -> Summary<'_> {
        let Counters { copied, skipped, deleted, failed, unverified, vanished, open, .. } = counters;
        let is_live = self.spec.is_some_and(|spec| spec.copy.is_live);
        let (result, error) = match self.result {
            None => ("unfinished", None),
            Some(JobResult::Succeeded) => ("succeeded", None),
            Some(JobResult::Failed(error)) => ("failed", Some(error.message.as_str())),
            Some(JobResult::Killed) => ("killed", None),
        };
        let now = clock::now();
        Summary {
            job: self.job_id,
            result,
            error,
            mode: self.spec.map(|spec| spec.copy.mode),
            target: self.spec.map(|spec| spec.target.to_string()),
            target_existed: self.spec.map(|spec| spec.target_existed),
            started: clock::text(self.started),
            ended: self.result.map(|_| clock::text(now)),
            seconds: (now - self.started).max(0) as f64 / 1000.0,
            copied,
            skipped,
            deleted,
            failed,
            unverified,
            vanished: is_live.then_some(vanished),
            open: is_live.then_some(open),
            more: &self.more,
        }
    }
}

fn is_worth_a_line(directory: &Record) -> bool {
    matches!(directory.result, FileResult::Differs | FileResult::Renamed) || directory.reason == Reason::Vanished
}

fn file_line(record: Record, target: &Uri) -> FileLine<'static> {
    let (outcome, bytes, error) = match record.result {
        FileResult::Copied => ("copied", record.bytes_read, None),
        FileResult::Skipped => ("skipped", record.len, None),
        FileResult::Deleted => ("deleted", record.len, None),
        FileResult::Renamed => ("renamed", record.len, None),
        FileResult::Differs | FileResult::Failed => {
            ("failed", record.len, record.detail.or(Some(record.reason.in_words().into())))
        }
    };
    FileLine {
        version: VERSION,
        source: record.source.map(|source| source.to_string()),
        target: (record.reason != Reason::SourceDeleted).then(|| target.join(&record.key).to_string()),
        outcome,
        reason: if record.is_open { Reason::Open } else { record.reason },
        bytes,
        evidence: record.proof,
        error,
    }
}
