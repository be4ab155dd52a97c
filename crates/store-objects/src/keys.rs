//! From paths to keys.

use store::{Error, Result};

const MAX_KEY_BYTES: usize = 1024;

/// The key of a path. It is empty for the root.
pub fn key_of(path: &str) -> &str {
    path.strip_prefix('/').unwrap_or(path)
}

/// What the keys below a directory start with.
pub fn prefix_of(directory: &str) -> String {
    match key_of(directory) {
        "" => String::new(),
        key => format!("{key}/"),
    }
}

/// Refuses a key that no object can have.
pub fn writable(key: &str) -> Result<&str> {
    match key.len() {
        0 => Err(Error::refused("a file cannot take the place of a bucket; name a key in it")),
        1..=MAX_KEY_BYTES => Ok(key),
        len => Err(Error::refused(format!("its key has {len} bytes, and the store takes at most {MAX_KEY_BYTES}"))),
    }
}

pub fn deletable(path: &str) -> Result<&str> {
    Some(key_of(path)).filter(|key| !key.is_empty()).ok_or_else(|| Error::refused("a bucket itself is never deleted"))
}

/// Whether a path can have this as one component.
pub fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains('/')
}
