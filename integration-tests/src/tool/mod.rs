//! Running the built artifacts, and Hadoop's own commands, against the cluster.

mod running;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::running::Running;
use crate::sandbox::Placeholders;
use crate::wait::PATIENCE;
use crate::{Cluster, OrPanic, Outcome, Sandbox, paths};

/// The start of a command line, and the environment to run it in.
#[derive(Clone, Debug)]
pub struct Tool {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    sandbox: Option<(PathBuf, Placeholders)>,
    time_limit: Duration,
}

impl Tool {
    /// `hadoop jar dist/rdistcp.jar`, which may not hand the job to Apache DistCp.
    #[track_caller]
    pub fn jar() -> Self {
        Self::jar_at(&artifact("rdistcp.jar"))
    }

    /// Like [`Self::jar`], with the jar of another build.
    pub fn jar_at(jar: &Path) -> Self {
        Self::new("hadoop").arg("jar").arg(jar).arg("-Drdistcp.fallback=false")
    }

    /// `dist/rdistcp`, submitting to YARN.
    #[track_caller]
    pub fn standalone() -> Self {
        Self::new(artifact("rdistcp"))
    }

    /// `dist/rdistcp --local`.
    #[track_caller]
    pub fn local() -> Self {
        Self::standalone().arg("--local")
    }

    /// Apache DistCp on YARN.
    pub fn apache() -> Self {
        Self::new("hadoop").arg("distcp")
    }

    /// Apache DistCp in its client's JVM.
    pub fn apache_local() -> Self {
        Self::apache().arg("-jt").arg("local")
    }

    /// Any other program, such as the cluster's `hadoop`, `hdfs` or `yarn`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { program: program.as_ref().into(), args: vec![], env: vec![], sandbox: None, time_limit: PATIENCE }
    }

    /// Adds an argument that comes before those of each run.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Acts as this Hadoop user instead of the superuser.
    pub fn user(self, name: &str) -> Self {
        self.env("HADOOP_USER_NAME", name)
    }

    /// Runs in the sandbox's local directory, and expands its placeholders in each run's arguments.
    pub fn within(mut self, sandbox: &Sandbox) -> Self {
        self.sandbox = Some((sandbox.local_dir().into(), sandbox.placeholders()));
        self
    }

    /// When a run counts as hung. Five minutes unless set.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Runs as if `text` were typed into a shell behind the arguments so far, with its quotes and redirections.
    #[track_caller]
    pub fn run_typed(&self, text: &str) -> Outcome {
        let text = self.sandbox.as_ref().map_or(text.into(), |(_, names)| names.expand(text));
        let shell = Self { program: "sh".into(), args: Vec::new(), ..self.clone() };
        shell.args(["-c", &format!(r#"exec "$0" "$@" {text}"#)]).arg(&self.program).args(&self.args).run([""; 0])
    }

    #[track_caller]
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<str>>) -> Outcome {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn spawn(&self, args: impl IntoIterator<Item = impl AsRef<str>>) -> Running {
        let mut command = Cluster::attach().or_panic().command(&self.program);
        command.args(&self.args).envs(self.env.iter().cloned());
        match &self.sandbox {
            Some((dir, names)) => command.current_dir(dir).args(args.into_iter().map(|arg| names.expand(arg.as_ref()))),
            None => command.args(args.into_iter().map(|arg| arg.as_ref().to_string())),
        };
        Running::start(command, self.time_limit)
    }
}

#[track_caller]
fn artifact(name: &str) -> PathBuf {
    let path = paths::dist().join(name);
    assert!(path.exists(), "{} is missing: use `cargo xtask test`, or `cargo xtask dist` first", path.display());
    path
}
