//! Moves the job's own files, such as listings and logs, between the local disk and a store.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use store::{
    Error, ErrorKind, Evidence, Hasher, Kind, Layout, Location, NewFile, Packet, Result, Status, Stores, Uri,
    checksums_of,
};

use super::names::{digest, random_tag};
use super::stall::open_with_stall_limit;
use super::transfer::{Content, send};
use super::{CopyError, JobError, Meter, blocking};

const PACKET_BYTES: u64 = 512 << 10;
/// It bounds the memory for one object. A longer one goes up in parts.
const MAX_IN_ONE_REQUEST: u64 = 64 << 20;

pub fn local_uri(path: &Path) -> io::Result<Uri> {
    Ok(Uri::local(&std::path::absolute(path)?.to_string_lossy()))
}

/// Replaces a file in one step, and makes its directory if need be.
pub async fn export(stores: &dyn Stores, from: &Path, to: &Uri) -> Result<(), JobError> {
    let (to, file) = (stores.locate(to)?, File::open(from)?);
    let write = || async { upload(&file, 0..file.metadata()?.len(), &to, NewFile::default()).await };
    if to.is_object() {
        return Ok(write().await?);
    }
    to.parent().make_directories(None).await?;
    match write().await {
        // Another job that writes this file has taken our temporary one for a leftover.
        Err(error) if error.is_missing() => write().await?,
        written => written?,
    }
    // Remove what killed writers of this file have left. We may lack the right to list the directory.
    for (name, _) in to.parent().children(&temporary_prefix(&to)).await.unwrap_or_default() {
        to.parent().join(&name).delete(Kind::File).await.ok();
    }
    Ok(())
}

fn temporary_prefix(file: &Location) -> String {
    format!(".rdistcp.{}.", &digest([file.uri.name()])[..8])
}

/// Whether the user has named a symbolic link, a pipe or a device, which must be written to and not replaced.
pub fn is_special(uri: &Uri) -> bool {
    uri.scheme == "file" && fs::symlink_metadata(&uri.path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Like [`export`], but writes through a link, a pipe or a device instead of replacing it.
pub async fn export_through(stores: &dyn Stores, from: &Path, to: &Uri) -> Result<(), JobError> {
    if !is_special(to) {
        return export(stores, from, to).await;
    }
    let (mut file, to) = (File::open(from)?, to.clone());
    let write = move || {
        // Appending spares what a redirected `/dev/stdout` holds already.
        let is_stream = to.path.starts_with("/dev/") || to.path.starts_with("/proc/");
        let output = File::options().write(true).create(true).append(is_stream).truncate(!is_stream).open(&to.path);
        let written = output.and_then(|mut output| io::copy(&mut file, &mut output));
        written.map(drop).map_err(|error| JobError::failed(format!("cannot write {to}: {error}")))
    };
    blocking(write).await
}

/// Puts a range of a local file in place, in one step. The directory must exist.
pub async fn upload(file: &File, range: Range<u64>, to: &Location, shape: NewFile) -> Result<()> {
    let shape = NewFile { overwrite: true, ..shape };
    if to.is_object() {
        return to.cannot("write", write_verified(file, range, to, shape).await);
    }
    let temporary = to.parent().join(&format!("{}{}.tmp", temporary_prefix(to), random_tag()));
    to.cannot("write", write_verified(file, range, &temporary, shape).await)?;
    let renamed = temporary.rename(to, true).await;
    if renamed.is_err() {
        temporary.delete(Kind::File).await.ok();
    }
    to.cannot("write", renamed)
}

/// Writes an object or a temporary file, and verifies it. After a failure, what was written is removed.
pub(crate) async fn write_verified(file: &File, range: Range<u64>, path: &Location, shape: NewFile) -> Result<()> {
    let mut upload = None;
    let written = async {
        let len = range.end - range.start;
        let shape =
            NewFile { len: Some(len), stays_readable: true, in_one_request: len <= MAX_IN_ONE_REQUEST, ..shape };
        let mut writer = path.store.create(path.path(), &shape).await?;
        let mut content = LocalContent { file, start: range.start, left: range };
        let first = content.next().await?;
        let watch = |writer: &dyn store::Writer, flow| {
            upload = writer.upload_id().map(str::to_owned);
            flow
        };
        let (can, layout) = (path.store.properties(), Layout::single_block(Default::default()));
        let hasher = (can.unchecked_reads || !can.checksums).then(|| Hasher::new(layout));
        let sent = send(&mut content, first, &mut *writer, hasher, &Meter::default(), watch).await?;
        if writer.close().await? == Evidence::Unchecked
            && let Some(hasher) = sent.hasher.filter(|_| sent.len > 0)
        {
            let status = path.stat().await?.ok_or_else(Error::not_found)?;
            let reader = open_with_stall_limit(path, &status, 0..status.len).await?;
            if checksums_of(reader, layout).await?[0] != hasher.finish()[0] {
                return Err(Error::new(ErrorKind::Corrupt, "it does not hold what was sent").into());
            }
        }
        Ok::<_, CopyError>(())
    };
    let Err(error) = written.await else { return Ok(()) };
    match upload {
        Some(id) => path.multipart()?.abort(path.path(), &id).await.ok(),
        None if path.is_object() => None,
        None => path.delete(Kind::File).await.ok(),
    };
    Err(error.into_cause())
}

/// Reads a file from `offset` on into `to`.
pub async fn download(from: &Location, offset: u64, to: &mut (impl Write + Send)) -> Result<()> {
    let status = match from.stat().await? {
        Some(status) if !status.is_directory => status,
        Some(_) => return from.cannot("read", Err(Error::refused("it is a directory"))),
        None => return from.cannot("read", Err(Error::not_found())),
    };
    download_seen(from, &status, offset, to).await
}

/// Like [`download`], for a file whose status is known.
pub async fn download_seen(from: &Location, seen: &Status, offset: u64, to: &mut (impl Write + Send)) -> Result<()> {
    let mut reader = open_with_stall_limit(from, seen, offset.min(seen.len)..seen.len).await?;
    while let Some(packet) = from.cannot("read", reader.next().await)? {
        to.write_all(&packet.data)?;
    }
    Ok(())
}

struct LocalContent<'a> {
    file: &'a File,
    start: u64,
    left: Range<u64>,
}

impl Content for LocalContent<'_> {
    async fn next(&mut self) -> Result<Option<Packet>, CopyError> {
        let mut data = vec![0; PACKET_BYTES.min(self.left.end - self.left.start) as usize];
        self.file.read_exact_at(&mut data, self.left.start).map_err(Error::from)?;
        self.left.start += data.len() as u64;
        Ok((!data.is_empty()).then(|| Bytes::from(data).into()))
    }

    async fn rewind(&mut self, kept: u64) -> Result<(), CopyError> {
        self.left.start = self.start + kept;
        Ok(())
    }
}
