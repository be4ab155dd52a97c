//! Jobs whose NameNode or ResourceManager fails in their middle.
//!
//! Under Rust's own harness, the daemons would have to live in a static, and so would never be ended.

mod lossy;
mod namenodes;
mod resource_managers;
mod support;

use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use integration_tests::cluster::profiles::{Available, Profile};
use libtest_mimic::{Arguments, Trial};

type Test = (&'static str, fn(&Available));

/// Pairs each function with its name.
macro_rules! tests {
    ($($test:path),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}

/// These start the `ha` profile and restart its daemons. They run with `--include-ignored`.
const LONG: &[Test] = tests![
    namenodes::a_job_survives_a_killed_one,
    namenodes::a_job_survives_a_frozen_one,
    namenodes::a_rename_that_the_dead_one_applied_is_not_applied_again,
    resource_managers::a_master_with_a_rolled_token_survives_a_killed_one,
];

fn main() -> ExitCode {
    let cluster = Arc::new(LazyLock::new(|| Available::borrow().unwrap()));
    let long = move |&(name, test): &Test| {
        let cluster = cluster.clone();
        let run = move || {
            test(&cluster.profile);
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(true)
    };
    let quick = Trial::test("namenodes::changes_whose_answers_are_lost_are_applied_once", || {
        namenodes::changes_whose_answers_are_lost_are_applied_once();
        Ok(())
    });
    let trials = LONG.iter().map(long).chain([quick]).collect();
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials).exit_code()
}
