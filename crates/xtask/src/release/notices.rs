//! The licence texts of the crates that the executable and the JNI library link.

use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::ARCH;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::output_of;
use crate::cargo;

const FILE_NAMES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];
const INTRODUCTION: &str = "rdistcp links Rust's standard library (MIT OR Apache-2.0) and these crates.\n\n";

pub fn render() -> Result<String> {
    let tree = "tree --locked -p rdistcp -p launcher-jni --edges normal,no-proc-macro --prefix none";
    let tree = output_of(cargo::command().args(tree.split(' ')))?;
    let linked = BTreeSet::from_iter(tree.lines().map(|line| line.trim_end_matches(" (*)")));
    let metadata = format!("metadata --locked --format-version 1 --filter-platform {ARCH}-unknown-linux-gnu");
    let metadata: Value = serde_json::from_str(&output_of(cargo::command().args(metadata.split(' ')))?)?;

    // Most crates share one of a few texts.
    let (mut notices, mut users_of) = (INTRODUCTION.to_owned(), BTreeMap::<String, BTreeSet<String>>::new());
    for package in metadata["packages"].as_array().context("Cargo lists no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if linked.contains(name.as_str()) {
            notices += &format!("{name}  {}  {}\n", field("license"), field("repository"));
            for text in texts_in(Path::new(field("manifest_path")).parent().context("a crate has no folder")?, 1)? {
                users_of.entry(text).or_default().insert(field("name").into());
            }
        }
    }
    for (text, users) in users_of {
        notices += &format!("\n{}\nFrom {}:\n\n{text}\n", "=".repeat(80), Vec::from_iter(users).join(", "));
    }
    Ok(notices)
}

/// The licence files down to `depth` folders. A C library that a crate carries has its own, one folder down.
fn texts_in(folder: &Path, depth: u32) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (name, path) = entry.map(|entry| (entry.file_name().display().to_string().to_uppercase(), entry.path()))?;
        if path.is_dir() && depth > 0 {
            texts.extend(texts_in(&path, depth - 1)?);
        } else if path.is_file() && FILE_NAMES.iter().any(|start| name.starts_with(start)) && !name.ends_with(".RS") {
            texts.push(String::from_utf8_lossy(&fs::read(path)?).trim().into());
        }
    }
    Ok(texts)
}
