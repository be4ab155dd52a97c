//! What the page shows at one moment. Its JSON form is public, unlike that of [`Progress`].

use std::time::Duration;

use engine::model::{Amount, Limit, Progress};
use serde::Serialize;

use super::history::{History, Speed};

const FORMAT_VERSION: u32 = 1;
const HIDDEN: &str = "(hidden, since rdistcp.status.names is false)";

#[derive(Default, Serialize)]
pub struct Snapshot {
    pub version: u32,
    pub job: String,
    pub seconds: f64,
    pub is_listing_complete: bool,
    pub fraction: f64,
    pub seconds_left: Option<f64>,
    pub bytes_per_second: f64,
    pub files_per_second: f64,
    pub limit: Option<&'static str>,
    pub listed: Amount,
    /// Copied or skipped, with the sent parts of unfinished files.
    pub done: Amount,
    pub copied: Amount,
    pub skipped: Amount,
    pub failed: Amount,
    pub deleted: Amount,
    pub workers: Vec<Worker>,
    pub slowest: Vec<SlowFile>,
    pub failures: Vec<String>,
    pub warnings: Vec<String>,
    pub throughput: Vec<Speed>,
}

#[derive(Serialize)]
pub struct Worker {
    /// The number of its container. The master's own worker has 0.
    pub id: u64,
    pub done: Amount,
    pub tasks: usize,
}

#[derive(Serialize)]
pub struct SlowFile {
    pub source: String,
    pub bytes: u64,
    pub sent: u64,
    pub seconds: f64,
}

impl Snapshot {
    pub fn new(job_id: &str, elapsed: Duration, progress: Progress, history: &History) -> Self {
        let Speed { bytes_per_second, files_per_second, .. } = history.present_speed();
        let workers = progress.workers.iter();
        let slowest = progress.slowest.iter().map(|file| SlowFile {
            source: file.source.clone(),
            bytes: file.len,
            sent: file.sent,
            seconds: file.seconds,
        });
        // The console also warns of each failure that -i forgives.
        let is_no_failure = |notice: &&String| !progress.failures.iter().any(|failure| notice.contains(failure));
        let warnings = progress.notices.iter().filter(is_no_failure).cloned().collect();
        Snapshot {
            version: FORMAT_VERSION,
            job: job_id.into(),
            seconds: elapsed.as_secs_f64(),
            is_listing_complete: progress.is_listing_complete,
            fraction: progress.fraction(),
            seconds_left: seconds_left(&progress, history),
            bytes_per_second,
            files_per_second,
            limit: progress.limit.as_ref().map(limit_name),
            listed: progress.listed,
            done: progress.done,
            copied: progress.counters.copied,
            skipped: progress.counters.skipped,
            failed: progress.counters.failed,
            deleted: progress.counters.deleted,
            workers: workers.map(|worker| Worker { id: worker.id, done: worker.done, tasks: worker.tasks }).collect(),
            slowest: slowest.collect(),
            failures: progress.failures,
            warnings,
            throughput: history.speeds(),
        }
    }

    pub fn without_names(mut self) -> Self {
        self.slowest.iter_mut().for_each(|file| file.source = HIDDEN.into());
        for messages in [&mut self.failures, &mut self.warnings] {
            messages.fill(HIDDEN.into());
        }
        self
    }
}

fn limit_name(limit: &Limit) -> &'static str {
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
fn seconds_left(progress: &Progress, history: &History) -> Option<f64> {
    let Progress { listed, is_listing_complete, .. } = *progress;
    let fraction_at = |done| Progress { listed, is_listing_complete, done, ..Progress::default() }.fraction();
    let (from, to) = history.recent_span();
    let gain = fraction_at(to.done) - fraction_at(from.done);
    (gain > 0.0).then(|| (1.0 - progress.fraction()) / gain * (to.seconds - from.seconds))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::history::Sample;

    #[test]
    fn the_time_left_follows_the_recent_pace_once_the_total_is_known() {
        let amount = |files: u64| Amount { files, bytes: files << 20 };
        let mut history = History::default();
        history.add(Sample { seconds: 0.0, done: amount(16) });
        let mut progress = Progress { listed: amount(128), done: amount(32), ..Progress::default() };
        history.add(Sample { seconds: 10.0, done: progress.done });
        assert_eq!(seconds_left(&progress, &history), None);
        progress.is_listing_complete = true;
        assert_eq!(seconds_left(&progress, &history), Some(60.0));
        assert_eq!(seconds_left(&progress, &History::default()), None);
    }
}
