//! Ranges, checksum types, quotas and wide directories.

use integration_tests::content::pattern;
use integration_tests::{MIB, Sandbox, Tool};

use crate::support::{assert_copied, temporary_files};

#[test]
fn a_large_file_goes_in_ranges_and_appears_only_when_joined() {
    let sandbox = Sandbox::new();
    sandbox.write_with("a/s/f", pattern(12 * MIB + 5, 0), &["blocksize=1048576", "mtime=1000", "mode=600"]);
    let settings = ["-Drdistcp.divide.from.bytes=8m", "-Ddfs.blocksize=1536k", "--max-bandwidth=4M"];
    let mut job = Tool::local().within(&sandbox).spawn(settings.into_iter().chain(["-ppt", "{a}/s", "{b}/t"]));
    job.wait_until("a finished part", || temporary_files(&sandbox, "b").iter().any(|path| path.contains("_kept.")));
    assert_eq!(job.wait().success().counter("Files Copied"), 1);
    assert_copied(&sandbox);
    let copy = sandbox.status("b/t/f");
    assert_eq!((copy.modification_time, copy.permission.as_str()), (1000, "600"));
    // Equal MD5 checksums mean that the ranges were cut at the target's block boundaries.
    sandbox.write_with("b/whole", pattern(12 * MIB + 5, 0), &["blocksize=1572864"]);
    assert_eq!(sandbox.checksum("b/t/f"), sandbox.checksum("b/whole"));
}

#[test]
fn update_compares_across_checksum_types() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/same", pattern(MIB, 0));
    sandbox.write("a/s/edited", pattern(MIB, 1));
    let tool = Tool::local().within(&sandbox);
    tool.run(["-Ddfs.checksum.type=CRC32", "-Ddfs.bytes-per-checksum=1024", "{a}/s", "{b}/t"]).success();
    sandbox.write_with("a/s/edited", pattern(MIB, 2), &["mtime=1000"]);
    let outcome = tool.run(["-update", "{a}/s", "{b}/t"]).success();
    assert_eq!((outcome.counter("Files Copied"), outcome.counter("Files Skipped")), (1, 1));
    assert_copied(&sandbox);
    tool.run(["-pc", "{b}/t", "{a}/back"]).success();
    assert_eq!(sandbox.checksum("a/back/same").algorithm, "MD5-of-0MD5-of-1024CRC32");
}

#[test]
fn small_files_fit_a_quota_that_has_room_for_few_open_blocks() {
    let sandbox = Sandbox::new();
    (0..40).for_each(|index| sandbox.write(&format!("local/s/f{index}"), "x"));
    sandbox.mkdir("b/t");
    sandbox.call("PUT", "b/t", "SETQUOTA", &[("storagespacequota", &(300 * MIB).to_string())]);
    Tool::local().within(&sandbox).run(["-Ddfs.replication=1", "-update", "file://{local}/s", "{b}/t"]).success();
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("local/s"));
}

#[test]
fn a_directory_of_several_pages_is_mirrored() {
    let sandbox = Sandbox::new();
    let name = |index: usize| format!("{}{index}", ["a", "é", "Z"][index % 3]);
    (0..2300).for_each(|index| sandbox.write(&format!("local/s/{}", name(index)), ""));
    let tool = Tool::local().within(&sandbox);
    assert_eq!(tool.run(["file://{local}/s", "{a}/s"]).success().counter("Files Copied"), 2300);
    tool.run(["{a}/s", "{b}/t"]).success();
    sandbox.remove(&format!("a/s/{}", name(1000)));
    sandbox.write(&format!("a/s/{}", name(2000)), "edited");
    let outcome = tool.run(["-update", "-delete", "{a}/s", "{b}/t"]).success();
    assert_eq!(["Files Copied", "Files Skipped", "Files Deleted"].map(|name| outcome.counter(name)), [1, 2298, 1]);
}
