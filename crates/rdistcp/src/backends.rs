//! Which store serves which scheme.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};

use hadoop_conf::Configuration;
use hadoop_rpc::Login;
use store::{Error, LocalStore, Result, Store, Stores, Umask, Uri};
use store_hdfs::{DIRECT_SCHEME, HdfsStore, ViewStore};
use store_s3::S3Store;
use store_webhdfs::WebHdfsStore;

const NATIVE_SCHEMES: [&str; 7] = ["file", "hdfs", "viewfs", "webhdfs", "swebhdfs", "hftp", "hsftp"];

pub fn is_ours(scheme: &str) -> bool {
    NATIVE_SCHEMES.contains(&scheme) || object_schemes().any(|known| known == scheme)
}

fn object_schemes() -> impl Iterator<Item = &'static str> {
    store_s3::SCHEMES.into_iter().chain(store_gcs::SCHEMES).chain(store_azure::SCHEMES)
}

/// Stores are opened at first use, on the caller's runtime. `caller` names the job in audit logs.
pub fn open_stores(conf: &Configuration, login: impl Into<Login>, caller: &str) -> Arc<dyn Stores> {
    let caller_context = format!("rdistcp_{caller}");
    Arc::new_cyclic(|own: &Weak<Backends>| Backends {
        own: own.clone(),
        conf: conf.clone(),
        login: login.into(),
        caller_context,
        open: Mutex::default(),
    })
}

struct Backends {
    /// For viewfs, whose mounts lead back here.
    own: Weak<Backends>,
    conf: Configuration,
    login: Login,
    caller_context: String,
    /// By the URI of their root.
    open: Mutex<HashMap<Uri, Arc<dyn Store>>>,
}

impl Stores for Backends {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        let root = uri.with_path("/");
        if let Some(store) = self.open.lock().unwrap().get(&root) {
            return Ok(store.clone());
        }
        let store = self.connect(uri)?;
        Ok(self.open.lock().unwrap().entry(root).or_insert(store).clone())
    }
}

impl Backends {
    fn connect(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        let (conf, scheme, authority) = (&self.conf, uri.scheme.as_str(), uri.authority.as_str());
        let refuse = |why: String| Err(Error::refused(why));
        let own = self.own.upgrade().expect("it is in use");
        if let Some(view) = ViewStore::behind(uri, conf, own.clone())? {
            return Ok(Arc::new(view));
        }
        if store_s3::SCHEMES.contains(&scheme) {
            return Ok(Arc::new(S3Store::new(uri, conf, &self.login.user)?));
        }
        if store_gcs::SCHEMES.contains(&scheme) {
            return Ok(Arc::new(store_gcs::open(uri, conf, &self.login.user)?));
        }
        if store_azure::SCHEMES.contains(&scheme) {
            return Ok(Arc::new(store_azure::open(uri, conf, &self.login.user)?));
        }
        if !NATIVE_SCHEMES.contains(&scheme) && scheme != DIRECT_SCHEME {
            return refuse(format!("no file system for the scheme \"{scheme}\""));
        }
        match (scheme, authority) {
            ("file", "" | "localhost") => Ok(Arc::new(LocalStore::new(Umask::from_conf(conf)?))),
            ("file", _) => refuse(format!("{uri} names a host; a local path starts with file:///")),
            ("viewfs", _) => Ok(Arc::new(ViewStore::new(authority, conf, own)?)),
            (_, "") => refuse(format!("{uri} names no host, and fs.defaultFS is not of that scheme")),
            ("hdfs" | DIRECT_SCHEME, _) => {
                Ok(Arc::new(HdfsStore::new(authority, conf, self.login.clone(), &self.caller_context)?))
            }
            _ => Ok(Arc::new(WebHdfsStore::new(uri, conf, self.login.clone())?)),
        }
    }
}

/// Remembers the schemes that were asked for.
pub struct WatchedStores {
    pub stores: Arc<dyn Stores>,
    pub schemes: Arc<Mutex<BTreeSet<String>>>,
}

impl Stores for WatchedStores {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        self.schemes.lock().unwrap().insert(uri.scheme.clone());
        self.stores.get(uri)
    }
}

/// Puts into the configuration what containers could not read from the client's disk and environment.
pub fn inline_local_files(conf: &mut Configuration) -> Result<()> {
    store_s3::take_environment(conf);
    tls_trust::inline_roots(conf)
}

/// The configuration with the client's own keys for a cloud only if the job may reach that cloud.
pub fn with_needed_keys(conf: &Configuration, uses_scheme: impl Fn(&str) -> bool) -> Configuration {
    let may_reach = |schemes: &[&str]| schemes.iter().any(|scheme| uses_scheme(scheme) || is_mounted(conf, scheme));
    let mut shipped = match may_reach(&store_s3::SCHEMES) {
        true => conf.clone(),
        false => store_objects::settings::without_environment_keys(conf),
    };
    if may_reach(&store_gcs::SCHEMES) {
        store_gcs::inline_key_file(&mut shipped);
    }
    shipped
}

/// Whether a viewfs mount leads to an object store. The client may never open that mount, while a container does.
fn is_mounted(conf: &Configuration, scheme: &str) -> bool {
    conf.iter()
        .any(|(key, target)| key.starts_with("fs.viewfs.mounttable.") && target.contains(&format!("{scheme}://")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clouds_keys_go_only_with_a_job_that_may_reach_it() {
        let mut conf = Configuration::default();
        conf.set("fs.gs.auth.service.account.json.keyfile", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
        inline_local_files(&mut conf).unwrap();
        conf.set("rdistcp.env.AWS_SECRET_ACCESS_KEY", "secret");
        let has_keys = |conf: &Configuration| {
            ["AWS_SECRET_ACCESS_KEY", "GOOGLE_KEY_FILE"].map(|name| conf.get(&format!("rdistcp.env.{name}")).is_some())
        };
        assert_eq!(has_keys(&conf), [true, false]);
        for (used, expected) in [("abfs", [false, false]), ("s3a", [true, false]), ("gs", [false, true])] {
            assert_eq!(has_keys(&with_needed_keys(&conf, |scheme| scheme == used)), expected, "{used}");
        }
        conf.set("fs.viewfs.mounttable.cluster.link./cold", "gs://bucket/cold");
        assert_eq!(has_keys(&with_needed_keys(&conf, |_| false)), [false, true]);
    }
}
