//! A command in the background, and its output so far.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Context;
use tempfile::NamedTempFile;

use crate::outcome::{running_job, submitted_application};
use crate::process::{self, Signal};
use crate::{OrPanic, Outcome, poll, wait_for, yarn};

/// Short, since the benchmark takes its wall times from this.
const EXIT_INTERVAL: Duration = Duration::from_millis(10);
const STOP_LIMIT: Duration = Duration::from_secs(10);

/// Dropping it ends the process.
#[derive(Debug)]
pub struct Running {
    child: Child,
    command_line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    deadline: Instant,
}

impl Running {
    #[track_caller]
    pub(super) fn start(mut command: Command, time_limit: Duration) -> Self {
        let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
        let command_line = words.join(OsStr::new(" ")).display().to_string();
        let (stdout, stderr) = (NamedTempFile::new().or_panic(), NamedTempFile::new().or_panic());
        command.stdin(Stdio::null()).stdout(stdout.reopen().or_panic()).stderr(stderr.reopen().or_panic());
        let child = command.spawn().with_context(|| format!("cannot run `{command_line}`")).or_panic();
        Self { child, command_line, stdout, stderr, deadline: Instant::now() + time_limit }
    }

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

    /// Waits until the job runs.
    #[track_caller]
    pub fn job_id(&mut self) -> String {
        self.wait_in_output("a job id", running_job)
    }

    /// Fails the test if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut is_reached: impl FnMut() -> bool) {
        wait_for(what, || {
            let (has_ended, is_reached) = (self.has_ended(), is_reached());
            assert!(is_reached || !has_ended, "`{}` ended before {what}:\n{}", self.command_line, self.output());
            is_reached.then_some(())
        });
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends SIGKILL to the client and to all its containers. An application must have no attempt left.
    #[track_caller]
    pub fn crash(mut self) -> Outcome {
        self.signal(Signal::SIGKILL);
        if let Some(id) = submitted_application(&self.output()) {
            for container in yarn::living_containers(&id) {
                // A worker may end by itself when its master is gone.
                let _ = container.signal(Signal::SIGKILL);
            }
            yarn::await_end(&id);
        }
        self.wait()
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
