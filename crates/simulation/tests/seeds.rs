//! The first seeds, as many as a debug build plays in about 20 seconds.

use std::time::Duration;

use simulation::{Case, Detail, explain, play, search};

fn assert_no_promise_is_broken(draw: fn(u64) -> Case, count: u64) {
    let findings = search(draw, 0..count, Duration::MAX);
    assert_eq!(findings.seeds_played, count);
    if let Some(seeds) = findings.failures.values().next() {
        panic!("{:#?}\n{}", findings.failures, explain(draw, seeds[0], Detail::Story, true).0);
    }
}

#[test]
fn no_promise_is_broken() {
    assert_no_promise_is_broken(Case::draw, 1000);
}

#[test]
fn no_promise_is_broken_on_live_data() {
    assert_no_promise_is_broken(Case::draw_live, 200);
}

#[test]
fn no_promise_is_broken_on_tables() {
    assert_no_promise_is_broken(Case::draw_tables, 60);
}

#[test]
fn nor_by_some_rare_cases() {
    let empty_directory_with_attributes = [12024, 16037];
    let kill_while_attributes_go_up = [14504, 15599];
    let second_listing_fails = [25758, 83382];
    let (damaged_part_whose_close_fails, manifest_with_an_unlisted_directory) = ([67171], [95159]);
    let direct_file_left_open = [83212, 85171];
    let seeds = [
        &direct_file_left_open[..],
        &empty_directory_with_attributes,
        &kill_while_attributes_go_up,
        &second_listing_fails,
        &damaged_part_whose_close_fails,
        &manifest_with_an_unlisted_directory,
    ];
    for seed in seeds.concat() {
        assert_eq!(play(&Case::draw(seed), Detail::Nothing).broken_promise, None, "seed {seed}");
    }
}

#[test]
fn one_seed_gives_one_trace() {
    let draws = [(Case::draw as fn(u64) -> Case, 60), (Case::draw_live, 15), (Case::draw_tables, 5)];
    for (draw, seed) in draws.into_iter().flat_map(|(draw, count)| (0..count).map(move |seed| (draw, seed))) {
        let first = play(&draw(seed), Detail::Nothing);
        let on_another_thread = std::thread::spawn(move || play(&draw(seed), Detail::Nothing)).join().unwrap();
        assert_eq!(first.trace, on_another_thread.trace, "seed {seed}");
        assert_eq!(first.trace, play(&first.case, Detail::Calls).trace, "seed {seed}, with its faults written out");
        assert_ne!(first.trace, play(&draw(seed + 1000), Detail::Nothing).trace);
    }
}
