//! The least of an object store that unit tests need. The simulation has a complete one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use bytes::Bytes;
use store::{
    Checksum, Content, Evidence, FileSystem, Flow, Kind, Layout, ListOptions, Location, Multipart, NewFile, Original,
    Packet, Page, Properties, Reader, Result, Status, Store, Stores, Upload, Uri, Writer,
};
use tokio::task::yield_now;

use super::sidecars;

#[derive(Clone, Default)]
pub struct TestBucket(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    objects: BTreeMap<String, Object>,
    /// The path of every stat so far.
    pub stats: Vec<String>,
    /// Readers that are opened from now on never give a packet.
    pub stalls: bool,
}

#[derive(Clone, Default)]
struct Object {
    data: Vec<u8>,
    attributes: Option<String>,
}

impl TestBucket {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn stores(&self) -> Arc<dyn Stores> {
        Arc::new(self.clone())
    }

    pub fn at(&self, path: &str) -> Location {
        self.stores().locate(&Uri::parse(&format!("s3://bucket{path}")).unwrap()).unwrap()
    }

    pub fn put(&self, path: &str, data: &str, attributes: Option<String>) {
        self.state().objects.insert(path.into(), Object { data: data.into(), attributes });
    }

    /// The file's attributes depend on its data, and are too long for its metadata.
    pub async fn put_with_sidecar(&self, path: &str, data: &str) {
        let text = format!("v=1&owner={}", data.repeat(store::MAX_ATTRIBUTES_BYTES));
        self.put(path, data, sidecars::prepare(&self.at(path), Some(text)).await.unwrap());
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.state().objects[path].data).into()
    }

    pub fn texts_in(&self, directory: &str) -> BTreeSet<String> {
        let paths = Vec::from_iter(self.state().objects.keys().filter(|path| path.starts_with(directory)).cloned());
        paths.iter().map(|path| self.text(path)).collect()
    }

    pub fn sidecars_in(&self, directory: &str) -> usize {
        let prefix = format!("{directory}/{}.", store::ATTRIBUTES_PREFIX);
        self.state().objects.keys().filter(|path| path.starts_with(&prefix)).count()
    }
}

impl Stores for TestBucket {
    fn get(&self, _: &Uri) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Store for TestBucket {
    fn properties(&self) -> Properties {
        Properties { implied_directories: true, checksums: true, ..Properties::default() }
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        None
    }

    fn multipart(&self) -> Option<&dyn Multipart> {
        Some(self)
    }

    async fn stat(&self, path: &str) -> Result<Option<Status>> {
        let mut state = self.state();
        state.stats.push(path.into());
        Ok(state.objects.get(path).map(|object| Status { len: object.data.len() as u64, ..Status::default() }))
    }

    async fn list(&self, _: &str, _: ListOptions<'_>) -> Result<Page> {
        unreachable!()
    }

    async fn open(&self, path: &str, _: &Status, range: Range<u64>) -> Result<Box<dyn Reader>> {
        let state = self.state();
        let data = Bytes::copy_from_slice(&state.objects[path].data[range.start as usize..range.end as usize]);
        Ok(Box::new(Download { data: Some(data).filter(|data| !data.is_empty()), stalls: state.stalls }))
    }

    async fn create(&self, path: &str, file: &NewFile) -> Result<Box<dyn Writer>> {
        let object = Object { data: Vec::new(), attributes: file.attributes.clone() };
        Ok(Box::new(Put { bucket: self.clone(), path: path.into(), object, status: Status::default() }))
    }

    async fn make_directory(&self, _: &str, _: Option<u16>) -> Result<()> {
        unreachable!()
    }

    async fn delete(&self, path: &str, _: Kind) -> Result<()> {
        yield_now().await;
        self.state().objects.remove(path);
        Ok(())
    }
}

#[async_trait]
impl Multipart for TestBucket {
    async fn attributes(&self, path: &str, _: &Status) -> Result<Option<String>> {
        Ok(self.state().objects[path].attributes.clone())
    }

    async fn copy(&self, original: Original<'_>, path: &str) -> Result<()> {
        let object = self.state().objects[&original.uri.path].clone();
        yield_now().await;
        self.state().objects.insert(path.into(), object);
        Ok(())
    }

    fn server(&self) -> Option<String> {
        None
    }

    async fn begin(&self, _: &str, _: u64, _: Content<'_>) -> Result<Option<Upload>> {
        unreachable!()
    }

    async fn write_range(&self, _: &str, _: &Upload, _: Range<u64>) -> Result<Box<dyn Writer>> {
        unreachable!()
    }

    async fn copy_range(&self, _: Original<'_>, _: &str, _: &Upload, _: Range<u64>) -> Result<()> {
        unreachable!()
    }

    async fn parts(&self, _: &str, _: &Upload) -> Result<Vec<Range<u64>>> {
        unreachable!()
    }

    async fn complete(&self, _: &str, _: &Upload, _: Option<Checksum>) -> Result<()> {
        unreachable!()
    }

    async fn abort(&self, _: &str, _: &str) -> Result<()> {
        unreachable!()
    }

    async fn pending(&self, _: &str) -> Result<Vec<(String, String)>> {
        unreachable!()
    }

    async fn set_attributes(&self, _: Original<'_>, _: &str) -> Result<()> {
        unreachable!()
    }
}

struct Download {
    data: Option<Bytes>,
    stalls: bool,
}

#[async_trait]
impl Reader for Download {
    async fn next(&mut self) -> Result<Option<Packet>> {
        if self.stalls { std::future::pending().await } else { Ok(self.data.take().map(Packet::from)) }
    }
}

struct Put {
    bucket: TestBucket,
    path: String,
    object: Object,
    status: Status,
}

#[async_trait]
impl Writer for Put {
    fn status(&self) -> &Status {
        &self.status
    }

    fn layout(&self) -> Layout {
        Layout::single_block(Default::default())
    }

    async fn write(&mut self, packet: Packet) -> Result<Flow> {
        self.object.data.extend_from_slice(&packet.data);
        Ok(Flow::Continue)
    }

    async fn flush(&mut self) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    async fn close(self: Box<Self>) -> Result<Evidence> {
        let Put { bucket, path, object, .. } = *self;
        bucket.state().objects.insert(path, object);
        Ok(Evidence::ChecksumAccepted)
    }
}
