//! The last words of a job, for a person.

use std::time::Duration;

use engine::{Amount, Counters, Differences, Ending, Existing, JobSpec, Mode, Outcome};
use indicatif::{HumanBytes, HumanCount};

/// In a shorter job, nothing has held anything back.
const WORTH_A_CAUSE: Duration = Duration::from_secs(3);

pub fn lines(spec: &JobSpec, Outcome { ending, progress }: &Outcome, elapsed: Duration) -> Vec<String> {
    let counters = &progress.counters;
    let mut lines = match spec.copy.mode {
        Mode::Copy => copied(counters, elapsed),
        Mode::DryRun => vec![planned(counters)],
        Mode::Check if *ending == Ending::Succeeded => checked(spec, counters),
        Mode::Check => Vec::new(),
    };
    let limit = progress.limit.filter(|_| elapsed >= WORTH_A_CAUSE);
    lines.extend(limit.map(|limit| format!("Most of the time went to {limit}.")));
    lines
}

fn files(count: u64) -> String {
    format!("{} file{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn amount(amount: Amount) -> String {
    format!("{} ({})", files(amount.files), HumanBytes(amount.bytes))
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
            let rate = HumanBytes((copied.bytes as f64 / seconds) as u64);
            format!("Copied {} in {seconds:.1} s, at {rate}/s. {verified}.", amount(copied))
        }
    };
    let others = [("Skipped", counters.skipped), ("Deleted", counters.deleted), ("Failed to read", counters.failed)];
    let others = others.into_iter().filter(|(_, other)| other.files > 0);
    [first].into_iter().chain(others.map(|(verb, other)| format!("{verb} {}.", amount(other)))).collect()
}

fn planned(Counters { copied, skipped, deleted, .. }: &Counters) -> String {
    let [copied, skipped, deleted] = [*copied, *skipped, *deleted].map(amount);
    format!("Dry run: nothing was changed. The job would copy {copied}, skip {skipped} and delete {deleted}.")
}

fn checked(spec: &JobSpec, counters: &Counters) -> Vec<String> {
    let Differences { missing, length, content, attributes, extra } = counters.differences;
    let by_length = if counters.skipped_by_time > 0 { ", by length only" } else { "" };
    let equal = format!("{}{by_length}", amount(counters.skipped));
    if counters.differences.total() + counters.failed.files == 0 {
        return vec![format!("Source and target are equal: {equal}.")];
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
    let mut lines =
        vec![format!("Source and target differ: {}. Equal: {equal}.", counts.collect::<Vec<_>>().join(", "))];
    if let [root] = &spec.roots[..]
        && spec.copy.options.existing == Existing::Keep
        && root.status.is_directory
        && !root.key.is_empty()
        && counters.skipped.files == 0
    {
        lines.push(format!(
            "The copy was looked for in {}. Add -update to compare with the target itself.",
            spec.target.join(&root.key)
        ));
    }
    lines
}

/// How to go on after a failure. `args` are those behind the generic options.
pub fn resumption(spec: &JobSpec, args: Option<&[String]>) -> String {
    let Some(args) = args else { return "To resume, run the same command again.".into() };
    let (options, quote) = (&spec.copy.options, |arg: &String| match arg.chars().all(is_plain) && !arg.is_empty() {
        true => arg.clone(),
        false => format!("'{}'", arg.replace('\'', r"'\''")),
    });
    // The target now exists, so the same words would put the source inside it.
    let was_the_target = spec.roots.iter().any(|root| root.status.is_directory && root.key.is_empty());
    let added = if options.existing == Existing::Keep && was_the_target && !options.atomic {
        "-update -updateRoot "
    } else {
        ""
    };
    let args = args.iter().map(quote).collect::<Vec<_>>().join(" ");
    format!("To resume, run with the same generic options and: {added}{args}")
}

fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || "-_./:=,@%+".contains(character)
}
