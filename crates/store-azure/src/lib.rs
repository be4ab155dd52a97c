//! Azure Storage as a [`store::Store`], through the blob API, which flat and hierarchical accounts both have.

mod azure;
mod blob;
mod block_id;
mod copy;
mod credentials;
mod listing;
mod location;
mod protocol;
mod uploads;

pub use azure::Azure;
use hadoop_conf::Configuration;
use store::{Result, Uri};
use store_objects::service::ObjectStore;

pub const SCHEMES: [&str; 4] = ["abfs", "abfss", "wasb", "wasbs"];

/// Checks the settings, and sends nothing yet. Blobs are reported as owned by `user`.
pub fn open(uri: &Uri, conf: &Configuration, user: &str) -> Result<ObjectStore<Azure>> {
    ObjectStore::new(Azure::new(uri, conf, user)?, uri, conf)
}
