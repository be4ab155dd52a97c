//! Looking before a job, limiting it, and proving its result. Most tests run with a target on HDFS and one on S3.

mod check;
mod deleting;
mod dry_run;
mod globs;
mod history;
mod migration;
mod policies;
mod printing;
mod reports;
mod selection;
mod snapshots;
mod support;

use crate::support::Setup;

#[test]
fn a_wrong_value_is_refused_with_an_example_and_changes_nothing() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["f=new"], &["old=old"]);
    for (flags, example) in [
        (["--newer-than", "31.1.2026"], "2026-01-31"),
        (["--older-than", "soon"], "7d"),
        (["--min-size", "big"], "64K"),
        (["--max-size", "-1"], "64K"),
        (["--max-delete", "120%"], "5%"),
        (["--verify", "maybe"], "readback"),
        (["--max-bandwidth", "25:00=1M"], "08:00=200M,19:00=off"),
        (["--backup-dir", "{b}/t/kept"], "/t.backup"),
        (["--backup-dir", "{a}/kept"], "is not on the file system of the target"),
        (["--retry-from", "no-such-report"], "no such file"),
        (["--dry-run", "--check"], "cannot be combined"),
    ] {
        setup.run(&[&["-update", "-delete"], &flags[..]].concat()).exits(255).says(example);
    }
    assert_eq!(setup.files("t"), ["old=old"]);
}
