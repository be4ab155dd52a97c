//! `--include` and `--exclude`.

use integration_tests::{Sandbox, Tool};

use crate::support::{Setup, on_each_target};

#[test]
fn what_is_not_selected_is_neither_copied_nor_deleted() {
    on_each_target(|setup| {
        let sources = ["a.csv=a", "d/b.csv=b", "d/b.tmp=t", "old/c.csv=c", "d/old/e.csv=e", "top.csv=t", "d/top.csv=d"];
        setup.fill(&sources, &["gone.csv=x", "gone.txt=x", "old/gone.csv=x", "lost/gone.csv=x", "lost/gone.txt=x"]);
        let flags = ["--include", "*.csv", "--exclude=old/", "--exclude", "/top.csv", "-update", "-delete"];
        setup.run_by(Tool::standalone(), &flags).success().says("The filters excluded 4 paths");
        let expected = ["a.csv=a", "d/b.csv=b", "d/top.csv=d", "gone.txt=x", "lost/gone.txt=x", "old/gone.csv=x"];
        assert_eq!(setup.files("t"), expected);
        setup.run(&[&["--check"], &flags[..]].concat()).success();
    });
}

#[test]
fn an_excluded_directory_is_not_listed_and_an_excluded_file_collides_with_none() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["x/_SUCCESS=", "x/1=1", "y/_SUCCESS=", "y/2=2", "y/locked/f=f", "tmp/3=3"]);
    sandbox.set("a/s/y/locked", &["mode=700"]);
    sandbox.set("b", &["mode=777"]);
    let excluding = Tool::jar().within(&sandbox).user("alice").arg("--local");
    let excluding = excluding.args(["--exclude", "_SUCCESS", "--exclude", "locked", "--exclude", "tmp"]);
    excluding.run(["-update", "{a}/s/*", "{b}/t"]).success();
    assert_eq!(sandbox.files("b/t"), ["1=1", "2=2"]);
    excluding.run(["--src", "{a}/s", "--dest", "{b}/u", "--include", "/y"]).success();
    assert_eq!(sandbox.files("b/u"), ["y/2=2"]);
    excluding.run(["{a}/s/tmp", "{b}/v"]).success();
    assert_eq!(sandbox.files("b/v"), ["3=3"]);
}

#[test]
fn an_anchored_pattern_starts_at_the_source_wherever_that_lands() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["secret=1", "d/secret=2"]);
    for _ in 0..2 {
        Tool::local().within(&sandbox).run(["--exclude", "/secret", "{a}/s", "{b}/t"]).success();
    }
    assert_eq!(sandbox.files("b/t"), ["d/secret=2", "s/d/secret=2"]);
}

#[test]
fn a_flag_adds_to_the_excluded_key_and_keeps_its_blanks() {
    let setup = Setup::with_target_on("b");
    let spared = [" first=1", "last =2", "x.keep=3"];
    setup.fill(&["z=z"], &[&spared[..], &["first=4"]].concat());
    let patterns = ["-Drdistcp.exclude=*.keep", "--exclude", " first", "--exclude", r"last\ "];
    setup.run(&[&patterns[..], &["-update", "-delete"]].concat()).success();
    assert_eq!(setup.files("t"), [&spared[..], &["z=z"]].concat());
}

#[test]
fn directories_alone_do_not_let_the_other_dialect_empty_a_target() {
    let setup = Setup::with_target_on("b");
    setup.fill(&["p/a.txt=a"], &["k.csv=k", "p/old.csv=o"]);
    setup.sandbox.mkdir("a/bare/p");
    for words in ["{a}/s --include *.csv", "{a}/s --exclude *.txt", "{a}/bare"] {
        let command = format!("--update --syncSourceDelete --dest {{b}}/t --src {words}");
        Tool::local().within(&setup.sandbox).run(command.split(' ')).exits(1).says("no file to copy");
        assert_eq!(setup.files("t"), ["k.csv=k", "p/old.csv=o"]);
    }
}
