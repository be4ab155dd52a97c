//! How the cluster's JVMs are started.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::profiles::shared_realm;
use super::{Purpose, root};
use crate::paths;

const OPENED_PACKAGES: [&str; 7] =
    ["java.lang", "java.lang.reflect", "java.io", "java.net", "java.nio", "java.util", "sun.nio.ch"];
const QUICK_START: [&str; 3] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

/// For `hadoop`, `hdfs`, `yarn` and MapReduce's containers.
pub fn client_flags(purpose: Purpose) -> Vec<String> {
    match purpose {
        Purpose::Test => flags(&QUICK_START),
        Purpose::Bench => flags(&[&shared_realm::java_flag()]),
    }
}

/// A daemon's command line, up to its main class.
pub fn daemon_command(purpose: Purpose, conf: &Path, jars: &Path, log: File) -> Result<Command> {
    let java_home = home()?;
    let mut command = Command::new(java_home.join("bin/java"));
    super::set_environment(&mut command);
    command
        .args(daemon_flags(purpose))
        .args(["-cp", &format!("{}:{}/*", conf.display(), jars.display())])
        .env("JAVA_HOME", java_home)
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log);
    Ok(command)
}

fn daemon_flags(purpose: Purpose) -> Vec<String> {
    match purpose {
        Purpose::Test => flags(&[&QUICK_START[..], &["-Xms64m", "-Xmx768m"]].concat()),
        // A NameNode holds a million files, and for ten minutes its reply to each of their creations.
        // Daemons that share a principal would take each other's requests for replays.
        Purpose::Bench => {
            flags(&["-Xmx4g", "-XX:+UseSerialGC", &shared_realm::java_flag(), "-Dsun.security.krb5.rcache=none"])
        }
    }
}

fn flags(tuning: &[&str]) -> Vec<String> {
    let mut flags: Vec<_> = OPENED_PACKAGES.map(|name| format!("--add-opens=java.base/{name}=ALL-UNNAMED")).into();
    // A hosts file of our own keeps every JVM away from DNS.
    flags.push(format!("-Djdk.net.hosts.file={}/conf/hosts", root().display()));
    flags.push("-Djava.net.preferIPv4Stack=true".into());
    flags.extend(tuning.iter().map(ToString::to_string));
    flags
}

/// The installation that `java` on `PATH` belongs to.
pub fn home() -> Result<PathBuf> {
    let java = fs::canonicalize(paths::program("java").context("java is not on PATH")?)?;
    java.ancestors().nth(2).map(Path::to_path_buf).context("java is in no installation")
}
