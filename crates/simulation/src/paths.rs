//! Where things lie. No two stores use the same top-level name, so a path tells its store.

use crate::memory::is_within;

pub const SOURCE: &str = "/s";
/// In a live case this file is never edited, since a bucket's directory vanishes with its last object.
pub const ANCHOR: &str = "/s/anchor.log";
pub const SECOND_SOURCE: &str = "/r";
pub const TARGET_PARENT: &str = "/w";
pub const TARGET: &str = "/w/t";
pub const WORK: &str = "/work";
pub const BACKUP: &str = "/backup";
/// Holds the trash.
pub const HOMES: &str = "/user";
pub const STAGING: &str = "/staging";
/// Lists, logs and reports.
pub const JOB_FILES: &str = "/jobs";
pub const MARKER: &str = "_SUCCESS";
pub const MANIFEST: &str = "manifest.gz";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Area {
    Source,
    Target,
    /// The default file system.
    Staging,
    /// The client's temporary directory.
    Host,
}

impl Area {
    pub fn of(path: &str) -> Area {
        let is_in = |roots: &[&str]| roots.iter().any(|root| is_within(path, root));
        if is_in(&[SOURCE, SECOND_SOURCE]) {
            Area::Source
        } else if is_in(&[STAGING, JOB_FILES]) {
            Area::Staging
        } else if path == "/" || is_in(&[TARGET_PARENT, WORK, BACKUP, HOMES]) {
            Area::Target
        } else {
            Area::Host
        }
    }
}

/// The path that a source has below [`TARGET`].
pub fn in_target(source: &str) -> String {
    source.replacen(SOURCE, TARGET, 1)
}

/// The path that a copy has below [`SOURCE`].
pub fn in_source(copy: &str) -> String {
    copy.replacen(TARGET, SOURCE, 1)
}

pub fn is_lock(path: &str) -> bool {
    path.contains("/.distcp.lock.")
}

/// Temporary files, locks, and all that lies in a temporary directory.
pub fn is_hidden(path: &str) -> bool {
    path.contains("/.distcp.") || path.contains("/.rdistcp.") || path.contains("/._WIP_")
}

/// Whether a job has to remove this hidden entry again. Stored attributes are hidden too, but stay.
pub fn is_temporary(path: &str) -> bool {
    is_hidden(path) && !path.contains(store::ATTRIBUTES_PREFIX)
}
