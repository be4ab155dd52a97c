//! How long every client goes on trying through an outage.

use std::time::Duration;

use crate::{Configuration, Error};

pub const PATIENCE_KEY: &str = "rdistcp.rpc.patience.ms";
/// A server that has never answered is more likely a wrong address than an outage.
pub const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(2);

/// How long to go on trying a server that has answered before.
pub fn patience(conf: &Configuration) -> Result<Duration, Error> {
    Ok(Duration::from_millis(conf.parse(PATIENCE_KEY)?.unwrap_or(180_000)))
}
