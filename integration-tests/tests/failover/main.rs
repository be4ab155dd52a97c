//! Jobs whose NameNode or ResourceManager fails in their middle, or whose containers YARN takes back.

#[path = "../harness/mod.rs"]
mod harness;
mod lossy;
mod namenodes;
mod preemption;
mod resource_managers;
mod support;

use std::process::ExitCode;

use integration_tests::cluster::profiles::{HighAvailability, Profile};
use libtest_mimic::{Arguments, Trial};

use crate::harness::{Test, sharing, tests};

/// These start the `ha` profile and restart its daemons.
const QUICK: &[Test<HighAvailability>] = tests![
    namenodes::a_job_survives_a_killed_one,
    resource_managers::a_master_with_a_rolled_token_survives_a_killed_one
];

/// They run with `--include-ignored`.
const LONG: &[Test<HighAvailability>] = tests![
    namenodes::a_job_survives_a_frozen_one,
    namenodes::a_mirror_reads_on_from_the_other_one,
    namenodes::a_rename_that_the_dead_one_applied_is_not_applied_again,
    preemption::a_preempted_worker_costs_no_try,
    resource_managers::a_submission_that_a_failover_loses_is_made_again,
];

fn main() -> ExitCode {
    let quick = Trial::test("namenodes::changes_whose_answers_are_lost_are_applied_once", || {
        namenodes::changes_whose_answers_are_lost_are_applied_once();
        Ok(())
    });
    let mut trials = sharing("", || HighAvailability::borrow().unwrap(), QUICK, LONG);
    trials.push(quick);
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials).exit_code()
}
