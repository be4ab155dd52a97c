//! Seeded random jobs, each compared with a model that is small enough to check by eye.

mod histories;
mod trees;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), max_shrink_iters: 60, failure_persistence: None, ..Config::default() }
}

/// Few names, so that they often collide. `a.b` sorts between `a` and `a/b`, and `é` differently as signed bytes.
const NAMES: [&str; 4] = ["a", "a.b", "b", "é"];

fn is_at_or_below(path: &str, ancestor: &str) -> bool {
    path == ancestor || path.starts_with(&format!("{ancestor}/"))
}

/// From the top down, without the path itself.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}
