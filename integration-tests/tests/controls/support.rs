//! A source and a target, and ways to read what a job between them has printed and reported.

use integration_tests::{Outcome, Sandbox, Tool};
use serde_json::Value;

/// A job from `a/s` to the directory `t` of one side.
pub struct Setup {
    pub sandbox: Sandbox,
    pub side: &'static str,
}

/// Runs a test with a target on HDFS, and again with one on S3.
pub fn on_each_target(test: impl Fn(Setup)) {
    for side in ["b", "s3"] {
        test(Setup::with_target_on(side));
    }
}

impl Setup {
    pub fn with_target_on(side: &'static str) -> Self {
        Self { sandbox: Sandbox::new(), side }
    }

    /// Each file is `path=content`.
    pub fn fill(&self, sources: &[&str], targets: &[&str]) {
        self.sandbox.fill("a/s", sources);
        self.sandbox.fill(&self.path("t"), targets);
    }

    pub fn path(&self, path: &str) -> String {
        format!("{}/{path}", self.side)
    }

    pub fn uri(&self, path: &str) -> String {
        self.sandbox.expand(&format!("{{{}}}/{path}", self.side))
    }

    pub fn run(&self, flags: &[&str]) -> Outcome {
        self.run_by(Tool::local(), flags)
    }

    pub fn run_by(&self, tool: Tool, flags: &[&str]) -> Outcome {
        let target = self.uri("t");
        tool.within(&self.sandbox).arg("-Ddfs.replication=1").run([flags, &["{a}/s", &target]].concat())
    }

    /// The files below a directory of the target's side, as `path=content`.
    pub fn files(&self, directory: &str) -> Vec<String> {
        self.sandbox.files(&self.path(directory))
    }

    /// The lines of standard output, sorted, with blanks for tabs and without the target's URI.
    pub fn findings(&self, outcome: &Outcome) -> Vec<String> {
        let lines = outcome.stdout.lines().map(|line| line.replace(&self.uri("t/"), "").replace('\t', " "));
        let mut lines: Vec<_> = lines.collect();
        lines.sort();
        lines
    }

    /// A report's lines for files, in the order of their targets, and its summary.
    pub fn report(&self, path: &str) -> (Vec<Value>, Value) {
        let text = String::from_utf8(self.sandbox.read(path)).unwrap();
        let mut lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(lines.iter().all(|line| line["version"] == 1), "{text}");
        let summary = lines.pop().unwrap()["summary"].clone();
        lines.sort_by_key(|line| line["target"].to_string());
        (lines, summary)
    }

    /// Each line of a report as `outcome name`.
    pub fn outcomes(&self, path: &str) -> Vec<String> {
        let describe = |line: Value| {
            format!(
                "{} {}",
                line["outcome"].as_str().unwrap(),
                line["target"].as_str().unwrap().replace(&self.uri("t/"), "")
            )
        };
        self.report(path).0.into_iter().map(describe).collect()
    }
}
