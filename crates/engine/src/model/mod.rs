//! The values that all parts of a job share, and a few helpers that know no phase.

mod cached_pair;
pub mod clock;
mod controls;
mod counters;
mod error;
mod event;
pub mod files;
pub(crate) mod filter;
mod globs;
pub(crate) mod heartbeat;
mod item;
pub(crate) mod json_lines;
pub(crate) mod keys;
mod lease;
mod link;
pub(crate) mod markers;
mod messages;
mod meter;
mod mirror;
pub mod names;
mod prefix;
pub(crate) mod probe;
mod progress;
mod record;
mod request;
mod retry;
mod selection;
mod spec;
pub(crate) mod stall;
mod stored_attributes;
mod subtrees;
mod throughput;
mod timetable;
pub(crate) mod transfer;
mod tuning;

pub use cached_pair::{CachedPair, Identity};
pub use controls::{Controls, DeleteCap, Mode, ReportFile};
pub use counters::{Amount, Counters, Differences};
pub(crate) use error::{CopyError, Reading};
pub use error::{Fault, JobError};
pub use event::{Claim, Event, Head, OpenUpload, Opened, Output, Save, Unsettled};
pub(crate) use globs::GlobFilter;
pub use globs::Globs;
pub use item::{ChunkedFile, Earlier, Item, ListedMarker, Located, Pair};
pub use json_lines::without_bom;
pub use lease::{Lease, time_to_land};
pub(crate) use link::{MasterLink, Saved};
pub use messages::{
    FromWorker, Heartbeat, OWN_WORKER, Question, Report, Share, Task, TaskId, ToWorker, Welcome, WorkerId,
};
pub(crate) use meter::{FileMeter, Meter};
pub use mirror::{Follows, MirrorProgress, MirrorSpec};
pub use names::Attempt;
pub(crate) use prefix::starts_with;
pub use progress::{
    Failure, FileInTransit, JobResult, Limit, Outcome, Phase, Progress, Publication, Waits, WorkerProgress,
};
pub(crate) use progress::{MAX_NOTICES, SLOWEST_FILES};
pub use record::{FileResult, Proof, Reason, Record, Version};
pub use request::{
    Existing, Options, OutputCodec, Placement, Preserve, Request, SnapshotRange, Sources, SrcDest, Verify,
};
pub use retry::with_retries;
pub use selection::Selection;
pub(crate) use spec::in_snapshot;
pub use spec::{
    Backup, Conversion, CopySpec, Extent, Footprint, JobSpec, ListedBy, Moves, PlannedMoves, Policies, Root,
    SnapshotSync, StateSpec,
};
pub use stored_attributes::{Field, StoredAttributes, acl_text, parse_acl, parse_xattrs, xattrs_text};
pub(crate) use subtrees::{ClaimedDirectories, ClaimedDirectory};
pub use subtrees::{Finder, Role};
pub use throughput::{Sample, Speed, Throughput};
pub use timetable::Timetable;
pub use tuning::{InFlight, Tuning};

/// Runs work that would hold up the runtime's other tasks. A simulation has one thread, and runs it in place.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, JobError> + Send + 'static,
) -> Result<T, JobError> {
    match tokio::runtime::Handle::current().runtime_flavor() {
        tokio::runtime::RuntimeFlavor::CurrentThread => work(),
        _ => tokio::task::spawn_blocking(work).await?,
    }
}

/// File names may hold line ends and escape sequences, which must not pass for our own output.
pub fn escape_controls(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}
