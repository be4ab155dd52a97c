//! Manifests, as S3DistCp and Jindo DistCp write and read them.

use integration_tests::NOTHING;

use crate::support::{Route, both_ways, files, gunzip, gzip};

/// The manifest's sorted lines, without the `srcModified` that each must have behind S3DistCp's fields.
fn lines(route: &Route, manifest: &str) -> Vec<String> {
    let text = gunzip(&route.read(manifest)).replace(&route.expand("{dest}"), "{dest}");
    assert!(text.ends_with('\n'));
    let without_time = |line: &str| {
        let (fields, time) = line.strip_suffix('}').unwrap().split_once(r#","srcModified":"#).unwrap();
        assert!(time.parse::<u64>().is_ok(), "{line}");
        format!("{fields}}}")
    };
    let mut lines: Vec<_> = text.lines().map(without_time).collect();
    lines.sort();
    lines
}

fn entry(name: &str, size: usize) -> String {
    format!(r#"{{"path":"{{dest}}/{name}","baseName":"{name}","srcDir":"{{dest}}","size":{size}}}"#)
}

#[test]
fn the_manifest_has_s3distcps_format_and_ignores_renaming() {
    for route in both_ways() {
        route.write_all(&[("d/é=1.log", "one"), ("q\"", "three"), ("left.out", "")]);
        route.run("--dest {dest}/ --outputManifest m.gz --outputCodec gz --srcPattern .*[^t]").success();
        assert_eq!(route.copy_names(), ["d/é=1.log.gz", "m.gz", "q\".gz"]);
        assert_eq!(lines(&route, "m.gz"), [entry("d/é=1.log", 3), entry("q\\\"", 5)]);
    }
}

#[test]
fn increments_are_copied_through_a_chain_of_manifests() {
    for route in both_ways() {
        route.write_all(&[("same", "1"), ("grows", "2"), ("goes", "3")]);
        route.run("--outputManifest=1.gz --previousManifest={dest}/0.gz --requirePreviousManifest=false").success();

        route.write_all(&[("grows", "22"), ("d/new", "4")]);
        route.sandbox.remove(&route.source("goes"));
        route.sandbox.remove(&route.target("same"));
        let second = route.run("--outputManifest=2.gz --previousManifest={dest}/1.gz").success();
        assert_eq!(["FILES_EXPECTED", "FILES_COPIED", "FILES_SKIPPED"].map(|name| second.counter(name)), [3, 2, 1]);
        assert_eq!(route.copies()[2..], ["d/new '4'", "goes '3'", "grows '22'"]);
        let expected = [entry("d/new", 1), entry("grows", 2), entry("same", 1)];
        assert_eq!(lines(&route, "2.gz"), expected);

        let third = route.run("--outputManifest=2.gz --previousManifest={dest}/2.gz --deleteOnSuccess").success();
        assert_eq!(["FILES_COPIED", "COPY_FAILED"].map(|name| third.counter(name)), [0, 0]);
        assert_eq!(lines(&route, "2.gz"), expected);
        assert_eq!(route.source_names(), ["d/new", "grows", "same"]);
    }
}

#[test]
fn a_manifest_keeps_files_from_being_merged_twice() {
    let route = Route::new("s3", "b");
    let flags = "--outputManifest m.gz --previousManifest {dest}/m.gz --requirePreviousManifest false";
    for name in ["1", "2"] {
        route.write(&format!("x{name}"), name);
        route.run(&format!("{flags} --groupBy .*/(x). --appendToLastFile")).success();
    }
    assert_eq!(route.copies()[1..], ["x '12'"]);
}

#[test]
fn a_replayed_manifest_copies_the_earlier_destination_onward() {
    for route in both_ways() {
        route.write_all(&[("d/a", "1"), ("b", "2")]);
        route.run("--outputManifest m.gz").success();
        route.write_all(&[("d/a", "9"), ("later", "3")]);
        route.run("--dest {s3-b}/onward --previousManifest {dest}/m.gz --copyFromManifest").success();
        assert_eq!(files(&route.sandbox, "s3-b/onward"), ["b '2'", "d/a '1'"]);
    }
}

#[test]
fn a_manifest_replayed_onto_its_own_destination_reads_the_source() {
    for route in both_ways() {
        route.write("d/a", "1");
        route.run("--outputManifest m.gz").success();
        route.write_all(&[("d/a", "9"), ("later", "3")]);
        route.run("--previousManifest {dest}/m.gz --copyFromManifest").success();
        assert_eq!((route.copy_names(), route.read("d/a")), (vec!["d/a".into(), "m.gz".into()], b"9".into()));
    }
}

#[test]
fn any_valid_json_is_read_however_the_file_was_saved() {
    let route = Route::new("a", "b");
    route.write_all(&[("a=1", "1"), ("b", "2"), ("c", "3")]);
    let text = "\u{feff}{ \"size\": 1, \"baseName\": \"a\\u003d1\", \"path\": \"/t/a\", \"srcDir\": \"/t\", \"x\": [] }\r\n\r\n";
    route.sandbox.write("a/m.gz", [gzip(text), gzip(entry("b", 1))].concat());
    route.run("--previousManifest {root}/m.gz").success();
    assert_eq!(route.copies(), ["c '3'"]);
}

#[test]
fn a_missing_manifest_can_be_forgiven_but_a_corrupt_one_cannot() {
    let route = Route::new("a", "b");
    route.write("a", "1");
    route.run("--previousManifest {a}/m.gz").exits(1).says("m.gz").says("--requirePreviousManifest");
    route.run("--check --previousManifest {a}/m.gz").exits(1).says("--requirePreviousManifest");
    let whole = gzip(entry("a", 1) + "\n");
    for (content, cause) in
        [(gzip(entry("a", 1) + "\n{\"path\":"), "line 2"), (whole[..whole.len() - 4].into(), "m.gz")]
    {
        route.sandbox.write("a/m.gz", content);
        route.run("--previousManifest {a}/m.gz --requirePreviousManifest=false").exits(1).says(cause);
    }
    route.assert_target_is_empty();
}

#[test]
fn a_manifest_cannot_make_the_job_write_outside_dest() {
    let route = Route::new("a", "b");
    route.write("a", "1");
    route.sandbox.write("a/outside", "2");
    let line = r#"{"path":"{src}/../outside","baseName":"../outside","srcDir":"{src}","size":1}"#;
    route.sandbox.write("a/m.gz", gzip(route.expand(line)));
    route.run("--previousManifest {a}/m.gz --copyFromManifest").exits(1).says("outside");
    assert_eq!(files(&route.sandbox, "b"), NOTHING);
}

#[test]
fn a_failed_job_writes_no_manifest() {
    let route = Route::new("a", "b");
    route.write("a.gz", "not gzip");
    route.run("--outputManifest m.gz --outputCodec none").exits(1);
    route.assert_target_is_empty();
}

#[test]
fn a_skipped_file_is_recorded_where_an_earlier_job_has_put_it() {
    let route = Route::new("a", "s3");
    route.write_all(&[("d/old", "1"), ("edited", "2")]);
    route.run("--outputManifest m.gz").success();
    route.write_all(&[("edited", "22"), ("new", "3")]);
    route.run("--dest {s3}/second --previousManifest {dest}/m.gz --outputManifest m.gz").success();
    route.run("--dest {s3}/third --previousManifest {s3}/second/m.gz --outputManifest m.gz").success();
    route.run("--dest {b}/all --previousManifest {s3}/third/m.gz --copyFromManifest").success();
    assert_eq!(files(&route.sandbox, "b/all"), ["d/old '1'", "edited '22'", "new '3'"]);
}
