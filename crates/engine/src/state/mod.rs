//! What outlives a process: the job's directory, its owner and its journal, and the user's report.

mod directory;
mod history;
mod job_state;
mod journal;
mod legacy;
mod owner;
mod report;
mod retry;

pub use directory::{Command, Description, JobArea, JobDirectory, SOURCE_LIST};
pub(crate) use history::History;
pub(crate) use job_state::{Carry, Facts, JobState};
pub use journal::{Journal, JournalWriter};
pub use legacy::LegacyJob;
pub use owner::{Holder, Owner, Release};
pub use report::Reported;
pub use retry::load_report;
