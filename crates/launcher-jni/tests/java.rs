//! Runs the launcher's JUnit tests, on Hadoop 2.10 and with no cluster.

use std::env;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use integration_tests::{maven, paths, process};

#[test]
fn the_launchers_unit_tests_pass() {
    let launcher = paths::workspace().join("packaging/launcher");
    let jars = files_in(&maven::jars(&launcher.join("test/pom.xml"), "test").unwrap(), "jar");
    let home = tempfile::tempdir().unwrap();
    let (classes, libjar) = (home.path().join("classes"), home.path().join("libjar"));
    compile(&[launcher.join("src/io/rdistcp"), launcher.join("test/src/io/rdistcp")], &jars, &classes);
    compile(&[launcher.join("test/libjar")], &jars, &libjar);

    // As in an installation, DistCp lies among the tools and not on the class path.
    let (distcp, mut class_path): (Vec<_>, Vec<_>) =
        jars.into_iter().partition(|jar| jar.file_name().unwrap().to_string_lossy().starts_with("hadoop-distcp"));
    let tools = home.path().join("share/hadoop/tools/lib");
    fs::create_dir_all(&tools).unwrap();
    symlink(&distcp[0], tools.join(distcp[0].file_name().unwrap())).unwrap();
    class_path.splice(0..0, [launcher.join("test/conf"), classes]);

    let sources = files_in(&launcher.join("test/src/io/rdistcp"), "java");
    let classes = sources.iter().map(|source| format!("io.rdistcp.{}", source.file_stem().unwrap().display()));
    process::run(
        Command::new("java")
            .current_dir(home.path())
            .env("HADOOP_HOME", home.path())
            .env_remove("HADOOP_TOOLS_HOME")
            .arg(format!("-Dtest.libjar={}", libjar.display()))
            .arg("-cp")
            .arg(env::join_paths(class_path).unwrap())
            .arg("org.junit.runner.JUnitCore")
            .args(classes.filter(|class| class.ends_with("Test"))),
    )
    .unwrap();
}

fn compile(source_dirs: &[PathBuf], jars: &[PathBuf], output: &Path) {
    process::run(
        Command::new("javac")
            .args(["-encoding", "UTF-8", "-proc:none", "-cp"])
            .arg(env::join_paths(jars).unwrap())
            .arg("-d")
            .arg(output)
            .args(source_dirs.iter().flat_map(|dir| files_in(dir, "java"))),
    )
    .unwrap();
}

fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}
