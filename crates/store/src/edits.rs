//! A file system's log of changes, as HDFS's inotify gives it.

/// A stretch of the log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edits {
    pub edits: Vec<Edit>,
    /// Where the next stretch starts.
    pub next: u64,
    /// The number of the last durable change, or 0 if the server cannot tell just now.
    pub durable: u64,
    /// The log no longer has the change that was asked for, and the stretch starts later.
    pub follows_gap: bool,
}

/// Paths are absolute. A rename or a delete stands for a whole tree, and does not tell a file from a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A file is created, or opened for an append. Its writes leave no trace in the log.
    Opened(String),
    /// Or truncated.
    Closed(String),
    MadeDirectory(String),
    /// Any but the access time.
    Attributes(String),
    Deleted(String),
    Renamed {
        from: String,
        to: String,
    },
}
