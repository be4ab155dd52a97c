//! Copies within an account, block by block. Copy Blob would take the old blob away before the new one is there.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use store::{Error, ErrorKind, Original, Result, Status};
use store_objects::keys::key_of;
use store_objects::reader::changed;
use store_objects::rest::{Failure, Request, escape_path};
use store_objects::service::{Metadata, Service, WriteTarget, Written, read};
use store_objects::write::{Buffer, Part, Span, crc_of_all, parts_differ};

use crate::Azure;
use crate::azure::quoted;
use crate::blob::Blob;
use crate::block_id::UploadId;
use crate::credentials::AuthMethod;
use crate::location::Location;

const BLOCKS_AT_ONCE: usize = 8;
const SAS_LIFETIME: Duration = Duration::from_hours(1);

impl Azure {
    fn container_and_key<'a>(&self, original: Original<'a>) -> Result<(Azure, &'a str)> {
        Ok((self.sibling(Location::of(original.uri)?.container), key_of(&original.uri.path)))
    }

    pub(crate) async fn describe(&self, original: Original<'_>) -> Result<Blob> {
        let (container, key) = self.container_and_key(original)?;
        let blob = container.blob(key).await?.ok_or_else(Error::not_found)?;
        if blob.status(self.user()).is_same_version(original.seen) { Ok(blob) } else { Err(changed()) }
    }

    pub(crate) async fn copy_blob(
        &self,
        original: Original<'_>,
        target: WriteTarget<'_>,
        part_size: u64,
    ) -> Result<Written, Failure> {
        let ((container, from), blob, key) =
            (self.container_and_key(original)?, self.describe(original).await?, target.key);
        let expected = container.crc(from, &blob.status(self.user())).await?;
        let upload = match blob.len > part_size {
            true => UploadId::parse(&self.open_upload(key).await?)?,
            false => UploadId::new(None)?.expect("our usual ids are long enough"),
        };
        let span = Span { range: 0..blob.len, part_size };
        let metadata: Metadata = blob.metadata.into_iter().chain(target.metadata.clone()).collect();
        let copied = async {
            let copies: Vec<_> = span.parts().map(|part| self.copy_block(original, key, upload, part)).collect();
            let parts: Vec<Part> = stream::iter(copies).buffered(BLOCKS_AT_ONCE).try_collect().await?;
            let crc = crc_of_all(&parts);
            if crc.zip(expected).is_some_and(|(crc, expected)| crc != expected) {
                return Err(parts_differ().into());
            }
            self.commit(WriteTarget { metadata: &metadata, ..target }, &upload.text(), &parts, crc.or(expected)).await
        };
        let copied = copied.await;
        if copied.as_ref().is_err_and(|failure| failure.error.kind != ErrorKind::Unreachable) {
            self.abort_upload(key, upload).await.ok();
        }
        copied
    }

    /// An account with a firewall may not let its own server read from it. The bytes then pass through this process.
    pub(crate) async fn copy_block(
        &self,
        original: Original<'_>,
        key: &str,
        upload: UploadId,
        (number, range): (u64, Range<u64>),
    ) -> Result<Part> {
        let ((container, from), len) = (self.container_and_key(original)?, range.end - range.start);
        let mut refusal = None;
        if !self.account.relays_copies.load(Relaxed) {
            let block = upload.block(number, None);
            let request = container.as_source(self.staging("Put Block From URL", key, block), from).await?;
            let request = request.header("x-ms-source-range", format!("bytes={}-{}", range.start, range.end - 1));
            let version = original.seen.version.as_deref().ok_or_else(changed)?;
            match self.client().call(&request.header("x-ms-source-if-match", quoted(version))).await {
                Ok(()) => return Ok(Part { number, len, crc: None, id: block.text() }),
                Err(failure) if failure.error.kind == ErrorKind::Refused => refusal = Some(failure.error),
                Err(failure) => return Err(failure.into()),
            }
        }
        let part =
            self.stage(key, upload, number, &container.download_block(from, original.seen, range).await?).await?;
        if let Some(cause) = refusal.filter(|_| !self.account.relays_copies.swap(true, Relaxed)) {
            tracing::warn!(%cause, "the server does not copy, so the bytes pass through this process");
        }
        Ok(part)
    }

    async fn download_block(self, key: &str, seen: &Status, range: Range<u64>) -> Result<Buffer> {
        let mut content = Buffer::new(range.end - range.start);
        let mut reader = read(Box::new(self), key, seen, range).await?;
        while let Some(mut packet) = reader.next().await? {
            content.fill_from(&mut packet.data).await;
        }
        Ok(content)
    }

    /// Lets the server read a blob of this container with our rights.
    async fn as_source(&self, request: Request, key: &str) -> Result<Request> {
        let url = self.blob_url(key);
        let Some(login) = &self.client().protocol.0 else { return Ok(request.header("x-ms-copy-source", url)) };
        // The library takes the path's first name for the container, which on an emulator is the account.
        let plain = http::Request::get(format!("https://account/{}/{}", self.container, escape_path(key)));
        let (mut signed, ()) = plain.body(()).map_err(Error::refused)?.into_parts();
        login.signing.sign(&mut signed, (login.method == AuthMethod::SharedKey).then_some(SAS_LIFETIME)).await?;
        Ok(match signed.headers.get("authorization").and_then(|token| token.to_str().ok()) {
            Some(token) => request.header("x-ms-copy-source", url).header("x-ms-copy-source-authorization", token),
            None => request.header("x-ms-copy-source", format!("{url}?{}", signed.uri.query().unwrap_or_default())),
        })
    }
}
