//! What a job has done or found, in sentences.

use engine::model::{Amount, Counters, Differences, Mode};
use indicatif::{HumanBytes, HumanCount};

pub fn files(count: u64) -> String {
    format!("{} file{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn paths(count: u64) -> String {
    format!("{} path{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn amount(amount: Amount) -> String {
    format!("{} ({})", files(amount.files), HumanBytes(amount.bytes))
}

pub fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string().replace(".00", "")
}

/// Gives the two largest units, as in `3 h 20 min`.
pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{} d {} h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// A job's counters as a sentence without file names. Unless the job `has_succeeded`, they are incomplete.
pub fn tally(mode: Mode, counters: &Counters, has_succeeded: bool) -> String {
    let Counters { copied, skipped, failed, deleted, differences, .. } = *counters;
    match mode {
        Mode::Copy => {
            let deleted = if deleted.files > 0 { format!(" Deleted {}.", deleted.files) } else { String::new() };
            let (Amount { files, bytes }, skipped, failed) = (copied, skipped.files, failed.files);
            format!("Copied {files} files ({bytes} bytes), skipped {skipped}, failed to read {failed}.{deleted}")
        }
        Mode::DryRun => {
            let [copied, skipped, deleted] = [copied, skipped, deleted].map(amount);
            let subject = if has_succeeded { "The job" } else { "As far as it has come, the job" };
            format!("Dry run: nothing was changed. {subject} would copy {copied}, skip {skipped} and delete {deleted}.")
        }
        Mode::Check if has_succeeded => compared(counters),
        Mode::Check => {
            format!(
                "The check is not complete. So far {} differ, and {} are equal.",
                differences.total(),
                skipped.files
            )
        }
    }
}

fn compared(counters: &Counters) -> String {
    let Differences { missing, length, content, attributes, extra, .. } = counters.differences;
    let by_length = match counters.skipped_by_time {
        0 => String::new(),
        all if all == counters.skipped.files => ", by length only".into(),
        some => format!(", {} of them by length only", HumanCount(some)),
    };
    let equal = format!("{}{by_length}", amount(counters.skipped));
    if counters.differences.total() + counters.failed.files == 0 {
        return format!("Source and target are equal: {equal}.");
    }
    let counts = [
        (missing, "missing"),
        (length + content, "with other content"),
        (attributes, "with other attributes"),
        (extra, "extra"),
        (counters.failed.files, "unreadable"),
    ];
    let counts =
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{} {what}", HumanCount(count)));
    format!("Source and target differ: {}. Equal: {equal}.", counts.collect::<Vec<_>>().join(", "))
}
