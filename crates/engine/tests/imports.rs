//! Which module of the engine and of the client may import which. Each may name only earlier ones, so there is no circle.

use std::fs;
use std::path::Path;

type Layers = [(&'static str, &'static [&'static str])];

const ENGINE: &Layers = &[
    ("model", &[]),
    ("listing", &["model"]),
    ("schedule", &["model"]),
    ("state", &["model", "listing"]),
    ("target", &["model", "listing"]),
    ("plan", &["model", "listing"]),
    ("worker", &["model", "target"]),
    ("context", &["model", "state", "target"]),
    ("survey", &["model", "listing", "state", "target", "context"]),
    ("commit", &["model", "listing", "state", "target", "context"]),
    ("job", &["model", "listing", "schedule", "state", "target", "plan", "worker", "context", "survey", "commit"]),
];

const CLIENT: &Layers = &[
    ("args", &[]),
    ("host", &[]),
    ("console", &["host"]),
    ("platform", &["console"]),
    ("context", &["console", "platform"]),
    ("run", &["args", "host", "console", "platform", "context"]),
];

/// The code of a file or directory, without comments, which may link to anything.
fn code_of(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code_of(&entry.unwrap().path())).collect();
    }
    fs::read_to_string(path).unwrap().lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn check(package: &str, layers: &Layers) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
    for path in fs::read_dir(source).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        // Git leaves an empty directory behind when a branch moves its files.
        if name == "lib" || code_of(&path).is_empty() {
            continue;
        }
        let place = layers.iter().position(|(layer, _)| *layer == name);
        let place = place.unwrap_or_else(|| panic!("{package}::{name} has no place in the table"));
        let (allowed, earlier) = (layers[place].1, &layers[..place]);
        assert!(
            allowed.iter().all(|import| earlier.iter().any(|(layer, _)| layer == import)),
            "{name} is out of order"
        );
        for rest in code_of(&path).split("crate::").skip(1) {
            let import = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(import == name || allowed.contains(&import), "{package}::{name} imports crate::{import}");
        }
    }
}

#[test]
fn the_engines_modules_import_only_what_lies_below_them() {
    check("engine", ENGINE);
}

#[test]
fn the_clients_modules_import_only_what_lies_below_them() {
    check("client", CLIENT);
}
