//! The S3 store itself, behind a proxy, with no job around it.

use std::ops::Range;

use bytes::Bytes;
use hadoop_conf::Configuration;
use integration_tests::Sandbox;
use integration_tests::s3::{ACCESS_KEY, Proxy, SECRET_KEY};
use store::{
    Checksum, ChecksumOptions, CombineMode, ErrorKind, Evidence, Flow, ListOptions, Multipart, NewFile, Result, Status,
    Store, Uri, Writer,
};
use store_s3::S3Store;

pub const MD5: (&str, &str) = ("rdistcp.s3.checksum", "md5");

pub struct Direct {
    pub sandbox: Sandbox,
    pub proxy: Proxy,
    pub store: S3Store,
    pub root: Uri,
}

impl Direct {
    pub fn s3(settings: &[(&str, &str)]) -> Self {
        let own = [("fs.s3a.access.key", ACCESS_KEY), ("fs.s3a.secret.key", SECRET_KEY), ("fs.s3a.retry.limit", "2")];
        Self::new(Proxy::s3(), "{s3}", &[&own, settings].concat())
    }

    pub fn oss() -> Self {
        Self::new(Proxy::oss(), "{oss}", &[])
    }

    fn new(proxy: Proxy, root: &str, settings: &[(&str, &str)]) -> Self {
        let (sandbox, mut conf, options) = (Sandbox::new(), Configuration::default(), proxy.options());
        let through_proxy = options.iter().filter_map(|option| option.strip_prefix("-D")?.split_once('='));
        let own = [
            ("fs.s3a.multipart.size", "5m"),
            ("fs.oss.multipart.upload.size", "5m"),
            ("rdistcp.s3.metadata.endpoint", "off"),
        ];
        through_proxy.chain(own).chain(settings.iter().copied()).for_each(|(key, value)| conf.set(key, value));
        let root = Uri::parse(&sandbox.expand(root)).unwrap();
        Direct { store: S3Store::new(&root, &conf, "me").unwrap(), sandbox, proxy, root }
    }

    pub fn multipart(&self) -> &dyn Multipart {
        self.store.multipart().unwrap()
    }

    pub fn path(&self, name: &str) -> String {
        self.root.join(name).path
    }

    /// Writes an object as another program would, without the proxy.
    pub fn put(&self, name: &str, content: &[u8], headers: &[(&str, &str)]) {
        put(&self.sandbox, &format!("s3/{name}"), content, headers);
    }

    pub async fn write(&self, name: &str, file: &NewFile, content: &[u8]) -> Result<Evidence> {
        fill(self.store.create(&self.path(name), file).await?, content).await
    }

    pub async fn stat(&self, name: &str) -> Status {
        self.store.stat(&self.path(name)).await.unwrap().unwrap()
    }

    pub async fn list(&self, name: &str) -> Result<Vec<(String, Status)>> {
        let (mut entries, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let options = ListOptions { cursor: cursor.as_deref(), ..ListOptions::default() };
            let page = self.store.list(&self.path(name), options).await?;
            entries.extend(page.entries);
            cursor = page.cursor;
            if cursor.is_none() {
                return Ok(entries);
            }
        }
    }

    pub async fn read(&self, name: &str, seen: &Status, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut reader, mut content) = (self.store.open(&self.path(name), seen, range).await?, Vec::new());
        while let Some(packet) = reader.next().await? {
            content.extend_from_slice(&packet.data);
        }
        Ok(content)
    }

    pub async fn checksum(&self, name: &str, len: usize) -> Option<Checksum> {
        let options = ChecksumOptions { len: len as u64, combine_mode: CombineMode::Composite, seen: None };
        self.store.checksum(&self.path(name), options).await.unwrap()
    }
}

pub fn put(sandbox: &Sandbox, path: &str, content: &[u8], headers: &[(&str, &str)]) {
    let (bucket, key) = sandbox.locate_object(path);
    bucket.put(&key, content, headers).unwrap();
}

pub async fn fill(mut writer: Box<dyn Writer>, content: &[u8]) -> Result<Evidence> {
    let mut offset = 0;
    while let Flow::Rewind(to) = writer.write(Bytes::copy_from_slice(&content[offset..]).into()).await? {
        offset = to as usize;
    }
    assert_eq!(writer.flush().await?, Flow::Continue);
    writer.close().await
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let Err(error) = result else { panic!("expected {kind:?}, but it succeeded") };
    assert!(error.kind == kind && error.message.contains(text), "expected {kind:?} with {text:?}, not {error:?}");
}
