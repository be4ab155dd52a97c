//! Skipping a build step whose inputs have not changed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Runs `step`, unless all `outputs` exist and `record` shows that they were made from these very `inputs`.
pub fn rebuild(
    record: &Path,
    inputs: &[PathBuf],
    outputs: &[impl AsRef<Path>],
    step: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let state = inputs.iter().map(|input| describe(input)).collect::<Result<String>>()?;
    let is_recorded = fs::read_to_string(record).is_ok_and(|recorded| recorded == state);
    if is_recorded && outputs.iter().all(|output| output.as_ref().exists()) {
        return Ok(());
    }
    // A step that fails may leave half of its outputs.
    fs::write(record, "unfinished")?;
    step()?;
    Ok(fs::write(record, state)?)
}

fn describe(input: &Path) -> Result<String> {
    let status = fs::metadata(input).with_context(|| format!("cannot read {}", input.display()))?;
    Ok(format!("{} {} {:?}\n", input.display(), status.len(), status.modified()?))
}
