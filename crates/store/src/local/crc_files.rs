//! Hadoop's local file system keeps the CRCs of `x` in `.x.crc`, and refuses to read `x` if they are stale.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

const MAGIC: &[u8] = b"crc\0";

/// Whether `name` holds the CRCs of a file beside it. A user's own file may have such a name too.
pub fn is_crc_file(directory: &Path, name: &str) -> bool {
    let checked = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc"));
    checked.is_some_and(|checked| directory.join(checked).is_file() && has_header(&directory.join(name)))
}

/// Called after a change to the file at `path`, which makes its CRCs stale.
pub fn remove_crcs_of(path: &Path) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let crc_file = path.with_file_name(format!(".{name}.crc"));
    if has_header(&crc_file) {
        fs::remove_file(crc_file).ok();
    }
}

/// Hadoop's header is the magic bytes and the size of a chunk.
fn has_header(path: &Path) -> bool {
    let mut header = [0; MAGIC.len() + 4];
    path.symlink_metadata().is_ok_and(|found| found.is_file())
        && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header.starts_with(MAGIC)
}
