//! Writes objects from memory, a request at a time, so that each has its checksum ahead of it and can be repeated.

mod body;
mod buffer;
mod parts;
mod spool;
mod writer;

use std::sync::Arc;

pub use body::RequestBody;
pub use buffer::Buffer;
pub use parts::{
    Part, Span, check_complete, crc_of_all, growing_size, joined_wrongly, part_range, parts_differ, upload_is_gone,
};
pub use writer::{BufferedWriter, Destination};

use crate::MIB;

/// What is held in memory for one request, unless the file needs larger parts.
pub const DEFAULT_BUFFER: u64 = 16 * MIB;
/// The most that is held in memory for one request, and for all requests of a process together.
pub const MAX_BUFFER: u64 = 128 * MIB;

/// Where a writer's bytes go.
pub enum WriteKind<U> {
    /// An object in one request. If its length is unknown, it may yet outgrow that.
    Object,
    /// An upload that the writer finishes.
    Upload(Arc<U>),
    /// Some parts of an upload that another task finishes.
    Range(Arc<U>),
}

impl<U> WriteKind<U> {
    pub fn upload(&self) -> Option<&Arc<U>> {
        match self {
            WriteKind::Upload(upload) | WriteKind::Range(upload) => Some(upload),
            WriteKind::Object => None,
        }
    }

    pub fn own_upload(&self) -> Option<&U> {
        if let WriteKind::Upload(upload) = self { Some(upload) } else { None }
    }
}
