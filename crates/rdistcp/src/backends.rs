//! Which store serves which scheme.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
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

/// Remembers whether an object store was asked for.
pub struct WatchedStores {
    pub stores: Arc<dyn Stores>,
    pub has_met_object_store: Arc<AtomicBool>,
}

impl Stores for WatchedStores {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        self.has_met_object_store.fetch_or(object_schemes().any(|scheme| scheme == uri.scheme), Relaxed);
        self.stores.get(uri)
    }
}

/// A mount is opened only when a path leads into it, which may first happen in a container.
pub fn mounts_object_store(conf: &Configuration) -> bool {
    let mut targets = conf.iter().filter(|(key, _)| key.starts_with("fs.viewfs.mounttable.")).map(|(_, target)| target);
    targets.any(|target| object_schemes().any(|scheme| target.contains(&format!("{scheme}://"))))
}

/// Puts into the configuration what containers could not read from the client's disk and environment.
pub fn inline_local_files(conf: &mut Configuration) -> Result<()> {
    store_s3::take_environment(conf);
    store_gcs::inline_key_file(conf);
    tls_trust::inline_roots(conf)
}
