//! HDFS as a [`store::Store`].

mod children;
mod hdfs;

pub use hdfs::HdfsStore;
