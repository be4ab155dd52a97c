//! A running job on the console: a bar on a terminal, and otherwise Apache's `map N%` lines.

use std::collections::HashSet;
use std::time::Duration;

use engine::model::{Follows, JobError, JobResult, JobSpec, Mode, Outcome, Progress};
use indicatif::{HumanBytes, HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use job_status::{Mirror, words};
use tables::TableOutcome;
use tokio::time::Instant;

use super::{Console, DISTCP, JOB, LISTING, SUBMITTER, counters, src_dest, summary};
use crate::host::{Level, News};

const BAR_STEPS: f64 = 10_000.0;
const LINE_INTERVAL: Duration = Duration::from_secs(1);
const MIRROR_LINE_INTERVAL: Duration = Duration::from_secs(60);

/// What a mirror's line reports at once when it changes.
#[derive(Clone, Copy, Default, PartialEq)]
struct MirrorCondition {
    is_whole: bool,
    has_set_aside: bool,
    is_waiting: bool,
}

pub struct JobView<'a> {
    console: &'a Console<'a>,
    job_id: String,
    mode: Mode,
    latest: Progress,
    started: Option<Instant>,
    bar: Option<ProgressBar>,
    last_line: Option<(u32, Instant)>,
    last_mirror_line: Option<(MirrorCondition, Instant)>,
    reason_to_wait: Option<String>,
    /// The notes already shown, which a mirror would repeat with each version of a table.
    table_notes: HashSet<String>,
}

impl<'a> JobView<'a> {
    pub(super) fn new(console: &'a Console<'a>, job_id: &str, mode: Mode) -> Self {
        JobView {
            console,
            job_id: job_id.into(),
            mode,
            latest: Progress::default(),
            started: None,
            bar: None,
            last_line: None,
            last_mirror_line: None,
            reason_to_wait: None,
            table_notes: HashSet::new(),
        }
    }

    pub fn latest(&self) -> Progress {
        self.latest.clone()
    }

    pub fn waiting(&mut self, queue: &str, reason: String) {
        if self.reason_to_wait.as_ref() != Some(&reason) {
            self.console.info(JOB, &format!("Job {} is waiting in queue {queue}: {reason}", self.job_id));
            self.reason_to_wait = Some(reason);
        }
    }

    pub fn show(&mut self, progress: &Progress) {
        if progress.is_listing_complete && !self.latest.is_listing_complete && progress.mirror.is_none() {
            self.show_listing(progress);
        }
        self.show_new_notices(progress);
        self.show_new_tables(progress);
        self.latest.clone_from(progress);
        self.show_fraction(progress.fraction());
    }

    fn show_listing(&self, progress: &Progress) {
        let console = self.console;
        let paths = progress.listed.files + progress.listed_directories;
        console.info(LISTING, &format!("Paths (files+dirs) cnt = {paths}; dirCnt = {}", progress.listed_directories));
        console.info(LISTING, "Build file listing completed.");
        console.info(DISTCP, &format!("Number of paths in the copy list: {paths}"));
        console.info(SUBMITTER, &format!("number of splits:{}", progress.splits));
        if console.is_src_dest() {
            src_dest::listed(console, progress);
        }
    }

    fn show_new_notices(&self, progress: &Progress) {
        // The lists are compared, since a restarted master starts a new one.
        let shown =
            self.latest.notices.iter().skip(progress.dropped_notices.saturating_sub(self.latest.dropped_notices));
        let known = progress.notices.iter().zip(shown).take_while(|(new, old)| new == old).count();
        progress.notices[known..].iter().for_each(|notice| self.console.warn(notice));
    }

    fn show_new_tables(&mut self, progress: &Progress) {
        let console = self.console;
        let follows_events = |it: &Progress| it.mirror.as_ref().is_some_and(|mirror| mirror.follows == Follows::Events);
        if follows_events(progress) && !follows_events(&self.latest) {
            console.tell("The mirror follows the NameNode's events");
        }
        for table in TableOutcome::since(progress, &self.latest) {
            table.line(self.mode).iter().for_each(|line| console.tell(line));
            let is_new = |note: &&String| self.table_notes.insert(format!("{} {note}", table.source));
            table.notes.iter().filter(is_new).for_each(|note| console.tell(&format!("About {}: {note}", table.source)));
        }
    }

    pub fn warn(&self, message: &str) {
        self.console.warn(message);
    }

    /// One line whenever the mirror's condition changes, and at long intervals between.
    fn print_mirror(&mut self, mirror: Mirror) {
        let condition = MirrorCondition {
            is_whole: mirror.whole_until.is_some(),
            has_set_aside: mirror.set_aside > 0,
            is_waiting: mirror.waits_for.is_some(),
        };
        let is_due = |(last, when): (_, Instant)| {
            when.elapsed() >= if last == condition { MIRROR_LINE_INTERVAL } else { LINE_INTERVAL }
        };
        // The first line is delayed, since a mirror that has just started does not yet know its saved position.
        if is_due(*self.last_mirror_line.get_or_insert((Default::default(), Instant::now()))) {
            let cause = mirror.waits_for.as_ref().or(mirror.set_aside_paths.first().map(|first| &first.cause));
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            let so_far = words::amount(self.latest.counters.copied);
            self.console.tell(&format!("Copied {so_far}. {}{cause}", mirror.summary().trim_end_matches('.')));
            self.last_mirror_line = Some((condition, Instant::now()));
        }
    }

