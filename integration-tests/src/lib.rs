//! A real Hadoop cluster and object stores on loopback, and helpers that test the files in `dist/` against it.
//!
//! The parts that `cargo xtask` shares return errors. [`Sandbox`] and [`Tool`] are made for tests, and panic instead.
//!
//! ```no_run
//! use integration_tests::{Sandbox, Tool};
//!
//! let sandbox = Sandbox::new();
//! sandbox.write("a/s/f", "one");
//! let outcome = Tool::jar().within(&sandbox).run(["-update", "{a}/s", "{b}/t"]).success();
//! assert_eq!(outcome.counter("Files Copied"), 1);
//! assert_eq!(sandbox.read("b/t/f"), b"one");
//! ```

mod cache;
pub mod chaos;
pub mod clouds;
pub mod cluster;
pub mod conda;
pub mod content;
mod gateway;
pub mod har;
mod http;
mod job;
pub mod maven;
mod outcome;
pub mod paths;
pub mod process;
pub mod python;
pub mod s3;
mod sandbox;
mod server;
pub mod staging;
pub mod tables;
mod tool;
mod wait;
pub mod webhdfs;
pub mod yarn;

pub use cluster::Cluster;
pub use gateway::{Gateway, WebCall};
pub use job::{Job, Place, Rerun};
pub use outcome::Outcome;
pub use sandbox::Sandbox;
pub use tool::{Running, Tool};
pub use wait::{poll, wait_for};

pub const MIB: usize = 1 << 20;
/// An empty list to compare with, so that a failed assertion shows what was found.
pub const NOTHING: [&str; 0] = [];
/// Apache DistCp's exit code for a job that has failed.
pub const FAILED: i32 = 25;
/// Apache DistCp's exit code for wrong arguments.
pub const REFUSED: i32 = 255;

/// Unwraps with the chain of causes on one line, blaming the calling test.
trait OrPanic<T> {
    fn or_panic(self) -> T;
}

impl<T, E: Into<anyhow::Error>> OrPanic<T> for Result<T, E> {
    #[track_caller]
    fn or_panic(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{:#}", error.into()),
        }
    }
}
