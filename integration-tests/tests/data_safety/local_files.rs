//! Links, checksum files and odd names on local disk.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use integration_tests::{NOTHING, Outcome, Sandbox};

use crate::support::local;

/// Hadoop's magic, 512 bytes to a checksum, and one checksum.
const HADOOP_CHECKSUMS: &[u8] = b"crc\0\0\0\x02\0\x83\xdc\xef\xb7";

#[track_caller]
fn copy(sandbox: &Sandbox, flags: &str) -> Outcome {
    local(sandbox).run(flags.split_whitespace().chain(["file://{local}/s", "file://{local}/t"]))
}

#[test]
fn a_link_in_the_target_is_replaced_and_not_followed() {
    for leads_to in ["v1", "../outside", "../s/v1"] {
        let sandbox = Sandbox::new();
        sandbox.fill("local", &["s/v1/f=1", "s/cur/g=2", "outside/mine=3"]);
        sandbox.mkdir("local/t/v1");
        sandbox.link("local/t/cur", leads_to);
        sandbox.link("local/t/extra", leads_to);
        let outcome = copy(&sandbox, "-update -delete").success();
        let expected = ["outside/mine=3", "s/cur/g=2", "s/v1/f=1", "t/cur/g=2", "t/v1/f=1"];
        assert_eq!(sandbox.files("local"), expected, "{outcome}");
        assert!(!sandbox.local_dir().join("t/cur").is_symlink());
    }
}

#[test]
fn nothing_is_written_through_a_link_in_the_target() {
    for flags in ["-update", "-overwrite -direct", "-update -append", "-update -pp"] {
        for (link, leads_to) in [("local/t/d", "../outside"), ("local/t/d/f", "../../outside/f")] {
            let sandbox = Sandbox::new();
            sandbox.fill("local", &["s/d/f=mine and more", "outside/f=mine"]);
            sandbox.link(link, leads_to);
            let outcome = copy(&sandbox, flags);
            assert_eq!(sandbox.files("local/outside"), ["f=mine"], "{outcome}");
            assert!(outcome.exit != 0 || sandbox.files("local/t") == ["d/f=mine and more"], "{outcome}");
        }
    }
}

#[test]
fn the_target_itself_may_be_a_link() {
    let sandbox = Sandbox::new();
    sandbox.fill("local", &["s/f=1", "real/extra=2"]);
    sandbox.link("local/t", "real");
    copy(&sandbox, "-update -delete").success();
    assert_eq!(sandbox.files("local/real"), ["f=1"]);
}

#[test]
fn only_a_file_with_hadoops_header_is_taken_for_a_checksum_file() {
    let sandbox = Sandbox::new();
    sandbox.fill("local/s", &["x=1", ".x.crc=mine", "y=1", "z=1", ".z.crc=", "v=1"]);
    sandbox.write("local/s/.y.crc", HADOOP_CHECKSUMS);
    sandbox.fill("local/t", &["x=1", "y=1", "z=1", "v=1"]);
    copy(&sandbox, "--check -update").exits(1).says("t/.x.crc").says("t/.z.crc").never_says(".y.crc");

    sandbox.fill("local/t", &["v=older", ".v.crc=crc of mine", "y=older"]);
    sandbox.write("local/t/.y.crc", HADOOP_CHECKSUMS);
    copy(&sandbox, "-update").success();
    assert_eq!(sandbox.files("local/t"), [".v.crc=crc of mine", ".x.crc=mine", ".z.crc=", "v=1", "x=1", "y=1", "z=1"]);
    copy(&sandbox, "--check -update -delete").exits(1).says("t/.v.crc");
}

