//! What every step of a command needs.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use engine::JobError;
use hadoop_conf::Configuration;
use store::{Stores, Uri};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::console::Console;
use crate::platform::Platform;

pub const SCRATCH_PREFIX: &str = "rdistcp-";
/// The lock file of a scratch directory. Its client locks it for life, and only then writes to it.
pub const SCRATCH_LOCK: &str = "running";

#[derive(Clone)]
pub struct Context<'a> {
    /// With the generic options applied.
    pub conf: Configuration,
    /// The short name that the job runs under.
    pub user: String,
    /// Whether a `key:secret@` was cut out of a URI in the arguments.
    pub had_secrets: bool,
    pub platform: &'a dyn Platform,
    pub console: &'a Console<'a>,
    pub interrupt: &'a CancellationToken,
}

/// A [`Context`] with its stores open.
pub struct Session<'a> {
    pub context: Context<'a>,
    pub stores: Arc<dyn Stores>,
    /// Where relative paths start.
    pub working_dir: Uri,
    scratch: TempDir,
    _scratch_lock: File,
}

impl<'a> std::ops::Deref for Session<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

impl<'a> Session<'a> {
    pub fn open(mut context: Context<'a>) -> Result<Self, JobError> {
        refuse_signed_urls(&context.conf)?;
        let stores = context.platform.open_stores(&mut context.conf)?;
        let default = Uri::parse(context.conf.get("fs.defaultFS").unwrap_or("file:///"));
        let default = default.map_err(|error| JobError::invalid(error.during("fs.defaultFS")))?;
        let working_dir = match default.scheme.as_str() {
            "file" => Uri::local(&std::env::current_dir()?.to_string_lossy()),
            _ => default.with_path(context.conf.get("dfs.user.home.dir.prefix").unwrap_or("/user")).join(&context.user),
        };
        let mut scratch = tempfile::Builder::new();
        scratch.prefix(SCRATCH_PREFIX).permissions(Permissions::from_mode(0o700));
        let scratch = scratch.tempdir_in(context.platform.temp_dir())?;
        let mut lock = File::create(scratch.path().join(SCRATCH_LOCK))?;
        // If locking fails on this file system, it also fails for a client that would remove the directory.
        lock.lock().ok();
        lock.write_all(b"\n")?;
        Ok(Session { context, stores, working_dir, scratch, _scratch_lock: lock })
    }

    /// Holds the listing that the client makes, and the journal.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Drops `step` on an interrupt, so it must be safe to stop halfway.
    pub async fn unless_interrupted<T>(&self, step: impl Future<Output = Result<T, JobError>>) -> Result<T, JobError> {
        self.interrupt.run_until_cancelled(step).await.unwrap_or_else(|| Err(JobError::failed("interrupted")))
    }

    /// Whether a job runs in this process, and not on YARN.
    pub fn runs_here(&self) -> Result<bool, JobError> {
        const KEY: &str = "mapreduce.framework.name";
        match self.conf.get(KEY).unwrap_or("local") {
            _ if self.conf.flag("rdistcp.local", false)? => Ok(true),
            "local" => Ok(true),
            "yarn" | "yarn-tez" => Ok(false),
            other => Err(hadoop_conf::Error::bad_value(KEY, other, "yarn or local").into()),
        }
    }
}

/// The settings that hold paths are printed and saved like the paths on a command line.
fn refuse_signed_urls(conf: &Configuration) -> Result<(), JobError> {
    let may_hold_path =
        |key: &str| key == "fs.defaultFS" || key.starts_with("rdistcp.") && !key.starts_with("rdistcp.keystore.");
    let mut settings = conf.iter().filter(|(key, _)| may_hold_path(key));
    settings
        .try_for_each(|(key, value)| store::refuse_signed_url(value).map_err(|it| JobError::invalid(it.during(key))))
}
