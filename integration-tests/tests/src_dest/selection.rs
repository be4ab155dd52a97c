//! Which files are taken, and where they land.

use crate::support::{Route, both_ways, every_way};

#[test]
fn the_contents_of_src_land_in_dest_and_replace_what_is_there() {
    for route in every_way() {
        route.write_all(&[("d/a b+%é", "new"), ("_SUCCESS", ""), ("[x]*", "odd")]);
        route.sandbox.mkdir(&route.source("empty"));
        route.sandbox.write(&format!("{}2/neighbour", route.source("")), "no");
        route.sandbox.write(&route.target("d/a b+%é"), "old");
        route.sandbox.write(&route.target("extra"), "stays");

        let outcome = route.run("").success().says("Created 1 files to copy 3 files \n").says("Reducer number: ");
        assert_eq!(route.copies(), ["[x]* 'odd'", "_SUCCESS ''", "d/a b+%é 'new'", "extra 'stays'"]);
        assert!(!route.sandbox.exists(&route.target("empty")));
        let counters =
            ["Files Copied", "Bytes Source Read", "Bytes Destination Copied", "FILES_EXPECTED", "COPY_FAILED"];
        assert_eq!(counters.map(|name| outcome.counters()[name]), [3, 6, 6, 3, 0]);
    }
}

#[test]
fn a_single_file_lands_inside_dest() {
    for route in both_ways() {
        route.write_all(&[("[a].csv", "one"), ("[a].csv2", "two")]);
        route.run("--src {src}/[a].csv").success();
        assert_eq!(route.copies(), ["[a].csv 'one'"]);
    }
}

#[test]
fn src_pattern_sees_the_whole_uri_of_files_only() {
    for route in both_ways() {
        route.write_all(&[("a.log", "1"), ("d/b.log", "2"), ("d/b.log.1", "3"), ("x.log/c", "4"), ("tmp/d.log", "5")]);
        route.run(r"--srcPattern \Q{src}\E/(?!tmp/).*\.log").success();
        assert_eq!(route.copies(), ["a.log '1'", "d/b.log '2'"]);
    }
}

#[test]
fn prefixes_are_listed_instead_of_src_however_the_file_was_saved() {
    for route in both_ways() {
        route.write_all(&[("01/a", "1"), ("01/d/b", "2"), ("01/skip", "3"), ("02/c", "4"), ("03/e", "5")]);
        let lines = "\u{feff}{src}/01/\r\n\r\n {src}/03/e \r\n{src}/01/d/\r\n{src}/01/\r\n";
        route.sandbox.write("s3/prefixes", route.expand(lines));
        let outcome = route.run("--srcPrefixesFile {s3}/prefixes --srcPattern .*/.").success();
        assert_eq!(route.copies(), ["01/a '1'", "01/d/b '2'", "03/e '5'"]);
        assert_eq!(outcome.counter("Files Copied"), 3);
    }
}

#[test]
fn on_s3_a_prefix_may_end_within_a_name() {
    let route = Route::new("s3", "b");
    route.write_all(&[("2017-02-01/a", "1"), ("2017-02.txt", "2"), ("2017-03-01/c", "3")]);
    route.sandbox.write("local/prefixes", route.expand("{src}/2017-02\n"));
    route.run("--srcPrefixesFile file://{local}/prefixes").success();
    assert_eq!(route.copies(), ["2017-02-01/a '1'", "2017-02.txt '2'"]);
}

#[test]
fn jindos_prefixes_file_holds_patterns_and_an_empty_one_takes_everything() {
    let route = Route::new("a", "b");
    route.write_all(&[("d/test1", "1"), ("other", "2")]);
    route.sandbox.write("a/prefixes", ".*test.*\n");
    route.run("--srcPrefixesFile {root}/prefixes").success();
    assert_eq!(route.copy_names(), ["d/test1"]);
    route.sandbox.write("a/prefixes", "\n");
    route.run("--srcPrefixesFile {root}/prefixes --deleteOnSuccess").exits(3).says("would move all of --src");
    route.run("--srcPrefixesFile {root}/prefixes").success().says("all of --src is taken");
    assert_eq!(route.copy_names(), ["d/test1", "other"]);
}

#[test]
fn filters_are_looked_for_locally_and_then_on_the_default_file_system() {
    for (route, (file, flags)) in both_ways().zip([("local/f", "--filters f"), ("a/f", "-filters {root}/f")]) {
        route.write_all(&[("a", "1"), ("a.tmp.1", "2"), ("d/.staging/b", "3")]);
        route.sandbox.write(file, route.expand(".*\\.tmp.*\n{root}/s/d/\\.staging.*\n"));
        route.run(flags).success();
        assert_eq!(route.copies(), ["a '1'"]);
    }
}

#[test]
fn files_are_numbered_from_the_starting_index() {
    for (route, (flags, expected)) in
        both_ways().zip([("", ["0a '1'", "d/1b '2'"]), ("--startingIndex 9", ["9a '1'", "d/10b '2'"])])
    {
        route.write_all(&[("a", "1"), ("d/b", "2")]);
        route.run(&format!("--numberFiles {flags}")).success();
        assert_eq!(route.copies(), expected);
    }
}
