//! Each mistake is named, and nothing is lost.

use integration_tests::Tool;

use crate::support::{Route, both_ways, gzip, piped};

#[test]
fn a_damaged_compressed_file_fails_by_name_is_not_published_and_stays() {
    let text = "a line of a log\n".repeat(1000);
    let cut = |stored: Vec<u8>| stored[..stored.len() - 5].to_vec();
    let flipped = |mut stored: Vec<u8>| {
        let position = stored.len() - 6;
        stored[position] ^= 1;
        stored
    };
    for route in both_ways() {
        for (name, content, flags) in [
            ("x2.gz", cut(gzip(&text)), "--outputCodec none"),
            ("x2.gz", flipped(gzip(&text)), "--groupBy .*/(x).*"),
            ("x2.lzo", cut(piped("lzop", &[], text.as_bytes())), "--groupBy .*/(x).* --outputCodec gz"),
            ("x2.zst", flipped(piped("zstd", &[], text.as_bytes())), "--outputCodec snappy"),
            ("x2.snappy", b"\0\0\0\x05\0\0\0\x07\x05\x10he".to_vec(), "--outputCodec none"),
        ] {
            let members = if flags.contains("groupBy") { vec!["x1.gz", name] } else { vec![name] };
            route.write(members[0], gzip("good"));
            route.write(name, content);
            let outcome = route.run(&format!("{flags} --deleteOnSuccess")).exits(1).says("files failed to copy");
            outcome.says(&route.expand(&format!("{{src}}/{name}"))).says(" data is ");
            route.assert_target_is_empty();
            assert_eq!(route.source_names(), members);
            route.sandbox.remove(&route.source(""));
        }
    }
}

#[test]
fn two_inputs_with_one_output_name_are_refused_before_any_write() {
    for route in both_ways() {
        route.write_all(&[("0", ""), ("a.log", "1")]);
        route.write("a.log.gz", gzip("2"));
        let outcome = route.run("--outputCodec lzo --deleteOnSuccess").exits(1);
        outcome.says(&route.expand("{src}/a.log.gz")).says(&route.expand("{dest}/a.log.lzo"));
        route.assert_target_is_empty();
        assert_eq!(route.source_names().len(), 3);
    }
}

#[test]
fn two_groups_with_one_output_name_are_refused_before_any_write() {
    let route = Route::new("a", "b");
    route.write("x", "1");
    route.write("x.gz", gzip("2"));
    route.run("--groupBy .*/(.*) --outputCodec lzo").exits(1).says(&route.expand("{dest}/x.lzo"));
    route.assert_target_is_empty();
}

#[test]
fn a_file_with_the_manifests_name_is_not_lost() {
    let route = Route::new("a", "b");
    route.write("m.gz", "precious");
    route.run("--outputManifest m.gz --deleteOnSuccess").exits(1).says("m.gz");
    assert_eq!(route.source_names(), ["m.gz"]);
}

#[test]
fn a_pattern_that_matches_nothing_is_shown_a_whole_uri() {
    for (route, flags) in both_ways().zip([r"--srcPattern \.log$", r"--groupBy (a)\.log"]) {
        route.write("a.log", "1");
        route.run(flags).exits(1).says("Error running job").says("whole URI").says(&route.expand("{src}/a.log"));
        route.assert_target_is_empty();
    }
}

#[test]
fn a_key_that_hdfs_cannot_hold_gets_its_own_error() {
    let route = Route::new("s3", "b");
    route.write("12:30.log", "1");
    route.run("--deleteOnSuccess").exits(1).says("12:30.log").says("cannot");
    assert_eq!(route.source_names(), ["12:30.log"]);
}

#[test]
fn mistakes_exit_with_s3distcps_codes_and_write_nothing() {
    let route = Route::new("a", "b");
    route.write("x1", "1");
    route.write("x2.gz", gzip("2"));
    route.sandbox.mkdir("a/empty");
    route.sandbox.write("a/file", "");
    route.sandbox.write("a/outside", route.expand("{src}/x1\n{src}2/x\n"));
    route.sandbox.write("a/absent", route.expand("{src}/nope\n"));
    for (flags, exit, cause) in [
        ("--src {a}/nope", 1, "{a}/nope"),
        ("--src {s3}/nope", 1, "{s3}/nope"),
        ("--src {a}/empty", 1, "{a}/empty"),
        ("--srcPattern *.log", 1, "not a regular expression"),
        ("--groupBy .*", 1, "parenthes"),
        ("--groupBy .*/(x).*", 1, "--outputCodec"),
        ("--groupBy .*/(x)1 --appendToLastFile --dest {s3}/t", 1, "--appendToLastFile"),
        ("--enableTransaction --dest {s3}/t", 1, "--enableTransaction"),
        ("--filters nope", 1, "nope"),
        ("--multipartUploadChunkSize 1", 2, "from 5 to 5120"),
        ("--srcPrefixesFile {a}/nope", 3, "{a}/nope"),
        ("--srcPrefixesFile {a}/outside", 3, "line 2"),
        ("--srcPrefixesFile {a}/absent", 3, "{src}/nope"),
        ("--dest t", 4, "absolute"),
        ("--src s", 5, "absolute"),
        ("--dest {a}/file/t", 7, "{a}/file"),
    ] {
        route.run(flags).exits(exit).says(&route.expand(cause));
    }
    route.assert_target_is_empty();
}

#[test]
fn a_directory_that_cannot_be_listed_fails_the_job() {
    let route = Route::new("a", "b");
    route.write("closed/a", "1");
    route.sandbox.set("a/s/closed", &["mode=700"]);
    route.run_with(Tool::local().user("alice"), "").exits(252).says("Permission denied");
}
