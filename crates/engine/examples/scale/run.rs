//! One `-update -delete` job on made-up trees, and the check of what it did.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use engine::job::Job;
use engine::model::{Existing, JobResult, Options, Request};
use engine::plan::spec_for;
use store::Stores;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::fleet::Fleet;
use crate::tree::{EXTRA_SHARE, SOURCE, Sides, TARGET, Tally, Tree, World};

pub const SHAPES: [&str; 4] = ["nested", "flat", "tiny", "tiny-objects"];

pub struct Run<'a> {
    pub shape: &'a str,
    pub entries: u64,
    pub workers: u32,
    pub split_time: Duration,
    pub scratch: &'a Path,
}

/// Times are from the master's start.
pub struct Figures {
    pub entries: u64,
    pub first_file: Duration,
    pub last_handout: Duration,
    pub commit_start: Duration,
    pub end: Duration,
}

/// The entries that have reached a worker.
pub struct Handouts {
    tally: Tally,
    started: Instant,
    first_file: OnceLock<Duration>,
    last_micros: AtomicU64,
}

impl Handouts {
    pub fn add(&self, tree: &Tree, numbers: impl Iterator<Item = u64>) {
        let now = self.started.elapsed();
        for number in numbers {
            self.tally.add(number);
            if tree.files().contains(&number) {
                self.first_file.get_or_init(|| now);
            }
        }
        self.last_micros.fetch_max(now.as_micros() as u64, Relaxed);
    }
}

impl Run<'_> {
    /// Panics unless each entry is handed out once, and just the extras are deleted.
    pub async fn run(&self) -> Figures {
        let world = Arc::new(self.world());
        let (job, started) = (self.job(&world).await, world.handouts.started);
        let (events, fleet_events) = mpsc::unbounded_channel();
        let fleet = Fleet { world: world.clone(), events, size: self.workers.into(), split_time: self.split_time };
        let (events, _workers) = (fleet.events.clone(), fleet.start());
        // The job drops the fleet's channel before it commits.
        let commit_start = tokio::spawn(async move {
            events.closed().await;
            started.elapsed()
        });
        let outcome = Job { fleet: Some(engine::job::Fleet::on_one_host(fleet_events)), ..job }.run().await.unwrap();
        let end = started.elapsed();
        assert_eq!((outcome.result, outcome.progress.notices), (JobResult::Succeeded, vec![]));

        let World { tree, handouts, deleted, made, has_implied_directories } = &*world;
        for number in 1..tree.files().end {
            let is_marked = *has_implied_directories && tree.is_empty_in_source(number);
            assert_eq!(handouts.tally.of(number), u32::from(!tree.is_extra(number)), "handouts of entry {number}");
            assert_eq!(deleted.of(number), u32::from(tree.is_extra(number)), "deletions of entry {number}");
            assert_eq!(made.of(number), u32::from(is_marked), "markers for entry {number}");
        }
        let extras = tree.files().filter(|&number| tree.is_extra(number)).count() as u64;
        let counters = outcome.progress.counters;
        assert_eq!((counters.deleted.files, counters.skipped.files), (extras, tree.files().count() as u64 - extras));
        Figures {
            entries: tree.files().end - 1 - extras,
            first_file: *handouts.first_file.get().unwrap(),
            last_handout: Duration::from_micros(handouts.last_micros.load(Relaxed)),
            commit_start: commit_start.await.unwrap(),
            end,
        }
    }

    fn world(&self) -> World {
        let entries = self.entries + self.entries / (EXTRA_SHARE - 1);
        let tree = Tree::new(match self.shape {
            "nested" => vec![entries.div_ceil(10_000), 10, 1000],
            "flat" => vec![entries],
            "tiny" | "tiny-objects" => vec![entries.div_ceil(2000), 1000, 1],
            other => panic!("{other} is none of the shapes {SHAPES:?}"),
        });
        let (tally, deleted, made) = (Tally::new(&tree), Tally::new(&tree), Tally::new(&tree));
        let handouts = Handouts { tally, started: Instant::now(), first_file: OnceLock::new(), last_micros: 0.into() };
        World { tree, has_implied_directories: self.shape == "tiny-objects", handouts, deleted, made }
    }

    async fn job(&self, world: &Arc<World>) -> Job<'static> {
        let options =
            Options { existing: Existing::Update, delete: true, maps: Some(self.workers + 1), ..Options::default() };
        let (stores, request): (Arc<dyn Stores>, _) =
            (Arc::new(Sides(world.clone())), Request::new(SOURCE, TARGET, options));
        Job::new(
            spec_for(&request, &Default::default(), &stores, self.scratch).await.unwrap(),
            stores,
            self.scratch.into(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn every_entry_is_handed_out_once_and_just_the_extras_are_deleted() {
        for shape in SHAPES {
            let (scratch, split_time) = (tempfile::tempdir().unwrap(), Duration::from_millis(200));
            let run = Run { shape, entries: 20_000, workers: 100, split_time, scratch: scratch.path() };
            assert!(run.run().await.entries >= run.entries);
        }
    }
}
