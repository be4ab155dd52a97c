//! A job at one moment. Its JSON form is `status.json` and the job's record, and so is public, unlike [`Progress`].

use engine::clock;
use engine::model::{Amount, Failure, JobResult, Limit, Mode, Phase, Progress, Speed};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::{Mirror, words};

pub(crate) const FORMAT_VERSION: u32 = 1;
const HIDDEN: &str = "(hidden)";
/// Keeps a record small, whatever a path or a cause holds.
const MAX_TEXT_BYTES: usize = 2000;

/// What a job was asked. It holds no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub job: String,
    pub user: String,
    pub mode: Mode,
    /// The arguments after the generic options.
    pub command: String,
    /// The first few of `source_count`.
    pub sources: Vec<String>,
    pub source_count: u64,
    pub target: String,
    pub started: String,
    /// The client's process, if the job runs there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[default]
    Running,
    Succeeded,
    Failed,
    Killed,
    /// It no longer runs, and has recorded no result.
    Unfinished,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Running => "running",
            State::Succeeded => "succeeded",
            State::Failed => "failed",
            State::Killed => "killed",
            State::Unfinished => "unfinished",
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub version: u32,
    #[serde(flatten)]
    pub about: About,
    pub result: State,
    pub error: Option<String>,
    pub phase: Phase,
    /// One sentence on what the job has done or found.
    pub summary: String,
    /// When the snapshot was taken.
    pub updated: String,
    pub ended: Option<String>,
    /// The number of the master that the figures are from, or 0.
    pub master: u32,
    pub are_names_hidden: bool,
    pub seconds: f64,
    pub is_listing_complete: bool,
    pub fraction: f64,
    pub seconds_left: Option<f64>,
    pub bytes_per_second: f64,
    pub files_per_second: f64,
    pub limit: Option<String>,
    pub listed: Amount,
    /// Copied or skipped, with the sent parts of unfinished files.
    pub done: Amount,
    pub copied: Amount,
    pub skipped: Amount,
    pub failed: Amount,
    pub deleted: Amount,
    pub differing: Amount,
    pub workers: Vec<Worker>,
    pub slowest: Vec<SlowFile>,
    /// The first of the files that `failed` counts.
    pub failed_paths: Vec<Failure>,
    /// The causes in `failed_paths`. Version 1 of the format has both.
    pub failures: Vec<String>,
    pub warnings: Vec<String>,
    pub throughput: Vec<Speed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<Mirror>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Worker {
    /// The number of its container. The master's own worker has 0.
    pub id: u64,
    pub done: Amount,
    pub tasks: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SlowFile {
    pub source: String,
    pub bytes: u64,
    pub sent: u64,
    pub seconds: f64,
}

/// A job that runs in this process.
#[derive(Clone)]
pub struct Live {
    pub about: About,
    pub master: u32,
    pub started: Instant,
    pub progress: watch::Receiver<Progress>,
}

impl Live {
    pub fn snapshot(&self) -> Snapshot {
        let snapshot = Snapshot::new(self.about.clone(), &self.progress.borrow(), None);
        Snapshot { master: self.master, seconds: self.started.elapsed().as_secs_f64(), ..snapshot }
    }
}

impl Snapshot {
    /// `result` is `None` while the job runs.
    pub fn new(about: About, progress: &Progress, result: Option<&JobResult>) -> Self {
        let (state, error) = match result {
            None => (State::Running, None),
            Some(JobResult::Succeeded) => (State::Succeeded, None),
            Some(JobResult::Failed(error)) => (State::Failed, Some(shortened(&error.message))),
            Some(JobResult::Killed) => (State::Killed, None),
        };
        let (now, counters, is_running) = (clock::now(), &progress.counters, result.is_none());
        let seconds = clock::parse(&about.started).map_or(0, |started| (now - started).max(0)) as f64 / 1000.0;
        let (from, to) = progress.throughput.recent_span();
        let Speed { bytes_per_second, files_per_second, .. } = Speed::between(from, to);
        let workers = progress.workers.iter().filter(|_| is_running);
        let slowest = progress.slowest.iter().filter(|_| is_running).map(|file| SlowFile {
            source: file.source.clone(),
            bytes: file.len,
            sent: file.sent,
            seconds: file.seconds,
        });
        // A path that only the target has comes as a key below the target.
        let failure = |Failure { path, cause }: &Failure| Failure {
            path: shortened(
                &[if path.starts_with('/') { about.target.trim_end_matches('/') } else { "" }, path].concat(),
            ),
            cause: shortened(cause),
        };
        // A mirror tries again, and shows only what has not succeeded since.
        let mirror = progress.mirror.as_ref().map(Mirror::new);
        let failed_paths: Vec<_> = progress.first_failures.iter().filter(|_| mirror.is_none()).map(failure).collect();
        // Each failure under -i is also a notice, and would otherwise be shown twice.
        let is_no_failure = |notice: &&String| !progress.first_failures.iter().any(|it| notice.contains(&it.cause));
        Snapshot {
            version: FORMAT_VERSION,
            result: state,
            error,
            phase: if is_running { progress.phase } else { Phase::Ended },
            // The counters of a running copy lag behind `done`, which the page shows beside this.
            summary: match (about.mode, state, &mirror) {
                (_, State::Running, Some(mirror)) => mirror.summary(),
                (Mode::Copy, State::Running, _) => format!("So far, {} done.", words::files(progress.done.files)),
                _ => words::tally(about.mode, counters, state == State::Succeeded),
            },
            updated: clock::text(now),
            ended: result.map(|_| clock::text(now)),
            master: 0,
            are_names_hidden: false,
            seconds,
            is_listing_complete: progress.is_listing_complete,
            fraction: if state == State::Succeeded { 1.0 } else { progress.fraction() },
            seconds_left: seconds_left(progress).filter(|_| is_running && mirror.is_none()),
            bytes_per_second,
            files_per_second,
            limit: progress.limit.map(|limit| limit_name(limit).into()),
            listed: progress.listed,
            done: progress.done,
            copied: counters.copied,
            skipped: counters.skipped,
            failed: progress.failed,
            deleted: counters.deleted,
            differing: Amount { files: counters.differences.total(), bytes: counters.differences.bytes },
            workers: workers.map(|worker| Worker { id: worker.id, done: worker.done, tasks: worker.tasks }).collect(),
            slowest: slowest.collect(),
            failures: failed_paths.iter().map(|failure| failure.cause.clone()).collect(),
            failed_paths,
            warnings: progress.notices.iter().filter(is_no_failure).map(|notice| shortened(notice)).collect(),
            throughput: progress.throughput.speeds(),
            mirror,
            about: About { command: shortened(&about.command), ..about },
        }
    }

    /// Replaces every path and message with `(hidden)`. Each list keeps its length.
    pub fn without_names(mut self) -> Self {
        let About { command, sources, target, .. } = &mut self.about;
        let mut texts = vec![command, target];
        texts.extend(sources.iter_mut().chain(&mut self.error).chain(&mut self.failures).chain(&mut self.warnings));
        texts.extend(self.slowest.iter_mut().map(|file| &mut file.source));
        let mut failures = Vec::from_iter(&mut self.failed_paths);
        if let Some(mirror) = &mut self.mirror {
            failures.extend(&mut mirror.set_aside_paths);
            texts.extend(&mut mirror.waits_for);
        }
        texts.extend(failures.into_iter().flat_map(|Failure { path, cause }| [path, cause]));
        texts.into_iter().for_each(|text| *text = HIDDEN.into());
        Snapshot { are_names_hidden: true, ..self }
    }
}

pub(crate) fn shortened(text: &str) -> String {
    match text.len() > MAX_TEXT_BYTES {
        true => format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]),
        false => text.into(),
    }
}

