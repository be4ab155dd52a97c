//! Files with one JSON value on each line: journals, reports and manifests.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_LINE_BYTES: u64 = 1 << 20;

/// Editors put a byte order mark before text.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Skips blank lines. An error message starts with the line number.
pub fn read<T: DeserializeOwned>(input: impl Read) -> impl Iterator<Item = io::Result<T>> {
    read_up_to(input, MAX_LINE_BYTES)
}

/// Like [`read`], without a limit on the length of a line. For files that rdistcp itself has written.
pub fn read_own<T: DeserializeOwned>(input: impl Read) -> impl Iterator<Item = io::Result<T>> {
    read_up_to(input, u64::MAX)
}

fn read_up_to<T: DeserializeOwned>(input: impl Read, limit: u64) -> impl Iterator<Item = io::Result<T>> {
    let (mut input, mut line, mut number) = (BufReader::with_capacity(64 << 10, input), Vec::new(), 0);
    std::iter::from_fn(move || {
        loop {
            line.clear();
            number += 1;
            let value = match input.by_ref().take(limit).read_until(b'\n', &mut line) {
                Ok(0) => return None,
                Ok(len) if len as u64 == limit => Err("it is over the limit of 1 MiB".to_owned()),
                Ok(_) => match without_bom(&line).trim_ascii() {
                    [] => continue,
                    text => serde_json::from_slice(text).map_err(|error| error.to_string().replace("line 1 ", "")),
                },
                Err(error) => Err(error.to_string()),
            };
            return Some(value.map_err(|cause| io::Error::other(format!("line {number}: {cause}"))));
        }
    })
}

pub fn write(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *output, value)?;
    output.write_all(b"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_files_as_people_save_them_and_names_a_bad_line() {
        let values = |text: &str| read::<u32>(text.as_bytes()).collect::<io::Result<Vec<_>>>();
        assert_eq!(values("\u{feff}1\r\n\r\n 2").unwrap(), [1, 2]);
        assert!(values("1\n\nx\n").unwrap_err().to_string().starts_with("line 3: "));
        assert!(values(&" ".repeat(2 << 20)).unwrap_err().to_string().contains("limit of 1 MiB"));
    }
}
