//! Moves the job's own files, such as listings and logs, between stores.

use std::io::{self, Write};
use std::path::Path;

use store::{Error, Flow, NewFile, Result, Status, Store, Stores, Uri, Writer};

use crate::error::Context;
use crate::{JobError, random_tag};

pub fn local_uri(path: &Path) -> io::Result<Uri> {
    Ok(Uri::local(&std::path::absolute(path)?.to_string_lossy()))
}

/// Replaces `to` in one step, and makes its directory if need be.
pub async fn copy_file(stores: &dyn Stores, from: &Uri, to: &Uri) -> Result<()> {
    let target = stores.get(to)?;
    if target.capabilities().uploads {
        return write(stores, from, to, true).await.cannot("write", to);
    }
    let temporary = to.parent().join(&format!(".{}.{}", to.name(), random_tag()));
    let copied = async {
        target.make_directories(&to.parent(), None).await?;
        write(stores, from, &temporary, false).await?;
        target.rename(&temporary.path, &to.path, true).await
    }
    .await;
    if copied.is_err() {
        target.delete(&temporary.path).await.ok();
    }
    copied.cannot("write", to)
}

/// [`copy_file`] from a local path.
pub async fn export(stores: &dyn Stores, from: &Path, to: &Uri) -> Result<(), JobError> {
    Ok(copy_file(stores, &local_uri(from)?, to).await?)
}

pub async fn download(stores: &dyn Stores, from: &Uri, to: &mut impl Write) -> Result<()> {
    let (source, status) = (stores.get(from)?, look_at_file(stores, from).await?);
    let mut reader = source.open(&from.path, &status, 0..status.len).await.cannot("read", from)?;
    while let Some(packet) = reader.next().await.cannot("read", from)? {
        to.write_all(&packet.data)?;
    }
    Ok(())
}

async fn look_at_file(stores: &dyn Stores, uri: &Uri) -> Result<Status> {
    match stores.get(uri)?.stat(&uri.path).await {
        Ok(Some(status)) if status.is_directory => Err(Error::refused("it is a directory")),
        status => status.and_then(|status| status.ok_or_else(Error::not_found)),
    }
    .cannot("read", uri)
}

async fn write(stores: &dyn Stores, from: &Uri, to: &Uri, overwrite: bool) -> Result<()> {
    let (target, status) = (stores.get(to)?, look_at_file(stores, from).await?);
    let mut writer =
        target.create(&to.path, &NewFile { overwrite, len: Some(status.len), ..NewFile::default() }).await?;
    let filled = fill(&mut *writer, &*stores.get(from)?, &from.path, &status).await;
    let upload = writer.upload_id().map(str::to_owned);
    let closed = async { filled.map(|()| writer.close())?.await }.await;
    if let Some(upload) = upload.filter(|_| closed.is_err()) {
        target.abort_upload(&to.path, &upload).await.ok();
    }
    closed.map(drop)
}

async fn fill(writer: &mut dyn Writer, source: &dyn Store, path: &str, status: &Status) -> Result<()> {
    let mut reader = source.open(path, status, 0..status.len).await?;
    loop {
        let packet = reader.next().await?;
        let is_end = packet.is_none();
        let flow = match packet {
            Some(packet) => writer.write(packet).await?,
            None => writer.flush().await?,
        };
        match flow {
            Flow::Rewind(offset) => reader = source.open(path, status, offset..status.len).await?,
            Flow::Onward if is_end => return Ok(()),
            Flow::Onward => {}
        }
    }
}
