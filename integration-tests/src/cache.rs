//! Programs that are installed at first use, into folders below `target/`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::paths;

/// Returns `target/<kind>/<name>`. Unless an earlier call has completed that folder, `install` has to create it.
pub fn installed(kind: &str, name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let parent = paths::target().join(kind);
    fs::create_dir_all(&parent)?;
    // An installation cannot be moved, so tests take turns at making it in place.
    let lock = File::create(parent.join(format!("{name}.lock")))?;
    lock.lock()?;
    let folder = parent.join(name);
    let marker = folder.join(".complete");
    if !marker.exists() {
        eprintln!("Installing {}", folder.display());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        install(&folder).with_context(|| format!("cannot install {name}"))?;
        File::create(marker)?;
    }
    Ok(folder)
}
