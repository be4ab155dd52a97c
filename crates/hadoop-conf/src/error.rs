use std::fmt;
use std::io;
use std::path::PathBuf;

/// A setting that makes no sense, or a file that cannot be loaded. Each displays as one line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{key} is {value:?}, but must be {expected}")]
    BadValue { key: String, value: String, expected: String },
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{location}: {problem}")]
    BadFile { location: Location, problem: String },
    #[error("cannot expand {key}: {problem}")]
    BadVariables { key: String, problem: String },
}

impl Error {
    /// `expected` completes "must be", as in "a number above 0".
    pub fn bad_value(key: &str, value: &str, expected: &str) -> Self {
        Self::BadValue { key: key.to_owned(), value: value.to_owned(), expected: expected.to_owned() }
    }
}

/// A line of a configuration file.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    pub line: usize,
}

impl Location {
    pub(crate) fn error(self, problem: impl fmt::Display) -> Error {
        Error::BadFile { location: self, problem: problem.to_string() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.path.display(), self.line)
    }
}
