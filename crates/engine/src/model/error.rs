use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// Why a job cannot start or finish, in a line or two.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct JobError {
    pub fault: Fault,
    pub message: String,
}

/// The distinctions that DistCp's exit codes make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    InvalidArguments,
    MissingSnapshot,
    DuplicateDestination,
    AclsUnsupported,
    XattrsUnsupported,
    BadPrefixesFile,
    ManifestNotWritable,
    TargetNotCreatable,
    ListingFailed,
    /// This process could not connect to the nodes that hold the data. A process on another host may succeed.
    Disconnected,
    Failed,
}

impl JobError {
    pub fn new(fault: Fault, message: impl Display) -> Self {
        JobError { fault, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Fault::InvalidArguments, message)
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Fault::Failed, message)
    }

    pub(crate) fn duplicate(first: impl Display, second: impl Display, destination: impl Display) -> Self {
        Self::new(Fault::DuplicateDestination, format!("{first} and {second} would both be copied to {destination}"))
    }
}

impl From<store::Error> for JobError {
    fn from(error: store::Error) -> Self {
        Self::new(if error.kind == store::ErrorKind::Disconnected { Fault::Disconnected } else { Fault::Failed }, error)
    }
}

impl From<hadoop_conf::Error> for JobError {
    fn from(error: hadoop_conf::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<std::io::Error> for JobError {
    fn from(error: std::io::Error) -> Self {
        Self::failed(format!("cannot use the job's scratch files: {error}"))
    }
}

impl From<tokio::task::JoinError> for JobError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::failed(format!("internal error: {error}"))
    }
}

/// Why a file was not copied. `-i` forgives only the source.
#[derive(Clone, Debug)]
pub(crate) enum CopyError {
    Source(store::Error),
    Target(store::Error),
    /// The worker was told to stop.
    Stopped,
}

impl CopyError {
    pub fn kind(&self) -> Option<store::ErrorKind> {
        match self {
            CopyError::Source(error) | CopyError::Target(error) => Some(error.kind),
            CopyError::Stopped => None,
        }
    }

    pub fn into_cause(self) -> store::Error {
        match self {
            CopyError::Source(error) | CopyError::Target(error) => error,
            CopyError::Stopped => store::Error::other("the job is ending"),
        }
    }
}

/// An error is the target's, unless [`Reading::reading`] says otherwise.
impl From<store::Error> for CopyError {
    fn from(error: store::Error) -> Self {
        CopyError::Target(error)
    }
}

pub(crate) trait Reading<T> {
    /// Blames the source for an error, and adds the source's name to its message.
    fn reading(self, source: impl Display) -> Result<T, CopyError>;
}

impl<T> Reading<T> for store::Result<T> {
    fn reading(self, source: impl Display) -> Result<T, CopyError> {
        self.map_err(|error| CopyError::Source(error.during(format_args!("cannot read {source}"))))
    }
}
