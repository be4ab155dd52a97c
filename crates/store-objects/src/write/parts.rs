//! How a file is cut into the parts of an upload, and whether the parts add up to it.

use std::ops::Range;

use store::{CrcKind, Error, ErrorKind, Result, Upload};

use super::{DEFAULT_BUFFER, MAX_BUFFER};

/// The bytes that a writer of known length has to write, and the size of their parts.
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

/// A part of an upload that the store has received.
#[derive(Clone, Debug)]
pub struct Part {
    /// Counted from 1.
    pub number: u64,
    pub len: u64,
    /// Its CRC32C. `None` if it went with an MD5, or if the server copied it and gave none.
    pub crc: Option<u32>,
    /// The store's name for this try at the part: an ETag, a generation or a block id.
    pub id: String,
}

impl Part {
    /// Whether it has the length that the part of its number must have.
    pub fn is_whole(&self, upload: &Upload) -> bool {
        let range = part_range(self.number, upload);
        !range.is_empty() && self.len == range.end - range.start
    }
}

/// The CRC32C of all the parts joined, if each has one.
pub fn crc_of_all(parts: &[Part]) -> Option<u32> {
    parts.iter().try_fold(0, |crc, part| Some(CrcKind::Crc32c.combine(crc, part.crc?, part.len)))
}

/// The bytes of the file that a part holds. Parts are counted from 1, and one beyond the file's end is empty.
pub fn part_range(number: u64, upload: &Upload) -> Range<u64> {
    let offset = |parts: u64| parts.saturating_mul(upload.part_size).min(upload.len);
    offset(number.saturating_sub(1))..offset(number)
}

/// Fails if a part is missing. `parts` are the whole parts that the store has, in order.
pub fn check_complete(parts: &[Part], upload: &Upload) -> Result<()> {
    let (count, mut numbers) = (upload.len.div_ceil(upload.part_size), parts.iter().map(|part| part.number));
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

pub fn joined_wrongly() -> Error {
    Error::new(ErrorKind::Corrupt, "the store has joined its parts wrongly")
}

/// The size of a part, counted from 1, of a file whose length is unknown. Parts grow, so that enough bytes fit.
pub fn growing_size(first_size: u64, number: u64) -> u64 {
    match number {
        ..=1000 => first_size.min(DEFAULT_BUFFER),
        _ => (DEFAULT_BUFFER << (number / 2500).min(3)).min(MAX_BUFFER),
    }
}
