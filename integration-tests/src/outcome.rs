//! What a finished command left on its streams.

use std::collections::BTreeMap;
use std::fmt;

const ADVICE: &str = "To resume, run with the same generic options and: ";

/// Displays as the command line, the exit code and all output, for use in assertion messages.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub command_line: String,
    /// As a shell reports it: 128 plus the signal, for a process that was killed.
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.exit == code, "expected exit code {code} from {self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "expected {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output().contains(text), "expected no {text:?} from {self}");
        self
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// The job's counters, by the names that they are printed under.
    pub fn counters(&self) -> BTreeMap<String, u64> {
        let parse = |line: &str| {
            let (name, value) = line.strip_prefix("\t\t")?.rsplit_once('=')?;
            Some((name.to_string(), value.parse().ok()?))
        };
        self.output().lines().filter_map(parse).collect()
    }

    /// Zero for a counter that was not printed.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters().get(name).copied().unwrap_or(0)
    }

    /// The YARN application, if one was submitted.
    pub fn application_id(&self) -> Option<String> {
        submitted_application(&self.output())
    }

    #[track_caller]
    pub fn job_id(&self) -> String {
        running_job(&self.output()).unwrap_or_else(|| panic!("expected a job id from {self}"))
    }

    /// What a failed job says to run with the same generic options, as a shell would be given it.
    #[track_caller]
    pub fn advice(&self) -> String {
        let output = self.output();
        let advice = output.lines().find_map(|line| line.split_once(ADVICE));
        advice.unwrap_or_else(|| panic!("expected {ADVICE:?} from {self}")).1.into()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`, which exited with {} and printed:\n{}", self.command_line, self.exit, self.output())
    }
}

/// The application's id, from the line that schedulers look for.
pub(crate) fn submitted_application(output: &str) -> Option<String> {
    word_after("Submitted application ", output)
}

pub(crate) fn running_job(output: &str) -> Option<String> {
    word_after("Running job: ", output)
}

/// A word with no blank behind it may still be incomplete, and does not count.
fn word_after(text: &str, output: &str) -> Option<String> {
    let (_, rest) = output.split_once(text)?;
    Some(rest.split_once(char::is_whitespace)?.0.to_string())
}
