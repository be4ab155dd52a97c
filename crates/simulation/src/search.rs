//! Plays many seeds on all cores, and groups those that fail by the promise that they break.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::case::Case;
use crate::play::play;
use crate::shrink::{kind_of, shrink};
use crate::world::Detail;

pub struct Findings {
    pub seeds_played: u64,
    /// The seeds that fail, in order, by the promise that they break.
    pub failures: BTreeMap<String, Vec<u64>>,
}

/// Stops early when `time` is up.
pub fn search(draw: fn(u64) -> Case, seeds: Range<u64>, time: Duration) -> Findings {
    let (next, started) = (AtomicU64::new(seeds.start), Instant::now());
    let findings = Mutex::new(Findings { seeds_played: 0, failures: BTreeMap::new() });
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in taken.take_while(|seed| *seed < seeds.end) {
            let broken_promise = play(&draw(seed), Detail::Nothing).broken_promise;
            let mut findings = findings.lock().unwrap();
            findings.seeds_played += 1;
            if let Some(broken) = broken_promise {
                findings.failures.entry(kind_of(&broken)).or_default().push(seed);
            }
            if started.elapsed() >= time {
                break;
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).for_each(|_| drop(scope.spawn(work)));
    });
    let mut findings = findings.into_inner().unwrap();
    findings.failures.values_mut().for_each(|seeds| seeds.sort());
    findings
}

/// Describes a seed's case and what happens in it, and says whether it fails. With `shrinks`, a failing case is shrunk.
pub fn explain(draw: fn(u64) -> Case, seed: u64, detail: Detail, shrinks: bool) -> (String, bool) {
    let played = play(&draw(seed), Detail::Nothing);
    let case = match &played.broken_promise {
        Some(broken) if shrinks => shrink(played.case, broken),
        _ => played.case,
    };
    (format!("Seed {seed}\n{case}What happens\n{}", play(&case, detail).log), played.broken_promise.is_some())
}
