//! One daemon's folder and process.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::{Context, Result};

use super::{Role, Shape, emulators, installation, jvm, minio, root, site};
use crate::process::PidFile;

#[derive(Clone, Debug)]
pub struct Daemon {
    pub name: String,
    pub role: Role,
}

impl Daemon {
    pub fn home(&self) -> PathBuf {
        root().join(&self.name)
    }

    pub fn log(&self) -> PathBuf {
        self.home().join("log")
    }

    /// `None` unless it is running.
    pub fn pid(&self) -> Option<u32> {
        self.pid_file().running_pid()
    }

    fn pid_file(&self) -> PidFile {
        PidFile { path: self.home().join("pid"), argument: self.conf() }
    }

    fn conf(&self) -> PathBuf {
        self.home().join("conf")
    }

    pub(super) fn configure(&self, shape: &Shape) -> Result<()> {
        if self.role.main_class().is_none() {
            return Ok(());
        }
        let jars = installation::jars(self.role.release())?;
        site::write(&self.conf(), shape, &jars, &self.role.settings(&self.name, shape.purpose))?;
        // JMX caches its answers for this many seconds.
        fs::write(self.conf().join("hadoop-metrics2.properties"), "namenode.period=1\n")?;
        site::make_webapps(&self.conf())
    }

    /// Starts the daemon, which then outlives this process.
    pub(super) fn launch(&self, shape: &Shape) -> Result<()> {
        self.pid_file().record(self.spawn(shape, &[])?)
    }

    /// Runs the daemon's program with these arguments, such as `-format`.
    pub(super) fn spawn(&self, shape: &Shape, args: &[&str]) -> Result<Child> {
        fs::create_dir_all(self.home())?;
        let log = File::options().create(true).append(true).open(self.log())?;
        let mut command;
        if let Some(class) = self.role.main_class() {
            command = jvm::daemon_command(shape.purpose, &self.conf(), &installation::jars(self.role.release())?, log)?;
            if self.role == Role::KeyServer {
                command.arg(format!("-Dkms.config.dir={}", self.conf().display()));
                command.arg("-Dlog4j.configuration=log4j.properties");
            }
            command.arg(class);
        } else {
            command = match self.role {
                Role::Emulator(cloud) => emulators::command(cloud, &self.home(), &self.conf())?,
                _ => minio::command(&self.home(), &self.conf())?,
            };
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        }
        let child = command.args(args).current_dir(self.home()).process_group(0).spawn();
        child.with_context(|| format!("cannot start {}", self.name))
    }
}
