//! An HDFS client made for copying: NameNode calls, blocks moved packet by packet, and erasure coding.

mod block_reports;
mod checksum;
mod cipher;
mod cluster;
mod connection;
mod create;
mod datanode;
mod error;
#[cfg(test)]
mod fuzz;
mod inotify;
mod key_provider;
mod kms;
mod locations;
mod metadata;
mod namenodes;
mod open_files;
mod packet;
mod pipeline;
mod policies;
mod protection;
mod reader;
pub mod router;
mod settings;
mod snapshots;
mod status;
mod striped;
mod writer;
mod zone;

pub use cipher::Cipher;
pub use cluster::Hdfs;
pub use key_provider::KeyProvider;
pub use namenodes::NameNodes;
pub use reader::FileReader;
pub use settings::Settings;
pub use snapshots::PagedDiff;
pub use writer::FileWriter;
pub use zone::is_raw;

/// The messages, as they are on the wire.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/hdfs.rs"));
}
