//! A few rounds of `cargo xtask chaos --spare-daemons`.

use integration_tests::chaos::Round;

#[test]
fn killed_jobs_leave_no_lost_wrong_or_stray_file() {
    // A local merge that moves its inputs, a snapshot job that loses a worker, and a mirror that loses everything.
    for round in [6, 9, 13].map(|seed| Round::new(seed, true)) {
        eprintln!("{round}");
        round.play();
    }
}

#[test]
fn nor_do_they_on_gcs_and_azure() {
    // A merge on Azure, and a sync into GCS that keeps attributes and backups.
    for round in [9, 16].map(|seed| Round::with_clouds(seed, true)) {
        eprintln!("{round}");
        round.play();
    }
}
