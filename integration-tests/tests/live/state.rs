//! `--state`.

use integration_tests::{FAILED, Outcome, REFUSED, Sandbox, Tool};

use crate::support::{local, words};

fn sync(tool: &Tool, flags: &str, target: &str) -> Outcome {
    tool.run(words(&format!("-update --state {{b}}/state {flags} {{a}}/s {target}")))
}

#[test]
fn an_unchanged_pair_is_not_asked_about_again_except_by_a_check() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one", "d/g=two"]);
    let tool = Tool::standalone().within(&sandbox).user("alice");
    sync(&tool, "", "{b}/t").success().says("There is no state in");
    ["a/s/f", "a/s/d/g"].iter().for_each(|path| sandbox.set(path, &["mode=600"]));
    let outcome = sync(&tool, "", "{b}/t").success().never_says("everything is compared");
    assert_eq!(outcome.counter("Files Skipped"), 2, "{outcome}");
    assert_ne!(sync(&tool, "--check", "{b}/t").says("Permission denied").exit, 0);
}

#[test]
fn a_file_that_is_replaced_at_the_same_length_and_time_is_noticed() {
    for (flags, replaced) in [("", "a/s/f"), ("", "b/t/f"), ("-skipcrccheck", "a/s/f"), ("-skipcrccheck", "b/t/f")] {
        let sandbox = Sandbox::new();
        sandbox.write("a/s/f", "one");
        sync(&local(&sandbox), flags, "{b}/t").success();
        let time = format!("mtime={}", sandbox.status(replaced).modification_time);
        sandbox.write_with(replaced, "two", &[&time]);
        assert_eq!(sync(&local(&sandbox), flags, "{b}/t").success().counter("Files Copied"), 1);
        assert_eq!(sandbox.files("b/t"), sandbox.files("a/s"));
    }
}

#[test]
fn renames_move_no_bytes() {
    for target in ["b/t", "s3/t", "local/t"] {
        let sandbox = Sandbox::new();
        sandbox.fill("a/s", &["d/f=one", "d/e/g=two", "h=three", "gone=four"]);
        let run = |flags| sync(&local(&sandbox), &format!("-delete {flags}"), &sandbox.uri(target));
        run("").success();
        sandbox.rename("a/s/d", "a/s/moved");
        sandbox.rename("a/s/h", "a/s/moved/i");
        sandbox.remove("a/s/gone");
        let before = sandbox.files(target);
        run("--dry-run").success().says("rename\t");
        assert_eq!(sandbox.files(target), before);

        let outcome = run("--max-delete 0").exits(FAILED).says("--max-delete");
        assert!(outcome.counter("Paths Renamed") >= 2 && outcome.counter("Files Copied") == 0, "{outcome}");
        let backup = target.replace("/t", "/backup");
        let outcome = run(&format!("--max-delete 1 --backup-dir {}", sandbox.uri(&backup))).success();
        assert_eq!((outcome.counter("Files Copied"), outcome.counter("Files Deleted")), (0, 1), "{outcome}");
        assert_eq!(sandbox.tree(target), sandbox.tree("a/s"));
        assert!(matches!(&sandbox.files(&backup)[..], [file] if file.ends_with("gone=four")));
    }
}

#[test]
fn a_state_that_cannot_be_used_is_named_and_everything_is_compared() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    let tool = local(&sandbox);
    sync(&tool, "", "{b}/t").success();
    let good = sandbox.read("b/state/pairs");
    let (mut flipped, later) = (good.clone(), [b"rdistcp-state 2", &good[15..]].concat());
    flipped[good.len() - 12] ^= 1;
    let cases = [
        (&flipped[..], "", "is damaged"),
        (&good[..good.len() - 1], "", "is damaged"),
        (b"", "", "is damaged"),
        (&later, "", "has the format of a later release"),
        (&good, "--exclude x", "is from a job with other paths or flags"),
    ];
    for (content, flags, flaw) in cases {
        sandbox.write("b/state/pairs", content);
        sandbox.write("b/t/f", "two");
        sync(&tool, flags, "{b}/t").success().says(flaw).says("so everything is compared");
        assert_eq!(sandbox.files("b/t"), ["f=one"]);
    }
}

#[test]
fn flags_that_cannot_work_together_are_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    for (command, cause) in [
        ("--state {b}/state {a}/s {b}/t", "--state needs -update"),
        ("--mirror -update {a}/s {b}/t", "--mirror needs --state"),
        ("--state {b}/t/state -update {a}/s {b}/t", "must lie outside"),
        ("--state {a}/s/state -update {a}/s {b}/t", "must lie outside"),
        ("--mirror --state {b}/state -update -direct {a}/s {b}/t", "cannot be combined with -direct"),
        ("--mirror --state {b}/state -update {a}/s/f {b}/t", "one source, which is a directory"),
        ("--catch-up", "needs the --state"),
        ("--catch-up --state {b}/state {a}/s", "a path cannot be given with --catch-up"),
    ] {
        local(&sandbox).run(words(command)).exits(REFUSED).says(cause);
    }
    local(&sandbox)
        .run(words("--live -update -diff a b {a}/s {b}/t"))
        .exits(FAILED)
        .says("cannot be combined with -diff");
    assert!(!sandbox.exists("b/t") && !sandbox.exists("b/state"));
}
