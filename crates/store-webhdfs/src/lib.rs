//! WebHDFS and HttpFS as a [`store::Store`], for `webhdfs`, `swebhdfs`, `hftp` and `hsftp` URIs.

mod client;
mod endpoint;
mod failure;
mod json;
mod reader;
mod request;
mod webhdfs;
mod writer;

pub use webhdfs::WebHdfsStore;
