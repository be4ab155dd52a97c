//! A few rounds of `cargo xtask chaos`.

use integration_tests::chaos::Round;

#[test]
fn killed_jobs_leave_no_lost_wrong_or_stray_file() {
    // Moves that lose their local process, their master or a worker.
    let kills = [5, 2, 8].into_iter().map(Round::new).inspect(|round| eprintln!("{round:?}")).filter(Round::play);
    assert!(kills.count() > 0, "every job ended before its kill");
}
