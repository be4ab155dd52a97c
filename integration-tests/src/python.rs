//! Programs from PyPI, cached under `target/python`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use md5::{Digest, Md5};

use crate::{cache, process};

/// The `bin` folder of an environment with these `requirements`, in pip's format. The first call installs them.
pub fn bin(name: &str, requirements: &str) -> Result<PathBuf> {
    let name = format!("{name}-{:.12}", hex::encode(Md5::digest(requirements)));
    let environment = cache::installed("python", &name, |environment| {
        let (pip, list) = (environment.join("bin/pip"), environment.join("requirements.txt"));
        process::run(Command::new("python3").args(["-m", "venv"]).arg(environment))?;
        fs::write(&list, requirements)?;
        process::run(Command::new(pip).args(["install", "--quiet", "--no-compile", "-r"]).arg(list))
    })?;
    Ok(environment.join("bin"))
}
