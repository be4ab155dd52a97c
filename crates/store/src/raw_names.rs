//! Names as a file system has them, which need not be UTF-8.

use crate::{Page, Result, Status};

/// Encodes a name of any bytes as text, with one character for each byte.
pub fn name_to_cursor(name: &[u8]) -> String {
    name.iter().copied().map(char::from).collect()
}

pub fn name_of_cursor(cursor: &str) -> Vec<u8> {
    cursor.chars().map(|character| character as u8).collect()
}

impl Page {
    /// Adds a name to the entries, or to the unusable names. It is left out if `look` finds no status.
    pub fn add(&mut self, name: Vec<u8>, look: impl FnOnce(&str) -> Result<Option<Status>>) {
        match String::from_utf8(name) {
            Ok(name) => match look(&name) {
                Ok(status) => self.entries.extend(status.map(|status| (name, status))),
                Err(error) => self.unusable.push((name, error.message)),
            },
            Err(error) => {
                let shown = error
                    .as_bytes()
                    .utf8_chunks()
                    .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()));
                let reason = "its name is not UTF-8; leave it out with a filter, or rename it";
                self.unusable.push((shown.collect(), reason.into()));
            }
        }
    }
}
