//! `--dry-run`.

use integration_tests::Tool;

use crate::support::{Setup, on_each_target};

#[test]
fn prints_each_change_with_its_reason_and_makes_none() {
    on_each_target(|setup| {
        setup.fill(&["same=1", "edited=new", "longer=123", "d/new=n"], &[]);
        setup.run(&["-update"]).success();
        setup.sandbox.remove(&setup.path("t/d"));
        setup.fill(&["edited=NEW", "longer=12345"], &["gone/x=x"]);
        let before = setup.sandbox.tree(setup.side);
        let outcome = setup.run(&["--dry-run", "-update", "-delete", "-log", &setup.uri("log")]).success();
        let outcome = outcome.says("would copy 3 files (9 B), skip 1 file (1 B) and delete 1 file (1 B)");
        assert_eq!(
            setup.findings(&outcome),
            [
                "create d/ missing on the target",
                "create d/new missing on the target",
                "delete gone/ not in the source",
                "delete gone/x not in the source",
                "replace edited the contents differ",
                "replace longer the lengths differ",
            ]
        );
        assert!(!outcome.output().contains("Files Copied"));
        assert_eq!(setup.sandbox.tree(setup.side), before);
    });
}

#[test]
fn runs_on_yarn_and_keeps_a_name_on_one_line() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["grown=12345", "two\nlines=x"], &["grown=123"]);
    let outcome = setup.run_by(Tool::jar(), &["--dry-run", "-update", "-append"]).success();
    assert_eq!(
        setup.findings(&outcome),
        ["append grown the source has grown", r"create two\nlines missing on the target"]
    );
    assert_eq!(setup.files("t"), ["grown=123"]);
}

#[test]
fn shows_merges_and_deleted_sources_in_the_other_dialect() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["x-1=1", "x-2=2"], &[]);
    let flags = ["--dry-run", "--src", "{a}/s", "--dest", "{b}/t", "--groupBy", ".*/(x)-.*", "--deleteOnSuccess"];
    let outcome = Tool::local().within(&setup.sandbox).run(flags).success();
    let verbs: Vec<_> = setup.findings(&outcome).into_iter().map(|line| line[..8].to_owned()).collect();
    assert_eq!(verbs, ["create x", "create x", "delete h", "delete h"]);
    assert!(!setup.sandbox.exists("b/t") && setup.sandbox.tree("a/s").len() == 2);
}

#[test]
fn tells_where_the_user_may_not_write() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["open/new/f=1", "closed/same=2", "closed/new/deep/g=3"], &["closed/same=2", "open/old=o"]);
    ["b", "b/t", "b/t/closed"].iter().for_each(|path| setup.sandbox.set(path, &["mode=755"]));
    let alice = Tool::local().user("alice").within(&setup.sandbox);
    for target in ["{b}/t", "{web-b}/t"] {
        let outcome = alice.run(["--dry-run", "-update", "-delete", "{a}/s", target]).exits(25).says("may not write");
        let denied: Vec<_> = outcome.stdout.lines().filter(|line| line.starts_with("fail\t")).collect();
        assert!(denied.len() == 1 && denied[0].contains("/t/closed\tPermission denied"), "{outcome}");
        assert!(outcome.stdout.contains("/t/open/old\tnot in the source"), "{outcome}");
    }
    alice.run(["--dry-run", "--exclude=/closed/new", "-update", "-delete", "{a}/s", "{b}/t"]).success();
    alice.run(["--dry-run", "{a}/s", "{b}/none/t"]).exits(25).says("may not write");
}
