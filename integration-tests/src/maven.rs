//! Jars from Maven, cached under `target/maven`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use md5::{Digest, Md5};

use crate::{paths, process};

/// The folder that holds the dependencies of `pom` in a Maven `scope`. They are fetched again only if `pom` changes.
pub fn jars(pom: &Path, scope: &str) -> Result<PathBuf> {
    let text = fs::read(pom).with_context(|| format!("cannot read {}", pom.display()))?;
    let folder = paths::target().join("maven").join(format!("{scope}-{:.12}", hex::encode(Md5::digest(text))));
    if !folder.exists() {
        eprintln!("Fetching the jars of {}", pom.display());
        let partial = folder.with_extension("partial");
        process::run(
            Command::new("mvn")
                .args(["--quiet", "--batch-mode", "--file"])
                .arg(pom)
                .arg("dependency:copy-dependencies")
                .arg(format!("-DincludeScope={scope}"))
                .arg(format!("-DoutputDirectory={}", partial.display()))
                .arg(format!("-DmarkersDirectory={}", partial.display())),
        )?;
        fs::rename(&partial, &folder).with_context(|| format!("Maven left no jars in {}", partial.display()))?;
    }
    Ok(folder)
}
