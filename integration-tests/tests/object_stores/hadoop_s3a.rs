//! Hadoop's own connector as the independent reader and writer.

use integration_tests::{Sandbox, Tool, s3};

use crate::support::{SMALL_PARTS, assert_same, local, write_small_and_large};

#[test]
#[ignore = "long: fetches the 550 MB of Hadoop's AWS SDK"]
fn s3a_reads_what_we_write_and_we_read_what_it_writes() {
    let sandbox = Sandbox::new();
    write_small_and_large(&sandbox, "a/s/größe +%41");
    sandbox.write("a/s/zero", "");
    sandbox.mkdir("a/s/empty");
    let hadoop = Tool::new("hadoop").within(&sandbox).env("HADOOP_CLASSPATH", s3::s3a_class_path().unwrap());
    let hadoop = hadoop.arg("fs").args(SMALL_PARTS).arg("-cp");

    local(&sandbox).run(["{a}/s", "{s3}/ours"]).success();
    hadoop.run(["{s3}/ours", "{b}/read-by-s3a"]).success();
    assert_same(&sandbox, "a/s", "b/read-by-s3a");

    hadoop.run(["-d", "{a}/s", "{s3}/theirs"]).success();
    local(&sandbox).run(["{s3}/theirs", "{b}/read-by-us"]).success();
    assert_same(&sandbox, "a/s", "b/read-by-us");
    let outcome = local(&sandbox).run(["-update", "-delete", "{a}/s", "{s3}/theirs"]).success();
    assert_eq!([outcome.counter("Files Copied"), outcome.counter("Files Deleted")], [0, 0]);
}
