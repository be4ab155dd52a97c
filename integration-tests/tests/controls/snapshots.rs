use integration_tests::{Sandbox, Tool};

use crate::Mirror;

const DIFF: [&str; 4] = ["-update", "-diff", "s1", "s2"];
const BEFORE: [&str; 7] = ["d/edited=old", "d/kept=k", "f=f", "g=g", "gone/w=w", "gone/x=x", "gone/y/z=z"];

/// By `s2`, two names are swapped, a directory is deleted, and a file is edited inside a renamed one.
fn mirror() -> Mirror {
    let mirror = Mirror { sandbox: Sandbox::new(), side: "b" };
    let sandbox = &mirror.sandbox;
    mirror.fill(&BEFORE, &BEFORE);
    ["a/s", "b/t"].iter().for_each(|root| sandbox.snapshot(root, "s1"));
    for (from, to) in [("f", "swap"), ("g", "f"), ("swap", "g"), ("d", "e")] {
        sandbox.rename(&format!("a/s/{from}"), &format!("a/s/{to}"));
    }
    sandbox.remove("a/s/gone");
    sandbox.append("a/s/e/edited", "er");
    mirror.fill(&["d/kept=k"], &[]);
    sandbox.snapshot("a/s", "s2");
    mirror
}

fn with<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [flags, &DIFF].concat()
}

#[test]
fn a_dry_run_shows_what_the_job_then_reports() {
    let mirror = mirror();
    let plan = mirror.findings(&mirror.run(&with(&["--dry-run"])).success());
    let renamed = |to: &str, from: &str| format!("rename {to} renamed in the source; from {from}");
    let mut expected = vec!["create d/ missing on the target".to_owned(), "create d/kept missing on the target".into()];
    expected.extend(
        ["gone/", "gone/w", "gone/x", "gone/y/", "gone/y/z"].map(|path| format!("delete {path} not in the source")),
    );
    expected.extend([renamed("e/", "d"), renamed("f", "g"), renamed("g", "f")]);
    expected.push("replace e/edited the lengths differ".into());
    assert_eq!(plan, expected);
    assert_eq!(mirror.files("t"), BEFORE);

    mirror.run(&with(&["--check"])).exits(1);
    mirror.run_by(Tool::standalone(), &with(&["--report=report"])).success().says("Deleted 3 files");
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
    assert_eq!(mirror.outcomes("local/report"), expected);
    mirror.run(&with(&["--check"])).success();
    mirror.fill(&[], &["e/kept=K", "stray=s"]);
    let differences = mirror.findings(&mirror.run(&with(&["--check"])).exits(1));
    assert_eq!(differences, ["differs e/kept the contents differ", "extra stray not in the source"]);
}

#[test]
fn the_cap_stops_it_before_any_move_and_backups_keep_their_old_names() {
    let mirror = mirror();
    for flags in [&["--max-delete=1"][..], &["--max-delete=25%"], &["--max-delete=1", "--dry-run"]] {
        mirror.run(&with(flags)).exits(25).says("3 of the 7 files");
        assert_eq!(mirror.files("t"), BEFORE);
    }
    mirror.run(&with(&["--max-delete=3", "--backup-dir={b}/backup"])).success();
    assert_eq!(mirror.sandbox.tree("b/t"), mirror.sandbox.tree("a/s"));
    assert_eq!(mirror.files("backup"), ["e/edited=old", "gone/w=w", "gone/x=x", "gone/y/z=z"]);

    let back = |flags: &str| {
        Tool::local().within(&mirror.sandbox).run(format!("{flags} -update -rdiff . s1 {{b}}/t {{b}}/t").split(' '))
    };
    back("--check").exits(1);
    back("--max-delete=0").exits(25);
    back("--dry-run").success().says("delete 2 files");
    back("--backup-dir={b}/undone").success();
    assert_eq!(mirror.files("t"), BEFORE);
    assert_eq!(mirror.files("undone"), ["d/kept=k", "e/edited=older"]);
    back("--check").success();
}

#[test]
fn an_excluded_file_outlasts_the_directory_that_the_source_deletes() {
    let mirror = Mirror { sandbox: Sandbox::new(), side: "b" };
    let (sandbox, files) = (&mirror.sandbox, ["d/gone/f=1", "d/gone/in/g=2", "d/gone/out/h=3", "e/i=4", "n/j=5"]);
    mirror.fill(&files, &[&files[..], &["d/gone/in/own.tmp=t", "e/own.tmp=u"]].concat());
    sandbox.write("local/filters", r".*\.tmp");
    ["a/s", "b/t"].iter().for_each(|root| sandbox.snapshot(root, "s1"));
    sandbox.rename("a/s/d/gone/out", "a/s/out");
    sandbox.rename("a/s/d", "a/s/renamed");
    sandbox.remove("a/s/renamed/gone");
    sandbox.snapshot("a/s", "s2");
    mirror.run(&with(&["-filters", "{local}/filters"])).success();
    let expected = ["e/i=4", "e/own.tmp=u", "n/j=5", "out/h=3", "renamed/gone/in/own.tmp=t"];
    assert_eq!(mirror.files("t"), expected);

    sandbox.snapshot("b/t", "s2");
    sandbox.remove("a/s/e");
    sandbox.rename("a/s/n", "a/s/e");
    sandbox.snapshot("a/s", "s3");
    mirror.run(&["-filters", "{local}/filters", "-update", "-diff", "s2", "s3"]).exits(25).says("-filters excludes");
    assert_eq!(mirror.files("t"), expected);
}

#[test]
fn no_backup_goes_into_the_source_and_no_report_into_the_target() {
    let mirror = mirror();
    mirror.run(&with(&["--report={b}/t/report"])).exits(25).says("outside the target");
    assert_eq!(mirror.files("t"), BEFORE);

    let on_one_cluster = Mirror { sandbox: Sandbox::new(), side: "a" };
    on_one_cluster.fill(&["f=1"], &["f=1"]);
    ["a/s", "a/t"].iter().for_each(|root| on_one_cluster.sandbox.snapshot(root, "s1"));
    on_one_cluster.sandbox.snapshot("a/s", "s2");
    on_one_cluster.run(&with(&["--backup-dir={a}/s/backup"])).exits(25).says("is inside the source");
}
