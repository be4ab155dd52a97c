//! Programs from conda-forge, cached under `target/conda`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache, paths, process};

/// The folder that holds the programs of a package, such as `lzop` or `openjdk=8`. The first call installs it.
pub fn bin(package: &str) -> Result<PathBuf> {
    let prefix = cache::installed("conda", &package.replace('=', "-"), |prefix| {
        let create = ["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"];
        process::run(Command::new(installer()?).args(create).arg(prefix).arg(package))
    })?;
    Ok(prefix.join("bin"))
}

fn installer() -> Result<PathBuf> {
    let found = ["micromamba", "mamba", "conda"].into_iter().find_map(paths::program);
    found.context("put micromamba, mamba or conda on PATH")
}
