//! Runs the cases of `conformance/cases.json`, each through `hadoop jar` on YARN and through `rdistcp --local`.

mod case;
mod observe;
mod steps;

use std::env;
use std::fmt::Debug;
use std::process::ExitCode;

use integration_tests::Tool;
use libtest_mimic::{Arguments, Failed, Trial};

use crate::case::{Case, Effects};

const NEEDS_YARN: &[&str] = &["failure/unknown-queue"];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Yarn,
    Local,
    /// Checks the cases themselves, against the program that they were recorded from.
    Apache,
}

fn main() -> ExitCode {
    let modes: &[_] = match env::var_os("CONFORMANCE_APACHE") {
        Some(_) => &[(Mode::Apache, "apache")],
        None => &[(Mode::Local, "local"), (Mode::Yarn, "yarn")],
    };
    let cases = case::all();
    let mut trials = Vec::new();
    for &(mode, prefix) in modes {
        for case in cases.iter().filter(|case| mode.runs(case)).cloned() {
            trials.push(Trial::test(format!("{prefix}::{}", case.name), move || check(&case, mode)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl Mode {
    fn runs(self, case: &Case) -> bool {
        self == Self::Yarn || !NEEDS_YARN.contains(&case.name.as_str())
    }
}

fn check(case: &Case, mode: Mode) -> Result<(), Failed> {
    let (tool, expected, says) = match mode {
        Mode::Yarn => (Tool::jar(), &case.expect, &case.says[..]),
        Mode::Local => (Tool::local(), &case.expect, &case.says[..]),
        Mode::Apache => (Tool::apache_local(), case.apache.as_ref().unwrap_or(&case.expect), &[][..]),
    };
    let (observed, outcome) = observe::run(case, tool);
    let mut faults = differences(expected, &observed);
    let output = outcome.output();
    faults.extend(says.iter().filter(|text| !output.contains(*text)).map(|text| format!("it never says {text:?}")));
    if faults.is_empty() { Ok(()) } else { Err(format!("{}\nfrom {outcome}", faults.join("\n")).into()) }
}

fn differences(expected: &Effects, observed: &Effects) -> Vec<String> {
    fn compare<T: PartialEq + Debug>(what: &str, expected: &T, observed: &T) -> Option<String> {
        (expected != observed).then(|| format!("{what}: expected {expected:?}\n{what}: observed {observed:?}"))
    }
    let all = [
        compare("exit", &expected.exit, &observed.exit),
        compare("changes", &expected.changes, &observed.changes),
        compare("counters", &expected.counters, &observed.counters).filter(|_| expected.counters.is_some()),
        compare("log", &expected.log, &observed.log).filter(|_| expected.log.is_some()),
    ];
    all.into_iter().flatten().collect()
}
