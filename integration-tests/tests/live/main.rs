//! `--live`, `--state` and `--mirror`, and the order in which every job publishes `_SUCCESS`.

mod markers;
mod mirror;
mod moving_source;
mod state;
mod support;
