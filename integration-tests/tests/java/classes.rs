//! The Java sources of this folder, compiled against the cluster's jars.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use integration_tests::{Sandbox, Tool, cluster, paths};

const SOURCES: [&str; 3] = ["NoLogsFilter.java", "PrintListing.java", "UpperCaseListing.java"];

static JAR: LazyLock<PathBuf> = LazyLock::new(|| {
    let (classes, jar) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("classes.jar"));
    let hadoop = Tool::new("hadoop").run(["classpath"]).success().stdout;
    let sources = SOURCES.map(|name| format!("{}/integration-tests/tests/java/{name}", paths::workspace().display()));
    let javac = Tool::new("javac").arg("-Xlint:all,-path").arg("-Werror").arg("-proc:none");
    javac.arg("-d").arg(classes.path()).arg("-cp").arg(format!("{}:{}", hadoop.trim(), tools())).run(sources).success();
    Tool::new("jar").arg("cf").arg(&jar).arg("-C").arg(classes.path()).run(["."]).success();
    jar
});

/// Apache DistCp's jar, as a class path entry.
fn tools() -> String {
    format!("{}/share/hadoop/tools/lib/*", cluster::root().display())
}

/// Our jar, with `key` naming one of the classes.
pub fn jar_with(sandbox: &Sandbox, key: &str, class: &str) -> Tool {
    Tool::jar().within(sandbox).arg("-libjars").arg(&*JAR).arg(format!("-D{key}={class}"))
}

/// Runs one of the classes as a Hadoop client.
pub fn main_class(class: &str) -> Tool {
    Tool::new("hadoop").env("HADOOP_CLASSPATH", format!("{}:{}", JAR.display(), tools())).arg(class)
}
