//! A copy job from its request to its commit, on any stores and with any number of workers.
//!
//! [`plan`] turns a [`Request`] into a [`JobSpec`] without changing anything. [`Job::run`] lists the sources, hands
//! splits of the listing to [`worker`]s, and commits.

mod attributes;
mod backup;
mod commit;
mod controls;
mod coordinator;
mod error;
mod excluded;
mod files;
mod filter;
mod journal;
mod json_lines;
mod keys;
pub mod listing;
mod options;
mod plan;
mod progress;
mod record;
mod report;
mod schedule;
mod snapshot;
mod spec;
mod src_dest;
mod temporary;
mod tuning;
pub mod work;
pub mod worker;

pub use backup::Backup;
pub use commit::sweep_job;
pub use controls::{Controls, DeleteCap, Mode, Selection, Timetable};
pub use coordinator::{FleetEvent, Job};
pub use error::{Fault, JobError};
pub use excluded::spare_excluded;
pub use files::{copy_file, local_uri};
pub use journal::Journal;
pub use options::{Existing, Options, OutputCodec, Preserve, Request, SnapshotRange, Sources, SrcDest};
pub use plan::{Planner, plan, read_source_list};
pub use progress::{
    Amount, Counters, Differences, Ending, FileInTransit, Limit, Outcome, Progress, Waits, WorkerProgress,
};
pub use record::{Fate, Proof, Reason, Record};
pub use report::{Reported, take_up_report};
pub use spec::{Conversion, CopySpec, JobSpec, Root, SnapshotSync};
pub use src_dest::Workplace;
pub use temporary::{Attempt, random_tag};
pub use tuning::Tuning;
