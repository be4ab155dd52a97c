//! `--check` and `--verify`.

use integration_tests::content::pattern;
use integration_tests::{Sandbox, Tool};

use crate::support::{Setup, on_each_target};

#[test]
fn names_each_difference_and_exits_1() {
    on_each_target(|setup| {
        setup.fill(&["same=1", "edited=new", "longer=123", "lost=l"], &[]);
        setup.run(&["-update"]).success();
        for flags in [&["--check", "-update", "-delete"][..], &["--check", "--verify=readback", "-update"]] {
            assert_eq!(setup.run(flags).success().says("Source and target are equal: 4 files").stdout, "");
        }
        setup.sandbox.remove(&setup.path("t/lost"));
        setup.fill(&[], &["edited=NEW", "longer=1", "extra=x"]);
        let before = setup.files("t");
        let expected = [
            "differs edited the contents differ",
            "differs longer the lengths differ",
            "extra extra not in the source",
            "missing lost missing on the target",
        ];
        for verify in ["--verify=checksum", "--verify=readback"] {
            assert_eq!(setup.findings(&setup.run(&["--check", verify, "-update", "-delete"]).exits(1)), expected);
        }
        assert_eq!(setup.findings(&setup.run(&["--check", "-update"]).exits(1)).len(), 3);
        assert_eq!(setup.files("t"), before);
    });
}

#[test]
fn compares_attributes_only_under_p_and_runs_on_yarn() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["d/f=1", "g=2"], &[]);
    setup.run(&["-update", "-pugpt"]).success();
    setup.run(&["--check", "-update", "-pugpt"]).success();
    setup.sandbox.set("b/t/d", &["mode=700"]);
    setup.sandbox.set("b/t/g", &["owner=alice"]);
    setup.run(&["--check", "-update"]).success();
    let outcome = setup.run_by(Tool::jar(), &["--check", "-update", "-pugpt"]).exits(1);
    assert_eq!(setup.findings(&outcome), ["differs d/ the mode differs", "differs g the owner differs"]);
    assert_eq!(setup.sandbox.status("b/t/g").owner, "alice");
}

#[test]
fn pairs_files_as_the_copy_would_and_says_so() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["f=1"], &[]);
    setup.run(&[]).success();
    setup.run(&["--check"]).exits(1).says("Add -update to compare with the target itself");
    setup.sandbox.remove("a/s");
    setup.run(&["--check"]).exits(255);
}

#[test]
fn a_copy_can_be_read_back_whole_or_in_ranges() {
    on_each_target(|setup| {
        setup.fill(&["small=1"], &[]);
        setup.sandbox.write_with("a/s/large", pattern(12 << 20, 1), &["blocksize=1048576"]);
        let settings = ["-Drdistcp.divide.from.bytes=8m", "-Dfs.s3a.multipart.size=5m"];
        setup.run(&[&settings[..], &["--verify=readback", "--report=report", "-pb"]].concat()).success();
        let evidence: Vec<_> =
            setup.report("local/report").0.into_iter().map(|line| line["evidence"].clone()).collect();
        assert_eq!(evidence, ["readback"; 2]);
        assert_eq!(setup.sandbox.tree(&setup.path("t")), setup.sandbox.tree("a/s"));
    });
}

#[test]
fn reading_back_sees_an_edit_that_length_and_time_hide() {
    let sandbox = Sandbox::new();
    sandbox.write("local/s/f", "right");
    sandbox.write("local/t/f", "wrong");
    let run = |flags: &[&str]| {
        Tool::local().within(&sandbox).run([flags, &["-update", "file://{local}/s", "file://{local}/t"]].concat())
    };
    assert_eq!(run(&[]).success().counter("Skips Without Checksum"), 1);
    run(&["--check"]).exits(1);
    run(&["--verify=readback"]).success();
    assert_eq!(sandbox.read("local/t/f"), b"right");
}

#[test]
fn says_what_it_has_not_compared() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["f=1"], &[]);
    setup.run(&["-update", "-pp"]).success();
    setup.sandbox.set("a/s", &["mode=750"]);
    let outcome =
        setup.run(&["--check", "-update", "-pp"]).success().says("Extra files in the target were not looked for");
    outcome.says("The mode of the top directory differs").says("-updateRoot copies");
    setup.run(&["--check", "-update", "-pp", "-updateRoot"]).exits(1);
    setup.run(&["-update", "-pp", "-updateRoot"]).success();
    setup
        .run(&["--check", "-update", "-delete", "-pp"])
        .success()
        .never_says("top directory")
        .never_says("not looked for");
}

#[test]
fn an_xattr_that_only_the_target_has_is_an_extra() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["f=1"], &["f=1"]);
    setup.sandbox.add_xattr("b/t/f", "user.x", "1");
    setup.run(&["--check", "-update", "-px"]).success();
    let found = setup.findings(&setup.run(&["--check", "-update", "-px", "-delete"]).exits(1));
    assert_eq!(found, ["differs f the set of xattrs differs"]);
}
