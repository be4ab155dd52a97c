//! The sentences that follow a job's counters.

use std::time::Duration;

use engine::clock;
use engine::model::{Counters, Existing, JobResult, JobSpec, Mode, Outcome, Preserve, Progress, Publication};
use indicatif::HumanBytes;
use job_status::words::{amount, files, paths, tally};

/// A shorter job is not told what has limited its speed.
const MIN_TIME_TO_NAME_LIMIT: Duration = Duration::from_secs(3);

pub fn lines(
    spec: &JobSpec,
    Outcome { result, progress }: &Outcome,
    elapsed: Duration,
    is_src_dest: bool,
) -> Vec<String> {
    let counters = &progress.counters;
    let mut lines = match spec.copy.mode {
        Mode::Copy if *result == JobResult::Succeeded => copied(counters, elapsed),
        Mode::Copy => copied_before_failure(spec, progress, elapsed),
        Mode::DryRun => vec![tally(Mode::DryRun, counters, *result == JobResult::Succeeded)],
        Mode::Check if *result == JobResult::Succeeded => checked(spec, counters, is_src_dest),
        Mode::Check => Vec::new(),
    };
    let renamed = if spec.copy.mode == Mode::Copy { "Renamed" } else { "The job would rename" };
    let live = [
        (counters.renamed, format!("{renamed} {} within the target.", paths(counters.renamed))),
        (counters.vanished, format!("{} had vanished from the source.", paths(counters.vanished))),
        (counters.open, format!("Open for writing, and left to a later run to complete: {}.", files(counters.open))),
    ];
    lines.extend(live.into_iter().filter(|(count, _)| *count > 0 && spec.mirror.is_none()).map(|(_, line)| line));
    lines.extend(lost_attributes(spec, counters));
    lines.extend(progress.remark.clone());
    if spec.planner.is_some() && spec.mirror.is_none() && progress.is_listing_complete {
        let failed = tables::TableOutcome::all(progress).filter(|table| table.error.is_some()).count();
        let failed = if failed > 0 { format!(", of which {failed} failed") } else { String::new() };
        lines.push(format!("Tables found: {}{failed}.", progress.subtrees.len()));
    }
    if let Some(mirror) = &progress.mirror {
        let whole = mirror.whole_until.map(|time| format!("The copy is whole up to {}.", clock::text(time)));
        let whole = whole.unwrap_or_else(|| "The copy is not yet whole.".into());
        let rest = if *result == JobResult::Killed { " The same command goes on from here." } else { "" };
        lines.push(whole + rest);
        return lines;
    }
    if !(spec.exclusions.is_empty() && spec.globs.is_empty()) && progress.is_listing_complete {
        lines.push(format!("The filters excluded {} in the source.", paths(progress.excluded)));
    }
    let limit = progress.limit.filter(|_| elapsed >= MIN_TIME_TO_NAME_LIMIT);
    lines.extend(limit.map(|limit| format!("Most of the time went to {limit}.")));
    lines
}

fn lost_attributes(spec: &JobSpec, counters: &Counters) -> Option<String> {
    if counters.without_attributes > 0 {
        return Some(format!(
            "The source has not stored all preserved attributes for {}.",
            paths(counters.without_attributes)
        ));
    }
    let Preserve { block_size, erasure_coding, acl, xattrs, .. } = spec.copy.unkept;
    let mut names = spec.copy.unkept.in_words();
    let more =
        [(block_size, "block size"), (erasure_coding, "erasure-coding policy"), (acl, "ACLs"), (xattrs, "xattrs")];
    names.extend(more.into_iter().filter_map(|(is_lost, name)| is_lost.then_some(name)));
    let verb = if spec.copy.mode == Mode::Check { "compared" } else { "preserved" };
    let line = format!("Not {verb}: {}. A bucket holds them only with --keep-attributes.", names.join(", "));
    (!names.is_empty()).then_some(line)
}

fn copied(counters: &Counters, elapsed: Duration) -> Vec<String> {
    let (copied, seconds) = (counters.copied, elapsed.as_secs_f64().max(0.001));
    let verified = match counters.unverified {
        0 => "All are verified".to_owned(),
        unverified => format!("{} checked by length only", files(unverified)),
    };
    let first = match copied.files {
        0 => format!("Copied nothing, in {seconds:.1} s."),
        _ => {
            let rate = HumanBytes((counters.bytes_sent() as f64 / seconds) as u64);
            format!("Copied {} in {seconds:.1} s, at {rate}/s. {verified}.", amount(copied))
        }
    };
    let others = [("Skipped", counters.skipped), ("Deleted", counters.deleted), ("Failed to read", counters.failed)];
    let others = others.into_iter().filter(|(_, other)| other.files > 0);
    let reused = (counters.bytes_reused > 0)
        .then(|| format!("An earlier run had sent {} of that.", HumanBytes(counters.bytes_reused)));
    let others = others.map(|(verb, other)| format!("{verb} {}.", amount(other)));
    let by_time = (counters.skipped_by_time > 0)
        .then(|| format!("Skipped without comparing checksums: {}.", files(counters.skipped_by_time)));
    [first].into_iter().chain(reused).chain(others).chain(by_time).collect()
}

fn copied_before_failure(spec: &JobSpec, progress: &Progress, elapsed: Duration) -> Vec<String> {
    let mut counters = progress.counters;
    let uncommitted = counters.take_uncommitted(&spec.copy, progress.publication);
    let state = match progress.publication {
        Publication::Pending => "Not put in place, since the job ended before its commit",
        _ => "May not be in place, since the job did not finish its commit",
    };
    let line = format!("{state}: {}.", amount(uncommitted));
    copied(&counters, elapsed).into_iter().chain((uncommitted.files > 0).then_some(line)).collect()
}

fn checked(spec: &JobSpec, counters: &Counters, is_src_dest: bool) -> Vec<String> {
    let mut lines = vec![tally(Mode::Check, counters, true)];
    if !spec.copy.options.delete {
        let flags = if is_src_dest { "--check --syncSourceDelete" } else { "--check -update -delete" };
        lines.push(format!("Extra files in the target were not looked for. {flags} does that, and deletes nothing."));
    }
    if let [root] = &spec.roots[..]
        && spec.copy.options.existing == Existing::Keep
        && root.status.is_directory
        && !root.key.is_empty()
        && counters.skipped.files == 0
        && counters.differences.total() > 0
    {
        lines.push(format!(
            "The copy was looked for in {}. Add -update to compare with the target itself.",
            spec.target.join(&root.key)
        ));
    }
    lines
}

/// How to go on after a failure. No job saves a secret, so a command that had any has to be typed again.
pub fn how_to_resume(job_id: &str, kept_bytes: u64, had_secrets: bool) -> Vec<String> {
    let kept =
        format!("Kept {kept_bytes} bytes of large files, hidden, for the next run. --discard {job_id} removes them.");
    let resume = match had_secrets {
        true => "To resume, run the same command again.".into(),
        false => format!("To resume, run with the same generic options and: --resume {job_id}"),
    };
    (kept_bytes > 0).then_some(kept).into_iter().chain([resume]).collect()
}
