//! Running programs, and looking at processes through `/proc`.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
pub use nix::sys::signal::Signal;
use nix::unistd::{Pid, Uid, User};

use crate::poll;

/// Runs a program on our own standard streams, and requires it to succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// A process's arguments, from its name on. Empty once it has ended.
pub fn arguments(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

/// The most memory that a process has had resident so far. `None` once it has ended.
pub fn peak_resident_kib(pid: u32) -> Option<u64> {
    status_field(pid, "VmHWM")
}

/// A number in `/proc/<pid>/status`, such as `PPid`.
pub fn status_field(pid: u32, name: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?.split_whitespace().next()?.parse().ok()
}

pub fn all_pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// The processes whose working directory is at or below a folder.
pub fn working_below(folder: &Path) -> Vec<u32> {
    all_pids()
        .filter(|pid| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(folder)))
        .collect()
}

/// Records a daemon's process, so that a later command can find it.
pub(crate) struct PidFile {
    pub path: PathBuf,
    /// One of the daemon's arguments starts with this. That tells it from a process that has reused its id.
    pub argument: PathBuf,
}

impl PidFile {
    /// The daemon then outlives this process.
    pub fn record(&self, mut daemon: Child) -> Result<()> {
        fs::write(&self.path, daemon.id().to_string())?;
        thread::spawn(move || daemon.wait());
        // A new process's arguments show in /proc only after a moment.
        poll(Duration::from_secs(5), || self.running_pid());
        Ok(())
    }

    pub fn running_pid(&self) -> Option<u32> {
        let pid = fs::read_to_string(&self.path).ok()?.parse().ok()?;
        let start = self.argument.display().to_string();
        arguments(pid).iter().any(|argument| argument.starts_with(&start)).then_some(pid)
    }
}

/// Succeeds also if the process has just ended.
pub(crate) fn signal(pid: u32, signal: Signal) -> Result<()> {
    send(pid.try_into()?, signal)
}

/// Sends a signal to the process group that `leader` leads.
pub(crate) fn signal_group(leader: u32, signal: Signal) -> Result<()> {
    send(-i32::try_from(leader)?, signal)
}

fn send(pid: i32, signal: Signal) -> Result<()> {
    match nix::sys::signal::kill(Pid::from_raw(pid), signal) {
        Ok(()) | Err(Errno::ESRCH) => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot send {signal} to process {pid}")),
    }
}

/// The current user, who runs the daemons and so is HDFS's superuser.
pub fn user_name() -> String {
    let user = User::from_uid(Uid::effective()).ok().flatten();
    user.expect("Hadoop needs the current user to have a name").name
}
