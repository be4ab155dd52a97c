//! One bucket's settings, read once so that a wrong value stops a job before it writes.

mod endpoint;
mod lookup;
mod objects;
mod parts;
mod proxy;
mod refused;
#[cfg(test)]
mod tests;

pub use endpoint::{Endpoint, RegionSource, parse_url};
pub use lookup::{Found, Lookup, NONE, Names};
pub use objects::{ObjectOptions, needs_restore};
pub use parts::{MAX_PARTS, Parts, UploadChecksum};
use store::Result;

use crate::location::Location;

const RETRIES: Names = Names { s3a: &["retry.limit"], emr: &["maxRetries"], oss: &["attempts.maximum"], ..NONE };
const COPY_ON_SERVER: Names = Names { own: &["copy.on.server"], ..NONE };
const BULK_DELETE: Names = Names { s3a: &["multiobjectdelete.enable"], ..NONE };

pub struct Settings {
    pub endpoint: Endpoint,
    pub objects: ObjectOptions,
    pub parts: Parts,
    pub retries: Option<u32>,
    pub copies_on_server: bool,
    pub deletes_in_bulk: bool,
}

impl Settings {
    pub fn new(lookup: &Lookup, location: &Location) -> Result<Self> {
        refused::check(lookup)?;
        let endpoint = Endpoint::new(lookup, location)?;
        let retries = lookup.find(&RETRIES).map(|found| found.value.parse().map_err(|_| found.must_be("0 or more")));
        Ok(Settings {
            objects: ObjectOptions::new(lookup, location.cloud)?,
            parts: Parts::new(lookup, location.cloud, endpoint.is_aws())?,
            endpoint,
            retries: retries.transpose()?,
            copies_on_server: lookup.flag(&COPY_ON_SERVER, true)?,
            deletes_in_bulk: lookup.flag(&BULK_DELETE, true)?,
        })
    }
}
