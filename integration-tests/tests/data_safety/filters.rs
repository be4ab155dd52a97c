//! A filter line that does not do what it seems to do must not let `-delete` take what it was meant to keep.

use integration_tests::{Outcome, Sandbox};

use crate::support::local;

const DIALECTS: [(&str, i32); 2] = [
    ("-filters filters -update -delete file://{local}/s file://{local}/t", 25),
    ("--filters {local}/filters --update --syncSourceDelete --src file://{local}/s --dest file://{local}/t", 1),
];

fn mirror(args: &str, line: &str) -> (Outcome, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.fill("local/s", &["f=f", "keep/1=1", "keep/2=2"]);
    sandbox.fill("local/t", &["keep/x=x"]);
    sandbox.write("local/filters", format!("{line}\n"));
    (local(&sandbox).run(args.split(' ')), sandbox.files("local/t"))
}

#[test]
fn unicode_blanks_around_a_line_are_trimmed_and_the_summary_counts_what_was_excluded() {
    for (args, _) in DIALECTS {
        for line in [".*/keep(/.*)?\u{a0}", "\u{3000}.*/keep(/.*)?\u{2003}\t"] {
            let (outcome, target) = mirror(args, line);
            assert_eq!(target, ["f=f", "keep/x=x"], "{outcome}");
            let counts = |line: &str| line.to_lowercase().contains("excluded") && line.contains("3 paths");
            assert!(outcome.output().lines().any(counts), "{outcome}");
            outcome.success();
        }
    }
}

#[test]
fn a_control_character_is_refused_with_its_line() {
    for (args, exit) in DIALECTS {
        // The second line is how a file in UTF-16 reads.
        for line in [".*/keep(/.*)?\0", ".\0*\0/\0k\0", ".*/keep\u{1b}(/.*)?"] {
            let (outcome, target) = mirror(args, line);
            assert_eq!(target, ["keep/x=x"], "{outcome}");
            outcome.exits(exit).says("line 1");
        }
    }
}

#[test]
fn a_line_that_cannot_match_is_warned_about() {
    for line in ["\".*/keep(/.*)?\"", "'.*/keep(/.*)?'", "/t/keep", "keep", ".*/keep(/.*)? # the archive"] {
        let (outcome, _) = mirror(DIALECTS[0].0, line);
        let warns = |said: &str| said.contains("WARN") && (said.contains("line 1") || said.contains("keep"));
        assert!(outcome.stderr.lines().any(warns), "{line} gave {outcome}");
    }
    mirror(DIALECTS[0].0, ".*/keep(/.*)?").0.success().never_says("WARN");
}
