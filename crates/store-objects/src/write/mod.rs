//! Writes objects from memory, a request at a time, so that each has its checksum ahead of it and can be repeated.

mod body;
mod buffer;
mod spool;
mod writer;

use std::ops::Range;
use std::sync::Arc;

pub use body::Pieces;
pub use buffer::Buffer;
use store::{Error, ErrorKind, Result, Upload};
pub use writer::{BufferedWriter, Destination};

use crate::MIB;

/// What is held in memory for one request, unless the file is too large for that,
pub const USUAL_BUFFER: u64 = 16 * MIB;
/// and at the most.
pub const MAX_BUFFER: u64 = 128 * MIB;

/// Where a writer's bytes go.
pub enum WriteKind<U> {
    /// An object in one request. If its length is unknown, it may yet outgrow that.
    Object,
    /// An upload that the writer finishes.
    Upload(Arc<U>),
    /// Parts of an upload that another finishes.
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

/// What a writer of known length has to write.
#[derive(Clone)]
pub struct Span {
    pub range: Range<u64>,
    pub part_size: u64,
}

impl Span {
    pub fn whole(len: u64) -> Self {
        Span { range: 0..len, part_size: len.max(1) }
    }

    /// Refuses a range that is not made of whole parts.
    pub fn within(upload: &Upload, range: Range<u64>) -> Result<Self> {
        let Upload { len, part_size, .. } = *upload;
        let is_edge = |offset: u64| offset == len || offset < len && offset.is_multiple_of(part_size);
        if !range.is_empty() && part_size > 0 && is_edge(range.start) && is_edge(range.end) {
            return Ok(Span { range, part_size });
        }
        Err(Error::refused(format!("the range {range:?} is not made of whole parts of {part_size} bytes")))
    }

    /// The number, counted from 1, and the bytes of the part that holds an offset.
    pub fn part_at(&self, offset: u64) -> (u64, Range<u64>) {
        let index = offset / self.part_size;
        (index + 1, index * self.part_size..self.range.end.min((index + 1) * self.part_size))
    }

    pub fn parts(&self) -> impl Iterator<Item = (u64, Range<u64>)> {
        self.range.clone().step_by(self.part_size as usize).map(|start| self.part_at(start))
    }

    /// Refuses more bytes than were announced, and at the end fewer.
    pub fn check(&self, offset: u64, is_end: bool) -> Result<()> {
        if offset > self.range.end || is_end && offset < self.range.end {
            let (given, announced) = (offset - self.range.start, self.range.end - self.range.start);
            return Err(Error::new(ErrorKind::Changed, format!("{given} bytes came, for a length of {announced}")));
        }
        Ok(())
    }
}

/// Where the part of this number belongs, from 1 on. It is empty beyond the file's end.
pub fn place_of(number: u64, upload: &Upload) -> Range<u64> {
    let offset = |parts: u64| parts.saturating_mul(upload.part_size).min(upload.len);
    offset(number.saturating_sub(1))..offset(number)
}

/// `numbers` are those of the whole parts that the store has, in order.
pub fn check_complete(numbers: impl Iterator<Item = u64>, upload: &Upload) -> Result<()> {
    let (count, mut numbers) = (upload.len.div_ceil(upload.part_size), numbers);
    match (1..=count).find(|&number| numbers.next() != Some(number)) {
        Some(number) => Err(Error::other(format!("part {number} of {count} is missing"))),
        None => Ok(()),
    }
}

pub fn upload_is_gone() -> Error {
    Error::new(ErrorKind::NotFound, "its upload is completed or aborted")
}

pub fn parts_differ() -> Error {
    Error::new(ErrorKind::Corrupt, "its parts do not add up to the source's checksum")
}

/// The size of a part, counted from 1, of a file whose length is unknown. Parts grow, so that enough bytes fit.
pub fn growing_size(first_size: u64, number: u64) -> u64 {
    match number {
        ..=1000 => first_size.min(USUAL_BUFFER),
        _ => (USUAL_BUFFER << (number / 2500).min(3)).min(MAX_BUFFER),
    }
}
