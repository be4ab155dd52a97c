//! The programs in `crates/bench-tools`.

use std::path::PathBuf;

use anyhow::Result;
use integration_tests::{paths, process};

use crate::cargo;

/// Which build of them is used.
#[derive(Clone, Copy)]
pub enum Tools {
    /// As `cargo xtask dist --debug` left them.
    Debug,
    Release,
}

impl Tools {
    pub fn build_release() -> Result<()> {
        process::run(cargo::command().args(["build", "--release", "--package=bench-tools"]))
    }

    pub fn path(self, name: &str) -> PathBuf {
        let profile = match self {
            Self::Debug => "debug",
            Self::Release => "release",
        };
        paths::target().join(profile).join(name)
    }
}
