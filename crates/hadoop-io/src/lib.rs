//! Hadoop's binary formats: Writables, the SequenceFile that holds DistCp's listing, and compression codecs.
//!
//! Everything is synchronous. No reader allocates what a length field merely claims.

pub mod codec;
mod file_status;
pub mod listing;
pub mod writable;

pub use file_status::{AclEntry, AclKind, AclScope, CopyListingFileStatus};

fn invalid_data(problem: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, problem.into())
}
