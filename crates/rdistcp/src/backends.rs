//! Which store serves which scheme.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use hadoop_conf::Configuration;
use hadoop_rpc::Identity;
use store::{Error, LocalStore, Result, Store, Stores, Umask, Uri};
use store_hdfs::{HdfsStore, ViewStore};
use store_webhdfs::WebHdfsStore;

const NATIVE_SCHEMES: [&str; 7] = ["file", "hdfs", "viewfs", "webhdfs", "swebhdfs", "hftp", "hsftp"];
const OBJECT_STORE_SCHEMES: [&str; 4] = ["s3", "s3a", "s3n", "oss"];

/// Whether a scheme is ours to copy, and so is never handed to Apache DistCp.
pub fn is_ours(scheme: &str) -> bool {
    NATIVE_SCHEMES.contains(&scheme) || OBJECT_STORE_SCHEMES.contains(&scheme)
}

/// Stores are opened at first use, on the caller's runtime. `caller` names the job in audit logs.
pub fn open_stores(conf: &Configuration, user: &str, caller: &str) -> Arc<dyn Stores> {
    let caller_context = format!("rdistcp_{caller}");
    Arc::new_cyclic(|own: &Weak<Backends>| Backends {
        own: own.clone(),
        conf: conf.clone(),
        user: user.into(),
        caller_context,
        open: Mutex::default(),
    })
}

struct Backends {
    /// For viewfs, whose mounts lead back here.
    own: Weak<Backends>,
    conf: Configuration,
    user: String,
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
        if OBJECT_STORE_SCHEMES.contains(&scheme) {
            return refuse(format!("{scheme}:// is not supported in this release"));
        }
        if !NATIVE_SCHEMES.contains(&scheme) {
            return refuse(format!("no file system for the scheme \"{scheme}\""));
        }
        if scheme != "file" {
            refuse_kerberos(conf)?;
        }
        let identity = Identity { user: self.user.clone(), token: None };
        match (scheme, authority) {
            ("file", "" | "localhost") => Ok(Arc::new(LocalStore::new(Umask::from_conf(conf)?))),
            ("file", _) => refuse(format!("{uri} names a host; a local path starts with file:///")),
            ("viewfs", _) => Ok(Arc::new(ViewStore::new(authority, conf, self.own.upgrade().expect("it is in use"))?)),
            (_, "") => refuse(format!("{uri} names no host, and fs.defaultFS is not of that scheme")),
            ("hdfs", _) => Ok(Arc::new(HdfsStore::new(authority, conf, identity, &self.caller_context)?)),
            _ => Ok(Arc::new(WebHdfsStore::new(uri, conf, &self.user)?)),
        }
    }
}

pub fn refuse_kerberos(conf: &Configuration) -> Result<()> {
    const KEY: &str = "hadoop.security.authentication";
    match conf.get(KEY).filter(|method| !method.eq_ignore_ascii_case("simple")) {
        Some(method) => Err(Error::refused(format!("{KEY}={method} is not supported in this release"))),
        None => Ok(()),
    }
}

/// Puts into the configuration what containers could not read from the client's disk.
pub fn inline_local_files(conf: &mut Configuration) -> Result<()> {
    if let Some(path) = conf.get(store_webhdfs::CA_FILE_KEY) {
        let unreadable = |error| Error::refused(format!("cannot read {}={path}: {error}", store_webhdfs::CA_FILE_KEY));
        let pem = std::fs::read_to_string(path).map_err(unreadable)?;
        conf.set(store_webhdfs::CA_PEM_KEY, &pem);
        conf.set(store_webhdfs::CA_FILE_KEY, "");
    }
    Ok(())
}

/// Where relative paths start: the user's home on the default file system, or the current directory if that is local.
pub fn working_dir(conf: &Configuration, user: &str) -> Result<Uri> {
    let default = conf.get("fs.defaultFS").unwrap_or("file:///");
    let default = Uri::parse(default).map_err(|error| error.during("fs.defaultFS"))?;
    Ok(match default.scheme.as_str() {
        "file" => Uri::local(&std::env::current_dir()?.to_string_lossy()),
        _ => default.with_path(conf.get("dfs.user.home.dir.prefix").unwrap_or("/user")).join(user),
    })
}
