//! `cargo xtask dist`.

use std::env::consts::ARCH;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::Args;
use integration_tests::{maven, paths, process};

use crate::cargo;

const EXECUTABLE: &str = "rdistcp";
const LIBRARY: &str = "librdistcp_jni.so";
const JAR: &str = "rdistcp.jar";
const MAIN_CLASS: &str = "io.rdistcp.Launcher";
/// That of CentOS 7.
const OLDEST_GLIBC: &str = "2.17";

#[derive(Args, Default)]
pub struct Options {
    /// Link against glibc 2.17, so that the files run on old nodes. Needs cargo-zigbuild
    #[arg(long)]
    portable: bool,
    /// Skip optimisation, and share the build with `cargo test`
    #[arg(long, conflicts_with = "portable")]
    debug: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let built = if options.debug { build_debug()? } else { build_native(options.portable)? };

    // Files are finished beside their final names and renamed, so that a running test keeps whole ones.
    fs::create_dir_all(paths::dist())?;
    let work = tempfile::Builder::new().prefix(".partial-").tempdir_in(paths::dist())?;
    let contents = work.path().join("contents");
    let native = contents.join(format!("native/linux-{ARCH}"));
    fs::create_dir_all(&native)?;
    for name in [EXECUTABLE, LIBRARY] {
        copy_stripped(&built.join(name), &native.join(name))?;
    }
    compile_launcher(&contents)?;
    let jar = work.path().join(JAR);
    pack(&contents, &jar)?;

    fs::rename(jar, paths::dist().join(JAR))?;
    fs::rename(native.join(EXECUTABLE), paths::dist().join(EXECUTABLE))?;
    eprintln!("Built dist/{JAR} and dist/{EXECUTABLE}");
    Ok(())
}

/// With examples, Cargo picks the same features as for tests, and so compiles nothing twice.
fn build_debug() -> Result<PathBuf> {
    process::run(cargo::command().args(["build", "--workspace", "--lib", "--bins", "--examples"]))?;
    Ok(paths::target().join("debug"))
}

/// Returns the folder that holds the results.
fn build_native(portable: bool) -> Result<PathBuf> {
    let mut command = cargo::command();
    let mut output = paths::target();
    if portable {
        let triple = format!("{ARCH}-unknown-linux-gnu");
        command.args(["zigbuild", "--target", &format!("{triple}.{OLDEST_GLIBC}")]);
        output.push(triple);
    } else {
        command.arg("build");
    }
    process::run(command.args(["--release", "-p", "rdistcp", "-p", "launcher-jni"]))?;
    Ok(output.join("release"))
}

fn copy_stripped(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    match Command::new("strip").arg(to).status() {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        status => ensure!(status?.success(), "cannot strip {}", from.display()),
    }
    Ok(())
}

fn compile_launcher(classes: &Path) -> Result<()> {
    let launcher = paths::workspace().join("packaging/launcher");
    let jars = maven::jars(&launcher.join("pom.xml"), "compile")?;
    process::run(
        Command::new("javac")
            .args(["--release", "8", "-encoding", "UTF-8", "-proc:none", "-Xlint:all,-options,-path", "-Werror"])
            .arg("-cp")
            .arg(jars.join("*"))
            .arg("-d")
            .arg(classes)
            .args(java_sources(&launcher.join("src")).context("cannot list the launcher's sources")?),
    )
}

fn java_sources(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            sources.extend(java_sources(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "java") {
            sources.push(path);
        }
    }
    Ok(sources)
}

/// Without compression, since `hadoop jar` unpacks the whole jar on every run.
fn pack(contents: &Path, jar: &Path) -> Result<()> {
    process::run(
        Command::new("jar")
            .args(["--create", "--no-compress", "--main-class", MAIN_CLASS, "--file"])
            .arg(jar)
            .arg("-C")
            .args([contents, Path::new(".")]),
    )
}
