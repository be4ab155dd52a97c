//! Fixtures on the simulation's stores, which have to keep the same contract as the real ones.

use std::sync::{Arc, Mutex};

use integration_tests::MIB;
use simulation::memory::{Disk, MemoryStore, PerfectLink, Shape, StoreKind};
use store::{Result, Store, Stores, Uri};

use crate::fixture::Fixture;

struct OneDisk(Arc<Mutex<Disk>>);

impl Stores for OneDisk {
    fn get(&self, _: &Uri) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(MemoryStore::new(self.0.clone(), "alice", Arc::new(PerfectLink))))
    }
}

impl Fixture {
    fn in_memory(kind: StoreKind, block_size: usize) -> Self {
        let block_size = block_size as u64;
        let shape =
            Shape { kind, block_size, packet_size: 64 << 10, page_size: 1000, lacks_composite_crc: false, clock: 0 };
        let (mut disk, root) = (Disk::new(shape), Uri::parse("memory://disk/root").unwrap());
        disk.make_directory(&root.path, None, "alice").unwrap();
        Self::at(&root, Arc::new(OneDisk(Arc::new(Mutex::new(disk)))))
    }

    pub fn memory_local() -> Self {
        Self::in_memory(StoreKind::Local, MIB)
    }

    pub fn memory_hdfs() -> Self {
        Self::in_memory(StoreKind::Hdfs, MIB)
    }

    pub fn memory_s3() -> Self {
        Self::in_memory(StoreKind::Objects, 5 * MIB)
    }
}
