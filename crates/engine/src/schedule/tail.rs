//! How long a job of one huge file and many small ones takes, on a virtual clock.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Action, Group, OWN_WORKER, Scheduler, Unit};
use crate::model::{Amount, Options, TaskId, Tuning, WorkerId};

const FLEET: u64 = 20;
const STEP: Duration = Duration::from_millis(100);
/// What a worker does in a step, in MiB. It shares that among its tasks.
const WORKER_PACE: f64 = 40.0;
/// One stream cannot keep a worker busy, so a tail cannot hide behind a faster last task.
const STREAM_PACE: f64 = WORKER_PACE / 4.0;
/// 500 files, each of which costs as much as a MiB does.
const BATCH_MIB: u64 = 500;
/// 50,000 entries a second.
const BATCHES_LISTED_PER_STEP: u64 = 10;
/// 1 TiB, cut as a worker cuts it: into at most 4,000 ranges of whole blocks.
const RANGES: u64 = 2731;
const RANGE_MIB: u64 = 384;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    Batch,
    Divide,
    Range,
    Join,
}

fn unit(task: Job) -> Unit<Job> {
    let mib = match task {
        Job::Batch => BATCH_MIB,
        Job::Range => RANGE_MIB,
        Job::Divide | Job::Join => 1,
    };
    let amount = Amount { files: 0, bytes: mib << 20 };
    Unit { task, amount, is_stream: task != Job::Batch, has_small_files: task == Job::Batch, blocks_on: [].into() }
}

/// The job's time, and that of a fleet which never idles. The huge file is listed after `huge_at` batches.
fn steps_and_ideal(batches: u64, huge_at: u64) -> (f64, f64) {
    let mut scheduler = Scheduler::new(Tuning::new(&Options::default(), &Default::default()).unwrap(), 1);
    let mut listing = (0..=batches).map(|place| if place == huge_at { Job::Divide } else { Job::Batch }).peekable();
    let mut fleet: BTreeMap<WorkerId, Vec<(TaskId, Job, f64)>> = (OWN_WORKER..FLEET).map(|id| (id, vec![])).collect();
    let mut steps = 0;
    while listing.peek().is_some() || !scheduler.is_idle() {
        let now = STEP * steps;
        steps += 1;
        listing.by_ref().take(BATCHES_LISTED_PER_STEP as usize).for_each(|task| scheduler.add(unit(task)));
        for &worker in fleet.keys() {
            scheduler.joined(worker, "", now);
            scheduler.heard(worker, true, now);
        }
        for action in scheduler.poll(now) {
            let Action::Assign { worker, id, task, .. } = action else { panic!("{action:?}") };
            fleet.entry(worker).or_default().push((id, task, (unit(task).amount.bytes >> 20) as f64));
        }
        for (&worker, tasks) in &mut fleet {
            let share = WORKER_PACE / tasks.len() as f64;
            for (_, task, left) in tasks.iter_mut() {
                *left -= if *task == Job::Batch { share } else { share.min(STREAM_PACE) };
            }
            for (id, task, _) in tasks.extract_if(.., |(_, _, left)| *left < 1e-9) {
                let group = || Group { parts: vec![unit(Job::Range); RANGES as usize], last: unit(Job::Join) };
                scheduler.finished(worker, id, (task == Job::Divide).then(group).into_iter().collect(), now);
            }
        }
    }
    (f64::from(steps), (batches * BATCH_MIB + RANGES * RANGE_MIB) as f64 / WORKER_PACE / FLEET as f64)
}

#[test]
fn a_huge_file_among_small_ones_leaves_no_long_tail() {
    for (batches, huge_at) in
        [(0, 0), (100, 100), (200, 0), (200, 200), (500, 500), (2000, 0), (2000, 1000), (2000, 2000), (6000, 6000)]
    {
        let (steps, ideal) = steps_and_ideal(batches, huge_at);
        assert!((ideal..ideal * 1.05).contains(&steps), "{steps} steps against {ideal}");
    }
}
