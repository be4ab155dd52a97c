//! The text that `--jobs` and `--status` print.

use engine::JobError;
use engine::model::{Failure, Mode, escape_controls};
use job_status::words::{duration, size};
use job_status::{Snapshot, State, html};

use super::Console;

impl Console<'_> {
    pub(crate) fn print_jobs(&self, jobs: &[Snapshot]) -> Result<(), JobError> {
        let row = |job: &Snapshot| {
            let more = if job.about.source_count > 1 {
                format!(" and {} more", job.about.source_count - 1)
            } else {
                String::new()
            };
            let (mode, amount) = match job.about.mode {
                Mode::Copy if job.mirror.is_some() => ("mirror", job.copied),
                Mode::Copy => ("copy", job.copied),
                Mode::DryRun => ("dry-run", job.copied),
                Mode::Check => ("check", job.differing),
            };
            let differs =
                job.about.mode == Mode::Check && job.result == State::Succeeded && amount.files + job.failed.files > 0;
            [
                job.about.job.clone(),
                to_the_second(&job.about.started),
                duration(job.seconds),
                mode.into(),
                if differs { "differs" } else { job.result.name() }.into(),
                amount.files.to_string(),
                size(amount.bytes),
                job.failed.files.to_string(),
                format!("{}{more} -> {}", job.about.sources.first().map_or("", String::as_str), job.about.target),
            ]
            .map(|cell| escape_controls(&cell))
        };
        let heading =
            ["JOB", "STARTED", "TIME", "MODE", "RESULT", "FILES", "BYTES", "FAILED", "PATHS"].map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(jobs.iter().map(row)).collect();
        let widths: Vec<_> = (0..8).map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)).collect();
        let line = |row: &[String; 9]| {
            Ok(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>() + &row[8])
        };
        self.print_lines(rows.iter().map(line))
    }

    pub(crate) fn print_status(&self, job: &Snapshot) -> Result<(), JobError> {
        let about = &job.about;
        let more = about.source_count.saturating_sub(about.sources.len() as u64);
        let mut rows =
            vec![("Job", about.job.clone()), ("User", about.user.clone()), ("Command", about.command.clone())];
        rows.extend(about.sources.iter().map(|source| ("Source", source.clone())));
        rows.extend((more > 0).then(|| ("Source", format!("and {more} more"))));
        rows.extend([("Target", about.target.clone()), ("Started", to_the_second(&about.started))]);
        rows.extend(
            job.ended
                .as_ref()
                .map(|ended| ("Ended", format!("{}, after {}", to_the_second(ended), duration(job.seconds)))),
        );
        rows.push(("Result", job.result.name().into()));
        rows.extend(job.error.clone().map(|error| ("Error", error)));
        if matches!(job.result, State::Running | State::Unfinished) {
            let left = job.seconds_left.filter(|_| job.result == State::Running);
            let left = left.map(|seconds| format!(", {} left", duration(seconds))).unwrap_or_default();
            let (done, listed) = (size(job.done.bytes.min(job.listed.bytes)), size(job.listed.bytes));
            rows.push(("Phase", format!("{}, as of {}", html::phase(job), to_the_second(&job.updated))));
            let speed = size(job.bytes_per_second as u64);
            rows.extend(job.mirror.is_none().then(|| ("Progress", format!("{done} of {listed}, {speed}/s{left}"))));
        }
        rows.push(("Summary", job.summary.clone()));
        if let Some(mirror) = &job.mirror {
            rows.push(("Follows", mirror.follows_in_words().into()));
            rows.extend(mirror.whole_until.as_ref().map(|time| ("Whole to", time.clone())));
            rows.extend(mirror.waits_for.clone().map(|cause| ("Waiting", cause)));
            rows.extend(mirror.set_aside_paths.iter().map(|it| ("Aside", format!("{}: {}", it.path, it.cause))));
        }
        rows.extend(job.failed_paths.iter().map(|Failure { path, cause }| ("Failed", format!("{path}: {cause}"))));
        let unnamed = job.failed.files.saturating_sub(job.failed_paths.len() as u64);
        rows.extend((unnamed > 0).then(|| ("Failed", format!("and {unnamed} more"))));
        rows.extend(job.warnings.iter().map(|warning| ("Warning", warning.clone())));
        self.print_lines(
            rows.into_iter().map(|(name, value)| Ok(format!("{:10}{}", format!("{name}:"), escape_controls(&value)))),
        )
    }
}

fn to_the_second(time: &str) -> String {
    time.split_once('.').map_or(time.into(), |(seconds, _)| format!("{seconds}Z"))
}
