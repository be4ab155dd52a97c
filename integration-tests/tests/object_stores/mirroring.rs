//! `-update` and `-delete`.

use integration_tests::content::pattern;
use integration_tests::s3::{Fault, Operation, Proxy};
use integration_tests::{Outcome, Sandbox};

use crate::support::{assert_same, large, local, through, write_small_and_large};

fn copied_skipped_unverified(outcome: &Outcome) -> [u64; 3] {
    ["Files Copied", "Files Skipped", "Skips Without Checksum"].map(|name| outcome.counter(name))
}

#[test]
fn update_sees_an_edit_of_equal_size_without_reading_an_object() {
    let sandbox = Sandbox::new();
    let proxy = Proxy::s3();
    write_small_and_large(&sandbox, "a/s/same");
    write_small_and_large(&sandbox, "a/s/edited");
    let tool = through(&proxy, &sandbox).arg("-update");
    tool.run(["{a}/s", "{s3}/t"]).success();
    // Older than the objects, so that times would not tell.
    sandbox.write_with("a/s/edited/small", pattern(1000, 9), &["mtime=1000"]);
    sandbox.write_with("a/s/edited/large", large(9), &["mtime=1000", "blocksize=1048576"]);
    assert_eq!(copied_skipped_unverified(&tool.run(["{a}/s", "{s3}/t"]).success()), [2, 2, 0]);
    assert_same(&sandbox, "a/s", "s3/t");
    assert_eq!(proxy.count(Operation::Get), 0);

    sandbox.write("a/s/same/small", pattern(1000, 8));
    assert_eq!(copied_skipped_unverified(&tool.run(["{s3}/t", "{a}/s"]).success()), [1, 3, 0]);
    assert_same(&sandbox, "s3/t", "a/s");
}

#[test]
fn update_goes_by_time_and_says_so_where_an_object_has_no_checksum() {
    let sandbox = Sandbox::new();
    sandbox.write("s3/t/older", "same");
    sandbox.write("s3/t/newer", "same");
    sandbox.write_with("a/s/older", "same", &["mtime=1000"]);
    sandbox.write_with("a/s/newer", "edit", &["mtime=4000000000000"]);
    assert_eq!(copied_skipped_unverified(&local(&sandbox).run(["-update", "{a}/s", "{s3}/t"]).success()), [1, 1, 1]);
    assert_same(&sandbox, "a/s", "s3/t");
}

#[test]
fn delete_removes_just_what_the_source_lacks() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/kept/f", "one");
    sandbox.mkdir("a/s/emptied");
    for key in ["t/kept/old", "t/gone/deep/f", "t/emptied/f", "t/marked/", "t/emr_$folder$", "t2/beside"] {
        sandbox.write(&format!("s3/{key}"), "");
    }
    let outcome = local(&sandbox).run(["-update", "-delete", "{a}/s", "{s3}/t"]).success();
    assert_eq!(outcome.counter("Files Deleted"), 3);
    assert_eq!(sandbox.keys("s3"), ["t/emptied/", "t/kept/f", "t2/beside"]);
}

#[test]
fn delete_swaps_a_file_and_a_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/now-file", "one");
    sandbox.write("a/s/now-directory/f", "two");
    sandbox.write("s3/t/now-file/f", "old");
    sandbox.write("s3/t/now-directory", "old");
    local(&sandbox).run(["-update", "-delete", "{a}/s", "{s3}/t"]).success();
    assert_eq!(sandbox.keys("s3/t"), ["now-directory/f", "now-file"]);
    assert_same(&sandbox, "a/s", "s3/t");
}

#[test]
fn nothing_is_deleted_after_a_failed_copy() {
    let sandbox = Sandbox::new();
    let proxy = Proxy::s3();
    sandbox.write("a/s/f", "one");
    sandbox.write("s3/t/old", "two");
    proxy.inject(Operation::Put, Fault::Error(403, "AccessDenied"), 100);
    through(&proxy, &sandbox).run(["-update", "-delete", "{a}/s", "{s3}/t"]).exits(25).says("AccessDenied").says("t/f");
    assert_eq!(sandbox.keys("s3/t"), ["old"]);
}