#[test]
fn one_entry_that_cannot_be_named_or_followed_costs_only_itself() {
    let spoilers: [fn(&Sandbox); 3] = [
        |sandbox| fs::write(sandbox.local_dir().join(OsStr::from_bytes(b"s/d/odd\xff")), "x").unwrap(),
        |sandbox| sandbox.link("local/s/d/odd", "odd"),
        |sandbox| sandbox.link("local/s/d/odd", "nowhere"),
    ];
    for spoil in spoilers {
        let sandbox = Sandbox::new();
        (0..50).for_each(|index| sandbox.write(&format!("local/s/d/f{index}"), "x"));
        spoil(&sandbox);
        let outcome = copy(&sandbox, "-i -update").success().says("s/d/odd");
        assert_eq!((sandbox.files("local/t").len(), outcome.counter("Files Failed")), (50, 1), "{outcome}");
        copy(&sandbox, "-update").exits(25).says("s/d/odd");
    }
}

#[test]
fn a_loop_of_links_is_named_at_once() {
    for (leads_to, flags, exit) in [("..", "-update", 25), (".", "-update", 25), ("..", "-i -update", 0)] {
        let sandbox = Sandbox::new();
        sandbox.fill("local/s", &["d/f=1"]);
        sandbox.link("local/s/d/up", leads_to);
        let outcome = copy(&sandbox, flags).exits(exit).says("s/d/up").says("loop").never_says("up/d/up");
        let copies = sandbox.files("local/t");
        assert!(copies == ["d/f=1"] || copies.is_empty() && exit != 0, "{copies:?} after {outcome}");
    }
}

#[test]
fn two_links_to_one_directory_are_no_loop() {
    let sandbox = Sandbox::new();
    sandbox.fill("local/s", &["d/f=1"]);
    sandbox.link("local/s/e/one", "../d");
    sandbox.link("local/s/two", "d");
    copy(&sandbox, "-update").success();
    assert_eq!(sandbox.files("local/t"), ["d/f=1", "e/one/f=1", "two/f=1"]);
}

#[test]
fn a_move_deletes_nothing_behind_a_link_to_a_directory() {
    let sandbox = Sandbox::new();
    sandbox.fill("local", &["s/d/own=1", "outside/f=2"]);
    sandbox.link("local/s/link", "../outside");
    sandbox.link("local/top", "s");
    let args = ["--src", "file://{local}/top", "--dest", "file://{local}/t", "--deleteOnSuccess"];
    local(&sandbox).run(args).success().says("behind a symbolic link");
    assert_eq!(sandbox.files("local/t"), ["d/own=1", "link/f=2"]);
    assert!(sandbox.exists("local/outside/f") && !sandbox.exists("local/s/d/own"));
}

#[test]
fn the_temporary_files_of_a_job_that_writes_into_the_source_are_not_copied() {
    let sandbox = Sandbox::new();
    sandbox.fill("local/s", &["f=1", ".distcp.tmp.job_1_0001_1_0.ab=part", ".distcp.tmp.mine=2"]);
    copy(&sandbox, "").success();
    assert_eq!(sandbox.files("local/t"), [".distcp.tmp.mine=2", "f=1"]);
}

#[test]
fn a_moved_link_goes_with_the_file_that_it_leads_to() {
    let sandbox = Sandbox::new();
    sandbox.fill("local/s", &["a=1"]);
    [("d/x", "../a"), ("d/y", "x"), ("z", "d/y")]
        .iter()
        .for_each(|(link, to)| sandbox.link(&format!("local/s/{link}"), to));
    local(&sandbox).run(["--src", "file://{local}/s", "--dest", "{b}/t", "--deleteOnSuccess"]).success();
    assert_eq!(sandbox.files("b/t"), ["a=1", "d/x=1", "d/y=1", "z=1"]);
    assert_eq!(sandbox.files("local/s"), NOTHING);
}

#[test]
fn a_local_file_is_extended_only_if_it_is_a_start_of_its_source() {
    let sandbox = Sandbox::new();
    sandbox.fill("local", &["s/start=12345", "t/start=123", "s/other=12345", "t/other=abc"]);
    assert_eq!(copy(&sandbox, "-update -append").success().counter("Bytes Copied"), 2 + 5);
    assert_eq!(sandbox.files("local/t"), sandbox.files("local/s"));
}