    fn elapsed(&self) -> Duration {
        self.started.map_or(Duration::ZERO, |started| started.elapsed())
    }

    pub fn show_fraction(&mut self, fraction: f64) {
        // A program that reads counters must not take a plan for a copy.
        let counted = if self.mode == Mode::DryRun { Default::default() } else { self.latest.counters };
        self.console.tell_java(|| News::Progress(fraction, counters::all(&counted, self.elapsed())));
        let started = *self.started.get_or_insert_with(|| {
            self.console.info(JOB, &format!("Job {} running in uber mode : false", self.job_id));
            Instant::now()
        });
        if let Some(mirror) = &self.latest.mirror {
            self.bar = None;
            self.print_mirror(Mirror::new(mirror));
        } else if self.console.bars.is_hidden() {
            // 100% is kept for the end of the commit.
            self.print_percent(((fraction * 100.0) as u32).min(99));
        } else {
            self.draw_bar(fraction, started.elapsed());
        }
    }

    fn print_percent(&mut self, percent: u32) {
        let is_due =
            |(last, when): (u32, Instant)| percent > last && (percent == 100 || when.elapsed() >= LINE_INTERVAL);
        if self.last_line.is_none_or(is_due) {
            self.console.info(JOB, &format!(" map {percent}% reduce 0%"));
            self.last_line = Some((percent, Instant::now()));
        }
    }

    fn draw_bar(&mut self, fraction: f64, elapsed: Duration) {
        let Progress { done, listed, is_listing_complete, .. } = self.latest;
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{percent:>3}% {wide_bar} {msg}").expect("the template is valid");
            let bar = ProgressBar::new(BAR_STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear);
            self.console.bars.add(bar)
        });
        let left = match is_listing_complete {
            false => "listing".to_owned(),
            true if fraction < 0.001 => "starting".to_owned(),
            true => format!("{:#} left", HumanDuration(elapsed.mul_f64((1.0 - fraction) / fraction))),
        };
        bar.set_message(format!(
            "{}/{} files, {}/{}, {}/s, {left}",
            HumanCount(done.files.min(listed.files)),
            HumanCount(listed.files),
            HumanBytes(done.bytes.min(listed.bytes)),
            HumanBytes(listed.bytes),
            HumanBytes((done.bytes as f64 / elapsed.as_secs_f64().max(0.5)) as u64),
        ));
        bar.set_position(bar.position().max((fraction * BAR_STEPS) as u64));
    }

    fn print_counters(&self, progress: &Progress, elapsed: Duration) {
        let mut groups = match self.console.src_dest.get() {
            Some(mode) => src_dest::counters(mode, progress),
            None => vec![counters::apache_group(&progress.counters, elapsed)],
        };
        groups.push(counters::rdistcp_group(&progress.counters));
        self.console.log_verbatim(Level::Info, JOB, &counters::render(&groups));
    }

    /// `unfinished` is the id of the job, if it can be resumed.
    pub(crate) fn finish(
        mut self,
        spec: &JobSpec,
        outcome: &Outcome,
        unfinished: Option<&str>,
        had_secrets: bool,
    ) -> Result<(), JobError> {
        let Outcome { result, progress } = outcome;
        self.show(progress);
        let (console, job_id) = (self.console, self.job_id.clone());
        let failure = match result {
            JobResult::Succeeded => None,
            JobResult::Failed(error) => Some(("FAILED", error.clone())),
            JobResult::Killed if spec.mirror.is_some() => Some(("KILLED", JobError::failed("the mirror was stopped"))),
            JobResult::Killed => Some(("KILLED", JobError::failed("it was killed"))),
        };
        if self.bar.take().is_none() && failure.is_none() {
            self.print_percent(100);
        }
        match &failure {
            None => console.info(JOB, &format!("Job {job_id} completed successfully")),
            Some((state, error)) => {
                console.info(JOB, &format!("Job {job_id} failed with state {state} due to: {error}"))
            }
        }
        let elapsed = self.elapsed();
        if *result == JobResult::Killed {
            console.tell_java(|| News::Killed);
        }
        // A script that reads counters must not take a plan for a copy.
        if spec.copy.mode != Mode::DryRun {
            self.print_counters(progress, elapsed);
        }
        summary::lines(spec, outcome, elapsed, console.is_src_dest()).iter().for_each(|line| console.tell(line));
        if let Some(id) = unfinished {
            summary::how_to_resume(id, progress.kept_bytes, had_secrets).iter().for_each(|line| console.tell(line));
        }
        if progress.counters.failed.files > 0 && spec.mirror.is_none() {
            console.warn(&format!("{} paths could not be read, and were not copied", progress.counters.failed.files));
        }
        if let Some(mode) = console.src_dest.get() {
            src_dest::ended(console, mode, result, progress);
        }
        if *result == JobResult::Killed && spec.mirror.is_some() {
            return Err(JobError::failed(super::MIRROR_STOPPED));
        }
        failure.map_or(Ok(()), |(_, error)| {
            Err(JobError::new(error.fault, format!("DistCp failure: Job {job_id} has failed: {error}")))
        })
    }
}
