//! Shorthands for local jobs whose source changes.

use integration_tests::{Running, Sandbox, Tool, wait_for};

pub fn local(sandbox: &Sandbox) -> Tool {
    Tool::standalone().within(sandbox).args(["-Ddfs.replication=1", "--local"])
}

pub fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

/// Returns when the job is in the middle of a file in `b/t`.
pub fn start_slowly(sandbox: &Sandbox, flags: &str) -> Running {
    let mut job = local(sandbox).spawn(words(&format!("--max-bandwidth=3M {flags} {{a}}/s {{b}}/t")));
    job.wait_until("a temporary file", || sandbox.leftovers("b/t").iter().any(|path| path.contains(".tmp.")));
    job
}

/// Waits until readers get more than `length` bytes of a file that is open.
pub fn await_readable(sandbox: &Sandbox, path: &str, length: usize) {
    wait_for("the bytes to be readable", || (sandbox.read(path).len() > length).then_some(()));
}
