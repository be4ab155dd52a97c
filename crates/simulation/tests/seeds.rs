//! The first seeds, as many as a debug build plays in about 20 seconds.

use std::time::Duration;

use simulation::{Case, Detail, explain, play, search};

#[test]
fn no_promise_is_broken() {
    let findings = search(0..1000, Duration::MAX);
    assert_eq!(findings.seeds_played, 1000);
    if let Some(seeds) = findings.failures.values().next() {
        panic!("{:#?}\n{}", findings.failures, explain(seeds[0], Detail::Story).0);
    }
}

#[test]
fn one_seed_gives_one_trace() {
    for seed in 0..60 {
        let first = play(&Case::draw(seed), Detail::Nothing);
        let on_another_thread = std::thread::spawn(move || play(&Case::draw(seed), Detail::Nothing)).join().unwrap();
        assert_eq!(first.trace, on_another_thread.trace, "seed {seed}");
        assert_eq!(first.trace, play(&first.case, Detail::Calls).trace, "seed {seed}, with its faults written out");
        assert_ne!(first.trace, play(&Case::draw(seed + 1000), Detail::Nothing).trace);
    }
}
