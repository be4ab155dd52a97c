//! Local jobs with small parts, and checks of their results.

use integration_tests::content::pattern;
use integration_tests::s3::Proxy;
use integration_tests::{MIB, NOTHING, Sandbox, Tool};

/// The smallest parts that S3 allows.
pub const SMALL_PARTS: [&str; 2] = ["-Dfs.s3a.multipart.size=5m", "-Dfs.s3a.multipart.threshold=5m"];

/// Enough for three small parts.
pub fn large(seed: usize) -> Vec<u8> {
    pattern(11 * MIB + 7, seed)
}

pub fn local(sandbox: &Sandbox) -> Tool {
    Tool::local().within(sandbox).arg("-Ddfs.replication=1").args(SMALL_PARTS)
}

pub fn through(proxy: &Proxy, sandbox: &Sandbox) -> Tool {
    local(sandbox).args(proxy.options())
}

/// One file for a single request, and one for a multipart upload.
pub fn write_small_and_large(sandbox: &Sandbox, directory: &str) {
    sandbox.write(&format!("{directory}/small"), pattern(1000, 1));
    sandbox.write(&format!("{directory}/large"), large(2));
}

#[track_caller]
pub fn assert_same(sandbox: &Sandbox, source: &str, target: &str) {
    let expected = sandbox.tree(source);
    assert!(!expected.is_empty());
    assert_eq!(sandbox.tree(target), expected);
}

#[track_caller]
pub fn assert_no_pending_uploads(sandbox: &Sandbox) {
    assert_eq!([sandbox.pending_uploads("s3"), sandbox.pending_uploads("s3-b")].concat(), NOTHING);
}
