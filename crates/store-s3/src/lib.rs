//! S3, and OSS through its S3 interface, as a [`store::Store`].

mod bucket;
mod checksum;
mod copy;
mod delete;
mod envelope;
mod etag;
mod failure;
mod headers;
mod inputs;
mod keys;
mod listing;
mod location;
mod objects;
mod proofs;
mod reader;
mod request;
mod s3;
mod settings;
mod transport;
mod write;

pub use inputs::{take_environment, take_logins};
pub use location::SCHEMES;
pub use s3::S3Store;
