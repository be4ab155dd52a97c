//! What outlives a process: the job's directory, its owner and its journal, the user's report, and `--state`.

mod directory;
mod facts;
mod history;
mod job_state;
mod journal;
mod legacy;
mod owner;
mod pair_file;
mod pairs;
mod report;
mod retry;

pub use directory::{Command, Description, JobArea, JobDirectory, SOURCE_LIST};
pub(crate) use facts::Facts;
pub(crate) use history::History;
pub(crate) use job_state::{Carry, JobState};
pub use journal::{Journal, JournalWriter};
pub use legacy::LegacyJob;
pub use owner::{Holder, Owner, Release};
pub(crate) use pairs::{PairCache, PairView};
pub use report::Reported;
pub use retry::load_report;

/// What lies in the directory of `--state` decides what a job skips, so it is made private.
pub(crate) async fn make_state_directory(directory: &store::Location) -> store::Result<()> {
    if directory.is_object() {
        return Ok(());
    }
    match directory.make_directory(Some(0o700)).await {
        Err(error) if error.is_missing() => directory.parent().make_directories(None).await?,
        made => return made,
    }
    directory.make_directory(Some(0o700)).await
}
