//! HDFS's storage policies and quotas.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const HOT: u8 = 7;
const NAMES: [(u8, &str); 8] = [
    (1, "PROVIDED"),
    (2, "COLD"),
    (5, "WARM"),
    (HOT, "HOT"),
    (10, "ONE_SSD"),
    (12, "ALL_SSD"),
    (14, "ALL_NVDIMM"),
    (15, "LAZY_PERSIST"),
];

/// The storage policy in force, own or inherited. Where none is set, that is `HOT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoragePolicy(u8);

impl Default for StoragePolicy {
    fn default() -> Self {
        StoragePolicy(HOT)
    }
}

impl StoragePolicy {
    pub fn from_id(id: u8) -> Self {
        StoragePolicy(if id == 0 { HOT } else { id })
    }

    pub fn id(self) -> u8 {
        self.0
    }

    pub fn name(self) -> Option<&'static str> {
        NAMES.into_iter().find(|(id, _)| *id == self.0).map(|(_, name)| name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum QuotaKind {
    Names,
    Space,
    /// Space on one storage type, by its number in HDFS's protocol.
    SpaceOn(i32),
}

/// The quotas that are set on a directory itself.
pub type Quotas = BTreeMap<QuotaKind, u64>;
