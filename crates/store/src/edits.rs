//! A file system's log of changes, as HDFS's inotify gives it.

/// One batch of the edit log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edits {
    pub edits: Vec<Edit>,
    /// The transaction id at which the next batch starts.
    pub next: u64,
    /// The last durable transaction id, or 0 if the server cannot tell just now.
    pub durable: u64,
    /// The log no longer has the transaction that was asked for, and the batch starts later.
    pub follows_gap: bool,
}

/// Paths are absolute. A rename or a delete stands for a whole tree, and does not tell a file from a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A file is created, or opened for an append. Its writes leave no trace in the log.
    Opened(String),
    /// A file is closed or truncated.
    Closed(String),
    MadeDirectory(String),
    /// An attribute other than the access time has changed.
    Attributes(String),
    Deleted(String),
    Renamed {
        from: String,
        to: String,
    },
}
