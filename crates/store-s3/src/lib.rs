//! S3, and OSS through its S3 interface, as a [`store::Store`].

mod bucket;
mod checksum;
mod checksum_support;
mod client_encryption;
mod copy;
mod credentials;
mod delete;
mod etag;
mod failure;
mod headers;
mod inputs;
mod listing;
mod location;
mod objects;
mod reader;
mod request;
mod s3;
mod settings;
mod transport;
mod write;

pub use inputs::{take_environment, take_logins};
pub use location::SCHEMES;
pub use s3::S3Store;
