//! Asks for a range of one version of an object.

use std::ops::{Deref, Range};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyDataStream;
use store::{Error, ErrorKind, Reader, Result, Status};

use super::{ObjectInfo, Service};
use crate::Tries;
use crate::http::causes;
use crate::reader::{Download, ExpectedChecksum, ObjectReader, ObjectSource, changed};
use crate::rest::{Request, header};

struct Version<H> {
    service: H,
    key: String,
    version: String,
    len: u64,
}

/// Opens a reader on the version that `seen` describes. `service` is any owned pointer to the service.
pub async fn read<S: Service>(
    service: impl Deref<Target = S> + Send + Sync + 'static,
    key: &str,
    seen: &Status,
    range: Range<u64>,
) -> Result<Box<dyn Reader>> {
    let version = match seen.version.clone() {
        Some(version) => version,
        // A status from a listing file has no version. One is needed, so that a resumed read stays in the same object.
        None => {
            let now = service.stat_key(key).await?.ok_or_else(Error::not_found)?;
            now.version.filter(|_| now.len == seen.len).ok_or_else(changed)?
        }
    };
    Ok(Box::new(ObjectReader::new(Version { service, key: key.into(), version, len: seen.len }, range)))
}

impl<S: Service, H: Deref<Target = S>> Version<H> {
    fn whole(&self) -> Request {
        self.service.download(&self.key, &self.version)
    }
}

#[async_trait]
impl<S: Service, H: Deref<Target = S> + Send + Sync> ObjectSource for Version<H> {
    fn server(&self) -> &str {
        &self.service.client().endpoint
    }

    async fn request(&self, Range { start, end }: Range<u64>, tries: &mut Tries) -> Result<Download> {
        let (client, is_whole) = (self.service.client(), start == 0 && end == self.len);
        let request =
            if is_whole { self.whole() } else { self.whole().header("range", format!("bytes={start}-{}", end - 1)) };
        let place = (!is_whole).then(|| format!("bytes {start}-{}/{}", end - 1, self.len));
        loop {
            let cause = match client.open(&request, tries).await {
                Ok(reply) => match self.service.downloaded(&reply)? {
                    None => "it sent something other than an object",
                    Some(found) if found.version.as_ref() != Some(&self.version) => return Err(changed()),
                    Some(_) if header(&reply, "content-range") != place.as_deref() => {
                        "it sent another range than was asked for"
                    }
                    Some(found) => {
                        let found = Status { len: self.len, ..found };
                        let crc = match ObjectInfo::of(&found).crc {
                            _ if !is_whole => None,
                            None => self.service.crc(&self.key, &found).await?,
                            // The recorded CRC needs no proof here: if the bytes differ from it, the object contradicts
                            // itself.
                            crc => crc,
                        };
                        let body = BodyDataStream::new(reply.into_body()).map_err(|error| causes(&*error));
                        return Ok(Download { body: body.boxed(), expected: crc.map(ExpectedChecksum::crc32c) });
                    }
                },
                // Neither answer tells a missing object from a replaced one.
                Err(failure) if matches!(failure.error.kind, ErrorKind::NotFound | ErrorKind::Changed) => {
                    match self.service.stat_key(&self.key).await? {
                        None => return Err(Error::not_found()),
                        Some(now) if now.version.as_ref() != Some(&self.version) => return Err(changed()),
                        Some(_) => "it would not send an object that it has",
                    }
                }
                Err(failure) => return Err(failure.into()),
            };
            client.recover(&request, tries, client.transient(cause)).await?;
        }
    }

    async fn recover(&self, tries: &mut Tries, cause: String) -> Result<()> {
        let client = self.service.client();
        Ok(client.recover(&self.whole(), tries, client.transient(cause)).await?)
    }
}
