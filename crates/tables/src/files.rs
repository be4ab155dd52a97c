//! Reads a table's own files, each with three tries.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use engine::job::subtree::with_retries;
use engine::model::blocking;
use engine::model::files::{download, download_seen};
use md5::{Digest, Md5};
use store::{ErrorKind, Location, Status};

use crate::refuse;

/// Files that are read at once.
pub const READS_AT_ONCE: usize = 8;
/// For a file that is held in memory as a whole.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_POINTER_BYTES: u64 = 16 << 20;

/// A directory's files by their names.
pub type Listing = BTreeMap<String, Status>;

/// A missing directory gives an empty listing.
pub async fn list(directory: &Location) -> Result<Listing> {
    let mut children = with_retries(|| directory.children("")).await?;
    // An empty answer may also mean "not found". It would pass for a table without commits, so it is checked.
    if children.is_empty() && with_retries(|| directory.stat()).await?.is_some() {
        children = with_retries(|| directory.children("")).await?;
    }
    Ok(children.into_iter().filter(|(_, status)| !status.is_directory).collect())
}

/// Differs whenever a file has come, gone or grown.
pub fn listing_digest(listing: &Listing) -> [u8; 16] {
    let add =
        |md5: Md5, (name, status): (&String, &Status)| md5.chain_update(name).chain_update(status.len.to_le_bytes());
    listing.iter().fold(Md5::new(), add).finalize().into()
}

pub fn check_len(file: &Location, len: u64, limit: u64) -> Result<()> {
    if len > limit {
        refuse(format!("{file} has {len} bytes, which is over the limit of {} MiB", limit >> 20))
    } else {
        Ok(())
    }
}

/// Reads a whole file into memory. Its status from a listing saves a call.
pub async fn read(file: &Location, listed: Option<&Status>) -> Result<(Status, Bytes)> {
    let read_as = async |status: Status| {
        let mut content = Vec::new();
        if status.len <= MAX_FILE_BYTES {
            content.reserve(status.len as usize);
            download_seen(file, &status, 0, &mut content).await?;
        }
        Ok::<_, store::Error>((status, Bytes::from(content)))
    };
    let afresh = || async {
        let status = file.stat().await?.filter(|status| !status.is_directory);
        read_as(file.cannot("read", status.ok_or_else(store::Error::not_found))?).await
    };
    let first = match listed {
        Some(status) => read_as(status.clone()).await.ok(),
        None => None,
    };
    let (status, content) = match first {
        Some(read) => read,
        None => with_retries(afresh).await?,
    };
    check_len(file, status.len, MAX_FILE_BYTES).map(|()| (status, content))
}

/// Reads `version-hint.text` or `_last_checkpoint`. Writers replace those in place and readers can do without them, so
/// one that is missing or open is `None`.
pub async fn read_pointer(file: &Location) -> Result<Option<Vec<u8>>> {
    let read = || async {
        let mut content = Vec::new();
        let Some(status) = file.stat().await?.filter(|it| !it.is_directory && it.len <= MAX_POINTER_BYTES) else {
            return Ok(None);
        };
        match download_seen(file, &status, 0, &mut content).await {
            Err(error) if error.is_missing() || matches!(error.kind, ErrorKind::Open | ErrorKind::Changed) => Ok(None),
            read => read.map(|()| Some(content)),
        }
    };
    Ok(with_retries(read).await?)
}

/// Downloads a file that may be too large for memory.
pub async fn fetch(file: &Location, scratch: &Path) -> Result<File> {
    let fetch = || async {
        let mut local = tempfile::tempfile_in(scratch)?;
        download(file, 0, &mut local).await?;
        Ok(local.rewind().map(|()| local)?)
    };
    Ok(with_retries(fetch).await?)
}

/// Puts bytes into a new file in the scratch directory, from where the engine can publish them.
pub fn write_scratch(content: &[u8], scratch: &Path) -> Result<PathBuf> {
    let path = tempfile::NamedTempFile::new_in(scratch)?.into_temp_path().keep()?;
    std::fs::write(&path, content).context("cannot use the job's scratch files").map(|()| path)
}

/// Reads a file from [`write_scratch`], and removes it.
pub fn take_scratch(path: &Path) -> Result<Bytes> {
    let content = std::fs::read(path).and_then(|content| std::fs::remove_file(path).map(|()| content));
    Ok(content.context("cannot use the job's scratch files")?.into())
}

/// Runs a parser on a blocking thread. A failure names the file, also where a library panics.
pub async fn parse<T: Send + 'static>(
    file: &Location,
    parse: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let guarded = move || catch_unwind(AssertUnwindSafe(parse)).unwrap_or_else(|_| Err(anyhow!("it is damaged")));
    blocking(move || Ok(guarded())).await?.with_context(|| format!("in {file}"))
}
