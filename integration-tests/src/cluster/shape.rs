//! How large a cluster is, and what it is tuned for.

use serde::{Deserialize, Serialize};

use super::site::Settings;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    pub purpose: Purpose,
    /// The number in each HDFS cluster.
    pub datanodes: u16,
    /// More DataNodes in cluster B. They hold only files whose storage policy asks for `ARCHIVE`.
    pub archive_datanodes: u16,
    pub nodemanagers: u16,
    /// Without the object stores, nothing has to come from conda-forge.
    pub is_hadoop_only: bool,
    pub has_key_server: bool,
    /// Kerberos, private RPC, and AES to the DataNodes. Only the web ports still believe any user name.
    pub is_secure: bool,
    /// Added to every site file.
    pub overrides: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// Many small JVMs that start quickly.
    Test,
    /// Fully optimising JVMs and Hadoop's own timings.
    Bench,
}

impl Shape {
    /// Five DataNodes are what RS-3-2 needs.
    pub fn test() -> Self {
        Self {
            purpose: Purpose::Test,
            datanodes: 5,
            archive_datanodes: 0,
            nodemanagers: 2,
            is_hadoop_only: false,
            has_key_server: false,
            is_secure: false,
            overrides: Settings::new(),
        }
    }

    /// One DataNode on each side serves most workloads. The archive ones take further replicas and shards.
    pub fn bench() -> Self {
        Self { archive_datanodes: 5, has_key_server: true, is_hadoop_only: false, ..Self::small_bench() }
    }

    pub fn secure_bench() -> Self {
        Self { is_secure: true, ..Self::small_bench() }
    }

    pub fn small_bench() -> Self {
        Self { purpose: Purpose::Bench, datanodes: 1, is_hadoop_only: true, ..Self::test() }
    }
}
