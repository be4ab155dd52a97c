use std::fmt::Display;
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `message` is one line. Back ends give the cause, and callers add what they were doing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// Qualifies `Unreachable`: the server answers, but will not talk to this client, which may lack a login for it.
    pub is_shut_out: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    /// A listed entry is confirmed to be gone. Only the engine reports this, never a store.
    Vanished,
    AlreadyExists,
    /// A file stands where a directory is needed.
    NotADirectory,
    PermissionDenied,
    /// The request is wrong, or the store cannot do it.
    Refused,
    /// No space or no quota is left.
    Full,
    /// Another client is writing the file.
    Open,
    /// The file is not the one that the caller saw.
    Changed,
    /// Bytes do not match their checksum.
    Corrupt,
    /// The store as a whole does not answer, and our patience with it has run out.
    Unreachable,
    /// No connection could be made or kept to the nodes that hold or take the data.
    Disconnected,
    /// Anything that another try may get past.
    Other,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Error { kind, message: message.to_string(), is_shut_out: false }
    }

    pub fn refused(message: impl Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn other(message: impl Display) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    pub fn not_found() -> Self {
        Self::new(ErrorKind::NotFound, "no such file or directory")
    }

    pub fn unsupported(feature: &str) -> Self {
        Self::refused(format!("the file system does not support {feature}"))
    }

    pub fn read_only_in_view(path: &str, reason: &str) -> Self {
        Self::new(ErrorKind::PermissionDenied, format!("{path} {reason}, and viewfs keeps it read-only"))
    }

    /// Nothing has that path. That includes the case that an ancestor is a file.
    pub fn is_missing(&self) -> bool {
        matches!(self.kind, ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::Vanished)
    }

    /// Puts what was being done before the cause.
    pub fn during(self, action: impl Display) -> Self {
        Error { message: format!("{action}: {}", self.message), ..self }
    }

    pub fn is_worth_retrying(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind, AlreadyExists | Open | Changed | Corrupt | Disconnected | Other)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Io;
        let kind = match error.kind() {
            Io::NotFound => ErrorKind::NotFound,
            Io::AlreadyExists => ErrorKind::AlreadyExists,
            Io::NotADirectory => ErrorKind::NotADirectory,
            Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::PermissionDenied,
            Io::StorageFull | Io::QuotaExceeded => ErrorKind::Full,
            Io::InvalidInput | Io::InvalidFilename | Io::IsADirectory | Io::Unsupported => ErrorKind::Refused,
            _ => ErrorKind::Other,
        };
        Error::new(kind, error)
    }
}

impl From<hadoop_conf::Error> for Error {
    fn from(error: hadoop_conf::Error) -> Self {
        Error::refused(error)
    }
}
