//! What `--state` remembers of a source and its copy. The protobuf form is part of the state's format.

use serde::{Deserialize, Serialize};
use store::Status;

/// The fields of a status that change when a file is replaced or edited.
#[derive(Clone, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
pub struct Identity {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(uint64, tag = 2)]
    pub len: u64,
    /// 0 if there is a token, since an object store's listing and its HEAD may round the time differently.
    #[prost(int64, tag = 3)]
    pub modified: i64,
    /// See [`Status::changed`].
    #[prost(int64, tag = 4)]
    pub changed: i64,
    #[prost(string, tag = 5)]
    pub token: String,
}

impl Identity {
    pub fn of(status: &Status) -> Self {
        let Status { id, len, modified, changed, .. } = *status;
        let token = status.version.clone().unwrap_or_default();
        Identity { id, len, modified: if token.is_empty() { modified } else { 0 }, changed, token }
    }

    /// Text that stays the same when the file is renamed, and that no other file is likely to have.
    pub fn lasting(&self) -> Option<String> {
        let Identity { id, len, modified, changed, token } = self;
        match (*id, *changed) {
            (0, _) => (*len > 0 && !token.is_empty()).then(|| format!("{token} {len}")),
            (_, 0) => Some(id.to_string()),
            // A local disk gives a freed inode to the next file.
            _ => Some(format!("{id} {len} {modified}")),
        }
    }
}

#[derive(Clone, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
pub struct CachedPair {
    #[prost(message, required, tag = 1)]
    pub source: Identity,
    #[prost(message, required, tag = 2)]
    pub target: Identity,
    /// Of a directory only the source's id is kept, to recognise a rename.
    #[prost(bool, tag = 3)]
    pub is_directory: bool,
    /// The source was open, so the copy may have only its start.
    #[prost(bool, tag = 4)]
    pub is_partial: bool,
}

impl CachedPair {
    pub fn of_files(source: &Status, copy: &Status) -> Self {
        let (is_directory, is_partial) = (false, source.is_open);
        CachedPair { source: Identity::of(source), target: Identity::of(copy), is_directory, is_partial }
    }

    pub fn of_directory(id: u64) -> Self {
        CachedPair { source: Identity { id, ..Identity::default() }, is_directory: true, ..CachedPair::default() }
    }

    /// Whether these are still the two files that were proved equal.
    pub fn proves(&self, source: &Status, copy: &Status) -> bool {
        !source.is_open && *self == CachedPair::of_files(source, copy)
    }
}
