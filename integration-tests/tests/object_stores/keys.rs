//! Names and directories.

use integration_tests::Sandbox;
use integration_tests::s3::{Operation, Proxy};

use crate::support::{assert_same, local, through};

const ODD_NAMES: [&str; 9] =
    ["a b", "a+b", "a%20b", "100%", "größe/日本語", "q?x=1&y#z", " lead", "trail ", "<x>&'\"=;,@~$!(*)"];

#[test]
fn keys_are_exact_in_every_direction() {
    let sandbox = Sandbox::new();
    let mut names = [&ODD_NAMES[..], &["12:30:00"]].concat();
    names.sort_unstable();
    names.iter().for_each(|name| sandbox.write(&format!("local/s/{name}"), name));
    let tool = local(&sandbox);
    tool.run(["file://{local}/s", "{s3}/t +%41"]).success();
    assert_eq!(sandbox.keys("s3/t +%41"), names);
    tool.run(["{s3}/t +%41", "{s3-b}/u"]).success();
    assert_eq!(sandbox.keys("s3-b/u"), names);
    tool.run(["{s3-b}/u", "file://{local}/back"]).success();
    assert_same(&sandbox, "local/s", "local/back");

    names.iter().skip(1).for_each(|name| sandbox.remove(&format!("s3/t +%41/{name}")));
    tool.run(["-update", "-delete", "{s3}/t +%41", "{s3-b}/u"]).success();
    assert_eq!(sandbox.keys("s3-b/u"), names[..1]);
}

#[test]
fn all_three_schemes_name_the_same_bucket() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let uri = |scheme: &str, name: &str| sandbox.expand(&format!("{{s3}}/{name}")).replacen("s3a", scheme, 1);
    let tool = local(&sandbox);
    tool.run(["{a}/s", &uri("s3", "t")]).success();
    tool.run([&uri("s3n", "t"), "{b}/t"]).success();
    assert_same(&sandbox, "a/s", "b/t");
    tool.run(["-overwrite", &uri("s3", "t"), &uri("s3n", "t")]).exits(255).says("onto itself");
}

#[test]
fn both_kinds_of_marker_are_directories() {
    let sandbox = Sandbox::new();
    for marker in ["s/", "s/empty/", "s/full/", "s/emr_$folder$", "s/both_$folder$"] {
        sandbox.write(&format!("s3/{marker}"), "");
    }
    for file in ["s/full/f", "s/both/f", "s/zero", "s2/not-below-s"] {
        sandbox.write(&format!("s3/{file}"), "");
    }
    assert_eq!(local(&sandbox).run(["{s3}/s", "{b}/t"]).success().counter("Files Copied"), 3);
    let found: Vec<_> = sandbox.tree("b/t").into_iter().map(|(path, what)| format!("{path} {what}")).collect();
    assert_eq!(found, ["both dir", "both/f ''", "empty dir", "emr dir", "full dir", "full/f ''", "zero ''"]);
}

#[test]
fn only_empty_directories_get_markers() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/full/deep/f", "one");
    sandbox.mkdir("a/s/outer/empty");
    local(&sandbox).run(["{a}/s", "{s3}/t"]).success();
    assert_eq!(sandbox.keys("s3/t"), ["full/deep/f", "outer/empty/"]);
}

#[test]
fn the_layout_is_apaches() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let tool = local(&sandbox);
    tool.run(["{a}/s", "{s3}/t"]).success();
    tool.run(["{a}/s", "{s3}/t"]).success();
    tool.run(["{a}/s/f", "{s3}/t/renamed"]).success();
    tool.run(["{s3}/t/r*", "{s3}/t/s/f", "{s3}/t/some"]).success();
    assert_eq!(sandbox.keys("s3/t"), ["f", "renamed", "s/f", "some/f", "some/renamed"]);
}

#[test]
fn a_listing_of_several_pages_is_whole() {
    let sandbox = Sandbox::new();
    let proxy = Proxy::s3();
    (0..1100).for_each(|n| sandbox.write(&format!("s3/s/{}{n}", ["a ", "é", "Z+"][n % 3]), ""));
    through(&proxy, &sandbox).run(["--dry-run", "{s3}/s", "file://{local}/t"]).success().says("copy 1,100 files");
    assert!(proxy.calls().iter().any(|call| call.query.contains_key("continuation-token")));
    assert!(proxy.count(Operation::Head) < 10, "the keys were probed one by one");
}

#[test]
fn a_key_that_hdfs_cannot_hold_fails_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("s3/s/fine", "one");
    sandbox.write("s3/s/12:30", "two");
    local(&sandbox).run(["{s3}/s", "{b}/t"]).exits(25).says("12:30");
}

#[test]
fn a_key_that_is_no_path_fails_by_name_and_stops_deletions() {
    let sandbox = Sandbox::new();
    let proxy = Proxy::s3();
    sandbox.write("s3/s/x/HOLE/y", "one");
    sandbox.write("b/t/old", "two");
    proxy.disguise("/HOLE/", "//");
    through(&proxy, &sandbox).run(["-update", "-delete", "{s3}/s", "{b}/t"]).exits(25).says("x//");
    assert!(sandbox.exists("b/t/old"));
}

#[test]
fn what_cannot_work_is_refused_before_any_write() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let tool = local(&sandbox);
    tool.run(["-atomic", "{a}/s", "{s3}/t"]).exits(255).says("-atomic");
    tool.run(["{s3}/missing", "{b}/t"]).exits(255).says("missing");
    tool.run(["{a}/s", "s3a://no-such-bucket/t"]).exits(255).says("no-such-bucket");
    assert!(!sandbox.exists("s3/t") && !sandbox.exists("b/t"));
}
