//! A store with an empty directory on it, and shorthands that panic.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use hadoop_conf::Configuration;
use hadoop_rpc::Identity;
use integration_tests::clouds::{Cloud, Proxy};
use integration_tests::cluster::Hdfs;
use integration_tests::{Cluster, Sandbox, process, s3};
use store::{
    Attribute, Checksum, ChecksumOptions, CombineMode, ErrorKind, Evidence, FileSystem, Flow, Hasher, Layout,
    LocalStore, Location, Multipart, NewFile, Result, Status, Store, Stores, Umask, Uri, Writer,
};
use store_hdfs::{DIRECT_SCHEME, HdfsStore, ViewStore};
use store_s3::S3Store;
use store_webhdfs::WebHdfsStore;

pub const POLICY: &str = "RS-3-2-1024k";

pub struct Fixture {
    /// Behind a mount table, this and `root` are those of the mount.
    pub store: Arc<dyn Store>,
    pub root: Uri,
    pub location: Location,
    pub stores: Arc<dyn Stores>,
    /// Made at first use, so that a user's bucket can be checked without a cluster.
    pub sandbox: LazyLock<Sandbox>,
    pub proxy: Option<Proxy>,
}

/// Every back end, under one configuration.
#[derive(Clone)]
pub struct Backends(pub Configuration);

impl Backends {
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let mut conf = Configuration::default();
        conf.set("dfs.blocksize", "1m");
        conf.set("fs.s3a.endpoint", &s3::endpoint());
        conf.set("fs.s3a.access.key", s3::ACCESS_KEY);
        conf.set("fs.s3a.secret.key", s3::SECRET_KEY);
        conf.set("fs.s3a.multipart.size", "5m");
        conf.set("rdistcp.s3.metadata.endpoint", "off");
        conf.set("rdistcp.gs.part.size", "5m");
        conf.set("rdistcp.azure.part.size", "5m");
        Cloud::settings().iter().for_each(|(key, value)| conf.set(key, value));
        settings.iter().for_each(|(key, value)| conf.set(key, value));
        Backends(conf)
    }
}

impl Stores for Backends {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        let (conf, user) = (&self.0, self.0.get("user").map_or_else(process::user_name, str::to_owned));
        if let Some(view) = ViewStore::behind(uri, conf, Arc::new(self.clone()))? {
            return Ok(Arc::new(view));
        }
        Ok(match uri.scheme.as_str() {
            "file" => Arc::new(LocalStore::new(Umask::from_conf(conf)?)),
            scheme if store_s3::SCHEMES.contains(&scheme) => Arc::new(S3Store::new(uri, conf, &user)?),
            scheme if store_gcs::SCHEMES.contains(&scheme) => Arc::new(store_gcs::open(uri, conf, &user)?),
            scheme if store_azure::SCHEMES.contains(&scheme) => Arc::new(store_azure::open(uri, conf, &user)?),
            "viewfs" => Arc::new(ViewStore::new(&uri.authority, conf, Arc::new(self.clone()))?),
            "hdfs" | DIRECT_SCHEME => {
                Arc::new(HdfsStore::new(&uri.authority, conf, Identity { user, token: None }, "test")?)
            }
            _ => Arc::new(WebHdfsStore::new(uri, conf, &user)?),
        })
    }
}

impl Fixture {
    /// `root` and the settings' values may hold the sandbox's placeholders.
    pub fn new(root: &str, settings: &[(&str, &str)]) -> Self {
        let sandbox: LazyLock<Sandbox> = LazyLock::new(Sandbox::new);
        let root = Uri::parse(&sandbox.expand(root)).unwrap();
        let mut backends = Backends::with(&[]);
        settings.iter().for_each(|(key, value)| backends.0.set(key, &sandbox.expand(value)));
        Fixture { sandbox, ..Self::at(&root, Arc::new(backends)) }
    }

    pub fn at(root: &Uri, stores: Arc<dyn Stores>) -> Self {
        let (location, sandbox) = (stores.locate(root).unwrap(), LazyLock::new(Sandbox::new as fn() -> Sandbox));
        Fixture { store: location.store.clone(), root: location.real().clone(), location, stores, sandbox, proxy: None }
    }

    pub fn local() -> Self {
        Self::new("file:{local}", &[])
    }

    pub fn hdfs() -> Self {
        Self::new("{a}", &[])
    }

    pub fn striped() -> Self {
        Self::hdfs().erasure_coded(POLICY)
    }

    pub fn webhdfs() -> Self {
        Self::new("{web-a}", &[])
    }

    pub fn s3() -> Self {
        Self::new("{s3}", &[])
    }

