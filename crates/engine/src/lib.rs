//! A copy job from its request to its commit, on any stores and with any number of workers.
//!
//! [`plan`] turns a [`Request`] into a [`JobSpec`] without changing anything. [`Job::run`] lists the sources, hands
//! splits of the listing to [`worker`]s, and commits.

mod attributes;
mod commit;
mod coordinator;
mod error;
mod excluded;
mod files;
mod filter;
mod keys;
pub mod listing;
mod options;
mod plan;
mod progress;
mod schedule;
mod snapshot;
mod spec;
mod temporary;
mod tuning;
pub mod work;
pub mod worker;

pub use commit::sweep_job;
pub use coordinator::{FleetEvent, Job};
pub use error::{Fault, JobError};
pub use excluded::spare_excluded;
pub use files::copy_file;
pub use options::{Existing, Options, OutputCodec, Preserve, Request, SnapshotRange, Sources, SrcDest};
pub use plan::{plan, read_source_list};
pub use progress::{Amount, Counters, Differences, Ending, Outcome, Progress};
pub use spec::{CopySpec, JobSpec, Root, SnapshotSync};
pub use temporary::{Attempt, random_tag};
pub use tuning::Tuning;
