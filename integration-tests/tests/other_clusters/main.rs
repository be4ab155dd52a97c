//! Copies from and to clusters unlike the shared one.
//!
//! Under Rust's own harness, daemons that tests share would have to live in a static, and so would never be ended.

mod high_availability;
mod old_hadoop;

use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use libtest_mimic::{Arguments, Trial};

type Test<C> = (&'static str, fn(&C));

/// Pairs each function with its name.
macro_rules! tests {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}
use tests;

fn main() -> ExitCode {
    let mut trials = sharing("old_hadoop", old_hadoop::OldCluster::start, old_hadoop::TESTS);
    trials.extend(sharing("high_availability", high_availability::NameService::start, high_availability::TESTS));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// The cluster starts with the first of its tests that runs, and ends with the last.
fn sharing<C: Send + Sync + 'static>(module: &str, start: fn() -> C, tests: &[Test<C>]) -> Vec<Trial> {
    let cluster = Arc::new(LazyLock::new(start));
    let trial = |&(name, test): &Test<C>| {
        let cluster = cluster.clone();
        Trial::test(format!("{module}::{name}"), move || {
            test(&cluster);
            Ok(())
        })
    };
    tests.iter().map(trial).collect()
}
