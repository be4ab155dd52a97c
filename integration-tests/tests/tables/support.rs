//! Writing, copying and reading tables on the local disk.

use std::fs;
use std::path::{Path, PathBuf};

use integration_tests::{Outcome, Sandbox, Tool, tables};

pub fn tool(sandbox: &Sandbox) -> Tool {
    Tool::standalone().within(sandbox).args(["-Ddfs.replication=1", "-Drdistcp.worker.lease.ms=2000"])
}

/// Runs `--tables` between two local directories.
#[track_caller]
pub fn copy(sandbox: &Sandbox, flags: &str, source: &str, target: &str) -> Outcome {
    let paths = [source, target].map(|name| sandbox.uri(&format!("local/{name}")));
    tool(sandbox).run(
        ["--local", "--tables"].into_iter().chain(flags.split_whitespace()).chain(paths.iter().map(String::as_str)),
    )
}

/// `what` is a function of `write.py`, with its numbers.
#[track_caller]
pub fn write(sandbox: &Sandbox, name: &str, what: &str) {
    let (mut words, directory) = (Vec::from_iter(what.split(' ')), format!("{{local}}/{name}"));
    words.insert(1, &directory);
    tables::writer().unwrap().within(sandbox).run(words).success();
}

#[track_caller]
pub fn read(sandbox: &Sandbox, name: &str, what: &str) -> String {
    tables::reader().unwrap().within(sandbox).run([what, &format!("{{local}}/{name}")]).success().stdout
}

/// Renames a source, so that a copy that still points at it cannot be read.
pub fn move_away(sandbox: &Sandbox, name: &str) {
    fs::rename(sandbox.local_dir().join(name), sandbox.local_dir().join(format!("{name}.away"))).unwrap();
}

/// The last file of a local directory whose name has this ending.
pub fn last_file(sandbox: &Sandbox, directory: &str, end: &str) -> PathBuf {
    let paths = fs::read_dir(sandbox.local_dir().join(directory)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().ends_with(end)).max().unwrap()
}

pub fn edit(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{text}");
    fs::write(file, text.replace(old, new)).unwrap();
}

/// The paths of the files below a local directory.
pub fn names(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    sandbox
        .tree(&format!("local/{directory}"))
        .into_iter()
        .filter(|(_, label)| label != "dir")
        .map(|(path, _)| path)
        .collect()
}
