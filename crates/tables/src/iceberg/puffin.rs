//! Deletion vectors lie in Puffin files, whose footer names their data files. The vectors keep their offsets.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::paths::Paths;
use crate::refuse;

const MAGIC: &[u8] = b"PFA1";
const COMPRESSED_FOOTER: u8 = 1;

/// Returns the bytes before the footer's JSON, that JSON, and the footer's flags.
fn split(content: &[u8]) -> Result<(&[u8], Value, [u8; 4])> {
    let tail = content.strip_suffix(MAGIC).and_then(|rest| rest.split_last_chunk::<4>());
    let (rest, flags) = tail.filter(|_| content.starts_with(MAGIC)).context("it is no Puffin file")?;
    let (rest, len) = rest.split_last_chunk().context("it has no footer")?;
    let start =
        rest.len().checked_sub(u32::from_le_bytes(*len) as usize).context("its footer is longer than the file")?;
    let (blobs, footer) = rest.split_at(start);
    ensure!(blobs.ends_with(MAGIC), "its footer does not start where it says");
    if flags[0] & COMPRESSED_FOOTER != 0 {
        return refuse("a compressed Puffin footer cannot be rewritten");
    }
    Ok((blobs, serde_json::from_slice(footer).context("its footer is damaged")?, *flags))
}

/// `None` if `copy` is right already.
pub fn rewrite(content: &[u8], copy: Option<&[u8]>, paths: &Paths) -> Result<Option<Vec<u8>>> {
    let (blobs, mut footer, flags) = split(content)?;
    for blob in footer.get_mut("blobs").and_then(Value::as_array_mut).context("its footer lists no blobs")? {
        if let Some(Value::String(path)) = blob.pointer_mut("/properties/referenced-data-file") {
            *path = paths.renamed(path, false);
        }
    }
    if copy.and_then(|copy| split(copy).ok()).is_some_and(|present| (present.0, &present.1) == (blobs, &footer)) {
        return Ok(None);
    }
    let footer = serde_json::to_vec(&footer)?;
    Ok(Some([blobs, &footer, &u32::try_from(footer.len())?.to_le_bytes(), &flags, MAGIC].concat()))
}

#[cfg(test)]
mod tests {
    use super::super::paths::tests::paths;
    use super::*;

    fn file_for(path: &str) -> Vec<u8> {
        let footer = format!(r#"{{"blobs":[{{"offset":4,"properties":{{"referenced-data-file":"{path}"}}}}]}}"#);
        [b"PFA1vectorPFA1", footer.as_bytes(), &(footer.len() as u32).to_le_bytes(), b"\0\0\0\0PFA1"].concat()
    }

    #[test]
    fn only_the_footer_changes() {
        let (source, copy) = (file_for("s3://b/wh/db/x/a"), file_for("hdfs://dr/t/db/x/a"));
        assert_eq!(rewrite(&source, Some(&source), &paths()).unwrap(), Some(copy.clone()));
        assert_eq!(rewrite(&source, Some(&copy), &paths()).unwrap(), None);
    }

    #[test]
    fn fuzz_puffin() {
        let paths = paths();
        fuzzer::fuzz(&[file_for("s3://b/wh/db/x/a")], |bytes| {
            rewrite(bytes, None, &paths).map(|copy| copy.map_or(0, |it| it.len()))
        });
    }
}
