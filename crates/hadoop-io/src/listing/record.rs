//! The framing of records and sync markers, which follows a file's header.

use std::io::{self, Read};

use super::{Record, SYNC_ESCAPE, SyncValue};
use crate::writable::{read_array, read_bytes, read_i32, read_text, write_text};
use crate::{CopyListingFileStatus, invalid_data};

/// Far above any real record, and low enough that a corrupt length cannot swallow a whole listing.
const MAX_RECORD_BYTES: usize = 64 << 20;
/// The record's length and the key's.
const PREFIX_BYTES: usize = 8;

/// Appends a record. After an error, `output` holds part of it.
pub(super) fn encode(output: &mut Vec<u8>, key: &str, status: &CopyListingFileStatus) -> io::Result<()> {
    let start = output.len();
    let body = start + PREFIX_BYTES;
    output.resize(body, 0);
    write_text(output, key);
    let key_length = output.len() - body;
    status.write(output)?;
    let length = output.len() - body;
    check_length(length as i64)?;
    output[start..start + 4].copy_from_slice(&(length as i32).to_be_bytes());
    output[start + 4..body].copy_from_slice(&(key_length as i32).to_be_bytes());
    Ok(())
}

/// Reads the next record, passing over sync markers. If `sync` is unknown, the first marker sets it.
pub(super) fn decode(input: &mut impl Read, sync: &mut Option<SyncValue>) -> io::Result<Option<Record>> {
    loop {
        match read_length(input)? {
            None => return Ok(None),
            Some(SYNC_ESCAPE) => {
                let marker = read_array(input)?;
                if marker != *sync.get_or_insert(marker) {
                    return Err(invalid_data("the listing is corrupt: a sync marker differs from the others"));
                }
            }
            Some(length) => return decode_body(input, length).map(Some),
        }
    }
}

/// `None` at a clean end of input.
fn read_length(input: &mut impl Read) -> io::Result<Option<i32>> {
    match read_array::<1>(input) {
        Ok(first) => read_i32(&mut first.chain(input)).map(Some),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

fn decode_body(input: &mut impl Read, length: i32) -> io::Result<Record> {
    check_length(length.into())?;
    let key_length = read_i32(input)?;
    let body = read_bytes(input, length.into())?;
    let halves = usize::try_from(key_length).ok().and_then(|middle| body.split_at_checked(middle));
    let (mut key, mut value) =
        halves.ok_or_else(|| invalid_data("the listing is corrupt: a key exceeds its record"))?;
    let record = (read_text(&mut key)?, CopyListingFileStatus::read(&mut value)?);
    if !key.is_empty() || !value.is_empty() {
        return Err(invalid_data(format!("the listing record of {} has bytes left over", record.0)));
    }
    Ok(record)
}

fn check_length(length: i64) -> io::Result<()> {
    if (0..=MAX_RECORD_BYTES as i64).contains(&length) {
        return Ok(());
    }
    Err(invalid_data(format!("a listing record has {length} bytes; the limit is {} MiB", MAX_RECORD_BYTES >> 20)))
}
