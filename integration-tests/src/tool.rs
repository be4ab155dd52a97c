//! Running the built artifacts, and Hadoop's own commands, against the cluster.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Context;
use tempfile::NamedTempFile;

use crate::outcome::submitted_application;
use crate::process::{self, Signal};
use crate::sandbox::Placeholders;
use crate::wait::PATIENCE;
use crate::{Cluster, OrPanic, Outcome, Sandbox, paths, poll, wait_for};

/// Short, since the benchmark takes its wall times from this.
const EXIT_INTERVAL: Duration = Duration::from_millis(10);
const STOP_LIMIT: Duration = Duration::from_secs(10);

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
        Self::new("hadoop").arg("jar").arg(artifact("rdistcp.jar")).arg("-Drdistcp.fallback=false")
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
        let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
        let command_line = words.join(OsStr::new(" ")).display().to_string();
        let (stdout, stderr) = (NamedTempFile::new().or_panic(), NamedTempFile::new().or_panic());
        command.stdin(Stdio::null()).stdout(stdout.reopen().or_panic()).stderr(stderr.reopen().or_panic());
        let child = command.spawn().with_context(|| format!("cannot run `{command_line}`")).or_panic();
        Running { child, command_line, stdout, stderr, deadline: Instant::now() + self.time_limit }
    }
}

#[track_caller]
fn artifact(name: &str) -> PathBuf {
    let path = paths::dist().join(name);
    assert!(path.exists(), "{} is missing: use `cargo xtask test`, or `cargo xtask dist` first", path.display());
    path
}

/// A command in the background. Dropping it ends the process.
#[derive(Debug)]
pub struct Running {
    child: Child,
    command_line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    deadline: Instant,
}

impl Running {
    /// Standard output, then standard error, so far.
    pub fn output(&self) -> String {
        text(&self.stdout) + &text(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_in_output(text, |output| output.contains(text).then_some(()));
    }

    /// Waits until the job is submitted.
    #[track_caller]
    pub fn application_id(&mut self) -> String {
        self.wait_in_output("an application id", submitted_application)
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(!self.has_ended(), "`{}` ended before {signal}, and printed:\n{}", self.command_line, self.output());
        process::signal(self.child.id(), signal).or_panic();
    }

    /// Sends SIGKILL, unless the process has ended. Returns whether it was sent.
    pub fn kill(&mut self) -> bool {
        !self.has_ended() && self.child.kill().is_ok()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        while !self.has_ended() {
            assert!(Instant::now() < self.deadline, "`{}` hangs, and printed:\n{}", self.command_line, self.output());
            thread::sleep(EXIT_INTERVAL);
        }
        let status = self.child.wait().or_panic();
        let exit = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
        Outcome {
            command_line: self.command_line.clone(),
            exit,
            stdout: text(&self.stdout),
            stderr: text(&self.stderr),
        }
    }

    #[track_caller]
    fn wait_in_output<T>(&mut self, what: &str, find: impl Fn(&str) -> Option<T>) -> T {
        wait_for(what, || {
            let is_over = self.has_ended() || Instant::now() >= self.deadline;
            let found = find(&self.output());
            assert!(found.is_some() || !is_over, "`{}` never printed {what}:\n{}", self.command_line, self.output());
            found
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SIGTERM first, so that the client kills its application.
        if !self.has_ended() && process::signal(self.child.id(), Signal::SIGTERM).is_ok() {
            poll(STOP_LIMIT, || self.has_ended().then_some(()));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).or_panic()).into_owned()
}
