//! `--live`, `--state` and `--mirror`, and the order in which every job publishes `_SUCCESS`.

mod markers;
mod mirror;
mod moving_source;
#[path = "../harness/open_file.rs"]
mod open_file;
mod state;
mod support;
