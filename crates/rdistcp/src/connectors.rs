//! GCS and Azure. Hadoop's connectors for them can do more than we could test, so a job that needs more goes to Apache
//! DistCp.

use hadoop_conf::Configuration;
use store::{Error, Result, Uri};

pub fn has_connector(scheme: &str) -> bool {
    store_gcs::SCHEMES.contains(&scheme) || store_azure::SCHEMES.contains(&scheme)
}

/// Sends a first request to the store. An error says why the job should go to Apache DistCp.
pub async fn probe_store(conf: &Configuration, uri: &Uri, wants_permissions: bool) -> Result<()> {
    let unknown = |error: Error| error.during(format_args!("the first request to {} has failed", uri.with_path("/")));
    if store_gcs::SCHEMES.contains(&uri.scheme.as_str()) {
        return store_gcs::open(uri, conf, "")?.first_contact(&uri.path).await.map_err(unknown);
    }
    let store = store_azure::open(uri, conf, "")?;
    store.first_contact(&uri.path).await.map_err(unknown)?;
    let holder = match wants_permissions {
        true if uri.scheme.starts_with("wasb") => "WASB's metadata",
        true if store.service().is_hierarchical().await.map_err(unknown)? => "a hierarchical account",
        _ => return Ok(()),
    };
    Err(Error::refused(format!("-p without --keep-attributes needs the owners and permissions of {holder}")))
}
