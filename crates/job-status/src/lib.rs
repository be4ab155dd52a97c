//! A job's status at one moment: as a page, as JSON, as metrics, in words, and as the record that outlasts the job.

mod chart;
mod history;
pub mod html;
pub mod metrics;
mod mirror;
mod snapshot;
pub mod words;

pub use history::History;
pub use mirror::Mirror;
pub use snapshot::{About, Live, Snapshot, State};
