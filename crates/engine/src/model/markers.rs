//! `_SUCCESS` tells readers that a directory is complete, so a job publishes it last.

use std::collections::HashSet;
use std::sync::RwLock;

use super::keys;

pub const SUCCESS_MARKER: &str = "_SUCCESS";

pub fn marker_in(directory: &str) -> String {
    format!("{directory}/{SUCCESS_MARKER}")
}

/// If this is the key of a `_SUCCESS` file, the key of its directory.
pub fn marked_by(key: &str) -> Option<&str> {
    keys::split(key).filter(|(_, name)| *name == SUCCESS_MARKER).map(|(directory, _)| directory)
}

/// The directories with a `_SUCCESS` in the listing so far. A marker is listed no later than the files it covers.
#[derive(Default)]
pub struct MarkedDirectories(RwLock<HashSet<u64>>);

impl MarkedDirectories {
    pub fn add(&self, directory: &str) {
        self.0.write().unwrap().insert(keys::short_fingerprint(directory));
    }

    pub fn has(&self, directory: &str) -> bool {
        self.0.read().unwrap().contains(&keys::short_fingerprint(directory))
    }

    /// The marked directories above an entry, the nearest first. For a marker, its own directory is left out.
    pub fn above(&self, key: &str) -> Vec<String> {
        let marked = self.0.read().unwrap();
        let others = keys::ancestry(key).skip(1 + usize::from(marked_by(key).is_some()));
        let directories = others.take_while(|_| !marked.is_empty());
        directories.filter(|directory| marked.contains(&keys::short_fingerprint(directory))).map(Into::into).collect()
    }
}
