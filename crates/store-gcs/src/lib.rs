//! Google Cloud Storage as a [`store::Store`], through its JSON API.

mod credentials;
mod gcs;
mod listing;
mod object;
mod protocol;
mod settings;
mod uploads;

pub use credentials::inline_key_file;
pub use gcs::Gcs;
use hadoop_conf::Configuration;
use store::{Result, Uri};
use store_objects::service::ObjectStore;

pub const SCHEMES: [&str; 1] = ["gs"];

/// Checks the settings, and sends nothing yet. Objects are reported as owned by `user`.
pub fn open(uri: &Uri, conf: &Configuration, user: &str) -> Result<ObjectStore<Gcs>> {
    ObjectStore::new(Gcs::new(uri, conf, user)?, uri, conf)
}
