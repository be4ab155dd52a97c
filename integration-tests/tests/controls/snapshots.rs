//! The controls together with `-diff` and `-rdiff`.

use integration_tests::Tool;

use crate::support::Setup;

const DIFF: [&str; 4] = ["-update", "-diff", "s1", "s2"];
const BEFORE: [&str; 7] = ["d/edited=old", "d/kept=k", "f=f", "g=g", "gone/w=w", "gone/x=x", "gone/y/z=z"];

/// By `s2`, two names are swapped, a directory is deleted, and a file is edited inside a renamed one.
fn with_two_snapshots() -> Setup {
    let setup = Setup::with_target_on("b");
    let sandbox = &setup.sandbox;
    setup.fill(&BEFORE, &BEFORE);
    ["a/s", "b/t"].iter().for_each(|root| sandbox.snapshot(root, "s1"));
    for (from, to) in [("f", "swap"), ("g", "f"), ("swap", "g"), ("d", "e")] {
        sandbox.rename(&format!("a/s/{from}"), &format!("a/s/{to}"));
    }
    sandbox.remove("a/s/gone");
    sandbox.append("a/s/e/edited", "er");
    setup.fill(&["d/kept=k"], &[]);
    sandbox.snapshot("a/s", "s2");
    setup
}

fn with_diff<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [flags, &DIFF].concat()
}

#[test]
fn a_dry_run_shows_what_the_job_then_reports() {
    let setup = with_two_snapshots();
    let plan = setup.findings(&setup.run(&with_diff(&["--dry-run"])).success());
    let renamed = |to: &str, from: &str| format!("rename {to} renamed in the source; from {from}");
    let mut expected = vec!["create d/ missing on the target".to_owned(), "create d/kept missing on the target".into()];
    expected.extend(
        ["gone/", "gone/w", "gone/x", "gone/y/", "gone/y/z"].map(|path| format!("delete {path} not in the source")),
    );
    expected.extend([renamed("e/", "d"), renamed("f", "g"), renamed("g", "f")]);
    expected.push("replace e/edited the lengths differ".into());
    assert_eq!(plan, expected);
    assert_eq!(setup.files("t"), BEFORE);

    setup.run(&with_diff(&["--check"])).exits(1);
    setup.run_by(Tool::standalone(), &with_diff(&["--report=report"])).success().says("Deleted 3 files");
    let expected = [
        "copied d/kept",
        "renamed e",
        "copied e/edited",
        "renamed f",
        "renamed g",
        "deleted gone/w",
        "deleted gone/x",
        "deleted gone/y/z",
    ];
    assert_eq!(setup.outcomes("local/report"), expected);
    setup.run(&with_diff(&["--check"])).success();
    setup.fill(&[], &["e/kept=K", "stray=s"]);
    let differences = setup.findings(&setup.run(&with_diff(&["--check"])).exits(1));
    assert_eq!(differences, ["differs e/kept the contents differ", "extra stray not in the source"]);
}

#[test]
fn the_cap_stops_it_before_any_move_and_backups_keep_their_old_names() {
    let setup = with_two_snapshots();
    for flags in [&["--max-delete=1"][..], &["--max-delete=25%"], &["--max-delete=1", "--dry-run"]] {
        setup.run(&with_diff(flags)).exits(25).says("3 of the 7 files");
        assert_eq!(setup.files("t"), BEFORE);
    }
    setup.run(&with_diff(&["--max-delete=3", "--backup-dir={b}/backup"])).success();
    assert_eq!(setup.sandbox.tree("b/t"), setup.sandbox.tree("a/s"));
    assert_eq!(setup.files("backup"), ["e/edited=old", "gone/w=w", "gone/x=x", "gone/y/z=z"]);

    let back = |flags: &str| {
        Tool::local().within(&setup.sandbox).run(format!("{flags} -update -rdiff . s1 {{b}}/t {{b}}/t").split(' '))
    };
    back("--check").exits(1);
    back("--max-delete=0").exits(25);
    back("--dry-run").success().says("delete 2 files");
    back("--backup-dir={b}/undone").success();
    assert_eq!(setup.files("t"), BEFORE);
    assert_eq!(setup.files("undone"), ["d/kept=k", "e/edited=older"]);
    back("--check").success();
}

#[test]
fn an_excluded_file_outlasts_the_directory_that_the_source_deletes() {
    let setup = Setup::with_target_on("b");
    let (sandbox, files) = (&setup.sandbox, ["d/gone/f=1", "d/gone/in/g=2", "d/gone/out/h=3", "e/i=4", "n/j=5"]);
    setup.fill(&files, &[&files[..], &["d/gone/in/own.tmp=t", "e/own.tmp=u"]].concat());
    sandbox.write("local/filters", r".*\.tmp");
    ["a/s", "b/t"].iter().for_each(|root| sandbox.snapshot(root, "s1"));
    sandbox.rename("a/s/d/gone/out", "a/s/out");
    sandbox.rename("a/s/d", "a/s/renamed");
    sandbox.remove("a/s/renamed/gone");
    sandbox.snapshot("a/s", "s2");
    setup.run(&with_diff(&["-filters", "{local}/filters"])).success();
    let expected = ["e/i=4", "e/own.tmp=u", "n/j=5", "out/h=3", "renamed/gone/in/own.tmp=t"];
    assert_eq!(setup.files("t"), expected);

    sandbox.snapshot("b/t", "s2");
    sandbox.remove("a/s/e");
    sandbox.rename("a/s/n", "a/s/e");
    sandbox.snapshot("a/s", "s3");
    setup.run(&["-filters", "{local}/filters", "-update", "-diff", "s2", "s3"]).exits(25).says("-filters excludes");
    assert_eq!(setup.files("t"), expected);
}

#[test]
fn no_backup_goes_into_the_source_and_no_report_into_the_target() {
    let setup = with_two_snapshots();
    setup.run(&with_diff(&["--report={b}/t/report"])).exits(25).says("outside the target");
    assert_eq!(setup.files("t"), BEFORE);

    let on_one_cluster = Setup::with_target_on("a");
    on_one_cluster.fill(&["f=1"], &["f=1"]);
    ["a/s", "a/t"].iter().for_each(|root| on_one_cluster.sandbox.snapshot(root, "s1"));
    on_one_cluster.sandbox.snapshot("a/s", "s2");
    on_one_cluster.run(&with_diff(&["--backup-dir={a}/s/backup"])).exits(25).says("is inside the source");
}
