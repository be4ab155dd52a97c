//! What all object stores share: keys as a tree, pacing, checked reads, and parts that are held in memory.
//!
//! A store with no SDK of its own also gets its requests from [`rest`], and all the rest of its contract from
//! [`service`].

mod backoff;
pub mod digests;
pub mod http;
pub mod keys;
mod pace;
pub mod reader;
pub mod rest;
pub mod service;
pub mod settings;
pub mod tree;
pub mod write;

pub use backoff::{Backoff, Setback, Tries};

pub const MIB: u64 = 1 << 20;
