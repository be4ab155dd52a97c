//! Programs from PyPI, cached under `target/python`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use md5::{Digest, Md5};

use crate::{paths, process};

/// The programs of an environment with these `requirements`, in pip's format. The first call installs them.
pub fn bin(name: &str, requirements: &str) -> Result<PathBuf> {
    let environment = paths::target().join(format!("python/{name}-{:.12}", hex::encode(Md5::digest(requirements))));
    let [bin, list, complete] = ["bin", "requirements.txt", ".complete"].map(|name| environment.join(name));
    fs::create_dir_all(paths::target().join("python"))?;
    // Tests run side by side, and only one may install.
    let lock = File::create(environment.with_extension("lock"))?;
    lock.lock()?;
    if !complete.exists() {
        eprintln!("Installing {name} from PyPI");
        process::run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&environment))?;
        fs::write(&list, requirements)?;
        process::run(Command::new(bin.join("pip")).args(["install", "--quiet", "--no-compile", "-r"]).arg(list))?;
        File::create(complete)?;
    }
    Ok(bin)
}
