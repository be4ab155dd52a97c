//! A NameNode's log of changes. Only people's edits go into it, and not those of jobs.

use store::{Edit, Edits, Error, ErrorKind, Result};

#[derive(Default)]
pub struct EditLog {
    edits: Vec<Edit>,
    /// How many of the first edits are purged.
    purged: usize,
    /// Reading is denied, as it is to any user but the superuser.
    pub is_denied: bool,
}

impl EditLog {
    pub fn add(&mut self, edits: impl IntoIterator<Item = Edit>) {
        self.edits.extend(edits);
    }

    /// Keeps only the last edit.
    pub fn purge(&mut self) {
        self.purged = self.edits.len().saturating_sub(1);
    }

    /// Number 1 is the start of the log, and the first edit has number 2.
    pub(super) fn last(&self) -> Result<u64> {
        match self.is_denied {
            true => Err(Error::new(ErrorKind::PermissionDenied, "superuser privilege is required")),
            false => Ok(self.edits.len() as u64 + 1),
        }
    }

    pub(super) fn read(&self, from: u64, limit: usize) -> Result<Edits> {
        let (durable, wanted) = (self.last()?, from.saturating_sub(2) as usize);
        let start = wanted.max(self.purged);
        let edits = Vec::from_iter(self.edits.iter().skip(start).take(limit).cloned());
        Ok(Edits { next: (start + edits.len()) as u64 + 2, edits, durable, follows_gap: start > wanted })
    }
}
