//! What all object stores share: keys as a tree, pacing, checked reads, and parts that are held in memory.
//!
//! A store with no SDK of its own sends its requests through [`rest`], and gets its whole [`store::Store`]
//! implementation from [`service`].

mod backoff;
pub mod digests;
pub mod http;
pub mod keys;
pub mod reader;
pub mod rest;
pub mod service;
pub mod settings;
mod throttle;
pub mod tree;
pub mod write;

pub use backoff::{Backoff, RetryCause, Tries};

pub const MIB: u64 = 1 << 20;
