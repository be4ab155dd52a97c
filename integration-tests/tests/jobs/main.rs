//! Whole jobs, run as a user runs them. Nothing here disturbs the daemons, so the tests share the cluster.

mod bad_input;
mod call_counts;
mod changing_files;
mod console;
mod crashes;
mod large_files;
mod manners;
mod on_yarn;
#[path = "../harness/open_file.rs"]
#[expect(dead_code, reason = "these tests only hold files open")]
mod open_file;
mod shared_targets;
mod snapshots;
mod spoilt_data;
mod support;