    /// S3 with MD5 as its only checksum, as on OSS.
    pub fn s3_with_md5() -> Self {
        Self::new("{s3}", &[("rdistcp.s3.checksum", "md5")])
    }

    pub fn viewfs() -> Self {
        Self::new("viewfs://table/mounts/a", &[("fs.viewfs.mounttable.table.link./mounts/a", "{a}")])
    }

    /// Gives the directory on cluster a this policy.
    pub fn erasure_coded(self, policy: &str) -> Self {
        enable(policy);
        self.sandbox.call("PUT", "a", "SETECPOLICY", &[("ecpolicy", policy)]);
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.root.join(name).path
    }

    pub fn file_system(&self) -> &dyn FileSystem {
        self.store.file_system().unwrap()
    }

    pub fn multipart(&self) -> &dyn Multipart {
        self.store.multipart().unwrap()
    }

    pub async fn entries_in(&self, directory: &str) -> Vec<(String, Status)> {
        assert!(self.stat(directory).await.is_directory);
        self.location.join(directory).children("").await.unwrap()
    }

    pub async fn set(&self, name: &str, attribute: Attribute<'_>) -> Result<()> {
        self.file_system().set_attribute(&self.path(name), attribute).await
    }

    pub async fn checksum(&self, name: &str, len: u64, combine_mode: CombineMode) -> Result<Option<Checksum>> {
        self.store.checksum(&self.path(name), ChecksumOptions { len, combine_mode, seen: None }).await
    }

    pub async fn stat(&self, name: &str) -> Status {
        self.store.stat(&self.path(name)).await.unwrap().unwrap_or_else(|| panic!("{name} is missing"))
    }

    pub async fn names_in(&self, directory: &str) -> Vec<String> {
        let entries = self.entries_in(directory).await;
        let mut names: Vec<_> = entries.into_iter().map(|(name, _)| name).collect();
        names.sort();
        names
    }

    pub async fn mkdir(&self, name: &str) {
        self.store.make_directory(&self.path(name), None).await.unwrap();
    }

    pub async fn write(&self, name: &str, content: &[u8]) -> Layout {
        self.write_as(name, &NewFile::default(), content).await
    }

    pub async fn write_as(&self, name: &str, file: &NewFile, content: &[u8]) -> Layout {
        let writer = self.store.create(&self.path(name), file).await.unwrap();
        let layout = writer.layout();
        fill(writer, content).await.unwrap();
        layout
    }

    pub async fn read(&self, name: &str) -> Vec<u8> {
        store::read_all(&*self.store, &self.path(name), u64::MAX).await.unwrap()
    }

    pub async fn read_range(&self, name: &str, status: &Status, range: Range<usize>) -> Result<Vec<u8>> {
        let mut reader = self.store.open(&self.path(name), status, range.start as u64..range.end as u64).await?;
        let mut content = Vec::new();
        while let Some(packet) = reader.next().await? {
            assert!(!packet.data.is_empty());
            content.extend_from_slice(&packet.data);
        }
        Ok(content)
    }
}

pub fn enable(policy: &str) {
    Hdfs::A.call("PUT", "/", "ENABLEECPOLICY", &[("ecpolicy", policy)]).unwrap();
}

/// Writes in pieces that line up with nothing, and closes.
pub async fn fill(mut writer: Box<dyn Writer>, content: &[u8]) -> Result<Evidence> {
    for piece in content.chunks(300_007) {
        assert_eq!(writer.write(Bytes::copy_from_slice(piece).into()).await?, Flow::Continue);
    }
    assert_eq!(writer.flush().await?, Flow::Continue);
    writer.close().await
}

/// The composite CRC, then the MD5 checksum.
pub fn checksums(layout: Layout, content: &[u8]) -> [Checksum; 2] {
    let mut hasher = Hasher::new(layout);
    hasher.update(content);
    hasher.finish()
}

/// Runs `hadoop` and returns its standard output.
pub fn hadoop(args: &[&str]) -> Vec<u8> {
    let output = Cluster::attach().unwrap().command("hadoop").args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let Err(error) = result else { panic!("expected {kind:?}, but it succeeded") };
    assert!(error.kind == kind && error.message.contains(text), "expected {kind:?} with {text:?}, not {error:?}");
    assert!(!error.message.contains('\n'), "{error:?} is more than one line");
}

#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8]) {
    let first_difference = || actual.iter().zip(expected).position(|(actual, expected)| actual != expected);
    assert!(actual == expected, "{} bytes for {}, differing at {:?}", actual.len(), expected.len(), first_difference());
}

/// An address that refuses connections for as long as the socket is kept.
pub fn refusing_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}