fn limit_name(limit: Limit) -> &'static str {
    match limit {
        Limit::Source => "source",
        Limit::Target => "target",
        Limit::Metadata => "metadata",
        Limit::Bandwidth => "bandwidth",
        Limit::Containers => "containers",
        Limit::Listing => "listing",
    }
}

/// At the recent pace. Unknown while the listing grows, or while nothing moves.
fn seconds_left(progress: &Progress) -> Option<f64> {
    let Progress { listed, is_listing_complete, .. } = *progress;
    let fraction_at = |done| Progress { listed, is_listing_complete, done, ..Progress::default() }.fraction();
    let (from, to) = progress.throughput.recent_span();
    let gain = fraction_at(to.done) - fraction_at(from.done);
    (gain > 0.0).then(|| (1.0 - progress.fraction()) / gain * (to.seconds - from.seconds))
}

#[cfg(test)]
mod tests {
    use engine::model::Sample;

    use super::*;

    #[test]
    fn the_time_left_follows_the_recent_pace_once_the_total_is_known() {
        let amount = |files: u64| Amount { files, bytes: files << 20 };
        let mut progress = Progress { listed: amount(128), done: amount(32), ..Progress::default() };
        progress.throughput.add(Sample { seconds: 0.0, done: amount(16) });
        progress.throughput.add(Sample { seconds: 10.0, done: progress.done });
        assert_eq!(seconds_left(&progress), None);
        progress.is_listing_complete = true;
        assert_eq!(seconds_left(&progress), Some(60.0));
        assert_eq!(seconds_left(&Progress { throughput: Default::default(), ..progress }), None);
    }
}
