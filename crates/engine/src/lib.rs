//! A copy job from its request to its commit, on any stores and with any number of workers.
//!
//! [`plan`] turns a request into a [`model::JobSpec`] without changing anything. A [`job`] lists the sources, hands
//! splits of the listing to [`worker`]s, and commits. `docs/architecture.md` says which module may import which.

mod commit;
mod context;
pub mod job;
pub mod listing;
pub mod model;
pub mod plan;
mod schedule;
pub mod state;
mod survey;
mod target;
pub mod worker;

pub use model::{Fault, JobError, clock};
