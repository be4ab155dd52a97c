//! HDFS and viewfs, each as a [`store::Store`].

mod hdfs;
mod striped;
mod view;

pub use hdfs::HdfsStore;
pub use view::ViewStore;
