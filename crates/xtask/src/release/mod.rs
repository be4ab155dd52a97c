//! `cargo xtask release`: packs the programs, the manual and the examples into one archive.

mod completions;
mod man_page;
mod notices;

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use integration_tests::{paths, process};

use crate::dist::{self, DROP_IN_JAR, EXECUTABLE, JAR};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Files and folders of the checkout, each with the folder of the archive that it goes into.
const FROM_CHECKOUT: [(&str, &str); 11] = [
    ("CHANGELOG.md", ""),
    ("CONTRIBUTING.md", ""),
    ("LICENSE", ""),
    ("README.md", ""),
    ("SECURITY.md", ""),
    ("conf", ""),
    ("docs", ""),
    ("packaging/s3-dist-cp", "bin"),
    ("packaging/airflow/rdistcp_mirror.py", "examples/airflow"),
    ("packaging/emr-step.json", "examples"),
    ("packaging/oozie", "examples"),
];

#[derive(Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    build: dist::Options,
    /// Pack dist/ as it is
    #[arg(long, conflicts_with_all = ["portable", "debug", "both_architectures"])]
    no_build: bool,
    /// Where the archive goes [default: dist]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    if !options.no_build {
        dist::run(&options.build)?;
    }
    let name = format!("rdistcp-{VERSION}-linux-{ARCH}");
    let output = options.output.clone().unwrap_or_else(paths::dist);
    fs::create_dir_all(&output).with_context(|| format!("cannot create {}", output.display()))?;
    let work = tempfile::Builder::new().prefix(".partial-").tempdir_in(&output)?;
    assemble(&work.path().join(&name))?;

    let archive = format!("{name}.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX", "--sort=name"]);
    process::run(tar.args(["-czf", &archive, &name]).current_dir(work.path()))?;
    let checksum = format!("{archive}.sha256");
    fs::write(
        work.path().join(&checksum),
        output_of(Command::new("sha256sum").arg(&archive).current_dir(work.path()))?,
    )?;
    [&archive, &checksum].iter().try_for_each(|name| fs::rename(work.path().join(name), output.join(name)))?;
    println!("{}", output.join(archive).display());
    Ok(())
}

fn assemble(root: &Path) -> Result<()> {
    for (name, folder) in [(EXECUTABLE, "bin"), (JAR, "lib"), (DROP_IN_JAR, "lib")] {
        copy_into(&paths::dist().join(name), &root.join(folder))?;
    }
    if dist::other_executable().exists() {
        copy_into(&dist::other_executable(), &root.join("bin"))?;
    }
    for (path, folder) in FROM_CHECKOUT {
        copy_into(&paths::workspace().join(path), &root.join(folder))?;
    }
    relink(&root.join("docs"))?;
    let help = help()?;
    for (folder, name, text) in [
        ("", "THIRD-PARTY-NOTICES", notices::render()?),
        ("share/man/man1", "rdistcp.1", man_page::render(&help)),
        ("share/bash-completion/completions", "rdistcp", completions::bash(&help)),
        ("share/zsh/site-functions", "_rdistcp", completions::zsh(&help)),
    ] {
        fs::create_dir_all(root.join(folder))?;
        fs::write(root.join(folder).join(name), text)?;
    }
    let programs = ["bin", "lib", "-type", "f", "-exec", "sha256sum", "{}", "+"];
    Ok(fs::write(root.join("SHA256SUMS"), output_of(Command::new("find").args(programs).current_dir(root))?)?)
}

/// Points the manual's links into `packaging/` at the archive's copies of those files.
fn relink(docs: &Path) -> Result<()> {
    for page in fs::read_dir(docs)? {
        let page = page?.path();
        if page.extension().is_some_and(|extension| extension == "md") {
            let mut text = fs::read_to_string(&page)?;
            for (path, folder) in FROM_CHECKOUT.into_iter().filter(|(_, folder)| !folder.is_empty()) {
                let name = path.rsplit('/').next().unwrap_or(path);
                text = text.replace(&format!("](../{path}"), &format!("](../{folder}/{name}"));
            }
            fs::write(&page, text)?;
        }
    }
    Ok(())
}

fn copy_into(path: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    process::run(Command::new("cp").arg("-R").args([path, folder]))
}

/// What the packed executable itself prints, so that nothing made from it can be out of date.
fn help() -> Result<String> {
    let mut command = Command::new(paths::dist().join(EXECUTABLE));
    output_of(command.arg("--help").env_remove("HADOOP_CONF_DIR").env_remove("HADOOP_HOME"))
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
