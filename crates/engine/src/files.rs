//! Moves the job's own files, such as listings and logs, between stores.

use store::{Error, Flow, NewFile, Result, Stores, Uri};

use crate::error::Context;
use crate::random_tag;

/// Replaces `to` in one step, and makes its directory if need be.
pub async fn copy_file(stores: &dyn Stores, from: &Uri, to: &Uri) -> Result<()> {
    let target = stores.get(to)?;
    let temporary = to.parent().join(&format!(".{}.{}", to.name(), random_tag()));
    let copied = async {
        target.make_directories(&to.parent(), None).await?;
        write(stores, from, &temporary).await?;
        target.rename(&temporary.path, &to.path, true).await
    }
    .await;
    if copied.is_err() {
        target.delete(&temporary.path).await.ok();
    }
    copied.cannot("write", to)
}

async fn write(stores: &dyn Stores, from: &Uri, to: &Uri) -> Result<()> {
    let source = stores.get(from)?;
    let status = source.stat(&from.path).await?.ok_or_else(Error::not_found).cannot("read", from)?;
    let mut writer = stores.get(to)?.create(&to.path, &NewFile::default()).await?;
    let mut reader = source.open(&from.path, &status, 0..status.len).await?;
    loop {
        let packet = reader.next().await?;
        let is_end = packet.is_none();
        let flow = match packet {
            Some(packet) => writer.write(packet).await?,
            None => writer.flush().await?,
        };
        match flow {
            Flow::Rewind(offset) => reader = source.open(&from.path, &status, offset..status.len).await?,
            Flow::Onward if is_end => return writer.close().await.map(drop),
            Flow::Onward => {}
        }
    }
}
