//! `--groupBy` and the flags that go with it.

use integration_tests::content::pattern;
use integration_tests::{MIB, NOTHING, Tool};

use crate::support::{Route, both_ways, every_way, gunzip, gzip, piped};

const BY_APP: &str = r"--groupBy .*/(app)-.*(\.log).*";

#[test]
fn a_group_is_joined_in_the_order_of_its_paths_where_its_first_file_would_land() {
    for route in every_way() {
        route.write_all(&[("e/app-1.log", "3"), ("d/app-2.log", "2"), ("d/app-10.log", "1"), ("d/app-3.log", "")]);
        route.write_all(&[("db-1.log", "4"), ("unmatched", "5")]);
        let outcome = route.run(r"--groupBy .*/([a-z]+)-\d+(\.log)").success();
        assert_eq!(route.copies(), ["d/app.log '123'", "db.log '4'"]);
        assert_eq!(["FILES_EXPECTED", "FILES_COPIED", "COPY_FAILED"].map(|name| outcome.counter(name)), [5, 5, 0]);
    }
}

#[test]
fn a_captured_directory_keeps_groups_apart() {
    let route = Route::new("a", "b");
    route.write_all(&[("d/x1", "1"), ("d/x2", "2"), ("e/x1", "3"), ("e/x2.old", "4")]);
    route.run(r"--groupBy .*/s/(\w+/x)\d(\.old)?").success();
    assert_eq!(route.copies(), ["d/xnull '12'", "e/x.old '4'", "e/xnull '3'"]);
}

#[test]
fn a_part_ends_with_the_file_that_reaches_the_target_size() {
    for route in both_ways() {
        let contents = [MIB / 2, MIB / 2, 1, MIB, 7].map(|len| pattern(len, len));
        contents.iter().enumerate().for_each(|(index, content)| route.write(&format!("app-{index}.log"), content));
        route.run(&format!("{BY_APP} --targetSize 1")).success();
        assert_eq!(route.copy_names(), ["app.log", "app.log1", "app.log2"]);
        for (name, members) in ["app.log", "app.log1", "app.log2"].into_iter().zip(contents.chunks(2)) {
            assert!(route.read(name) == members.concat(), "{name}");
        }
    }
}

#[test]
fn a_second_run_takes_the_part_names_that_are_free() {
    for route in both_ways() {
        route.write_all(&[("app-1.log", "1"), ("app-2.log", "2")]);
        route.sandbox.write(&route.target("app.log.gz"), "first");
        route.sandbox.write(&route.target("app.log1.gz"), "second");
        route.run(&format!("{BY_APP} --outputCodec gz")).success();
        assert_eq!(route.copies()[..2], ["app.log.gz 'first'", "app.log1.gz 'second'"]);
        assert_eq!(gunzip(&route.read("app.log2.gz")), "12");
    }
}

#[test]
fn keep_joins_compressed_files_into_one_that_reads_as_a_whole() {
    for route in both_ways() {
        route.write("app-1.log.gz", gzip("one\n"));
        route.write("app-2.log.gz", gzip("two\n"));
        route.run(BY_APP).success();
        assert_eq!(route.copy_names(), ["app.log.gz"]);
        assert_eq!(gunzip(&route.read("app.log.gz")), "one\ntwo\n");
    }
}

#[test]
fn append_to_last_file_extends_the_last_part_while_it_has_room() {
    let route = Route::new("s3", "b");
    let flags = format!("{BY_APP} --targetSize 1 --appendToLastFile --deleteOnSuccess");
    route.sandbox.write("b/t/app.log", "full");
    route.sandbox.write("b/t/app.log1", "0");
    route.write_all(&[("app-1.log", "1"), ("app-2.log", "2")]);
    route.run(&flags).success();
    assert_eq!(route.copies(), ["app.log 'full'", "app.log1 '012'"]);

    route.write("app-3.log", pattern(MIB, 0));
    route.run(&flags).success();
    assert_eq!(route.copies(), ["app.log 'full'", "app.log1 '012'", "app.log2 @1048576+0"]);
}

#[test]
fn gzip_is_appended_to_but_lzop_begins_a_new_part() {
    let route = Route::new("a", "b");
    for content in ["1", "2"] {
        route.write("app-1.log", content);
        for codec in ["gz", "lzo"] {
            route.run(&format!("{BY_APP} --appendToLastFile --outputCodec {codec}")).success();
        }
    }
    assert_eq!(route.copy_names(), ["app.log.gz", "app.log.lzo", "app.log1.lzo"]);
    assert_eq!(piped("gzip", &["-d"], &route.read("app.log.gz")), b"12");
    assert_eq!(piped("lzop", &["-d"], &route.read("app.log1.lzo")), b"2");
}

#[test]
fn nothing_is_appended_behind_a_truncated_stream() {
    let route = Route::new("a", "b");
    route.write("app-1.log", "1");
    route.sandbox.write("b/t/app.log.gz", &gzip("cut")[..12]);
    route.run(&format!("{BY_APP} --appendToLastFile --codec gz --deleteOnSuccess")).exits(1).says("app.log.gz");
    assert_eq!((route.source_names().len(), route.read("app.log.gz").len()), (1, 12));
}

#[test]
fn a_file_with_empty_captures_is_left_out() {
    let route = Route::new("a", "b");
    route.write_all(&[("x1", "1"), ("2", "2")]);
    route.run(r"--groupBy .*/(x?)\d --deleteOnSuccess").success();
    assert_eq!((route.copies(), route.source_names()), (vec!["x '1'".into()], vec!["2".into()]));
}

#[test]
fn ignore_merges_a_group_without_its_corrupt_member() {
    for route in both_ways() {
        route.write("app-1.log.gz", gzip("1"));
        route.write("app-2.log.gz", &gzip("2")[..15]);
        route.write("app-3.log.gz", gzip("3"));
        route.run(&format!("{BY_APP} --ignore --codec none --deleteOnSuccess")).success().says("app-2.log.gz");
        assert_eq!(route.copies(), ["app.log '13'"]);
        assert_eq!(route.source_names(), ["app-2.log.gz"]);
    }
}

#[test]
fn groups_are_shared_among_containers() {
    let route = Route::new("a", "s3");
    let contents: Vec<_> = (0..12).map(|index| pattern(3 * MIB, index)).collect();
    for (index, content) in contents.iter().enumerate() {
        route.write(&format!("g{}-{}", index / 3, index % 3), content);
    }
    let tool = Tool::standalone().args(["-Drdistcp.container.work.bytes=4m", "-Drdistcp.worker.streams=1"]);
    let outcome =
        route.run_with(tool, r"--groupBy .*/(g\d)-\d --multipartUploadChunkSize 5 --deleteOnSuccess").success();
    assert!(outcome.application_id().is_some());
    assert_eq!(route.copy_names(), ["g0", "g1", "g2", "g3"]);
    for (index, members) in contents.chunks(3).enumerate() {
        assert!(route.read(&format!("g{index}")) == members.concat(), "g{index}");
    }
    assert_eq!(route.source_names(), NOTHING);
}
