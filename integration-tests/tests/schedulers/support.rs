//! Our jars, this folder's Java classes, and a small source.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use integration_tests::{Outcome, Sandbox, Tool, cluster, paths};

const SOURCES: [&str; 3] = ["HiveCopy.java", "SubmitAction.java", "ValidateWorkflow.java"];

/// The jars of Oozie and Hive, and the Java sources of this folder.
static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
    let jars = cluster::jars("schedulers").unwrap();
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("schedulers");
    let class_path = format!("{}/*:{}", jars.display(), classes.display());
    let hadoop = Tool::new("hadoop").run(["classpath"]).success().stdout;
    let javac = Tool::new("javac").args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-d"]).arg(classes);
    let sources = SOURCES.map(|name| format!("{}/tests/schedulers/{name}", env!("CARGO_MANIFEST_DIR")));
    javac.arg("-cp").arg(format!("{}:{class_path}", hadoop.trim())).run(sources).success();
    class_path
});

pub fn jar() -> PathBuf {
    paths::dist().join("rdistcp.jar")
}

pub fn drop_in_jar() -> PathBuf {
    paths::dist().join("rdistcp-dropin.jar")
}

/// Runs one of this folder's classes as a Hadoop client with `first_jars` ahead of the rest.
pub fn main_class(class: &str, first_jars: &Path, sandbox: &Sandbox) -> Tool {
    let class_path = format!("{}:{}", first_jars.display(), *CLASS_PATH);
    Tool::new("hadoop").env("HADOOP_CLASSPATH", class_path).arg(class).within(sandbox)
}

/// A sandbox with two files in `a/s`.
pub fn with_source() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a/s/f", "one");
    sandbox.write("a/s/d/zwölf 🦀", "twelve");
    sandbox
}

/// Apache DistCp has no counter of verified files, so this also shows who has made the copy.
#[track_caller]
pub fn assert_copied(outcome: Outcome, sandbox: &Sandbox) -> Outcome {
    let outcome = outcome.success();
    assert_eq!(outcome.counter("Files Verified"), 2, "{outcome}");
    assert_eq!(sandbox.tree("b/t"), sandbox.tree("a/s"));
    outcome
}
