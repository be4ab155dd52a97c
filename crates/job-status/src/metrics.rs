//! A snapshot in Prometheus's text format. No label holds a file name.

use engine::clock;
use engine::model::{Amount, Follows};

use crate::{Mirror, Snapshot};

pub fn render(now: &Snapshot) -> String {
    let outcomes = [
        ("copied", now.copied),
        ("skipped", now.skipped),
        ("failed", now.failed),
        ("deleted", now.deleted),
        ("differing", now.differing),
    ];
    let by_outcome =
        |part: fn(Amount) -> u64| outcomes.map(|(name, amount)| (label("outcome", name), part(amount) as f64));
    let by_worker = now.workers.iter().map(|worker| (label("worker", worker.id), worker.done.bytes as f64));
    [
        gauge("elapsed_seconds", "Time since this master started.", now.seconds),
        gauge("progress_ratio", "The share of the work that is done, or 0 while listing.", now.fraction),
        gauge("remaining_seconds", "Time left at the recent pace.", now.seconds_left.unwrap_or(f64::NAN)),
        gauge("listing_complete", "1 once every source is listed.", u8::from(now.is_listing_complete).into()),
        gauge("listed_files", "Files found so far.", now.listed.files as f64),
        gauge("listed_bytes", "Their length.", now.listed.bytes as f64),
        gauge("done_bytes", "Bytes copied or skipped, with those of unfinished files.", now.done.bytes as f64),
        gauge("throughput_bytes_per_second", "Their recent growth.", now.bytes_per_second),
        gauge("workers", "Workers, the master's own included.", now.workers.len() as f64),
        family("files_total", "counter", "Finished files.", by_outcome(|amount| amount.files)),
        family("bytes_total", "counter", "Bytes of finished files.", by_outcome(|amount| amount.bytes)),
        family("worker_done_bytes", "gauge", "Bytes that each worker has copied or skipped.", by_worker),
        family("limit", "gauge", "What limits the job now.", now.limit.as_ref().map(|limit| (label("by", limit), 1.0))),
        now.mirror.as_ref().map(mirror_gauges).unwrap_or_default(),
    ]
    .concat()
}

fn mirror_gauges(mirror: &Mirror) -> String {
    let whole_until = mirror.whole_until.as_deref().and_then(clock::parse).map(|time| time as f64 / 1000.0);
    let has_events = mirror.follows == Follows::Events;
    [
        gauge(
            "mirror_lag_seconds",
            "The age of the oldest change that the target may lack.",
            mirror.lag_seconds.unwrap_or(f64::NAN),
        ),
        gauge(
            "mirror_whole_until_seconds",
            "The time up to which the copy is whole, or 0.",
            whole_until.unwrap_or(0.0),
        ),
        gauge("mirror_pending_paths", "Changed paths that are not yet settled.", mirror.pending_paths as f64),
        gauge("mirror_open_files", "Sources that are open for writing.", mirror.open_files as f64),
        gauge("mirror_set_aside", "Paths that have failed, and are tried again.", mirror.set_aside as f64),
        gauge("mirror_waiting", "1 while a store cannot be used.", u8::from(mirror.waits_for.is_some()).into()),
        gauge("mirror_follows_events", "0 if it compares at intervals instead.", u8::from(has_events).into()),
    ]
    .concat()
}

fn label(name: &str, value: impl std::fmt::Display) -> String {
    format!("{{{name}=\"{value}\"}}")
}

fn gauge(name: &str, help: &str, value: f64) -> String {
    family(name, "gauge", help, [(String::new(), value)])
}

fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let lines: Vec<_> =
        samples.into_iter().map(|(labels, value)| format!("rdistcp_{name}{labels} {value}\n")).collect();
    format!("# HELP rdistcp_{name} {help}\n# TYPE rdistcp_{name} {kind}\n{}", lines.concat())
}
